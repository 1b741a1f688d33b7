package lifecycle

// Reads is what a stack is known to use of its repository, beyond what it watches.
type Reads struct{}

// Opened is what a result says that its attempt read of the repository.
type Opened struct{}

// Rebase is what an observation says of the paths that a stack has come to use.
type Rebase struct{}

func (s *State) noteOpened(*Run, Result) {}

func (s *State) rebase(Observation) {}

package protocol

// Reads tells a runner what its stack is known to use of the repository.
type Reads struct{}

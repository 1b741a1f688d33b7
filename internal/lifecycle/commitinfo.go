package lifecycle

// Only a runner can mask a stack's secrets in what a commit says. Once one has, its copy takes the place of Git's.

// keepMasked gives what a run's runner has reported to all of the stack that is at the same commit.
func (s *State) keepMasked(r *Run, info CommitInfo) {
	r.Commit, r.Revision.Info = info, info
	for _, other := range s.open() {
		if other.Revision.Commit == r.Revision.Commit && other.Commit == (CommitInfo{}) {
			other.Revision.Info = info
		}
	}
	if s.Stack.Desired != nil && s.Stack.Desired.Commit == r.Revision.Commit {
		desired := *s.Stack.Desired
		desired.Info, s.Stack.Desired = info, &desired
	}
}

// masked returns a revision that was just read from Git, with the copy that the stack has of its commit.
func (s *State) masked(revision Revision) Revision {
	if desired := s.Stack.Desired; desired != nil && desired.Commit == revision.Commit && desired.Info != (CommitInfo{}) {
		revision.Info = desired.Info
		return revision
	}
	runs := s.open()
	for _, outcome := range []*Outcome{s.Stack.Attempted, s.Stack.Deployed} {
		if outcome != nil && outcome.Commit == revision.Commit {
			runs = append(runs, s.anyRun(outcome.Run))
		}
	}
	for _, r := range runs {
		if r != nil && r.Revision.Commit == revision.Commit && r.Commit != (CommitInfo{}) {
			revision.Info = r.Commit
		}
	}
	return revision
}

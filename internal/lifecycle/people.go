package lifecycle

// Start queues a run that a person asked for, on the desired revision.
func (s *State) Start(operation Operation, by string) (*Run, error) {
	r, err := s.request(operation, by, "started by "+by)
	s.Advance()
	return r, err
}

func (s *State) request(operation Operation, by, reason string) (*Run, error) {
	stack := s.Stack
	runsProgram := operation == Up || operation == Preview
	if stack.Hold != nil && (stack.Desired == nil || (runsProgram && stack.Hold.Kind != NoRef)) {
		return nil, refuse("stack %s cannot run: %s", stack.Name, stack.Hold.Reason)
	}
	// One place stays free, so that a push is never turned away.
	if open := len(s.open()); open >= maxOpenRuns-1 {
		return nil, refuse("stack %s already has %d open runs; wait for them or cancel some", stack.Name, open)
	}
	return s.newRun(operation, *stack.Desired, by, reason), nil
}

// Cancel ends a run that has not begun, and asks one that has to stop once the
// resource operations in flight are done.
func (s *State) Cancel(id, by string) error {
	r := s.Run(id)
	switch {
	case r == nil || r.State.Final():
		return refuse("run %s has already ended", id)
	case r.Cancel != nil:
		return nil
	}
	r.Cancel = &Request{by, s.Env.Now}
	if r.State == Running {
		s.record(r, "%s asked to cancel; what is in flight will finish first", by)
	} else {
		if a := r.Current(); a != nil {
			a.close()
		}
		s.end(r, Cancelled, "cancelled by "+by+" before it began")
	}
	s.Advance()
	return nil
}

// Approve lets a run apply the plan that it is waiting with.
func (s *State) Approve(id, by string) error {
	r, err := s.awaiting(id)
	if err != nil {
		return err
	}
	r.Approval.Granted, r.State = &Request{by, s.Env.Now}, Queued
	s.record(r, "approved by %s", by)
	s.Advance()
	return nil
}

// Reject ends a run that is waiting for approval.
func (s *State) Reject(id, by string) error {
	r, err := s.awaiting(id)
	if err != nil {
		return err
	}
	s.end(r, Rejected, "rejected by "+by)
	s.Advance()
	return nil
}

func (s *State) awaiting(id string) (*Run, error) {
	r := s.Run(id)
	if r == nil || r.State != AwaitingApproval {
		return nil, refuse("run %s is not awaiting approval; see `stackrun show %[1]s`", id)
	}
	return r, nil
}

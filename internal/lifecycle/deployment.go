package lifecycle

import (
	"time"

	"github.com/stackrun/stackrun/internal/selection"
)

// Deployment is what Git asks of a stack, beside what its runs have made of that.
type Deployment struct {
	// Desired is what Git asks for, Attempted the last up or destroy to end, and
	// Deployed the last up to succeed.
	Desired   *Revision `json:"desired,omitempty"`
	Attempted *Outcome  `json:"attempted,omitempty"`
	Deployed  *Outcome  `json:"deployed,omitempty"`
	// Dirty is true from the moment an up or destroy may have changed something
	// until one succeeds.
	Dirty bool `json:"dirty,omitempty"`
	// Strayed names the last run to make it so with other code or inputs than those deployed.
	Strayed string `json:"strayed,omitempty"`
	// Managed identifies the Pulumi state that an up of stackrun's has written.
	// Resources in any other state were made by someone else.
	Managed selection.StateID `json:"managed,omitempty"`
	// Warnings are those of its last deploy.
	Warnings []string `json:"warnings,omitempty"`
	// Equals are the later commits that have the same files as those of its last runs.
	Equals []Equal `json:"equals,omitempty"`
	// Level is the latest commit that asked for just what was deployed.
	Level Level `json:"level,omitzero"`
}

// Level is a commit with the fingerprint that it gave a stack.
type Level struct {
	Commit      string                `json:"commit"`
	Fingerprint selection.Fingerprint `json:"fingerprint"`
}

// DeployedCommits returns the commits whose history is no news to the stack in a run, oldest first.
func (d Deployment) DeployedCommits(r *Run) []string {
	switch {
	case d.Deployed == nil:
		return nil
	case d.Level.Fingerprint == d.Deployed.Fingerprint && d.Level.Commit != d.Deployed.Commit && !d.Dirty && !r.Kind().Apart():
		return []string{d.Deployed.Commit, d.Level.Commit}
	default:
		return []string{d.Deployed.Commit}
	}
}

// Outcome is how an up or destroy ended.
type Outcome struct {
	Run         string                `json:"run"`
	Operation   Operation             `json:"operation"`
	State       RunState              `json:"state"`
	Error       string                `json:"error,omitempty"`
	Commit      string                `json:"commit"`
	Fingerprint selection.Fingerprint `json:"fingerprint"`
	At          time.Time             `json:"at"`
	Inputs      int64                 `json:"inputs,omitempty"`
	// Purpose, Values and Secrets are the run's, for those who read only the stack's record.
	Purpose Purpose           `json:"purpose,omitempty"`
	Values  map[string]string `json:"values,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// Exists reports whether the stack may have resources of stackrun's making.
func (d Deployment) Exists() bool { return d.Deployed != nil || d.Dirty }

// failure returns the last up or destroy if it did not succeed.
func (d Deployment) failure() *Outcome {
	if d.Attempted != nil && d.Attempted.State != Succeeded {
		return d.Attempted
	}
	return nil
}

// lastRun returns the ID of the last up or destroy to end, or "".
func (d Deployment) lastRun() string {
	if d.Attempted == nil {
		return ""
	}
	return d.Attempted.Run
}

// noteWriting is called when a run begins to change resources.
func (d *Deployment) noteWriting(r *Run) {
	d.Dirty = true
	same := r.Operation == Up && d.Deployed != nil && (r.Kind().Keeps || r.Revision.Fingerprint == d.Deployed.Fingerprint)
	if !same {
		d.Strayed = r.ID
	}
}

// halfDone returns the run that has left the stack between what is deployed and something else, or "".
func (d Deployment) halfDone() string {
	// A record from before there was Strayed has only its failure.
	if failure := d.failure(); d.Strayed == "" && d.Dirty && failure != nil && d.Deployed != nil && failure.Fingerprint != d.Deployed.Fingerprint {
		return failure.Run
	}
	return d.Strayed
}

// deployedApart reports whether what is deployed cannot pass for what is desired.
func (d Deployment) deployedApart() bool {
	return d.Deployed != nil && (d.Deployed.Fingerprint != d.Desired.Fingerprint || d.failure() != nil)
}

// conclude gives the stack the outcome of an up or destroy.
func (s *State) conclude(r *Run) {
	stack, state := &s.Stack, r.State
	outcome := &Outcome{
		Run: r.ID, Operation: r.Operation, State: state, Error: Clip(FirstLine(r.Error), maxEventText),
		Commit: r.Revision.Commit, Fingerprint: r.Revision.Fingerprint, At: s.Env.Now, Inputs: r.Inputs,
		Purpose: r.Purpose, Values: r.Revision.Values, Secrets: r.Secrets,
	}
	if r.Operation == Up && !r.Kind().TakesOutputs && stack.Deployed != nil {
		outcome.Inputs = stack.Deployed.Inputs
	}
	// What Git asks for may have been cancelled while this older run was at work.
	desired, failure := stack.Desired.Fingerprint, stack.failure()
	if failure == nil || failure.Fingerprint != desired || outcome.Fingerprint == desired || r.Kind().Pins || r.Operation == Destroy {
		stack.Attempted = outcome
	}
	if state == Succeeded {
		stack.Dirty, stack.Strayed, stack.Deployed, stack.Unrotated = false, "", nil, nil
		stack.Inventory.Config = ""
		// An up that is limited to some resources has not brought the others in line with the code.
		if len(r.OptionsInForce().Targets) == 0 {
			stack.Outside, stack.Refreshed = false, ""
		}
		if r.Operation == Up {
			stack.Deployed = outcome
			stack.prove(r.Revision, r.prover(desired))
			s.moveRotations(r)
			s.moveHotfix(r)
		}
		readAll := (r.Purpose == Revert || r.Revision.Target.Settings.Refresh) && len(r.OptionsInForce().Targets) == 0
		if stack.Drift != nil && (r.Operation == Destroy || readAll) {
			s.noteDrift(r, nil)
		} else if stack.Drift != nil {
			s.checkAfter(r)
		}
	}
	switch {
	case r.Operation == Destroy && state == Succeeded:
		// An up that the destroy has overtaken would bring the stack back by surprise.
		for _, older := range s.open() {
			if older.Operation == Up && older.ID < r.ID {
				s.end(older, Superseded, "run "+r.ID+" destroyed the stack")
			}
		}
	case r.Kind().Delivers:
		stack.Teardown = Teardown{}
		// Or a schedule would keep alive for ever what nobody works on.
		if r.Purpose != Scheduled || stack.LastUp.IsZero() {
			stack.LastUp = s.Env.Now
		}
		if !r.State.ran() {
			// Whoever turned it down has turned down what it was waiting with.
			stack.InputsTried = stack.Inputs
		}
	}
}

// deployedRevision returns what the stack's resources were last made from. It is
// read from that run, which keeps the stack's own record small.
func (s *State) deployedRevision() *Revision {
	for _, outcome := range []*Outcome{s.Stack.Deployed, s.Stack.Attempted} {
		if outcome != nil {
			if r := s.anyRun(outcome.Run); r != nil {
				return &r.Revision
			}
		}
	}
	return s.Stack.Desired
}

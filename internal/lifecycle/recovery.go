package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// maxCrashRetries is how often in a row a crashed run is tried again.
	maxCrashRetries = 2
	maxWriters      = 30
	// MaxCreates bounds the lists of creates in a stack's record.
	MaxCreates = 100
	// maxCreatesSize bounds them in bytes too, as a URN can be of any length.
	maxCreatesSize = 80 << 10
)

// Recovery is what a stack's next writer needs to clear up after one that died.
type Recovery struct {
	// Writers are the Pulumi processes that may have left a lock, and Suspects the
	// creates that were last seen in flight. The next writer looks into both.
	Writers  []Writer `json:"writers,omitempty"`
	Suspects []Create `json:"suspects,omitempty"`
	// Unchecked names a crashed run after which no writer has looked yet.
	Unchecked string `json:"unchecked,omitempty"`
	// Interrupted are the creates that only a person can settle.
	Interrupted []Create `json:"interrupted,omitempty"`
}

// Writer is a process that takes the stack's lock: Pulumi, or a runner that keeps its journal. A
// lock names its host, process and time, which is how a dead attempt's is told from a person's.
type Writer struct {
	Attempt string    `json:"attempt,omitempty" maxLength:"100"`
	Host    string    `json:"host" maxLength:"255"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	// Ended is when its attempt was known to be over.
	Ended time.Time `json:"ended,omitzero"`
	// Journal is true if it keeps one, so that the state may be behind until the next writer folds that.
	Journal bool `json:"journal,omitempty"`
}

// Unfolded reports whether a run has died and may have left a journal.
func (rec Recovery) Unfolded() bool {
	return slices.ContainsFunc(rec.Writers, func(w Writer) bool { return w.Journal && !w.Ended.IsZero() })
}

// Took reports whether a lock with these particulars is the process's. The times
// rule out a later process with the same ID, and allow for two machines' clocks.
func (w Writer) Took(host string, pid int, at time.Time) bool {
	return w.Host == host && w.PID == pid && !at.Before(w.Started.Add(-time.Second)) &&
		(w.Ended.IsZero() || at.Before(w.Ended.Add(5*time.Second)))
}

// Create is the creation of a resource, with what it takes to put the resource
// into the state by hand.
type Create struct {
	URN      string `json:"urn"`
	Provider string `json:"provider,omitempty"`
	Parent   string `json:"parent,omitempty"`
	// Replaces is the ID of the resource whose place it was to take.
	Replaces string `json:"replaces,omitempty"`
	// Journaled is the resource's ID in a journal that could not be folded into the state.
	Journaled string `json:"journaled,omitempty"`
	// A person has given the resource's ID, or said that it does not exist.
	ID     string `json:"id,omitempty"`
	Forget bool   `json:"forget,omitempty"`
}

// Decided reports whether a person has said what became of the create.
func (c Create) Decided() bool { return c.ID != "" || c.Forget }

// fitting returns as many creates as a record has room for.
func fitting(creates []Create) []Create {
	size := 0
	for i, c := range creates {
		size += len(c.URN) + len(c.Provider) + len(c.Parent) + len(c.Replaces) + 2*len(c.Journaled)
		if i == MaxCreates || size > maxCreatesSize {
			return creates[:i]
		}
	}
	return creates
}

// Repair is what a [Mend] run does. With neither field set it does only what every
// writer begins with: it removes dead locks and settles what a refresh can.
type Repair struct {
	// Settle carries out the decisions on the stack's interrupted creates.
	Settle bool `json:"settle,omitempty"`
	// Restore names the attempt whose restore point is to be put back.
	Restore string `json:"restore,omitempty"`
	ServiceVersion
	// Latest is true if no run was named, so a state that is damaged or missing gives
	// way to its newest whole copy.
	Latest bool `json:"latest,omitempty"`
}

// noteTraces keeps what the next writer needs if this attempt dies.
func (rec *Recovery) noteTraces(a *Attempt, p Progress) {
	if p.Checked && !a.Wrote {
		rec.Suspects, rec.Unchecked = nil, ""
	}
	if (p.Checked || p.Cleared) && !a.Wrote {
		rec.Writers = slices.DeleteFunc(rec.Writers, func(w Writer) bool { return w.Attempt != a.ID })
	}
	if p.Writer != nil {
		w := Writer{Attempt: a.ID, Host: p.Writer.Host, PID: p.Writer.PID, Started: p.Writer.Started.UTC(), Journal: p.Writer.Journal}
		if !slices.Contains(rec.Writers, w) {
			rec.Writers = append(rec.Writers[max(0, len(rec.Writers)+1-maxWriters):], w)
		}
	}
	if p.Creating != nil && a.Wrote {
		rec.Suspects = fitting(*p.Creating)
	}
}

// closeClaimed closes an attempt whose processes are known to be gone.
func (s *State) closeClaimed(r *Run, a *Attempt) {
	a.close()
	a.Ended = s.Env.Now
	if a.Wrote && (!r.Kind().ByHand || setsOutputs.MatchString(r.Command)) {
		s.Stack.Outputs = a.ID
	}
	if a.Wrote && r.outdates() {
		s.Stack.Inventory.Stale = true
	}
	for i := range s.Stack.Writers {
		if w := &s.Stack.Writers[i]; w.Attempt == a.ID {
			w.Ended = s.Env.Now
		}
	}
}

// takeTraces updates the stack from what a result says about locks and creates.
func (s *State) takeTraces(r *Run, a *Attempt, result Result) {
	stack := &s.Stack
	if result.Unlocked {
		stack.Writers = slices.DeleteFunc(stack.Writers, func(w Writer) bool { return w.Attempt == a.ID })
	} else if r.leavesTraces() && slices.ContainsFunc(stack.Writers, func(w Writer) bool { return w.Attempt == a.ID && w.Journal }) {
		stack.Unchecked = r.ID
	}
	switch {
	case !r.Kind().Writes, r.Kind().ByHand:
	case result.Verdict == VerdictBlocked:
		stack.Interrupted, stack.Suspects, stack.Unchecked = fitting(result.Unsettled), nil, ""
		s.announce(r, TopicAttention, result.Message)
	case r.Repair.Settle && result.Verdict == VerdictSucceeded:
		stack.Interrupted = nil
	case a.Wrote:
		stack.Suspects = fitting(result.Unsettled)
	}
}

// leavesTraces reports whether another run has to clear up if this one dies. One that does
// nothing but clear up is not followed by another, which might go on for ever.
func (r *Run) leavesTraces() bool {
	return r.Kind().Writes && (!r.Kind().Repairs || r.Repair != Repair{})
}

// explainStop says why a task ended without a result, and what to do about it.
func explainStop(a *Attempt, reason string) string {
	switch {
	case a.Stopping != "":
		return "stackrun stopped the task because " + a.Stopping
	case strings.Contains(reason, "OutOfMemory"):
		return "the task ran out of memory; raise memory in the profile (" + reason + ")"
	case a.Terminated:
		return "the task was told to stop, and what was in flight did not finish in the 120 s that it had (" + reason + ")"
	default:
		return "the task stopped without a result: " + reason
	}
}

// crash ends a run that died, and tries it again if that is still wanted.
func (s *State) crash(r *Run, a *Attempt, reason string) {
	r.noteUnreported(a)
	s.end(r, Crashed, reason)
	if r.leavesTraces() {
		s.Stack.Unchecked = r.ID
	}
	if a.Wrote {
		s.Stack.Digest = ""
	}
	revision := r.Revision
	if r.delivers(*s.Stack.Desired) && !r.Kind().Apart() && r.Approval == nil {
		revision = *s.Stack.Desired
	}
	stopped := r.Cancel != nil || a.Stopping != "" || r.Crashes >= maxCrashRetries
	stale := s.stale(r) != ""
	// Behind a later deploy, a retry would undo it.
	if stopped || stale || (r.Kind().Deploys && r.Purpose != Rotation && s.lastDeploy() != nil) {
		return
	}
	retry := s.newRun(r.Operation, revision, Cause{Kind: CauseCrash, Run: r.ID}, r.By, "run "+r.ID+" crashed")
	retry.Crashes, retry.Approval, retry.Plans, retry.Unpromoted = r.Crashes+1, r.Approval, r.Plans, r.Unpromoted
	retry.Purpose, retry.Instructions = r.Purpose, r.Instructions
	retry.RollbackTo = r.rollbackTarget()
	retry.Applied, retry.Displaced = r.Applied, r.Displaced
	if pin := s.Stack.Pin; pin != nil && pin.Run == r.ID && !r.Wrote() {
		pin.Run = retry.ID
	}
	retry.Commits, r.Commits, r.RetriedBy = r.Commits, nil, retry.ID
	s.record(r, "run %s tries again", retry.ID)
	if s.Stack.Decision.Run == r.ID {
		s.Stack.Decision.Run = retry.ID
	}
}

// mendIfUnchecked sees to it that some writer follows a crash, whatever becomes of
// the retry: the first thing that a writer does is to clear up. A journal does not wait for
// a writer that the gates hold. It returns the run that it has queued, or nil.
func (s *State) mendIfUnchecked() *Run {
	clears := func(r *Run) bool {
		return r.Kind().Writes && !r.Kind().ByHand && (!r.Held() || !s.Stack.Unfolded() || (r.Kind().Repairs && r.Approval == nil))
	}
	crashed := s.Stack.Unchecked
	if crashed == "" || slices.ContainsFunc(s.open(), clears) {
		return nil
	}
	s.Stack.Unchecked = ""
	return s.newRun(Mend, *s.Stack.Desired, Cause{Kind: CauseCrash, Run: crashed}, "", "run "+crashed+" crashed, and may have left a lock")
}

// Recover records what became of interrupted creates. Once all are decided it
// returns the run that mends the state; they go together because Pulumi drops
// every pending operation when it imports one.
func (s *State) Recover(ids map[string]string, forget []string, by string) (*Run, error) {
	stack := &s.Stack
	if len(stack.Interrupted) == 0 {
		return nil, Refuse("stack %s has no interrupted create, so there is nothing to recover; `stackrun explain %[1]s` says what it waits for", stack.Name)
	}
	if i := slices.IndexFunc(s.open(), func(r *Run) bool { return r.Repair.Settle }); i >= 0 {
		return nil, Refuse("run %s is already settling them; wait for it, or run `stackrun cancel %[1]s`", s.open()[i].ID)
	}
	var decided []string
	for _, urn := range slices.Concat(slices.Sorted(maps.Keys(ids)), forget) {
		i := slices.IndexFunc(stack.Interrupted, func(c Create) bool { return c.URN == urn })
		id, imported := ids[urn]
		switch {
		case i < 0:
			return nil, Refuse("%s is not an interrupted create; `stackrun explain %s` lists them", Clip(urn, maxEventText), stack.Name)
		case imported && (id == "" || len(id) > 500 || slices.Contains(forget, urn)):
			return nil, Refuse("%s needs either an ID of up to 500 characters, or to be forgotten", urn)
		}
		stack.Interrupted[i].ID, stack.Interrupted[i].Forget = id, !imported
		decided = append(decided, urn+" is "+cmp.Or(id, "forgotten"))
	}
	s.audit(by, "recover", nil, "%s", strings.Join(decided, "; "))
	var r *Run
	if !slices.ContainsFunc(stack.Interrupted, func(c Create) bool { return !c.Decided() }) {
		r = s.newRun(Mend, *stack.Desired, Cause{Kind: CausePerson}, by, fmt.Sprintf("%s settled %s", by, Count(len(stack.Interrupted), "interrupted create")))
		r.Repair.Settle = true
	}
	s.Advance()
	return r, nil
}

// Restore queues a run that puts the state back to what it was before another.
// It lists what that would orphan, and waits for approval.
func (s *State) Restore(before *Run, by string) (*Run, error) {
	if before.Stack != s.Stack.Name || before.RestorePoint == "" {
		return nil, Refuse("run %s saved no restore point of stack %s; only a run that wrote to an existing state does, so name another from `stackrun runs %[2]s`", before.ID, s.Stack.Name)
	}
	return s.restore(Repair{Restore: before.RestorePoint, ServiceVersion: before.serviceVersion()}, by)
}

// RestoreLatest is [State.Restore] for the last run that wrote, when no run was named.
// That run need not have a restore point, since the runner may find a newer copy.
func (s *State) RestoreLatest(last *Run, by string) (*Run, error) {
	if last.Stack != s.Stack.Name || len(last.Attempts) == 0 {
		return nil, Refuse("run %s never wrote the state of stack %s; name one that did from `stackrun runs %[2]s`", last.ID, s.Stack.Name)
	}
	return s.restore(Repair{Restore: cmp.Or(last.RestorePoint, last.Attempts[len(last.Attempts)-1].ID), ServiceVersion: last.serviceVersion(), Latest: true}, by)
}

func (s *State) restore(repair Repair, by string) (*Run, error) {
	r, err := s.enqueue(Mend, "", s.Stack.Desired, RunRequest{By: by, Because: by + " asked for the state from before run " + RunOf(repair.Restore)})
	if err == nil {
		r.Repair = repair
		s.Advance()
	}
	return r, err
}

package lifecycle

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A task that has sent its result may wait for the stack's next run. That run's attempt
// is then offered to it instead of launched. An offer is an attempt like any other, so
// one that nobody claims is given up safely, by revoking its code.
const (
	// offerWindow covers a waiting runner's next call and its claim.
	offerWindow = 10 * time.Second
	// maxTaskAge keeps a busy stack from staying on an old image for good.
	maxTaskAge = 12 * time.Hour
	// maxWarm bounds the record while tasks cannot be stopped.
	maxWarm = 8
)

// Trust is what a task has run as. It takes no run whose trust differs in any way.
type Trust struct {
	Repository string `json:"repository,omitempty"`
	Profile    string `json:"profile,omitempty"`
	// Rights identifies all that the profile said.
	Rights string `json:"rights,omitempty"`
	Writes bool   `json:"writes,omitempty"`
	// Branch, Pull and Unmerged say whose code it was.
	Branch string `json:"branch,omitempty"`
	Pull   string `json:"pull,omitempty"`
	// Unmerged is true for a pinned commit too, which need not be on any branch.
	Unmerged bool `json:"unmerged,omitempty"`
}

// WarmTask is a task between two attempts.
type WarmTask struct {
	Task  string `json:"task"`
	Trust Trust  `json:"trust"`
	// SecretHash identifies its runner.
	SecretHash string `json:"secretHash"`
	// Born is when its first attempt was claimed, and Since when its last one ended.
	Born  time.Time `json:"born"`
	Since time.Time `json:"since"`
	// Offer names the attempt that it is to claim.
	Offer string `json:"offer,omitempty"`
	// Leaving says why it is to be stopped, which is never taken back, and Check when
	// to see to that next. Zero means at once.
	Leaving string    `json:"leaving,omitempty"`
	Check   time.Time `json:"check,omitzero"`
}

// Idle reports whether the task is waiting for a run.
func (w WarmTask) Idle() bool { return w.Offer == "" && w.Leaving == "" }

func (w *WarmTask) dismiss(why string) { w.Offer, w.Leaving = "", why }

// WarmUntil returns when an idle task's wait ends.
func (s Stack) WarmUntil(w WarmTask) time.Time {
	return earliest(w.Since.Add(s.Settings.Speed.KeepWarm), w.Born.Add(maxTaskAge))
}

func (s *State) rights(profile string) string {
	if s.Env.Installation == nil {
		return ""
	}
	encoded, _ := json.Marshal(s.Env.Installation.Profiles[profile])
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

func (s *State) trust(r *Run) Trust {
	profile := r.Revision.Target.Settings.Profile
	return Trust{
		Repository: r.Repository, Profile: profile, Rights: s.rights(profile), Writes: r.Kind().Writes,
		Branch: r.Revision.At.Branch, Pull: r.Pull, Unmerged: r.Revision.Merge != nil || r.Revision.At.Commit != "",
	}
}

// unwanted says why an idle task may wait no longer, or returns "".
func (s *State) unwanted(w WarmTask) string {
	switch stack := s.Stack; {
	case !s.Env.Now.Before(stack.WarmUntil(w)):
		return "no run came for it in time"
	case stack.Held(Removed), stack.Record().Previews() && stack.Hold != nil:
		return "its stack expects no more runs"
	case w.Trust.Profile != stack.Settings.Profile, w.Trust.Rights != s.rights(w.Trust.Profile):
		return "its profile has changed"
	default:
		return ""
	}
}

// keepWarm lets the task of an attempt that has ended in good order wait, if it offers to.
func (s *State) keepWarm(r *Run, a *Attempt, result Result) {
	if result.WarmHash == "" || a.Trust == nil || len(s.Stack.Warm) >= maxWarm {
		return
	}
	w := WarmTask{Task: a.Task, Trust: *a.Trust, SecretHash: result.WarmHash, Born: earliest(a.Born, a.Claimed), Since: s.Env.Now}
	if r.Cancel != nil || a.Terminated || a.Stopping != "" || !result.Verdict.Orderly() {
		w.dismiss("its run was cut short")
	} else {
		s.Stack.dismissIdle("a newer task took its place", func(other WarmTask) bool { return other.Trust.Writes == w.Trust.Writes })
	}
	a.Stayed, s.Stack.Warm = true, append(s.Stack.Warm, w)
}

// Orderly reports whether an attempt that ended so leaves its task fit for another.
func (v Verdict) Orderly() bool {
	return v != VerdictCancelled && v != VerdictInterrupted && v != VerdictCrashed
}

func (work *Work) dismissIdle(why string, matches func(WarmTask) bool) {
	for i := range work.Warm {
		if w := &work.Warm[i]; w.Idle() && matches(*w) {
			w.dismiss(why)
		}
	}
}

// offer gives a new attempt to a task that waits for one like it, if there is one.
func (s *State) offer(r *Run, a *Attempt) {
	if r.Kind().ByHand || s.Stack.Settings.Speed.KeepWarm == 0 {
		return
	}
	trust := s.trust(r)
	a.Trust = &trust
	s.Stack.dismissIdle("the stack's next run could not use it", func(w WarmTask) bool { return w.Trust.Writes == trust.Writes && w.Trust != trust })
	if i := slices.IndexFunc(s.Stack.Warm, func(w WarmTask) bool { return w.Idle() && w.Trust == trust }); i >= 0 {
		w := &s.Stack.Warm[i]
		w.Offer, a.State, a.Task, a.Born = a.ID, Launched, w.Task, w.Born
	}
}

// Warm reports whether the attempt went to a task that was waiting.
func (a *Attempt) Warm() bool { return !a.Born.IsZero() }

// Offered reports whether a task that was waiting is yet to claim the attempt.
func (a *Attempt) Offered() bool { return a != nil && a.Warm() && a.State == Launched }

// withdraw gives up an offer. It is no failure of the run, which starts again at once.
func (s *State) withdraw(r *Run, a *Attempt, why string) {
	a.close()
	r.State = Queued
	s.record(r, "the warm runner did not take attempt %d: %s", a.Number, why)
}

// reviewWarm gives up the offers and dismisses the tasks whose time has passed.
func (s *State) reviewWarm() {
	for _, r := range s.open() {
		if a := r.Current(); a.Offered() && !s.Env.Now.Before(a.Created.Add(offerWindow)) {
			s.withdraw(r, a, "it did not answer in time")
		}
	}
	for i := range s.Stack.Warm {
		w := &s.Stack.Warm[i]
		if _, a := s.current(w.Offer); w.Offer != "" && a == nil {
			w.dismiss("it did not take the run that it was offered")
		} else if w.Idle() {
			w.Leaving = s.unwanted(*w)
		}
	}
}

func (s *State) warmDue() (due time.Time) {
	for _, w := range s.Stack.Warm {
		switch _, a := s.current(w.Offer); {
		case a != nil:
			due = earliest(due, a.Created.Add(offerWindow))
		case w.Idle():
			due = earliest(due, s.Stack.WarmUntil(w))
		case w.Check.IsZero():
			due = earliest(due, s.Env.Now)
		default:
			due = earliest(due, w.Check)
		}
	}
	return due
}

// forgetWarm drops a task that has stopped, or has an attempt again.
func (work *Work) forgetWarm(matches func(WarmTask) bool) {
	work.Warm = slices.DeleteFunc(work.Warm, matches)
}

// attemptOn returns the open attempt of a task that was launched for another, or else
// that other one. A launcher knows a task only by its first attempt.
func (s *State) attemptOn(task, first string) string {
	for _, r := range s.open() {
		if a := r.Current(); a != nil && a.Warm() && a.Task == task {
			return a.ID
		}
	}
	return first
}

// Waiter returns the task whose runner has a secret, if it is still wanted. It changes
// nothing, and needs none of the stack's runs.
func (s *State) Waiter(secretHash string) (WarmTask, bool) {
	for _, w := range s.Stack.Warm {
		if SameSecret(w.SecretHash, secretHash) {
			return w, w.Offer != "" || (w.Idle() && s.unwanted(w) == "")
		}
	}
	return WarmTask{}, false
}

// Evict dismisses a task, unless it has been given a run meanwhile.
func (s *State) Evict(task, why string) {
	s.Stack.dismissIdle(why, func(w WarmTask) bool { return w.Task == task })
	s.Advance()
}

// Dismissed returns the tasks that are to be stopped now. The outcome for each is
// [State.TaskStopped] or [State.TaskLingers].
func (s *State) Dismissed() []WarmTask {
	return slices.DeleteFunc(slices.Clone(s.Stack.Warm), func(w WarmTask) bool { return w.Leaving == "" || w.Check.After(s.Env.Now) })
}

// TaskLingers records that a dismissed task is not known to have stopped. missing is
// true if the launcher does not know it at all.
func (s *State) TaskLingers(task string, missing bool) {
	s.Stack.forgetWarm(func(w WarmTask) bool { return w.Task == task && missing && s.Env.Now.Sub(w.Born) >= missingLimit })
	for i := range s.Stack.Warm {
		if w := &s.Stack.Warm[i]; w.Task == task {
			w.Check = s.Env.Now.Add(checkInterval)
		}
	}
	s.Advance()
}

package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// maxGrants leaves room for two lists of approvers that share nobody.
const maxGrants = 20

// Approval is a plan that people have to agree to.
type Approval struct {
	Reason string `json:"reason"`
	// Digest identifies the plan and the state that it started from.
	Digest string `json:"digest"`
	// Plan counts the plans that the run has asked about. Saved names the attempt
	// that stored this one, if one did.
	Plan    int       `json:"plan,omitempty"`
	Saved   string    `json:"saved,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Grants are the approvals so far, and Granted the one that made them enough.
	Grants  []Request `json:"grants,omitempty"`
	Granted *Request  `json:"granted,omitempty"`
	// Lacks says which approvals are still needed after the first.
	Lacks string `json:"lacks,omitempty"`
}

// Approver is a person who answers a plan.
type Approver struct {
	Name string
	// Plan is the plan that they saw. Zero means whichever the run is waiting with.
	Plan int
	// Authors are the names of those who wrote the run's commit. They are needed
	// only if [State.Approvers] excludes them.
	Authors []string
}

// Rule returns the approval rule of a run as it is now: the settings and the
// profile may have changed since it was queued.
func (s *State) Rule(r *Run) config.Approval {
	rule := s.Stack.Settings.Approval.AtLeast(s.profile(r).Approval)
	if s.Demands(r) != "" || (r.Purpose == Removal && s.Stack.Pull == "") {
		rule.When = config.Always
	}
	return rule
}

// Demands says why any change that a run plans needs approval whatever the settings say, or returns "".
func (s *State) Demands(r *Run) string {
	switch halfDone := s.Stack.halfDone(); {
	case r.Purpose == Rollback:
		return "a rollback needs approval"
	case r.Purpose == Rotation && halfDone != "":
		return "run " + halfDone + " stopped part of the way, and this would undo what it changed"
	default:
		return ""
	}
}

func (s *State) profile(r *Run) config.Profile {
	if s.Env.Installation == nil {
		return config.Profile{}
	}
	return s.Env.Installation.Profiles[r.Revision.Target.Settings.Profile]
}

// Approvers returns the lists that a run's approvals have to satisfy, each on its own.
func (s *State) Approvers(r *Run) []config.Approvers {
	return []config.Approvers{s.Stack.Settings.Approval.Approvers, s.profile(r).Approval.Approvers}
}

// ask makes a run wait with a new plan, for which no earlier approval counts.
func (s *State) ask(r *Run, a *Attempt, result Result) {
	r.Plans++
	r.State, r.Approval = AwaitingApproval, &Approval{
		Reason: Clip(result.Message, maxEventText/2), Digest: result.Digest, Plan: r.Plans, Expires: s.Env.Now.Add(s.Rule(r).Expiry),
	}
	if result.Plan {
		r.Approval.Saved = a.ID
	}
}

// Approve adds a person's approval to a plan, and lets the run apply it once there
// are enough. Approving twice counts once.
func (s *State) Approve(id string, by Approver) error {
	s.Advance()
	is := func(name string) bool { return config.SamePerson(name, by.Name) }
	if r := s.Run(id); r != nil && !r.State.Final() && r.Approval != nil && cmp.Or(by.Plan, r.Plans) == r.Plans &&
		slices.ContainsFunc(r.Approval.Grants, func(grant Request) bool { return is(grant.By) }) {
		if r.State == AwaitingApproval {
			// The lists may have become shorter since.
			s.count(r, Request{by.Name, s.Env.Now})
		}
		return nil
	}
	r, err := s.awaiting(id, by)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.Approvers(r), func(a config.Approvers) bool { return a.NotAuthor }) && slices.ContainsFunc(slices.Concat(by.Authors, s.setters(r)), is) {
		return Refuse("%s wrote this change, and its authors may not approve stack %s; ask someone else", by.Name, r.Stack)
	}
	if len(r.Approval.Grants) >= maxGrants {
		return Refuse("run %s has as many approvals as it can hold, and needs %s; run `stackrun reject %[1]s`, and start it again", id, r.Approval.Lacks)
	}
	grant := Request{Clip(by.Name, 300), s.Env.Now}
	r.Approval.Grants = append(r.Approval.Grants, grant)
	s.record(r, "plan %d approved by %s", r.Approval.Plan, by.Name)
	s.audit(by.Name, "approve", r, "plan %d: %s", r.Approval.Plan, r.Changes)
	s.count(r, grant)
	return nil
}

// count lets a run go on if its approvals satisfy every list.
func (s *State) count(r *Run, last Request) {
	r.Approval.Lacks = ""
	for _, list := range s.Approvers(r) {
		lacking := max(list.Count, 1)
		for _, grant := range r.Approval.Grants {
			if list.Includes(grant.By) {
				lacking--
			}
		}
		if lacking > 0 {
			r.Approval.Lacks = Clip(fmt.Sprintf("%d more approval(s) from %s", lacking, cmp.Or(strings.Join(list.Users, ", "), "anyone")), maxEventText/2)
		}
	}
	if r.Approval.Lacks == "" {
		r.Approval.Granted, r.State = &last, Queued
	}
	s.Advance()
}

// Reject ends a run that is waiting for approval.
func (s *State) Reject(id string, by Approver) error {
	r, err := s.awaiting(id, by)
	if err != nil {
		return err
	}
	s.audit(by.Name, "reject", r, "plan %d: %s", r.Approval.Plan, r.Changes)
	s.end(r, Rejected, "rejected by "+by.Name)
	s.Advance()
	return nil
}

// awaiting returns the run whose plan a person may answer.
func (s *State) awaiting(id string, by Approver) (*Run, error) {
	r := s.Run(id)
	switch {
	case r == nil || r.State != AwaitingApproval:
		return nil, Refuse("run %s is not awaiting approval; see `stackrun show %[1]s`", id)
	case by.Plan != 0 && by.Plan != r.Approval.Plan:
		return nil, Refuse("run %s is waiting with plan %d, not plan %d; read it with `stackrun show %[1]s`, and answer again", id, r.Approval.Plan, by.Plan)
	}
	// Someone whom no list of names has is refused, whatever an open list would take.
	var named []string
	for _, list := range s.Approvers(r) {
		named = append(named, list.Users...)
	}
	wantsMore := slices.ContainsFunc(s.Approvers(r), func(a config.Approvers) bool { return len(a.Users) == 0 && a.Count > 0 })
	if !wantsMore && !(config.Approvers{Users: named}).Includes(by.Name) {
		return nil, Refuse("%s is not among the approvers of %s: %s", by.Name, r.Stack, Clip(strings.Join(named, ", "), maxEventText))
	}
	return r, nil
}

// expirePlan keeps an old plan from being applied to a world that has moved on.
func (s *State) expirePlan(r *Run) {
	switch {
	case !r.State.Waiting() || r.Approval == nil || r.Approval.Expires.IsZero() || s.Env.Now.Before(r.Approval.Expires):
	case r.Approval.Granted == nil:
		s.end(r, Rejected, "its plan expired before it was approved; to plan again, "+r.Again())
	default:
		r.Approval = nil
		s.record(r, "its approved plan expired before it could be applied, so it plans again")
	}
}

func approvalGate(_ *State, r *Run) *Wait {
	a := r.Approval
	if a == nil || a.Granted != nil {
		return nil
	}
	reason, plan := a.Reason, ""
	if a.Lacks != "" {
		reason = "it needs " + a.Lacks
	}
	if r.Unpromoted != nil {
		reason += ", and " + r.Unpromoted.String()
	}
	if a.Plan > 0 {
		plan = fmt.Sprintf(" --plan %d", a.Plan)
	}
	return &Wait{Gate: GateApproval, Reason: fmt.Sprintf("%s; read `stackrun show %s`, then `stackrun approve %[2]s%s`", reason, r.ID, plan)}
}

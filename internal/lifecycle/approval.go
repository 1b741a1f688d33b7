package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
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
	// State is the digest of the state that it was made from, or "" if there was none.
	State string `json:"state,omitempty"`
	// Grants are the approvals so far, and Granted the one that made them enough. Pending are
	// those that count once it is known that they are not an author's.
	Grants  []Grant  `json:"grants,omitempty"`
	Pending []Grant  `json:"pending,omitempty"`
	Granted *Request `json:"granted,omitempty"`
	// Lacks says which approvals are still needed after the first, and Deadlock why nobody can give them.
	Lacks    string    `json:"lacks,omitempty"`
	Deadlock string    `json:"deadlock,omitempty"`
	Override *Override `json:"override,omitempty"`

	// Inquiry is set while the Git host has to be asked. Authors and Carry come of that.
	Inquiry *Inquiry `json:"inquiry,omitempty"`
	Authors *Authors `json:"authors,omitempty"`
	Carry   *Carry   `json:"carry,omitempty"`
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

// ask makes a run wait with a new plan, for which no earlier approval counts. It stays queued
// until [State.tendApproval] finds that the Git host has nothing more to say about it.
func (s *State) ask(r *Run, a *Attempt, result Result) {
	r.Plans++
	r.State, r.Approval = Queued, &Approval{
		Reason: Clip(result.Message, maxEventText/2), Digest: result.Digest, Plan: r.Plans, Expires: s.Env.Now.Add(s.Rule(r).Expiry),
		State: result.Before,
	}
	if result.Plan {
		r.Approval.Saved = a.ID
	}
	if s.lacksAuthors(r) || s.carries(r) {
		r.Approval.Inquiry = &Inquiry{Until: s.Env.Now.Add(inquiryLimit)}
	}
}

// HasApproved reports whether someone has approved a run's plan, under any of their names.
func (s *State) HasApproved(r *Run, by Approver) bool {
	if r.Approval == nil {
		return false
	}
	p := s.panelOf(r)
	return p.has(slices.Concat(r.Approval.Grants, r.Approval.Pending), by.account()) && !p.excludes(by.account())
}

// Answer approves a plan, or rejects it.
func (s *State) Answer(id string, approve bool, by Approver) error {
	if approve {
		return s.Approve(id, by)
	}
	return s.Reject(id, by)
}

// Approve adds a person's approval to a plan, and lets the run apply it once there
// are enough. Approving twice counts once.
func (s *State) Approve(id string, by Approver) error {
	s.Advance()
	grant := Grant{Request{Clip(by.Name, 300), s.Env.Now}, by.OnHost}
	if r := s.Run(id); r != nil && !r.State.Final() && cmp.Or(by.Plan, r.Plans) == r.Plans && s.HasApproved(r, by) {
		if r.State == AwaitingApproval && len(r.Approval.Grants) > 0 {
			// The lists may have become shorter since.
			s.count(r, grant.Request)
			s.Advance()
		}
		return nil
	}
	r, err := s.awaiting(id, by)
	if err != nil {
		return err
	}
	if err := s.panelOf(r).refuseApproval(r, by.account()); err != nil {
		return err
	}
	switch a := r.Approval; {
	case len(a.Grants)+len(a.Pending) >= maxGrants:
		return Refuse("run %s has as many approvals as it can hold, and needs %s; run `stackrun reject %[1]s`, and start it again", id, a.Lacks)
	case s.lacksAuthors(r):
		a.Pending = append(a.Pending, grant)
		s.record(r, "the approval of %s counts once stackrun knows who wrote the changes", by.Name)
	default:
		s.grant(r, grant, "")
		s.count(r, grant.Request)
	}
	s.Advance()
	return nil
}

// grant puts an approval on record. where follows the approver's name.
func (s *State) grant(r *Run, grant Grant, where string) {
	r.Approval.Grants = append(r.Approval.Grants, grant)
	s.record(r, "plan %d approved by %s%s", r.Approval.Plan, grant.By, where)
	s.audit(grant.By, "approve", r, "plan %d: %s%s", r.Approval.Plan, r.Changes, where)
}

// count lets a run go on if its approvals satisfy every list, and are known to be no author's where that matters.
func (s *State) count(r *Run, last Request) {
	a, p := r.Approval, s.panelOf(r)
	a.Lacks = p.lacks(a)
	if a.Lacks == "" && (!p.excludesAuthors() || (a.Authors != nil && a.Authors.Unknown == "")) {
		a.Granted, a.Inquiry, a.Deadlock, r.State = &last, nil, "", Queued
	}
}

// Reject ends a run that is waiting for approval.
func (s *State) Reject(id string, by Approver) error {
	if err := s.RefuseRejection(id, by); err != nil {
		return err
	}
	r := s.Run(id)
	s.audit(by.Name, "reject", r, "plan %d: %s", r.Approval.Plan, r.Changes)
	s.end(r, Rejected, "rejected by "+by.Name)
	s.Advance()
	return nil
}

// awaiting returns the run if it awaits approval with the plan that a person saw.
func (s *State) awaiting(id string, by Approver) (*Run, error) {
	switch r := s.Run(id); {
	case r == nil || r.State != AwaitingApproval:
		return nil, Refuse("run %s is not awaiting approval; see `stackrun show %[1]s`", id)
	case by.Plan != 0 && by.Plan != r.Approval.Plan:
		return nil, Refuse("run %s is waiting with plan %d, not plan %d; read it with `stackrun show %[1]s`, and answer again", id, r.Approval.Plan, by.Plan)
	default:
		return r, nil
	}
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
	if r.State == Queued {
		return &Wait{Gate: GateInquiry, Reason: "stackrun is asking the Git host who wrote and who reviewed the changes"}
	}
	reason, next := a.Reason, "`stackrun approve "+r.ID+"`"
	if a.Plan > 0 {
		next = fmt.Sprintf("`stackrun approve %s --plan %d`", r.ID, a.Plan)
	}
	if a.Lacks != "" {
		reason = "it needs " + a.Lacks
	}
	if a.Deadlock != "" {
		reason, next = "too few people can approve it: "+a.Deadlock, r.overrideAdvice()
	}
	if r.Unpromoted != nil {
		reason += ", and " + r.Unpromoted.String()
	}
	if shortfall := a.Carry.shortfall(); shortfall != "" {
		reason += "; " + shortfall
	}
	return &Wait{Gate: GateApproval, Reason: fmt.Sprintf("%s; read `stackrun show %s`, then %s", reason, r.ID, next)}
}

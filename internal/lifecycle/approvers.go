package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Approver is a person who answers a plan.
type Approver struct {
	Name string
	// OnHost is true if Name is their login on the Git host.
	OnHost bool
	// Plan is the plan that they saw. Zero means whichever the run is waiting with.
	Plan int
}

func (a Approver) account() config.Account { return config.Account{Name: a.Name, OnHost: a.OnHost} }

// Grant is one person's approval.
type Grant struct {
	Request
	OnHost bool `json:"onHost,omitempty"`
}

func (g Grant) account() config.Account { return config.Account{Name: g.By, OnHost: g.OnHost} }

// Override is an admin's leave to go without approvals that nobody can give.
type Override struct {
	Request
	Reason  string `json:"reason"`
	Stack   bool   `json:"stack,omitempty" doc:"True if it does without the stack's own approvers."`
	Profile bool   `json:"profile,omitempty" doc:"True if it does without those of the stack's profile."`
}

// panel is who has a say in one plan.
type panel struct {
	config.People
	// lists have to be satisfied, each on its own.
	lists []config.Approvers
	// authors are those who are known so far, with whoever set an input that the run changes.
	authors []string
}

func (s *State) panel(r *Run, override *Override) panel {
	p := panel{People: s.Env.Installation.PeopleOf(r.Repository), authors: s.setters(r)}
	if override == nil || !override.Stack {
		p.lists = append(p.lists, s.Stack.Settings.Approval.Approvers)
	}
	if override == nil || !override.Profile {
		p.lists = append(p.lists, s.profile(r).Approval.Approvers)
	}
	if known := r.Approval.Authors; known != nil {
		p.authors = append(p.authors, known.Names...)
	}
	return p
}

// panelOf returns the panel of a run that has a plan.
func (s *State) panelOf(r *Run) panel { return s.panel(r, r.Approval.Override) }

func (p panel) excludesAuthors() bool { return config.ExcludesAuthors(p.lists) }

// excludes reports whether someone is an author, and authors may not approve.
func (p panel) excludes(who config.Account) bool {
	wrote := slices.ContainsFunc(p.authors, func(author string) bool { return p.Same(who, config.Account{Name: author}) })
	person := p.Find(who)
	return p.excludesAuthors() && (wrote || (person != "" && p.Among(person, p.authors)))
}

// refuseStranger refuses someone whom no list of names has, whatever an open list would take.
func (p panel) refuseStranger(r *Run, who config.Account) error {
	var named []string
	for _, list := range p.lists {
		named = append(named, list.Users...)
	}
	wantsMore := slices.ContainsFunc(p.lists, func(a config.Approvers) bool { return len(a.Users) == 0 && a.Count > 0 })
	if wantsMore || p.Includes(config.Approvers{Users: named}, who) {
		return nil
	}
	var hint string
	if i := slices.IndexFunc(named, func(user string) bool { return p.Same(who, config.Account{Name: user}) }); i >= 0 {
		hint = fmt.Sprintf("; if %s and %s are one person, the operator can say so under `people` in the installation file", who.Name, named[i])
	}
	return Refuse("%s is not among the approvers of %s: %s%s", who.Name, r.Stack, Clip(strings.Join(named, ", "), maxEventText), hint)
}

// refuseApproval says why someone's approval cannot count, or returns nil.
func (p panel) refuseApproval(r *Run, who config.Account) error {
	if err := p.refuseStranger(r, who); err != nil || !config.CountsPeople(p.lists) {
		return err
	}
	_, err := p.Identify(who, p.lists...)
	switch authors := r.Approval.Authors; {
	case p.excludes(who):
		return Refuse("%s wrote part of this change, and its authors may not approve stack %s; ask someone else", who.Name, r.Stack)
	case err != nil:
		return Refuse("%v", err)
	case p.excludesAuthors() && authors != nil && authors.Unknown != "":
		return Refuse("nobody may approve run %s, because %s; %s", r.ID, r.Approval.Deadlock, r.overrideAdvice())
	default:
		return nil
	}
}

// has reports whether someone is among those who gave some approvals.
func (p panel) has(grants []Grant, who config.Account) bool {
	return slices.ContainsFunc(grants, func(g Grant) bool { return p.Same(g.account(), who) })
}

// counted returns one approval for each person on a list who has given any. An author may
// have given one before the rules excluded authors.
func (p panel) counted(list config.Approvers, grants []Grant) (distinct []Grant) {
	for _, grant := range grants {
		if p.Includes(list, grant.account()) && !p.excludes(grant.account()) && !p.has(distinct, grant.account()) {
			distinct = append(distinct, grant)
		}
	}
	return distinct
}

// lacks says which approvals a plan still needs, or returns "".
func (p panel) lacks(a *Approval) (text string) {
	for _, list := range p.lists {
		if lacking := list.Needs() - len(p.counted(list, a.Grants)); lacking > 0 && (a.Override == nil || !list.Open()) {
			left := slices.DeleteFunc(slices.Clone(list.Users), func(user string) bool {
				return len(p.counted(config.Approvers{Users: []string{user}}, a.Grants)) > 0
			})
			text = Clip(fmt.Sprintf("%s from %s", Count(lacking, "more approval"), cmp.Or(strings.Join(left, ", "), "anyone")), maxEventText/2)
		}
	}
	return text
}

// deadlock says why a plan can never have enough approvals as things stand, or returns "".
func (p panel) deadlock(a *Approval) string {
	if !config.CountsPeople(p.lists) {
		return ""
	}
	if unknown := a.unknownAuthors(); unknown != "" && p.excludesAuthors() {
		return "stackrun cannot tell who wrote the changes: " + unknown
	}
	for _, list := range p.lists {
		given := p.counted(list, a.Grants)
		var authors, left []string
		for _, person := range p.Able(list, p.lists) {
			switch {
			case p.has(given, config.Account{Name: person}):
			case p.excludesAuthors() && p.Among(person, p.authors):
				authors = append(authors, person)
			default:
				left = append(left, person)
			}
		}
		switch lacking := list.Needs() - len(given); {
		case len(left) >= lacking:
		case len(left)+len(authors) >= lacking:
			return fmt.Sprintf("it needs %s, and %s left without its authors, %s", Count(lacking, "more approval"), Counted(len(left), "approver", "is", "are"), Clip(joinWords(authors), maxEventText/2))
		default:
			return fmt.Sprintf("it needs %s, and `people` in the installation file lists %d who could give one", Count(lacking, "more approval"), len(left))
		}
	}
	return ""
}

func (r *Run) overrideAdvice() string {
	return fmt.Sprintf("an admin can release it with `stackrun approve %s --override --reason WHY`", r.ID)
}

// Override lets an admin release a plan that too few people can approve. It does without as
// little as it can, so that a repository's own rule is no way around its profile's.
func (s *State) Override(id string, by Approver, reason string) error {
	s.Advance()
	r, err := s.awaiting(id, by)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(reason) == "":
		return Refuse("an override goes on record with its reason; give one with --reason")
	case r.Approval.Deadlock == "":
		return Refuse("run %s can still get its approvals, so it takes no override; ask its approvers", id)
	}
	override := &Override{Request: Request{Clip(by.Name, 300), s.Env.Now}, Reason: Clip(reason, maxEventText/2)}
	for _, without := range [][2]bool{{true, false}, {false, true}, {true, true}} {
		override.Stack, override.Profile = without[0], without[1]
		if s.panel(r, override).deadlock(r.Approval) == "" {
			break
		}
	}
	s.record(r, "%s overrode the approvers of plan %d: %s", by.Name, r.Approval.Plan, override.Reason)
	s.audit(by.Name, "override", r, "plan %d: %s; %s; reason: %s", r.Approval.Plan, r.Changes, r.Approval.Deadlock, override.Reason)
	r.Approval.Override = override
	s.takePending(r)
	s.count(r, override.Request)
	s.Advance()
	return nil
}

package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// When says which plans need approval.
type When string

// The rules, from the weakest to the strictest.
const (
	Never       When = ""
	Destructive When = "destructive"
	Always      When = "always"
)

// DefaultExpiry is how long a plan can be approved.
const DefaultExpiry = 7 * 24 * time.Hour

// Approval says which plans wait for whom.
type Approval struct {
	When When `json:"when,omitempty"`
	// AskEmpty makes [Always] cover a plan with no changes too.
	AskEmpty  bool      `json:"askEmpty,omitempty"`
	Approvers Approvers `json:"approvers,omitzero"`
	// Expiry is zero for [DefaultExpiry].
	Expiry time.Duration `json:"expiry,omitempty"`
	// Compare checks a plan by previewing again, in place of Pulumi's own check.
	Compare bool `json:"compare,omitempty"`
}

// Approvers says whose approvals count. The zero value takes one from anybody.
type Approvers struct {
	Users     []string `json:"users,omitempty"`
	Count     int      `json:"count,omitempty"`
	NotAuthor bool     `json:"notAuthor,omitempty"`
	// FromPullRequest lets an approval of a pull request's preview count for the same plan after the merge.
	FromPullRequest bool `json:"fromPullRequest,omitempty"`
}

// Needs returns how many approvals it takes.
func (a Approvers) Needs() int { return max(a.Count, 1) }

// Open reports whether one approval from anybody is enough.
func (a Approvers) Open() bool { return len(a.Users) == 0 && a.Needs() == 1 && !a.NotAuthor }

// ExcludesAuthors reports whether any of some rules has notAuthor, which then holds for all.
func ExcludesAuthors(rules []Approvers) bool {
	return slices.ContainsFunc(rules, func(a Approvers) bool { return a.NotAuthor })
}

// CountsPeople reports whether any of some rules turns on which accounts are one person's.
func CountsPeople(rules []Approvers) bool {
	return slices.ContainsFunc(rules, func(a Approvers) bool { return a.NotAuthor || a.Count > 1 })
}

// Carries reports whether approvals on a pull request count under a stack's rule and its
// profile's. One has to allow that, and neither may ask for approval without allowing it.
func (a Approval) Carries(least Approval) bool {
	allows := func(rule Approval) bool {
		return rule.Approvers.FromPullRequest || (rule.When == Never && rule.Approvers.Open())
	}
	return (a.Approvers.FromPullRequest || least.Approvers.FromPullRequest) && allows(a) && allows(least)
}

// AtLeast returns the rule, made as strict as a profile's. The approvers of the
// two are not merged: each list has to be satisfied.
func (a Approval) AtLeast(least Approval) Approval {
	if least.When == Always || a.When == Never {
		a.When = least.When
	}
	a.AskEmpty = a.AskEmpty || least.AskEmpty
	if a.Expiry == 0 {
		a.Expiry = DefaultExpiry
	}
	if least.Expiry > 0 {
		a.Expiry = min(a.Expiry, least.Expiry)
	}
	return a
}

// SamePerson reports whether two names may be one person's. A login's token is named
// by an ARN, whose last part stays the same from one role to the next, and someone who
// signs in as NAME@example.com may well be NAME on the Git host.
func SamePerson(a, b string) bool {
	a, b = path.Base(a), path.Base(b)
	userA, _, _ := strings.Cut(a, "@")
	userB, _, _ := strings.Cut(b, "@")
	return strings.EqualFold(a, b) || strings.EqualFold(userA, b) || strings.EqualFold(a, userB)
}

const maxApprovers = 10

func (r *reader) approvers(f field) Approvers {
	var a Approvers
	if !isMapping(f) {
		a.Users = r.list(f, checkUser)
		return a
	}
	r.object(f, fields{
		"users":     func(f field) { a.Users = r.list(f, checkUser) },
		"count":     func(f field) { a.Count = r.integer(f, 1, maxApprovers) },
		"notAuthor": func(f field) { a.NotAuthor = r.boolean(f) },

		"fromPullRequest": func(f field) { a.FromPullRequest = r.boolean(f) },
	})
	distinct := map[string]bool{}
	for _, user := range a.Users {
		distinct[lowerASCII(user)] = true
	}
	if n := len(distinct); n > 0 && n < a.Count {
		r.fail(f.line, "approvers asks for %d approvals, but users lists %d; list more users or lower count", a.Count, n)
	}
	return a
}

func checkUser(name string) (string, error) {
	name = strings.TrimPrefix(name, "@")
	if name == "" || strings.ContainsAny(name, " ,*") || (strings.Contains(name, "/") && !strings.HasPrefix(name, "arn:")) {
		return "", fmt.Errorf("%q is not one user; list each login on its own, as teams and patterns are not looked up", clip(name))
	}
	return name, nil
}

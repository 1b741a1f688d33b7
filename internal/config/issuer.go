package config

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Issuer says which jobs of a CI system may set inputs with that system's own OpenID
// Connect tokens.
type Issuer struct {
	URL, Audience string
	// Claims holds the allowed values of each claim that a token needs. * stands for any text.
	Claims map[string][]string
	Stacks []string
}

// Accepts reports whether a token was made for the entry's audience. A function's URL is
// printed with a final slash and often typed without, so that makes no difference.
func (i Issuer) Accepts(audiences []string) bool {
	return slices.ContainsFunc(audiences, func(audience string) bool {
		return strings.TrimRight(audience, "/") == strings.TrimRight(i.Audience, "/")
	})
}

// Unmet returns the names of the required claims that a token lacks or has another value for.
func (i Issuer) Unmet(claims map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(i.Claims)), func(name string) bool {
		value, present := claims[name]
		return present && slices.ContainsFunc(i.Claims[name], func(allowed string) bool { return matchesClaim(allowed, value) })
	})
}

// matchesClaim knows no wildcard but *, since claims hold brackets and braces, as in dependabot[bot].
func matchesClaim(allowed, value string) bool {
	matched, _ := regexp.MatchString(`(?s)^`+strings.ReplaceAll(regexp.QuoteMeta(allowed), `\*`, `.*`)+`$`, value)
	return matched
}

// Identifies reports whether a claim says whose job it is, rather than what the job is doing.
func Identifies(claim string) bool {
	return claim == "sub" || strings.HasSuffix(strings.ToLower(claim), "id")
}

// JobName returns the name under which a job acts. Approvers are also matched by what follows
// a name's last slash, and a subject can end in /alice. Here that part is ours, and has a
// space, which no approver's name can.
func JobName(issuer, subject string) string { return subject + " (CI / " + issuer + ")" }

// exact reports whether the entry requires a claim, and spells out each value that it allows.
func (i Issuer) exact(claim string) bool {
	values := i.Claims[claim]
	return len(values) > 0 && !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, "*") })
}

// unbound says what the entry needs before it trusts only its owner's jobs, or returns "".
// An issuer signs tokens for all of its users, with any audience and branch that they like.
// A name is not enough on the public ones, where a stranger can take a name that is given up.
func (i Issuer) unbound() string {
	address, _ := url.Parse(i.URL)
	host := strings.ToLower(address.Hostname())
	binds := func(id, ownerID, name string) bool {
		return i.exact(id) || (i.exact(ownerID) && len(i.Claims[name]) > 0)
	}
	switch {
	case strings.HasPrefix(host, "token.actions."):
		if !binds("repository_id", "repository_owner_id", "repository") {
			return "add repository_id, which `gh api repos/OWNER/NAME --jq .id` prints, or both repository_owner_id and repository"
		}
	case host == "gitlab.com":
		if !binds("project_id", "namespace_id", "project_path") {
			return "add project_id, which the project's general settings show, or both namespace_id and project_path"
		}
	case !slices.ContainsFunc(slices.Collect(maps.Keys(i.Claims)), func(claim string) bool { return Identifies(claim) && i.exact(claim) }):
		return "add the claim that holds the project's ID, such as repository_id or project_id, or else sub"
	}
	return ""
}

func (r *reader) issuer(f field) Issuer {
	i := Issuer{Claims: map[string][]string{}}
	before := len(r.problems)
	r.object(f, fields{
		"url":      func(f field) { i.URL = r.checked(f, checkIssuer) },
		"audience": func(f field) { i.Audience = r.text(f) },
		"claims":   func(f field) { readNamed(r, f, i.Claims, anyText, r.claimValues) },
		"stacks":   func(f field) { i.Stacks = r.list(f, checkScope) },
	})
	switch {
	case len(r.problems) > before:
	case i.URL == "" || len(i.Stacks) == 0:
		r.fail(f.line, "issuer %s needs url, audience, claims and stacks", clip(f.key))
	case strings.Trim(i.Audience, "/") == "" || strings.Contains(i.Audience, "*"):
		r.fail(f.line, "issuer %s needs an audience without *, or a token made for another service would work here; write the installation's address", clip(f.key))
	case i.unbound() != "":
		r.fail(f.line, "issuer %s could let in the jobs of strangers, because no claim gives an ID without *; under claims, %s", clip(f.key), i.unbound())
	}
	return i
}

func (r *reader) claimValues(f field) []string {
	before := len(r.problems)
	values := r.list(f, anyText)
	if len(values) == 0 && len(r.problems) == before {
		r.fail(f.line, "claim %s allows no value; give it one or remove it", clip(f.key))
	}
	return values
}

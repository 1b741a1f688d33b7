package config

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Policy is what every plan of a stack is held to.
type Policy struct {
	Packs []Pack `json:"packs,omitempty"`
	// NeverDelete holds patterns of types and URNs, in which * stands for anything.
	NeverDelete []string `json:"neverDelete,omitempty"`
}

// Pack is a Pulumi policy pack.
type Pack struct {
	// Path is from the root of Repository, or of the stack's own repository if that
	// is empty. An absolute one is in the runner's image.
	Path       string `json:"path"`
	Repository string `json:"repository,omitempty"`
	// Ref is the branch, tag or commit of Repository. Empty means its default branch.
	Ref    string          `json:"ref,omitempty"`
	Config json.RawMessage `json:"config,omitempty"`
}

// Empty reports whether the policy asks nothing.
func (p Policy) Empty() bool { return len(p.Packs)+len(p.NeverDelete) == 0 }

// With returns the policy that asks all that either does.
func (p Policy) With(other Policy) Policy {
	return Policy{slices.Concat(p.Packs, other.Packs), slices.Concat(p.NeverDelete, other.NeverDelete)}
}

// Wildcard returns a test for a pattern in which * stands for any characters. Types,
// URNs and property paths are full of what other pattern languages take for syntax.
func Wildcard(pattern string) func(string) bool {
	return regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")), `\*`, `.*`) + `$`).MatchString
}

func anyText(text string) (string, error) { return text, nil }

// policy reads a policy. The operator's packs may not be in the stack's own
// repository, which could then rewrite them.
func (r *reader) policy(f field, operators bool) Policy {
	var p Policy
	r.object(f, fields{
		"neverDelete": func(f field) { p.NeverDelete = r.list(f, anyText) },
		"packs": func(f field) {
			for _, item := range r.items(f) {
				p.Packs = append(p.Packs, r.pack(item, operators))
			}
		},
	})
	return p
}

func (r *reader) pack(f field, operators bool) Pack {
	var p Pack
	known := fields{
		"path": func(f field) { p.Path = r.text(f) },
		"config": func(f field) {
			var secrets []NestedSecret
			p.Config = r.toJSON(f, "", &secrets)
			if len(secrets) > 0 || !isMapping(f) {
				r.fail(f.line, "a pack's config holds a key for each of its policies, and no secrets")
			}
		},
	}
	if operators {
		known["repository"] = func(f field) { p.Repository = r.checked(f, checkRepositoryName) }
		known["ref"] = func(f field) { p.Ref = r.checked(f, checkBranch) }
	}
	before := len(r.problems)
	if isMapping(f) {
		r.object(f, known)
	} else {
		known["path"](f)
	}
	inImage := operators && p.Repository == ""
	clean, err := checkDir(p.Path)
	switch {
	case len(r.problems) > before:
	case inImage && (!path.IsAbs(p.Path) || p.Ref != ""):
		r.fail(f.line, "this pack needs a repository, or else an absolute path in the runner's image")
	case inImage:
	case err != nil || (p.Path == "" && !operators):
		r.fail(f.line, "this pack needs a path from the root of the repository, such as policies/aws")
	default:
		p.Path = clean
		r.packs = append(r.packs, packEntry{p.Repository, f.line})
	}
	return p
}

// packEntry is where a file names a pack's repository.
type packEntry struct {
	repository string
	line       int
}

package config

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Unmerged is the way in which a pull request's code runs.
type Unmerged string

// The ways.
const (
	// Previewed: a stack of the default branch's settings is previewed.
	Previewed Unmerged = "preview"
	// Added: a stack that only the request lists is previewed.
	Added Unmerged = "added"
	// Reviewed: a review stack is deployed.
	Reviewed Unmerged = "review"
)

// DefaultReviewTTL is how long a review stack outlives its last deploy.
const DefaultReviewTTL = 7 * 24 * time.Hour

// Shares reports whether unmerged code gets a secret.
func (p Profile) Shares(way Unmerged, secret string) bool {
	return way != Added && matchesAny(p.PreviewSecrets, secret)
}

// Reads reports whether the profile may read the state of a project's stack.
func (p Profile) Reads(state string) bool { return matchesAny(slices.Concat(p.Stacks, p.Read), state) }

// ProfileFor returns the profile that the operator has named for a stack that a
// request adds, or for a review stack. state is its <project>/<stack>.
func (in *Installation) ProfileFor(way Unmerged, repository, state string) (string, error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(in.Profiles)), func(name string) bool {
		p := in.Profiles[name]
		return !matchesAny(p.Repositories, repository) || !p.takes(way) || (way == Reviewed && !matchesAny(p.Stacks, state))
	})
	if i := slices.IndexFunc(names, func(name string) bool { return in.Profiles[name].Reads(state) }); len(names) > 0 {
		return names[max(0, i)], nil
	}
	if way == Reviewed {
		return "", fmt.Errorf("no profile allows the review stack %s; the operator can add one with `reviews: true`", state)
	}
	return "", fmt.Errorf("no profile previews the stacks that a pull request adds; the operator can give one `newStacks: true`")
}

func (p Profile) takes(way Unmerged) bool {
	return (way != Added || p.NewStacks) && (way != Reviewed || p.Reviews)
}

// Proposed returns the stack's settings with those changes of a request that are
// safe to preview: to its folder, to plain config, and to what it watches. before and
// after are the entry where the request branched off and at its head, so that a branch
// which is behind undoes nothing. ignored names its other changes that can start a deploy.
func (s Stack) Proposed(before, after Stack) (_ Stack, ignored []string) {
	trusted := s
	for _, setting := range append([]Setting{stackName}, settings...) {
		switch _, differs := setting.Value.compare(&before, &after); {
		case differs && setting.inPull == previewed:
			setting.Value.take(&s, &after)
		case differs && setting.inPull == previewedWithout:
			ignored = append(ignored, setting.Key)
		}
	}
	// These two are laid over the default branch's, and do not replace them.
	if !slices.Equal(s.Watch, trusted.Watch) {
		s.Watch = slices.Compact(slices.Sorted(slices.Values(slices.Concat(trusted.Watch, s.Watch))))
	}
	s.Config = map[string]Value{}
	maps.Copy(s.Config, trusted.Config)
	for _, key := range changedKeys(before.Config, after.Config) {
		switch value, set := after.Config[key]; {
		case value.hasSecret() || s.Config[key].hasSecret():
			ignored = append(ignored, "secret config "+key)
		case set:
			s.Config[key] = value
		default:
			delete(s.Config, key)
		}
	}
	slices.Sort(ignored)
	return s, ignored
}

// SameInputs reports whether two versions of an entry agree in each setting that a
// request's previews take from the request.
func (s Stack) SameInputs(other Stack) bool {
	return !slices.ContainsFunc(settings, func(setting Setting) bool {
		if setting.inPull != previewed {
			return false
		}
		_, differs := setting.Value.compare(&s, &other)
		return differs
	})
}

func (v Value) hasSecret() bool { return v.Secret != "" || len(v.Nested) > 0 }

// Package compare says how two stacks differ: in their commits, config, providers and resources.
// It does no I/O, and is given only values whose secrets are masked.
//
// Much of what differs between two environments follows from their names. Such a difference is
// [Expected]: it is kept apart from the others, and never dropped. Whatever cannot be explained
// in full counts as [Different].
package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/inventory"
)

// Side is one of two stacks. What is not known of it is nil.
type Side struct {
	// Project and Stack are its names in Pulumi, and Environment is the end of that in stackrun.
	Project, Stack, Environment string
	Inventory                   *inventory.Inventory
	Details                     *inventory.Details
}

// Kind is how something differs.
type Kind string

// The kinds.
const (
	OnlyFirst  Kind = "only_first"
	OnlySecond Kind = "only_second"
	Different  Kind = "different"
	// Secret: all that is not the same or expected is secret on both sides, and so not compared.
	Secret Kind = "secret"
	// Expected: it differs only as the stacks' names do, or those of resources that match.
	Expected Kind = "expected"
	same     Kind = ""
)

var kinds = []Kind{OnlyFirst, OnlySecond, Different, Secret, Expected, same}

// Real reports whether the kind is known to be a difference, and is not expected.
func (k Kind) Real() bool { return k == OnlyFirst || k == OnlySecond || k == Different }

// Remark returns what to say beside two values whose difference is not real, or "".
func (k Kind) Remark() string {
	return map[Kind]string{Secret: "not compared", Expected: "as expected"}[k]
}

// rank puts the real kinds first, together.
func (k Kind) rank() int { return max(slices.Index(kinds, k), slices.Index(kinds, Different)) }

// Difference is that of one value.
type Difference struct {
	Path   string          `json:"path"`
	Kind   Kind            `json:"kind" enum:"only_first,only_second,different,secret,expected"`
	First  json.RawMessage `json:"first,omitempty"`
	Second json.RawMessage `json:"second,omitempty"`
}

// Tally counts things by how they differ.
type Tally struct {
	OnlyFirst  int `json:"onlyFirst"`
	OnlySecond int `json:"onlySecond"`
	Different  int `json:"different"`
	Secret     int `json:"secret" doc:"Those that hold secrets, which are not compared, and have no other real difference."`
	Expected   int `json:"expected" doc:"Those that differ only as the stacks' names do, or the IDs of resources that match."`
	Same       int `json:"same"`
	Unknown    int `json:"unknown,omitempty" doc:"The resources that both stacks have, and whose inputs are not known."`
}

func (t *Tally) add(kind Kind) {
	*[]*int{&t.OnlyFirst, &t.OnlySecond, &t.Different, &t.Secret, &t.Expected, &t.Same}[slices.Index(kinds, kind)]++
}

// Describe puts the tally in words, with the names of the stacks.
func (t Tally) Describe(first, second string) string {
	var parts []string
	for _, part := range []struct {
		n     int
		words string
	}{
		{t.Different, "different"}, {t.OnlyFirst, "only in " + first}, {t.OnlySecond, "only in " + second},
		{t.Secret, "with secrets"}, {t.Expected, "different only in names and IDs"}, {t.Same, "the same"},
		{t.Unknown, "in both, with inputs that are not known"},
	} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprint(part.n, " ", part.words))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "none in either stack")
}

// Values is the comparison of two stacks' config, or of their providers.
type Values struct {
	Tally       Tally        `json:"tally" doc:"It counts keys or providers, each of which may have several differences."`
	Differences []Difference `json:"differences" doc:"The real ones come first."`
	More        int          `json:"more,omitempty" doc:"How many more there are than fit."`
}

// Bounds in bytes, which keep an answer and its page within a function's.
const (
	maxConfigSize    = 200 << 10
	maxProvidersSize = 20 << 10
	maxResourceSize  = 50 << 10
	maxValueSize     = 4 << 10
	maxNameSize      = 500
)

// Config compares two stacks' config, or returns nil if either is not known.
func Config(first, second Side) *Values {
	if first.Details == nil || second.Details == nil || first.Details.Config == nil || second.Details.Config == nil {
		return nil
	}
	return compareMembers(differ{swaps: stackSwaps(first, second)}, first.config(), second.config(), maxConfigSize)
}

// config returns the values with the project's name taken off its own keys.
func (s Side) config() map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	for key, value := range s.Details.Config {
		short := strings.TrimPrefix(key, s.Project+":")
		switch {
		case key == "environment":
			short = "(ESC environments)"
		case strings.Contains(short, ":"):
			short = key
		}
		values[short] = value
	}
	return values
}

// Providers compares the versions of two stacks' providers, or returns nil if either's are not known.
func Providers(first, second Side) *Values {
	if !first.knowsProviders() || !second.knowsProviders() {
		return nil
	}
	a, b := first.providers(), second.providers()
	// One that is named after its stack goes by the first stack's name for it.
	names := [2][]string{slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))}
	words := stackWords(first, second)
	counterparts := match(len(names[0]), len(names[1]),
		func(side, i int) string { return names[side][i] },
		func(side, i int) string {
			pkg, name, _ := strings.Cut(names[side][i], " ")
			return pkg + " " + words.blank(side, name)
		})
	for i, j := range counterparts {
		if j >= 0 && names[0][i] != names[1][j] {
			b[names[0][i]] = b[names[1][j]]
			delete(b, names[1][j])
		}
	}
	return compareMembers(differ{}, a, b, maxProvidersSize)
}

func (s Side) knowsProviders() bool {
	return s.Details != nil && (s.Details.Providers != nil || s.Details.Inputs != nil)
}

// providers returns the versions of each package, and of each provider that the program declares.
func (s Side) providers() map[string]json.RawMessage {
	versions := map[string][]string{}
	for _, p := range s.Details.Providers {
		name := p.Package
		if p.Name != "" {
			name += " (" + p.Name + ")"
		}
		versions[name] = append(versions[name], cmp.Or(p.Version, "no version"))
	}
	values := map[string]json.RawMessage{}
	for name, all := range versions {
		values[name] = quote(strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), ", "))
	}
	return values
}

func compareMembers(d differ, first, second map[string]json.RawMessage, room int) *Values {
	v, all := &Values{}, []Difference{}
	for _, keys := range d.pairKeys(first, second) {
		a, b := first[keys[0]], second[keys[1]]
		found := append(d.values(keys[0], a, b), renamed(keys[0], keys)...)
		kind := worst(found)
		if a == nil || b == nil {
			kind = found[0].Kind
		}
		v.Tally.add(kind)
		all = append(all, found...)
	}
	v.Differences, v.More = fit(all, room)
	return v
}

// worst returns the kind of something that both stacks have, from those of its values.
func worst(found []Difference) Kind {
	rank := same.rank()
	for _, d := range found {
		rank = min(rank, d.Kind.rank())
	}
	return kinds[rank]
}

func (d Difference) size() int { return len(d.Path) + len(d.First) + len(d.Second) + 60 }

// fit puts the real differences first, and returns those that fit in some bytes, and how many do not.
func fit(found []Difference, room int) ([]Difference, int) {
	slices.SortStableFunc(found, func(a, b Difference) int { return a.Kind.rank() - b.Kind.rank() })
	for i, d := range found {
		if room -= d.size(); room < 0 {
			return slices.Clone(found[:i]), len(found) - i
		}
	}
	return found, 0
}

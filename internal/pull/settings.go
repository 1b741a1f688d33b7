package pull

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Limits that keep the changes within a record, and leave a comment room for its diffs.
const (
	maxSettingChanges = 40
	maxSettingText    = 200
	maxNamesSize      = 12 << 10
)

// SettingChange is what merging does to one setting of some stacks.
type SettingChange struct {
	Key    string `json:"key"`
	Detail string `json:"detail,omitempty"`
	// Warning says what the change destroys, if Destroys is true, or which guard it weakens.
	Warning  string   `json:"warning,omitempty"`
	Destroys bool     `json:"destroys,omitempty"`
	Stacks   []string `json:"stacks,omitempty"`
	// More counts the stacks whose names there is no room for.
	More int `json:"more,omitempty"`
}

// ChangeOf returns a change to one stack.
func ChangeOf(stack string, c config.Change) SettingChange {
	return SettingChange{
		Key: c.Key, Detail: lifecycle.Clip(c.Detail, maxSettingText), Stacks: []string{stack},
		Warning: lifecycle.Clip(c.Risk.Warning, maxSettingText), Destroys: c.Risk.Destroys,
	}
}

// harm is how much a change can do: the lower, the more.
type harm int

const (
	destroying harm = iota
	weakening
	harmless
)

func (c SettingChange) harm() harm {
	switch {
	case c.Destroys:
		return destroying
	case c.Warning != "":
		return weakening
	default:
		return harmless
	}
}

// Gather joins the changes that are the same for several stacks, and puts the most harmful
// first. Where there are too many, details go, and then stacks' names. No setting does,
// and no warning that a setting is harmful.
func Gather(changes []SettingChange) []SettingChange {
	changes = join(changes)
	for level := harmless; level >= destroying && len(changes) > maxSettingChanges; level-- {
		for i, c := range changes {
			if c.harm() != level {
				continue
			}
			changes[i].Detail = ""
			if c.Warning != "" {
				changes[i].Warning = "The effect differs between the stacks, so read the file's diff."
			}
		}
		changes = join(changes)
	}
	// A short list leaves its room to the longer ones.
	shortest := make([]*SettingChange, len(changes))
	for i := range changes {
		shortest[i] = &changes[i]
	}
	slices.SortStableFunc(shortest, func(a, b *SettingChange) int { return len(a.Stacks) - len(b.Stacks) })
	room := maxNamesSize
	for i, c := range shortest {
		room -= c.keepNames(room / (len(shortest) - i))
	}
	return changes
}

func join(changes []SettingChange) (joined []SettingChange) {
	order := func(a, b SettingChange) int {
		return cmp.Or(cmp.Compare(a.harm(), b.harm()), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Warning, b.Warning))
	}
	for _, c := range slices.SortedFunc(slices.Values(changes), order) {
		if len(joined) == 0 || order(joined[len(joined)-1], c) != 0 {
			joined = append(joined, c)
			joined[len(joined)-1].Stacks = nil
		}
		last := &joined[len(joined)-1]
		last.Stacks = append(last.Stacks, c.Stacks...)
	}
	for i, c := range joined {
		joined[i].Stacks = slices.Compact(slices.Sorted(slices.Values(c.Stacks)))
	}
	return joined
}

// keepNames drops the names that do not fit in room, and returns what the others take.
func (c *SettingChange) keepNames(room int) (used int) {
	for i, name := range c.Stacks {
		size := len(name) + len(", ")
		if used+size > room {
			c.Stacks, c.More = c.Stacks[:i], len(c.Stacks)-i
			break
		}
		used += size
	}
	return used
}

// settingSentences sums up the changes of settings for a status.
func (r Reading) settingSentences() (sentences []string) {
	var destroyed []string
	keys := map[harm]map[string]bool{destroying: {}, weakening: {}, harmless: {}}
	for _, c := range r.Settings {
		keys[c.harm()][c.Key] = true
		if c.Destroys {
			destroyed = append(destroyed, c.Stacks...)
		}
	}
	named := func(level harm) string { return strings.Join(slices.Sorted(maps.Keys(keys[level])), ", ") }
	if len(keys[destroying]) > 0 {
		whose := "several stacks"
		destroyed = slices.Compact(slices.Sorted(slices.Values(destroyed)))
		if len(destroyed) > 0 && len(destroyed) <= 3 && !slices.ContainsFunc(r.Settings, func(c SettingChange) bool { return c.Destroys && c.More > 0 }) {
			whose = strings.Join(destroyed, ", ")
		}
		sentences = append(sentences, fmt.Sprintf("Can DESTROY resources of %s: %s", whose, named(destroying)))
	}
	if len(keys[weakening]) > 0 {
		sentences = append(sentences, "Weakens a guard: "+named(weakening))
	}
	if len(keys[harmless]) > 0 {
		sentences = append(sentences, "Changes "+named(harmless))
	}
	return sentences
}

package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/redact"
)

// maxAligned bounds the lists within each other whose ends are aligned, which compares some items twice.
const maxAligned = 4

// differ compares JSON values.
type differ struct {
	swaps   swaps
	aligned int
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text)
	return quoted
}

func difference(path string, kind Kind, first, second json.RawMessage) []Difference {
	return []Difference{{lifecycle.Clip(path, maxNameSize), kind, clip(first), clip(second)}}
}

func clip(value json.RawMessage) json.RawMessage {
	if len(value) <= maxValueSize {
		return value
	}
	text, isText := as[string](value, '"')
	if !isText {
		text = string(value)
	}
	return quote(lifecycle.Clip(text, maxValueSize/2))
}

// as decodes a value that begins with a sign.
func as[T any](value json.RawMessage, sign byte) (decoded T, ok bool) {
	ok = len(value) > 0 && value[0] == sign && json.Unmarshal(value, &decoded) == nil
	return decoded, ok
}

// both is [as] for two values.
func both[T any](first, second json.RawMessage, sign byte) (a, b T, ok bool) {
	if a, ok = as[T](first, sign); ok {
		b, ok = as[T](second, sign)
	}
	return a, b, ok
}

func keysOf(first, second map[string]json.RawMessage) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(first)), maps.Keys(second)))))
}

// values returns the differences of two values, of which one may be missing.
func (d differ) values(path string, first, second json.RawMessage) []Difference {
	switch {
	case first == nil:
		return difference(path, OnlySecond, nil, second)
	case second == nil:
		return difference(path, OnlyFirst, first, nil)
	case bytes.Equal(first, second) && !bytes.Contains(first, []byte(redact.Mask)):
		return nil
	}
	if a, b, ok := both[map[string]json.RawMessage](first, second, '{'); ok {
		return d.members(path, a, b)
	}
	if a, b, ok := both[[]json.RawMessage](first, second, '['); ok {
		return d.items(path, a, b)
	}
	if a, b, ok := both[string](first, second, '"'); ok {
		return d.texts(path, a, b)
	}
	return difference(path, Different, first, second)
}

var plainKey = regexp.MustCompile(`^[\w-]+$`)

func (d differ) members(path string, first, second map[string]json.RawMessage) (found []Difference) {
	for _, keys := range d.pairKeys(first, second) {
		key := keys[0]
		at := strings.TrimPrefix(path+"."+key, ".")
		if !plainKey.MatchString(key) {
			at = fmt.Sprintf("%s[%q]", path, key)
		}
		member := d.values(at, first[key], second[keys[1]])
		if len(member) == 0 && strings.Contains(key, redact.Mask) {
			member = difference(at, Secret, first[key], second[keys[1]])
		}
		found = append(append(found, member...), renamed(at, keys)...)
	}
	return found
}

// maxKeyPairs bounds the pairs of an object's keys that are tried against each other.
const maxKeyPairs = 100_000

// pairKeys returns the keys of two objects in order, each as the first and the second spell it.
// A key that only one has is matched with one that differs from it as expected.
func (d differ) pairKeys(first, second map[string]json.RawMessage) (pairs [][2]string) {
	keys := keysOf(first, second)
	spare := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return first[key] != nil })
	taken, tries := map[string]bool{}, maxKeyPairs
	for _, key := range keys {
		pair := [2]string{key, key}
		if second[key] == nil && tries > 0 {
			tries -= len(spare)
			if i := slices.IndexFunc(spare, func(other string) bool { return !taken[other] && d.swaps.explain(key, other) }); i >= 0 {
				pair[1], taken[spare[i]] = spare[i], true
			}
		}
		pairs = append(pairs, pair)
	}
	return slices.DeleteFunc(pairs, func(pair [2]string) bool { return taken[pair[0]] })
}

// renamed returns the difference of two keys that have been matched, if they have one.
func renamed(path string, keys [2]string) []Difference {
	if keys[0] == keys[1] {
		return nil
	}
	return difference(path+" (key)", Expected, quote(keys[0]), quote(keys[1]))
}

// items compares lists in their order. Where one is longer, the items at the end that are alike
// are set against each other, so that one more in the middle does not make all the rest differ.
func (d differ) items(path string, first, second []json.RawMessage) []Difference {
	at := func(i int) string { return fmt.Sprintf("%s[%d]", path, i) }
	var found []Difference
	var ends [][]Difference
	if len(first) != len(second) && d.aligned < maxAligned {
		d.aligned++
		for len(first) > 0 && len(second) > 0 {
			i, j := len(first)-1, len(second)-1
			item := d.values(at(i), first[i], second[j])
			if worst(item).Real() {
				break
			}
			first, second, ends = first[:i], second[:j], append(ends, item)
		}
	}
	longer := max(len(first), len(second))
	first, second = slices.Concat(first, make([]json.RawMessage, longer)), slices.Concat(second, make([]json.RawMessage, longer))
	for i := range longer {
		found = append(found, d.values(at(i), first[i], second[i])...)
	}
	slices.Reverse(ends)
	return append(found, slices.Concat(ends...)...)
}

// Spell writes a value for people, on one line.
func Spell(value json.RawMessage) string {
	if text, _ := as[string](value, '"'); text == redact.Mask {
		return text
	}
	return unescape.Replace(string(value))
}

// unescape undoes what Go's encoder does for the sake of HTML. An escaped backslash begins no other escape.
var unescape = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

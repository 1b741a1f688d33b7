package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

const maxProblems = 20

// reader turns YAML nodes into settings and collects what is wrong with them.
// A method that meets a problem records it and returns a zero value, so that
// one pass reports everything.
type reader struct {
	file     string
	problems Problems
	packs    []packEntry
	// spent is what [reader.spend] has counted.
	spent int
	// watch, if it is set, hears what each value is read as. With it a test holds
	// the JSON Schemas to this code.
	watch func(line int, e expectation)
}

// expectation is what a value is read as.
type expectation struct {
	kind string
	// words are an object's keys, or the choices.
	words       []string
	least, most int
}

func (r *reader) expect(f field, e expectation) {
	if r.watch != nil {
		r.watch(f.value.Line, e)
	}
}

// field is a key and its value.
type field struct {
	key   string
	line  int
	value *yaml.Node
}

// fields maps each valid key of a mapping to the code that reads it.
type fields map[string]func(field)

func (r *reader) fail(line int, format string, args ...any) {
	// What is found after reading has been cut off is no fault of the file's.
	if r.spent > maxSettingsSize {
		return
	}
	r.spent += problemCost
	// A message may quote a key, which can be as long as the file.
	p := Problem{r.file, line, fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))}
	// Defaults and anchors are read once for each stack that uses them.
	if len(r.problems) < maxProblems && !slices.Contains(r.problems, p) {
		r.problems = append(r.problems, p)
	}
}

func (r *reader) err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Line - b.Line })
	return r.problems
}

// entries returns the fields of a mapping, with those of its << merges.
func (r *reader) entries(f field) []field {
	r.expect(f, expectation{kind: "mapping"})
	n := resolve(f.value)
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(f.line, "%s must hold keys and values, as in \"key: value\"", f.key)
		return nil
	}
	var own, merged []field
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolve(pair[0])
		entry := field{key.Value, pair[0].Line, pair[1]}
		if !r.spend(entry.line, valueCost+len(entry.key)) {
			return nil
		}
		switch first, repeated := lines[entry.key]; {
		case key.ShortTag() == "!!merge":
			for _, source := range r.items(entry) {
				merged = append(merged, r.entries(source)...)
			}
		case key.Kind != yaml.ScalarNode:
			r.fail(entry.line, "a key in %s is not plain text; put quotes around it", f.key)
		case repeated:
			r.fail(entry.line, "%q is already set on line %d; keep one", clip(entry.key), first)
		default:
			lines[entry.key] = entry.line
			own = append(own, entry)
		}
	}
	// What is merged in passes through each mapping on its way.
	if !r.spend(f.line, valueCost*len(merged)) {
		return nil
	}
	for _, entry := range merged {
		if _, overridden := lines[entry.key]; !overridden {
			lines[entry.key] = entry.line
			own = append(own, entry)
		}
	}
	return own
}

// object reads a mapping with fixed keys. Keys that start with x- are left
// alone: they give anchors a place to live.
func (r *reader) object(f field, known fields) {
	keys := slices.Collect(maps.Keys(known))
	r.expect(f, expectation{kind: "keys", words: keys})
	for _, entry := range r.entries(f) {
		if !r.spend(entry.line, 0) {
			return
		}
		if read, ok := known[entry.key]; ok {
			read(entry)
		} else if !strings.HasPrefix(entry.key, "x-") {
			r.fail(entry.line, "unknown key %q; did you mean %q?", clip(entry.key), Nearest(entry.key, keys))
		}
	}
}

// items returns the items of a list. A single value counts as a list of one.
func (r *reader) items(f field) []field {
	r.expect(f, expectation{kind: "list"})
	n := resolve(f.value)
	if isNull(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []field{f}
	}
	if !r.spend(f.line, valueCost*len(n.Content)) {
		return nil
	}
	items := make([]field, len(n.Content))
	key := "an item of " + clip(f.key)
	for i, item := range n.Content {
		items[i] = field{key, item.Line, item}
	}
	return items
}

// scalar returns a value as it was typed, so that 1.10, 007 and no keep their
// spelling.
func (r *reader) scalar(f field) (string, bool) {
	n := resolve(f.value)
	switch {
	case !r.spend(f.line, len(n.Value)):
	case isNull(n):
		r.fail(f.line, "%s has no value; give it one or remove it", clip(f.key))
	case n.Kind != yaml.ScalarNode:
		r.fail(f.line, "%s must be a single value, not a list or a mapping", clip(f.key))
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		r.fail(f.line, "%s starts with !, which YAML reads as a tag; put quotes around it", clip(f.key))
	case strings.ContainsRune(n.Value, 0):
		r.fail(f.line, "%s contains a NUL character; remove it", clip(f.key))
	default:
		return n.Value, true
	}
	return "", false
}

// text returns a value that must not be empty.
func (r *reader) text(f field) string {
	value, ok := r.scalar(f)
	value = strings.TrimSpace(value)
	if ok && value == "" {
		r.fail(f.line, "%s is empty; give it a value or remove it", clip(f.key))
	}
	return value
}

// checked returns a text that passes check, which may also normalise it.
func (r *reader) checked(f field, check func(string) (string, error)) string {
	value := r.text(f)
	if value == "" {
		return ""
	}
	value, err := check(value)
	if err != nil {
		r.fail(f.line, "%v", err)
		return ""
	}
	return value
}

// list reads a list of texts that pass check. It is never nil, so that an
// empty list can replace a default.
func (r *reader) list(f field, check func(string) (string, error)) []string {
	values := []string{}
	for _, item := range r.items(f) {
		if value := r.checked(item, check); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func (r *reader) boolean(f field) bool {
	r.expect(f, expectation{kind: "boolean"})
	switch value := r.text(f); strings.ToLower(value) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		r.fail(f.line, "%s is %q; write true or false", f.key, clip(value))
	}
	return false
}

func (r *reader) integer(f field, least, most int) int {
	r.expect(f, expectation{kind: "integer", least: least, most: most})
	value := r.text(f)
	n, err := strconv.Atoi(value)
	if value != "" && (err != nil || n < least || n > most) {
		r.fail(f.line, "%s is %q; write a whole number from %d to %d", f.key, clip(value), least, most)
		return 0
	}
	return n
}

func (r *reader) duration(f field, least, most time.Duration) time.Duration {
	r.expect(f, expectation{kind: "duration"})
	value := r.text(f)
	d, err := ParseDuration(strings.ReplaceAll(value, " ", ""))
	switch {
	case value == "":
	case err != nil:
		r.fail(f.line, "%s is %q; write a number with a unit, such as 90s, 30m, 2h or 7d", f.key, clip(value))
	case d < least || d > most:
		r.fail(f.line, "%s is %s; choose a time from %s to %s", f.key, clip(value), least, most)
	default:
		return d
	}
	return 0
}

// ParseDuration also takes whole days, as in 7d and 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	count, rest, found := strings.Cut(text, "d")
	days, err := strconv.ParseUint(count, 10, 16)
	if !found || err != nil {
		return time.ParseDuration(text)
	}
	d, err := time.ParseDuration(cmp.Or(rest, "0s"))
	return d + time.Duration(days)*24*time.Hour, err
}

func isMapping(f field) bool { return resolve(f.value).Kind == yaml.MappingNode }

func (r *reader) oneOf(f field, choices ...string) string {
	r.expect(f, expectation{kind: "choices", words: choices})
	value := strings.ToLower(r.text(f))
	if value != "" && !slices.Contains(choices, value) {
		r.fail(f.line, "%s is %q; write one of %s", f.key, clip(value), strings.Join(choices, ", "))
		return ""
	}
	return value
}

func (r *reader) version(f field) {
	r.expect(f, expectation{kind: "choices", words: []string{"1"}})
	if value := r.text(f); value != "" && value != "1" && value != "1.0" {
		r.fail(f.line, "version %q is not known to this release; write version: 1, or upgrade stackrun", clip(value))
	}
}

// itemsUpTo returns the items of a list that may be no longer than most.
func (r *reader) itemsUpTo(f field, most int) []field {
	items := r.items(f)
	if len(items) > most {
		r.fail(f.line, "%s has %d items; the limit is %d", f.key, len(items), most)
		return nil
	}
	return items
}

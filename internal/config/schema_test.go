package config_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/schema"
)

// anyMapping is a mapping that sets nothing. What is in it stays off its first line.
const anyMapping = "{\n\"x-probe\": 1}"

// place is somewhere in a file that a value can be.
type place struct {
	installation bool
	path         string
	// before and after are the JSON around the value.
	before, after string
	schema        *schema.Schema
}

func (p place) under(step, opening, closing string, s *schema.Schema) place {
	return place{p.installation, p.path + step, p.before + opening, closing + p.after, s}
}

func (p place) key(name string, s *schema.Schema) place {
	return p.under("."+name, fmt.Sprintf("{%q: ", name), "}", s)
}

// read parses the file that has nothing but a value at the place, on its second line.
func (p place) read(t *testing.T, value string) config.Reading {
	reading, err := config.ReadAnyway(p.before+"\n"+value+"\n"+p.after, p.installation)
	require.NoError(t, err, p.path)
	return reading
}

// forms returns the schemas of which a value has to meet one.
func forms(s *schema.Schema) []*schema.Schema {
	if s.AnyOf == nil {
		return []*schema.Schema{s}
	}
	var all []*schema.Schema
	for _, form := range s.AnyOf {
		all = append(all, forms(form)...)
	}
	return all
}

// places returns every place of both files.
func places() []place {
	all := []place{{path: "stackrun.yaml", schema: schema.Stacks()}, {installation: true, path: "installation", schema: schema.Installation()}}
	for i := 0; i < len(all); i++ {
		p := all[i]
		for _, form := range forms(p.schema) {
			for _, name := range slices.Sorted(maps.Keys(form.Properties)) {
				all = append(all, p.key(name, form.Properties[name]))
			}
			if values := form.AdditionalProperties; values != nil && values != schema.Nothing {
				all = append(all, p.key("NAME", values))
			}
			if form.Items != nil {
				all = append(all, p.under("[]", "[", "]", form.Items))
			}
		}
	}
	return all
}

// declared says what a schema expects, in the parser's words.
func declared(s *schema.Schema) (all []string) {
	add := func(applies bool, kind string, words ...string) {
		if applies {
			all = append(all, config.Expectations(kind, 0, 0, words...)...)
		}
	}
	for _, form := range forms(s) {
		var choices []string
		for _, choice := range form.Enum {
			choices = append(choices, strings.Trim(string(choice), `"`))
		}
		add(choices != nil, "choices", choices...)
		add(form.PatternProperties != nil, "keys", slices.Collect(maps.Keys(form.Properties))...)
		add(slices.Contains(form.Type, "object"), "mapping")
		add(form.Items != nil, "list")
		add(slices.Equal(form.Type, schema.Types{"boolean"}), "boolean")
		add(form.Pattern == schema.DurationPattern, "duration")
		if form.Minimum != nil {
			all = append(all, config.Expectations("integer", *form.Minimum, *form.Maximum)...)
		}
	}
	return all
}

func without(all, some []string) []string {
	return slices.Compact(slices.DeleteFunc(slices.Sorted(slices.Values(all)), func(item string) bool { return slices.Contains(some, item) }))
}

func TestTheSchemasHaveTheParsersKeysChoicesAndRanges(t *testing.T) {
	for _, p := range places() {
		parser, own := slices.Concat(p.read(t, `"text"`).Expected, p.read(t, anyMapping).Expected), declared(p.schema)
		assert.Empty(t, without(parser, own), "%s: the parser has this, and internal/schema does not", p.path)
		assert.Empty(t, without(own, parser), "%s: internal/schema has this, and the parser does not", p.path)
	}
}

// settled returns each setting of a reading by its path, with the defaults that are
// applied only when a run needs them.
func settled(t *testing.T, reading config.Reading) map[string]string {
	for i := range reading.Stacks {
		s := &reading.Stacks[i]
		s.Line = 0
		s.Approval = s.Approval.AtLeast(config.Approval{})
		s.Options = s.Options.With(config.RunOptions{})
		s.ReviewTTL = cmp.Or(s.ReviewTTL, config.DefaultReviewTTL)
	}
	encoded, err := json.Marshal(reading)
	require.NoError(t, err)
	settings := map[string]string{}
	flatten("", encoded, settings)
	return settings
}

// flatten collects the values that are neither empty nor 0.
func flatten(path string, value json.RawMessage, into map[string]string) {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &members) == nil:
		for name, member := range members {
			flatten(path+"."+name, member, into)
		}
	case json.Unmarshal(value, &items) == nil:
		for i, item := range items {
			flatten(path+"."+strconv.Itoa(i), item, into)
		}
	case !slices.Contains([]string{`""`, "0"}, string(value)):
		into[path] = string(value)
	}
}

// samples returns values that a key can have, and whether the parser has to take them.
func samples(s *schema.Schema) (values []string, valid bool) {
	for _, form := range forms(s) {
		switch {
		case form.Enum != nil:
			for _, choice := range form.Enum {
				values = append(values, string(choice))
			}
			return values, true
		case slices.Equal(form.Type, schema.Types{"boolean"}):
			return []string{"true", "false"}, true
		case form.Minimum != nil:
			return []string{strconv.Itoa(*form.Minimum), strconv.Itoa(*form.Maximum)}, true
		case form.Pattern == schema.DurationPattern:
			return []string{`"17m"`}, true
		case slices.Contains(form.Type, "string"):
			return []string{`"sample"`}, false
		}
	}
	return nil, false
}

func TestTheSchemasHaveTheParsersDefaults(t *testing.T) {
	for _, parent := range places() {
		// These have the keys of an entry, and no effect without one.
		if strings.HasPrefix(parent.path, "stackrun.yaml.defaults") || strings.HasPrefix(parent.path, "stackrun.yaml.presets") {
			continue
		}
		absent := settled(t, parent.read(t, anyMapping))
		for _, form := range forms(parent.schema) {
			for name, s := range form.Properties {
				p := parent.key(name, s)
				assert.NotEmpty(t, s.Description, "%s has no description", p.path)
				if s.Default != nil {
					assert.Equal(t, absent, settled(t, p.read(t, string(s.Default))), "%s: the parser's default is not %s", p.path, s.Default)
					continue
				}
				values, valid := samples(s)
				// That of memory depends on cpu, and a secret's name is not a setting.
				if name == "memory" || form.PatternProperties == nil {
					continue
				}
				for _, value := range values {
					present := settled(t, p.read(t, value))
					assert.False(t, valid && maps.Equal(absent, present), "%s: the parser's default is %s; declare it with keyOr", p.path, value)
					for setting, fallback := range absent {
						assert.Equal(t, fallback, present[setting], "%s: the parser has a default; declare it with keyOr", p.path)
					}
				}
			}
		}
	}
}

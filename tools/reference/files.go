package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/schema"
)

const notation = "- Where a key takes a *list*, you may give it a single item instead.\n" +
	"- *By name* means a mapping whose keys you choose. In a heading, `NAME` stands for such a key.\n" +
	"- Write a *duration* as `90s`, `12h` or `7d`.\n" +
	"- `{secret: NAME}` names a value that you have stored with `stackrun secret set NAME`."

// stackSettings heads the one section for defaults, presets and entries, which share their keys.
const stackSettings = "Settings of a stack"

// settingsPage describes stackrun.yaml, whose schema is derived from config's table of settings.
func settingsPage() string {
	p := newPage("Reference: stackrun.yaml", "internal/config and internal/schema",
		"This page lists every key. [Listing your stacks](../stackrun-yaml.md) has examples, and says which page explains each feature.\n\n"+notation)
	file := schema.Stacks()
	entry := file.Properties["defaults"]
	w := &keyWriter{page: p, shared: map[string]string{"defaults": stackSettings, "presets.NAME": stackSettings, "stacks": stackSettings}}
	w.write(section{heading: "Top level", mapping: file})
	w.write(section{heading: stackSettings, mapping: entry})
	return p.String()
}

func installationPage() string {
	p := newPage("Reference: the installation file", "internal/schema",
		"This page lists every key. [Repositories and profiles](../installation-file.md) has examples.\n\n"+notation)
	w := &keyWriter{page: p}
	w.write(section{heading: "Top level", mapping: schema.Installation()})
	return p.String()
}

// section is a mapping with fixed keys, which gets a table of its own.
type section struct {
	heading string
	// path is what comes before its keys in the headings of the mappings within it.
	path    string
	mapping *schema.Schema
}

// keyWriter writes a table for each mapping of a file.
type keyWriter struct {
	*page
	// shared gives, by path, the headings of the mappings whose section the page writes itself.
	shared map[string]string
	// found are the mappings that the current table links to, and that have no section yet.
	found []section
}

// write writes a section, and then those of the mappings within it.
func (w *keyWriter) write(s section) {
	w.found = nil
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(s.mapping.Properties)) {
		value := s.mapping.Properties[name]
		fallback := spell(value.Default)
		if slices.Contains(s.mapping.Required, name) {
			fallback = "required"
		}
		rows = append(rows, []string{code(name), w.takes(value, s.path+name), fallback, prose(value.Description)})
	}
	w.block("## " + s.heading)
	w.table([]string{"Key", "Takes", "Default", "Meaning"}, rows)
	for _, inner := range w.found {
		w.write(inner)
	}
}

// takes says in words which values the key at path accepts.
func (w *keyWriter) takes(value *schema.Schema, path string) string {
	switch {
	case len(value.Enum) > 0:
		var choices []string
		for _, choice := range value.Enum {
			choices = append(choices, spell(choice))
		}
		return alternatives(choices)
	case len(value.AnyOf) > 0 && value.AnyOf[0].Items != nil:
		// The second form of a list is its single item, which the page's introduction covers.
		return "list: " + w.takes(value.AnyOf[0].Items, path)
	case len(value.AnyOf) > 0:
		var forms []string
		for _, form := range value.AnyOf {
			forms = append(forms, w.takes(form, path))
		}
		return alternatives(forms)
	case value.PatternProperties != nil:
		return link("mapping", w.headingOf(value, path))
	case value.Properties != nil:
		// Only a reference to a secret has keys and allows none that start with x-.
		return code("{" + value.Required[0] + ": NAME}")
	case value.AdditionalProperties != nil:
		return "by name: " + w.takes(value.AdditionalProperties, path+".NAME")
	case value.Pattern == schema.DurationPattern:
		return "duration"
	case value.Minimum != nil:
		return fmt.Sprintf("%d to %d", *value.Minimum, *value.Maximum)
	case slices.Contains(value.Type, "object"):
		return "any YAML"
	case slices.Contains(value.Type, "string"):
		return "text"
	default:
		return "`true` or `false`"
	}
}

// headingOf returns the heading of a mapping's section, and asks for one if it has none.
func (w *keyWriter) headingOf(mapping *schema.Schema, path string) string {
	if heading, ok := w.shared[path]; ok {
		return heading
	}
	// The single item of a list is not described again, so no path comes here twice.
	w.found = append(w.found, section{heading: code(path), path: path + ".", mapping: mapping})
	return code(path)
}

// spell returns a default or a choice as one would write it in YAML.
func spell(value json.RawMessage) string {
	text := string(value)
	switch {
	case text == "" || text == "null":
		return ""
	case strings.HasPrefix(text, "["):
		return code(strings.ReplaceAll(text, `","`, `", "`))
	default:
		return code(strings.Trim(text, `"`))
	}
}

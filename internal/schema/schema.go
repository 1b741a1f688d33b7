// Package schema declares the JSON Schemas of stackrun.yaml and the installation file,
// from which editors and the manual's reference get each key's description. The keys of a
// stack come from config's table of settings.
//
// Package config alone decides what is valid, and its tests fail when the two differ in a
// key, a choice, a range or a default. This package does no I/O, and no function links it.
package schema

import (
	"encoding/json"
	"maps"
)

// dialect is the newest that every editor knows.
const dialect = "http://json-schema.org/draft-07/schema#"

// Schema is the part of JSON Schema that the files need.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Ref         string `json:"$ref,omitempty"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`

	Type    Types             `json:"type,omitempty"`
	Enum    []json.RawMessage `json:"enum,omitempty"`
	Default json.RawMessage   `json:"default,omitempty"`
	Pattern string            `json:"pattern,omitempty"`
	Minimum *int              `json:"minimum,omitempty"`
	Maximum *int              `json:"maximum,omitempty"`

	Required             []string           `json:"required,omitempty"`
	Properties           Keys               `json:"properties,omitempty"`
	PatternProperties    map[string]*Schema `json:"patternProperties,omitempty"`
	AdditionalProperties *Schema            `json:"additionalProperties,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	AnyOf                []*Schema          `json:"anyOf,omitempty"`
}

// Keys are the keys of a mapping.
type Keys map[string]*Schema

// Types are the JSON types that a value may have.
type Types []string

// Nothing is the schema that no value meets.
var Nothing = &Schema{}

// DurationPattern is the shape of a duration.
const DurationPattern = `^(\d+d ?)?(\d*\.?\d+ ?(h|m|s|ms) ?)*$`

type literal interface {
	~string | ~int | ~bool | ~[]string
}

func raw[T literal](value T) json.RawMessage {
	encoded, _ := json.Marshal(value)
	return encoded
}

// key describes a key, for an editor to show.
func key(description string, value *Schema) *Schema {
	described := *value
	described.Description = description
	return &described
}

// keyOr is [key] for one that has a default.
func keyOr[T literal](fallback T, description string, value *Schema) *Schema {
	described := key(description, value)
	described.Default = raw(fallback)
	return described
}

// text takes numbers too, since YAML reads a name such as 1.10 as one.
func text() *Schema { return &Schema{Type: Types{"string", "number"}} }

func boolean() *Schema { return &Schema{Type: Types{"boolean"}} }

func integer(least, most int) *Schema {
	return &Schema{Type: Types{"integer"}, Minimum: &least, Maximum: &most}
}

func duration() *Schema { return &Schema{Type: Types{"string"}, Pattern: DurationPattern} }

func oneOf[T literal](choices ...T) *Schema {
	s := &Schema{}
	for _, choice := range choices {
		s.Enum = append(s.Enum, raw(choice))
	}
	return s
}

func either(forms ...*Schema) *Schema { return &Schema{AnyOf: forms} }

// list takes a single item in place of a list of one.
func list(item *Schema) *Schema {
	return either(&Schema{Type: Types{"array", "null"}, Items: item}, item)
}

// object is a mapping with fixed keys, and any that start with x-.
func object(keys Keys, required ...string) *Schema {
	return &Schema{
		Type: Types{"object", "null"}, Properties: keys, Required: required,
		PatternProperties: map[string]*Schema{"^x-": {}}, AdditionalProperties: Nothing,
	}
}

// named is a mapping whose keys are the user's choice.
func named(value *Schema) *Schema {
	return &Schema{Type: Types{"object", "null"}, AdditionalProperties: value}
}

// reference is a mapping with one key, which names a secret.
func reference(name, description string) *Schema {
	return &Schema{
		Type: Types{"object"}, Properties: Keys{name: key(description, text())}, Required: []string{name}, AdditionalProperties: Nothing,
	}
}

func secret() *Schema {
	return reference("secret", "The name of a secret that you stored with `stackrun secret set NAME`.")
}

func join(sets ...Keys) Keys {
	all := Keys{}
	for _, set := range sets {
		maps.Copy(all, set)
	}
	return all
}

// file is the schema of a whole file.
func file(title string, keys Keys, required ...string) *Schema {
	s := object(join(keys, Keys{"version": keyOr(1, "The version of the file's format.", oneOf(1))}), required...)
	s.Dialect = dialect
	s.Title = title
	s.Type = Types{"object"}
	return s
}

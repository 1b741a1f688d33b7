package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// JSON returns the text of a schema's file.
func (s *Schema) JSON() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(s.folded("#", map[*Schema]string{}))
	return text.Bytes()
}

// folded returns a copy in which a key or a mapping that is used in several places
// is spelt out in the first, and referred to in the others.
func (s *Schema) folded(at string, first map[*Schema]string) *Schema {
	if s == nil || s == Nothing {
		return s
	}
	if place, seen := first[s]; seen && (s.Description != "" || s.Properties != nil || s.AnyOf != nil) {
		return &Schema{Ref: place}
	}
	first[s] = at
	c := *s
	c.Properties = Keys{}
	c.AnyOf = nil
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		c.Properties[name] = s.Properties[name].folded(at+"/properties/"+name, first)
	}
	for i, form := range s.AnyOf {
		c.AnyOf = append(c.AnyOf, form.folded(at+"/anyOf/"+strconv.Itoa(i), first))
	}
	c.Items = s.Items.folded(at+"/items", first)
	c.AdditionalProperties = s.AdditionalProperties.folded(at+"/additionalProperties", first)
	return &c
}

// MarshalJSON writes [Nothing] as false.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s == Nothing {
		return json.Marshal(false)
	}
	type plain Schema
	return json.Marshal((*plain)(s))
}

// MarshalJSON writes a single type without a list.
func (t Types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// definition returns the expression that a variable holds, and where that is. It is
// empty unless there is just one that it can be.
func (e *evaluation) definition(at place, variable string) (place, string) {
	parts := strings.Split(variable, ".")
	d := at.around(at.offset)
	if len(parts) > 2 || (len(parts) == 2 && !at.imports(parts[0])) {
		return at, ""
	}
	if len(parts) == 1 {
		if d != nil {
			local := at.assignments(variable, d)
			if i := slices.Index(d.parameters, variable); i >= 0 && len(local) == 0 {
				return at.argument(i, variable)
			} else if i >= 0 || len(local) > 0 {
				return only(at, local, i < 0)
			}
		}
		if top := at.assignments(variable, nil); len(top) > 0 || (path.Ext(at.file) != ".go" && !at.imports(variable)) {
			return only(place{source: at.source}, top, true)
		}
	}
	var found []int
	for _, s := range e.sources {
		if top := s.assignments(parts[len(parts)-1], nil); len(top) > 0 {
			at = place{source: s}
			found = append(found, top...)
		}
	}
	return only(at, found, true)
}

// only returns the expression at the one offset that there is.
func only(at place, offsets []int, certain bool) (place, string) {
	if len(offsets) != 1 || offsets[0] < 0 || !certain {
		return at, ""
	}
	at.offset = offsets[0]
	return at, statement(at.text[at.offset:])
}

// argument returns what the caller gives for a parameter.
func (at place) argument(position int, parameter string) (place, string) {
	if at.caller == nil {
		return at, ""
	}
	for i, argument := range at.caller.given {
		if match := keyword.FindStringSubmatch(argument); match != nil && match[1] == parameter {
			return *at.caller, match[2]
		} else if match == nil && i == position {
			return *at.caller, argument
		}
	}
	return at, ""
}

// assignments returns where the values begin that a variable is given in a declaration,
// or outside of all if that is nil. A loop's variable and a += give -1.
func (s *source) assignments(variable string, in *declaration) (offsets []int) {
	if !strings.Contains(s.text, variable) {
		return nil
	}
	pattern := regexp.MustCompile(`(?m)(?:^|[;{])[ \t]*(?:[\w<>]+ +)*` + variable + `(?: *: *[\w.]+| +string)? *(:?=|\+=)[^=>]` +
		`|\bfor\b[^\n={]*\b` + variable + `\b[^\n={]*(?:\b(?:of|in)\b|:)`)
	for _, match := range pattern.FindAllStringSubmatchIndex(s.text, -1) {
		switch {
		case s.around(match[1]-1) != in:
		case match[2] < 0 || s.text[match[2]] == '+':
			offsets = append(offsets, -1)
		case s.text[match[3]+len(strings.TrimRight(firstLine(s.text[match[3]:]), " "))-1] != ',':
			// With a comma at its end, the line is an argument that is given by name.
			offsets = append(offsets, match[3])
		}
	}
	return offsets
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

var importStatement = regexp.MustCompile(`(?m)^(?:import\s*[({][^)}]*[)}]|from\s.*\([^)]*\)|(?:import|from)\s.*|.*=\s*require\(.*)`)

// imports reports whether a name comes from another file.
func (s *source) imports(name string) bool {
	return slices.Contains(word.FindAllString(strings.Join(importStatement.FindAllString(s.text, -1), "\n"), -1), name)
}

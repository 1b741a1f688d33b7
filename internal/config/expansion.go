package config

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on what a YAML file expands to. They are far above what people write, and
// bound the work and the memory that a small file can ask for.
const (
	maxDepth = 32
	// These two are for all that a file's aliases stand for.
	maxNodes     = 500_000
	maxAliasSize = 16 << 20
	// The library compares each key of a mapping with each other, and makes a message of
	// every pair that is equal.
	maxKeys         = 10_000
	maxRepeatedKeys = 100
	// maxSettingsSize is for all stacks of a file, with defaults and presets applied.
	maxSettingsSize = 32 << 20
)

// What a reader counts towards maxSettingsSize, besides texts.
const (
	valueCost   = 16
	copyCost    = 64
	problemCost = 1024
)

var longTagPrefix = regexp.MustCompile(`%TAG[ \t]+\S+[ \t]+\S{100}`)

// checkDirectives refuses the one expansion that the parser makes by itself: it copies
// the prefix of a %TAG into each value that uses it.
func checkDirectives(file, text string) *Problem {
	at := longTagPrefix.FindStringIndex(text)
	if at == nil {
		return nil
	}
	return &Problem{file, 1 + strings.Count(text[:at[0]], "\n"), "this %TAG has a prefix of 100 characters or more; remove it"}
}

// expansion walks the documents of a file with their aliases expanded, which also finds
// an anchor that contains itself.
type expansion struct {
	file                 string
	nodes, size, repeats int
}

// check walks a node. via is the alias that led to it, or nil.
func (e *expansion) check(n, via *yaml.Node, depth int) *Problem {
	if via == nil && n.Kind == yaml.AliasNode {
		via = n
	}
	refuse := func(at *yaml.Node, format string, args ...any) *Problem {
		return &Problem{e.file, at.Line, fmt.Sprintf(format, args...)}
	}
	value := resolve(n)
	if via != nil {
		e.nodes++
		e.size += len(value.Value) + len(value.Tag)
	}
	switch {
	case e.nodes > maxNodes:
		return refuse(via, "aliases expand to more than %d values; use fewer or smaller ones", maxNodes)
	case e.size > maxAliasSize:
		return refuse(via, "aliases expand to more than %d MiB; use fewer or smaller ones", maxAliasSize>>20)
	case depth > maxDepth:
		return refuse(n, "values are nested more than %d deep; flatten them", maxDepth)
	case value.Kind == yaml.MappingNode && len(value.Content) > 2*maxKeys:
		return refuse(value, "this mapping has more than %d keys; split it", maxKeys)
	}
	for _, child := range value.Content {
		if problem := e.check(child, via, depth+1); problem != nil {
			return problem
		}
	}
	if key := e.tooOftenRepeated(value); key != nil {
		return refuse(key, "%q is set more than once, and more than %d keys are; keep one of each", clip(key.Value), maxRepeatedKeys)
	}
	return nil
}

// tooOftenRepeated counts a mapping's repeated keys, and returns the one with which there are too many.
func (e *expansion) tooOftenRepeated(n *yaml.Node) *yaml.Node {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		if seen[key.Value] {
			e.repeats++
		}
		if e.repeats > maxRepeatedKeys {
			return key
		}
		seen[key.Value] = true
	}
	return nil
}

// spend counts some of the work of reading a file, and reports whether reading may go on.
// A preset or an entry is read once for each of its stacks, and each has its own copy
// of what it adds to the defaults.
func (r *reader) spend(line, size int) bool {
	r.spent += size
	if r.spent > maxSettingsSize && len(r.problems) == 0 {
		r.problems = Problems{{r.file, line, fmt.Sprintf(
			"with defaults, presets and aliases applied, the settings exceed %d MiB; move large values to Pulumi.<stack>.yaml, or split the repository", maxSettingsSize>>20)}}
	}
	return r.spent <= maxSettingsSize
}

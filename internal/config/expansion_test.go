package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// numbered repeats a text, with a number in the place of each #.
func numbered(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func TestASmallFileCannotAskForMuchMemory(t *testing.T) {
	const aliases, settings = "aliases expand to more than 16 MiB", "the settings exceed 32 MiB"
	long, variables := strings.Repeat("x", 60_000), "{"+numbered("V#: a,", 3000)+"}"
	anchor, dirs := "x-a: &a "+long+"\n", "stacks: ["+numbered("{dir: d#},", 5000)+"]"
	for name, c := range map[string]struct{ text, want string }{
		"a text in config":            {anchor + "stacks: [{config: {k: [" + strings.Repeat("*a,", 50_000) + "]}}]", aliases},
		"a text as a key":             {anchor + "x-b: [" + strings.Repeat("{*a : b},", 5000) + "]\nstacks: []", aliases},
		"a merge for each stack":      {"x-a: &a {env: {A: " + long + "}}\nstacks: [" + numbered("{dir: d#, <<: *a},", 5000) + "]", aliases},
		"many documents":              {strings.Repeat("---\n[&a "+long[:10_000]+strings.Repeat(",*a", 1000)+"]\n", 20), aliases},
		"large defaults":              {"defaults: {env: {A: " + long + "}}\n" + dirs, settings},
		"defaults that are too large": {"defaults: {env: {A: " + long + long + "}}\n" + dirs, "exceed 64 KiB"},
		"a large preset":              {"presets: {dev: {env: " + variables + "}}\n" + dirs, settings},
		"a copy of the defaults":      {"defaults: {env: " + variables + "}\nstacks: [" + numbered("{dir: d#, env: {B: b}},", 5000) + "]", settings},
		"one entry of many stacks":    {"presets: {p: {}}\nstacks: [{stacks: [" + numbered("o#/p,", 50_000) + "]}]", "more than 5000 stacks"},
		"a fault for each stack":      {"presets: {dev: " + variables + "}\n" + dirs, "unknown key"},
		"a long key above a list":     {"stacks: [{files: {? " + long + ": [" + strings.Repeat("a,", 50_000) + "]}}]", "xxx"},
		"a tag's prefix":              {"%TAG !e! " + long + "\n---\n[" + strings.Repeat("!e!a b,", 50_000) + "]", "%TAG has a prefix of 100 characters"},
		"a repeated key":              {"runtime: {" + strings.Repeat("a,", 10_000) + "}", "is set more than once"},
		"many keys":                   {"runtime: {" + numbered("k#,", 50_000) + "}", "more than 10000 keys"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ParseStacks("f", []byte(c.text))
		runtime.ReadMemStats(&after)
		require.ErrorContains(t, err, c.want, name)
		require.Less(t, len(err.Error()), 4<<10, name)
		// This counts what was freed again too.
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(400<<20), name)
	}
}

func TestALargeRepositoryIsWithinTheLimits(t *testing.T) {
	twenty := func(prefix string) string { return "{" + numbered(prefix+"#: a value of the usual length,", 20) + "}" }
	stacks := parse(t, "x-a: &a {watch: [lib/**, go.mod], timeout: 2h}\ndefaults: {env: "+twenty("V")+"}\npresets: {prod: {config: "+twenty("key")+"}}\n"+
		"stacks: ["+numbered("{dir: d#, stacks: [dev, prod], <<: *a, env: {OWN: x}},", 2500)+"]")
	require.Len(t, stacks, MaxStacks)
	require.Len(t, stacks[MaxStacks-1].Env, 21)
	require.Len(t, stacks[MaxStacks-1].Config, 20)
}

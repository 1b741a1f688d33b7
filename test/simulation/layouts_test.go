package simulation

import (
	"fmt"
	"strings"
)

// layout is a stackrun.yaml. Each history has one of them.
type layout struct {
	stacks []string
	// upstreams is what each depends on, sources what it is promoted from, and settings the rest of its entry.
	upstreams map[string][]string
	sources   map[string]string
	settings  map[string]string
	// guarded needs approval, and droppable is the one that a commit may remove.
	guarded, droppable string
}

// first is the stack on which a build sets the input. All stacks of its project have that input.
const first = "a/dev"

var layouts = []layout{
	{
		stacks:    []string{first, "b/dev", "c/dev"},
		upstreams: map[string][]string{"b/dev": {first}, "c/dev": {"b/dev"}},
		settings: map[string]string{
			first:   `review: true, drift: {schedule: "@every 40m"}, keepWarm: ` + keepWarm.String(),
			"b/dev": "profile: narrow, approval: always, keepWarm: " + keepWarm.String(),
			"c/dev": "profile: narrow, onRemove: destroy",
		},
		guarded: "b/dev", droppable: "c/dev",
	},
	{
		stacks:    []string{first, "a/staging", "a/prod", "b/dev"},
		upstreams: map[string][]string{"a/staging": {"b/dev"}, "a/prod": {"b/dev"}},
		sources:   map[string]string{"a/staging": first, "a/prod": "a/staging"},
		settings:  map[string]string{"a/prod": "profile: narrow, approval: always, onRemove: destroy"},
		guarded:   "a/prod", droppable: "a/prod",
	},
}

// folder returns the folder of a stack's project, which has the project's name.
func folder(stack string) string {
	dir, _, _ := strings.Cut(stack, "/")
	return dir
}

func hasInput(stack string) bool { return folder(stack) == folder(first) }

func (l layout) entry(name string) string {
	dir, stack, _ := strings.Cut(name, "/")
	entry := fmt.Sprintf("dir: %s, stack: %s, dependsOn: %v", dir, stack, l.upstreams[name])
	if hasInput(name) {
		entry += ", inputs: {image: 'v[0-9]+'}"
	}
	if from := l.sources[name]; from != "" {
		entry += ", promoteFrom: " + from
	}
	return fmt.Sprintf("- {%s, %s}\n", entry, l.settings[name])
}

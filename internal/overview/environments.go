package overview

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// maxColumns is as many environments as fit side by side.
const maxColumns = 5

// Project returns a stack's name up to its last slash, or all of one that has none.
func Project(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return name
}

// Environment returns the rest of a stack's name, or else its name in Pulumi.
func Environment(stack lifecycle.Stack) string {
	return cmp.Or(strings.TrimPrefix(stack.Name[len(Project(stack.Name)):], "/"), stack.Settings.ShortName())
}

// stages orders the names that environments commonly have. Any other is at 0.
var stages = map[string]int{
	"local": -3, "sandbox": -3, "dev": -2, "develop": -2, "development": -2, "test": -1, "testing": -1, "qa": -1, "int": -1, "integration": -1,
	"stage": 1, "staging": 1, "stg": 1, "uat": 1, "preprod": 2, "canary": 2, "prod": 3, "production": 3, "prd": 3, "live": 3,
}

func stage(environment string) int {
	for word := range strings.FieldsFuncSeq(strings.ToLower(environment), func(r rune) bool { return r < 'a' || r > 'z' }) {
		if place, common := stages[word]; common {
			return place
		}
	}
	return 0
}

// Columns returns the environments that most of some stacks are in, in the order in which code
// reaches them: by promoteFrom, and otherwise by what their names commonly mean.
func Columns(stacks []lifecycle.Stack) []string {
	used, environments := map[string]int{}, map[string]string{}
	for _, stack := range stacks {
		if stack.Pull == "" {
			environments[stack.Name] = Environment(stack)
			used[Environment(stack)]++
		}
	}
	type step struct{ from, to string }
	promoted := map[step]bool{}
	for _, stack := range stacks {
		promoted[step{environments[stack.Settings.PromoteFrom], environments[stack.Name]}] = true
	}
	byStage := func(a, b string) int { return cmp.Or(stage(a)-stage(b), strings.Compare(a, b)) }
	left := slices.SortedFunc(maps.Keys(used), func(a, b string) int { return cmp.Or(used[b]-used[a], byStage(a, b)) })
	left = left[:min(len(left), maxColumns)]
	slices.SortFunc(left, byStage)
	var columns []string
	for len(left) > 0 {
		// Two projects may promote in opposite directions, and then none is first.
		i := max(0, slices.IndexFunc(left, func(to string) bool {
			return !slices.ContainsFunc(left, func(from string) bool { return from != to && promoted[step{from, to}] })
		}))
		columns = append(columns, left[i])
		left = slices.Delete(left, i, i+1)
	}
	return columns
}

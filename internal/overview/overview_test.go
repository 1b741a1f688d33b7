package overview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAProjectStaysOnOnePageUnlessItIsLargerThanThat(t *testing.T) {
	var entries []Entry
	for project, stacks := range map[string]int{"a": 30, "a-b": 30, "tenants": 70, "z": 1} {
		for i := range stacks {
			entries = append(entries, Entry{Name: fmt.Sprintf("%s/s%02d", project, i), Summary: &Summary{}})
		}
	}
	ends := func(filter string) (ends []string) {
		for _, page := range ByProject(entries, filter) {
			ends = append(ends, page[0]+" to "+page[len(page)-1])
		}
		return ends
	}
	require.Equal(t, []string{"a/s00 to a/s29", "a-b/s00 to a-b/s29", "tenants/s00 to tenants/s49", "tenants/s50 to z/s00"}, ends(""))
	require.Empty(t, ends("person"))
	entries = append(entries, Entry{Name: "z/s01", Summary: &Summary{Need: protocol.NeedFix}})
	require.Equal(t, []string{"z/s00 to z/s01"}, ends("person"), "a stack is shown with the rest of its project")
}

func TestEnvironmentsGoInTheOrderOfPromotion(t *testing.T) {
	for stacks, want := range map[string]string{
		"a/prod a/staging a/qa a/dev":                   "dev qa staging prod",
		"a/prod-us a/prod-eu a/load a/dev":              "dev load prod-eu prod-us",
		"a/blue<a/green a/green<a/red a/red":            "red green blue",
		"a/x<a/y a/y b/x b/y<b/x":                       "x y",
		"a/t1 a/t2 a/t3 a/t4 a/t5 a/t6 a/prod b/prod c": "dev t1 t2 t3 prod",
	} {
		var records []lifecycle.Stack
		for entry := range strings.FieldsSeq(stacks) {
			var stack lifecycle.Stack
			stack.Name, stack.Settings.PromoteFrom, _ = strings.Cut(entry, "<")
			stack.Settings.Stack = "org/dev"
			records = append(records, stack)
		}
		require.Equal(t, strings.Fields(want), Columns(append(records, lifecycle.Stack{Name: "a/pr-1", Pull: "1"})), stacks)
	}
}

package change

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func reportOf(same int, resources ...Resource) Report {
	report := Report{Counts: Counts{Same: same}, Diff: Diff{Resources: resources}}
	for _, r := range resources {
		report.Counts.Add(r)
	}
	return report
}

func TestAResourceThatTwoTriesChangeCountsOnce(t *testing.T) {
	for tries, want := range map[[2]Op]Counts{
		{Create, Create}: {Create: 1}, {Create, Update}: {Create: 1}, {Create, Replace}: {Create: 1}, {Create, Delete}: {},
		{Update, Update}: {Update: 1}, {Update, Replace}: {Replace: 1}, {Update, Delete}: {Delete: 1},
		{Replace, Update}: {Replace: 1}, {Replace, Replace}: {Replace: 1}, {Replace, Delete}: {Replace: 1},
		{Delete, Create}: {Replace: 1}, {Delete, Replace}: {Replace: 1}, {Delete, Delete}: {Delete: 1},
	} {
		total := reportOf(0, Resource{URN: "a", Op: tries[0]}).Then(reportOf(0, Resource{URN: "a", Op: tries[1]}))
		require.Equal(t, want, total.Counts, tries)
		require.Equal(t, want, Counts{}.Only(total.Diff).withoutSame(), tries)
	}
}

func (c Counts) withoutSame() Counts { c.Same = 0; return c }

func TestTwoTriesReportAllThatEitherChanged(t *testing.T) {
	property := func(path string, op Op, before, after string) Property {
		p := Property{Path: path, Op: op}
		if before != "" {
			p.Old = json.RawMessage(before)
		}
		if after != "" {
			p.New = json.RawMessage(after)
		}
		return p
	}
	first := reportOf(2, Resource{URN: "gone", Op: Delete}, Resource{URN: "made", Op: Create},
		Resource{URN: "both", Op: Update, Properties: []Property{property("size", Update, "1", "2"), property("brief", Create, "", "1")}})
	first.Diff.Outputs = []Property{property("url", Create, "", "1")}
	// The second try finds "made" unchanged, and changes one that the first left alone.
	second := reportOf(2, Resource{URN: "late", Op: Update},
		Resource{URN: "both", Op: Update, Properties: []Property{property("size", Update, "2", "3"), property("brief", Delete, "1", "")}})
	second.Diff.Outputs = []Property{property("url", Update, "1", "2")}

	total := first.Then(second)
	require.Equal(t, Counts{Create: 1, Update: 2, Delete: 1, Same: 1}, total.Counts)
	require.Equal(t, []Resource{
		{URN: "gone", Op: Delete}, {URN: "both", Op: Update, Properties: []Property{property("size", Update, "1", "3")}},
		{URN: "late", Op: Update}, {URN: "made", Op: Create},
	}, total.Diff.Resources)
	require.Equal(t, []Property{property("url", Create, "", "2")}, total.Diff.Outputs)
	require.Equal(t, first.Counts, first.Then(Report{}).Counts)
	require.Equal(t, second.Counts, Report{}.Then(second).Counts)
}

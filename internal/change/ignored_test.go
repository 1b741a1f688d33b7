package change

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPlanUndoesIgnoredDriftOnlyWhereItReachesThat(t *testing.T) {
	changing := func(name string, op Op, paths string) Diff {
		r := Resource{URN: "urn:pulumi:dev::app::t::" + name, Op: op}
		for path := range strings.FieldsSeq(paths) {
			r.Properties = append(r.Properties, Property{Path: path})
		}
		return Diff{Resources: []Resource{r}}
	}
	drift := changing("web", Update, "image tags.owner desiredCount")
	drift.Resources = append(drift.Resources, changing("queue", Update, "tags.team").Resources...)
	for _, c := range []struct {
		plan Diff
		want string
	}{
		{changing("web", Update, "image"), ""},
		{changing("web", Update, "image tags.name desired"), ""},
		{changing("db", Replace, "tags.owner"), ""},
		{changing("queue", Options, ""), ""},
		{changing("web", Update, "image desiredCount"), "web.desiredCount"},
		{changing("web", Update, "tags"), "web.tags.owner"},
		{changing("web", Replace, "image"), "web.tags.owner web.desiredCount"},
		{changing("queue", Update, "labels"), "queue.tags.team"},
	} {
		require.Equal(t, c.want, strings.Join(drift.Undoing(c.plan, []string{"tags.*", "web.desiredCount"}), " "), c.plan.Text())
	}
}

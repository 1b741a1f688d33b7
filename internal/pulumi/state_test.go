package pulumi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestAddingAnImportedResource(t *testing.T) {
	const urn = "urn:pulumi:dev::app::cloud:index:Thing::a"
	for name, c := range map[string]struct{ before, replaces, want string }{
		"a new resource":                  {``, "", "new"},
		"a replacement":                   {`"id": "old"`, "old", "old(doomed) new"},
		"one whose old one is deleted":    {`"id": "new", "pendingReplacement": true`, "new", "new"},
		"a second try":                    {`"id": "new"`, "", "new"},
		"a second try, with a respelt ID": {`"id": "NEW"`, "", "NEW"},
	} {
		if c.before != "" {
			c.before = fmt.Sprintf(`{"urn": %q, "custom": true, %s}`, urn, c.before)
		}
		state, err := ParseState([]byte(`{"version": 3, "deployment": {"future": 12345678901234567890, "resources": [` + c.before + `]}}`))
		require.NoError(t, err)
		exported, err := state.With([]lifecycle.Create{{URN: urn, ID: "new", Replaces: c.replaces}})
		require.NoError(t, err)
		require.Contains(t, string(exported), `"future":12345678901234567890`)
		state, err = ParseState(exported)
		require.NoError(t, err)
		var got []string
		for _, r := range state.deployment.Resources {
			require.False(t, r.PendingReplacement, name)
			got = append(got, string(r.ID)+map[bool]string{true: "(doomed)"}[r.Delete])
		}
		require.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

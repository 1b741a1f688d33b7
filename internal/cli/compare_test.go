package cli

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAComparisonHasAllItsPagesOfOneMomentAndItsCommits(t *testing.T) {
	serveCalls(t, func(w http.ResponseWriter, r *http.Request, call string, n int) {
		gap := compare.Gap{Against: "a/dev", State: compare.Counting}
		if call == "commits" {
			if n > 1 {
				gap.Take(compare.Answer{Differs: true, Behind: compare.Commits{Count: 300, More: true}})
			}
			_ = json.NewEncoder(w).Encode(gap)
			return
		}
		listed := []compare.Resource{{Kind: compare.OnlyFirst, Type: "a:b:C", First: "\x1b[2Jpage" + r.URL.Query().Get("page")}}
		c := protocol.Comparison{Commits: gap, Resources: &protocol.ComparedResources{Pages: 2, Listed: listed}}
		c.First.Name, c.Second.Name = "a/dev", "a/prod"
		if n == 4 {
			c.Second.Version = "newer"
		}
		_ = json.NewEncoder(w).Encode(c)
	})
	code, text := runCLI(t, "compare", "a/dev", "a/prod")
	require.Zero(t, code, text)
	require.Regexp(t, `(?s)a/prod is at least 300 commits behind a/dev.*Config: not compared.*page1 \(a:b:C\), only in a/dev.*page2 \(a:b:C\), only in a/dev`, text)
	require.NotContains(t, text, "\x1b")

	code, text = runCLI(t, "compare", "a/dev", "a/prod")
	require.Equal(t, exitFailed, code)
	require.Contains(t, text, "changed while they were being compared")
}

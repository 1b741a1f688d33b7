package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAComparisonOfTenThousandResourcesComesInPages(t *testing.T) {
	s := newSite(t)
	for stack, sign := range map[string]string{"staging": "'", "prod": `"`} {
		_, attempt := s.run("big/"+stack, config.Stack{Stack: stack}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Inventory: true, Configured: true})
		var inv inventory.Inventory
		details := inventory.Details{Config: map[string]json.RawMessage{}, Inputs: map[string]json.RawMessage{}}
		long := strings.Repeat(sign, 2000)
		for i := range 10_000 {
			node := change.Node{URN: fmt.Sprintf("urn:pulumi:%s::big::a:b:C::%[1]s-thing%05d", stack, i), Type: "a:b:C"}
			inputs := map[string][]string{"size": {sign}}
			// The first are as large as a page can have them.
			for range 40 * max(0, min(1, 20-i)) {
				inputs["texts"] = append(inputs["texts"], long)
			}
			inv.Resources = append(inv.Resources, inventory.Resource{Node: node})
			details.Inputs[node.URN], _ = json.Marshal(inputs)
		}
		for i := range 200 {
			details.Config[fmt.Sprint("big:key", i)], _ = json.Marshal(long)
		}
		s.artifacts.objects.Store(objects.InventoryKey(attempt), inv.Encode())
		s.artifacts.objects.Store(objects.DetailsKey(attempt), details.Encode())
	}
	token := s.token("viewer", config.Viewer)
	b := s.signedIn(token)
	const query = "?first=big/staging&second=big/prod"
	first := b.small("/compare" + query)
	require.Contains(t, first.html, "10000 different")
	require.Contains(t, first.html, "There is no room for")
	require.NotEmpty(t, first.link("next"))
	require.Equal(t, "staging-thing09999 / prod-thing09999", b.small("/compare"+query+"&q=THING09999").find(`<strong>(\w+-thing[^<]+)`))

	read := s.artifacts.read.Load()
	require.NotContains(t, b.small("/compare"+query+"&brief=true").html, "Resources")
	require.Equal(t, read, s.artifacts.read.Load(), "a page that waits for its commits reads no inventory")

	large, err := protocol.Get[protocol.Comparison](t.Context(), s.client(token), "/comparison"+query+"&limit=50000&size=2500")
	require.NoError(t, err)
	require.Equal(t, 2, large.Resources.Pages)
	body, _ := json.Marshal(large)
	asLambdaCounts, _ := json.Marshal(string(body))
	require.Less(t, len(asLambdaCounts), 5_900_000)

	last, err := protocol.Get[protocol.Comparison](t.Context(), s.client(token), "/comparison"+query+"&limit=5000&page=99")
	require.NoError(t, err)
	encoded, _ := json.Marshal(last)
	require.Less(t, len(encoded), 1<<20)
	require.Equal(t, 10_000, last.Resources.Skipped+len(last.Resources.Listed))
}

func TestAComparisonSaysWhatItDoesNotKnowAndNothingOfHiddenStacks(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"web/staging", "web/prod", "vault/prod"} {
		_, attempt := s.run(name, config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Outputs: true})
		s.put(objects.ResourcesKey(attempt), []change.Node{{URN: "urn:pulumi:x::y::a:b:C::db", Type: "a:b:C"}})
	}
	b := s.signedIn(s.token("viewer", config.Viewer, "web/*"))
	html := b.small("/compare?first=web/staging&second=web/prod").html
	require.Contains(t, html, "stackrun run web/prod inventory")
	require.Contains(t, html, "1 in both, with inputs that are not known")
	require.Equal(t, 2, strings.Count(html, "Not compared."))
	require.Equal(t, http.StatusBadRequest, b.get("/compare?first=web/prod&second=web/prod").StatusCode)

	hidden, missing := b.get("/compare?first=web/prod&second=vault/prod"), b.get("/compare?first=web/prod&second=vaulx/prod")
	require.Equal(t, http.StatusNotFound, hidden.StatusCode)
	require.Equal(t, missing.html, strings.ReplaceAll(hidden.html, "vault", "vaulx"))
	require.Zero(t, b.count("/compare?first=vault/dev", "data-row"))
	require.Equal(t, 1, b.count("/compare?first=web/prod", "data-row"))
}

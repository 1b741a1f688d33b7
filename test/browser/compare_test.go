package browser

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// deployWeb ends the task of a stack of web, which then has a database of some size and some queues.
func (s *scene) deployWeb(stack, size, version string, queues ...string) {
	var inv inventory.Inventory
	details := inventory.Details{Inputs: map[string]json.RawMessage{}, Providers: []inventory.Provider{{Package: "aws", Version: version}}}
	values := fmt.Sprintf(`{"web:size": %q, "web:host": "%s.example.com", "web:password": "[secret]", "web:banner": "<b>%s</b>"}`, size, stack, strings.Repeat(size, 30))
	require.NoError(s.t, json.Unmarshal([]byte(values), &details.Config))
	add := func(kind, name, inputs string) {
		node := change.Node{URN: fmt.Sprintf("urn:pulumi:%s::web::%s::%s", stack, kind, name), Type: kind}
		inv.Resources, details.Inputs[node.URN] = append(inv.Resources, inventory.Resource{Node: node}), json.RawMessage(inputs)
	}
	add("aws:rds/instance:Instance", "web-"+stack+"-db", fmt.Sprintf(`{"instanceClass": "db.t4g.%s", "password": "[secret]"}`, size))
	for _, queue := range queues {
		add("aws:sqs/queue:Queue", queue, fmt.Sprintf(`{"name": "%s-%s"}`, queue, stack))
	}
	r := s.claim("web/" + stack)
	r.upload(protocol.ArtifactInventory, 0, inv.Encode())
	r.upload(protocol.ArtifactDetails, 0, details.Encode())
	r.finishWith(lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Inventory: true, Configured: true})
}

func TestEnvironmentsAreSeenSideBySideAndCompared(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.list("dir: web, stack: prod, promoteFrom: staging", "dir: web, stack: staging", "dir: platform-networking, stack: dev",
		"dir: platform-networking, stack: prod", "dir: platform-networking, stack: staging", "dir: vault, stack: audit-eu-west-1")
	s.push("List the stacks")
	s.deployWeb("staging", "small", "7.1.0", "jobs")
	s.deployWeb("prod", "large", "7.1.0", "jobs")
	s.work()
	s.push("Add a <queue> for mail", "web")
	s.push("Seal the vault", "vault")
	s.deployWeb("staging", "small", "7.2.0", "jobs", "mail")
	s.claim("web/prod").fail("no quota")
	s.claim("vault/audit-eu-west-1").fail("sealed")

	b := s.phoneOf("ann", config.Viewer, "web/*")
	b.follow("#views a:last-child")
	require.Equal(t, "web", b.text(".grid tbody th"))
	require.Equal(t, "Project\nstaging\nprod", b.text(".grid thead th"))
	require.Equal(t, "All 2\nNeed a person 1\nFailed 1", b.text("[aria-label=Filters] a"))
	const cell = `[data-stack="web/prod"] `
	require.Equal(t, "being compared with web/staging", b.text(cell+".gap"))
	s.settle()
	b.await(cell+".gap", "1 commit behind web/staging")
	require.Equal(t, "failed", b.text(cell+".badge"))

	b.follow(cell + ".compare")
	require.Contains(t, b.text("#commits li"), "Add a <queue> for mail")
	require.NotContains(t, b.text("body"), "vault")
	require.Equal(t, "banner\nsize\npassword\nhost", b.text("#config tbody .mono"))
	require.Equal(t, "\"7.2.0\"\n\"7.1.0\"", b.text("#providers pre"))
	require.Equal(t, "mail\nweb-staging-db / web-prod-db", b.text(".change strong"))
	b.follow("#resources .chips a:last-child")
	require.Equal(t, "only in web/staging\ndifferent\nas expected", b.text(".change .kind"))
	b.follow("#swap")
	require.Equal(t, "web/staging is being compared with web/prod.", b.text(`#commits[data-source*="brief"] > p`))
	s.settle()
	b.await("#commits > p", "web/staging is 1 commit ahead of web/prod")
	require.Contains(t, b.text(`#commits[data-source=""] ~ #resources`), "only in web/staging", "the rest stays, and is asked for again")

	b.open("/stack?stack=web/staging")
	b.follow("#compare")
	b.follow("[data-row]")
	require.Contains(t, b.text("#commits > p"), "web/prod is 1 commit behind")

	all := s.phoneOf("olga", config.Viewer)
	all.open("/?view=projects&show=failed")
	s.settle()
	require.Equal(t, "vault\nweb", all.text(".grid tbody th"))
	all.tour(map[string]string{
		"environments": "/?view=projects", "compare": "/compare?first=web/staging&second=web/prod&all=true",
		"compare-choice": "/compare?first=web/prod", "compare-unknown": "/compare?first=platform-networking/dev&second=web/prod",
	})
}

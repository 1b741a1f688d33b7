package browser

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// finishHolding is [runner.finish] for a run that leaves one bucket, which each stack that has it claims.
func (r *runner) finishHolding(name string, changes ...change.Resource) {
	c := step(change.Create, name)
	bucket := inventory.Resource{
		Node: change.Node{URN: c.URN, Type: c.Type, ID: "acme-receipts-4f2a9c1"}, ARN: "arn:aws:s3:::acme-receipts-4f2a9c1",
		Tags: map[string]string{"team": "<b>payments</b>", "env": "prod"}, Created: time.Now(), Modified: time.Now(), Claim: 1,
	}
	r.report(lifecycle.Progress{Commit: &lifecycle.CommitInfo{Subject: "Add the receipts bucket", Author: "writer"}})
	inv := inventory.Inventory{Resources: []inventory.Resource{bucket}}
	storeJSON(r, protocol.ArtifactResources, inv.Nodes())
	r.upload(protocol.ArtifactInventory, 0, inv.Encode())
	r.finishWith(lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Inventory: true, Configured: true}, changes...)
}

func TestAResourceIsFoundWithinTheViewersRights(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.list("dir: web, stack: prod, approval: always", "dir: vault, stack: prod", "dir: vault, stack: old")
	s.push("Add the receipts bucket")
	created := step(change.Create, "receipts", change.Property{Path: "versioning", Op: change.Create, New: []byte("true")})
	s.claim("web/prod").finish(created)
	ann := s.phoneOf("ann", config.Approver)
	ann.open(protocol.RunPage(s.last("web/prod").ID))
	ann.follow(`form[action$="/approve"] button`)
	s.claim("web/prod").finishHolding("receipts", created)
	s.claim("vault/prod").finishHolding("ledger", step(change.Create, "ledger"))
	s.claim("vault/old").finish()
	for range 2 {
		ann.open("/stack?stack=web/prod")
		ann.follow(`button[value=drift]`)
		s.claim("web/prod").finish(step(change.Update, "receipts", change.Property{Path: "versioning", Op: change.Update, Old: []byte("true"), New: []byte("false")}))
	}

	ann.open(protocol.RunPage(s.last("web/prod").ID))
	ann.shoot("drift-history")
	ann.follow(".change .history")
	require.Equal(t, "receipts of web/prod", ann.text("h1"))

	ann.follow(`header a[href="/find"]`)
	ann.fill("input[name=q]", " arn:aws:s3:::acme-receipts-4f2a9c1 ")
	ann.follow("[role=search] button")
	require.Regexp(t, `(?s)2 resources.*among 3 stacks.*ledger.*also by web/prod.*receipts.*also by vault/prod.*Add the receipts bucket.*approved by ann`, ann.text("#found"))
	require.Contains(t, ann.text("#gaps"), "vault/old")
	ann.follow("#found tr:last-child a[data-row]")
	require.Contains(t, ann.text("#facts"), "team=<b>payments</b>")
	require.Regexp(t, `(?s)Drift.*2 checks in a row.*true.*false.*Deploy.*approved by ann.*create`, ann.text("#history"))
	ann.tour(map[string]string{"find": "/find?q=acme", "find-empty": "/find", "find-duplicates": "/find?duplicates=true", "resource": "/resource?stack=web/prod&urn=receipts"})

	scoped := s.phoneOf("wes", config.Viewer, "web/*")
	for page, want := range map[string]string{
		"/find?q=acme": "among 1 stack", "/find?q=ledger": "looked at 1 stack", "/find?duplicates=true": "Nothing is managed twice", "/resource?stack=web/prod&urn=receipts": "approved by ann",
	} {
		scoped.open(page)
		require.Contains(t, scoped.text("main"), want)
		require.NotRegexp(t, "vault|also by", scoped.text("main"), page)
	}
	answers := func(project string) (all []string) {
		for _, page := range []string{"/find?q=acme&stack=" + project + "/*", "/find?q=acme&stack=" + project + "/prod", "/resource?urn=ledger&stack=" + project + "/prod"} {
			scoped.open(page)
			all = append(all, strings.ReplaceAll(scoped.text("[role=alert]"), project, ""))
		}
		return all
	}
	require.Equal(t, answers("fault"), answers("vault"), "a stack that is hidden reads as one that does not exist")

	viewer := s.phoneOf("vic", config.Viewer)
	viewer.open("/find?q=acme")
	require.Zero(t, viewer.count("#gaps button"))
	ann.open("/find?q=acme")
	require.Equal(t, http.StatusOK, ann.follow("#gaps button"))
	require.Contains(t, ann.text("main tbody"), "vault/old")
	s.claim("vault/old").finishHolding("archive")
	ann.open("/find?q=env=prod")
	require.Equal(t, []int{3, 0}, []int{ann.count("#found tbody tr"), ann.count("#gaps")})
}

package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestTokensTheGraphAndTheAuditTrailOnAPhone(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	const root = "platform-networking/prod-eu-west-1"
	held := []string{"dir: net, stack: prod-eu-west-1", "dir: app, stack: prod, dependsOn: [" + root + "]", "dir: app, stack: edge, dependsOn: [app/prod]"}
	repo.Write("stackrun.yaml", l.Cloud.Settings(append(held, "dir: app, stack: old, onRemove: destroy")...))
	repo.Write("net/Pulumi.yaml", harness.Program("platform-networking", "name: net, fail: no quota"))
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: app"))
	repo.Ship()
	l.Ended(root, lifecycle.Failed)
	l.Ended("app/old", lifecycle.Succeeded)
	repo.Write("stackrun.yaml", l.Cloud.Settings(held...))
	repo.Ship()
	destroy := l.Ended("app/old", lifecycle.AwaitingApproval)
	l.Stackrun("approve", destroy.ID)
	l.Ended("app/old", lifecycle.Succeeded)
	require.NotContains(t, l.Stacks(), "app/old")

	b := newTab(t, l.Info.URL)
	b.open(printedLink(l))
	b.tour(map[string]string{"graph-held": "/graph", "revoke": "/tokens/revoke?person=admin", "audit-search": "/audit?q=app", "missing": "/nowhere"})
	b.resize(phoneWidth)
	fill := func(selector, text string) { run(b, chromedp.SetValue(chromedp.CSS(selector), text)) }
	b.open("/nowhere")
	b.follow("header a[href='/graph']")
	require.Equal(t, root+"\nfailed", b.text(".node.bad text"))
	require.Equal(t, 2, strings.Count(b.text(".node.warning .detail"), "held by "+root))
	require.True(t, run(b, chromedp.Evaluate[bool](
		`[...document.querySelectorAll(".node text")].every(e => e.getBBox().x + e.getBBox().width < e.parentNode.querySelector("rect").getBBox().width)`)))

	b.open("/tokens")
	fill("form[action='/tokens'] input[name=person]", "dev@example.test")
	fill("input[name=stacks]", "app/*,dns")
	b.follow("#create")
	_, secret, _ := strings.Cut(b.text("#secret"), "STACKRUN_TOKEN=")
	require.Contains(t, b.text("#warning"), `"dns" matches no stack`)
	run(b, chromedp.Reload())
	require.Zero(t, b.count("#secret"))
	require.Equal(t, 1, strings.Count(b.text("tbody"), "dev@example.test"))
	run(b, chromedp.KeyEvent("j"))
	require.Contains(t, b.text("tr:focus"), "dev@example.test")

	viewer := newTab(t, l.Info.URL)
	viewer.resize(phoneWidth)
	viewer.open("/audit")
	viewer.signIn(secret)
	require.NotContains(t, viewer.text("tbody"), root)
	run(viewer, chromedp.SetValue(chromedp.CSS("input[name=q]"), "old approve "))
	viewer.follow("form[role=search] button")
	require.Regexp(t, `(?s)^\s*approve\s*app/old\s*admin.*`+destroy.ID+`.*`+destroy.Commit[:7], viewer.text("tbody tr"))
	line := l.Stackrun("audit", "app/*", "--person", "admin", "--run", destroy.ID, "--since", "1h", "--json-lines")
	require.Equal(t, destroy.Commit, harness.Decode[lifecycle.Act](t, line).Commit)

	fill("form[action='/tokens/revoke'] input", "dev")
	b.follow("#leaver")
	require.Equal(t, http.StatusOK, b.follow("#revoke"))
	require.Equal(t, "You revoked 1 browser of dev@example.test, 1 token of dev@example.test.", b.text("#revoked"))
	viewer.open("/")
	require.Equal(t, "Sign in", viewer.text("h1"))
}

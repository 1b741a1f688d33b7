package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestSignInWatchApproveAndSeeItFinish(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { _ = provider.Shutdown() })
	file := filepath.Join(t.TempDir(), "installation.yaml")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
signIn:
  issuer: %s
  clientId: %q
  clientSecret: {secret: oidc}
  scopes: [groups]
  roles:
    - {role: viewer, users: "*@example.test"}
    - {role: approver, groups: [release], stacks: "app/*"}
`, provider.Issuer(), provider.ClientID), 0o600))
	l := harness.StartLocal(t, "--installation="+file)
	l.SetSecret("oidc", provider.ClientSecret)
	repo := l.Repo("infra")
	hold := fmt.Sprintf("echo first line; until [ -f %s/planning ]; do sleep 0.1; done; echo second line", l.Cloud.Dir)
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: always, hooks: {beforePlan: '"+hold+"'}"))
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: one, waitFor: creating"))
	commit := repo.Ship()
	id := l.Runs()[0].ID

	// The link on the commit leads through the provider and back to the run.
	signIn := func(email string, groups ...string) *tab {
		b := newTab(t, l.Info.URL)
		b.open(protocol.RunPage(id))
		provider.QueueUser(&mockoidc.MockUser{Subject: email, Email: email, EmailVerified: true, Groups: groups})
		require.Equal(t, http.StatusOK, b.follow("#oidc"))
		require.Equal(t, l.Info.URL+protocol.RunPage(id), run(b, chromedp.Location()))
		return b
	}
	approver := signIn("approver@example.test", "release")
	require.Empty(t, run(approver, chromedp.Evaluate[string]("document.cookie")))
	approver.await("#log", "first line\n")
	approver.await("#verdict", "Running a hook")
	require.NotContains(t, approver.text("#log"), "\nsecond line")
	l.Cloud.Release("planning")
	approver.await("#verdict", "Plan 1 awaits approval")
	require.Contains(t, approver.text("#changes"), "file0")
	approver.await("#log", "Approval is needed")
	require.Equal(t, l.Stackrun("logs", id), approver.text("#log"), "each line comes once")

	// A viewer gets no button, and gains nothing by making one.
	viewer := signIn("viewer@example.test")
	require.Contains(t, viewer.text("#verdict"), "Approving takes the role approver")
	require.Zero(t, viewer.count("#verdict button"))
	run(viewer, chromedp.Evaluate[string](`{
		const form = document.querySelector("header form");
		form.append(Object.assign(document.createElement("input"), {name: "plan", value: "1", type: "hidden"}));
		form.action = location.pathname + "/approve";
	}`))
	require.Equal(t, http.StatusForbidden, viewer.follow("header button"))
	require.Contains(t, viewer.text("main"), "takes the role approver on app/dev")
	require.Equal(t, lifecycle.AwaitingApproval, l.Show(id).State)

	require.Equal(t, http.StatusOK, approver.follow("#approve"))
	l.Cloud.Await("begin create a")
	approver.await("#verdict", "Applying")
	l.Cloud.Release("creating")
	approver.await("#verdict", "Deployed: 1 create")
	require.Contains(t, approver.text("#verdict"), "Approved by approver@example.test")
	require.Contains(t, approver.text("#head"), commit[:7])
	require.Equal(t, strings.Fields("queued starting checkout open plan hooks plan finish approval"), strings.Fields(approver.text(".phases li > :first-child"))[:9])
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))

	approver.open("/audit?stack=app/dev")
	require.Regexp(t, `(?s)up succeeded.*approve.*approver@example.test.*refused.*viewer@example.test`, approver.text("tbody"))
	approver.follow("header button")
	approver.open("/")
	require.Equal(t, "Sign in", approver.text("h1"))
}

func TestTheButtonsOfARunThatGoesWrong(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: always"))
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: one, waitFor: creating", "name: b, content: '${file0.content}'"))
	repo.Ship()
	first := l.Ended("app/dev", lifecycle.AwaitingApproval)

	b := newTab(t, l.Info.URL)
	b.open(printedLink(l))
	require.Contains(t, b.text("tbody tr"), "awaiting approval")
	b.follow("tbody .wide a")
	b.follow("#reject")
	require.Contains(t, b.text("#verdict"), "Rejected by admin")

	b.follow("#rerun")
	require.NotContains(t, run(b, chromedp.Location()), first.ID)
	b.await("#verdict", "awaits approval")
	b.follow("#approve")
	l.Cloud.Await("begin create a")
	b.await("#verdict", "Applying")
	b.follow("#cancel")
	b.await("#log", "Stopping: the run was cancelled")
	l.Cloud.Release("creating")
	b.await("#verdict", "Cancelled by admin")

	b.open(protocol.RunPage(first.ID))
	require.Zero(t, b.count("#rerun"), "a run that is not the last is not offered again")

	b.open("/stack?stack=app/dev")
	run(b, chromedp.Click(chromedp.CSS(".menu summary")))
	run(b, chromedp.SendKeys(chromedp.CSS("input[name=reason]"), "a freeze"))
	b.follow("button[value=pause]")
	require.Equal(t, lifecycle.HealthPaused, l.Stacks()["app/dev"].State)
	b.follow("button[value=resume]")
	b.follow("button[value=preview]")
	b.await("#verdict", "Previewed")

	other := newTab(t, l.Info.URL)
	other.open(printedLink(l))
	require.Contains(t, other.text("main"), "That link has been used")
}

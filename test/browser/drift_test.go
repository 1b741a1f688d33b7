package browser

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestDriftIsPutRightFromPagesThatStayLive(t *testing.T) {
	t.Parallel()
	const app = "app/dev"
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	ship := func(settings, content string) {
		resources := []string{"name: a, content: " + content}
		for i := range 11 {
			resources = append(resources, fmt.Sprint("name: other", i))
		}
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"+settings))
		repo.Write("app/Pulumi.yaml", harness.Program("app", resources...))
		repo.Ship()
	}
	drift := func(content string) {
		require.NoError(t, os.WriteFile(l.Cloud.Paths("a")[0], []byte(content), 0o600))
		l.Stackrun("run", app, "drift", "--wait")
	}
	b := newTab(t, l.Info.URL)
	b.open(printedLink(l))
	b.resize(phoneWidth)
	states := func() []string { return strings.Split(b.text(".states .badge, h1 .badge"), "\n") }
	ship("", "one, waitFor: go")
	b.open("/")
	l.Cloud.Release("go")
	b.await(".states", "ok")

	b.open(protocol.RunPage(l.Ended(app, lifecycle.Succeeded).ID))
	run(b, chromedp.SetValue(chromedp.CSS("#changes input"), "create file11"))
	b.follow("#changes button")
	require.Equal(t, "file11", b.text(".change strong"))
	require.Contains(t, b.text("#filtered"), "1 of 14")

	// One state hides no other, and the revert leaves the rejected commit out.
	ship(", approval: always", "two")
	superseded := l.Ended(app, lifecycle.AwaitingApproval)
	ship(", approval: always", "three")
	rejected := l.Ended(app, lifecycle.AwaitingApproval)
	l.Stackrun("pause", app, "--reason", "the audit")
	b.open(protocol.RunPage(superseded.ID))
	b.follow("#successor")
	require.Contains(t, b.text(".hold"), "paused the stack")
	b.follow("#reject")
	require.Equal(t, lifecycle.Rejected, l.Show(rejected.ID).State)
	drift("by\nhand")
	b.open("/?show=drifted")
	require.Equal(t, []string{"rejected", "drifted", "paused"}, states())
	require.Contains(t, b.text("tbody"), "the audit")
	b.tour(map[string]string{"stacks-states": "/", "stack-states": "/stack?stack=" + app, "run-drift": protocol.RunPage(l.Runs()[0].ID)})
	b.resize(phoneWidth)
	b.open(protocol.RunPage(l.Runs()[0].ID))
	require.Contains(t, b.text("ins"), "\"by\nhand\"")
	b.follow("#revert")
	b.open("/stack?stack=" + app)
	b.follow("#resume")
	b.await("h1", "awaiting approval")
	b.follow("#facts .notice.warning a")
	b.follow("#approve")
	b.await("#verdict", "Deployed")
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))
	require.Contains(t, l.Try("stackrun", "revert", app).Stderr, "no drift that is known")

	// A program that is changed to match needs no further check by hand.
	drift("kept")
	ship("", "kept")
	check := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []lifecycle.Operation{lifecycle.Drift, lifecycle.Up}, []lifecycle.Operation{check.Operation, l.Runs(app)[1].Operation}, "a check follows the deploy")
	require.False(t, check.FoundDrift())
	b.open("/")
	require.Equal(t, []string{"ok"}, states())
	drift("again")
	l.Stackrun("revert", app, "--wait")
	require.Equal(t, []string{"kept"}, l.Cloud.Contents("a"))

	// A refresh leaves the edit standing, and says so.
	l.Cloud.Edit("a", "taken in")
	l.Stackrun("run", app, "refresh", "--wait")
	b.open("/stack?stack=" + app)
	require.Contains(t, b.text("main"), "has taken drift into its state")
	b.open(protocol.RunPage(l.Runs()[0].ID))
	b.follow("#revert")
	b.await("#verdict", "Deployed")
	require.Equal(t, []string{"kept"}, l.Cloud.Contents("a"))
	require.NotContains(t, l.Stackrun("explain", app), "taken drift")
}

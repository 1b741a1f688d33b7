package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAPushsPageTellsTheWholeStory(t *testing.T) {
	t.Parallel()
	const base, web, edge, old, newest = "base/prod", "web/prod", "edge/prod", "old/prod", "tbody tr:first-child "
	s := newScene(t)
	entries := []string{
		"dir: base, stack: prod", "dir: web, stack: prod, dependsOn: [base/prod]", "dir: edge, stack: prod, dependsOn: [web/prod]",
		"dir: docs, stack: next, branch: next", "dir: docs, stack: prod, tag: 'v*'",
	}
	outputs := func(stack, digest string) {
		s.claim(stack).finishWith(lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, OutputsDigest: digest})
	}
	change := func(stack string, event func(*lifecycle.State) error) {
		_, err := s.Store.UpdateStack(t.Context(), stack, event)
		require.NoError(t, err)
	}
	s.list(append(entries, "dir: old, stack: prod, onRemove: destroy")...)
	s.push("List the stacks")
	outputs(base, "one")
	outputs(web, "one")
	s.work()
	b, webs := s.phoneOf("vera", config.Viewer), s.phoneOf("wendy", config.Viewer, "web/*")
	// row checks the newest delivery, at both widths.
	row := func(b *tab, badge, pattern string) {
		t.Helper()
		for _, width := range []int64{desktopWidth, phoneWidth} {
			b.resize(width)
			b.open("/deliveries")
			require.Equal(t, badge, b.text(newest+"> .tight .badge"))
			require.Regexp(t, "(?s)"+pattern, b.text(newest))
		}
	}

	// A run that new outputs start, on a page that keeps up with it.
	widened := s.push("Widen the subnet", "base")
	b.open(protocol.CommitPage(sceneRepository, widened[:7]))
	require.Equal(t, "running", b.text("h1 .badge"))
	outputs(base, "two")
	outputs(web, "one")
	b.await("h1 .badge", "succeeded")
	require.Regexp(t, `Widen the subnet +by \w+`, b.text("#message"))
	require.Regexp(t, `(?s)2 runs.*up of base/prod.*Watched files changed.*up of web/prod.*The outputs of base/prod changed`, b.text("#ran"))
	require.Regexp(t, `(?s)4 stacks did not run.*edge/prod.*Nothing that the stack watches changed.*docs/next.*follows branch next.*docs/prod.*follows tag v\*`, b.text("#idle"))
	row(b, "succeeded", `Widen the subnet.*started 2 runs.*up of web/prod.*4 stacks did not run`)
	row(webs, "succeeded", `started 1 run\..*up of web/prod.*the outputs of base/prod changed`)
	require.NotRegexp(t, `edge|docs|old/|did not run`, webs.text("tbody"))
	b.follow(newest + "a.mono")
	b.follow("#deliveries")
	require.Equal(t, 1, b.count("tbody tr"))

	// A destroy.
	s.list(entries...)
	removal := s.push("Retire the old site")
	s.claim(old).finish()
	row(b, "awaiting approval", `destroy of old/prod.*no longer listed`)
	change(old, func(state *lifecycle.State) error {
		return state.Approve(s.last(old).ID, lifecycle.Approver{Name: "ann"})
	})
	s.work()
	row(b, "succeeded", `destroy of old/prod`)
	b.follow(newest + "a[href='" + protocol.RunPage(s.last(old).ID) + "']")
	require.Regexp(t, `(?s)estroy.*old/prod.*succeeded`, b.text("h1"))
	b.open(protocol.CommitPage(sceneRepository, removal))
	b.follow("#ran a[href='" + protocol.RunPage(s.last(old).ID) + "']")
	require.Regexp(t, `(?s)estroy.*old/prod.*succeeded`, b.text("h1"))

	// A pause, a run that is joined, and a file that is invalid.
	change(edge, func(state *lifecycle.State) error { state.Pause("ann", "the audit"); return nil })
	s.push("Cache for longer", "edge")
	row(b, "waiting", `up of edge/prod.*ann paused the stack`)
	s.repo.Write("stackrun.yaml", s.repo.Read("stackrun.yaml")+"typo: 1\n")
	invalid := s.push("Serve the new page", "web")
	outputs(web, "one")
	row(b, "problem", `started 1 run and joined 1 older run.*edge/prod \(joined, .*unknown key "typo"`)
	change(edge, func(state *lifecycle.State) error { return state.Resume("ann") })
	s.work()

	// A failure two steps up, among more runs than a row lists.
	for i := range 66 {
		entries = append(entries, fmt.Sprintf("dir: app, stack: s%02d, dependsOn: [base/prod]", i))
	}
	s.list(entries...)
	large := s.push("Move to the new region", "base", "web", "edge")
	s.claim(base).fail("no quota")
	row(b, "failed", `started 69 runs.*up of base/prod.*no quota.*held by base/prod.*and 59 more runs`)
	row(webs, "held", `started 1 run\..*up of web/prod`)
	b.open(protocol.CommitPage(sceneRepository, large))
	require.Equal(t, 68, strings.Count(b.text("#ran .badge"), "held"))
	require.Contains(t, b.text("#ran"), "it depends on web/prod, which is held by the failure of base/prod")

	b.open(protocol.CommitPage(sceneRepository, "0000000"))
	require.Contains(t, b.text("main"), "has heard of no commit of acme/infra that begins with 0000000")
	b.tour(map[string]string{
		"push-deliveries": "/deliveries", "push-downstream": protocol.CommitPage(sceneRepository, widened), "push-destroy": protocol.CommitPage(sceneRepository, removal),
		"push-invalid": protocol.CommitPage(sceneRepository, invalid), "push-held": protocol.CommitPage(sceneRepository, large),
	})
}

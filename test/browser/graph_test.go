package browser

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestTheGraphShowsWhatHoldsTheRest(t *testing.T) {
	t.Parallel()
	const root, sibling = "platform-networking/prod-eu-west-1", "platform-networking/stage-eu-west-1"
	s := newScene(t)
	entries := []string{
		"dir: platform-networking, stack: prod-eu-west-1, dependsOn: [" + sibling + "]", "dir: platform-networking, stack: stage-eu-west-1",
		"dir: zone, dependsOn: [" + root + "]",
	}
	for i := range 64 {
		entries = append(entries, fmt.Sprintf("dir: app, stack: s%02d, dependsOn: [zone/dev]", i))
	}
	s.list(entries...)
	s.push("List the stacks")
	s.claim(sibling).finish()
	s.claim(root).fail("no quota")

	b := s.phoneOf("olga", config.Operator)
	for _, page := range []string{"/graph?stack=app/s63", "/graph"} {
		b.open(page)
		require.Equal(t, root+"\nfailed", b.text(".node.bad text"), page)
		require.Equal(t, []int{60, 59}, []int{b.count(".node"), strings.Count(b.text(".node.warning .detail"), "held by "+root)}, page)
	}
	b.shoot("graph-large")

	b.follow(".node.bad")
	b.menu("pause")
	b.open("/graph?stack=" + sibling)
	require.Equal(t, root+"\nfailed, paused", b.text(".node.bad text"))
	require.Equal(t, sibling+"\nok", b.text(".node.chosen text"))
	require.NotContains(t, b.text(".node .detail"), "queued")
	require.True(t, run(b, chromedp.Evaluate[bool](
		`[...document.querySelectorAll(".node text")].every(e => e.getBBox().x + e.getBBox().width < e.parentNode.querySelector("rect").getBBox().width)`)))
}

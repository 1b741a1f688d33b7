package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestARunOfTwoAttemptsShowsWhatBothChanged(t *testing.T) {
	t.Parallel()
	const app = "app/dev"
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	ship := func(second string) protocol.Run {
		repo.Write("app/Pulumi.yaml", `name: app
runtime: yaml
resources:
  db: {type: testcloud:File, properties: {name: db, content: "one\ntwo"}}
  `+second+`: {type: testcloud:File, properties: {name: `+second+`}}
outputs:
  lines: ${db.content}
  nested: ["${db.content}"]
`)
		repo.Ship()
		return l.Ended(app, lifecycle.Succeeded)
	}
	repo.Write("stackrun.yaml", l.Cloud.Settings(`dir: app, retries: 1, retryBackoff: 1s, hooks: {afterApply: '! rm $TESTCLOUD_DIR/fail-once'}`))
	first := ship("old")
	b := newTab(t, l.Info.URL)
	b.resize(phoneWidth)

	t.Log("A first run counts the resources that the stack lists, and lines stay lines.")
	b.open(printedLink(l) + "&next=" + protocol.RunPage(first.ID))
	require.Equal(t, "Deployed: 2 create", b.text("#verdict h2"))
	require.Equal(t, change.Counts{Create: 3, Root: change.Create}, first.Changes)
	require.Equal(t, "the stack itself", b.text(".change i"))
	require.Equal(t, 3, strings.Count(b.text("ins"), "\"one\ntwo\""))
	b.shoot("run-first")
	b.follow("h1 a")
	require.Equal(t, []string{"+2", "List all 2"}, []string{b.words(".counts"), b.words("h2 a[href^='/resources']")})
	require.Equal(t, 2, strings.Count(run(b, chromedp.Evaluate[string](`document.querySelector(".outputs").innerText`)), "\"one\ntwo\""))

	l.Cloud.Release("fail-once")
	second := ship("new")
	b.open("/stack?stack=" + app)
	require.Equal(t, "−1 +1", b.words("#history tbody tr:first-child .counts b"))
	b.follow("#history [data-row]")
	require.Contains(t, b.text("#events"), "gets retry 1 of 1")
	require.Equal(t, "Deployed: 1 delete, 1 create", b.text("#verdict h2"))
	require.Equal(t, "delete old create new", b.words(".op, .change strong"))
	require.Contains(t, l.Stackrun("show", second.ID), "Changes: 1 delete, 1 create; 1 unchanged")
}

package browser

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// states returns the badges of a stack's page.
func (b *tab) states(stack string) string {
	b.t.Helper()
	b.open("/stack?stack=" + stack)
	return b.words("h1 .badge")
}

func TestAStackShowsEveryStateAndOffersOnlyWhatWillWork(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	kept := []string{"dir: app, approval: always", "dir: jobs", "dir: demo"}
	s.list(append(kept, "dir: old")...)
	s.push("List the stacks")
	s.work()
	askAPI[protocol.Run](s, protocol.RunPage(s.last("app/dev").ID)+"/approve", protocol.None{})
	s.work()
	b := s.phoneOf("olga", config.Admin)
	buttons := func() string { return b.words("#head form:not(.menu *) button, #head summary") }
	require.Equal(t, "ok", b.states("demo/dev"))
	require.Equal(t, "Preview Check for drift Hotfix… Pause…", buttons(), "there is nothing to roll back to")

	t.Log("A cancel is no failure, and hides no drift.")
	s.push("Change three", "app", "jobs", "old")
	s.claim("old/dev").fail("no quota")
	b.open(protocol.RunPage(s.last("jobs/dev").ID))
	b.follow("#cancel")
	check := s.drift("jobs/dev")
	require.Equal(t, "cancelled drifted", b.states("jobs/dev"))
	require.Contains(t, buttons(), "Roll back…")
	b.open(check)
	require.Equal(t, "drifted", b.text("h1 .badge.warning"))

	t.Log("A pause shows beside drift, and beside a plan that it will hold.")
	s.work()
	s.drift("app/dev")
	b.open("/stack?stack=app/dev")
	b.menu("pause", "reason", "the audit")
	require.Equal(t, "awaiting approval drifted paused", b.states("app/dev"))
	require.Contains(t, b.text("#facts .notice"), "Paused by olga: the audit")
	b.follow("header a[href='/waiting']")
	require.Equal(t, "Even once it is approved, it will wait: olga paused the stack; Resume deploys lets it go on.", b.words(".plan .hold"))
	require.Equal(t, "cancelled failed drifted", b.words("#stacks .badge"))
	b.shoot("waiting-held")
	b.follow(".plan [data-row]")
	require.Contains(t, b.text(".hold"), "olga paused the stack")
	b.open("/?show=drifted")
	require.Equal(t, "app/dev jobs/dev", b.words("[data-row]"))
	require.Contains(t, b.words("tbody"), "The cloud differs from the state in 1 place.")
	b.open("/?show=failed")
	require.Equal(t, "old/dev", b.words("[data-row]"))

	t.Log("A removed stack needs nobody, and has no button that would be refused.")
	s.list(kept...)
	s.push("Remove one")
	b.open("/?show=person")
	require.Equal(t, "app/dev jobs/dev", b.words("[data-row]"))
	require.Equal(t, "removed", b.states("old/dev"))
	require.Equal(t, "Check for drift Pause…", buttons())
	b.follow("#history [data-row]")
	require.Contains(t, b.text("#verdict"), "no quota")
	require.Zero(t, b.count("#verdict button"))
	require.NotContains(t, b.text("#verdict"), "run it again")

	askAPI[protocol.Run](s, "/runs", protocol.NewRun{Stack: "demo/dev", Operation: lifecycle.Destroy})
	s.work()
	require.Equal(t, "destroyed", b.states("demo/dev"))
	require.Equal(t, "Preview Pause…", buttons())
}

func TestPagesStayLiveAndLeadOn(t *testing.T) {
	t.Parallel()
	const app, page = "app/dev", "/stack?stack=app/dev"
	s := newScene(t)
	s.list("dir: app")
	s.push("List the stack")
	s.work()
	b := s.phoneOf("olga", config.Operator)
	advisesNoCommand := func() {
		t.Helper()
		require.NotContains(t, b.text("main code:not(#output *, .empty *)"), "stackrun ")
		require.NotContains(t, b.text("main"), "`")
	}

	t.Log("A run that has yet to start has its commit's message, and a superseded one leads to the next.")
	b.open(page)
	b.menu("pause")
	s.push("Add a queue", "app")
	superseded := s.last(app).ID
	s.push("Add a second queue", "app")
	b.open(protocol.RunPage(superseded))
	require.Equal(t, "Add a queue", b.text(".subject"))
	b.follow("#successor")
	require.Equal(t, "Add a second queue", b.text(".subject"))
	require.Equal(t, "olga paused the stack; Resume deploys lets it go on.", b.words("#verdict p"))
	advisesNoCommand()
	b.shoot("run-paused")

	t.Log("The pages of a stack and of all follow a deploy to its end.")
	b.follow("#verdict p a")
	b.follow("#resume")
	require.Equal(t, "starting", b.text("h1 .badge"))
	list := s.phoneOf("vera", config.Viewer)
	require.Equal(t, "starting", list.words(".states"))
	s.claim(app).fail("db: no quota")
	b.await("h1 .badge", "failed")
	list.await(".states", "failed")
	require.Contains(t, b.text("#facts .notice"), "db: no quota")

	t.Log("After a Re-run the page names one commit as deployed, and no failure.")
	s.push("Edit the manual", "docs")
	b.open(page)
	advisesNoCommand()
	b.shoot("stack-failed")
	b.follow("#facts dd a[href='" + protocol.RunPage(s.last(app).ID) + "']")
	b.follow("#rerun")
	s.work()
	b.open(page)
	require.NotContains(t, b.text("#facts"), "failed")
	deployed, head := s.repo.Head(), s.push("Edit the manual again", "docs")
	b.open(page)
	require.Contains(t, b.text("#facts"), deployed[:7]+", which is deployed")
	b.follow("#history [data-row]")
	b.follow("#rerun")
	s.work()
	b.open(page)
	require.Contains(t, b.words("#facts dd:first-of-type"), head[:7])
	require.NotContains(t, b.text("#facts"), deployed[:7])

	t.Log("A pin and a freeze name their buttons.")
	b.menu("rollback")
	s.work()
	askAPI[protocol.Run](s, protocol.RunPage(s.last(app).ID)+"/approve", protocol.None{})
	s.work()
	askAPI[protocol.Freeze](s, "/freezes", protocol.NewFreeze{Pattern: "**", Reason: "the sale"})
	s.push("Add a third queue", "app")
	b.open(page)
	require.Regexp(t, `Unpin deploys its latest commit.*until someone thaws it`, b.words("#facts"))
	advisesNoCommand()
	b.shoot("stack-pinned")
	b.open("/runs/nothing")
	require.Equal(t, "the page of runs", b.text("[role=alert] p a"))
}

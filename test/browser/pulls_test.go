package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
)

func TestAPullRequestIsFollowedOnThePages(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	profile := s.Installation().Profiles[config.DefaultProfile]
	profile.NewStacks = true
	s.Installation().Profiles[profile.Name] = profile
	s.list("dir: app", "dir: payments")
	s.push("List the stacks")
	s.work()
	s.repo.Git("switch", "--quiet", "--create", "queues")
	s.list("dir: app", "dir: payments", "dir: mail")
	head := s.push("Add the queues", "app", "payments")
	number := s.host.Open("writer", "queues", "main", false)
	s.settle()
	commit := protocol.CommitPage(sceneRepository, head)

	b := s.phoneOf("olga", config.Operator)
	b.open("/runs?operation=preview")
	require.Equal(t, 3, strings.Count(b.text("tbody"), "Add the queues"))
	require.Equal(t, 3, strings.Count(b.text("tbody"), "request 1"))
	preview, failing := s.claim("app/dev"), s.claim("payments/dev")
	b.open(preview.page())
	preview.finish(step(change.Create, "queue"))
	b.await("#verdict", "Previewed: 1 create")
	require.Equal(t, "queue", b.text(".change strong"))
	failing.fail("the program is broken")
	added := s.claim("mail/dev")
	added.finish(step(change.Create, "relay"))

	t.Log("The commit's page leads to each preview that its viewer may see.")
	viewer := s.phoneOf("vera", config.Viewer, "app/*")
	viewer.open(commit)
	require.Positive(t, viewer.count("a[href='"+preview.page()+"']"))
	require.NotContains(t, viewer.text("main"), "payments")
	viewer.open(failing.page())
	require.Equal(t, "Not found", viewer.text("h1"))
	b.follow(".meta a")
	b.shoot("commit-of-a-request")
	b.follow("a[href='" + failing.page() + "']")
	require.Contains(t, b.text("#verdict"), "the program is broken")
	b.shoot("run-of-a-request")

	t.Log("Re-run previews again, and mends the pull request's check.")
	require.Contains(t, s.host.Described(head, pull.Context), "1 of 3 previews failed")
	b.follow("#rerun")
	require.Contains(t, b.text("[role=status]"), "The preview was asked for again")
	s.work()
	b.follow("[role=status] a")
	require.Equal(t, "succeeded failed succeeded", b.words("tbody .badge"))
	require.Contains(t, s.host.Described(head, pull.Context), "Previewed 3 stacks")

	t.Log("A stack that the pull request adds has no page to lead to.")
	b.open(added.page())
	require.Equal(t, "preview of the new stack mail/dev", b.words("h1 > :first-child"))
	require.Zero(t, b.count("h1 a"))
	require.Equal(t, http.StatusOK, b.follow("#rerun"))
	require.Contains(t, b.text("tbody"), "mail/dev")
	s.work()

	t.Log("A preview changes nothing of its stack, until the merge does.")
	require.Equal(t, "ok", b.states("payments/dev"))
	require.NotContains(t, b.text("#facts"), head[:7])
	merged := s.host.Merge(number)
	s.work()
	b.open("/stack?stack=payments/dev")
	require.Contains(t, b.text("#facts dd:first-of-type"), merged[:7])
	b.open(failing.page())
	require.Zero(t, b.count("#rerun"), "the pull request is closed")
}

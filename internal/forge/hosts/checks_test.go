package hosts_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/fakehost"
)

func TestCheckRuns(t *testing.T) {
	const name, run, next = "stackrun/app/dev", "1jb0c4e2k9gq7wzy", "1jb0c4e2k9hhhhhh"
	s := newSite(t, config.GitHub, true)
	heard := s.listen("s3")
	// post posts a commit status twice, and checks the state that follows and how many runs it took so far.
	post := func(n lifecycle.CommitStatus, state string, runs int) fakehost.Check {
		t.Helper()
		n.Commit, n.Context, n.Description = s.root, name, commitStatus(n.Status).Description
		for range 2 {
			require.NoError(t, s.PostStatus(t.Context(), repository, n))
		}
		check := s.fake.Checks(s.root)[0]
		require.Equal(t, state, check.Status+" "+check.Conclusion)
		require.Equal(t, runs, s.fake.CheckRuns())
		return check
	}
	requireHeard := func(want hook.Button) {
		t.Helper()
		want.Repository, want.User = repository, "ann"
		require.Equal(t, []any{want}, heard())
	}
	click := func(page fakehost.Check, label string, want hook.Button) {
		t.Helper()
		s.fake.Click(s.root, name, page.Buttons[label], "ann")
		requireHeard(want)
	}

	require.Empty(t, post(lifecycle.CommitStatus{Status: "pending", Run: run}, "queued ", 1).Buttons)
	stale := post(lifecycle.CommitStatus{Status: "pending", Run: run, Plan: 1}, "in_progress ", 1)
	fresh := post(lifecycle.CommitStatus{Status: "pending", Run: run, Plan: 2}, "in_progress ", 1)
	click(stale, "Approve", hook.Button{Verb: hook.Approve, Run: run, Plan: 1})
	click(fresh, "Reject", hook.Button{Verb: hook.Reject, Run: run, Plan: 2})
	require.Empty(t, post(lifecycle.CommitStatus{Status: "running", Run: run}, "in_progress ", 1).Buttons)

	failed := post(lifecycle.CommitStatus{Status: "failure", Run: run}, "completed failure", 1)
	require.Regexp(t, `^\? two lines é+… \(run `+run+`\)$`, failed.Title)
	click(failed, "Re-run", hook.Button{Verb: hook.Rerun, Run: run})
	s.fake.Rerequest(s.root, name, "ann")
	requireHeard(hook.Button{Verb: hook.Rerun, Run: run})

	post(lifecycle.CommitStatus{Status: "pending", Run: next}, "queued ", 2)
	post(lifecycle.CommitStatus{Status: "cancelled", Run: next}, "completed cancelled", 2)
	click(post(lifecycle.CommitStatus{Status: "success", Pull: 7}, "completed success", 3), "Re-run", hook.Button{Verb: hook.Rerun, Pull: 7})
	require.Empty(t, post(lifecycle.CommitStatus{Status: "skipped"}, "completed skipped", 4).Buttons)

	require.NoError(t, s.PostStatus(t.Context(), repository, lifecycle.CommitStatus{Commit: s.root, Context: "stackrun", Status: "success"}))
	require.Len(t, s.fake.Checks(s.root), 2)
	require.Empty(t, s.fake.Statuses())
}

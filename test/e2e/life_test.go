package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestRollbackAndResume(t *testing.T) {
	l, repo := project(t, "", "name: a")
	ship := func(code, word string) string {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, config: {word: "+word+"}"))
		repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '"+code+" ${word}'")+"config: {word: {type: string}}\n")
		defer l.Wait()
		return repo.Ship()
	}
	first := ship("old", "one")
	require.Contains(t, l.Try("stackrun", "rollback", app).Stderr, "deployed anything older")
	ship("new", "two")
	require.Contains(t, l.Run("stackrun", "rollback", app, "--yes").Stderr, `content: "new two" => "old one"`)
	require.Equal(t, []string{"old one"}, l.Cloud.Contents("a"))
	stack := l.Stacks()[app]
	require.Equal(t, []any{lifecycle.HealthPaused, first}, []any{stack.State, stack.Commit})

	commit := ship("newer", "three")
	require.Contains(t, l.Statuses("local/infra", commit)["stackrun/app/dev"].Description, "Pinned, not deployed")
	require.Contains(t, l.Try("stackrun", "run", app, "up").Stderr, "is pinned by rollback")
	require.Len(t, l.Runs(), 3)

	l.Stackrun("resume", app)
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"newer three"}, l.Cloud.Contents("a"))
	require.Equal(t, lifecycle.StatusSuccess, l.Statuses("local/infra", commit)["stackrun/app/dev"].State)
}

func TestRemoval(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app", "dir: base, onRemove: destroy", "dir: user, onRemove: destroy, dependsOn: base"))
	program(repo, "name: kept")
	repo.Write("base/Pulumi.yaml", harness.Program("base", "name: base, content: x"))
	repo.Write("user/Pulumi.yaml", refers("user", "base"))
	deployed := repo.Ship()
	l.Ended("user/dev", lifecycle.Succeeded)
	repo.Write("stackrun.yaml", "")
	repo.Ship()
	l.Wait()
	require.Len(t, l.Runs(), 3, "an empty file is no removal")

	repo.Git("rm", "-r", "--quiet", "base", "user")
	repo.Write("stackrun.yaml", "stacks: []")
	removal := repo.Commit()
	printed := repo.Push()
	t.Log(printed)
	run := l.Ended("user/dev", lifecycle.AwaitingApproval)
	require.Contains(t, printed, "so it is to be destroyed; follow with `stackrun logs -f "+run.ID)
	require.Regexp(t, `(?s)user/dev: destroy `+run.ID+` awaits approval.*1 stack did not run\n  app/dev: it is no longer listed`, watchIn(l, repo).exits(1))
	require.Equal(t, []any{lifecycle.Destroy, deployed}, []any{run.Operation, run.Commit})
	require.Contains(t, l.Ended("base/dev", lifecycle.Queued).Waiting, "user/dev depends on it, and has to be destroyed first")
	l.Stackrun("approve", run.ID)
	run = l.Ended("base/dev", lifecycle.AwaitingApproval)
	require.NotContains(t, l.Stacks(), "user/dev")

	l.Cloud.Release(".undeletable")
	l.Stackrun("approve", run.ID)
	l.Ended("base/dev", lifecycle.Failed)
	require.Equal(t, lifecycle.HealthFailed, l.Stacks()["base/dev"].State)
	require.Contains(t, l.Stackrun("explain", "base/dev"), "waits for `stackrun run base/dev destroy`")
	require.Contains(t, pulumi(l, repo).Run("pulumi", "stack", "ls", "--all").Stdout, "base/dev")

	l.Cloud.Remove(".undeletable")
	l.Stackrun("run", "base/dev", "destroy", "--yes")
	l.Stackrun("approve", l.Ended("base/dev", lifecycle.AwaitingApproval).ID)
	l.Ended("base/dev", lifecycle.Succeeded)
	watchIn(l, repo).exits(0)
	printed = l.Stackrun("deliveries", "local/infra", "--commit", removal[:7])
	t.Log(printed)
	require.Regexp(t, `it started 2 runs\n  `+removal[:7]+` A change (?s:.*)\(destroy \w+ succeeded\)`, printed)
	require.NotRegexp(t, "base|user", pulumi(l, repo).Run("pulumi", "stack", "ls", "--all").Stdout)
	require.Empty(t, append(l.Cloud.Contents("base"), l.Cloud.Contents("user")...))
	require.Len(t, l.Stacks(), 1)
	require.True(t, l.Stacks()[app].Removed)
	require.Len(t, l.Cloud.Contents("kept"), 1)
}

func TestMovesAndRenames(t *testing.T) {
	l, repo := project(t, "onRemove: destroy", "name: a, content: one")
	settle := func(entry string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings("onRemove: destroy, "+entry))
		repo.Ship()
		l.Wait()
	}
	settle("dir: app")
	repo.Git("mv", "app", "moved")
	settle("dir: moved")
	require.Equal(t, change.Counts{Same: 2}, l.Ended(app, lifecycle.Succeeded).Changes)

	repo.Write("moved/Pulumi.yaml", harness.Program("web", "name: a, content: one"))
	settle("dir: moved")
	message := l.Ended("web/dev", lifecycle.Failed).Error
	require.Contains(t, message, "web/dev seems to be app/dev renamed")
	require.Contains(t, message, `each config key that starts with "app:" to start with "web:"`)
	require.Contains(t, l.Stackrun("explain", app), "seems to have been renamed to web/dev")

	// The command is taken from the message.
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a"))
	pulumi(l, repo).Run("sh", "-c", strings.Split(message, "`")[1])
	l.Stackrun("run", "web/dev", "up", "--wait")

	settle("dir: moved, name: site")
	l.Ended("site", lifecycle.Succeeded)
	require.NotContains(t, l.Stacks(), "web/dev", "another name for the same state is no removal")
	require.Equal(t, "begin create a\nend create a\n", l.Cloud.Journal())
}

func TestOptionsOfARun(t *testing.T) {
	l, repo := project(t, "continueOnError: true, parallel: 1, retries: 1, retryBackoff: 1s", "name: a, fail: no quota", "name: b, content: one", "name: c, content: one")
	repo.Ship()
	run := l.Ended(app, lifecycle.Failed)
	require.Contains(t, l.Stackrun("show", run.ID), "gets retry 1 of 1")
	require.Equal(t, 2, strings.Count(l.Stackrun("logs", run.ID), "stackrun: pulumi up"))
	require.Len(t, append(l.Cloud.Contents("b"), l.Cloud.Contents("c")...), 2)
	require.Equal(t, 1, strings.Count(l.Try("stackrun", "run", app, "up", "--wait", "--retries", "0").Stdout, "stackrun: pulumi up"))

	require.Equal(t, 1, l.Try("stackrun", "run", app, "up", "--wait", "--retries", "0", "--expect-no-changes").Code)
	status, answer := postAsAdmin(l, "/runs/"+l.Runs()[0].ID+"/rerun", "")
	require.Equal(t, http.StatusOK, status, answer)
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "no changes were expected")
	status, answer = postAsAdmin(l, "/runs", `{"stack": "app/dev", "operation": "destroy", "options": {"expectNoChanges": true}}`)
	require.Equal(t, http.StatusConflict, status, answer)
	require.Contains(t, answer, "is only for preview and up")
	require.Equal(t, 2, l.Try("stackrun", "run", app, "refresh", "--continue-on-error").Code)

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, expectNoChanges: true"))
	program(repo, "name: a", "name: b, content: two", "name: c, content: two")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "no changes were expected")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	repo.Ship()

	old := l.Cloud.Paths("b")
	require.Contains(t, l.Stackrun("run", app, "up", "--wait", "--target", "**::file1", "--replace", urn("file1"), "--verbosity", "5"), "Registering resource")
	require.NotEqual(t, old, l.Cloud.Paths("b"))
	require.Contains(t, l.Stackrun("show", l.Runs()[0].ID), "--target **::file1 --replace "+urn("file1")+" --verbosity=5")
	require.Equal(t, []string{"two", "one"}, append(l.Cloud.Contents("b"), l.Cloud.Contents("c")...))
	require.Equal(t, lifecycle.HealthFailed, l.Stacks()[app].State, "a part is not the whole")

	program(repo, "name: a, content: '${missing}'")
	repo.Ship()
	l.Wait()
	require.Contains(t, l.Try("stackrun", "run", app, "refresh", "--wait", "--run-program").Stdout, `"missing" not found`)
}

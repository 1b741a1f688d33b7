package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestPushDeploys(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one", "name: b", "name: c")
	repo.Write("README.md", "hello")
	first := repo.Commit()
	printed := repo.Push()

	run := l.Ended(app, lifecycle.Succeeded)
	require.Contains(t, printed, "stackrun logs -f "+run.ID)
	require.Equal(t, first, run.Commit)
	require.Equal(t, change.Counts{Create: 4, Root: change.Create}, run.Changes)
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))
	require.Equal(t, "one\n", pulumi(l, repo).Run("pulumi", "stack", "output", "content", "--stack", "dev").Stdout)
	require.JSONEq(t, `{"content": "one"}`, l.Stackrun("outputs", app))
	require.Contains(t, l.Stackrun("logs", run.ID), "testcloud:index:File file0 created")
	require.NotContains(t, l.Stackrun("logs", run.ID), "Permalink")
	require.Equal(t, lifecycle.StatusSuccess, l.Statuses("local/infra", first)["stackrun/app/dev"].State)
	salt := export(t, l, repo).Deployment.Secrets.State.Salt

	program(repo, "name: a, content: two", "name: renamed")
	second := repo.Ship()
	run = l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, change.Counts{Update: 1, Replace: 1, Delete: 1, Same: 1}, run.Changes)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))
	require.Empty(t, l.Cloud.Contents("c"))
	require.Regexp(t, `(?s)- delete file2.*± replace file1.*~ update file0.*content: "one" => "two"`, l.Stackrun("show", run.ID))
	require.Equal(t, salt, requireSettled(t, l, repo).Deployment.Secrets.State.Salt, "each checkout must find the stack's salt")

	repo.Write("README.md", "hello again")
	third := repo.Commit()
	require.Contains(t, repo.Push(), "no stack needs a run")
	l.Wait()
	require.Len(t, l.Runs(), 2)
	require.Contains(t, l.Stackrun("explain", app),
		fmt.Sprintf("Commit %s did not run it: nothing that the stack watches changed since %s", third[:7], second[:7]))
	stack := l.Stacks()[app]
	require.Equal(t, lifecycle.HealthOK, stack.State)
	require.Equal(t, second, stack.Commit)
}

func TestMonorepoRunsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("mono")
	write := func(i int, content string) {
		name := fmt.Sprintf("s%02d", i)
		repo.Write("stacks/"+name+"/Pulumi.yaml", harness.Program(name, fmt.Sprintf("name: %s, content: %s", name, content)))
	}
	var entries []string
	for i := range 20 {
		write(i, "v0")
		entries = append(entries, fmt.Sprintf("dir: stacks/s%02d", i))
	}
	entries[19] += `, watch: ["lib/**"]`
	repo.Write("stackrun.yaml", l.Cloud.Settings(entries...))
	repo.Write("stacks/s04/data.txt", "data")

	seen := 0
	// ran waits, and returns the stacks of the runs since it was last called.
	ran := func() (stacks []string) {
		t.Helper()
		l.Wait()
		runs := l.Runs()
		for _, run := range runs[:len(runs)-seen] {
			require.Equal(t, lifecycle.Succeeded, run.State, run.Error)
			require.Equal(t, repo.Head(), run.Commit)
			stacks = append(stacks, run.Stack)
		}
		seen = len(runs)
		return stacks
	}
	repo.Ship()
	require.Len(t, ran(), 20)

	// Hosts list as few as five commits, so the touches are among the first.
	for i := range 30 {
		switch i {
		case 0:
			write(3, "v1")
		case 1:
			repo.Write("lib/shared.txt", "shared")
		case 2:
			write(7, "undone later")
		case 17:
			write(7, "v0")
		default:
			repo.Write("docs/notes.md", fmt.Sprint(i))
		}
		repo.Commit()
	}
	repo.Push()
	require.ElementsMatch(t, []string{"s03/dev", "s19/dev"}, ran())
	require.Equal(t, []string{"v1"}, l.Cloud.Contents("s03"))

	repo.Git("mv", "stacks/s04/data.txt", "stacks/s05/data.txt")
	repo.Ship()
	require.ElementsMatch(t, []string{"s04/dev", "s05/dev"}, ran())

	write(3, "v2")
	repo.Ship()
	require.Equal(t, []string{"s03/dev"}, ran())
	repo.Git("reset", "--hard", "HEAD~")
	write(8, "forced")
	repo.Commit()
	repo.Push("--force", "HEAD")
	require.ElementsMatch(t, []string{"s03/dev", "s08/dev"}, ran())
	require.Equal(t, []string{"v1"}, l.Cloud.Contents("s03"))
	require.Equal(t, []string{"forced"}, l.Cloud.Contents("s08"))

	repo.Git("revert", "--no-edit", "HEAD")
	repo.Push()
	require.Equal(t, []string{"s08/dev"}, ran())
	require.Equal(t, []string{"v0"}, l.Cloud.Contents("s08"))
}

func TestRepeatedAndLateDeliveriesChangeNothing(t *testing.T) {
	l, repo := project(t, "", "name: a, content: old")
	deliver := func(ref, commit, secret string) int {
		body := fmt.Appendf(nil, `{"ref": %q, "after": %q, "head_commit": {"id": %[2]q}, "repository": {"full_name": "local/infra"}}`, ref, commit)
		status, _ := harness.Request(t, http.MethodPost, l.Info.WebhookURL, body,
			"X-GitHub-Event", "push", "X-GitHub-Delivery", "delivery-"+commit, "X-Hub-Signature-256", hook.Sign(secret, body))
		return status
	}
	old := repo.Ship()
	for range 5 {
		require.Equal(t, http.StatusAccepted, deliver("refs/heads/main", old, l.Info.WebhookSecret))
	}
	l.Ended(app, lifecycle.Succeeded)
	require.Len(t, l.Runs(), 1)

	program(repo, "name: a, content: new")
	head := repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, http.StatusAccepted, deliver("refs/heads/main", old, l.Info.WebhookSecret))
	require.Equal(t, http.StatusUnauthorized, deliver("refs/heads/main", old, "wrong"))

	repo.Git("switch", "--create", "experiment")
	program(repo, "name: a, content: unwatched")
	require.Equal(t, http.StatusAccepted, deliver("refs/heads/experiment", repo.Ship(), l.Info.WebhookSecret))
	l.Wait()
	require.Len(t, l.Runs(), 2)
	require.Equal(t, head, l.Stacks()[app].Commit)
	require.Equal(t, []string{"new"}, l.Cloud.Contents("a"))
}

func TestPushesDuringAnApplyAreFolded(t *testing.T) {
	l, repo := project(t, "", "name: a, content: v0, waitFor: go")
	commits := []string{repo.Ship()}
	l.Cloud.Await("begin create a")
	for i := 1; i <= 10; i++ {
		program(repo, fmt.Sprintf("name: a, content: v%d", i))
		commits = append(commits, repo.Ship())
	}
	require.Contains(t, l.Stackrun("explain", app), "is using the stack")
	require.Equal(t, 1, l.Try("stackrun", "wait", "--timeout", "0s").Code)

	l.Cloud.Release("go")
	require.Equal(t, commits[10], l.Ended(app, lifecycle.Succeeded).Commit)
	require.Equal(t, []string{"v10"}, l.Cloud.Contents("a"))
	require.Equal(t, "begin create a\nend create a\nbegin update a\nend update a\n", l.Cloud.Journal())
	states := map[lifecycle.RunState]int{}
	for _, run := range l.Runs() {
		states[run.State]++
	}
	require.Equal(t, map[lifecycle.RunState]int{lifecycle.Succeeded: 2, lifecycle.Superseded: 9}, states)
	for _, commit := range commits[1:10] {
		require.Equal(t, lifecycle.StatusSkipped, l.Statuses("local/infra", commit)["stackrun/app/dev"].State)
	}
}

func TestBrokenSettingsLeaveTheLastGoodOnesInForce(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	good := l.Cloud.Settings("dir: ./app/")
	repo.Write("stackrun.yaml", "\uFEFF"+strings.ReplaceAll(good, "\n", "\r\n"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	require.NoError(t, os.Symlink("../..", filepath.Join(repo.Dir, "out")))
	for _, c := range []struct{ settings, problem string }{
		{l.Cloud.Settings("dir: app, brnch: main"), `stackrun.yaml:5: unknown key "brnch"; did you mean "branch"?`},
		{"", "stackrun.yaml:1: the file is empty"},
		{"version: 1\nstacks:\n", "stackrun.yaml:1: no stacks are listed"},
		{l.Cloud.Settings("dir: out"), `stackrun.yaml:5: dir "out" leaves the repository through the symlink "out"`},
		{l.Cloud.Settings("dir: ap"), `stackrun.yaml:5: no Pulumi.yaml in dir "ap"; did you mean "app"?`},
		{l.Cloud.Settings("dir: app", "dir: app, stack: organization/dev"), "stackrun.yaml:6: stack app/dev is already listed on line 5"},
		{l.Cloud.Settings("dir: app, profile: deflt"), `stackrun.yaml:5: unknown profile "deflt"; did you mean "default"?`},
		{l.Cloud.Settings(`dir: app, backend: "s3://AKIA:hunter2@bucket"`), "stackrun.yaml:5: backend holds a literal credential"},
	} {
		repo.Write("stackrun.yaml", c.settings)
		commit := repo.Commit()
		printed := repo.Push()
		l.Wait()
		status := l.Statuses("local/infra", commit)["stackrun"]
		require.Equal(t, lifecycle.StatusFailure, status.State)
		require.Contains(t, status.Description, c.problem)
		require.Contains(t, printed, c.problem)
		require.Contains(t, l.Stackrun("explain", app), c.problem)
		require.NotContains(t, status.Description+printed, "hunter2")
		require.False(t, l.Stacks()[app].Removed)
	}
	require.Len(t, l.Runs(), 1)

	repo.Git("rm", "--quiet", "stackrun.yaml")
	program(repo, "name: a, content: two")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"), "the env of the last good settings still leads to the cloud")

	repo.Write("stackrun.yaml", "version: 1\nstacks: []\n")
	commit := repo.Ship()
	l.Wait()
	require.Equal(t, lifecycle.StatusSuccess, l.Statuses("local/infra", commit)["stackrun"].State)
	require.True(t, l.Stacks()[app].Removed)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))
}

func TestBranchesTagsAndPinnedCommits(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	version := func(content string) string {
		program(repo, `name: "${pulumi.stack}", content: `+content)
		return repo.Commit()
	}
	pinned := version("pinned")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: app, stack: staging, branch: staging", `dir: app, stack: prod, tag: "v*"`, "dir: app, stack: frozen, commit: "+pinned))
	version("nine")
	repo.Push()
	l.Ended("app/frozen", lifecycle.Succeeded)
	require.Equal(t, []string{"pinned"}, l.Cloud.Contents("frozen"))
	require.Contains(t, l.Stackrun("explain", "app/staging"), "branch staging does not exist")
	require.Contains(t, l.Stackrun("explain", "app/prod"), "no tag with a version number matches v*")

	repo.Git("tag", "v1.9.0")
	ten := version("ten")
	repo.Git("tag", "--annotate", "--message", "Ten", "v1.10.0")
	version("staging")
	repo.Push("--tags", "HEAD:staging")
	require.Equal(t, ten, l.Ended("app/prod", lifecycle.Succeeded).Commit)
	require.Equal(t, []string{"staging"}, l.Cloud.Contents("staging"))

	repo.Push(":v1.10.0")
	l.Wait()
	require.Contains(t, l.Stackrun("explain", "app/prod"), "tag v1.10.0 was deleted, which rolls nothing back")
	require.Equal(t, []string{"ten"}, l.Cloud.Contents("prod"))
	require.Len(t, l.Runs(), 3)
}

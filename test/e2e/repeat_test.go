package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// postAsAdmin calls the API as the instance's admin.
func postAsAdmin(l *harness.Local, path, body string) (status int, answer string) {
	l.T.Helper()
	return harness.Request(l.T, http.MethodPost, l.Info.URL+"/api/v1"+path, []byte(body),
		"Authorization", "Bearer "+l.Info.Token, "Content-Type", "application/json")
}

// onlyOnce returns a hook that does something the first time that it runs after a file has been released.
func onlyOnce(l *harness.Local, file, command string) string {
	return fmt.Sprintf("'if rm %s; then %s; fi'", filepath.Join(l.Cloud.Dir, file), command)
}

func TestAForcePushStrandsNothing(t *testing.T) {
	l, repo := project(t, "approval: always", "name: a, content: one")
	// forcePush replaces the branch, and has the host forget what is no longer on it.
	forcePush := func() string {
		repo.Push("--force", "HEAD:main")
		l.Wait()
		harness.Shell{T: t, Dir: filepath.Join(l.Data, "git", "infra.git"), Env: l.Env}.Run("git", "-c", "gc.reflogExpireUnreachable=now", "gc", "--quiet", "--prune=now")
		return repo.Head()
	}
	reword := func(message string) string {
		repo.Git("commit", "--quiet", "--amend", "--message", message)
		return forcePush()
	}
	repo.Ship()
	first := l.Ended(app, lifecycle.AwaitingApproval)
	one := reword("one")
	l.Stackrun("approve", first.ID)
	first = l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []any{one, 1}, []any{first.Commit, first.Plan}, "the approval stays valid")

	one = reword("one again")
	program(repo, "name: a, content: two")
	repo.Ship()
	second := l.Ended(app, lifecycle.AwaitingApproval)
	l.Stackrun("run", app, "drift", "--wait")
	require.Equal(t, one, l.Runs()[0].Commit, "the head has other files")
	l.Stackrun("approve", second.ID)
	l.Wait()
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))

	squashed := repo.Git("commit-tree", "HEAD^{tree}", "-m", "all in one")
	repo.Git("reset", "--quiet", "--hard", squashed)
	forcePush()
	require.Equal(t, 1, l.Try("stackrun", "rollback", app, "--yes").Code)
	message := l.Ended(app, lifecycle.Failed).Error
	require.Contains(t, message, "no longer has commit "+first.Commit[:7])
	commands := regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(message, -1)
	repo.Run("sh", "-c", commands[0][1])
	l.Stackrun(append(strings.Fields(commands[1][1])[1:], "--yes")...)
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))
}

func TestARunReportsAllThatItsAttemptsChanged(t *testing.T) {
	l, repo := project(t, "", "name: kept, content: first", "name: gone")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, retries: 1, retryBackoff: 1s, hooks: {afterApply: "+onlyOnce(l, "trip", "exit 1")+"}"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	requireReported := func(commit string, counts change.Counts, resources ...string) {
		t.Helper()
		l.Wait()
		status := l.Statuses("local/infra", commit)["stackrun/app/dev"]
		run := l.Show(status.Run)
		require.Equal(t, []any{lifecycle.Succeeded, counts}, []any{run.State, run.Changes}, run.Error)
		var listed []string
		for _, resource := range run.Diff.Resources {
			listed = append(listed, string(resource.Op)+" "+resource.Name())
		}
		require.Equal(t, resources, listed)
		require.Equal(t, "Deployed: "+counts.String(), status.Description)
	}

	l.Cloud.Release("trip")
	repo.Write("app/Pulumi.yaml", strings.Replace(harness.Program("app", "name: kept, content: first", "name: made"), "file1", "other", 1))
	commit := repo.Ship()
	requireReported(commit, change.Counts{Create: 1, Delete: 1, Same: 2}, "delete file1", "create other")

	// The runner is killed after one update and one create, during a second create.
	program(repo, "name: kept, content: second", `name: early, content: "${file0.content}"`, `name: late, waitFor: go, content: "${file1.id}"`)
	commit = repo.Ship()
	l.Cloud.Await("begin create late")
	crash(t, l, everything)
	l.Ended(app, lifecycle.Queued)
	outputs := l.Try("stackrun", "outputs", app)
	require.Equal(t, []any{2, ""}, []any{outputs.Code, outputs.Stdout}, "the crashed run may have changed them")

	l.Cloud.Release("go")
	l.Stackrun("recover", app, "--forget", urn("file2"))
	requireReported(commit, change.Counts{Create: 2, Update: 1, Delete: 1, Same: 1}, "delete other", "update file0", "create file1", "create file2")
	require.JSONEq(t, `{"content": "second"}`, l.Stackrun("outputs", app))
}

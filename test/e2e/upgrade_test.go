package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// busyClock keeps the fixture's plans from expiring, and its schedule from coming due.
const busyClock = "--clock=2030-01-01T12:00:00Z"

const busySettings = `
defaults: {compress: false, config: {password: {secret: password}}}
stacks:
  - {dir: saved, approval: destructive, retries: 1, hooks: {afterInstall: "true"}, schedules: [{schedule: "0 0 1 6 *", operation: refresh}]}
  - {dir: compared, approval: destructive, plan: compare, policy: {neverDelete: ["*::none"]}}
  - {dir: pinned}
  - {dir: tagged, tag: "v*"}
  - {dir: web, stack: staging}
  - {dir: web, stack: prod, promoteFrom: staging, approval: always}
`

// stashes returns a program with a note and a secret, and with any further resources.
func stashes(project, note, more string) string {
	return "name: " + project + "\nruntime: yaml\nconfig: {password: {type: string, secret: true}}\nresources:\n" +
		"  note: {type: pulumi:index:Stash, properties: {input: " + note + "}}\n" +
		"  hidden: {type: pulumi:index:Stash, properties: {input: '${password}'}}\n" + more + "outputs: {note: '${note.input}'}\n"
}

// TestWriteBusyFixture leaves a folder in the middle of things: with plans that await
// approval, a pin, a prerelease, a promotion and a library that no stack watches.
func TestWriteBusyFixture(t *testing.T) {
	if *fixture == "" {
		t.Skip("only a new format needs a new fixture")
	}
	l := harness.StartLocal(t, busyClock)
	repo := l.Repo("infra")
	l.SetSecret("password", "fixture-password")
	repo.Write("stackrun.yaml", busySettings)
	for _, project := range []string{"saved", "compared", "pinned", "tagged", "web"} {
		repo.Write(project+"/Pulumi.yaml", stashes(project, "one", "  kept: {type: pulumi:index:Stash, properties: {input: a}, options: {retainOnDelete: true}}\n"))
	}
	repo.Write("web/package.json", `{"name": "web", "dependencies": {"naming": "file:../naming"}}`)
	repo.Write("naming/package.json", `{"name": "naming", "version": "1.0.0"}`)
	repo.Commit()
	repo.Git("tag", "v1.0.0")
	repo.Push("HEAD", "--tags")
	first := l.Ended("pinned/dev", lifecycle.Succeeded)

	repo.Write("tagged/Pulumi.yaml", stashes("tagged", "candidate", ""))
	repo.Write("pinned/Pulumi.yaml", stashes("pinned", "bad", ""))
	repo.Commit()
	repo.Git("tag", "v1.1.0-rc.1")
	repo.Push("HEAD", "--tags")
	l.Wait()
	l.Stackrun("rollback", "pinned/dev", first.ID, "--yes")
	l.Wait()
	withoutBuildPaths(t, l)

	repo.Write("saved/Pulumi.yaml", stashes("saved", "two", ""))
	repo.Write("compared/Pulumi.yaml", stashes("compared", "two", ""))
	repo.Ship()
	for _, stack := range []string{"saved/dev", "compared/dev", "web/prod"} {
		l.Ended(stack, lifecycle.AwaitingApproval)
	}
	saveFixture(t, l)
}

func TestAnUpgradeRunsNothingAndVoidsNoApproval(t *testing.T) {
	l := openFixture(t, "format-1-busy.tar.gz", busyClock)
	before := l.Runs()
	repo := l.Repo("infra")
	repo.Git("pull", "--quiet", "origin", "main")
	stored := l.Stackrun("deliveries")
	t.Log(stored)
	require.Regexp(t, `it started 2 runs and joined 1 older run\n  `+repo.Head()[:7]+` A change (?s:.*)saved/dev: watched files changed \(up \w+ waits`, stored)
	require.Regexp(t, `(?s)saved/dev: up \w+ awaits approval.*tagged/dev: it follows tag`, watchIn(l, repo).exits(1))
	repo.Write("README.md", "unwatched")
	repo.Ship()
	l.Wait()
	after := l.Runs()
	require.Len(t, after, 11, "the runs that the fixture has")
	for i, run := range before {
		require.Equal(t, run.State, after[i].State, run.Stack)
	}
	require.Contains(t, l.Stackrun("outputs", "tagged/dev"), "candidate")
	require.Contains(t, l.Stackrun("explain", "pinned/dev"), "pinned by rollback")

	waiting := map[string]string{}
	for _, stack := range []string{"saved/dev", "compared/dev", "web/prod"} {
		waiting[stack] = l.Ended(stack, lifecycle.AwaitingApproval).ID
	}
	for _, id := range waiting {
		l.Stackrun("approve", id)
	}
	for stack, id := range waiting {
		require.Equal(t, id, l.Ended(stack, lifecycle.Succeeded).ID)
	}
	require.Contains(t, l.Stackrun("logs", waiting["saved/dev"]), "so that plan is applied")
	require.Equal(t, change.Counts{Update: 1, Delete: 1, Retained: 1, Same: 2}, l.Runs("compared/dev")[0].Changes)

	repo.Write("naming/index.js", "")
	commit := repo.Ship()
	require.Equal(t, commit, l.Ended("web/staging", lifecycle.Succeeded).Commit, "the library counts from now on")
}

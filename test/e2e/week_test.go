package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestATeamsWeek(t *testing.T) {
	const prod = "app/prod"
	l, in := startNotified(t, "frozen, thawed, unpromoted", "profiles: {default: {branches: [main, hotfix]}}")
	repo := l.Repo("infra")
	shared := "dir: app, inputs: {image: 'v[0-9]+'}, config: {image: v0, password: {secret: db}}"
	repo.Write("stackrun.yaml", l.Cloud.Settings(shared, shared+", stack: prod, promoteFrom: dev, approval: always"))
	commit := func(code string) string {
		repo.Write("app/Pulumi.yaml", harness.Program("app", "name: '${pulumi.stack}', content: '"+code+" ${image} ${password}'")+
			"config: {image: {type: string}, password: {type: string, secret: true}}\n")
		repo.Git("add", "--all")
		repo.Git("commit", "--quiet", "--message", "Ship "+code)
		repo.Push()
		return repo.Head()
	}
	live := func(inDev, inProd string) {
		t.Helper()
		l.Wait()
		require.Equal(t, []string{inDev, inProd}, append(l.Cloud.Contents("dev"), l.Cloud.Contents("prod")...))
	}
	approve := func() string {
		t.Helper()
		return l.Run("stackrun", "approve", prod, "--yes", "--wait").Stderr
	}
	l.SetSecret("db", "first-password")
	good := commit("good")
	l.Wait()
	approve()

	// A build sets an image in dev, with a token that can do nothing else, and it is promoted.
	build := l.CLI
	token := harness.Decode[protocol.CreatedToken](t, l.Stackrun("token", "create", "--person", "build", "--role", "releaser", "--stacks", app, "--json"))
	build.Env = append(slices.Clone(l.Env), "STACKRUN_TOKEN="+token.Secret)
	build.Stackrun("set", app, "image=v1", "--wait")
	live("good v1 first-password", "good v0 first-password")
	require.Contains(t, approve(), "image=v1")
	live("good v1 first-password", "good v1 first-password")

	// Bad code and its image go out together, and prod is frozen.
	commit("bad")
	build.Stackrun("set", app, "image=v2", "--wait")
	l.Wait()
	approve()
	live("bad v2 first-password", "bad v2 first-password")
	l.Stackrun("freeze", "*/prod", "--reason", "checkout is down")
	later := commit("later")
	live("later v2 first-password", "bad v2 first-password")
	require.Contains(t, l.Statuses("local/infra", later)["stackrun/app/prod"].Description, "froze */prod: checkout is down")

	l.Stackrun("rollback", prod, "--yes")
	live("later v2 first-password", "good v1 first-password")

	// The fix goes out alone. Without an emergency it waits for the thaw.
	repo.Git("checkout", "--quiet", "-b", "hotfix", good)
	fix := commit("fixed")
	l.Stackrun("run", prod, "up", "--commit", "hotfix")
	held := l.Ended(prod, lifecycle.Queued)
	require.Contains(t, held.Waiting, "froze")
	l.Stackrun("cancel", held.ID)
	l.Stackrun("run", prod, "up", "--commit", fix[:8], "--emergency", "--reason", "the real fix")
	l.Wait()
	require.Regexp(t, "(?s)1 commit that app/dev has not deployed.*"+fix[:7]+" +Ship fixed", approve())
	live("later v2 first-password", "fixed v1 first-password")

	// A secret is rotated, and each stack keeps its code.
	l.SetSecret("db", "second-password")
	require.Equal(t, []string{"db"}, l.Stacks()[prod].StaleSecrets)
	require.Contains(t, l.Stackrun("explain", prod), "an old version of db")
	require.Regexp(t, `db .* app/prod .*\(old`, l.Stackrun("secret", "list"))
	require.Contains(t, l.Try("stackrun", "secret", "rm", "db").Stderr, "is used by app/dev, app/prod")
	l.Stackrun("redeploy", "--stale", "--emergency", "--reason", "it leaked")
	live("later v2 second-password", "fixed v1 first-password")
	approve()
	live("later v2 second-password", "fixed v1 second-password")
	require.Empty(t, l.Stacks()[prod].StaleSecrets)

	// The thaw leaves the pin, which took the place of a rollback's and so waits for a person.
	repo.Git("checkout", "--quiet", "main")
	repo.Git("merge", "--quiet", "--no-edit", "--strategy", "ours", "hotfix")
	commit("mended")
	require.Contains(t, l.Stackrun("thaw", "*/prod"), "Nothing is waiting to deploy")
	live("mended v2 second-password", "fixed v1 second-password")
	require.Contains(t, l.Stackrun("unpin", prod), "deploys commit "+repo.Head()[:7]+" with image=v2")
	approve()
	live("mended v2 second-password", "mended v2 second-password")

	var actions []string
	for _, act := range harness.Decode[[]lifecycle.Act](t, l.Stackrun("audit", "--json", "--limit", "200")) {
		actions = append(actions, act.Action)
	}
	require.Subset(t, actions, []string{"set", "promote", "freeze", "hotfix", "unpromoted", "emergency", "set secret", "thaw", "unpin"})
	for _, text := range []string{"*/prod: frozen by", "has UNPROMOTED changes", "*/prod: thawed by"} {
		harness.Eventually(t, "Slack has heard "+text, func() bool { return strings.Contains(strings.Join(in.read("/slack"), "\n"), text) })
	}
}

func TestADeleteAfterAnOutsideChangeWaitsForApproval(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app", "dir: db"))
	repo.Write("db/Pulumi.yaml", harness.Program("db", "name: b", "name: moved"))
	repo.Ship()
	l.Wait()
	// No run and no session sees this.
	pulumi(l, repo).Run("pulumi", "state", "move", "--source", "organization/db/dev", "--dest", "organization/app/dev", "--yes", "urn:pulumi:dev::db::testcloud:index:File::file1")

	program(repo, "name: a, content: two")
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, run.Waiting, "the state was changed outside stackrun")
	l.Stackrun("reject", run.ID)
	require.Contains(t, l.Stackrun("explain", app), "Its state was changed outside stackrun")
	require.Len(t, l.Cloud.Paths("moved"), 1)

	program(repo, "name: a, content: two", "name: moved")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.NotContains(t, l.Stackrun("explain", app), "outside")
	require.NotContains(t, l.Cloud.Journal(), "delete")
}

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

// watcher runs `stackrun watch` in a checkout.
type watcher struct{ harness.Shell }

func watchIn(l *harness.Local, repo *harness.Repo) watcher {
	return watcher{harness.Shell{T: l.T, Dir: repo.Dir, Env: l.Env}}
}

// A later --timeout takes the place of this one.
var watchCommand = []string{"watch", "--timeout", harness.Patience.String()}

// exits watches until the end, which has to come with a code, and returns all that was printed.
func (w watcher) exits(code int, args ...string) string {
	w.T.Helper()
	result := w.Try("stackrun", append(watchCommand, args...)...)
	require.Equal(w.T, code, result.Code, result)
	require.NotContains(w.T, result.String(), "\x1b")
	w.T.Log(result)
	return result.Stdout + result.Stderr
}

// until starts watching, and returns once something has been printed.
func (w watcher) until(text string, args ...string) *harness.Process {
	w.T.Helper()
	cmd := exec.Command("stackrun", append(watchCommand, args...)...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	process := harness.Start(w.T, cmd)
	process.Await("watch says "+text, func() bool { return strings.Contains(process.Output(), text) })
	return process
}

func TestWatchTellsWhatCameOfEachPush(t *testing.T) {
	l, repo := project(t, "", "name: a, waitFor: go")
	w := watchIn(l, repo)
	first := repo.Commit()
	require.Contains(t, w.exits(2), "nothing has been pushed")

	repo.Push()
	require.Contains(t, w.exits(1, "--timeout", "1s"), "was not done within --timeout")
	watching := w.until("is running")
	l.Process.Signal(syscall.SIGTERM)
	l.Cloud.Release("go")
	l.Process.Wait()
	watching.Await("it misses stackrun", func() bool { return strings.Contains(watching.Output(), "cannot reach") })
	l.Start()
	require.Zero(t, watching.Wait())
	require.Regexp(t, `(?s)app/dev: up \w+ succeeded: .*Commit `+first[:7]+` succeeded`, watching.Output())
	lines := strings.Split(watching.Output(), "\n")
	require.Equal(t, lines, slices.Compact(slices.Clone(lines)), "a line for each change, and no more")

	repo.Write("README.md", "words")
	skipped := repo.Commit()
	require.Contains(t, w.exits(2), "commit "+skipped[:7]+" has not been pushed")
	later := repo.Ship()
	require.Regexp(t, `starts nothing:\n  app/dev: nothing that the stack watches changed`, w.exits(0))
	require.Contains(t, w.exits(0, "HEAD~"), "the later commit "+later[:7]+" has overtaken")

	program(repo, "name: a, fail: no quota")
	failed := repo.Ship()
	require.Regexp(t, `(?s)\) failed\n.*no quota.*stackrun logs`, w.exits(1))
	repo.Ship()
	require.Regexp(t, `(?s)no quota.*That was at commit `+failed[:7]+`.*stackrun run app/dev up`, w.exits(1))

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, brnch: main, stak: x"))
	repo.Ship()
	require.Regexp(t, `(?s)unknown key "brnch".*unknown key "stak"`, w.exits(1))

	repo.Git("remote", "remove", "origin")
	require.Contains(t, w.exits(0, first[:10]), "of local/infra", "a checkout that was pushed by URL is known by its commits")
	require.Contains(t, w.exits(2, "no-such-branch"), `no commit "no-such-branch"`)
	w.Dir = t.TempDir()
	require.Contains(t, w.exits(2, first), "name one with --repo")
	require.Contains(t, w.exits(2, first, "--repo", "infra"), `did you mean "local/infra"?`)
	result := w.Try("stackrun", "watch", failed, "--repo", "Local/Infra", "--json")
	outcome := harness.Decode[struct {
		Commit, Result string
		Runs           []protocol.Run
	}](t, result.Stdout)
	require.Equal(t, []string{failed, "failed"}, []string{outcome.Commit, outcome.Result})
	require.Contains(t, outcome.Runs[0].Error, "no quota")
	require.Equal(t, 1, result.Code)
}

func TestWatchThroughHoldsAndASupersededRun(t *testing.T) {
	l, repo := project(t, `approval: always, windows: [{schedule: "0 9 * * 1-5", duration: 8h}]`, "name: a, content: one")
	travel(t, l, "2030-01-05T12:00:00Z")
	w := watchIn(l, repo)
	first := repo.Ship()
	require.Regexp(t, `(?s)window opens at 2030-01-07 09:00 UTC.*--keep-waiting`, w.exits(1))

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: always"))
	program(repo, "name: a, content: two")
	repo.Ship()
	printed := w.exits(1)
	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, printed, "`stackrun approve "+run.ID)

	watching := w.until("awaits approval", first, "--keep-waiting")
	l.Stackrun("approve", run.ID)
	require.Zero(t, watching.Wait())
	require.Contains(t, watching.Output(), "took its place; following run "+run.ID)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))

	program(repo, "name: a, content: three")
	repo.Ship()
	l.Stackrun("reject", l.Ended(app, lifecycle.AwaitingApproval).ID)
	require.Contains(t, w.exits(1), ") was rejected")
}

func TestWatchFollowsRunsDownstream(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo, other := l.Repo("infra"), l.Repo("shop")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: base"))
	repo.Write("base/Pulumi.yaml", harness.Program("base", "name: base, content: x, waitFor: go"))
	first := repo.Ship()
	other.Write("stackrun.yaml", l.Cloud.Settings("dependsOn: [base/dev], hooks: {beforeApply: "+onlyOnce(l, "crash", "kill -9 $PPID")+"}"))
	other.Write("Pulumi.yaml", refers("tip", "base"))
	other.Ship()
	behind := watchIn(l, other).until("it depends on base/dev")
	l.Cloud.Release("go")
	require.Zero(t, behind.Wait(), "a run that waits for another's is not given up on")

	repo.Write("base/Pulumi.yaml", harness.Program("base", "name: base, content: y"))
	l.Cloud.Release("crash")
	repo.Ship()
	require.Regexp(t, `(?s)tip/dev: up \w+ crashed: .*following run .*tip/dev: up \w+ succeeded`, watchIn(l, repo).exits(0))
	require.Equal(t, "the outputs of base/dev changed", l.Runs("tip/dev")[1].Reason)
	require.Equal(t, []string{"y"}, l.Cloud.Contents("tip"))
	require.NotContains(t, watchIn(l, repo).exits(0, first), l.Runs("tip/dev")[1].ID, "that run is the later commit's doing")

	l.Cloud.Release("crash")
	require.Contains(t, l.Run("stackrun", "run", "tip/dev", "up", "--wait").Stderr, "tries again")

	require.Equal(t, "base/dev     ok\n└── tip/dev  ok  depends on base/dev\n", l.Stackrun("graph", "tip/dev"))
	require.JSONEq(t, `{"stacks": [{"name": "base/dev", "state": "ok", "states": ["ok"]}, {"name": "tip/dev", "state": "ok", "states": ["ok"]}],
		"edges": [{"from": "base/dev", "to": "tip/dev", "kind": "dependsOn"}]}`, l.Stackrun("graph", "--json"))
}

func TestWatchWaitsForAGitHost(t *testing.T) {
	s := startSite(t, config.GitHub, "profiles: {default: {tags: ['v*']}}")
	w := watchIn(s.Local, s.repo)
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app", "dir: app, stack: prod, tag: 'v*'"))
	program(s.repo, "name: a, content: one")
	// The first reading came before the host's secrets were set, and its retry would find the push.
	harness.Eventually(t, "the repository has been read", func() bool { return strings.Contains(s.Stackrun("repos", "--json"), `"read"`) })
	s.repo.Ship()
	watching := w.until("stackrun has yet to hear of")
	s.host.Pushed("main")
	require.Zero(t, watching.Wait())

	s.branch("feature")
	program(s.repo, "name: a, content: two")
	s.ship()
	require.Contains(t, w.exits(0), "starts nothing:\n  no stack follows branch feature")
	s.host.Open("writer", "feature", "main", false)
	require.Regexp(t, `app/dev: preview \w+ succeeded`, w.exits(0))

	s.repo.Git("tag", "--annotate", "--message", "A release", "v1.0.0", "main")
	s.repo.Push("v1.0.0")
	watching = w.until("on tag v1.0.0", "v1.0.0")
	s.host.Pushed("main")
	require.Zero(t, watching.Wait(), "a commit that has been heard of by one ref is waited for by another")
	require.Regexp(t, `app/prod: up \w+ succeeded`, watching.Output())

	s.branch("theirs")
	program(s.repo, "name: a, content: three")
	s.open(true)
	require.Contains(t, w.exits(1), "has to comment /stackrun preview")
}

func TestWatchSucceedsOnACommitThatConcernsOnlyHiddenStacks(t *testing.T) {
	l, repo := project(t, "", "name: a")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app", "dir: vault", "dir: vault, stack: next, branch: next"))
	repo.Write("vault/Pulumi.yaml", harness.Program("vault", "name: b, fail: no quota"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	w := watchIn(l, repo)
	w.Env = append(slices.Clone(l.Env), "STACKRUN_TOKEN="+strings.TrimSpace(l.Stackrun("token", "create", "--person", "ci", "--role", "viewer", "--stacks", "app/*")))
	for _, branch := range []string{"main", "next"} {
		repo.Git("switch", "--quiet", "-C", branch)
		repo.Write("vault/notes.txt", branch)
		repo.Ship()
		require.NotContains(t, w.exits(0), "vault")
	}
}

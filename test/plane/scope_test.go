package plane_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/test/oci"
)

// say commits a change to some files with a message.
func (w *world) say(message string, paths ...string) *world {
	git := w.remote.Shell
	w.tip = strings.TrimSpace(git.Run("git", "-c", "user.name=test", "-c", "user.email=test@example.test",
		"commit-tree", "-p", w.tip, "-m", message, w.edit(paths...).tip+"^{tree}").Stdout)
	return w
}

func (w *world) request(r store.Request) *world {
	_, err := w.Store.AddRequest(w.t.Context(), repository, r)
	require.NoError(w.t, err)
	return w
}

func (v viewer) text(path string) string {
	v.t.Helper()
	return string(ask[json.RawMessage](v, path))
}

// subjects returns those of the newest deliveries.
func (v viewer) subjects() (subjects []string) {
	for _, d := range ask[[]protocol.Delivery](v, "/deliveries") {
		subjects = append(subjects, d.Subject)
	}
	return subjects
}

func TestAMessageThatARunnerHasMaskedStaysMasked(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: web", "dir: vault, branch: vault").move("heads/vault").work()
	all := w.viewer("**")
	w.say("Use hunter2", "base/code", "web/code").push(base, web)
	commit := w.tip
	require.Equal(t, "Use hunter2", all.progress(commit).Message)
	w.start(web, lifecycle.Refresh, "")
	for stack, subject := range map[string]string{base: "Use hunter2", web: "Use [secret]"} {
		task := w.tasks[stack]
		w.update(stack, func(s *lifecycle.State) error {
			token := store.HashToken(task.Code)
			_, err := s.Claim(task.Attempt, task.Code, token, task.Attempt)
			require.NoError(t, err)
			_, err = s.Heartbeat(task.Attempt, token, lifecycle.Progress{Commit: &lifecycle.CommitInfo{Subject: subject, Author: "test"}})
			return err
		})
	}
	w.end(base, succeeded).end(web, succeeded).settle(web)
	w.end(web, succeeded).pause(web)
	check := func() {
		t.Helper()
		w.start(web, lifecycle.Up, "")
		require.NotContains(t, all.text("/runs?stack="+web), "hunter2")
		require.Equal(t, "Use [secret]", w.stack(web).Desired.Info.Subject)
		require.Equal(t, []string{"Use [secret]", "Use [secret]"}, []string{all.progress(commit).Message, all.deliveries(commit)[0].Message})
	}
	check()
	// Git is read again, first with the stack at the same commit and then with it back there.
	w.edit("README").move("heads/vault").hear()
	check()
	w.push()
	w.set("heads/main", commit).hear()
	check()
}

func TestACommitsMessageIsForThoseWhoseStacksItReaches(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	webs := w.viewer("web/*")
	told := func(v viewer) []string {
		p, d := v.progress(w.tip), v.deliveries(w.tip)[0]
		require.Equal(t, []string{p.Message, p.Author, w.tip}, []string{d.Message, d.Author, d.Commit})
		return []string{p.Message, p.Author}
	}
	w.say("Move the keys", "vault/code").push(vault)
	webs.tells(w.tip, protocol.OutcomeNothing, web+unchanged)
	require.Equal(t, []string{"", ""}, told(webs))
	require.Equal(t, []string{"Move the keys", "test"}, told(w.viewer("vault/*")))

	w.say("Serve the page", "web/code").push(web)
	require.Equal(t, []string{"Serve the page", "test"}, told(webs))
	w.end(web, failed).end(vault, succeeded).say("Move them back", "vault/code").push(vault)
	require.Equal(t, []string{"", ""}, told(webs), "an earlier failure is not this commit's doing")

	w.say("Break the project", "web/Pulumi.yaml").move("heads/main").refuses("Pulumi.yaml")
	require.Equal(t, []string{"Break the project", "test"}, told(webs))
}

func TestDeliveriesThatConcernOnlyHiddenStacksAreLeftOut(t *testing.T) {
	registry := oci.Start(t, "")
	registry.Push("latest", code("one"))
	w := newWorld(t, alone)
	w.amend(func(p *config.Profile) { p.Sources = []string{registry.URL} })
	w.enter("dir: web", "dir: vault", "dir: vault, stack: next, branch: next", "dir: vault, stack: prod, tag: 'v*'", fmt.Sprintf("source: {url: %q}", registry.URL))
	w.move("heads/next").move("tags/v1.0.0").work()
	webs := w.viewer("web/*")
	w.edit("vault/code").move("heads/next").request(store.Request{Ref: "refs/heads/next"}).settle("vault/next")
	w.move("tags/v1.1.0").request(store.Request{Ref: "refs/tags/v1.1.0"}).settle("vault/prod")
	w.move("tags/v0.9.0").request(store.Request{Ref: "refs/tags/v0.9.0"}).settle()
	registry.Push("latest", code("two"))
	w.poll().settle(packed)
	require.NoError(t, w.move("heads/feature").Propose(t.Context(), w.tip))
	_, err := w.Settle(t.Context())
	require.NoError(t, err)
	for _, c := range []store.Command{{ID: "comment", Pull: 1, Comment: 1}, {ID: "click", User: "ann", Verb: pull.Approve, Run: w.last("vault/prod").ID}} {
		w.request(store.Request{Command: &c})
	}
	require.NoError(t, w.Store.FoldRequests(t.Context(), repository))
	require.Len(t, w.viewer("**").subjects(), 8)
	require.Equal(t, []string{"push to branch main"}, webs.subjects())
	require.Len(t, w.viewer("vault/*").subjects(), 7, "all but the poll")
	require.ElementsMatch(t, []string{"poll", "push to branch main"}, w.viewer("packed/*").subjects())
	require.Empty(t, webs.deliveries(w.tip))
	require.NotContains(t, webs.text("/activity"), "command")

	w.move("heads/spare").request(store.Request{Ref: "refs/heads/spare"})
	require.NoError(t, w.edit("web/code").move("heads/feature").Propose(t.Context(), w.tip))
	require.NoError(t, w.Store.AddIgnored(t.Context(), repository, store.Request{Event: "ping"}, "a ping"))
	_, err = w.Settle(t.Context())
	require.NoError(t, err)
	require.Subset(t, webs.subjects(), []string{"ping", "request 1", "comment on request 1", "push to branch spare"})
	before := len(webs.subjects())
	w.request(store.Request{Command: &store.Command{ID: "named", Pull: 1, Comment: 2, Stack: vault}})
	require.NoError(t, w.Store.FoldRequests(t.Context(), repository))
	require.Len(t, webs.subjects(), before, "a command on a shared request that names a hidden stack")
}

func TestAHiddenBranchsPushIsListedOnceItsOutputsRunAStackInSight(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web, dependsOn: [vault/dev]", "dir: vault, branch: vault").move("heads/vault").work()
	webs := w.viewer("web/*")
	w.say("Move the keys", "vault/code").move("heads/vault").request(store.Request{Ref: "refs/heads/vault"}).settle(vault)
	require.Len(t, webs.subjects(), 1)
	w.output(vault, "two").settle(web)
	require.Empty(t, webs.tells(w.tip[:7], protocol.OutcomeRunning, "up of web/dev running: the outputs of vault/dev changed").Message)
}

func TestDeliveriesArePagedPastAnyNumberOfHiddenOnes(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	webs, click := w.viewer("web/*"), store.Request{Command: &store.Command{Run: w.last(vault).ID}}
	for _, hidden := range []int{1100, 3, 3} {
		require.NoError(t, w.Store.Each(hidden, func(int) error { return w.Store.AddIgnored(t.Context(), repository, click, "too late") }))
		w.hear()
	}
	page := func(before string) (rows []protocol.Delivery, next string) {
		w.Meter.Take()
		rows, err := protocol.Get[[]protocol.Delivery](t.Context(), webs.client.NotingNext(&next), "/deliveries?limit=2&before="+before)
		require.NoError(t, err)
		require.Less(t, w.Meter.Take()[""].Reads, 60)
		for _, d := range rows {
			require.Equal(t, "push to branch main", d.Subject)
		}
		return rows, next
	}
	rows, next := page("")
	require.Len(t, rows, 2)
	require.Equal(t, rows[1].ID, next)
	rows, next = page(next)
	require.Len(t, rows, 1)
	require.NotContains(t, next, rows[0].ID[:5], "it is no delivery's ID, and has no time in it")
	rows, last := page(next)
	require.Len(t, rows, 1)
	require.Empty(t, last)
	_, err := protocol.Get[[]protocol.Delivery](t.Context(), webs.client, "/deliveries?before="+next+"x")
	require.ErrorContains(t, err, "begin again")
}

func TestACommitThatOnlyHiddenStacksKnowIsUnknown(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault", "dir: vault, stack: next, branch: next").move("heads/next").work()
	webs, known, unknown := w.viewer("web/*"), w.tip, strings.Repeat("0", 40)
	hidden := w.edit("vault/code").move("heads/next").tip
	w.request(store.Request{Ref: "refs/heads/next"}).settle("vault/next")
	require.NoError(t, w.edit("vault/code").move("heads/feature").Propose(t.Context(), w.tip))
	_, err := w.Settle(t.Context())
	require.NoError(t, err)
	for _, commit := range []string{hidden, w.tip} {
		require.Equal(t, commit, w.viewer("vault/*").progress(commit[:7]).Commit)
		for _, path := range []string{"/progress", "/statuses", "/deliveries"} {
			_, err := protocol.Get[json.RawMessage](t.Context(), webs.client, path+"?repository="+repository+"&commit="+commit[:7])
			require.ErrorContains(t, err, "has heard of no commit", path)
		}
	}
	path := "/progress?repository=" + repository + "&commit="
	require.Equal(t, webs.text(path+unknown), strings.ReplaceAll(webs.text(path+hidden), hidden, unknown))

	// `watch` waits for the head of a pull request until it has a status, and succeeds if nothing has to run.
	p := webs.progress(w.tip)
	require.Equal(t, protocol.OutcomeNothing, p.Outcome)
	require.Len(t, p.Statuses, 1)
	require.False(t, p.Delivered)

	twin := known[:4] + strings.Repeat("z", 36)
	endReading(w, store.Reading{ID: "twin", Heads: []store.Head{{Commit: twin}}, Verdicts: []store.Verdict{{Stack: vault, Decision: lifecycle.Decision{Commit: twin, Reason: "new"}}}})
	require.Equal(t, known, webs.progress(known[:4]).Commit)
}

func TestOthersRunsDoNotCrowdOutAViewersCommit(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	first := w.tip
	forgetSightings(w)
	w.edit("web/code").work().pause(vault)
	for range 51 {
		w.update(vault, func(s *lifecycle.State) error {
			for range 10 {
				run, err := s.Start(lifecycle.Up, lifecycle.RunRequest{By: "ann"})
				require.NoError(t, err)
				require.NoError(t, s.Cancel(run.ID, "ann"))
			}
			return nil
		})
	}
	require.Equal(t, first, w.viewer("web/*").progress(first[:7]).Commit)
}

// forgetSightings drops what leads from commits to readings, as time does.
func forgetSightings(w *world) {
	records, err := w.Store.Table.List(w.t.Context(), table.Query{Partition: "commits#" + repository})
	require.NoError(w.t, err)
	require.Len(w.t, records, 1)
	require.NoError(w.t, w.Store.Table.Commit(w.t.Context(), table.Write{Record: records[0], Delete: true}))
}

func TestWhatIsPendingLeavesOutHiddenStacksMessagesAndFreezes(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	w.Store.Bus = true
	w.edit("vault/code").push(vault)
	w.end(vault, succeeded)
	_, err := w.Store.Freeze(t.Context(), lifecycle.Freeze{Pattern: "vault/*"})
	require.NoError(t, err)
	for _, path := range []string{"/activity", "/plans?pending=true&stacks=**"} {
		require.Empty(t, ask[protocol.Activity](w.viewer("web/*"), path).Pending, path)
		require.Subset(t, ask[protocol.Activity](w.viewer("vault/*"), path).Pending,
			[]string{"a message about a/infra is being sent", "the stacks are being told of a freeze"}, path)
	}
}

func TestANoteDoesNotSayWhetherAHiddenStackExists(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	w.update(web, func(s *lifecycle.State) error { s.Stack.References = []string{vault}; return nil })
	require.Contains(t, w.viewer("**").text("/explanation?stack="+web), "Its state refers to vault/dev")
	require.NotContains(t, w.viewer("web/*").text("/explanation?stack="+web), "Its state refers to")
}

func TestAWaitNamesNoHiddenStackBeyondAnIdleOne(t *testing.T) {
	w := newWorld(t, alone).enter("dir: vault", "dir: mid, dependsOn: [vault/dev]", "dir: web, dependsOn: [mid/dev]").work()
	all, webs := w.viewer("**"), w.viewer("web/*")
	check := func(whole, part string) {
		t.Helper()
		run := ask[[]protocol.Run](all, "/runs?stack="+web)[0]
		require.Contains(t, run.Waiting, whole)
		require.Equal(t, vault, run.WaitingFor)
		for _, path := range []string{
			"/progress?repository=" + repository, "/statuses?repository=" + repository, "/deliveries", "/stacks", "/runs", "/runs/" + run.ID, "/explanation?stack=" + web,
		} {
			require.NotRegexp(t, "vault|"+w.last(vault).ID, webs.text(path), path)
			require.Contains(t, webs.text(path), part, path)
		}
	}
	w.edit("vault/code", "web/code").push(vault)
	check("vault/dev, whose run "+w.last(vault).ID+" goes first", "mid/dev, which waits for a stack above it")
	w.end(vault, failed).settle()
	check("ended as failed", "mid/dev, which is held by the failure of another stack")
	require.Equal(t, vault, all.progress(w.tip).Verdicts[1].HeldBy)
	require.Regexp(t, "^failure: Held: .*vault/dev", all.status(w.tip, web))
	w.start(vault, lifecycle.Up, "").settle(vault)
	w.output(vault, "one").settle(web)
}

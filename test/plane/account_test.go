package plane_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/test/oci"
)

// viewer asks a world's API.
type viewer struct {
	*world
	client protocol.Client
}

// viewer returns one of the stacks that match a pattern.
func (w *world) viewer(pattern string) viewer {
	server := httptest.NewServer((&api.Server{Store: w.Store, Installation: w.Installation()}).Handler())
	w.t.Cleanup(server.Close)
	secret := rand.Text()
	token := store.Token{ID: secret, Name: "vera", Rights: config.Rights{{Role: config.Viewer, Stacks: []string{pattern}}}}
	require.NoError(w.t, w.Store.PutToken(w.t.Context(), secret, token))
	return viewer{w, protocol.Client{URL: server.URL, Token: secret}}
}

func ask[T any](v viewer, path string) T {
	v.t.Helper()
	answer, err := protocol.Get[T](v.t.Context(), v.client, path)
	require.NoError(v.t, err)
	return answer
}

func (v viewer) progress(commit string) protocol.Progress {
	v.t.Helper()
	return ask[protocol.Progress](v, "/progress?repository="+repository+"&commit="+commit)
}

func (v viewer) deliveries(commit string) []protocol.Delivery {
	v.t.Helper()
	return ask[[]protocol.Delivery](v, "/deliveries?repository="+repository+"&commit="+commit)
}

// tells checks the outcome and the verdicts of a commit, each a pattern for a line such as
// "up of app/dev succeeded: the stack is new". Its first delivery, which is returned, has to say the same.
func (v viewer) tells(commit string, outcome protocol.Standing, lines ...string) protocol.Delivery {
	v.t.Helper()
	p, deliveries := v.progress(commit), v.deliveries(commit)
	require.Regexp(v.t, "^"+strings.Join(lines, "\n")+"$", spelled(p.Verdicts))
	require.Equal(v.t, outcome, p.Outcome, p.Pending)
	require.NotEmpty(v.t, deliveries)
	d := deliveries[len(deliveries)-1]
	require.Equal(v.t, spelled(p.Verdicts), spelled(d.Stacks))
	require.Equal(v.t, outcome, d.Outcome)
	return d
}

func spelled(verdicts []protocol.Verdict) string {
	var lines []string
	for _, v := range verdicts {
		if v.Run == "" {
			lines = append(lines, v.Stack+": "+v.Reason)
		} else {
			lines = append(lines, fmt.Sprintf("%s of %s %s: %s", v.Operation, v.Stack, v.Outcome, v.Reason))
		}
	}
	return strings.Join(lines, "\n")
}

// status returns the state and the description of a stack's status on a commit.
func (v viewer) status(commit, stack string) string {
	v.t.Helper()
	for _, status := range ask[[]protocol.CommitStatus](v, "/statuses?repository="+repository+"&commit="+commit) {
		if status.Context == "stackrun/"+stack {
			return string(status.State) + ": " + status.Description
		}
	}
	return ""
}

// enter commits some entries of stackrun.yaml, and the projects that they may name.
func (w *world) enter(entries ...string) *world {
	files := map[string]string{"stackrun.yaml": "defaults: {backend: 's3://state'}\nstacks:\n- {" + strings.Join(entries, "}\n- {") + "}\n"}
	for _, name := range strings.Fields("base mid web vault") {
		files[name+"/Pulumi.yaml"] = "runtime: yaml\nname: " + name
	}
	w.commit(files)
	return w
}

// deploy ends a task as one that has written a state with some outputs.
func (w *world) deploy(task launch.Task, outputs string) error {
	token := store.HashToken(task.Code)
	_, err := w.Store.UpdateStack(w.t.Context(), w.run(lifecycle.RunOf(task.Attempt)).Stack, func(s *lifecycle.State) error {
		_, claimErr := s.Claim(task.Attempt, task.Code, token, task.Attempt)
		_, beatErr := s.Heartbeat(task.Attempt, token, lifecycle.Progress{Writing: true})
		return errors.Join(claimErr, beatErr, s.Finish(task.Attempt, token, lifecycle.Result{Verdict: succeeded, OutputsDigest: outputs, Unlocked: true}))
	})
	return err
}

func (w *world) output(stack, outputs string) *world {
	require.NoError(w.t, w.deploy(w.tasks[stack], outputs))
	return w
}

// work lets every task succeed, with the outputs "one".
func (w *world) work() *world {
	w.t.Helper()
	require.NoError(w.t, w.move("heads/main").Deliver())
	for {
		tasks, err := w.Settle(w.t.Context())
		require.NoError(w.t, err)
		if len(tasks) == 0 {
			return w
		}
		for _, task := range tasks {
			w.tasks[w.run(lifecycle.RunOf(task.Attempt)).Stack] = task
			require.NoError(w.t, w.deploy(task, "one"))
		}
	}
}

const (
	base, mid, web, vault = "base/dev", "mid/dev", "web/dev", "vault/dev"

	unchanged = ": nothing that the stack watches changed.*"
	changed   = ": watched files changed"
)

func TestARunThatNewOutputsStartIsThePushs(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: web, dependsOn: [base/dev]", "dir: vault").work()
	all, webs, vaults := w.viewer("**"), w.viewer("web/*"), w.viewer("vault/*")
	w.edit("base/code").push(base)
	commit := w.tip
	webs.tells(commit, protocol.OutcomeRunning, web+unchanged)
	vaults.tells(commit, protocol.OutcomeNothing, vault+unchanged)

	w.output(base, "two").settle(web)
	w.end(web, failed).settle()
	const downstream = ": the outputs of base/dev changed"
	d := all.tells(commit, protocol.OutcomeFailed, "up of web/dev failed"+downstream, "up of base/dev succeeded"+changed, vault+unchanged)
	require.Equal(t, "it started 2 runs", d.Reason)
	d = webs.tells(commit, protocol.OutcomeFailed, "up of web/dev failed"+downstream)
	require.Equal(t, []string{"started", "it started 1 run"}, []string{string(d.Result), d.Reason})
	require.NotContains(t, string(ask[json.RawMessage](webs, "/progress?repository="+repository)), w.last(base).ID)
	d = vaults.tells(commit, protocol.OutcomeNothing, vault+unchanged)
	require.Equal(t, []int{0, 1}, []int{d.Runs, d.Idle})
	for _, path := range []string{"/deliveries", "/progress?repository=" + repository} {
		require.NotRegexp(t, "base/|web/", string(ask[json.RawMessage](vaults, path)))
	}

	w.update(web, func(s *lifecycle.State) error { _, err := s.Rerun(w.last(web), "ann"); return err }).settle(web)
	w.end(web, succeeded).settle()
	story := []string{"up of base/dev succeeded" + changed, "up of web/dev succeeded: started by ann", "up of web/dev replaced" + downstream, vault + unchanged}
	require.Equal(t, "it started 2 runs", all.tells(commit, protocol.OutcomeSucceeded, story...).Reason)

	// Later runs, however many, take nothing from it and add nothing.
	w.edit("base/code").push(base)
	w.output(base, "three").settle(web)
	for range 21 {
		w.end(web, succeeded).start(web, lifecycle.Preview, "").settle(web)
	}
	w.end(web, succeeded).settle()
	all.tells(commit, protocol.OutcomeSucceeded, story...)
	w.edit("base/code").push(base)
	w.output(base, "three").settle()
	webs.tells(w.tip, protocol.OutcomeNothing, web+unchanged)
}

func TestADestroyIsThePushsThatRemovedItsStack(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: web, onRemove: destroy", "dir: mid, onRemove: destroy", "dir: vault").work()
	all := w.viewer("**")
	w.enter("dir: base", "dir: mid, onRemove: destroy").push(web)
	const removed = ": it is no longer listed in stackrun.yaml"
	w.report(web, lifecycle.Result{Verdict: planned, Digest: "plan"}).settle()
	others := []string{vault + removed + "; its resources and state are kept", base + unchanged, mid + unchanged}
	require.Equal(t, "it started 1 run", all.tells(w.tip, protocol.OutcomeWaiting, append([]string{"destroy of web/dev waiting" + removed}, others...)...).Reason)
	require.Contains(t, all.status(w.tip, web), "pending: Awaiting approval to destroy")
	statuses, err := w.Store.Statuses(t.Context(), repository, w.tip)
	require.NoError(t, err)
	require.False(t, slices.ContainsFunc(statuses, func(s store.Status) bool { return s.Plan > 0 }), "write access to the repository approves no destroy")

	w.approve(web).settle(web)
	w.end(web, succeeded).settle()
	all.tells(w.tip, protocol.OutcomeSucceeded, append([]string{"destroy of web/dev succeeded" + removed}, others...)...)
	require.Contains(t, all.status(w.tip, web), "success: Destroyed")
	require.Equal(t, "destroy of web/dev succeeded"+removed, spelled(w.viewer("web/*").progress(w.tip).Verdicts), "though nothing of theirs is left")
	_, err = protocol.Get[protocol.Progress](t.Context(), w.viewer("other/*").client, "/progress?repository="+repository+"&commit="+w.tip)
	require.ErrorContains(t, err, "there is no repository")

	// This one is queued only once a deploy has ended.
	w.edit("mid/code").push(mid)
	w.enter("dir: base").push()
	all.tells(w.tip, protocol.OutcomeRunning, mid+removed, base+unchanged)
	w.end(mid, succeeded).settle(mid)
	w.end(mid, failed).settle()
	all.tells(w.tip, protocol.OutcomeFailed, "destroy of mid/dev failed"+removed, base+unchanged)
	w.start(mid, lifecycle.Destroy, "").settle(mid)
	w.end(mid, succeeded).settle()
	require.Contains(t, all.status(w.tip, mid), "success: Destroyed")
	require.Equal(t, protocol.OutcomeSucceeded, all.progress(w.tip).Outcome)
}

func TestADeliverySaysWhatItJoinedWhatWaitsAndWhatIsWrong(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: web", "dir: vault").work()
	all := w.viewer("**")
	w.pause(web).edit("web/code").push()
	d := all.tells(w.tip, protocol.OutcomeWaiting, "up of web/dev waiting"+changed, base+unchanged, vault+unchanged)
	require.Contains(t, d.Stacks[0].Detail, "paused")

	w.edit("base/code").push(base)
	d = all.tells(w.tip, protocol.OutcomeRunning, "up of web/dev waiting"+unchanged, "up of base/dev running"+changed, vault+unchanged)
	require.Equal(t, "it started 1 run and joined 1 older run", d.Reason)
	w.end(base, succeeded).resume(web).settle(web)
	w.end(web, succeeded).hear()
	repeat := ask[[]protocol.Delivery](all, "/deliveries")[0]
	require.Equal(t, []string{"idle", "succeeded", w.tip}, []string{string(repeat.Result), string(repeat.Outcome), repeat.Commit})

	w.enter("dir: base", "dir: web, brnch: x", "dir: vault").edit("vault/code")
	invalid := w.work().tip
	w.enter("dir: base", "dir: web", "dir: vault").push()
	d = all.tells(invalid, protocol.OutcomeFailed, "up of vault/dev succeeded"+changed, base+unchanged, web+unchanged)
	require.Equal(t, []string{"problem", "the settings have a fault; it started 1 run"}, []string{string(d.Result), d.Reason})
	require.Contains(t, all.progress(invalid).Problems[0], `unknown key "brnch"`)

	// A commit that runs nothing still shows a failure that it has not fixed.
	w.edit("web/code").push(web)
	w.end(web, failed).edit("README").push()
	p := all.progress(w.tip)
	require.Equal(t, protocol.OutcomeFailed, p.Outcome)
	require.Equal(t, []string{"failed", w.last(web).ID}, []string{string(p.Verdicts[0].Obstacle), p.Verdicts[0].Earlier})
}

func TestACommitThatRunsNothingCanStillFail(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault, branch: vault").move("heads/vault").work()
	all, deployed, first := w.viewer("**"), w.tip, w.last(web)
	w.pause(web).edit("web/code").push()
	withdrawn := w.tip
	w.set("heads/main", deployed).hear()
	require.Regexp(t, "^up of web/dev failed"+changed, spelled(all.progress(withdrawn).Verdicts), "no run has taken its place")

	w.resume(web).update(web, func(s *lifecycle.State) error {
		_, err := s.Rollback(first, lifecycle.RunRequest{By: "ann"})
		return err
	}).settle(web)
	w.edit("web/code").push()
	p := all.progress(w.tip)
	require.Equal(t, []string{"failed", "pinned"}, []string{string(p.Outcome), string(p.Verdicts[0].Obstacle)})
	require.Equal(t, protocol.OutcomeNothing, w.viewer("vault/*").progress(w.tip).Outcome)

	w.commit(map[string]string{"vault/Pulumi.yaml": "["})
	w.move("heads/vault").refuses("on branch vault")
	p = all.progress(w.tip)
	require.Equal(t, protocol.OutcomeFailed, p.Outcome)
	require.Contains(t, p.Problems[0], "vault/dev: on branch vault")
}

func TestEveryStackBelowAFailureNamesIt(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: mid, dependsOn: [base/dev]", "dir: web, dependsOn: [mid/dev]", "dir: web, stack: prod, promoteFrom: dev").work()
	all := w.viewer("**")
	w.edit("base/code", "mid/code", "web/code").push(base)
	w.end(base, failed).settle()
	p := all.progress(w.tip)
	require.Len(t, p.Verdicts, 4)
	for _, v := range p.Verdicts[1:] {
		require.Equal(t, base, v.HeldBy, v.Stack)
		require.Regexp(t, "^failure: Held: .*base/dev", all.status(w.tip, v.Stack))
	}
	require.Contains(t, p.Verdicts[2].Detail, "it depends on mid/dev, which is held by the failure of base/dev")
	webs := w.viewer("web/*")
	for _, path := range []string{
		"/progress?repository=" + repository, "/statuses?repository=" + repository, "/deliveries", "/stacks", "/runs", "/explanation?stack=" + web,
	} {
		answer := string(ask[json.RawMessage](webs, path))
		require.Contains(t, answer, "mid/dev, which is held by the failure of another stack", path)
		require.NotContains(t, answer, base, path)
	}

	w.start(base, lifecycle.Up, "").settle(base)
	for _, stack := range []string{mid, web, "web/prod"} {
		require.Contains(t, all.status(w.tip, stack), "pending: Waiting")
	}
}

func TestACommitThatChangesOnlyAnEntryHasItsStacksRun(t *testing.T) {
	registry := oci.Start(t, "")
	registry.Push("latest", code("one"))
	entries := func(config string) []string {
		return []string{"dir: base", "dir: web, tag: 'v*'" + config, "dir: vault, branch: vault", "dir: mid, branch: next", fmt.Sprintf("source: {url: %q}%s", registry.URL, config)}
	}
	w := newWorld(t, alone)
	w.amend(func(p *config.Profile) { p.Sources = []string{registry.URL} })
	w.enter(entries("")...).move("tags/v1.0.0").move("heads/vault").work()
	all := w.viewer("**")
	elsewhere := []string{mid + ": it follows branch next, which has nothing to deploy", packed + ": it follows oci://.*", vault + ": it follows branch vault", web + `: it follows tag v\*`}
	w.edit("base/code").push(base)
	w.end(base, succeeded).settle()
	all.tells(w.tip, protocol.OutcomeSucceeded, append([]string{"up of base/dev succeeded" + changed}, elsewhere...)...)

	w.enter(entries(", config: {size: large}")...).push(packed, web)
	commit := w.tip
	w.end(packed, failed).end(web, succeeded).settle()
	all.tells(commit, protocol.OutcomeFailed, "up of packed/dev failed: .*changed", "up of web/dev succeeded: .*changed", base+unchanged, elsewhere[0], elsewhere[2])
	require.Contains(t, all.status(commit, packed), "failure: Failed")

	// Nobody else is told of a branch that only one project follows.
	_, err := w.edit("vault/code").move("heads/vault").Store.AddRequest(t.Context(), repository, store.Request{Ref: "refs/heads/vault"})
	require.NoError(t, err)
	w.settle(vault)
	require.Equal(t, w.tip, ask[[]protocol.Delivery](all, "/deliveries")[0].Commit)
	require.Equal(t, commit, ask[[]protocol.Delivery](w.viewer("web/*"), "/deliveries")[0].Commit)
	require.Len(t, all.progress(commit).Runs, 2)
}

func TestAPullRequestsStatusCountsOnlyWhatIsInSight(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	require.NoError(t, w.edit("web/code", "vault/code").move("heads/feature").Propose(t.Context(), w.tip))
	tasks, err := w.Settle(t.Context())
	require.NoError(t, err)
	for _, task := range tasks {
		verdict := map[string]lifecycle.Verdict{web: succeeded, vault: failed}[w.run(lifecycle.RunOf(task.Attempt)).Record().Stack]
		require.NoError(t, w.Finish(t.Context(), task, lifecycle.Result{Verdict: verdict}))
	}
	w.settle()
	require.Equal(t, protocol.OutcomeFailed, w.viewer("**").progress(w.tip[:7]).Outcome)
	webs := w.viewer("web/*")
	webs.tells(w.tip, protocol.OutcomeSucceeded, "preview of web/dev succeeded: .*")
	require.Equal(t, "success: Previewed 1 stack", webs.status(w.tip, "preview"))

	first := w.tip
	require.NoError(t, w.edit("web/code").move("heads/feature").Propose(t.Context(), w.tip))
	_, err = w.Settle(t.Context())
	require.NoError(t, err)
	webs.tells(first, protocol.OutcomeSucceeded, "preview of web/dev succeeded: .*")
	w.viewer("vault/*").tells(first, protocol.OutcomeFailed, "preview of vault/dev failed: .*")
}

func TestACommitIsFoundByTheBeginningOfItsSHA(t *testing.T) {
	w := newWorld(t, alone).work()
	all := w.viewer("**")
	require.Equal(t, w.tip, all.progress(strings.ToUpper(w.tip[:4])).Commit)
	twin := store.Reading{ID: "twin", Heads: []store.Head{{Commit: w.tip[:4] + strings.Repeat("z", 36)}}}
	endReading(w, twin)
	for given, want := range map[string]string{w.tip[:4]: "more than one commit", "0000000": "has heard of no commit", "abc": "is no commit", "main": "is no commit"} {
		_, err := protocol.Get[protocol.Progress](t.Context(), all.client, "/progress?repository="+repository+"&commit="+given)
		require.ErrorContains(t, err, want)
		require.True(t, protocol.Refused(err))
	}
	require.Contains(t, all.progress(strings.Repeat("0", 40)).Notes[0], "no record")
	_, err := protocol.Get[[]protocol.Delivery](t.Context(), all.client, "/deliveries?commit="+w.tip)
	require.ErrorContains(t, err, "name that too")
}

// endReading stores what a poll has found.
func endReading(w *world, found store.Reading) {
	require.NoError(w.t, w.Store.ListFurtherHeads(w.t.Context(), repository, found))
	require.NoError(w.t, w.Store.UpdateRepository(w.t.Context(), repository, func(r *store.Repository) ([]lifecycle.CommitStatus, error) {
		r.Outcome = &store.Outcome{Found: &found}
		return nil, nil
	}))
}

func TestTheLargestReadingIsKeptWhole(t *testing.T) {
	w, found := newWorld(t, alone), store.Reading{ID: "large"}
	for i := range config.MaxStacks {
		commit := fmt.Sprintf("%040d", i)
		reason := strings.Join([]string{rand.Text(), rand.Text(), rand.Text(), rand.Text(), rand.Text(), rand.Text()}, " ")
		found.Verdicts = append(found.Verdicts, store.Verdict{Stack: rand.Text(), Decision: lifecycle.Decision{Commit: commit, Reason: reason}})
		if i < 2*table.MaxWrites {
			found.Heads = append(found.Heads, store.Head{Commit: commit})
		}
	}
	endReading(w, found)
	require.Greater(t, w.Meter.Take()[""].Bytes, 2*table.MaxRecordSize)
	for _, head := range []store.Head{found.Heads[0], found.Heads[len(found.Heads)-1]} {
		readings, err := w.Store.ReadingsOf(t.Context(), repository, head.Commit)
		require.NoError(t, err)
		require.Equal(t, found.Verdicts, readings[0].Verdicts)
	}
}

func TestTheLastOfManyStacksIsToldOfItsRun(t *testing.T) {
	var entries []string
	for i := range 68 {
		entries = append(entries, fmt.Sprint("dir: base, stack: s", i))
	}
	w := newWorld(t, alone).enter(append(entries, "dir: web")...)
	w.Store.Limits = nil
	require.NoError(t, w.move("heads/main").Deliver())
	tasks, err := w.Settle(t.Context())
	require.NoError(t, err)
	for _, task := range tasks {
		w.tasks[w.run(lifecycle.RunOf(task.Attempt)).Stack] = task
	}
	w.end(web, failed).settle()
	all, webs := w.viewer("**"), w.viewer("web/*")
	check := func() {
		d := ask[[]protocol.Delivery](all, "/deliveries")[0]
		require.Equal(t, []string{"it started 69 runs", web}, []string{d.Reason, d.Stacks[0].Stack})
		require.Equal(t, []int{69, 50, 69}, []int{d.Runs, len(d.Stacks), len(all.progress(w.tip[:7]).Verdicts)})
		d = ask[[]protocol.Delivery](webs, "/deliveries")[0]
		require.Equal(t, []string{"it started 1 run", "failed", "up of web/dev failed: the stack is new"}, []string{d.Reason, string(d.Outcome), spelled(d.Stacks)})
	}
	check()
	forgetReadings(t.Context(), w)
	check()
}

// forgetReadings leaves the one reading of a world as the first release stored it: 50 verdicts in its outcome, and nothing under its commit.
func forgetReadings(ctx context.Context, w *world) {
	readings, err := w.Store.ReadingsOf(ctx, repository, w.tip)
	require.NoError(w.t, err)
	old := store.Outcome{MoreRuns: len(readings[0].Verdicts) - 50}
	for _, v := range readings[0].Verdicts[:50] {
		old.Verdicts = append(old.Verdicts, store.Verdict{Stack: v.Stack, Decision: v.Decision})
	}
	outcome, err := json.Marshal(old)
	require.NoError(w.t, err)
	for _, kind := range []string{"readings#", "commits#", "outcomes#"} {
		records, err := w.Store.Table.List(ctx, table.Query{Partition: kind + repository})
		require.NoError(w.t, err)
		require.Len(w.t, records, 1)
		records[0].Data = fmt.Appendf(nil, `{"format":1,"value":%s}`, outcome)
		require.NoError(w.t, w.Store.Table.Commit(ctx, table.Write{Record: records[0], Delete: kind != "outcomes#"}))
	}
}

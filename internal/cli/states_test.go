package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
	"github.com/stackrun/stackrun/internal/terminal"
)

// stage is the real API and table behind the CLI. The test plays Git and the runners.
type stage struct {
	t     *testing.T
	store *store.Store
}

type noArtifacts struct{ api.Artifacts }

func (noArtifacts) Get(context.Context, string) ([]byte, error) { return nil, objects.ErrNotFound }

var (
	succeeds = lifecycle.Result{Verdict: lifecycle.VerdictSucceeded}
	fails    = lifecycle.Result{Verdict: lifecycle.VerdictFailed, Message: "no quota"}
	plans    = lifecycle.Result{Verdict: lifecycle.VerdictPlanned, Message: "it must"}
)

func newStage(t *testing.T) stage {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s := stage{t, store.New(db)}
	in := &config.Installation{Repositories: []config.Repository{{Name: "a/b"}}}
	handler := (&api.Server{Store: s.store, Installation: in, Artifacts: noArtifacts{}, Runners: &runners.Service{}}).Handler()
	serveCalls(t, func(w http.ResponseWriter, r *http.Request, _ string, _ int) { handler.ServeHTTP(w, r) })
	s.signIn(config.AllStacks)
	return s
}

func (s stage) signIn(stacks ...string) {
	secret := auth.NewSecret()
	token := store.Token{Name: "ann", Rights: config.Rights{{Role: config.Admin, Stacks: stacks}}, Expires: time.Now().Add(time.Hour)}
	require.NoError(s.t, s.store.PutToken(s.t.Context(), secret, token))
	s.t.Setenv("STACKRUN_TOKEN", secret)
}

func (s stage) update(stack string, event func(*lifecycle.State) error) (newest string) {
	state, err := s.store.UpdateStack(s.t.Context(), stack, event)
	require.NoError(s.t, err)
	if n := len(state.Runs); n > 0 {
		newest = state.Runs[n-1].ID
	}
	return newest
}

func (s stage) observe(stack string, o lifecycle.Observation) {
	_, err := s.store.ObserveStack(s.t.Context(), "a/b", stack, lifecycle.Observation{}, func(string) bool { return false })
	require.NoError(s.t, err)
	s.update(stack, func(state *lifecycle.State) error {
		o.Number = state.Stack.Observation + 1
		state.Observe(o)
		return nil
	})
}

// push gives a stack its first commit.
func (s stage) push(stack string, dependsOn ...string) {
	revision := &lifecycle.Revision{}
	revision.Commit = strings.Repeat("a", 40)
	revision.Target.Settings = config.Stack{DependsOn: dependsOn, Approval: config.Approval{Expiry: time.Hour}}
	s.observe(stack, lifecycle.Observation{Revision: revision})
}

// finish lets the stack's only open run report.
func (s stage) finish(stack string, result lifecycle.Result) (run string) {
	return s.update(stack, func(state *lifecycle.State) error {
		r := state.Runs[0]
		attempt := r.Current()
		if _, err := state.Claim(attempt.ID, attempt.Code, "hash", "task"); err != nil {
			return err
		}
		_, _ = state.Heartbeat(attempt.ID, "hash", lifecycle.Progress{Writing: r.Operation != lifecycle.Drift && result.Verdict != lifecycle.VerdictPlanned})
		return state.Finish(attempt.ID, "hash", result)
	})
}

func (s stage) deploy(stack string, result lifecycle.Result) (run string) {
	s.push(stack)
	return s.finish(stack, result)
}

// drift lets a check find that some resources have changed.
func (s stage) drift(stack string, resources int) (run string) {
	s.cli("run", stack, "drift")
	result := lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Changes: change.Counts{Update: resources}}
	for i := range resources {
		result.Drift = append(result.Drift, change.Drift{Key: strconv.Itoa(i), What: "a bucket"})
	}
	return s.finish(stack, result)
}

func (s stage) cli(args ...string) string {
	s.t.Helper()
	code, text := runCLI(s.t, args...)
	require.Zero(s.t, code, text)
	return text
}

// statesJSON is what scripts read of a stack's states.
type statesJSON struct {
	Name, State string
	States      []string
	HeldBy      string
}

func decoded[T any](s stage, args ...string) (value T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.cli(append(args, "--json")...)), &value))
	return value
}

func TestOneStateOfAStackHidesNoOther(t *testing.T) {
	s := newStage(t)
	for _, stack := range []string{"cancelled/dev", "destroyed/dev", "fine/dev", "paused/dev"} {
		s.deploy(stack, succeeds)
	}
	for _, stack := range []string{"cancelled/dev", "paused/dev"} {
		s.cli("run", stack, "up")
		s.cli("cancel", decoded[[]protocol.Run](s, "runs", stack)[0].ID)
		s.drift(stack, 1)
	}
	s.cli("pause", "paused/dev")
	s.cli("run", "destroyed/dev", "destroy", "--yes")
	s.finish("destroyed/dev", succeeds)
	s.cli("reject", s.deploy("rejected/dev", plans))
	s.deploy("removed/dev", fails)
	s.observe("removed/dev", lifecycle.Observation{Hold: &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "it is not listed"}})

	listed, table := decoded[[]statesJSON](s, "stacks"), s.cli("stacks")
	for i, want := range []struct{ name, state, states, phrase string }{
		{"cancelled/dev", "failed", "cancelled, drifted", "had its last deploy cancelled and has drifted"},
		{"destroyed/dev", "new", "destroyed", "has been destroyed"},
		{"fine/dev", "ok", "ok", "is ok"},
		{"paused/dev", "paused", "cancelled, drifted, paused", "had its last deploy cancelled, has drifted and is paused"},
		{"rejected/dev", "failed", "rejected", "had its last deploy rejected"},
		{"removed/dev", "failed", "removed", "has been removed"},
	} {
		t.Run(want.name, func(t *testing.T) {
			require.Regexp(t, want.name+" +"+want.states+"  ", table)
			require.Contains(t, s.cli("explain", want.name), want.name+" "+want.phrase+". ")
			require.Equal(t, statesJSON{want.name, want.state, strings.Split(want.states, ", "), ""}, listed[i])
			require.Equal(t, listed[i], decoded[struct{ Stack statesJSON }](s, "explain", want.name).Stack)
		})
	}
	require.Regexp(t, `rejected/dev +rejected .*\nremoved/dev +removed `, s.cli("compare", "rejected/dev", "removed/dev"))
	s.cli("pause", "destroyed/dev")
	require.Contains(t, s.cli("explain", "destroyed/dev"), "destroyed/dev is paused and has been destroyed. ")
	require.Contains(t, s.cli("__complete", "explain", "paused"), "paused/dev\tcancelled, drifted, paused\n")
}

func TestTheGraphSaysWhatHoldsTheRest(t *testing.T) {
	s := newStage(t)
	s.deploy("base/dev", fails)
	s.push("mid/dev", "base/dev")
	s.push("tip/dev", "mid/dev")
	s.cli("pause", "base/dev", "tip/dev")
	require.Equal(t, `
base/dev         failed, paused
└── mid/dev      held by base/dev  depends on base/dev
    └── tip/dev  paused, held      depends on mid/dev
`, "\n"+s.cli("graph"), "its own pause is what holds the last")

	s.cli("resume", "tip/dev")
	require.Contains(t, s.cli("graph", "--format", "dot"), `"tip/dev" [label="tip/dev\nheld by base/dev"]`)
	require.Contains(t, s.cli("graph", "--format", "mermaid"), `s0["base/dev (failed, paused)"]`)
	require.Regexp(t, `tip/dev +held by base/dev`, s.cli("stacks"))
	want := []statesJSON{
		{"base/dev", "paused", []string{"failed", "paused"}, ""},
		{"mid/dev", "new", []string{"held"}, "base/dev"},
		{"tip/dev", "new", []string{"held"}, "base/dev"},
	}
	require.Equal(t, want, decoded[struct{ Stacks []statesJSON }](s, "graph").Stacks)
	require.Equal(t, want, decoded[[]statesJSON](s, "stacks"))

	s.signIn("tip/*")
	require.NotContains(t, s.cli("graph", "--json")+s.cli("stacks", "--json"), "base/dev")
}

func TestACheckThatFoundDriftSaysSo(t *testing.T) {
	s := newStage(t)
	s.deploy("app/dev", succeeds)
	clean, found := s.drift("app/dev", 0), s.drift("app/dev", 2)
	for id, word := range map[string]string{clean: "succeeded", found: "drifted"} {
		require.Regexp(t, `\nState +`+word+`\n`, s.cli("show", id))
		require.Regexp(t, id+` +app/dev +drift +`+word+` `, s.cli("runs", "--state", "succeeded"))
		require.Equal(t, lifecycle.Succeeded, decoded[protocol.Run](s, "show", id).State)
	}
}

func TestSeveralStatesHaveTheColourOfTheMostPressing(t *testing.T) {
	for words, style := range map[string]terminal.Style{"failed, paused": terminal.Red, "held by ok": terminal.Yellow, "pinned": terminal.Yellow, "ok": terminal.Green} {
		require.Equal(t, style.Of(words), state(words))
	}
}

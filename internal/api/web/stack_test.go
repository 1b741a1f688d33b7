package web

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAnArtifactsStackIsOfferedNoHotfixByCommit(t *testing.T) {
	s := newSite(t)
	b := s.signedIn(s.token("ann", config.Operator))
	commit, artifact := strings.Repeat("a", 40), config.OCIScheme+"registry.test/app@sha256:"+strings.Repeat("b", 64)
	inputs := map[string]string{"image": ".*"}
	for stack, c := range map[string]struct {
		deployed string
		inputs   map[string]string
		offered  []string
	}{
		"git/bare":        {commit, nil, []string{`id="hotfix"`, `name="commit"`}},
		"artifact/bare":   {artifact, nil, nil},
		"artifact/inputs": {artifact, inputs, []string{`id="hotfix"`, `name="input:image"`}},
	} {
		s.run(stack, config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
		s.update(stack, func(state *lifecycle.State) {
			state.Stack.Deployed.Commit, state.Stack.Settings.Inputs = c.deployed, c.inputs
		})
		html := b.get("/stack?stack=" + stack).html
		require.Contains(t, html, `id="pause"`, stack)
		require.Equal(t, c.offered, regexp.MustCompile(`id="hotfix"|name="(commit|input:\w+)"`).FindAllString(html, -1), stack)
	}
}

func TestDriftAndSchedulesAreNotRepeatedAmongTheNotes(t *testing.T) {
	s := newSite(t)
	daily := config.Cron{Expression: "@daily"}
	settings := config.Stack{Schedules: []config.Schedule{{Cron: daily, Operation: "preview"}, {Cron: daily, Operation: "refresh"}}}
	id, _ := s.run("app/dev", settings, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
	_, err := s.store.UpdateStack(t.Context(), "app/dev", func(state *lifecycle.State) error {
		state.Stack.Drift = &lifecycle.Drifted{Run: id, Since: time.Now(), Keys: []string{"a"}, HeldBack: "someone else wrote the state"}
		state.Pause("ann", "a migration")
		return nil
	})
	require.NoError(t, err)

	explanation, err := protocol.Get[protocol.Explanation](t.Context(), s.client(s.token("ann", config.Viewer)), "/explanation?stack=app/dev")
	require.NoError(t, err)
	require.Len(t, explanation.Notes, 5)
	others := stackDetail{Explanation: explanation}.otherNotes()
	require.Len(t, others, 1)
	require.Contains(t, others[0], "a migration")
}

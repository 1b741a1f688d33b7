package web

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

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

package runners

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/control/tasks"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
)

// hungTasks is a launcher whose tasks live and do nothing. Once one has been looked at,
// each reading of its clock is some seconds after the last.
type hungTasks struct {
	launch.Launcher
	at   time.Time
	step time.Duration
}

func (h *hungTasks) Describe(context.Context, string) (launch.Status, error) {
	h.step = 4 * time.Second
	return launch.Status{Phase: launch.Alive}, nil
}

func (h *hungTasks) now() time.Time {
	h.at = h.at.Add(h.step)
	return h.at
}

func TestAnOfferLapsesWithoutATick(t *testing.T) {
	const name = "app/dev"
	var woken []table.Key
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(key table.Key) { woken = append(woken, key) })
	require.NoError(t, err)
	defer db.Close()
	ctx, hung := t.Context(), &hungTasks{at: time.Now()}
	records := &store.Store{Table: db, Now: hung.now}
	revision := &lifecycle.Revision{}
	revision.Target.Settings.Speed.KeepWarm = time.Hour
	_, err = records.ObserveStack(ctx, "a/b", name, lifecycle.Observation{}, func(string) bool { return false })
	require.NoError(t, err)
	var first lifecycle.Attempt
	_, err = records.UpdateStack(ctx, name, func(s *lifecycle.State) error {
		s.Observe(lifecycle.Observation{Number: 1, Revision: revision})
		first = *s.Runs[0].Current()
		_, err := s.Claim(first.ID, first.Code, "token", "task")
		require.NoError(t, err)
		return s.Finish(first.ID, "token", lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, WarmHash: protocol.WarmHash("secret")})
	})
	require.NoError(t, err)

	service := &Service{Store: records}
	next := func(secret string) (protocol.Next, error) {
		waiter, err := service.AuthenticateWaiter(ctx, first.ID, secret)
		if err != nil {
			return protocol.Next{}, err
		}
		return service.Next(ctx, waiter)
	}
	idle, err := next("secret")
	require.NoError(t, err)
	require.Equal(t, protocol.Next{Pause: warmPause}, idle)

	_, err = records.UpdateStack(ctx, name, func(s *lifecycle.State) error {
		_, err := s.Start(lifecycle.Up, lifecycle.RunRequest{By: "someone"})
		return err
	})
	require.NoError(t, err)
	offer, err := next("secret")
	require.NoError(t, err)
	require.NotEmpty(t, offer.Code)
	for _, wrong := range []string{"token", protocol.WarmHash("secret")} {
		_, err = next(wrong)
		require.ErrorIs(t, err, errNotWanted)
	}

	woken = nil
	require.NoError(t, (&tasks.Supervisor{Store: records, Launcher: hung, SlowTick: true}).Serve(ctx, name))
	run, err := records.Run(ctx, lifecycle.RunOf(offer.Attempt))
	require.NoError(t, err)
	require.Equal(t, lifecycle.Launching, run.Current().State)
	require.Contains(t, woken, table.Key{Partition: "stack#" + name, Sort: "stack"})
	_, err = next("secret")
	require.ErrorIs(t, err, errNotWanted)
}

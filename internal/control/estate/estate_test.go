package estate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
)

// world plays the runs of some stacks, a minute apart.
type world struct {
	Reader
	t       *testing.T
	now     time.Time
	stored  map[string][]byte
	states  map[string][]inventory.Resource
	broken  error
	fetches atomic.Int64
}

func (w *world) Get(_ context.Context, key string) ([]byte, error) {
	w.fetches.Add(1)
	if data, found := w.stored[key]; found {
		return data, w.broken
	}
	return nil, objects.ErrNotFound
}

func newWorld(t *testing.T, stacks ...string) *world {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	w := &world{t: t, now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), stored: map[string][]byte{}, states: map[string][]inventory.Resource{}}
	w.Reader = Reader{Store: &store.Store{Table: db, Now: func() time.Time { return w.now }}, Artifacts: w, Sees: func(string) bool { return true }}
	for _, name := range stacks {
		revision := &lifecycle.Revision{}
		revision.Commit = strings.Repeat("a", 40)
		_, err := w.Store.ObserveStack(t.Context(), "a/b", name, lifecycle.Observation{}, func(string) bool { return false })
		require.NoError(t, err)
		w.update(name, func(s *lifecycle.State) error {
			s.Observe(lifecycle.Observation{Number: 1, Revision: revision})
			return nil
		})
	}
	return w
}

func (w *world) update(stack string, event func(*lifecycle.State) error) {
	w.now = w.now.Add(20 * time.Second)
	_, err := w.Store.UpdateStack(w.t.Context(), stack, event)
	require.NoError(w.t, err)
}

func step(op change.Op, name, value string) change.Resource {
	return change.Resource{URN: "urn:pulumi:dev::app::p:m:T::" + name, Type: "p:m:T", Op: op, Properties: []change.Property{{Path: "size", Op: change.Update, New: []byte(`"` + value + `"`)}}}
}

// run plays the stack's open run, or else a new one, and returns its ID.
func (w *world) run(stack string, operation lifecycle.Operation, steps ...change.Resource) string {
	var attempt string
	w.update(stack, func(s *lifecycle.State) (err error) {
		if len(s.Runs) == 0 {
			_, err = s.Start(operation, lifecycle.RunRequest{By: "someone"})
		}
		a := s.Runs[0].Current()
		attempt = a.ID
		_, claimErr := s.Claim(a.ID, a.Code, "token", "task")
		_, beatErr := s.Heartbeat(a.ID, "token", lifecycle.Progress{Writing: true})
		return errors.Join(err, claimErr, beatErr)
	})
	w.now = w.now.Add(20 * time.Second)
	result := lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Diff: true, Inventory: operation.Writes(), Configured: true}
	for _, c := range steps {
		if result.Changes.Add(c); operation.Writes() {
			w.stamp(stack, c)
		}
	}
	inv := inventory.Inventory{Resources: w.states[stack]}
	w.stored[objects.DiffKey(attempt)], _ = json.Marshal(change.Diff{Resources: steps})
	w.stored[objects.ResourcesKey(attempt)], _ = json.Marshal(inv.Nodes())
	w.stored[objects.InventoryKey(attempt)] = inv.Encode()
	w.update(stack, func(s *lifecycle.State) error { return s.Finish(attempt, "token", result) })
	return lifecycle.RunOf(attempt)
}

// stamp does to a state what Pulumi does. A resource's ID is the name under which it was created.
func (w *world) stamp(stack string, c change.Resource) {
	if c.Op == change.Create {
		r := inventory.Resource{Node: change.Node{URN: c.URN, Type: c.Type, ID: "id-" + c.Name()}, Created: w.now}
		r.Claim = r.ClaimAt(inventory.Place{})
		w.states[stack] = append(w.states[stack], r)
	}
	for i, r := range w.states[stack] {
		if r.URN == c.URN && c.Op != change.Options {
			w.states[stack][i].Modified = w.now
		}
	}
}

func (w *world) find(words string, stacks ...string) protocol.Found {
	found, err := w.Find(w.t.Context(), Search{Stacks: stacks, Within: func(string) bool { return true }, Query: inventory.ParseQuery(words), Duplicates: words == "", Limit: 3})
	require.NoError(w.t, err)
	return found
}

func (w *world) history(name, before string) protocol.ResourceHistory {
	stack, err := w.Store.Stack(w.t.Context(), "app")
	require.NoError(w.t, err)
	history, err := w.History(w.t.Context(), stack, name, before)
	require.NoError(w.t, err)
	return history
}

func TestTheLastChangeIsFoundBehindManyRunsAndWithoutItsDiff(t *testing.T) {
	w := newWorld(t, "app")
	w.run("app", lifecycle.Up, step(change.Create, "db", "1"), step(change.Create, "web", "1"))
	resized := w.run("app", lifecycle.Up, step(change.Update, "db", "2"))
	for i := range 30 {
		w.run("app", lifecycle.Up, step(change.Update, "web", fmt.Sprint(i)))
	}
	w.fetches.Store(0)
	require.Equal(t, resized, w.find("db", "app").Resources[0].Changed.Run)
	require.EqualValues(t, 2, w.fetches.Load(), "the inventory and one diff")

	refreshed := w.run("app", lifecycle.Refresh, step(change.Update, "db", "3"))
	require.Equal(t, resized, w.find("db", "app").Resources[0].Changed.Run, "a refresh changes no resource")
	delete(w.stored, objects.DiffKey(resized+"-1"))
	require.Equal(t, refreshed, w.find("db", "app").Resources[0].Changed.Run, "and not the run that created it")

	latest := w.run("app", lifecycle.Up, step(change.Update, "db", "4"))
	delete(w.stored, objects.DiffKey(latest+"-1"))
	db := w.find("db", "app").Resources[0]
	require.True(t, db.Changed.Run == latest && db.Outside == nil)
	history := w.history("db", "")
	require.Equal(t, db.Changed.At, *history.Expired)
	require.Empty(t, history.Next)
}

func TestAHistoryIsPagedWholeAndJoinsRepeatedDrift(t *testing.T) {
	w := newWorld(t, "app")
	want := []string{w.run("app", lifecycle.Up, step(change.Create, "db", "0"), step(change.Create, "web", "0"))}
	for i := range 50 {
		want = append(want, w.run("app", lifecycle.Up, step(change.Update, "db", fmt.Sprint(i))))
	}
	w.run("app", lifecycle.Preview, step(change.Delete, "db", "planned"))
	for _, value := range []string{"edited", "again"} {
		want = append(want, w.run("app", lifecycle.Drift, step(change.Update, "db", value)))
		w.run("app", lifecycle.Drift, step(change.Update, "db", value), step(change.Update, "web", value))
	}
	first := w.history("id-db", "")
	second := w.history("db", first.Next)
	require.Empty(t, second.Next)
	var got []string
	for _, c := range append(first.Changes, second.Changes...) {
		got = append([]string{c.Run}, got...)
	}
	require.Equal(t, want, got)
	require.True(t, first.Changes[0].Drift && first.Changes[0].Checks == 2 && first.Changes[0].Seen.After(first.Changes[0].At))
	require.False(t, first.Changes[2].Drift)
}

func TestASearchCountsAllAndNamesEachRival(t *testing.T) {
	w := newWorld(t, "a", "b", "c")
	w.run("a", lifecycle.Up, step(change.Create, "shared", ""), step(change.Create, "a-shared-too", ""), step(change.Create, "own", ""))
	w.run("b", lifecycle.Up, step(change.Create, "shared", ""))
	w.run("c", lifecycle.Up, step(change.Create, "shared", ""))

	found := w.find("shared", "a", "b", "c")
	require.Equal(t, []int{4, 3, 3}, []int{found.Total, len(found.Resources), found.Stacks})
	for _, r := range found.Resources {
		require.True(t, r.Name == "shared" && len(r.Rivals) == 2, "exact names come first")
	}
	require.Equal(t, 3, w.find("", "a", "b", "c").Total)
	require.Zero(t, w.find("", "a").Total)

	w.update("b", func(s *lifecycle.State) error {
		s.Stack.Hold = &lifecycle.Hold{Kind: lifecycle.Removed, Renamed: true}
		return nil
	})
	require.Equal(t, 2, w.find("", "b", "c").Total)
	w.update("c", func(s *lifecycle.State) error {
		s.Stack.Formerly = "b"
		return nil
	})
	require.Zero(t, w.find("", "b", "c").Total, "a stack is no rival of its own old name")
}

func TestASearchSaysWhatItCouldNotRead(t *testing.T) {
	w := newWorld(t, "app", "new")
	key := objects.InventoryKey(w.run("app", lifecycle.Up, step(change.Create, "db", "")) + "-1")
	require.Empty(t, w.find("db", "app", "new").Lacking)

	w.stored[key] = []byte("damaged")
	require.Equal(t, []string{"app"}, w.find("db", "app", "new").Lacking)
	w.broken = errors.New("S3 is down")
	_, err := w.Find(t.Context(), Search{Stacks: []string{"app"}, Within: func(string) bool { return true }, Limit: 1})
	require.ErrorIs(t, err, w.broken)
}

func TestARenamedStackKeepsItsPastForThoseWhoMaySeeIt(t *testing.T) {
	w := newWorld(t, "old", "app")
	created := w.run("old", lifecycle.Up, step(change.Create, "db", "1"))
	w.states["app"] = []inventory.Resource{w.states["old"][0]}
	w.states["app"][0].URN = "urn:pulumi:new::app::p:m:T::db"
	w.update("app", func(s *lifecycle.State) error {
		s.Stack.Formerly = "old"
		return nil
	})
	w.run("app", lifecycle.Up)
	db := w.find("db", "app").Resources[0]
	require.True(t, db.Outside == nil && db.Changed.Run == created)
	require.Equal(t, created, w.history("db", "").Changes[0].Run)

	w.Sees = func(string) bool { return false }
	require.Nil(t, w.find("db", "app").Resources[0].Changed)
	require.Empty(t, w.history("db", "").Changes)
}

func TestAResourceWhoseNameIsMaskedHasItsHistory(t *testing.T) {
	w := newWorld(t, "app")
	created := w.run("app", lifecycle.Up, step(change.Create, "db-generated", "1"), step(change.Create, "web", "1"))
	w.states["app"][0].URN, w.states["app"][0].ID = step("", "db-[secret]", "").URN, ""
	w.run("app", lifecycle.Up, step(change.Update, "web", "2"))
	history := w.history("db-[secret]", "")
	require.Len(t, history.Changes, 1)
	require.Equal(t, []string{created, created}, []string{history.Resource.Changed.Run, history.Changes[0].Run})
}

func TestARunThatWasQueuedMeanwhileDidNotMakeTheLastChange(t *testing.T) {
	for _, later := range []string{"renames it", "has lost its diff"} {
		w := newWorld(t, "app")
		w.update("app", func(s *lifecycle.State) error {
			_, err := s.Start(lifecycle.Up, lifecycle.RunRequest{By: "someone"})
			return err
		})
		created := w.run("app", lifecycle.Up, step(change.Create, "db", "1"), step(change.Create, "web", "1"))
		second := w.run("app", lifecycle.Up, step(change.Options, "db", "1"), step(change.Update, "web", "2"))
		if later == "has lost its diff" {
			delete(w.stored, objects.DiffKey(second+"-1"))
		}
		require.Equal(t, created, w.find("db", "app").Resources[0].Changed.Run, later)
	}
}

// Package simulation runs the real handlers against a world in memory, in which
// the test chooses the order of every call, the time, and what goes wrong.
package simulation

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

type fault int

const (
	none fault = iota
	// refused: the call fails and has no effect.
	refused
	// lost: it has its effect, and the caller gets an error.
	lost
	// stale: it answers, but as a lagging or confused service would.
	stale
)

var errFault = errors.New("simulated fault")

// actor is a handler or a runner. It stands still before each call to the world,
// so any other can run, or it can die, between any two.
type actor struct {
	resume func() (struct{}, bool)
	kill   func()
	yield  func(struct{}) bool
	fault  fault
	// task is set for a runner.
	task *task
	// deed is set for a person's command, and is called if that is committed.
	deed func()
	// read is when it last read each stack's record.
	read map[string]time.Time
}

type actorKey struct{}

func (w *world) spawn(run func(context.Context)) *actor {
	a := &actor{read: map[string]time.Time{}}
	a.resume, a.kill = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = yield
		run(context.WithValue(context.Background(), actorKey{}, a))
	})
	w.actors = append(w.actors, a)
	return a
}

// actorOf returns the actor that makes a call, or an idle one if the test itself does.
func actorOf(ctx context.Context) *actor {
	if a, found := ctx.Value(actorKey{}).(*actor); found {
		return a
	}
	return &actor{read: map[string]time.Time{}}
}

// call waits for the actor's turn, and then has an effect or not. A dead actor's
// calls all fail, so it has none.
func (w *world) call(ctx context.Context, effect func(stale bool) error) error {
	a, _ := ctx.Value(actorKey{}).(*actor)
	if a == nil {
		return effect(false)
	}
	if !a.yield(struct{}{}) || a.fault == refused {
		return errFault
	}
	w.now = w.now.Add(time.Millisecond)
	if err := effect(a.fault == stale); err != nil || a.fault != lost {
		return err
	}
	return errFault
}

// memoryTable is a [table.Table] with a stream.
type memoryTable struct {
	*world
	records map[table.Key]table.Record
	// lastDue is what a lagging index answers.
	lastDue []table.Key
}

func (t *memoryTable) Get(ctx context.Context, key table.Key) (record table.Record, err error) {
	err = t.call(ctx, func(bool) error {
		if kind, name := store.Parse(key); kind == store.KindStack && key.Sort == "stack" {
			actorOf(ctx).read[name] = t.now
		}
		if record = t.records[key]; record.Version == 0 {
			return table.ErrNotFound
		}
		return nil
	})
	return record, err
}

func (t *memoryTable) List(ctx context.Context, q table.Query) (found []table.Record, err error) {
	err = t.call(ctx, func(bool) error {
		for key, record := range t.records {
			if key.Partition == q.Partition && strings.HasPrefix(key.Sort, q.Prefix) {
				found = append(found, record)
			}
		}
		slices.SortFunc(found, func(a, b table.Record) int { return strings.Compare(a.Sort, b.Sort) })
		if q.Limit > 0 {
			found = found[:min(len(found), q.Limit)]
		}
		return nil
	})
	return found, err
}

func (t *memoryTable) Due(ctx context.Context, now time.Time) ([]table.Key, error) {
	err := t.call(ctx, func(stale bool) error {
		if !stale {
			t.lastDue = nil
			for key, record := range t.records {
				if !record.Due.IsZero() && !record.Due.After(now) {
					t.lastDue = append(t.lastDue, key)
				}
			}
			slices.SortFunc(t.lastDue, func(a, b table.Key) int { return strings.Compare(a.String(), b.String()) })
		}
		return nil
	})
	return t.lastDue, err
}

func (t *memoryTable) Commit(ctx context.Context, writes ...table.Write) error {
	if err := table.Check(writes); err != nil {
		t.fail("an illegal commit: %v", err)
	}
	if len(writes) == 0 {
		return nil
	}
	return t.call(ctx, func(bool) error {
		if slices.ContainsFunc(writes, func(w table.Write) bool { return t.records[w.Key].Version != w.Version }) {
			return table.ErrConflict
		}
		var written []table.Write
		for _, w := range writes {
			if w.Delete {
				delete(t.records, w.Key)
			} else if !w.Check {
				w.Version++
				w.Due = w.Due.Truncate(time.Millisecond)
				t.records[w.Key] = w.Record
				written = append(written, w)
			}
		}
		t.committed(actorOf(ctx), written)
		return nil
	})
}

// wake puts a record on the stream.
func (w *world) wake(key table.Key) {
	w.post(func(ctx context.Context) { _ = w.router.Serve(ctx, key) })
}

// host is the Git host's API.
type host struct {
	forge.Host
	w *world
}

func (w *world) Host(string) (forge.Host, error) { return host{w: w}, nil }

func (host) Remote(context.Context, string) (forge.Remote, error) { return forge.Remote{}, nil }

func (h host) PostStatus(ctx context.Context, _ string, notice lifecycle.CommitStatus) error {
	return h.send(ctx, func() { h.w.statuses[notice.Commit+" "+notice.Context] = notice.Status })
}

// send is a call that times out.
func (h host) send(ctx context.Context, effect func()) error {
	sent := h.w.now
	return h.w.call(ctx, func(bool) error {
		if h.w.now.Sub(sent) > 20*time.Second {
			return context.DeadlineExceeded
		}
		effect()
		return nil
	})
}

// vault is a store in which every secret is set.
type vault struct{ secrets.Store }

func (vault) Get(context.Context, string) (string, error)  { return "secret", nil }
func (vault) Put(context.Context, string, string) error    { return nil }
func (vault) Create(context.Context, string, string) error { return nil }

func (vault) passphrase(context.Context, config.Profile) (string, error) { return "secret", nil }

// Package simulation runs the real handlers against a world in memory, in which
// the test chooses the order of every call, the time, and what goes wrong.
package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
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
}

type actorKey struct{}

func (w *world) spawn(run func(context.Context)) *actor {
	a := &actor{}
	a.resume, a.kill = iter.Pull(func(yield func(struct{}) bool) {
		a.yield = yield
		run(context.WithValue(context.Background(), actorKey{}, a))
	})
	w.actors = append(w.actors, a)
	return a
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
		for _, w := range writes {
			if w.Delete {
				delete(t.records, w.Key)
			} else if !w.Check {
				w.Version++
				w.Due = w.Due.Truncate(time.Millisecond)
				t.records[w.Key] = w.Record
				t.written(w)
			}
		}
		return nil
	})
}

// written feeds the stream, and checks that no stack goes back in Git's history.
func (w *world) written(write table.Write) {
	if write.Wake != "" {
		w.post(func(ctx context.Context) { _ = w.router.Serve(ctx, write.Key) })
	}
	kind, name := store.Parse(write.Key)
	if kind == store.KindStack && strings.Contains(string(write.Data), `"offer"`) {
		w.rouse()
	}
	if kind != store.KindStack || write.Sort != "stack" || !slices.Contains(stacks, name) {
		return
	}
	var record struct {
		Value struct{ Desired struct{ Commit string } }
	}
	if _ = json.Unmarshal(write.Data, &record); record.Value.Desired.Commit == "" {
		return
	}
	ahead := slices.Index(w.heads[w.heard[name]:], record.Value.Desired.Commit)
	if ahead < 0 {
		w.fail("an older observation after a newer: %s went from %s back to %s", name, w.heads[w.heard[name]], record.Value.Desired.Commit)
	}
	w.heard[name] += max(0, ahead)
}

// commit is the content of each stack's folder, whether stackrun.yaml is broken, and
// whether it has dropped c/dev.
type commit struct {
	contents        map[string]string
	broken, dropped bool
}

func (w *world) Refs(ctx context.Context, _ forge.Remote) (refs selection.Refs, err error) {
	err = w.call(ctx, func(bool) error {
		refs = selection.Refs{DefaultBranch: "main", Branches: map[string]string{"main": w.heads[len(w.heads)-1]}}
		return nil
	})
	return refs, err
}

func (w *world) Tree(ctx context.Context, _ forge.Remote, sha string) (*selection.Tree, error) {
	files, entries := map[string]string{}, "stacks:\n"
	for _, name := range slices.Sorted(maps.Keys(w.commits[sha].contents)) {
		dir := strings.TrimSuffix(name, "/dev")
		files[dir+"/Pulumi.yaml"], files[dir+"/content"] = "name: "+dir, w.commits[sha].contents[name]
		if name != "c/dev" || !w.commits[sha].dropped {
			entries += fmt.Sprintf("- {dir: %s, dependsOn: %v, %s}\n", dir, upstreams[name], settings[name])
		}
	}
	if files["stackrun.yaml"] = entries; w.commits[sha].broken {
		files["stackrun.yaml"] = "stakcs: []"
	}
	var listing []selection.Entry
	for path, content := range files {
		listing = append(listing, selection.Entry{Path: path, Mode: selection.File, Hash: content})
	}
	return selection.NewTree(listing, func(e selection.Entry) ([]byte, error) { return []byte(e.Hash), nil }), w.call(ctx, func(bool) error { return nil })
}

func (w *world) History(ctx context.Context, _ forge.Remote, _ []string, _ int) (*selection.History, error) {
	history := &selection.History{Commits: map[string]selection.Commit{}, Changed: func(string) (map[string]string, error) { return map[string]string{}, nil }}
	for i, sha := range w.heads {
		history.Commits[sha] = selection.Commit{ID: sha, Subject: sha, Parents: w.heads[max(0, i-1):i]}
	}
	return history, w.call(ctx, func(bool) error { return nil })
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
type vault struct{}

func (vault) Get(context.Context, string) (string, error)  { return "secret", nil }
func (vault) Put(context.Context, string, string) error    { return nil }
func (vault) Create(context.Context, string, string) error { return nil }

package simulation

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/ingest"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/report"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/wake"
)

func TestMain(m *testing.M) {
	// Defaults, which the command line overrides.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true", "rapid.shrinktime": "10s"} {
		_ = flag.Set(name, value)
	}
	// The heap is small, and nearly all of it is JSON that is dropped at once.
	debug.SetGCPercent(1000)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

var installation = func() *config.Installation {
	wide, narrow := config.NewProfile("default"), config.NewProfile("narrow")
	wide.Branches = []string{"main", "fix-*"}
	narrow.Concurrency, narrow.Reviews, narrow.Branches = 1, true, wide.Branches
	return &config.Installation{
		Concurrency:  2,
		Hosts:        map[string]config.Host{"host": {Name: "host", Type: config.GitHub}},
		Repositories: []config.Repository{{Name: "acme/infra", Host: "host", Poll: config.DefaultPoll}},
		Profiles:     map[string]config.Profile{"default": wide, "narrow": narrow},
	}
}()

// expired is an artifact bucket that has kept nothing.
type expired struct{}

func (expired) Get(context.Context, string) ([]byte, error) { return nil, objects.ErrNotFound }

// world is everything outside the handlers.
type world struct {
	layout
	releases
	holds
	troubled string

	now    time.Time
	actors []*actor
	// mail holds the deliveries, stream records and ECS events that are on their way.
	mail  []func(context.Context)
	tasks []*task

	commits map[string]commit
	// branches are those of the fixes.
	branches map[string]string
	// hiccup makes the next fetch of a history fail.
	hiccup bool
	// heads is what main has pointed to, and heard how far into it each stack has come.
	heads    []string
	heard    map[string]int
	cloud    map[string]version
	statuses map[string]lifecycle.Status
	// outputs are each stack's last good ones, and inputs those that it was last deployed with.
	outputs, inputs map[string]string
	// stored holds the outputs that each attempt has uploaded.
	stored map[string]version
	// approved holds the digests of the plans that a person has agreed to, and delivered
	// each stack's ups that ran to their end.
	approved  map[string]bool
	delivered map[string][]string
	// pull is the one request, and comment its report.
	pull    forge.Pull
	comment string
	// seen and runs are the records as they were last written.
	seen map[string]seenStack
	runs map[string]*seenRun
	// broken is the first promise that was broken.
	broken string

	table      *memoryTable
	store      *store.Store
	webhook    *ingest.Handler
	dispatcher *control.Dispatcher
	runners    *runners.Service
	router     *wake.Router
}

func newWorld(salt uint64) *world {
	l := layouts[salt%2]
	w := &world{
		layout: l, troubled: l.stacks[salt/2%3], releases: newReleases(), holds: newHolds(), seen: map[string]seenStack{}, runs: map[string]*seenRun{},
		now: time.Unix(1_800_000_000, 0).UTC(), commits: map[string]commit{}, heard: map[string]int{},
		cloud: map[string]version{}, statuses: map[string]lifecycle.Status{}, outputs: map[string]string{}, inputs: map[string]string{},
		approved: map[string]bool{}, delivered: map[string][]string{}, branches: map[string]string{}, stored: map[string]version{},
	}
	w.table = &memoryTable{world: w, records: map[table.Key]table.Record{}}
	// No two readings of the clock are equal, so that IDs sort by time and not by chance.
	clock := func() time.Time { w.now = w.now.Add(time.Microsecond); return w.now }
	w.store = &store.Store{Table: w.table, Now: clock, Limits: installation, Serial: true}
	w.webhook = &ingest.Handler{Store: w.store, Installation: installation, Secret: vault{}.Get}
	w.dispatcher = &control.Dispatcher{Store: w.store, Installation: installation, Hosts: w, Git: w, Launcher: w}
	w.runners = &runners.Service{Store: w.store, Installation: installation, Hosts: w, Secrets: vault{}, Passphrase: vault{}.passphrase}
	w.router = &wake.Router{Store: w.store, Handlers: map[string]wake.Handler{
		store.HandlerDispatch: w.dispatcher, store.HandlerStatus: &report.Reporter{Store: w.store, Installation: installation, Hosts: w, Artifacts: expired{}},
	}}
	w.move(w.commit(commit{contents: map[string]string{"a": "0", "b": "0", "c": "0"}}))
	if err := w.dispatcher.Pushes().Enrol(context.Background()); err != nil {
		w.fail("%v", err)
	}
	return w
}

func (w *world) fail(format string, args ...any) {
	if w.broken == "" {
		w.broken = fmt.Sprintf(format, args...)
	}
}

func (w *world) post(message func(context.Context)) { w.mail = append(w.mail, message) }

func (w *world) deliver(event, body string) {
	w.post(func(ctx context.Context) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/hooks/host", strings.NewReader(body))
		request.Header = http.Header{"X-Github-Event": {event}, "X-Hub-Signature-256": {hook.Sign("secret", []byte(body))}}
		w.webhook.ServeHTTP(httptest.NewRecorder(), request)
	})
}

// step lets an actor make its next call.
func (w *world) step(a *actor, f fault) {
	a.fault = f
	if a.task != nil && a.task.stopping {
		w.end(a)
	} else if _, more := a.resume(); !more {
		w.end(a)
	}
}

func (w *world) end(a *actor) {
	a.kill()
	w.actors = slices.DeleteFunc(w.actors, func(other *actor) bool { return other == a })
	if a.task != nil && (!a.task.resting || a.task.stopping) {
		w.stopped(a.task)
	}
}

func (w *world) tick() { w.spawn(func(ctx context.Context) { _ = w.router.Tick(ctx) }) }

// happen makes one thing happen, chosen by r.
func (w *world) happen(r *rand.Rand) {
	stack := w.stacks[r.IntN(len(w.stacks))]
	// An incident brings many commands to one stack.
	troubled := []string{stack, w.troubled, w.troubled}[r.IntN(3)]
	switch n := r.IntN(100); {
	case n < 4:
		w.move(w.commit(w.change(r, stack)))
	case n < 5:
		w.move(w.heads[r.IntN(len(w.heads))])
	case n < 7:
		w.now = w.now.Add([]time.Duration{5 * time.Second, time.Minute, 3 * time.Minute, 16 * time.Minute}[r.IntN(4)])
		w.tick()
	case n < 11:
		w.meddle(r, stack)
	case n < 13 && w.sources == nil:
		w.propose(r, stack)
	case n < 14 && w.sources == nil:
		w.chill(r)
	case n < 17:
		w.release(r, troubled)
	case n < 20:
		w.hold(r, troubled)
	case n < 22:
		// Without a quiet spell, hardly anything would get to the end of a promotion.
		w.answer(w.guarded, true)
		w.drain(r.IntN(400))
	case n < 50 && len(w.mail) > 0:
		// Any message may come next, twice, or never.
		i := r.IntN(len(w.mail))
		message, luck := w.mail[i], r.IntN(10)
		if luck != 0 {
			w.mail = slices.Delete(w.mail, i, i+1)
		}
		if luck != 1 {
			w.spawn(message)
		}
	case len(w.actors) > 0:
		// The newest goes most often, which leaves some far behind.
		a := w.actors[max(r.IntN(len(w.actors)), r.IntN(len(w.actors)))]
		for calls := 1 + r.IntN(12); calls > 0 && slices.Contains(w.actors, a); calls-- {
			switch luck := r.IntN(100); {
			case luck == 0:
				w.end(a)
			case luck < 8:
				w.step(a, []fault{refused, lost, stale}[luck%3])
			default:
				w.step(a, none)
			}
		}
	}
}

// drain lets up to some calls be made without faults, and reports whether that was all.
func (w *world) drain(calls int) bool {
	for ; len(w.actors)+len(w.mail) > 0; calls-- {
		if calls == 0 {
			return false
		}
		if len(w.actors) == 0 {
			w.spawn(w.mail[0])
			w.mail = w.mail[1:]
		}
		w.step(w.actors[len(w.actors)-1], none)
	}
	return true
}

// settle lets everything run without faults, for long enough that a poll and every
// retry and deadline have come.
func (w *world) settle() {
	for start, round := w.now, 0; w.broken == ""; round++ {
		if !w.drain(20_000) {
			w.fail("the handlers keep waking each other")
			return
		}
		pending, _ := activity.Pending(context.Background(), w.store, []string{installation.Repositories[0].Name}, nil)
		if len(pending) == 0 && w.now.Sub(start) > 2*config.DefaultPoll {
			w.checkIdle()
			return
		} else if round > 20 {
			w.fail("still going on long after the last fault: %q", pending)
		}
		w.now = w.now.Add(config.DefaultPoll + time.Second)
		w.tick()
	}
}

// check holds the settled world to the promises.
func (w *world) check() {
	w.checkRecords()
	w.checkPins()
	ctx, head := context.Background(), w.tip()
	for round := 0; w.broken == "" && w.unblock(); round++ {
		if w.settle(); round > 20 {
			w.fail("the stacks ask for a person without end")
		}
	}
	for _, name := range w.stacks {
		stack, err := w.store.Stack(ctx, name)
		want, listed := version{code: w.head().contents[folder(name)]}, !w.head().dropped || name != w.droppable
		if hasInput(name) {
			want.image = w.image
		}
		switch {
		case w.head().broken && (err != nil || stack.Held(lifecycle.Removed)):
		case !listed && !w.head().broken:
			if w.cloud[name] != (version{}) || (err == nil && !stack.Gone) {
				w.fail("%s has been removed, and is still there", name)
			}
		case stack.Desired == nil || stack.Desired.Commit != head || stack.Hold != nil:
			w.fail("%s has not heard of the head", name)
		case len(stack.Open) > 0:
			w.fail("%s has a run that waits for good", name)
		case w.cloud[name] != want:
			w.fail("%s is not at its head: it has %q, not %q", name, w.cloud[name], want)
		case w.inputs[name] != w.outputsAbove(name):
			w.fail("%s was deployed with the outputs %q, which are now %q", name, w.inputs[name], w.outputsAbove(name))
		}
	}
	w.checkSecrets()
	w.checkRequest()
	for _, key := range slices.Sorted(maps.Keys(w.statuses)) {
		if status := w.statuses[key]; status == lifecycle.StatusPending || status == lifecycle.StatusRunning {
			w.fail("the status %s is %s for good", key, status)
		}
	}
	for key, record := range w.table.records {
		if key.Partition == "queue" || (key.Partition == "capacity" && strings.Contains(string(record.Data), `"run"`)) {
			w.fail("a place has leaked: %s", record.Data)
		}
	}
}

// A history is a list of events, each made from one number, so that rapid can
// shorten one that fails.
func TestPromisesHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		salt := rapid.Uint64().Draw(t, "salt")
		events := rapid.SliceOfN(rapid.SliceOfN(rapid.Uint32(), 30, 30), 2, 12).Draw(t, "events")
		w := newWorld(salt)
		for _, event := range slices.Concat(events...) {
			salt++
			w.happen(rand.New(rand.NewPCG(salt, uint64(event))))
		}
		w.settle()
		w.check()
		for len(w.actors) > 0 {
			w.end(w.actors[0])
		}
		if w.broken != "" {
			t.Fatalf("a promise is broken: %s", w.broken)
		}
	})
	if !t.Failed() {
		checkCounts(t)
	}
}

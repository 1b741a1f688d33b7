package control

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/telemetry"
)

const (
	// ReadingTimeout bounds one reading of a repository, stacks and all.
	ReadingTimeout = 2 * time.Minute
	maxProblems    = 20
	// With more sources than this, every reading tells every stack.
	maxSources = 200
)

// reading is one look at a repository.
//
// Its number orders it among the others. The number is taken after Git has been
// read, and only if no other reading took one since before Git was read, so a
// higher number always means refs that are at least as new.
type reading struct {
	*Dispatcher
	installation *config.Installation
	repository   config.Repository
	// before is the record as it was before Git was read.
	before store.Repository
	// number is 0 until it has been taken.
	number int64
	remote forge.Remote
	refs   selection.Refs
	trees  map[string]*selection.Tree
	// manifests are those of the trees.
	manifests manifests
	// verdicts are what the stacks have decided since the last reading that came to its end.
	verdicts []store.Verdict
}

func (d *Dispatcher) newReading(before store.Repository) *reading {
	return &reading{Dispatcher: d, installation: d.Installation.Current(), before: before, trees: map[string]*selection.Tree{}, manifests: manifests{}}
}

func (d *Dispatcher) serveRepository(ctx context.Context, name string) error {
	for {
		before, err := d.Store.Repository(ctx, name)
		now := d.Store.Now()
		if due := before.Due(now); err != nil || due.IsZero() || due.After(now) {
			return err
		}
		ctx := telemetry.With(ctx, telemetry.IDs{Delivery: before.Deliveries.After(before.Served)})
		r := d.newReading(before)
		var installed bool
		if r.repository, installed = r.installation.Repository(name); !installed || r.repository.Name != name {
			return r.update(ctx, func(record *store.Repository) {
				record.Served, record.Next, record.Busy = record.Requested, time.Time{}, time.Time{}
			})
		}
		if err = r.read(ctx); err != nil && !errors.Is(err, store.ErrOvertaken) {
			err = r.fail(ctx, err)
		}
		if !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
}

// update changes the repository's record, unless another reading has come after this one.
func (r *reading) update(ctx context.Context, change func(*store.Repository), notices ...lifecycle.CommitStatus) error {
	return r.Store.UpdateRepository(ctx, r.before.Name, func(record *store.Repository) ([]lifecycle.CommitStatus, error) {
		if record.Observation != max(r.number, r.before.Observation) {
			return nil, store.ErrOvertaken
		}
		change(record)
		return notices, nil
	})
}

func (r *reading) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(gitrepo.ForOneReading(ctx), ReadingTimeout)
	defer cancel()
	host, err := r.Hosts.Host(r.repository.Name)
	if err != nil {
		return err
	}
	if r.remote, err = host.Remote(ctx, r.repository.Name); err != nil {
		return err
	}
	if r.refs, err = r.Git.Refs(ctx, r.remote); err != nil {
		return err
	}
	heard := r.before.Heard == r.digest(r.before.Sources)
	unchanged := heard && r.before.Recheck <= r.before.Served
	err = r.update(ctx, func(record *store.Repository) {
		// Even a reading that found nothing new takes a number, to turn away a
		// slower one that saw a commit which has been reverted since.
		record.Observation++
		heard = heard && record.Heard == r.before.Heard
		if unchanged && heard {
			r.complete(record, store.Outcome{Unchanged: true, Followed: r.followed(record.Sources), Problems: record.Problems})
		} else {
			unchanged, record.Heard, record.Busy = false, "", r.Store.Now().Add(ReadingTimeout)
		}
	})
	// Most polls find nothing, and are not worth a line.
	if head, _ := r.refs.Head(config.Source{}); err == nil && (r.before.Behind() || !unchanged) {
		slog.InfoContext(ctx, "repository read", "head", head.Commit, "changed", !unchanged)
	}
	if err != nil || unchanged {
		return err
	}
	r.number = r.before.Observation + 1
	return r.tellStacks(ctx, heard)
}

// digest covers all that a reading depends on.
func (r *reading) digest(sources []config.Source) string {
	h := sha256.New()
	encoder := json.NewEncoder(h)
	_ = encoder.Encode(r.installation.Profiles)
	for _, source := range append([]config.Source{{}}, sources...) {
		head, _ := r.refs.Head(source)
		_ = encoder.Encode(head)
		// A tag that is passed over has to be explained, and a stack may be at one.
		tags := map[string]string{}
		for _, tag := range r.refs.Matching(source) {
			tags[tag] = r.refs.Tags[tag]
		}
		_ = encoder.Encode(tags)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// complete marks the requests as served that were there before Git was read.
func (r *reading) complete(record *store.Repository, outcome store.Outcome) {
	now := r.Store.Now()
	if record.Told < record.Observation {
		record.Told, record.Outcome = record.Observation, &outcome
	}
	record.Served, record.Read, record.Next = r.before.Requested, now, now.Add(r.repository.Poll)
	record.Busy, record.Error, record.Failures = time.Time{}, "", 0
}

// followed returns the branches and tags that sources stand for, the default branch first.
func (r *reading) followed(sources []config.Source) (refs []config.Source) {
	if len(sources) > maxSources {
		return nil
	}
	for _, source := range append([]config.Source{{}}, sources...) {
		if head, _ := r.refs.Head(source); head.At != (config.Source{}) && head.At.Commit == "" && !slices.Contains(refs, head.At) {
			refs = append(refs, head.At)
		}
	}
	return refs
}

func (r *reading) fail(ctx context.Context, cause error) error {
	slog.WarnContext(ctx, "reading a repository", "error", cause)
	return r.update(ctx, func(record *store.Repository) {
		record.Failures++
		record.Error = lifecycle.Clip(cause.Error(), 1000)
		record.Busy, record.Next = time.Time{}, r.Store.Now().Add(forge.Pause(cause, record.Failures))
	})
}

// tellStacks tells the stacks what Git says. If they have heard the same refs before, it
// is only for the paths that some of them have learned.
func (r *reading) tellStacks(ctx context.Context, heard bool) error {
	known, err := r.Store.Roster(ctx, r.repository.Name)
	if err != nil {
		return err
	}
	p, err := r.plan(ctx, known.Stacks)
	if err != nil {
		return err
	}
	named := byName(known.Stacks)
	if err := r.addUses(p, named); err != nil {
		return err
	}
	if err := r.addNeeds(p, named); err != nil {
		return err
	}
	retaker, concerned := r.newRetaker(p, named), p.concerned(named)
	for _, wave := range p.waves() {
		wave = slices.DeleteFunc(wave, func(s sighting) bool { return heard && !concerned[s.name] })
		if err := retaker.deliver(ctx, p, known, wave); err != nil {
			return err
		}
	}
	head, _ := r.refs.Head(config.Source{})
	problems := p.problems[:min(len(p.problems), maxProblems)]
	var notices []lifecycle.CommitStatus
	// A repository that has never had a stackrun.yaml is not doing anything wrong.
	if head.Commit != "" && (len(known.Stacks) > 0 || !p.unconfigured) {
		notices = append(notices, settingsNotice(head.Commit, problems))
	}
	outcome := store.Outcome{Followed: r.followed(p.sources), Problems: problems}
	slices.SortFunc(r.verdicts, func(a, b store.Verdict) int { return strings.Compare(a.Stack, b.Stack) })
	outcome.Add(r.verdicts)
	return r.update(ctx, func(record *store.Repository) {
		r.complete(record, outcome)
		record.DefaultBranch, record.Head, record.Problems, record.Sources = r.refs.DefaultBranch, head.Commit, problems, nil
		if !p.provisional && len(p.sources) <= maxSources {
			record.Heard, record.Sources = r.digest(p.sources), p.sources
		}
	}, notices...)
}

func settingsNotice(commit string, problems config.Problems) lifecycle.CommitStatus {
	notice := lifecycle.CommitStatus{Commit: commit, Context: lifecycle.SettingsContext, Status: lifecycle.StatusFailure}
	switch n := len(problems); n {
	case 0:
		notice.Status, notice.Description = lifecycle.StatusSuccess, "The settings are valid"
	case 1:
		notice.Description = problems[0].Error()
	default:
		notice.Description = fmt.Sprintf("%v (and %d more)", problems[0], n-1)
	}
	return notice
}

// deliver tells some stacks what the plan says about them, those that will run first.
func (t *retaker) deliver(ctx context.Context, p *plan, known *store.Roster, sightings []sighting) error {
	r := t.reading
	installed := func(repository string) bool {
		found, ok := r.installation.Repository(repository)
		return ok && found.Name == repository
	}
	slices.SortStableFunc(sightings, func(a, b sighting) int { return a.order() - b.order() })
	var mu sync.Mutex
	return r.Store.Each(len(sightings), func(i int) error {
		s := sightings[i]
		s.Number = r.number
		decision, err := known.ObserveWith(ctx, s.name, s.Number, installed, func(stack lifecycle.Stack) (lifecycle.Observation, error) {
			return t.observation(ctx, s, stack)
		})
		mu.Lock()
		defer mu.Unlock()
		if err == nil && decision.Observation > r.before.Told {
			r.verdicts = append(r.verdicts, store.Verdict{Stack: s.name, Decision: decision})
		}
		if taken, ok := errors.AsType[*store.NameTaken](err); ok {
			p.refuse(s.line, fmt.Sprintf("the name %s belongs to a stack of %s; remove it there first, or rename the project", s.name, taken.Repository))
			p.provisional = true
			return nil
		}
		return err
	})
}

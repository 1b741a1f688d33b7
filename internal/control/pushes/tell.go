package pushes

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// tellStacks tells the stacks what Git says. If they have heard the same refs before, it
// is only for those that have learned paths or have questions.
func (r *reading) tellStacks(ctx context.Context, heard bool) error {
	known, err := r.Store.Roster(ctx, r.Repository.Name)
	if err != nil {
		return err
	}
	p, err := r.plan(ctx, known.Stacks)
	if err != nil {
		return err
	}
	named := lifecycle.ByName(known.Stacks)
	if err := r.addUses(p, named); err != nil {
		return err
	}
	if err := r.addNeeds(p, named); err != nil {
		return err
	}
	layout := p.layout()
	retaker, concerned := r.newRetaker(p, named), p.concerned(named)
	for _, wave := range p.waves() {
		wave = slices.DeleteFunc(wave, func(s stackUpdate) bool { return heard && !concerned[s.name] })
		if err := retaker.deliver(ctx, p, known, wave); err != nil {
			return err
		}
	}
	if err := r.Store.NoteMoved(ctx, r.Repository.Name, r.number, r.digest(p.sources), layout); err != nil {
		return err
	}
	head, _ := r.Snapshot.Default()
	problems := p.problems[:min(len(p.problems), MaxProblems)]
	var statuses []lifecycle.CommitStatus
	// A repository that has never had a stackrun.yaml is not doing anything wrong.
	if head.Commit != "" && (len(known.Stacks) > 0 || !p.unconfigured) {
		statuses = append(statuses, settingsStatus(head.Commit, problems))
	}
	outcome := r.outcome(p.sources, problems)
	if outcome.Found = r.found(problems); outcome.Found != nil {
		if err := r.Store.ListFurtherHeads(ctx, r.Repository.Name, *outcome.Found); err != nil {
			return err
		}
	}
	return r.update(ctx, func(record *store.Repository) {
		r.complete(record, outcome)
		record.DefaultBranch, record.Head, record.Problems, record.Sources = r.Snapshot.DefaultBranch(), head.Commit, problems, nil
		if !p.provisional && len(p.sources) <= maxSources {
			record.Heard, record.Sources = r.digest(p.sources), p.sources
		}
	}, statuses...)
}

// layout identifies what decides which stacks a change to a file runs, and under which rules.
func (p *plan) layout() string {
	h := sha256.New()
	encoder := json.NewEncoder(h)
	for _, s := range p.updates {
		_ = encoder.Encode(s.entry)
		if s.Revision != nil {
			_, _ = fmt.Fprintf(h, "%s %d %q", s.name, s.Revision.Edition, s.Revision.Derived)
		}
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// deliver tells some stacks what the plan says about them, those that will run first.
func (t *retaker) deliver(ctx context.Context, p *plan, known *store.Roster, updates []stackUpdate) error {
	r := t.reading
	installed := func(repository string) bool {
		found, ok := r.Installation.Repository(repository)
		return ok && found.Name == repository
	}
	slices.SortStableFunc(updates, func(a, b stackUpdate) int { return a.order() - b.order() })
	head, _ := r.Snapshot.Default()
	var mu sync.Mutex
	return r.Store.Each(len(updates), func(i int) error {
		s := updates[i]
		s.Number, s.Listed = r.number, lifecycle.Relisting{Commit: head.Commit, Branch: head.At.Branch}
		var told *lifecycle.State
		decision, err := known.ObserveWith(ctx, s.name, s.Number, installed, func(state *lifecycle.State) (lifecycle.Observation, error) {
			told = state
			return t.observation(ctx, s, state)
		})
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			r.verdicts = append(r.verdicts, store.VerdictOf(told.Stack, decision.Observation > r.before.Told))
		}
		if taken, ok := errors.AsType[*store.NameTaken](err); ok {
			p.refuse(s.line, fmt.Sprintf("the name %s belongs to a stack of %s; remove it there first, or rename the project", s.name, taken.Repository))
			p.provisional = true
			return nil
		}
		return err
	})
}

func settingsStatus(commit string, problems config.Problems) lifecycle.CommitStatus {
	status := lifecycle.CommitStatus{Commit: commit, Context: lifecycle.SettingsContext, Status: lifecycle.StatusFailure}
	switch n := len(problems); n {
	case 0:
		status.Status, status.Description = lifecycle.StatusSuccess, "The settings are valid"
	case 1:
		status.Description = problems[0].Error()
	default:
		status.Description = fmt.Sprintf("%v (and %d more)", problems[0], n-1)
	}
	return status
}

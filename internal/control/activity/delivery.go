package activity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

// listed bounds the verdicts that a delivery comes with. Its commit's account has them all.
const listed = 50

// ExplainDeliveries says why each of some deliveries did or did not start a run, for someone who sees all stacks.
func ExplainDeliveries(ctx context.Context, s *store.Store, deliveries []store.Delivery) ([]protocol.Delivery, error) {
	return explainDeliveries(ctx, s, deliveries, reach{})
}

func explainDeliveries(ctx context.Context, s *store.Store, deliveries []store.Delivery, within reach) ([]protocol.Delivery, error) {
	views := make([]protocol.Delivery, len(deliveries))
	return views, s.Each(len(views), func(i int) (err error) {
		views[i], err = explainDelivery(ctx, s, deliveries[i], within, allowance(i))
		return err
	})
}

func explainDelivery(ctx context.Context, s *store.Store, d store.Delivery, within reach, reads int) (protocol.Delivery, error) {
	view := protocol.Delivery{ID: d.ID, HostID: d.Delivery, Repository: d.Repository, Received: d.Received, Subject: subjectOf(d)}
	if d.Ignored != "" {
		view.Result, view.Reason = protocol.ResultIgnored, d.Ignored
		return view, nil
	}
	if d.Command != nil {
		command, err := s.Command(ctx, d.Repository, d.Command.ID)
		if command.Refused != "" && within.sight != nil {
			command.Refused = "its pull request has the reason"
		}
		view.Result, view.Reason = explainCommand(command)
		return view, err
	}
	outcome, err := s.OutcomeOf(ctx, d)
	if err != nil {
		return view, err
	}
	if outcome != nil {
		err := explainOutcome(ctx, s, &view, d, *outcome, within, reads)
		return view, err
	}
	var failure string
	if d.Pull != "" {
		record, getErr := s.Pull(ctx, d.Repository, d.Pull)
		failure, err = record.Error, getErr
	} else {
		record, getErr := s.Repository(ctx, d.Repository)
		failure, err = record.Error, getErr
	}
	view.Result, view.Reason = protocol.ResultPending, "Git is being read"
	if failure != "" {
		view.Result, view.Reason = protocol.ResultProblem, "Git cannot be read, and is tried again: "+failure
	}
	return view, err
}

func subjectOf(d store.Delivery) string {
	_, notNumber := strconv.Atoi(d.Pull)
	switch {
	case d.Poll != nil:
		return "poll"
	case d.Ref != "":
		return "push to " + source.OfRef(d.Ref).String()
	case d.Pull != "" && notNumber != nil:
		return "merge queue " + d.Pull
	case d.Pull != "":
		return "request " + d.Pull
	case d.Command != nil && d.Command.Comment != 0:
		return fmt.Sprintf("comment on request %d", d.Command.Pull)
	case d.Command != nil:
		return fmt.Sprintf("%s clicked %s", d.Command.User, d.Command.Verb)
	default:
		return d.Event
	}
}

func explainCommand(c store.Command) (protocol.Result, string) {
	switch {
	case c.Refused != "":
		return protocol.ResultProblem, "the command was refused: " + c.Refused
	case c.Failures >= pull.MaxFailures:
		return protocol.ResultProblem, "the command was given up, as the Git host did not answer for a day"
	case c.Done:
		return protocol.ResultIdle, "the command was served; the audit trail and the pull request's comment show what it did"
	default:
		return protocol.ResultPending, "the command is being served"
	}
}

const noneInSight = "none of the stacks that you can see needed a run"

func explainOutcome(ctx context.Context, s *store.Store, view *protocol.Delivery, d store.Delivery, o store.Outcome, within reach, reads int) error {
	sight := within.sight
	view.Result, view.Outcome = protocol.ResultIdle, protocol.OutcomeNothing
	// Deliveries that come together share a reading, whose runs are not this one's doing.
	if pushed, nobodys := unfollowedRef(d, o); nobodys {
		view.Reason = noneInSight
		if sight == nil {
			view.Reason = unfollowed(pushed, o.Followed)
		}
		return nil
	}
	t := newTracer(ration(s, reads), within, d.Repository, o.Tips[d.Ref])
	readings, repeat, err := t.readingsOf(ctx, s, d, o)
	if err != nil {
		return err
	}
	a, err := t.tellDelivery(ctx, d, o, readings, reads)
	if errors.Is(err, errTooMuch) {
		t.sketch(view, o, readings, repeat)
		return nil
	} else if err != nil {
		return err
	}
	a.Problems = spell(o.Problems)
	a.judge(false, false)
	ran, idle := protocol.SplitVerdicts(a.Verdicts)
	view.Account, view.Stacks, view.Runs, view.Idle = a.Account, a.Verdicts[:min(len(a.Verdicts), listed)], len(ran), len(idle)
	if sight == nil {
		view.Notes, view.Idle = o.Notes, view.Idle+o.MoreIdle
	}
	view.Notes = append(view.Notes, a.Problems...)
	started, deeds := a.deeds()
	switch {
	case repeat:
		view.Reason = "Git had nothing that an earlier delivery or poll had not found"
	case len(a.Problems) > 0 && started:
		view.Result, view.Reason = protocol.ResultProblem, "the settings have a fault; "+deeds
	case len(a.Problems) > 0:
		view.Result, view.Reason = protocol.ResultProblem, "the settings have a fault"
	case started:
		view.Result, view.Reason = protocol.ResultStarted, deeds
	case len(ran) > 0:
		view.Reason = "the runs that it calls for had been queued already"
	case len(a.Pending) > 0:
		view.Reason = "it has started no run so far"
	case sight != nil:
		view.Reason = noneInSight
	default:
		view.Reason = cmp.Or(o.Summary, "no stack needed a run")
	}
	return nil
}

func unfollowed(pushed config.Source, followed []config.Source) string {
	names := make([]string, min(len(followed), 10))
	for i := range names {
		names[i] = followed[i].String()
	}
	return fmt.Sprintf("no stack is at %s; stackrun follows %s", pushed, strings.Join(names, ", "))
}

// readingsOf returns the reading that served a delivery or, if that had nothing new of its ref, those that had
// brought its commit. What stacks have made of other refs is left out, as those have deliveries of their own.
func (t *tracer) readingsOf(ctx context.Context, s *store.Store, d store.Delivery, o store.Outcome) (readings []store.Reading, repeat bool, err error) {
	own, err := readingOf(ctx, s, d.Repository, o)
	if err != nil {
		return nil, false, err
	}
	if t.commit == "" {
		t.commit = firstCommit(own)
		return []store.Reading{own}, o.Unchanged, nil
	}
	tips := slices.Collect(maps.Values(o.Tips))
	forget(own, func(v store.Verdict) bool { return !v.Concerns(t.commit) && slices.ContainsFunc(tips, v.Concerns) })
	brought := slices.ContainsFunc(own.Heads, func(head store.Head) bool { return head.Commit == t.commit })
	if !o.Unchanged && (d.Pull != "" || brought || slices.ContainsFunc(own.Verdicts, store.Verdict.Decided)) {
		return []store.Reading{own}, false, nil
	}
	readings, err = s.ReadingsOf(ctx, d.Repository, t.commit)
	readings = slices.DeleteFunc(readings, func(r store.Reading) bool { return r.Pull != d.Pull })
	if d.Pull != "" {
		readings = readings[max(0, len(readings)-1):]
	}
	for _, reading := range readings {
		forget(reading, func(v store.Verdict) bool { return !v.Concerns(t.commit) })
	}
	return readings, true, err
}

// readingOf returns the reading that an outcome names or holds. One that has expired is empty.
func readingOf(ctx context.Context, s *store.Store, repository string, o store.Outcome) (store.Reading, error) {
	if o.Reading == "" {
		return store.Reading{Verdicts: o.Verdicts}, nil
	}
	reading, err := s.Reading(ctx, repository, o.Reading)
	if errors.Is(err, store.ErrNotFound) {
		return store.Reading{}, nil
	}
	return reading, err
}

// unfollowedRef returns what a delivery has pushed, and whether it is known that no stack followed that.
func unfollowedRef(d store.Delivery, o store.Outcome) (config.Source, bool) {
	pushed := source.OfRef(d.Ref)
	return pushed, d.Ref != "" && len(o.Followed) > 0 && !slices.Contains(o.Followed, pushed)
}

// forget turns some of a reading's verdicts into those of stacks that had nothing to decide.
func forget(r store.Reading, unwanted func(store.Verdict) bool) {
	for i, v := range r.Verdicts {
		if unwanted(v) {
			r.Verdicts[i].Decision = lifecycle.Decision{Commit: v.Commit}
		}
	}
}

// tellDelivery returns the account of some readings. Unlike a commit's, it leaves out what people have started since.
func (t *tracer) tellDelivery(ctx context.Context, d store.Delivery, o store.Outcome, readings []store.Reading, reads int) (Account, error) {
	if len(t.withRuns(readings)) > reads {
		return Account{}, errTooMuch
	}
	for _, reading := range readings {
		if err := t.hear(ctx, reading.Verdicts, d.Received); err != nil {
			return Account{}, err
		}
	}
	if err := t.addUnlisted(ctx, d, o); err != nil {
		return Account{}, err
	}
	return t.account(ctx, readings...)
}

func (t *tracer) withRuns(readings []store.Reading) (verdicts []store.Verdict) {
	for _, reading := range readings {
		for _, v := range reading.Verdicts {
			if v.Run != "" && t.matters(v.Stack) {
				verdicts = append(verdicts, v)
			}
		}
	}
	return verdicts
}

// sketch explains a delivery whose runs are too many to follow. It has no outcome, and calls no stack idle.
func (t *tracer) sketch(view *protocol.Delivery, o store.Outcome, readings []store.Reading, repeat bool) {
	started := 0
	for _, v := range t.withRuns(readings) {
		if !t.sight.sees(v.Stack) {
			continue
		}
		joined := v.Run < store.IDsFrom(v.At)
		if view.Runs++; view.Runs <= listed {
			view.Stacks = append(view.Stacks, protocol.Verdict{Stack: v.Stack, Commit: v.Commit, Run: v.Run, Reason: v.Reason, Joined: joined})
		}
		if !joined && !repeat {
			started++
		}
	}
	// Its message is left out, since one of the runs may have masked it.
	view.Account, view.Reason = protocol.Account{Commit: t.describe(readings, nil).Commit}, "its commit's page says what has come of it"
	if view.Problems, view.Notes = spell(o.Problems), spell(o.Problems); started > 0 {
		view.Result, view.Reason = protocol.ResultStarted, "it started "+lifecycle.Count(started, "run")+" or more; "+view.Reason
	}
	if len(o.Problems) > 0 && !repeat {
		view.Result = protocol.ResultProblem
	}
}

func firstCommit(r store.Reading) string {
	if len(r.Heads) > 0 {
		return r.Heads[0].Commit
	}
	if i := slices.IndexFunc(r.Verdicts, func(v store.Verdict) bool { return v.Commit != "" && v.Decided() }); i >= 0 {
		return r.Verdicts[i].Commit
	}
	return ""
}

// addUnlisted adds the runs that only statuses name: a destroy that had to wait for a deploy, and
// those for which an outcome with verdicts of its own had no room.
func (t *tracer) addUnlisted(ctx context.Context, d store.Delivery, o store.Outcome) (err error) {
	for name, v := range t.verdicts {
		if destroyLater(v) {
			err = errors.Join(err, t.shown(ctx, v.Via, func(stack string) bool { return stack == name }))
		}
	}
	if o.MoreRuns > 0 && d.Pull == "" {
		err = errors.Join(err, t.shown(ctx, t.commit, func(stack string) bool { return stack != "" && !t.verdicts[stack].Decided() }))
	}
	return err
}

// deeds reports whether the account has a run that was started for it, and says how many.
func (a *Account) deeds() (bool, string) {
	started, joined := 0, 0
	for _, run := range a.Runs {
		switch {
		case run.Earlier || run.replaces:
		case run.Joined:
			joined++
		default:
			started++
		}
	}
	text := "it started " + lifecycle.Count(started, "run")
	if joined > 0 {
		text += " and joined " + lifecycle.Count(joined, "older run")
	}
	return started > 0, text
}

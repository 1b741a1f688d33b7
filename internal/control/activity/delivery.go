package activity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// ExplainDelivery says why a delivery did or did not start a run.
func ExplainDelivery(ctx context.Context, s *store.Store, d store.Delivery, sight Sight) (protocol.Delivery, error) {
	view := protocol.Delivery{ID: d.ID, HostID: d.Delivery, Repository: d.Repository, Received: d.Received, Subject: subjectOf(d)}
	if d.Ignored != "" {
		view.Result, view.Reason = protocol.ResultIgnored, d.Ignored
		return view, nil
	}
	if d.Command != nil {
		command, err := s.Command(ctx, d.Repository, d.Command.ID)
		if command.Refused != "" && sight != nil {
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
		err := explainOutcome(ctx, s, &view, d, *outcome, sight)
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

func explainOutcome(ctx context.Context, s *store.Store, view *protocol.Delivery, d store.Delivery, o store.Outcome, sight Sight) error {
	view.Result, view.Outcome = protocol.ResultIdle, protocol.OutcomeNothing
	// Deliveries that come together share a reading, whose runs are not this one's doing.
	if pushed := source.OfRef(d.Ref); d.Ref != "" && len(o.Followed) > 0 && !slices.Contains(o.Followed, pushed) {
		view.Reason = noneInSight
		if sight == nil {
			view.Reason = unfollowed(pushed, o.Followed)
		}
		return nil
	}
	repeat := o.Unchanged || (o.Reading == "" && o.Tips[d.Ref] != "" && d.Pull == "")
	a, err := tellDelivery(ctx, s, d, o, repeat, sight)
	if err != nil {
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

// tellDelivery returns the account of the reading that served a delivery or, if that was a repeat, of
// those that had brought its commit. Unlike a commit's, it leaves out what people have started since.
func tellDelivery(ctx context.Context, s *store.Store, d store.Delivery, o store.Outcome, repeat bool, sight Sight) (a Account, err error) {
	t := newTracer(s, sight, d.Repository, o.Tips[d.Ref])
	readings := []store.Reading{{Verdicts: o.Verdicts}}
	switch {
	case o.Reading != "":
		if readings[0], err = s.Reading(ctx, d.Repository, o.Reading); errors.Is(err, store.ErrNotFound) {
			err = nil
		}
	case repeat && t.commit != "":
		readings, err = s.ReadingsOf(ctx, d.Repository, t.commit)
		readings = slices.DeleteFunc(readings, func(r store.Reading) bool { return r.Pull != d.Pull })
		if d.Pull != "" {
			readings = readings[max(0, len(readings)-1):]
		}
	}
	switch {
	case err != nil:
	case repeat:
		err = t.hearOfCommit(ctx, readings)
	default:
		t.commit = cmp.Or(t.commit, firstCommit(readings[0]))
		err = t.hear(ctx, readings[0].Verdicts, d.Received)
	}
	if err == nil {
		err = t.addUnlisted(ctx, d, o)
	}
	if err != nil {
		return a, err
	}
	return t.account(ctx, readings...)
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

package activity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

// Sight reports whether someone may know of a stack. Nil sees all.
type Sight func(stack string) bool

func (s Sight) sees(stack string) bool { return s == nil || s(stack) }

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
		explainOutcome(&view, d, *outcome, sight)
		return view, nil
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

// started tells a run that a delivery started from one that its commit only joined. IDs sort by time.
func started(d store.Delivery, v store.Verdict) bool {
	return v.Run > d.ID || (d.Poll != nil && v.Run != "")
}

func explainOutcome(view *protocol.Delivery, d store.Delivery, o store.Outcome, sight Sight) {
	view.Result = protocol.ResultIdle
	// Deliveries that come together share a reading, whose runs are not this one's doing.
	if pushed := source.OfRef(d.Ref); d.Ref != "" && len(o.Followed) > 0 && !slices.Contains(o.Followed, pushed) {
		followed := make([]string, min(len(o.Followed), 10))
		for i := range followed {
			followed[i] = o.Followed[i].String()
		}
		view.Reason = fmt.Sprintf("no stack is at %s; stackrun follows %s", pushed, strings.Join(followed, ", "))
		return
	}
	runs := 0
	if sight == nil {
		runs, view.Notes = o.MoreRuns, o.Notes
		if more := o.MoreRuns + o.MoreIdle; more > 0 {
			view.Notes = append(view.Notes, fmt.Sprintf("%d more stack(s) are not listed, of which %d run.", more, o.MoreRuns))
		}
	}
	for _, v := range o.Verdicts {
		if sight.sees(v.Stack) {
			view.Stacks = append(view.Stacks, protocol.Verdict{Stack: v.Stack, Commit: v.Commit, Run: v.Run, Reason: v.Reason})
			if started(d, v) {
				runs++
			}
		}
	}
	for _, problem := range o.Problems {
		view.Notes = append(view.Notes, problem.Error())
	}
	switch {
	case o.Unchanged:
		view.Reason = "Git had nothing that an earlier delivery or poll had not found"
	case runs > 0:
		view.Result, view.Reason = protocol.ResultStarted, fmt.Sprintf("it started %d run(s)", runs)
	case len(o.Problems) > 0:
		view.Result, view.Reason = protocol.ResultProblem, "the settings have a fault"
	case slices.ContainsFunc(view.Stacks, func(v protocol.Verdict) bool { return v.Run != "" }):
		view.Reason = "the runs that it calls for had been queued already"
	case sight != nil && o.MoreRuns > 0:
		view.Reason = "it ran more stacks than are kept here; your stacks' own pages say whether they were among them"
	case sight != nil:
		view.Reason = "none of the stacks that you can see needed a run"
	default:
		view.Reason = cmp.Or(o.Summary, "no stack needed a run")
	}
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// maxAnswerArgs is as many as the API takes in one question.
const maxAnswerArgs = 200

// answers is what has come of approving or rejecting several plans.
type answers struct {
	Answered []protocol.Run  `json:"answered"`
	Refused  []refusedAnswer `json:"refused"`
	// Unplanned are the chosen runs that have no plan yet.
	Unplanned []protocol.Run `json:"unplanned"`
}

type refusedAnswer struct {
	Stack  string `json:"stack"`
	Run    string `json:"run,omitempty"`
	Error  string `json:"error"`
	Status int    `json:"status,omitempty"`
}

type planID struct {
	run    string
	number int
}

// answering approves or rejects the plans that a command line chooses.
type answering struct {
	*app
	answer    protocol.Action
	yes, wait bool
	// override and reason are for an admin who releases a plan.
	override bool
	reason   string

	// stacks are the names and patterns that were given, and runs those given by ID.
	stacks []string
	runs   []protocol.Run
	// seen holds the plans that have been shown, so that none is asked about twice.
	seen map[planID]bool
	// awaited holds the runs whose end --wait reports, and succeeded those of them that did.
	awaited   []string
	succeeded []protocol.Run
	result    answers
}

func (q *answering) command(short, long string) *cobra.Command {
	var plan int
	verb := "  stackrun " + string(q.answer) + " "
	command := &cobra.Command{
		Use: string(q.answer) + " RUN|STACK...", Short: short, Long: long, Args: arguments(1, maxAnswerArgs),
		Example: verb + exampleRun + "\n" + verb + exampleRun + " --plan 2\n" + verb + "network/prod app/prod",
		RunE: func(command *cobra.Command, args []string) error {
			q.wait = q.wait || q.detailed
			switch {
			case q.override || q.reason != "":
				return q.overrideRun(command.Context(), args, plan)
			case len(args) == 1 && !namesStacks(args[0]) && !q.wait:
				return q.actOnRun(command.Context(), args[0], q.answer, plan)
			case plan != 0:
				return usage("--plan goes with one run's ID and without --wait; leave it out, and the command answers only the plans that it shows")
			default:
				return q.answerAll(command.Context(), args)
			}
		},
	}
	command.Flags().IntVar(&plan, "plan", 0, "act only if the run is still waiting with the plan of this `NUMBER`, so that you never answer a plan that you have not read")
	command.Flags().BoolVar(&q.yes, "yes", false, "do not ask for confirmation; without a terminal, stacks and patterns need this")
	return command
}

var runID = regexp.MustCompile(`^[0-9a-z]{16}$`)

// namesStacks tells a stack's name or a pattern from a run's ID. A name need not have a slash.
func namesStacks(arg string) bool { return !runID.MatchString(arg) }

func (q *answering) answerAll(ctx context.Context, args []string) error {
	if _, present := q.keyboard(); !present && !q.yes && (q.wait || slices.ContainsFunc(args, namesStacks)) {
		return usage("there is no terminal on which to ask before stackrun %ss these plans; add --yes, or give the IDs that `stackrun runs --state awaiting_approval` lists", q.answer)
	}
	if err := q.choose(ctx, args); err != nil {
		return err
	}
	q.seen = map[planID]bool{}
	q.result = answers{Answered: []protocol.Run{}, Refused: []refusedAnswer{}, Unplanned: []protocol.Run{}}
	var err error
	if q.wait {
		err = q.answerAsTheyArrive(ctx)
	} else {
		err = q.answerThoseWaiting(ctx)
	}
	if err != nil && len(q.result.Answered)+len(q.result.Refused) == 0 {
		return err
	}
	// What was answered before an error still stands, so it is reported.
	if showErr := show(q.app, q.result, q.printUnplanned); err != nil || showErr != nil {
		return errors.Join(err, showErr)
	}
	if len(q.result.Refused) > 0 {
		return errReported
	}
	return q.detailedExit(ctx, q.succeeded...)
}

// choose looks every argument up, so that a slip in one is found before any plan is answered.
func (q *answering) choose(ctx context.Context, args []string) error {
	for _, arg := range slices.Compact(slices.Sorted(slices.Values(args))) {
		if namesStacks(arg) {
			q.stacks = append(q.stacks, arg)
			continue
		}
		run, err := get[protocol.RunDetail](ctx, q.app, runPath(arg), "brief", "true")
		if err != nil {
			return err
		}
		q.runs = append(q.runs, run.Run)
	}
	if len(q.stacks) == 0 {
		return nil
	}
	_, err := q.resolveStacks(ctx, q.stacks)
	return err
}

// look returns the plans of the chosen runs and stacks.
func (q *answering) look(ctx context.Context) (protocol.Plans, error) {
	query := url.Values{"stacks": slices.Clone(q.stacks), "pending": {strconv.FormatBool(q.wait)}}
	for _, run := range q.runs {
		query.Add("stacks", run.Stack)
	}
	plans, err := get[protocol.Plans](ctx, q.app, "/plans?"+query.Encode())
	if err != nil {
		return plans, err
	}
	other := func(run protocol.Run) bool { return !standsFor(q.stacks, run.Stack) && !hasRun(q.runs, run.ID) }
	plans.Awaiting = slices.DeleteFunc(plans.Awaiting, other)
	plans.Unplanned = slices.DeleteFunc(plans.Unplanned, other)
	q.result.Unplanned = plans.Unplanned
	return plans, nil
}

func hasRun(runs []protocol.Run, id string) bool {
	return slices.ContainsFunc(runs, func(run protocol.Run) bool { return run.ID == id })
}

func (q *answering) answerThoseWaiting(ctx context.Context) error {
	plans, err := q.look(ctx)
	if err != nil {
		return err
	}
	for _, run := range q.runs {
		if !hasRun(plans.Awaiting, run.ID) {
			q.refuseUnready(run)
		}
	}
	for _, name := range q.stacks {
		if !config.IsPattern(name) && !slices.ContainsFunc(plans.Awaiting, func(run protocol.Run) bool { return run.Stack == name }) {
			q.refuse(protocol.Run{Stack: name}, fmt.Errorf("it has no plan that awaits approval; see `stackrun explain %s`", name))
		}
	}
	if len(plans.Awaiting)+len(q.result.Refused) == 0 {
		q.refuse(protocol.Run{Stack: strings.Join(q.stacks, " ")}, errors.New("no matching stack has a plan that awaits approval"))
	}
	return q.answerPlans(ctx, plans.Awaiting)
}

func (q *answering) answerAsTheyArrive(ctx context.Context) error {
	for _, run := range q.runs {
		if run.State.Final() {
			q.refuseUnready(run)
		} else {
			q.await(run.ID)
		}
	}
	reached := time.Now()
	for poll := (poller{}); ; poll.wait() {
		plans, err := q.look(ctx)
		if err != nil {
			if protocol.Refused(err) || time.Since(reached) > outageLimit {
				return err
			}
			continue
		}
		for _, run := range plans.Unplanned {
			if q.await(run.ID) {
				q.warn("%s: run %s has no plan yet, and %s.", run.Stack, run.ID, standing(run))
			}
		}
		fresh := slices.DeleteFunc(plans.Awaiting, func(run protocol.Run) bool { return q.seen[planID{run.ID, run.Plan}] })
		if len(fresh)+len(plans.Pending) == 0 {
			return q.reportEnds(ctx)
		}
		if err := q.answerPlans(ctx, fresh); err != nil {
			return err
		}
		reached = time.Now()
	}
}

// await notes a run whose end has to be reported, and reports whether it is new.
func (q *answering) await(id string) bool {
	if slices.Contains(q.awaited, id) {
		return false
	}
	q.awaited = append(q.awaited, id)
	return true
}

// answerPlans shows the plans of some runs, asks once, and answers those that it showed.
func (q *answering) answerPlans(ctx context.Context, runs []protocol.Run) error {
	var shown []protocol.Run
	for _, listed := range runs {
		// The plan's number and its diff come in one answer, so they belong together.
		run, err := get[protocol.RunDetail](ctx, q.app, runPath(listed.ID))
		q.seen[planID{listed.ID, max(listed.Plan, run.Plan)}] = true
		switch {
		case err != nil:
			q.refuse(listed, err)
		case run.State != lifecycle.AwaitingApproval:
			q.refuseUnready(run.Run)
		default:
			shown = append(shown, run.Run)
			if q.answer == protocol.Approve {
				q.printPlan(run)
			}
		}
	}
	if len(shown) == 0 {
		return nil
	}
	if !q.confirmed(shown) {
		return fmt.Errorf("you did not type yes, so %s still waiting", lifecycle.Counted(len(shown), "plan", "is", "are"))
	}
	for _, plan := range shown {
		run, err := send[protocol.Run](ctx, q.app, http.MethodPost, answerPath(plan, q.answer), protocol.None{})
		if err != nil {
			q.refuse(plan, err)
			continue
		}
		q.await(run.ID)
		q.result.Answered = append(q.result.Answered, run)
		if q.answer == protocol.Approve {
			q.printf("%s: approved plan %d. Run %s %s.", run.Stack, plan.Plan, run.ID, standing(run))
		} else {
			q.printf("%s: rejected plan %d of run %s.", run.Stack, plan.Plan, run.ID)
		}
	}
	return nil
}

func (q *answering) confirmed(plans []protocol.Run) bool {
	q.warn("")
	if _, present := q.keyboard(); q.yes || !present {
		return true
	}
	for _, plan := range plans {
		q.warn("%s", terminal.Line(planHeading(plan)))
	}
	return q.agrees(fmt.Sprintf("This %ss %s.", q.answer, lifecycle.Count(len(plans), "plan")))
}

func (q *answering) refuse(run protocol.Run, err error) {
	q.result.Refused = append(q.result.Refused, refusedAnswer{run.Stack, run.ID, err.Error(), statusOf(err)})
	terminal.Open(q.err).Print(plainf("%s: ", run.Stack), terminal.Red.Of("cannot "+string(q.answer)), plainf(": %v", err))
}

func (q *answering) refuseUnready(run protocol.Run) {
	q.refuse(run, fmt.Errorf("run %s has no plan that awaits approval, since it %s; see `stackrun show %[1]s`", run.ID, protocol.Phrase(run.State)))
}

func (q *answering) printUnplanned() {
	if q.wait || len(q.result.Unplanned) == 0 {
		return
	}
	q.section(terminal.Yellow, "These runs have no plan yet", "")
	for _, run := range q.result.Unplanned {
		q.printf("  %s: run %s %s.", run.Stack, run.ID, standing(run))
	}
	if q.answer == protocol.Approve {
		q.printf("To stay and see each plan as it arrives, add --wait.")
	}
}

// reportEnds prints how the awaited runs stand now. One that did not succeed is an error,
// unless another has taken its place.
func (q *answering) reportEnds(ctx context.Context) error {
	if len(q.awaited)+len(q.result.Refused) == 0 {
		q.printf("No plan awaits approval, and none is on its way.")
		return nil
	}
	q.print()
	var unfinished []string
	for i := 0; i < len(q.awaited); i++ {
		run, err := get[protocol.RunDetail](ctx, q.app, runPath(q.awaited[i]), "brief", "true")
		if err != nil {
			return err
		}
		q.printRunLine(run.Run)
		for n, answered := range q.result.Answered {
			if answered.ID == run.ID {
				q.result.Answered[n] = run.Run
			}
		}
		switch successor := cmp.Or(run.RetriedBy, run.SupersededBy); {
		case successor != "":
			q.await(successor)
		case run.State != lifecycle.Succeeded:
			unfinished = append(unfinished, run.Stack)
		default:
			q.succeeded = append(q.succeeded, run.Run)
		}
	}
	if len(unfinished) > 0 {
		return fmt.Errorf("the runs of %s have not succeeded; see `stackrun explain %s`", strings.Join(unfinished, ", "), unfinished[0])
	}
	return nil
}

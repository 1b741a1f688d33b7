package cli

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/protocol"
)

// outageLimit is how long the API may be away before watching is given up.
const outageLimit = time.Minute

func (a *app) watchCommand() *cobra.Command {
	var repository string
	var timeout time.Duration
	var keepWaiting bool
	command := &cobra.Command{
		Use: "watch [COMMIT]", Short: "Follow the runs of a pushed commit, and exit with their result", Args: arguments(0, 1),
		Long: "Follow the runs that a pushed commit starts: deploys, destroys, pull request previews, and the\n" +
			"runs of stacks that depend on them. It also says why the other stacks did not run. COMMIT is a\n" +
			"branch, a tag or a SHA, by default this checkout's HEAD.\n\n" +
			"It exits with 0 if all runs succeed or nothing has to run. It exits with 1 if a run fails, if a\n" +
			"run has to wait for a person or a later date, or if --timeout passes. It exits with 2 if the\n" +
			"commit was never pushed.",
		Example: "  git push && stackrun watch\n  stackrun watch v1.4.0 --keep-waiting --timeout 2h\n" +
			"  stackrun watch \"$GITHUB_SHA\" --repo acme/infra --json",
		RunE: func(command *cobra.Command, args []string) error {
			if timeout < 0 {
				return usage("--timeout must be a duration such as 30m, or 0 for no limit")
			}
			ctx := command.Context()
			sha, err := resolveCommit(ctx, cmp.Or(optionalArg(args, 0), "HEAD"))
			if err != nil {
				return err
			}
			known, err := get[[]protocol.Repository](ctx, a, "/repositories")
			if err != nil {
				return err
			}
			w := &watcher{app: a, sha: sha, keepWaiting: keepWaiting, tracker: pushTracker{began: time.Now()}, board: a.newBoard()}
			if w.repository, w.tracker.remote, err = findRepository(ctx, known, repository); err != nil {
				return err
			}
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			return w.watch(ctx)
		},
	}
	flags := command.Flags()
	flags.StringVar(&repository, "repo", "", "the repository's `NAME`, such as acme/infra (default: the one that a remote of this checkout points to)")
	flags.DurationVar(&timeout, "timeout", 0, "stop watching after this long; the runs continue (default: never)")
	flags.BoolVar(&keepWaiting, "keep-waiting", false, "keep watching while runs wait for an approval, a deploy window or a paused stack")
	a.detailedFlag(command)
	_ = command.RegisterFlagCompletionFunc("repo", a.completion(chooseRepository))
	return command
}

// watcher follows one commit.
type watcher struct {
	app        *app
	repository string
	// sha is the commit that is followed, which changes if a later one overtakes it.
	sha         string
	keepWaiting bool
	tracker     pushTracker
	board       *board

	// last is the latest answer, and outcome what it comes to.
	last    protocol.Progress
	outcome outcome
	// awaited is what is waited for besides runs.
	awaited []string
}

func (w *watcher) watch(ctx context.Context) error {
	asked := w.sha
	w.outcome = outcomeOf(protocol.Progress{})
	w.board.say("Watching %s of %s.", commit(asked), w.repository)
	err := w.follow(ctx)
	o := w.outcome
	if err != nil && ctx.Err() != nil {
		o.Result = resultTimeout
		o.Notes = append([]string{}, w.awaited...)
		err = nil
	}
	w.board.close(o.Runs)
	if err != nil {
		return err
	}
	o.Repository = w.repository
	o.Commit = asked
	if w.sha != asked {
		o.Followed = w.sha
	}
	if err := show(w.app, o, func() { w.app.printOutcome(o) }); err != nil {
		return err
	}
	if o.Result != protocol.OutcomeSucceeded && o.Result != protocol.OutcomeNothing {
		return errReported
	}
	var own []protocol.Run
	for _, run := range o.Runs {
		if !run.Earlier && run.Successor == "" {
			own = append(own, run.Run)
		}
	}
	return w.app.detailedExit(context.WithoutCancel(ctx), own...)
}

// follow returns once the outcome is final.
func (w *watcher) follow(ctx context.Context) error {
	answered := time.Now()
	for poll := (poller{}); ctx.Err() == nil; poll.wait() {
		p, err := get[protocol.Progress](ctx, w.app, "/progress", "repository", w.repository, "commit", w.sha)
		switch {
		case err == nil:
			answered = time.Now()
			if final, err := w.take(ctx, p); final || err != nil {
				return err
			}
		case ctx.Err() != nil || protocol.Refused(err) || time.Since(answered) > outageLimit:
			return err
		default:
			w.awaited = []string{err.Error()}
		}
		w.board.update(w.outcome.Runs, w.awaited)
	}
	return ctx.Err()
}

// take takes in an answer, and reports whether it is the last.
func (w *watcher) take(ctx context.Context, p protocol.Progress) (final bool, err error) {
	if p.Outcome == "" {
		return false, errors.New("the installation is older than this CLI, and does not say what has come of a commit; upgrade it, or use the CLI of its version")
	}
	// Work that moved between records while they were read shows in the next answer.
	steady := reflect.DeepEqual(p.Runs, w.last.Runs) && reflect.DeepEqual(p.Stacks, w.last.Stacks)
	found, err := w.tracker.track(ctx, w.sha, p)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return false, err
	}
	w.last = p
	w.outcome = outcomeOf(p)
	w.awaited = nil
	w.board.pending = nil
	switch {
	case found.awaited != "":
		w.awaited = []string{found.awaited}
	case found.ignored != "":
		w.outcome.Result, w.outcome.Notes = protocol.OutcomeNothing, []string{found.ignored}
		return true, nil
	case found.overtaken != "":
		w.board.say("stackrun has no record of %s, which the later commit %s has overtaken. Following that.", commit(w.sha), commit(found.overtaken))
		w.sha = found.overtaken
		w.last = protocol.Progress{}
	default:
		w.board.pending = p.Pending
		if p.Held {
			w.awaited = w.outcome.Notes
		}
		return steady && p.Outcome != protocol.OutcomeRunning && (!w.keepWaiting || !p.Held), nil
	}
	return false, nil
}

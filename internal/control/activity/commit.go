package activity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

const (
	// searchedRuns is how many of the newest runs in sight are searched for a commit that no reading has listed.
	searchedRuns = 500
	// searchedCommits is how many of the commits that begin alike are looked at.
	searchedCommits = 10
)

// CommitAccount is the account of a commit, by whichever refs it has come, with all that its statuses show.
type CommitAccount struct {
	Account
	// Stacks are those that the repository lists now.
	Stacks   []lifecycle.Stack
	Statuses []store.Status
	// Held is true while something waits for a person, a date or another stack, whatever the outcome.
	Held bool
	// Notes say why nothing ran, or what is waited for besides runs.
	Notes []string
	// Delivered is true if the readings that brought it are on record.
	Delivered bool
	// known is false if, for all that the reader may know, stackrun has never heard of it.
	known bool
}

func (t *tracer) own(commit string) selection.Origin {
	return selection.Origin{Repository: t.repository, Commit: commit}
}

// TellCommit reads what has followed from a commit. Like [Pending], it goes the way
// that work does, but it looks at nothing that the commit cannot reach.
func TellCommit(ctx context.Context, s *store.Store, repository, commit string, sight Sight) (c CommitAccount, err error) {
	record, err := s.Repository(ctx, repository)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return c, err
	}
	stacks, err := s.Stacks(ctx, repository)
	if err != nil {
		return c, err
	}
	readings, err := s.ReadingsOf(ctx, repository, commit)
	if err != nil {
		return c, err
	}
	within, err := reachOf(ctx, s, sight)
	if err != nil {
		return c, err
	}
	t := newTracer(s, within, repository, commit)
	c.Delivered = len(readings) > 0
	requests := slices.DeleteFunc(slices.Clone(readings), func(r store.Reading) bool { return r.Pull == "" })
	readings = readings[:len(readings)-len(requests)]
	current := record.Head == commit || slices.ContainsFunc(stacks, func(s lifecycle.Stack) bool { return s.Pull == "" && store.VerdictOf(s, true).Concerns(commit) })
	// A later push that cannot be read is no reason to keep an earlier one waiting.
	if (current || len(readings) == 0) && (!record.Busy.IsZero() || (record.Behind() && record.Error == "" && record.Head != commit)) {
		t.moves = append(t.moves, moveOf("repository %s is being read", repository))
	}
	if len(readings) == 0 && current {
		// Its reading has yet to end, or is from before readings were kept.
		readings = []store.Reading{asTheyStand(stacks)}
	}
	if err := t.hearOfCommit(ctx, readings); err != nil {
		return c, err
	}
	if err := t.shown(ctx, commit, func(string) bool { return true }); err != nil {
		return c, err
	}
	if err := t.previews(ctx, requests); err != nil {
		return c, err
	}
	if c.Statuses, err = StatusesInSight(ctx, s, t.statuses[t.own(commit)], sight); err != nil {
		return c, err
	}
	for _, status := range c.Statuses {
		if stack := stackOf(status); stack != "" && !t.verdicts[stack].Decided() {
			t.verdicts[stack] = store.Verdict{Stack: stack, Decision: lifecycle.Decision{Commit: commit, Reason: "its status is: " + status.Description}}
		}
	}
	if c.Account, err = t.account(ctx, readings...); err != nil {
		return c, err
	}
	c.known = sight == nil || c.Commit != "" || len(c.Runs) > 0 || slices.ContainsFunc(c.Statuses, func(status store.Status) bool {
		// A request's status stays, as `watch` waits for one, but has news only if it has failed.
		return status.Context != pull.Context || status.Status == lifecycle.StatusFailure
	})
	if c.Commit = commit; !c.known {
		c.Delivered, c.Verdicts = false, nil
	}
	c.Stacks = slices.DeleteFunc(lifecycle.Listed(stacks), func(s lifecycle.Stack) bool { return !sight.sees(s.Name) })
	c.judgeCommit(append(readings, store.Reading{Problems: record.Problems}), record.Head == commit)
	return c, nil
}

// asTheyStand returns a reading of the stacks' last decisions.
func asTheyStand(stacks []lifecycle.Stack) (r store.Reading) {
	for _, stack := range stacks {
		if stack.Pull == "" {
			r.Verdicts = append(r.Verdicts, store.VerdictOf(stack, true))
		}
	}
	return r
}

// hearOfCommit adds what the stacks have made of the commit. What they have made of others in the same readings is left out.
func (t *tracer) hearOfCommit(ctx context.Context, readings []store.Reading) error {
	for _, reading := range readings {
		forget(reading, func(v store.Verdict) bool { return !v.Concerns(t.commit) })
		if err := t.hear(ctx, reading.Verdicts, time.Time{}); err != nil {
			return err
		}
	}
	return nil
}

// judgeCommit takes in the statuses that have no one run: the settings', a request's and a pinned stack's.
func (c *CommitAccount) judgeCommit(readings []store.Reading, isHead bool) {
	moving, faulty := false, false
	for _, status := range c.Statuses {
		switch stack := stackOf(status); {
		case status.Run != "" || status.Status == lifecycle.StatusSuccess || status.Status == lifecycle.StatusSkipped:
		case status.Status == lifecycle.StatusRunning:
			moving = true
		case status.Status == lifecycle.StatusPending:
			c.Held, c.Notes = true, append(c.Notes, status.Description)
		case status.Context == lifecycle.SettingsContext:
			faulty, c.Problems = true, append(c.Problems, problemsBehind(status, readings)...)
		case stack == "":
			c.Problems = append(c.Problems, status.Description)
		default:
			c.Problems = append(c.Problems, stack+": "+status.Description)
		}
	}
	for _, v := range c.Verdicts {
		// On the default branch, it is among the problems of the settings.
		if v.Obstacle == lifecycle.Obstacle(lifecycle.Broken) && !faulty {
			c.Problems = append(c.Problems, v.Stack+": "+v.Reason)
		}
	}
	c.Held = c.Held || c.has(protocol.OutcomeWaiting)
	if c.judge(moving, c.Held); c.Outcome == protocol.OutcomeNothing {
		c.Notes = c.whyNothing(isHead)
	}
}

// problemsBehind returns all the problems of which the settings' status has room for the first.
func problemsBehind(status store.Status, readings []store.Reading) []string {
	for _, reading := range readings {
		if all := spell(reading.Problems); len(all) > 0 && strings.HasPrefix(status.Description, all[0]) {
			return all
		}
	}
	return []string{status.Description}
}

func spell(problems config.Problems) (texts []string) {
	for _, problem := range problems {
		texts = append(texts, problem.Error())
	}
	return texts
}

func (c *CommitAccount) whyNothing(isHead bool) (reasons []string) {
	for _, status := range c.Statuses {
		if status.Context == pull.Context {
			reasons = append(reasons, "its pull request: "+status.Description)
		}
	}
	switch reasons = append(reasons, protocol.SpellVerdicts(c.Verdicts)...); {
	case len(reasons) > 0:
		return reasons
	case len(c.Statuses) > 0:
		return []string{"it changed nothing that a stack watches"}
	case isHead:
		return []string{"the repository has no stackrun.yaml; `stackrun init` writes one"}
	case !c.known:
		return []string{"stackrun has no record of it for the stacks that you can see"}
	default:
		return []string{"stackrun has no record of it: no stack has followed it, a later commit came in the same push, or it is over 90 days old"}
	}
}

// ErrNoCommit and ErrAmbiguous say why the beginning of a SHA stands for no one commit.
var (
	ErrNoCommit  = errors.New("stackrun has heard of no commit")
	ErrAmbiguous = errors.New("more than one commit")
)

// CompleteCommit returns the commit of a repository that begins with a prefix, of those that someone may know of.
func CompleteCommit(ctx context.Context, s *store.Store, repository, prefix string, sight Sight) (string, error) {
	found, err := listedCommits(ctx, s, repository, prefix, sight)
	if err == nil && len(found) == 0 {
		found, err = unlistedCommits(ctx, s, repository, sight)
		found = slices.DeleteFunc(found, func(commit string) bool { return !strings.HasPrefix(commit, prefix) })
	}
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", fmt.Errorf("%w of %s that begins with %s; check the SHA, or give all of it", ErrNoCommit, repository, prefix)
	case len(found) > 1:
		return "", fmt.Errorf("%w of %s begins with %s; give more of the SHA", ErrAmbiguous, repository, prefix)
	default:
		return found[0], nil
	}
}

// listedCommits returns those that readings have brought.
func listedCommits(ctx context.Context, s *store.Store, repository, prefix string, sight Sight) (known []string, err error) {
	commits, err := s.CommitsFrom(ctx, repository, prefix, searchedCommits)
	if err != nil || sight == nil {
		return commits, err
	}
	for _, commit := range commits {
		if c, err := TellCommit(ctx, s, repository, commit, sight); err != nil {
			return nil, err
		} else if c.known {
			known = append(known, commit)
		}
	}
	return known, nil
}

// unlistedCommits returns those that stacks and recent runs name. They include hotfixes, and
// commits from before readings were kept.
func unlistedCommits(ctx context.Context, s *store.Store, repository string, sight Sight) (commits []string, err error) {
	stacks, err := s.Stacks(ctx, repository)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, stack := range stacks {
		if !sight.sees(stack.Name) {
			continue
		}
		names = append(names, stack.Name)
		if commits = append(commits, stack.Decision.Commit); stack.Deployed != nil {
			commits = append(commits, stack.Deployed.Commit)
		}
	}
	var runs []*lifecycle.Run
	if sight == nil {
		runs, err = s.Runs(ctx, "", "", searchedRuns)
	} else {
		runs, err = s.RunsOf(ctx, names, "", searchedRuns)
	}
	for _, run := range runs {
		if run.Repository == repository {
			commits = append(append(commits, run.Revision.Commit), run.Commits...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(commits))), err
}

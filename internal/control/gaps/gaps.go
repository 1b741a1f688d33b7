// Package gaps answers the API's questions about the commits between two revisions. It is part
// of dispatch because the function that reads repositories must not be the one that makes tokens.
//
// It writes nothing but answers. A question that it loses is asked again by whoever still waits.
package gaps

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

const (
	// patience is short, because pushes may wait behind this in the stream.
	patience = 20 * time.Second
	deepest  = 10 * source.Depth
)

// Counter answers questions.
type Counter struct {
	Store *store.Store
	Hosts forge.Directory
	Git   source.Git
}

// query is a question with its stacks, and what is known of its answer.
type query struct {
	compare.Question
	stack, other lifecycle.Stack
	answer       compare.Answer
}

// Serve answers all the questions about a repository, as a rule with one fetch.
func (c Counter) Serve(ctx context.Context, repository string) error {
	questions, err := c.Store.TakeQuestions(ctx, repository)
	if err != nil || len(questions) == 0 {
		return err
	}
	queries := make([]*query, len(questions))
	err = c.Store.Each(len(questions), func(i int) (err error) {
		q := &query{Question: questions[i]}
		queries[i] = q
		if q.stack, err = c.Store.Stack(ctx, q.Stack); err == nil && q.Other != "" {
			q.other, err = c.Store.Stack(ctx, q.Other)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.read(ctx, repository, queries); err != nil {
		fail(ctx, queries, err)
	}
	return c.Store.Each(len(queries), func(i int) error { return c.Store.PutAnswer(ctx, questions[i], queries[i].answer) })
}

func fail(ctx context.Context, queries []*query, cause error) {
	slog.WarnContext(ctx, "listing the commits between two revisions", "error", cause)
	for _, q := range queries {
		q.answer.Error = lifecycle.Clip(cause.Error(), 300)
	}
}

func (c Counter) read(ctx context.Context, repository string, queries []*query) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	host, err := c.Hosts.Host(repository)
	if err != nil {
		return err
	}
	r := reading{git: c.Git}
	if r.remote, err = host.Remote(ctx, repository); err != nil {
		return err
	}
	if err := r.answer(ctx, queries, source.Depth); err == nil {
		return nil
	}
	// Servers do not tell a commit that is gone from their own trouble.
	if _, err := c.Git.Refs(ctx, r.remote); err != nil {
		return err
	}
	r.divide(ctx, queries)
	return nil
}

type reading struct {
	git    source.Git
	remote forge.Remote
}

// divide answers questions that have failed together, so that a commit which is gone spoils only its own.
func (r reading) divide(ctx context.Context, queries []*query) {
	if len(queries) == 1 {
		// A force push may have left commits with the same files.
		q := queries[0]
		q.Has, q.Wants = latestEqual(q.stack, q.Has), latestEqual(q.other, q.Wants)
		if err := r.answer(ctx, queries, source.Depth); err != nil {
			fail(ctx, queries, err)
		}
		return
	}
	for half := range slices.Chunk(queries, (len(queries)+1)/2) {
		if r.answer(ctx, half, source.Depth) != nil {
			r.divide(ctx, half)
		}
	}
}

func latestEqual(stack lifecycle.Stack, commit string) string {
	if i := slices.IndexFunc(stack.Equals, func(e lifecycle.Equal) bool { return e.Commit == commit }); i >= 0 {
		return stack.Equals[i].Latest.Commit
	}
	return commit
}

// answer fetches one history for some questions, and a longer one for those that it is too short for.
func (r reading) answer(ctx context.Context, queries []*query, depth int) error {
	var heads []string
	for _, q := range queries {
		heads = append(heads, q.Has, q.Wants)
	}
	history, err := r.git.History(gitrepo.ForOneReading(ctx), r.remote, heads, depth)
	if err != nil {
		return err
	}
	remember(history)
	var short []*query
	for _, q := range queries {
		answer, whole, err := q.Answer(history, q.stack, q.other)
		if err != nil {
			return err
		}
		if q.answer = answer; !whole && depth < deepest {
			short = append(short, q)
		}
	}
	if len(short) > 0 {
		if err := r.answer(ctx, short, deepest); err != nil {
			slog.WarnContext(ctx, "a longer history cannot be read, so the shorter one has to do", "error", err)
		}
	}
	return nil
}

// remember has a history compare each commit only once, since most questions share them.
func remember(history *selection.History) {
	changed, known := history.Changed, map[string]map[string]string{}
	history.Changed = func(commit string) (map[string]string, error) {
		if files, found := known[commit]; found {
			return files, nil
		}
		files, err := changed(commit)
		if err == nil {
			known[commit] = files
		}
		return files, err
	}
}

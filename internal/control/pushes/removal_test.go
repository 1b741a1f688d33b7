package pushes

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// version is a commit: the entries of its stackrun.yaml, and each folder's project name and program.
type version struct {
	entries  string
	projects map[string][2]string
}

// commits is a repository that has no refs.
type commits map[string]*selection.Tree

func (commits) Refs(context.Context, forge.Remote) (selection.Refs, error) {
	return selection.Refs{}, nil
}

func (c commits) Tree(_ context.Context, _ forge.Remote, commit string) (*selection.Tree, error) {
	return c[commit], nil
}

func (v version) plan(t *testing.T, r *Planner, git commits, commit string) *plan {
	var files []selection.Entry
	for dir, project := range v.projects {
		files = append(files, selection.Entry{Path: dir + "/Pulumi.yaml", Hash: "name: " + project[0] + "\ndescription: " + project[1]})
	}
	git[commit] = selection.NewTree(files, func(e selection.Entry) ([]byte, error) { return []byte(e.Hash), nil })
	stacks, err := config.ParseStacks("f", []byte("stacks: ["+v.entries+"]"))
	require.NoError(t, err)
	p := &plan{}
	for _, s := range stacks {
		revision, _, err := r.Snapshot.Revision(t.Context(), s, selection.Head{Commit: commit})
		require.NoError(t, err)
		p.updates = append(p.updates, stackUpdate{name: revision.Target.Name(), entry: &s, Observation: lifecycle.Observation{Revision: &revision}})
	}
	return p
}

func TestWhatCountsAsARenaming(t *testing.T) {
	type projects = map[string][2]string
	app, web := projects{"a": {"app", "x"}}, projects{"a": {"web", "x"}}
	for name, c := range map[string]struct {
		before, after version
		// caught is set if the stacks before were themselves caught as a renaming.
		caught, broken bool
		want           map[string]string
	}{
		"a project":              {before: version{"{dir: a}", app}, after: version{"{dir: a}", web}, want: map[string]string{"web/dev": "app/dev"}},
		"a stack":                {before: version{"{dir: a}", app}, after: version{"{dir: a, stack: qa}", app}, want: map[string]string{"app/qa": "app/dev"}},
		"beside another problem": {before: version{"{dir: a}", app}, after: version{"{dir: a}", web}, broken: true, want: map[string]string{"web/dev": "app/dev"}},
		"twice":                  {before: version{"{dir: a}", app}, after: version{"{dir: a}", web}, caught: true, want: map[string]string{"web/dev": "first/dev"}},
		"with a removal":         {before: version{"{dir: a, stacks: [dev, qa]}", app}, after: version{"{dir: a, stack: qa}", web}, want: map[string]string{"web/qa": "app/qa"}},
		"with a move":            {before: version{"{dir: a}", app}, after: version{"{dir: b}", projects{"b": {"web", "x"}}}, want: map[string]string{"web/dev": "app/dev"}},
		"an old create":          {before: version{"{dir: a, create: true}", app}, after: version{"{dir: a, create: true}", web}, want: map[string]string{"web/dev": "app/dev"}},
		"not: a new create":      {before: version{"{dir: a}", app}, after: version{"{dir: a, create: true}", web}},
		"not: another program":   {before: version{"{dir: a}", app}, after: version{"{dir: b}", projects{"b": {"web", "y"}}}},
		"not: one stack more":    {before: version{"{dir: a}", app}, after: version{"{dir: a, stacks: [dev, qa]}", app}},
	} {
		git := commits{}
		snapshot, err := source.Open(t.Context(), git, forge.Remote{})
		require.NoError(t, err)
		r := &Planner{Snapshot: snapshot}
		var known []lifecycle.Stack
		for _, s := range c.before.plan(t, r, git, "before").updates {
			stack := lifecycle.Stack{Name: s.name, Settings: *s.entry, Deployment: lifecycle.Deployment{Desired: s.Revision, Deployed: &lifecycle.Outcome{}}}
			if c.caught {
				stack.Deployed, stack.Formerly = nil, "first/dev"
			}
			known = append(known, stack)
		}
		p := c.after.plan(t, r, git, "after")
		if c.broken {
			p.refuse(1, "something else")
		}
		r.addRemoved(t.Context(), p, known)
		renamed := 0
		for _, s := range p.updates {
			require.Equal(t, c.want[s.name], s.Formerly, name)
			require.False(t, c.broken && s.Hold != nil, name)
			if s.Hold != nil && s.Hold.Renamed {
				renamed++
			}
		}
		require.True(t, c.broken || renamed == len(c.want), name)
	}
}

func (commits) History(context.Context, forge.Remote, []string, int) (*selection.History, error) {
	return nil, errors.ErrUnsupported
}

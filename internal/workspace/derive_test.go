package workspace

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/selection"
)

// server hands out files in batches, and fails the reading of one that it has not sent.
type server struct {
	sent     map[string]bool
	requests int
	refusal  error
}

func (s *server) Has(e selection.Entry) bool { return selection.Needed(e) || s.sent[e.Path] }

func (s *server) Fetch(entries []selection.Entry) error {
	s.requests++
	for _, e := range entries {
		s.sent[e.Path] = s.refusal == nil
	}
	return s.refusal
}

// remote returns a deriver that has to fetch the files, and their projects.
func remote(t *testing.T, all files) (*Deriver, *server, []selection.Project) {
	t.Helper()
	var entries []selection.Entry
	for name := range all {
		entries = append(entries, selection.Entry{Path: name, Mode: selection.File})
	}
	s := &server{sent: map[string]bool{}}
	tree := selection.NewTree(entries, func(e selection.Entry) ([]byte, error) {
		require.True(t, s.Has(e), "%s was fetched by itself", e.Path)
		return []byte(all[e.Path]), nil
	}).From(s)
	var projects []selection.Project
	for _, dir := range tree.ProjectDirs() {
		project, err := selection.Locate(tree, dir)
		require.NoError(t, err)
		projects = append(projects, project)
	}
	return NewDeriver(tree), s, projects
}

func TestManifestsAreFetchedALevelAtATime(t *testing.T) {
	all := files{"package.json": `{"workspaces": ["node/*", "libs/*"]}`, "go.mod": "module m", "base/base.go": "package base"}
	for i := range 100 {
		all[fmt.Sprintf("node/%d/Pulumi.yaml", i)] = "name: n\nruntime: nodejs"
		all[fmt.Sprintf("node/%d/package.json", i)] = fmt.Sprintf(`{"dependencies": {"l%d": "*"}}`, i)
		all[fmt.Sprintf("libs/%d/package.json", i)] = fmt.Sprintf(`{"name": "l%d"}`, i)
		all[fmt.Sprintf("go/%d/Pulumi.yaml", i)] = "name: g\nruntime: go"
		all[fmt.Sprintf("go/%d/main.go", i)] = fmt.Sprintf(`package main; import "m/pkg/%d"`, i)
		all[fmt.Sprintf("pkg/%d/p.go", i)] = `package p; import "m/base"`
	}
	d, s, projects := remote(t, all)
	require.NoError(t, d.Prepare(projects))
	for _, p := range projects {
		runtime, i, _ := strings.Cut(p.Dir, "/")
		want := map[string][]string{"node": {"libs/" + i + "/**", "package.json"}, "go": {"base/**", "go.mod", "pkg/" + i + "/**"}}[runtime]
		derived, err := d.Derive(p)
		require.NoError(t, err)
		require.Equal(t, Derived{Patterns: want}, derived)
	}
	require.Equal(t, 3, s.requests)
}

func TestDerivingHasLimits(t *testing.T) {
	project := func(runtime string, all files) files {
		all["app/Pulumi.yaml"] = "name: app\nruntime: " + runtime
		return all
	}
	chain := project("nodejs", files{"app/package.json": `{"dependencies": {"l": "file:../l0"}}`})
	wide := project("nodejs", files{"package.json": `{"workspaces": ["app", "libs/*"]}`})
	globs := project("nodejs", files{"app/package.json": "{}", "package.json": `{"workspaces": [` + strings.Repeat(`"x",`, 200_000) + `"app"]}`})
	var wanted []string
	for i := range 500 {
		chain[fmt.Sprintf("l%d/package.json", i)] = fmt.Sprintf(`{"dependencies": {"l": "file:../l%d"}}`, i+1)
		wide[fmt.Sprintf("libs/%d/package.json", i)] = fmt.Sprintf(`{"name": "l%d"}`, i)
		globs[fmt.Sprintf("libs/%d/package.json", i)] = "{}"
		wanted = append(wanted, fmt.Sprintf(`"l%d": "*"`, i))
	}
	wide["app/package.json"] = `{"dependencies": {` + strings.Join(wanted, ",") + `}}`
	derive := func(all files, refusal error) (Derived, int, error) {
		d, s, projects := remote(t, all)
		s.refusal = refusal
		derived, err := d.Derive(projects[0])
		return derived, s.requests, err
	}

	derived, requests, err := derive(chain, nil)
	require.NoError(t, err)
	require.True(t, derived.Partial)
	require.Equal(t, maxRounds, requests)
	derived, _, err = derive(globs, nil)
	require.NoError(t, err)
	require.True(t, derived.Partial)
	derived, _, err = derive(wide, nil)
	require.NoError(t, err)
	require.Equal(t, Derived{Patterns: []string{"libs/**", "package.json"}}, derived)
	derived, _, err = derive(wide, selection.ErrTooLarge)
	require.NoError(t, err)
	require.True(t, derived.Partial)
	_, _, err = derive(wide, errors.New("the host is down"))
	require.ErrorContains(t, err, "the host is down", "a hiccup must not pass for a change")

	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	for _, c := range []struct{ runtime, file, text, want string }{
		{"nodejs", "pnpm-workspace.yaml", bomb + "packages: *a8", "aliases expand"},
		{"python", "app/pyproject.toml", "a = " + strings.Repeat("{a = ", 1000), "nested too deeply"},
		{"python", "app/pyproject.toml", strings.Repeat("a.", 1000) + "a = 1", "nested too deeply"},
	} {
		repo, p := open(t, c.runtime, files{"app/package.json": "{}", c.file: c.text})
		repo.Needs(p)
		require.Len(t, repo.Warnings(), 1)
		require.Contains(t, repo.Warnings()[0].Message, c.want)
	}
}

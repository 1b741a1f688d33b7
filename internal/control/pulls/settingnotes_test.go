package pulls

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/comment"
	"github.com/stackrun/stackrun/internal/control/pushes"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/selection"
)

// commits is a repository that has no refs.
type commits map[string]*selection.Tree

func (commits) Refs(context.Context, forge.Remote) (selection.Refs, error) {
	return selection.Refs{}, nil
}

func (c commits) Tree(_ context.Context, _ forge.Remote, commit string) (*selection.Tree, error) {
	return c[commit], nil
}

// noted returns the status and the comment of a request, from its three versions of stackrun.yaml.
func noted(t *testing.T, fork, base, head string) (status, body string) {
	t.Helper()
	trees := commits{}
	for commit, settings := range map[string]string{"fork": fork, "base": base, "head": head} {
		files := []selection.Entry{{Path: "stackrun.yaml", Hash: settings}}
		for dir, project := range map[string]string{"app": "app", "moved": "app", "db": "db", "web": "web"} {
			files = append(files, selection.Entry{Path: dir + "/Pulumi.yaml", Hash: "name: " + project})
		}
		trees[commit] = selection.NewTree(files, func(e selection.Entry) ([]byte, error) { return []byte(e.Hash), nil })
	}
	snapshot, err := source.Open(t.Context(), trees, forge.Remote{})
	require.NoError(t, err)
	p := &pullPlanner{
		reading: &reading{Planner: pushes.Planner{Snapshot: snapshot}}, Reading: pull.Reading{Open: true, Head: "head", Base: "base", Branch: "main"},
		head: selection.Head{OnDefaultBranch: true}, fork: "fork", base: trees["base"], merged: trees["head"],
	}
	require.NoError(t, p.noteSettings(t.Context(), nil))
	request := pull.Pull{Reading: p.Reading}
	return request.Summary().Description, comment.Render("", request, nil, 65_535).Body
}

func TestARequestNamesTheSettingsThatItChanges(t *testing.T) {
	const list = "version: 1\nstacks:\n  - {dir: app, stacks: [dev, prod]}\n"
	for name, c := range map[string]struct {
		fork, base, head, status string
		lines                    []string
	}{
		"a comment": {fork: list, head: "# Words\n" + list, status: "No stack is touched"},
		"a ttl": {
			fork: "stacks: [{dir: app}]", head: "stacks: [{dir: app, ttl: 1h}]", status: "Can DESTROY resources of app/dev: ttl. Nothing was previewed",
			lines: []string{"**Can DESTROY resources:** `ttl` (`from unset to 1h`) for `app/dev`. The stack is destroyed once it has gone `1h` without a deploy."},
		},
		"defaults and presets": {
			fork: "presets: {prod: {approval: always}}\n" + list, head: "defaults: {timeout: 2h}\n" + list,
			status: "Weakens a guard: approval. Changes timeout. Nothing was previewed",
			lines: []string{
				"**Weakens a guard:** `approval` (`from always to never`) for `app/prod`. The stack no longer asks for approval, even to delete.",
				"`timeout` (`from 1h to 2h`) for `app/dev, app/prod`",
			},
		},
		"defaults reach a stack that main has added since": {
			fork: list, base: list + "  - {dir: db, timeout: 3h}\n", head: "defaults: {retries: 2}\n" + list, status: "Changes retries. Nothing was previewed",
			lines: []string{"`retries` (`from 0 to 2`) for `app/dev, app/prod, db/dev`"},
		},
		"a conflict": {
			fork: "stacks: [{dir: app}]", base: "stacks: [{dir: app, ttl: 1h}]", head: "stacks: [{dir: app, refresh: true}]", status: "Changes refresh. Nothing was previewed",
			lines: []string{"`refresh` (`from false to true`) for `app/dev`"},
		},
		"a merge that is not valid": {
			fork: list, base: list + "defaults: {retries: 1}\n", head: "defaults: {ttl: 1h}\n" + list,
			status: "stackrun.yaml: merged with main, the file is not valid; merge or rebase, and run `stackrun validate`",
		},
		"a move, a new name, and a project that is on another branch": {
			fork: "stacks: [{dir: app}, {dir: db}, {dir: far, branch: b}]", head: "stacks: [{dir: moved}, {dir: db, name: data}, {dir: far, branch: b, cache: false}]",
			status: "Changes cache, dir, name. Nothing was previewed",
			lines:  []string{"`cache` (`from true to false`) for `far/dev`", "`dir` (`from app to moved`) for `app/dev`", "`name` (`from unset to data`) for `data`"},
		},
		"a removal": {
			fork: "stacks: [{dir: app, onRemove: destroy}, {dir: db}]", head: "stacks: []", status: "Can DESTROY resources of app/dev: onRemove. Changes stacks. Nothing was previewed",
			lines: []string{
				"**Can DESTROY resources:** `onRemove` (`the entry is removed`) for `app/dev`. The stack is destroyed after an approval.", "`stacks` (`removed`) for `app/dev, db/dev`",
			},
		},
		"the first file": {
			head: "stacks: [{dir: web, schedules: {schedule: '@daily', operation: destroy}}]", status: "Can DESTROY resources of web/dev: schedules. Changes stacks. Nothing was previewed",
			lines: []string{"**Can DESTROY resources:** `schedules` for `web/dev`. The stack is destroyed on the schedule `\"@daily\"` in UTC.", "`stacks` (`added`) for `web/dev`"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.base == "" {
				c.base = c.fork
			}
			status, body := noted(t, c.fork, c.base, c.head)
			require.Equal(t, c.status, status)
			_, listed, _ := strings.Cut(strings.TrimSpace(body), "This pull request changes these settings:\n\n- ")
			require.Equal(t, strings.Join(c.lines, "\n- "), listed)
		})
	}
}

func TestNoSettingOrWarningIsCrowdedOut(t *testing.T) {
	before, after := "stacks:\n", "stacks:\n"
	for i := range 1000 {
		before += fmt.Sprintf("  - {dir: app, stack: s%d, approval: always}\n", i)
		after += fmt.Sprintf("  - {dir: app, stack: s%d, parallel: %d, env: {V%[1]d: x}}\n", i, i+1)
	}
	status, body := noted(t, before+"  - {dir: web}\n", before+"  - {dir: web}\n", after+"  - {dir: web, ttl: 1h}\n")
	require.Equal(t, "Can DESTROY resources of web/dev: ttl. Weakens a guard: approval. Changes env, parallel. Nothing was previewed", status)
	require.Regexp(t, "`ttl` .* for `web/dev`.*\n.*`approval` .* and \\d+ more\\. .*\n- `env` for `app/s0, .* more\n- `parallel` for", body)
	require.Less(t, len(body), 16<<10)
}

func (commits) History(context.Context, forge.Remote, []string, int) (*selection.History, error) {
	return nil, errors.ErrUnsupported
}

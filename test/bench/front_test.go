//go:build bench

package bench

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
	"github.com/stackrun/stackrun/test/plane/visitor"
)

// environments is an installation whose projects each have four. Each stack has a secret of its own. In every fifth project,
// prod is paused, with a run that waits, and one commit behind staging.
type environments struct {
	*plane.Plane
	*visitor.Visitor
	stacks int
}

func newEnvironments(t *testing.T, stacks int) environments {
	url := harness.ServeGit(t, t.TempDir()) + "/infra.git"
	p, err := plane.Open(filepath.Join(t.TempDir(), "table.db"), monorepoName, url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	p.Store.Limits = nil
	repo := harness.NewRepo(t, url)
	deploy := func(files map[string]string) {
		repo.Import(files)
		repo.Push()
		require.NoError(t, p.Deliver())
		for {
			tasks, err := p.Settle(t.Context())
			require.NoError(t, err)
			if len(tasks) == 0 {
				return
			}
			require.NoError(t, p.Store.Each(len(tasks), func(i int) error {
				return p.Finish(t.Context(), tasks[i], lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
			}))
		}
	}
	files, changes := map[string]string{}, map[string]string{}
	var entries, held []string
	for i := range stacks / 4 {
		name := fmt.Sprintf("app%03d", i)
		files[name+"/Pulumi.yaml"] = harness.Program(name, "name: "+name)
		for _, stack := range []string{"dev", "test", "staging", "prod, promoteFrom: staging"} {
			entries = append(entries, "dir: "+name+", stack: "+stack)
		}
		if i%5 == 0 {
			changes[name+"/new.txt"], held = "new", append(held, name+"/prod")
		}
	}
	files["stackrun.yaml"] = harness.NewCloud(t).Settings(entries...)
	deploy(files)
	for _, name := range held {
		_, err := p.Store.UpdateStack(t.Context(), name, func(s *lifecycle.State) error { s.Pause("ann", "an audit"); return nil })
		require.NoError(t, err)
	}
	deploy(changes)

	e := environments{p, visitor.New(t, p, "**"), stacks}
	e.giveSecrets(t)

	// The first to look has dispatch count the commits.
	e.Page("/?view=projects")
	_, err = p.Settle(t.Context())
	require.NoError(t, err)
	require.Equal(t, 3, strings.Count(e.Page("/?view=projects"), "1 commit behind"))
	return e
}

func (e environments) giveSecrets(t *testing.T) {
	const passphrase = "passphrase"
	require.NoError(t, e.Secrets.Put(t.Context(), secrets.PassphraseOf(e.Installation().Profiles[config.DefaultProfile]), passphrase))
	catalog, err := e.Store.Catalog(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, e.Store.Each(len(catalog), func(i int) error {
		name := strings.ReplaceAll(catalog[i].Stack, "/", "-")
		_, err := e.Store.UpdateStack(t.Context(), catalog[i].Stack, func(s *lifecycle.State) error {
			s.Stack.Deployed.Secrets = map[string]string{name: secrets.Version(passphrase, name)}
			return nil
		})
		return errors.Join(err, e.Secrets.Put(t.Context(), name, name))
	}))
}

// secretsRead returns how many a page reads in a process that remembers none.
func (e environments) secretsRead(t *testing.T, path string) samples {
	fresh := visitor.New(t, e.Plane, "**")
	fresh.Secrets.Store = e.Secrets.Store
	fresh.Page(path)
	return samples{float64(fresh.Secrets.Reads.Load())}
}

// load serves a page, and adds how long that took. It returns what it asked of the table.
func (e environments) load(t *testing.T, path string, took *samples) plane.Usage {
	var html string
	e.Meter.Take()
	took.time(func() { html = e.Page(path) })
	require.Contains(t, html, fmt.Sprintf("All <b>%d</b>", e.stacks))
	require.Contains(t, html, fmt.Sprintf("Need a person <b>%d</b>", e.stacks/20))
	require.GreaterOrEqual(t, strings.Count(html, "data-row"), 48)
	return e.Meter.Take()[""]
}

func TestFrontPage(t *testing.T) {
	large, small := newEnvironments(t, 1000), newEnvironments(t, 100)
	tenths := func(value float64) string { return fmt.Sprintf("%.1f ms", value*1000) }
	kilobytes := func(bytes float64) string { return fmt.Sprintf("%.0f KB", bytes/1000) }
	for _, page := range []struct{ work, path string }{
		{"Front page with 1,000 stacks, against 100", "/"}, {"The front page by environment, likewise", "/?view=projects"},
	} {
		var ours, baseline samples
		var used, base plane.Usage
		alternate(rounds(201), func(int) { used = large.load(t, page.path, &ours) }, func(int) { base = small.load(t, page.path, &baseline) })
		record(row{work: page.work, unit: tenths, ours: ours, baseline: baseline, ratio: 3})
		record(row{work: "The same, table calls", unit: count, ours: samples{float64(used.Calls())}, baseline: samples{float64(base.Calls())}, ratio: 3})
		record(row{work: "The same, read units", unit: count, ours: samples{float64(used.ReadUnits)}, baseline: samples{float64(base.ReadUnits)}, ratio: 3})
		record(row{work: "The same, read", unit: kilobytes, ours: samples{float64(used.BytesRead)}, baseline: samples{float64(base.BytesRead)}, ratio: 3})
		record(row{work: "The same, secrets read by a new process", unit: count, ours: large.secretsRead(t, page.path), baseline: small.secretsRead(t, page.path), ratio: 3})
	}
}

package plane_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/test/plane"
	"github.com/stackrun/stackrun/test/plane/visitor"
)

// counted returns the counts that are not zero.
func counted(o protocol.Overview) map[string]int {
	counts := map[string]int{}
	for _, c := range o.Counts {
		if c.Stacks > 0 {
			counts[c.Filter] = c.Stacks
		}
	}
	return counts
}

func alter(t *testing.T, p *plane.Plane, stack string, event func(*lifecycle.State)) {
	_, err := p.Store.UpdateStack(t.Context(), stack, func(s *lifecycle.State) error { event(s); return nil })
	require.NoError(t, err)
}

// forgetSummaries leaves the catalog as format 1 has it.
func forgetSummaries(t *testing.T, p *plane.Plane) {
	records, err := p.Meter.List(t.Context(), table.Query{Partition: "catalog"})
	require.NoError(t, err)
	require.NoError(t, p.Store.Each(len(records), func(i int) error {
		_, name, _ := strings.Cut(records[i].Sort, "#")
		records[i].Data = fmt.Appendf(nil, `{"format":1,"value":{"repository":%q,"stack":%q}}`, repository, name)
		return p.Meter.Commit(t.Context(), table.Write{Record: records[i]})
	}))
}

func TestTheFrontPageCountsAllStacksAndReadsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	p, repo := deployed(t, 120, 1)
	all, one := visitor.New(t, p, "**"), visitor.New(t, p, "app1/*")
	repo.Import(map[string]string{"app98/new.txt": "new", "app99/new.txt": "new"})
	repo.Push()
	require.NoError(t, p.Deliver())
	tasks, err := p.Settle(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]int{"": 120, "busy": 2}, counted(all.Overview("")))
	require.Equal(t, []bool{true, false}, []bool{all.Overview("page=3").Active, one.Overview("").Active})

	require.NoError(t, p.Finish(t.Context(), tasks[0], lifecycle.Result{Verdict: failed}))
	require.NoError(t, p.Succeed(t.Context(), tasks[1:]))
	alter(t, p, "app97/dev", func(s *lifecycle.State) { s.Pause("ann", "") })
	_, err = p.Store.Freeze(t.Context(), lifecycle.Freeze{Pattern: "app11?/*", Reason: "a sale"})
	require.NoError(t, err)
	const passphrase = "passphrase"
	require.NoError(t, all.Secrets.Put(t.Context(), secrets.PassphraseOf(p.Installation().Profiles[config.DefaultProfile]), passphrase))
	require.NoError(t, all.Secrets.Put(t.Context(), "token", "new"))
	for name, value := range map[string]string{"app95/dev": "old", "app96/dev": "new"} {
		alter(t, p, name, func(s *lifecycle.State) {
			s.Stack.Deployed.Secrets = map[string]string{"token": secrets.Version(passphrase, value)}
		})
	}
	want := map[string]int{"": 120, "person": 2, "failed": 1, "paused": 1, "frozen": 10, "stale": 1}

	check := func() {
		t.Helper()
		p.Meter.Take()
		last := all.Overview("page=9")
		usage := p.Meter.Take()[""]
		require.Equal(t, want, counted(last))
		require.Equal(t, []int{3, 3, 100, 20}, []int{last.Page, last.Pages, last.Skipped, len(last.Stacks)})
		require.LessOrEqual(t, usage.Calls(), 20+6, usage)
		first := all.Overview("").Stacks
		require.Equal(t, []lifecycle.Health{"failed", "paused", "ok"}, []lifecycle.Health{first[0].State, first[1].State, first[2].State})
		require.Equal(t, []string{"token"}, all.Overview("show=stale").Stacks[0].StaleSecrets)
	}
	check()
	require.Contains(t, all.Page("/"), "a sale")
	require.NotContains(t, one.Page("/"), "a sale")
	require.Equal(t, map[string]int{"": 1, "person": 1, "paused": 1}, counted(all.Overview("q=APP97+infra")))
	for _, view := range []string{"list", "projects"} {
		own := one.Overview("view=" + view)
		require.Equal(t, map[string]int{"": 1}, counted(own))
		require.Equal(t, 1, own.Total)
	}

	// Whoever looks first has the summaries made, and so does a push.
	forgetSummaries(t, p)
	require.Equal(t, want, counted(all.Overview("")))
	check()
	forgetSummaries(t, p)
	repo.Import(map[string]string{"README.md": "new"})
	repo.Push()
	require.NoError(t, p.Deliver())
	_, err = p.Settle(t.Context())
	require.NoError(t, err)
	check()
}

func TestTheFrontPageReadsFewSecretsAndSaysWhichItHasNot(t *testing.T) {
	t.Parallel()
	p, _ := deployed(t, 120, 1)
	v := visitor.New(t, p, "**")
	require.NoError(t, v.Secrets.Put(t.Context(), secrets.PassphraseOf(p.Installation().Profiles[config.DefaultProfile]), "key"))
	require.NoError(t, p.Store.Each(120, func(i int) error {
		name, value := fmt.Sprint("app", i), "old"
		alter(t, p, name+"/dev", func(s *lifecycle.State) {
			s.Stack.Deployed.Secrets = map[string]string{name: secrets.Version("key", value)}
		})
		if name == "app1" || name == "app99" {
			value = "new"
		}
		return v.Secrets.Put(t.Context(), name, value)
	}))

	v.Secrets.Outage = errors.New("throttled")
	page := v.Page("/?show=stale")
	require.EqualValues(t, 1, v.Secrets.Reads.Swap(0))
	require.Contains(t, page, "has not checked the secrets of 120 stacks")
	require.NotContains(t, page, "No stack matches")
	page = v.Page("/")
	require.EqualValues(t, 1, v.Secrets.Reads.Swap(0))
	require.Contains(t, page, "Old secret <b>?</b>")
	listed, err := protocol.Get[[]protocol.Stack](t.Context(), v.API, "/stacks")
	require.NoError(t, err)
	require.True(t, listed[0].Unchecked)

	v.Secrets.Outage = nil
	v.Secrets.Reads.Store(0)
	// A page that runs out of time goes on from there when it is loaded again.
	require.Eventually(t, func() bool { return v.Secrets.Reads.Load() > 50 || v.Page("/") == "" }, time.Minute, time.Millisecond)
	page = v.Page("/")
	require.EqualValues(t, 51, v.Secrets.Reads.Load(), "those of the page, and the passphrase")
	require.Contains(t, page, "Old secret <b>1+</b>")
	require.Contains(t, page, "It has an old version of app1.")

	require.Eventually(t, func() bool { return strings.Contains(v.Page("/?show=stale"), "Old secret <b>2</b>") }, time.Minute, time.Millisecond)
	require.Contains(t, v.Page("/"), "Old secret <b>2</b>")
}

// gaps returns what the view by project says of each stack, once dispatch has answered.
func (w *world) gaps(v *visitor.Visitor) map[string]string {
	w.t.Helper()
	v.Overview("view=projects")
	w.settle()
	gaps := map[string]string{}
	for _, s := range v.Overview("view=projects").Stacks {
		if s.Gap != nil {
			gaps[s.Name] = s.Gap.String()
		}
	}
	return gaps
}

func TestOnlyCommitsThatAStackWatchesPutItBehind(t *testing.T) {
	w, c := promoted(t)
	v := visitor.New(t, w.Plane, "**")
	w.Meter.Take()
	require.Equal(t, []string{"staging", "prod"}, v.Overview("view=projects").Environments)
	require.Zero(t, w.Meter.Take()[""].Commits, "stacks that are up to date need no question")
	require.Equal(t, map[string]string{staging: "level with branch main", prod: "level with app/staging"}, w.gaps(v))

	w.pause(prod)
	c.change("Code", program)
	c.change("Elsewhere", "other/index.js")
	c.change("Ignored", "app/README.md")
	c.change("The config of staging", "app/Pulumi.staging.yaml")
	c.change("The library", library)
	c.change("A slip", "app/slip.js")
	c.Git("revert", "--no-edit", "HEAD")
	c.Push()
	w.hear(staging)
	require.Equal(t, map[string]string{staging: "3 commits behind branch main", prod: "level with app/staging"}, w.gaps(v))

	w.end(staging, succeeded).settle()
	require.Contains(t, v.Page("/?view=projects"), "being compared with app/staging")
	require.Equal(t, map[string]string{staging: "level with branch main", prod: "2 commits behind app/staging"}, w.gaps(v))
	c.change("Elsewhere again", "other/index.js")
	w.hear()
	require.Contains(t, v.Page("/?view=projects"), "2 commits behind app/staging", "the answer outlasts a push")

	// To whoever cannot see its source, the stack is one that has none.
	narrow := visitor.New(t, w.Plane, prod)
	require.Equal(t, map[string]string{prod: "2 commits behind branch main"}, w.gaps(narrow))
	require.Equal(t, []string{"prod"}, narrow.Overview("view=projects").Environments)
	require.NotContains(t, narrow.Page("/?view=projects"), "staging")
}

func TestAHotfixIsAheadUntilItsCopyHasBeenDeployed(t *testing.T) {
	w, c := promoted(t)
	v := visitor.New(t, w.Plane, "**")
	c.Git("checkout", "--quiet", "-b", "hotfix/a")
	fix := c.change("The fix", "app/fix.js")
	w.hotfix("hotfix/a", prod)
	require.NoError(t, w.Change(t.Context(), w.tasks[prod], change.Diff{}))
	require.Equal(t, "1 commit ahead of app/staging", w.gaps(v)[prod])

	w.pause(prod)
	c.Git("checkout", "--quiet", "main")
	c.change("A feature", program)
	w.hear(staging)
	w.end(staging, succeeded).settle()
	require.Equal(t, "1 commit behind app/staging and 1 commit ahead", w.gaps(v)[prod])

	c.Git("cherry-pick", fix)
	c.change("More in that file", "app/fix.js")
	w.hear(staging)
	w.end(staging, succeeded).settle()
	require.Equal(t, "2 commits behind app/staging", w.gaps(v)[prod])
}

func TestAStackOnATagIsMeasuredAgainstTheDefaultBranchHoweverFarBack(t *testing.T) {
	w := newWorld(t, "{dir: app, stack: prod, tag: 'v*'}")
	w.move("tags/v1.0.0").push(prod)
	w.end(prod, succeeded).settle()
	v := visitor.New(t, w.Plane, "**")
	require.Equal(t, "v1.0.0", v.Overview("view=projects").Stacks[0].Tag)

	w.edit(program)
	git := w.remote.Shell
	for i := range 400 {
		git.Stdin += fmt.Sprintf("commit refs/heads/main\ncommitter test <test@example.test> %d +0000\ndata 0\n", i+1)
		if i == 0 {
			git.Stdin += "from " + w.tip + "\n"
		}
	}
	git.Run("git", "fast-import", "--quiet", "--force")
	w.hear()
	require.Equal(t, "1 commit behind branch main", w.gaps(v)[prod])
}

func TestACommitThatIsGoneSpoilsOnlyItsOwnCell(t *testing.T) {
	w := newWorld(t, "{dir: app, stack: staging}, {dir: app, stack: prod}")
	w.push(staging, prod)
	w.end(staging, succeeded).end(prod, succeeded).pause(staging).pause(prod).edit(program).push()
	w.update(prod, func(s *lifecycle.State) error { s.Stack.Deployed.Commit = strings.Repeat("d", 40); return nil })
	v := visitor.New(t, w.Plane, "**")
	require.Equal(t, map[string]string{staging: "1 commit behind branch main", prod: "at another revision than branch main"}, w.gaps(v))
	gap, _ := json.Marshal(v.Overview("view=projects&q=prod").Stacks[0].Gap)
	require.Contains(t, string(gap), `"state":"unlisted","why":"`)
}

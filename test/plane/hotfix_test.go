package plane_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// clone is a work tree of a world's repository, for what needs real merges.
type clone struct {
	*harness.Repo
	w *world
}

// promoted returns a world in which staging and prod are deployed, and only main and hotfix/* may deploy.
func promoted(t *testing.T) (*world, clone) {
	w := newWorld(t, promoting)
	profile := w.Store.Limits.Profiles[config.DefaultProfile]
	profile.Branches, profile.Tags = []string{"main", "hotfix/*"}, nil
	w.Store.Limits.Profiles[profile.Name] = profile
	w.push(staging)
	w.end(staging, succeeded).settle(prod)
	w.end(prod, succeeded).settle()
	c := clone{harness.NewRepo(t, w.remote.Dir), w}
	c.Git("pull", "--quiet", "origin", "main")
	return w, c
}

// change commits a new line in some files, and pushes the branch.
func (c clone) change(subject string, files ...string) string {
	for _, file := range files {
		c.Write(file, "# "+subject+"\n")
	}
	c.Git("add", "--all")
	c.Git("commit", "--quiet", "--message", subject)
	c.Push()
	return c.Head()
}

func (w *world) hotfix(rev string, started ...string) *lifecycle.Run {
	w.t.Helper()
	var run *lifecycle.Run
	w.update(prod, func(s *lifecycle.State) (err error) {
		run, err = s.Hotfix(rev, nil, lifecycle.RunRequest{By: "ann"})
		return err
	}).settle(started...)
	return w.run(run.ID)
}

func subjects(run *lifecycle.Run) (listed []string) {
	for _, commit := range run.Unpromoted.Commits {
		listed = append(listed, commit.Subject)
	}
	return listed
}

func TestAHotfixStaysUntilItsBranchHasItInAnyWay(t *testing.T) {
	for way, commands := range map[string][][]string{
		"merged":        {{"merge", "--no-edit", "hotfix/a"}},
		"cherry-picked": {{"cherry-pick", "hotfix/a~2..hotfix/a"}, {"rm", "app/second.js"}, {"commit", "--message", "Tidy up"}},
		"squashed":      {{"merge", "--squash", "hotfix/a"}, {"commit", "--message", "The fix (#1)"}},
	} {
		t.Run(way, func(t *testing.T) {
			w, c := promoted(t)
			c.change("Untested", program)
			w.hear(staging)
			c.Git("checkout", "--quiet", "-b", "hotfix/a", "HEAD~1")
			first := c.change("First half", "app/first.js")
			c.change("Second half", "app/second.js")
			run := w.hotfix("hotfix/a", prod)
			require.Equal(t, []string{"Second half", "First half"}, subjects(run))
			w.end(prod, succeeded).settle()

			c.Git("checkout", "--quiet", "main")
			c.Git("checkout", first, "--", "app/first.js")
			c.change("Half of it")
			w.hear()
			require.NotNil(t, w.stack(prod).Pin)

			c.Git("revert", "--no-edit", "HEAD")
			for _, command := range commands {
				c.Git(command...)
			}
			c.Push("main", ":hotfix/a")
			w.hear()
			require.Nil(t, w.stack(prod).Pin)
			w.requireUnpromoted()
		})
	}
}

func TestWhatOnlyLooksLikeAHotfixDoesNotLiftItsPin(t *testing.T) {
	for name, fix := range map[string]func(clone){
		"an amended commit": func(c clone) {
			c.change("The fix", "app/fix.js")
			c.Git("checkout", "--quiet", "main")
			c.Git("cherry-pick", "-x", "hotfix/a")
			c.Git("checkout", "--quiet", "hotfix/a")
			c.Write("app/fix.js", "corrected")
			c.Env = append(c.Env, "GIT_COMMITTER_DATE="+time.Now().Add(time.Hour).Format(time.RFC3339))
			c.Git("commit", "--all", "--amend", "--no-edit")
		},
		"a file's mode": func(c clone) {
			c.Run("chmod", "+x", program)
			c.Commit()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, c := promoted(t)
			c.change("Untested", "app/other.js")
			c.Git("checkout", "--quiet", "-b", "hotfix/a", "HEAD~1")
			fix(c)
			c.Push("--force", "main", "hotfix/a")
			w.hear(staging)
			w.hotfix("hotfix/a", prod)
			w.end(prod, succeeded).settle()
			require.Contains(t, w.stack(prod).Pin.Until(), "its branch contains")
		})
	}
}

func TestAHotfixComesOnlyFromARefThatTheProfileAllows(t *testing.T) {
	w, c := promoted(t)
	c.Git("checkout", "--quiet", "-b", "feature")
	unreviewed := c.change("Unreviewed", program)
	c.Git("tag", "--annotate", "--message", "A tag", "v1", "main")
	c.Git("tag", "main", "feature")
	c.Push("refs/tags/v1", "refs/tags/main")
	for rev, want := range map[string]string{
		"feature":      "profile default does not allow branch feature",
		unreviewed:     "is not among the last 300 of a branch or tag that the stack's profile allows",
		unreviewed[:7]: "is not among the last 300",
		"main":         "is both a branch and a tag",
		"hotfx":        `no branch or tag "hotfx"`,
	} {
		require.Contains(t, w.hotfix(rev).Error, want, rev)
		require.Nil(t, w.stack(prod).Pin)
	}
	require.Equal(t, lifecycle.HealthOK, w.stack(prod).Health())

	run := w.hotfix("v1", prod)
	require.Equal(t, config.Source{Branch: "main"}, run.Revision.At, "the tag is not allowed, but its commit is on main")
	require.Nil(t, run.Unpromoted)
}

func TestAnEmergencyListsTheCommitsThatChangeTheStacksCode(t *testing.T) {
	w, c := promoted(t)
	c.change("Promoted", program)
	w.hear(staging)
	w.pause(prod).end(staging, succeeded).pause(staging).settle()
	c.change("A library", library)
	c.change("Something else", "other/index.js", "app/README.md")
	c.change("Prod's config", "app/Pulumi.prod.yaml")
	c.change("The program", program)
	w.hear()
	w.start(prod, lifecycle.Up, "now").resume(prod).settle(prod)
	require.Equal(t, []string{"The program", "A library"}, subjects(w.last(prod)))
	require.False(t, w.last(prod).Unpromoted.More)
	w.end(prod, failed)

	for i := range lifecycle.MaxListed {
		c.Write(program, fmt.Sprint(i))
		c.Commit()
	}
	c.Push()
	w.hear()
	w.start(prod, lifecycle.Up, "again").settle(prod)
	require.Equal(t, "it carries at least 30 commits that app/staging has not deployed", w.last(prod).Unpromoted.String())
}

func TestABranchThatTheProfileRefusesLeavesTheLastGoodSettings(t *testing.T) {
	w, c := promoted(t)
	c.Git("checkout", "--quiet", "-b", "feature")
	c.change("Unreviewed", program)
	c.Git("checkout", "--quiet", "main")
	c.Write("stackrun.yaml", "defaults: {backend: 's3://state', ignore: ['**/*.md']}\nstacks: [{dir: app, stack: staging}, {dir: app, stack: prod, branch: feature}]")
	c.Ship()
	require.NoError(t, w.Deliver())
	_, err := w.Settle(t.Context())
	require.NoError(t, err)
	record, err := w.Store.Repository(t.Context(), repository)
	require.NoError(t, err)
	require.ErrorContains(t, record.Problems, "does not allow branch feature")

	run := w.run(w.start(prod, lifecycle.Up, "now").stack(prod).Deploying)
	require.Equal(t, []any{c.Head(), staging}, []any{run.Revision.Commit, run.Revision.Target.Settings.PromoteFrom})
}

func TestAFreezeHoldsStacksThatAreAddedLater(t *testing.T) {
	w := newWorld(t, promoting)
	_, err := w.Store.Freeze(t.Context(), lifecycle.Freeze{Pattern: "app/*", Reason: "an incident"})
	require.NoError(t, err)
	w.push()
	_, err = w.Store.Thaw(t.Context(), "app/*", "ann")
	require.NoError(t, err)
	w.settle(staging)
}

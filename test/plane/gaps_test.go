package plane_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane/visitor"
)

// branches is a repository whose commits are each a minute after the last.
type branches struct {
	*harness.Repo
	t       *testing.T
	url     string
	minutes int
}

func newBranches(t *testing.T) *branches {
	url := harness.ServeGit(t, t.TempDir()) + "/infra.git"
	b := &branches{Repo: harness.NewRepo(t, url), t: t, url: url}
	b.commit("First", "app/index.ts", "first", "shared/old/a.py", "a", "shared/notes.txt", "a")
	b.Git("branch", "develop")
	return b
}

func (b *branches) git(args ...string) {
	b.minutes++
	date := fmt.Sprintf("%d +0000", 1_700_000_000+60*b.minutes)
	b.Run("env", append([]string{"GIT_AUTHOR_DATE=" + date, "GIT_COMMITTER_DATE=" + date, "git"}, args...)...)
}

func (b *branches) on(branch string) *branches {
	b.Git("checkout", "--quiet", branch)
	return b
}

// commit writes some files, each of which is followed by its text.
func (b *branches) commit(subject string, files ...string) *branches {
	for i := 0; i < len(files); i += 2 {
		b.Write(files[i], files[i+1])
	}
	b.Git("add", "--all")
	b.git("commit", "--quiet", "--message", subject)
	return b
}

func (b *branches) squash() *branches {
	b.on("main").Git("checkout", "develop", "--", ".")
	return b.commit("Promote").on("develop")
}

// requireGap checks the subjects that main lacks of develop, and those that develop lacks of main.
func (b *branches) requireGap(behind, ahead []string, learned ...selection.Path) {
	b.t.Helper()
	b.Git("push", "--quiet", "--force", b.url, "main", "develop")
	q := compare.Question{Other: staging, Has: b.on("main").Head(), Wants: b.on("develop").Head()}
	history, err := gitrepo.Reader{}.History(b.t.Context(), forge.Remote{URL: b.url}, []string{q.Has, q.Wants}, 100)
	require.NoError(b.t, err)
	var stack lifecycle.Stack
	stack.Desired = &lifecycle.Revision{Target: selection.Target{Dir: "app"}}
	for _, p := range learned {
		stack.Learned = append(stack.Learned, lifecycle.Learned{Path: p})
	}
	answer, whole, err := q.Answer(history, stack, stack)
	require.NoError(b.t, err)
	var got [2][]string
	for i, commits := range []compare.Commits{answer.Behind, answer.Ahead} {
		for _, c := range commits.Newest {
			got[i] = append(got[i], c.Subject)
		}
	}
	require.Equal(b.t, [2][]string{behind, ahead}, got)
	require.True(b.t, whole)
	require.Equal(b.t, len(behind)+len(ahead) > 0, answer.Differs)
}

func TestWhatASquashHasPromotedIsNeitherBehindNorAhead(t *testing.T) {
	t.Parallel()
	const index = "app/index.ts"
	b := newBranches(t).on("develop")
	b.commit("One", index, "1").commit("Two", index, "2").squash()
	b.commit("Three", index, "3").commit("Four", index, "a\n\n\n\n\nb\n").Git("branch", "feature")
	b.commit("Top", index, "top\n\n\n\n\nb\n").on("feature").commit("Bottom", index, "a\n\n\n\n\nbottom\n")
	b.on("develop").git("merge", "--quiet", "--no-edit", "feature")
	b.squash().commit("New", index, "new").requireGap([]string{"New"}, nil)

	b.squash().commit("Newer", index, "newer").squash().commit("Back", index, "new").requireGap([]string{"Back"}, nil)

	b.squash().git("merge", "--quiet", "--no-edit", "main")
	b.commit("After a merge back", index, "after").requireGap([]string{"After a merge back"}, nil)
	b.squash().git("merge", "--quiet", "--no-edit", "main")
	b.on("main").commit("Hotfix", index, "fixed").requireGap(nil, []string{"Hotfix"})
	b.commit("Last", index, "last").requireGap([]string{"Last"}, []string{"Hotfix"})
}

func TestAnAmendedCommitIsNoCopy(t *testing.T) {
	t.Parallel()
	b := newBranches(t).commit("Resize", "app/index.ts", "small")
	b.on("develop").git("merge", "--quiet", "main")
	b.Write("app/index.ts", "large")
	b.git("commit", "--quiet", "--all", "--amend", "--no-edit")
	b.requireGap([]string{"Resize"}, []string{"Resize"})

	b.Git("branch", "base", "HEAD~")
	b.on("base").commit("Elsewhere", "other/a", "a").on("develop").git("rebase", "--quiet", "base")
	b.requireGap([]string{"Resize"}, []string{"Resize"})
}

func TestACherryPickOntoOtherTextIsACopy(t *testing.T) {
	t.Parallel()
	b := newBranches(t).commit("Lines", "app/index.ts", "a\n\n\n\n\nb\n")
	b.on("develop").git("merge", "--quiet", "main")
	b.commit("Top", "app/index.ts", "top\n\n\n\n\nb\n").commit("Bottom", "app/index.ts", "top\n\n\n\n\nbottom\n")
	b.on("main").git("cherry-pick", "develop")
	b.requireGap([]string{"Top"}, nil)
}

func TestOfAFolderThatIsOnlyListedOnlyTheNamesCount(t *testing.T) {
	t.Parallel()
	b := newBranches(t).on("develop")
	b.commit("Another project's", "shared/notes.txt", "b", "shared/old/b.py", "b", "shared/only/Pulumi.dev.yaml", "").requireGap(nil, nil, "shared/")
	b.commit("A new name", "shared/new/x.py", "x").commit("Within it", "shared/new/x.py", "y", "shared/new/z.py", "z")
	b.Git("rm", "--quiet", "shared/notes.txt")
	b.commit("A name less").requireGap([]string{"A name less", "A new name"}, nil, "shared/")
	b.commit("At the top", "docs/a.md", "a").requireGap([]string{"At the top"}, nil, "./")
}

func TestWhoeverAddsANameToAListedFolderIsAnAuthor(t *testing.T) {
	s := startTeam(t, config.GitHub, "approval: always, approvers: {users: [ann, bob], notAuthor: true}")
	_, err := s.Store.UpdateStack(t.Context(), shop, func(state *lifecycle.State) error {
		state.Stack.Learned = []lifecycle.Learned{{Path: "shared/"}}
		return nil
	})
	require.NoError(t, err)
	s.push("cat", "shared/old/a.py", "shop/a")
	require.NoError(t, s.approve("bob"))
	s.deployed()

	s.commit("ann", "shared/old/b.py")
	s.commit("bob", "shared/new/x.py")
	s.push("cat", "shop/a")
	require.ErrorContains(t, s.approve("bob"), anAuthor)
	require.NoError(t, s.approve("ann"))
}

func TestAStackWhoseBranchIsGoneIsMeasuredAgainstTheDefaultOne(t *testing.T) {
	w := newWorld(t, "{dir: app, stack: prod, branch: release}")
	w.move("heads/release").push(prod)
	w.end(prod, succeeded).settle()
	w.remove("heads/release").edit(program).push()
	require.Equal(t, "1 commit behind branch main", w.gaps(visitor.New(t, w.Plane, "**"))[prod])
}

func TestABrokenStackFallsBehindItsBranch(t *testing.T) {
	w, c := promoted(t)
	c.change("Code", program)
	c.Write("app/Pulumi.yaml", "name: [")
	c.change("A slip")
	require.NoError(t, w.Deliver())
	_, err := w.Settle(t.Context())
	require.NoError(t, err)
	v := visitor.New(t, w.Plane, staging)
	v.Overview("view=projects")
	_, err = w.Settle(t.Context())
	require.NoError(t, err)
	require.Equal(t, "2 commits behind branch main", v.Overview("view=projects").Stacks[0].Gap.String())
}

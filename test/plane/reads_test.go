package plane_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
)

const (
	dev, staging, prod = "app/dev", "app/staging", "app/prod"
	// The project's package.json names the library. Only a run can tell that data is read.
	program, library, data = "app/index.js", "lib/index.js", "shared/ip.json"

	alone     = "{dir: app}"
	promoting = "{dir: app, stack: staging}, {dir: app, stack: prod, promoteFrom: staging}"
	// Here staging follows a branch, which can move on or go.
	branching = "{dir: app, stack: staging, branch: next}, {dir: app, stack: prod, promoteFrom: staging}"

	succeeded, failed, planned = lifecycle.VerdictSucceeded, lifecycle.VerdictFailed, lifecycle.VerdictPlanned
)

// world is a repository and its plane, with the tasks that have yet to end. Each of its
// steps takes the stacks for which it has to start a task, and fails on any other.
type world struct {
	*plane.Plane
	t *testing.T
	// remote is the served repository. Commits are made in it directly, as pushes would take
	// most of the time, and stay unseen until a ref is set to the tip.
	remote harness.Repo
	tip    string
	tasks  map[string]launch.Task
	edits  int
}

// newWorld commits a project and some entries of stackrun.yaml, and pushes nothing.
func newWorld(t *testing.T, entries string) *world {
	t.Parallel()
	served := t.TempDir()
	url := harness.ServeGit(t, served) + "/infra.git"
	p, err := plane.Open(filepath.Join(t.TempDir(), "table.db"), repository, url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	w := &world{Plane: p, t: t, tasks: map[string]launch.Task{}}
	w.remote.Shell = harness.Shell{T: t, Dir: filepath.Join(served, "infra.git"), Env: harness.Env(t.TempDir())}
	w.remote.Write("HEAD", "ref: refs/heads/main\n")
	w.remote.Write("config", "[core]\nbare = true\nfsync = none\n[fastimport]\nunpackLimit = 0\n")
	w.remote.Write("objects/.keep", "")
	w.remote.Write("refs/.keep", "")
	w.commit(map[string]string{
		"stackrun.yaml":    "defaults: {backend: 's3://state', ignore: ['**/*.md']}\nstacks: [" + entries + "]",
		"app/Pulumi.yaml":  "name: app\nruntime: nodejs",
		"app/package.json": `{"dependencies": {"lib": "file:../lib"}}`,
		"lib/package.json": `{"name": "lib"}`,
		program:            "", library: "", data: "",
	})
	return w
}

func (w *world) commit(files map[string]string) {
	git := w.remote.Shell
	git.Stdin = "commit refs/unseen\nmark :1\ncommitter test <test@example.test> 0 +0000\ndata 0\n"
	if w.tip != "" {
		git.Stdin += "from " + w.tip + "\n"
	}
	for name, content := range files {
		git.Stdin += fmt.Sprintf("M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	git.Stdin += "\nget-mark :1\n"
	w.tip = strings.TrimSpace(git.Run("git", "fast-import", "--quiet", "--force").Stdout)
}

// set points a ref, such as heads/main, to a commit.
func (w *world) set(ref, commit string) *world {
	w.remote.Write("refs/"+ref, commit+"\n")
	return w
}

// move points a ref to the tip.
func (w *world) move(ref string) *world { return w.set(ref, w.tip) }

func (w *world) remove(ref string) *world {
	require.NoError(w.t, os.Remove(filepath.Join(w.remote.Dir, "refs", ref)))
	return w
}

// edit commits new content for some files.
func (w *world) edit(paths ...string) *world {
	w.edits++
	files := map[string]string{}
	for _, file := range paths {
		files[file] = fmt.Sprint("# ", w.edits)
	}
	w.commit(files)
	return w
}

// addProjects commits, in place of the entries so far, projects that each have a library of
// their own. It returns the stack of each that has a given name.
func (w *world) addProjects(n int, entry, stack string) (stacks []string) {
	files := map[string]string{"stackrun.yaml": "defaults: {backend: 's3://state'}\nstacks:\n"}
	for i := range n {
		name := fmt.Sprint("app", i)
		stacks = append(stacks, name+"/"+stack)
		files["stackrun.yaml"] += fmt.Sprintf(entry, name)
		files[name+"/Pulumi.yaml"] = "runtime: nodejs\nname: " + name
		files[name+"/package.json"] = fmt.Sprintf(`{"dependencies": {"lib": "file:../lib", "own": "file:../libs/%s"}}`, name)
		files["libs/"+name+"/package.json"] = fmt.Sprintf(`{"name": %q}`, name)
	}
	w.commit(files)
	w.Store.Limits = nil
	return stacks
}

func (w *world) push(started ...string) {
	w.t.Helper()
	w.move("heads/main").hear(started...)
}

func (w *world) hear(started ...string) {
	w.t.Helper()
	require.NoError(w.t, w.Deliver())
	w.settle(started...)
}

func (w *world) settle(started ...string) {
	w.t.Helper()
	tasks, err := w.Settle(w.t.Context())
	require.NoError(w.t, err)
	var stacks []string
	for _, task := range tasks {
		stack := w.run(lifecycle.RunOf(task.Attempt)).Stack
		stacks, w.tasks[stack] = append(stacks, stack), task
	}
	record, err := w.Store.Repository(w.t.Context(), repository)
	require.NoError(w.t, err)
	require.Empty(w.t, record.Error)
	require.Empty(w.t, record.Problems)
	require.ElementsMatch(w.t, started, stacks, "the stacks that got a task")
}

// end ends a stack's task, which has read some paths.
func (w *world) end(stack string, verdict lifecycle.Verdict, read ...selection.Path) *world {
	w.t.Helper()
	return w.report(stack, lifecycle.Result{Verdict: verdict, Opened: lifecycle.Opened{Read: read, Recording: lifecycle.RecordingWhole}})
}

func (w *world) report(stack string, result lifecycle.Result) *world {
	w.t.Helper()
	require.NoError(w.t, w.Finish(w.t.Context(), w.tasks[stack], result))
	return w
}

func (w *world) update(stack string, event func(*lifecycle.State) error) *world {
	w.t.Helper()
	_, err := w.Store.UpdateStack(w.t.Context(), stack, event)
	require.NoError(w.t, err)
	return w
}

// approve approves the plan of a stack's last task.
func (w *world) approve(stack string) *world {
	w.t.Helper()
	return w.update(stack, func(s *lifecycle.State) error { return s.Approve(w.last(stack).ID, lifecycle.Approver{Name: "ann"}) })
}

func (w *world) pause(stack string) *world {
	return w.update(stack, func(s *lifecycle.State) error { s.Pause("ann", ""); return nil })
}

func (w *world) resume(stack string) *world {
	return w.update(stack, func(s *lifecycle.State) error { return s.Resume("ann") })
}

func (w *world) start(stack string, operation lifecycle.Operation, emergency string) *world {
	return w.update(stack, func(s *lifecycle.State) error {
		_, err := s.Start(operation, lifecycle.RunRequest{By: "ann", Emergency: emergency})
		return err
	})
}

func (w *world) run(id string) *lifecycle.Run {
	run, err := w.Store.Run(w.t.Context(), id)
	require.NoError(w.t, err)
	return run
}

// last returns the run of a stack's last task.
func (w *world) last(stack string) *lifecycle.Run {
	return w.run(lifecycle.RunOf(w.tasks[stack].Attempt))
}

func (w *world) stack(name string) lifecycle.Stack {
	stack, err := w.Store.Stack(w.t.Context(), name)
	require.NoError(w.t, err)
	return stack
}

func (w *world) requireAtHead(stack string) {
	w.t.Helper()
	require.Equal(w.t, w.tip, w.last(stack).Revision.Commit)
}

func (w *world) requireUnpromoted() {
	w.t.Helper()
	wait := w.run(w.stack(prod).Deploying).Wait
	require.NotNil(w.t, wait)
	require.Equal(w.t, lifecycle.GatePromotion, wait.Gate)
}

// upgrade leaves the records as a version without editions wrote them.
func (w *world) upgrade() *world {
	code := func(proof string) string { code, _ := lifecycle.ParseProof(proof); return code }
	strip := func(r *lifecycle.Revision) {
		r.Edition, r.Derived, r.Fingerprint.Uses, r.Needs = 0, nil, "", code(r.Needs)
	}
	stacks, err := w.Store.Stacks(w.t.Context(), repository)
	require.NoError(w.t, err)
	for _, stack := range stacks {
		w.update(stack.Name, func(s *lifecycle.State) error {
			s.Stack.Reads = lifecycle.Reads{}
			strip(s.Stack.Desired)
			for _, r := range s.Runs {
				strip(&r.Revision)
			}
			for _, outcome := range []*lifecycle.Outcome{s.Stack.Attempted, s.Stack.Deployed} {
				if outcome != nil {
					outcome.Fingerprint.Uses = ""
				}
			}
			for i, proof := range s.Stack.Proven {
				s.Stack.Proven[i] = code(proof)
			}
			return nil
		})
	}
	require.NoError(w.t, w.Store.UpdateRepository(w.t.Context(), repository, func(r *store.Repository) ([]lifecycle.CommitStatus, error) {
		r.Heard = "of another version"
		return nil, nil
	}))
	return w
}

func TestAStackRunsForWhatItUsesAndNothingElse(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	first := w.last(dev).ID
	w.end(dev, succeeded, data, "pages/").settle()
	require.Equal(t, []lifecycle.Learned{
		{Path: "pages/", Run: first, Since: 2, Absent: true}, {Path: data, Run: first, Since: 2},
	}, w.stack(dev).Learned)

	w.edit("shared/other.json", "lib/README.md", "extra/index.js").push()
	for _, file := range []string{library, data, "pages/new.html"} {
		w.edit(file).push(dev)
		require.Equal(t, "watched files changed", w.last(dev).Reason)
		// A cache may hide the reads from a later run.
		w.end(dev, succeeded).settle()
	}

	w.commit(map[string]string{"lib/package.json": `{"dependencies": {"extra": "file:../extra"}}`, "extra/package.json": "{}"})
	w.push(dev)
	w.end(dev, succeeded).edit("extra/index.js").push(dev)
}

func TestAFileThatChangedBeforeItWasLearnedRunsTheStack(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	w.edit(data).push()
	w.end(dev, succeeded, data).settle(dev)
	w.requireAtHead(dev)

	w.edit("shared/missing.json").push()
	w.end(dev, failed, "shared/missing.json").settle(dev)
	w.requireAtHead(dev)

	// One reading hears of both the path and the push.
	w.edit("shared/late.json").move("heads/main")
	w.end(dev, succeeded, "shared/late.json").settle(dev)
	w.requireAtHead(dev)

	w.edit("unrelated").push()
	w.end(dev, succeeded, "shared/**").settle()
}

func TestABrokenRecordWatchesEverythingUntilADeployHasAWholeOne(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	w.report(dev, lifecycle.Result{Verdict: succeeded, Opened: lifecycle.Opened{Recording: lifecycle.RecordingBroken}}).settle()
	w.edit("unrelated").push(dev)
	w.end(dev, succeeded, data).settle()
	w.edit("unrelated").push()
}

func TestLearningVoidsOnlyAPlanWhoseFileHasChanged(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	stale := w.last(dev).ID
	w.edit(data).push()
	w.end(dev, planned, data).settle(dev)
	require.Equal(t, lifecycle.Superseded, w.run(stale).State)

	kept := w.last(dev).ID
	w.edit("unrelated").push()
	w.end(dev, planned, "lib/**", "pages/").settle()
	w.approve(dev).settle(dev)
	require.Equal(t, kept, w.last(dev).ID)
	w.end(dev, succeeded).settle()
}

func TestARequestThatChangesOnlyAUsedFileIsPreviewed(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	w.end(dev, succeeded, data).settle()
	base, previews := w.tip, lifecycle.RecordID{Stack: dev, Repository: repository, Pull: "1"}.String()
	propose := func(file string, started ...string) {
		w.tip = base
		w.edit(file).move("heads/topic")
		require.NoError(t, w.Propose(t.Context(), w.tip))
		w.settle(started...)
	}
	propose("shared/other.json")
	for _, file := range []string{data, library} {
		propose(file, previews)
		require.Equal(t, lifecycle.Preview, w.last(previews).Operation)
		w.end(previews, succeeded, "shared/other.json").settle()
	}
	require.Equal(t, []selection.Path{data}, w.stack(dev).Paths(), "nothing is learned from unmerged code")
}

func TestProdGetsOnlyTheFilesThatSucceededOnStaging(t *testing.T) {
	w := newWorld(t, promoting)
	w.push(staging)
	w.edit(data).push()
	w.end(staging, succeeded, data).settle(staging)
	w.requireUnpromoted()
	w.end(staging, succeeded).settle(prod)
	w.requireAtHead(prod)
	w.end(prod, succeeded, data).settle()

	for _, file := range []string{library, data} {
		w.edit(file).push(staging)
		w.end(staging, failed).settle()
		w.edit("app/Pulumi.prod.yaml").push()
		w.requireUnpromoted()
		w.edit(file).push(staging)
		w.end(staging, succeeded).settle(prod)
		w.end(prod, succeeded).settle()
	}
}

func TestLearningOnStagingStrandsNoPromotion(t *testing.T) {
	t.Parallel()
	// awaiting leaves prod waiting for approval, with code that has succeeded on staging.
	awaiting := func(t *testing.T, entries string) *world {
		w := newWorld(t, entries)
		w.move("heads/main").move("heads/next").hear(staging)
		w.end(staging, succeeded).settle(prod)
		w.end(prod, planned).settle()
		return w
	}
	t.Run("by a preview", func(t *testing.T) {
		w := awaiting(t, promoting)
		w.start(staging, lifecycle.Preview, "").settle(staging)
		w.end(staging, succeeded, data).settle()
		w.approve(prod).settle(prod)
	})
	t.Run("by a failed edit of its config", func(t *testing.T) {
		w := awaiting(t, promoting)
		w.edit("app/Pulumi.staging.yaml").push(staging)
		w.end(staging, failed, data).settle()
		w.approve(prod).settle(prod)
	})
	t.Run("unless the file has changed since it succeeded", func(t *testing.T) {
		w := newWorld(t, promoting)
		w.push(staging)
		w.pause(prod).end(staging, succeeded).edit("app/Pulumi.staging.yaml", data).push(staging)
		w.end(staging, failed, data).settle()
		w.resume(prod).settle()
		w.requireUnpromoted()
	})
	t.Run("by newer code", func(t *testing.T) {
		w := awaiting(t, branching)
		w.edit(program, data).move("heads/next").hear(staging)
		w.end(staging, succeeded, data).settle()
		w.approve(prod).settle(prod)
	})
	t.Run("by a run whose branch has gone", func(t *testing.T) {
		w := newWorld(t, branching)
		w.move("heads/main").move("heads/next").hear(staging)
		w.remove("heads/next").hear()
		w.end(staging, succeeded, data).settle(prod)
	})
}

func TestLearningOnProdStrandsNoEditOfItsConfig(t *testing.T) {
	w := newWorld(t, promoting)
	w.push(staging)
	w.end(staging, failed).start(prod, lifecycle.Up, "an outage").settle(prod)
	w.end(prod, succeeded).edit("app/Pulumi.prod.yaml").push(prod)
	w.end(prod, planned, data).settle()
	w.approve(prod).settle(prod)
}

func TestAnUpgradeStartsNoRunAndMissesNoPush(t *testing.T) {
	w := newWorld(t, alone)
	w.push(dev)
	w.end(dev, succeeded).settle()
	w.upgrade().hear()
	w.upgrade().edit("unrelated").push()
	w.upgrade().edit(library).push(dev)

	waiting := w.last(dev).ID
	w.end(dev, planned).edit("unrelated").push()
	w.upgrade().hear()
	w.approve(dev).settle(dev)
	require.Equal(t, waiting, w.last(dev).ID)
	w.end(dev, succeeded, data).settle()
}

func TestAnUpgradeStrandsNoPromotion(t *testing.T) {
	t.Parallel()
	t.Run("that waits for staging's run", func(t *testing.T) {
		w := newWorld(t, promoting)
		w.push(staging)
		w.upgrade().hear()
		w.end(staging, succeeded, data).settle(prod)
	})
	t.Run("that waits while a read file fails on staging", func(t *testing.T) {
		w := newWorld(t, promoting)
		w.push(staging)
		good := w.tip
		w.pause(prod).upgrade().hear()
		w.end(staging, succeeded, data).edit(data).push(staging)
		w.end(staging, failed).resume(prod).settle(prod)
		require.Equal(t, good, w.last(prod).Revision.Commit)
		w.end(prod, succeeded, data).settle()
		w.requireUnpromoted()
	})
	t.Run("of code that staging has left behind", func(t *testing.T) {
		w := newWorld(t, branching)
		w.move("heads/main").move("heads/next").hear(staging)
		w.end(staging, succeeded).settle(prod)
		w.end(prod, succeeded).edit(program).move("heads/next").hear(staging)
		good := w.tip
		w.end(staging, succeeded).edit(program, library).move("heads/next").hear(staging)
		w.end(staging, failed).settle()
		w.upgrade().set("heads/main", good).hear(prod)
	})
}

// A tree allows fewer requests for manifests than there are stacks here.
func TestAnUpgradeStrandsNoneOfManyPromotions(t *testing.T) {
	w := newWorld(t, alone)
	stagings := w.addProjects(32, "- {dir: %[1]s, stack: staging, branch: next}\n- {dir: %[1]s, stack: prod, promoteFrom: staging}\n", "staging")
	w.move("heads/main").move("heads/next").hear(stagings...)
	var prods []string
	for _, stack := range stagings {
		prods = append(prods, path.Dir(stack)+"/prod")
		w.end(stack, succeeded)
	}
	w.settle(prods...)
	for _, stack := range prods {
		w.end(stack, failed)
	}
	w.edit("unrelated").remove("heads/next").move("heads/main").hear()
	w.upgrade().hear()
	for _, stack := range prods {
		w.start(stack, lifecycle.Up, "")
	}
	w.settle(prods...)
}

func TestPrereleasesArePassedOverAndExplained(t *testing.T) {
	w := newWorld(t, "{dir: app, tag: 'v*'}")
	w.move("heads/main").move("tags/v1.0.0-rc.1").hear()
	require.Equal(t, "only prereleases match v*; push a release's tag to deploy", w.stack(dev).Hold.Reason)
	w.move("tags/v1.0.0").hear(dev)
	require.Empty(t, w.stack(dev).PassedOver)

	w.end(dev, succeeded).edit(program).move("tags/v2.0.0-rc.1").hear()
	require.Equal(t, `Tag v2.0.0-rc.1 is passed over, because it is a prerelease. `+
		`A pattern that spells out the hyphen, such as "v*{,-*}", follows prereleases too.`, w.stack(dev).PassedOver)
	w.move("tags/v2.0.0").hear(dev)
	require.Equal(t, "v2.0.0", w.last(dev).Revision.At.Tag)

	// An earlier version may have left the stack at a prerelease.
	w.end(dev, succeeded).upgrade().update(dev, func(s *lifecycle.State) error {
		s.Stack.HighestTag, s.Stack.Desired.At.Tag = "v2.0.0-rc.1", "v2.0.0-rc.1"
		return nil
	}).remove("tags/v2.0.0").hear()
	require.Equal(t, "v2.0.0-rc.1", w.stack(dev).Desired.At.Tag)
	require.False(t, w.stack(dev).TagDeleted)
}

func TestOneUsedFileAmongAHundredStacksIsOneTask(t *testing.T) {
	w := newWorld(t, alone)
	stacks := w.addProjects(100, "- dir: %s\n", "dev")
	w.push(stacks...)
	for _, stack := range stacks {
		w.end(stack, succeeded, selection.Path("data/"+stack))
	}
	w.edit("data/app7/dev").push("app7/dev")
	w.edit("libs/app42/index.js").push("app42/dev")
}

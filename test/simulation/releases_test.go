package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// version is what a deploy puts in the cloud.
type version struct{ code, image string }

// releases is what the world knows of which version went where.
type releases struct {
	// image is the value that was last set on the first stack.
	image string
	// ran holds the versions that Pulumi has deployed to their end on each stack. begun is
	// the last that it wrote any of, and kept the last whose success stackrun accepted.
	ran         map[string][]version
	begun, kept map[string]version
	// finished holds, by run, the version that a runner has reported as deployed.
	finished map[string]version
	// announced holds the runs that have said that they are unpromoted.
	announced map[string]bool
	// secrets counts the changes to each stack's secret. given is the one that it was last
	// deployed with, and owed the one that a rotation has promised it.
	secrets, given, owed map[string]int
}

func newReleases() releases {
	return releases{
		ran: map[string][]version{}, begun: map[string]version{}, kept: map[string]version{}, finished: map[string]version{},
		announced: map[string]bool{}, secrets: map[string]int{}, given: map[string]int{}, owed: map[string]int{},
	}
}

// release has a build set an image, or a person ship or merge a hotfix, or change a secret.
func (w *world) release(r *rand.Rand, stack string) {
	// With few images, many are ones that a hotfix has deployed, or that were there before.
	image := map[string]string{"image": fmt.Sprint("v", r.IntN(3))}
	request := lifecycle.RunRequest{By: "someone", Emergency: []string{"", "", "a fire"}[r.IntN(3)]}
	switch n := r.IntN(14); {
	case n < 3:
		w.byHand(first, func(s *lifecycle.State) error { _, err := s.Set("a build", image, nil); return err }).deed = func() {
			count("an image is set")
			w.image = image["image"]
		}
	case n < 4:
		w.byHand(first, func(s *lifecycle.State) error { _, err := s.Set("a build", nil, []string{"image"}); return err }).deed = func() { w.image = "" }
	case n < 8:
		var rev string
		if kind := r.IntN(6); kind == 0 {
			rev = w.heads[r.IntN(len(w.heads))]
		} else if kind < 4 || !hasInput(stack) {
			rev = w.branch(r, stack)
		}
		if !hasInput(stack) || (rev != "" && r.IntN(4) > 0) {
			image = nil
		}
		w.byHand(stack, func(s *lifecycle.State) error { _, err := s.Hotfix(rev, image, request); return err })
	case n < 10:
		w.merge(r)
	case n < 11:
		w.move(w.commit(w.change(r, stack)))
		w.drain(r.IntN(60))
		w.byHand(stack, starting(lifecycle.Up, "a fire"))
	default:
		w.secrets[stack]++
		w.rotate(stack, request)
	}
}

func (w *world) rotate(stack string, request lifecycle.RunRequest) {
	secret := w.secrets[stack]
	w.byHand(stack, func(s *lifecycle.State) error { _, err := s.Redeploy(request); return err }).deed = func() {
		w.owed[stack] = max(w.owed[stack], secret)
	}
}

// versionOf returns what a job would deploy.
func (w *world) versionOf(job protocol.Job) version {
	if job.Operation != lifecycle.Up {
		return version{}
	}
	return version{w.commits[job.Commit].contents[folder(job.Stack)], job.Settings.Config["image"].Text}
}

// checkKept holds an up that is about to write to what it was not asked to change.
func (w *world) checkKept(job protocol.Job, plan string) {
	next, kept, run := w.versionOf(job), w.kept[job.Stack], w.runs[job.Run]
	switch {
	case job.Purpose == lifecycle.Rotation && next != kept:
		w.fail("a rotation changes %s from %q to %q", job.Stack, kept, next)
	case job.Purpose == lifecycle.Rotation && next != w.begun[job.Stack] && !w.approved[plan]:
		w.fail("a rotation undoes half a deploy of %q on %s, and nobody approved", w.begun[job.Stack], job.Stack)
	case job.Purpose == lifecycle.Rotation:
		count("a rotation deploys")
		countIf(next.code != w.head().contents[folder(job.Stack)], "a rotation deploys code that is not the head's")
	case job.Purpose != lifecycle.Hotfix || kept == version{}:
	case run.Rev == "" && next.code != kept.code, len(run.Sets) == 0 && next.image != kept.image:
		w.fail("a hotfix changes more of %s than it was asked to: from %q to %q", job.Stack, kept, next)
	default:
		countIf(run.Rev != "", "a hotfix deploys a commit")
		countIf(run.Rev == "", "a hotfix deploys an image alone")
	}
}

// checkPromotion holds an up that is about to write to what has succeeded before it.
func (w *world) checkPromotion(job protocol.Job) {
	from, next, run := w.sources[job.Stack], w.versionOf(job), w.runs[job.Run]
	own := w.ran[job.Stack]
	tested := slices.Concat(own, w.ran[from])
	// Whoever skips promotion may put tested code with the image that the stack has.
	mixes := (job.Purpose == lifecycle.Hotfix || run.Emergency != "") &&
		slices.ContainsFunc(tested, func(v version) bool { return v.code == next.code }) &&
		slices.ContainsFunc(tested, func(v version) bool { return v.image == next.image })
	switch {
	case from == "", slices.Contains(own, next):
	case slices.Contains(tested, next):
		countIf(next.image != "", "an image is promoted to "+job.Stack)
	case w.announced[job.Run]:
		countIf(job.Purpose == lifecycle.Hotfix, "an unpromoted hotfix deploys")
		countIf(job.Purpose != lifecycle.Hotfix, "an unpromoted emergency deploys")
	case !mixes:
		w.fail("%q reaches %s unannounced, and has not succeeded on %s", next, job.Stack, from)
	}
}

// checkSecrets holds the settled stacks to the rotations that nobody has given up.
func (w *world) checkSecrets() {
	for _, name := range w.stacks {
		if stack, _ := w.store.Stack(context.Background(), name); stack.Deployed != nil && w.given[name] < w.owed[name] {
			w.fail("%s has secret %d, although secret %d was rotated", name, w.given[name], w.owed[name])
		}
	}
}

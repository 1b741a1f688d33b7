package control

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// plan is what a reading has to tell the stacks.
type plan struct {
	file      string
	sightings []sighting
	// places says where among them [plan.add] has put each name.
	places   map[string]int
	problems config.Problems
	sources  []config.Source
	claims   selection.Claims
	// unusable is true when the default branch's own commit is at fault.
	unusable bool
	// unconfigured is true when there is no stackrun.yaml.
	unconfigured bool
	// provisional is true when the same refs may give another plan later.
	provisional bool
}

// sighting is an observation with the stack that it is for.
type sighting struct {
	lifecycle.Observation
	name      string
	line      int
	unchanged bool
	// entry points to the settings that the stack will be told, and is nil for a removal.
	entry *config.Stack
	// promoted are the revisions of the stacks that are promoted from it.
	promoted []*lifecycle.Revision
}

func (s sighting) order() int {
	if s.unchanged {
		return 1
	}
	return 0
}

func (p *plan) refuse(line int, message string) {
	p.problems = append(p.problems, config.Problem{File: p.file, Line: line, Message: lifecycle.Clip(message, 1000)})
}

// plan follows the default branch's stackrun.yaml if all of it is good there, and
// otherwise the settings that the stacks already have. A fault in a commit of
// some other ref holds only the stacks that follow that ref, so that nobody can
// freeze the settings from an unprotected branch.
func (r *reading) plan(ctx context.Context, known []lifecycle.Stack) (*plan, error) {
	known = ordinary(known)
	settings, err := r.settings(ctx)
	p := &plan{file: settings.File}
	if errors.As(err, &p.problems) {
		p.unusable, p.unconfigured = true, settings.Missing
	} else if err != nil {
		return nil, err
	}
	match := matcher(known)
	for _, s := range settings.Stacks {
		if err := r.sight(ctx, p, s, match(s), false); err != nil {
			return nil, err
		}
	}
	if !p.unusable {
		if err := r.link(ctx, p); err != nil {
			return nil, err
		}
	}
	if !p.unusable {
		r.addRemoved(ctx, p, known)
		return p, nil
	}

	fallback := &plan{file: p.file, unconfigured: p.unconfigured, provisional: p.provisional}
	for i := range known {
		if err := r.sight(ctx, fallback, known[i].Settings, &known[i], true); err != nil {
			return nil, err
		}
	}
	// The refs of the refused settings count too: one of them may hold the cure.
	for _, source := range p.sources {
		fallback.follow(source)
	}
	fallback.problems = p.problems
	return fallback, nil
}

// ordinary returns the stacks that stackrun.yaml listed when it was last good.
func ordinary(stacks []lifecycle.Stack) []lifecycle.Stack {
	return slices.DeleteFunc(slices.Clone(stacks), func(s lifecycle.Stack) bool { return s.Held(lifecycle.Removed) || s.Pull != "" })
}

func (r *reading) settings(ctx context.Context) (selection.Settings, error) {
	head, ok := r.refs.Head(config.Source{})
	if !ok {
		file := config.FileNames[0]
		return selection.Settings{File: file, Missing: true}, config.Problems{{File: file, Message: "the default branch has no commit; push one"}}
	}
	tree, err := r.tree(ctx, head.Commit)
	if err != nil {
		return selection.Settings{}, err
	}
	return selection.ReadSettings(tree)
}

func (r *reading) tree(ctx context.Context, commit string) (*selection.Tree, error) {
	if r.trees[commit] == nil {
		tree, err := r.Git.Tree(ctx, r.remote, commit)
		if err != nil {
			return nil, err
		}
		r.trees[commit] = tree
	}
	return r.trees[commit], nil
}

// matcher finds the known stack that an entry stands for, or nil, for when the
// entry's project cannot be read and so its name is unknown.
func matcher(known []lifecycle.Stack) func(config.Stack) *lifecycle.Stack {
	key := func(s config.Stack) [3]string { return [3]string{s.Dir, s.Stack, s.Name} }
	first := map[[3]string]*lifecycle.Stack{}
	for i := len(known) - 1; i >= 0; i-- {
		first[key(known[i].Settings)] = &known[i]
	}
	return func(s config.Stack) *lifecycle.Stack { return first[key(s)] }
}

func (p *plan) follow(source config.Source) {
	if !slices.Contains(p.sources, source) {
		p.sources = append(p.sources, source)
	}
}

// sight adds what the reading says about one entry. stack is the known stack that
// it stands for, if any; with keepName the entry may not turn into another.
func (r *reading) sight(ctx context.Context, p *plan, s config.Stack, stack *lifecycle.Stack, keepName bool) error {
	p.follow(s.Source)
	found := sighting{line: s.Line, entry: &s}
	if stack != nil {
		found.name = stack.Name
	}
	head, exists := r.headOf(s, stack)
	found.PassedOver = r.passedOver(s.Source, head)
	if !exists {
		return r.sightWithoutRef(ctx, p, s, found)
	}

	revision, err := r.revision(ctx, p, s, head)
	if err == nil && keepName && revision.Target.Name() != stack.Name {
		err = &selection.Fault{Message: fmt.Sprintf("the project in %q was renamed while %s has problems; fix those first", s.Dir, p.file)}
	}
	if err == nil {
		err = p.claims.Add(revision.Target)
	}
	fault, faulty := errors.AsType[*selection.Fault](err)
	switch {
	case err == nil:
		found.name, found.Revision, found.entry = revision.Target.Name(), &revision, &revision.Target.Settings
	case !faulty:
		return err
	default:
		defaultHead, _ := r.refs.Head(config.Source{})
		message := fault.Message
		if head.Commit == defaultHead.Commit {
			p.unusable = true
		} else {
			message = fmt.Sprintf("on %s: %s", head.At, message)
		}
		p.refuse(s.Line, message)
		found.Commit, found.Hold = head.Commit, &lifecycle.Hold{Kind: lifecycle.Broken, Reason: lifecycle.Clip(message, 1000)}
	}
	p.add(found)
	return nil
}

// add keeps one sighting for each stack. A revision has claimed its name, so it
// takes the place of a hold.
func (p *plan) add(found sighting) {
	if p.places == nil {
		p.places = map[string]int{}
	}
	switch i, seen := p.places[found.name]; {
	case found.name == "":
	case !seen:
		p.places[found.name] = len(p.sightings)
		p.sightings = append(p.sightings, found)
	case found.Revision != nil:
		p.sightings[i] = found
	}
}

// sightWithoutRef handles an entry whose branch or tag is yet to be pushed, or is
// gone. That is no fault. A new stack gets its name from the default branch.
func (r *reading) sightWithoutRef(ctx context.Context, p *plan, s config.Stack, found sighting) error {
	if head, ok := r.refs.Head(config.Source{}); ok && found.name == "" {
		tree, err := r.tree(ctx, head.Commit)
		if err != nil {
			return err
		}
		if project, err := selection.Locate(tree, s.Dir); err == nil {
			found.name = selection.Target{Settings: s, Project: project.Name}.Name()
		}
	}
	reason := s.Source.String() + " does not exist; push it to deploy"
	if prereleases, _ := r.refs.PassedOver(s.Source, ""); len(prereleases) > 0 {
		reason = fmt.Sprintf("only prereleases match %s; push a release's tag to deploy", s.Source.Tag)
	} else if s.Source.Tag != "" {
		reason = fmt.Sprintf("no tag with a version number matches %s; push one to deploy", s.Source.Tag)
	}
	found.Settings, found.Hold = found.entry, &lifecycle.Hold{Kind: lifecycle.NoRef, Reason: reason}
	p.add(found)
	return nil
}

// revision works out what an entry would deploy at a head. What is wrong with the
// repository or its rights is a [*selection.Fault].
func (r *reading) revision(ctx context.Context, p *plan, s config.Stack, head selection.Head) (lifecycle.Revision, error) {
	revision := lifecycle.Revision{Head: head}
	tree, err := r.tree(ctx, head.Commit)
	if err != nil && s.Source.Commit != "" && ctx.Err() == nil {
		// A mistyped SHA must not stop the whole repository, and Git servers do
		// not tell it apart from their own trouble. So it is asked for again.
		p.provisional = true
		return revision, &selection.Fault{Message: fmt.Sprintf("the commit cannot be fetched; check that it was pushed (%v)", err)}
	} else if err != nil {
		return revision, err
	}
	if revision, err = revise(tree, s, head, nil); err != nil {
		return revision, err
	}
	if _, err := r.installation.Permit(revision.Use(r.repository.Name)); err != nil {
		return revision, &selection.Fault{Message: err.Error()}
	}
	return revision, r.checkDisk(revision.Target.Backend)
}

// revise works out what an entry would deploy from a tree, whatever its rights. amend,
// if it is set, may change the project first.
func revise(tree *selection.Tree, s config.Stack, head selection.Head, amend func(*selection.Project)) (lifecycle.Revision, error) {
	revision := lifecycle.Revision{Head: head}
	project, err := selection.Locate(tree, s.Dir)
	if err != nil {
		return revision, err
	}
	if amend != nil {
		amend(&project)
	}
	if revision.Target, err = selection.NewTarget(s, project); err != nil {
		return revision, err
	}
	revision.Fingerprint, revision.Code, err = selection.Take(tree, project, revision.Target)
	return revision, err
}

// checkDisk refuses a backend whose state would be gone after the run.
func (d *Dispatcher) checkDisk(backend string) error {
	folder, onDisk := strings.CutPrefix(backend, "file://")
	switch {
	case !onDisk:
		return nil
	case !d.LastingDisk:
		return &selection.Fault{Message: "a file:// backend would vanish with the task; move the state to S3 and set backend"}
	case !path.IsAbs(folder) && !strings.HasPrefix(folder, "~"):
		return &selection.Fault{Message: "a relative file:// backend would vanish with the checkout; set backend to an absolute path"}
	default:
		return nil
	}
}

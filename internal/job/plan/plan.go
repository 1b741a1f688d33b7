// Package plan finds out what a run would do, and holds that to the rules: policy, approval,
// expectNoChanges and the secrets of referenced stacks. It writes no state. Rules judge real
// names, and all that is stored or shown is masked.
package plan

import (
	"context"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/reads"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// Planner previews a stack whose program is ready to run.
type Planner struct {
	*stack.Stack
	packs []pulumi.Pack
	reads *reads.Recorder
	// foreign is true for the first up on resources that stackrun did not make. It goes by the
	// state as the attempt found it, so that the run's own creates do not count.
	foreign bool
	// outside is true if the state may hold resources that the code knows nothing of, because
	// something other than a run has written it.
	outside bool
}

// New returns a planner, before the attempt has written anything.
func New(s *stack.Stack, packs []pulumi.Pack, recorder *reads.Recorder) *Planner {
	job := s.Job
	return &Planner{
		Stack: s, packs: packs, reads: recorder,
		foreign: job.Operation == lifecycle.Up && !job.Managed && s.State.Resources() > 0,
		outside: job.Outside || (job.Left != "" && job.Left != s.Found.Before),
	}
}

// Plan is the leave to write, with what holds the write to what was judged.
type Plan struct {
	Flags   pulumi.Flags
	Binding Binding
	// Harmless are the referenced stacks whose undecryptable secrets the program does not use.
	Harmless []string
}

// Binding is how an up is held to its plan.
type Binding int

// The bindings.
const (
	Unbound Binding = iota
	// ToSteps keeps it from any step that a rule has not seen. Nobody has approved its values.
	ToSteps
	// ToValues holds it to all of an approved plan.
	ToValues
)

func (p *Planner) file() string { return filepath.Join(p.Dir, "plan.json") }

func (p *Planner) flags() pulumi.Flags {
	flags := p.Flags()
	flags.Packs = p.packs
	return flags
}

// judgesSteps reports whether a rule decides by the steps that the run takes.
func (p *Planner) judgesSteps() bool {
	job := p.Job
	if job.Rule.When != config.Never || len(job.Policy.NeverDelete) > 0 || p.foreign || p.outside || p.mayUndoIgnored() {
		return true
	}
	return p.Kind().RunsProgram && (job.Options.ExpectNoChanges || p.Source.Sparse)
}

// needed reports whether anything has a say in the run before it writes. Planning doubles
// Pulumi's work, so a run goes without where it can.
func (p *Planner) needed(ctx context.Context) bool {
	return p.Kind().Deploys && (p.judgesSteps() || !p.Job.Policy.Empty() || p.hasHooks() || (p.Kind().RunsProgram && p.mayRefer(ctx)))
}

func (p *Planner) binding() Binding {
	switch {
	case !p.Kind().RunsProgram || p.Job.Rule.Compare:
		return Unbound
	case p.Job.Approved != "":
		return ToValues
	case p.judgesSteps():
		return ToSteps
	default:
		return Unbound
	}
}

// Make plans a run that writes, and returns a plan only if every rule lets it go on. Its
// error is an [attempt.EarlyExit] if one does not, or wants a person's approval first.
func (p *Planner) Make(ctx context.Context) (Plan, error) {
	if !p.needed(ctx) {
		return Plan{Flags: p.flags()}, nil
	}
	binding := p.binding()
	if binding == ToValues && p.reuseApproved(ctx) {
		return p.bind(Plan{Binding: ToValues})
	}
	p.Step(ctx, lifecycle.PhasePlan, "planning")
	judged, err := p.preview(ctx)
	if err != nil {
		return Plan{}, err
	}
	if !judged.saved {
		binding = Unbound
	}
	if err := p.checkApproval(ctx, judged.Diff, binding); err != nil {
		return Plan{}, err
	}
	p.Found.Planned = nil
	return p.bind(Plan{Binding: binding, Harmless: judged.harmless})
}

func (p *Planner) bind(plan Plan) (Plan, error) {
	plan.Flags = p.flags()
	if plan.Binding != Unbound {
		plan.Flags.Plan = p.file()
	}
	if plan.Binding == ToSteps {
		return plan, pulumi.Loosen(p.file())
	}
	return plan, nil
}

package lifecycle

import "github.com/stackrun/stackrun/internal/config"

// OptionSet is a set of the options of a run.
type OptionSet uint

const (
	optionTargets OptionSet = 1 << iota
	optionTargetDependents
	optionReplace
	optionContinueOnError
	optionExpectNoChanges
	optionRunProgram
	optionVerbosity
	optionRetries
)

// optionRules says of each option what it is called, how to tell that it asks for
// something, and how to take it out.
var optionRules = []struct {
	option OptionSet
	name   string
	asked  func(config.Options) bool
	clear  func(*config.Options)
}{
	{optionTargets, "--target (targets)", func(o config.Options) bool { return len(o.Targets) > 0 }, func(o *config.Options) { o.Targets = nil }},
	{optionTargetDependents, "--target-dependents (targetDependents)", func(o config.Options) bool { return o.TargetDependents }, func(o *config.Options) { o.TargetDependents = false }},
	{optionReplace, "--replace (replace)", func(o config.Options) bool { return len(o.Replace) > 0 }, func(o *config.Options) { o.Replace = nil }},
	{optionContinueOnError, "--continue-on-error (continueOnError)", func(o config.Options) bool { return o.ContinueOnError }, func(o *config.Options) { o.ContinueOnError = false }},
	{optionExpectNoChanges, "--expect-no-changes (expectNoChanges)", func(o config.Options) bool { return o.ExpectNoChanges }, func(o *config.Options) { o.ExpectNoChanges = false }},
	{optionRunProgram, "--run-program (runProgram)", func(o config.Options) bool { return o.RunProgram }, func(o *config.Options) { o.RunProgram = false }},
	{optionVerbosity, "--verbosity (verbosity)", func(o config.Options) bool { return o.Verbosity > 0 }, func(o *config.Options) { o.Verbosity = 0 }},
	{optionRetries, "--retries (retries)", func(o config.Options) bool { return o.Retries > 0 }, func(o *config.Options) { o.Retries = 0 }},
}

// Accepts returns a [*Refusal] if a run of the kind could not honour an option.
func (k Kind) Accepts(given config.RunOptions) error {
	asked := config.Options{}.With(given)
	for _, rule := range optionRules {
		if !rule.asked(asked) || k.Options&rule.option != 0 {
			continue
		}
		var takers []string
		for _, operation := range Operations {
			if KindOf(operation, "").Options&rule.option != 0 {
				takers = append(takers, string(operation))
			}
		}
		return Refuse("%s is only for %s; leave it out", rule.name, joinWords(takers))
	}
	return nil
}

// checkOptions is [Kind.Accepts], and also refuses an option that needs another which
// neither the run nor its stack has.
func (k Kind) checkOptions(given config.RunOptions, stack config.Options) error {
	switch all := k.inForce(given, stack); {
	case given.TargetDependents != nil && all.TargetDependents && len(all.Targets) == 0:
		return Refuse("--target-dependents (targetDependents) needs targets, or the run would take in every resource; add --target, or leave it out")
	case given.Backoff != nil && all.Backoff > 0 && all.Retries == 0:
		return Refuse("--retry-backoff (backoff) does nothing without retries; add --retries, or leave it out")
	default:
		return k.Accepts(given)
	}
}

func (k Kind) inForce(given config.RunOptions, stack config.Options) config.Options {
	for _, rule := range optionRules {
		if k.Inherits&rule.option == 0 {
			rule.clear(&stack)
		}
	}
	return stack.With(given)
}

// OptionsInForce returns the run's own options over those that it takes from its stack.
func (r *Run) OptionsInForce() config.Options {
	return r.Kind().inForce(r.Options, r.Revision.Target.Settings.Options)
}

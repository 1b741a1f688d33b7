package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// DefaultBackoff is the pause before the first retry of a failed run.
const DefaultBackoff = 30 * time.Second

// Options tune Pulumi's operations. They are a stack's, or those that a run ends up with.
type Options struct {
	Targets          []string `json:"targets,omitempty" maxItems:"50" doc:"The URNs to which the operation is limited."`
	TargetDependents bool     `json:"targetDependents,omitempty" doc:"Also take in what depends on the targets."`
	Replace          []string `json:"replace,omitempty" maxItems:"50" doc:"The URNs to replace."`
	ContinueOnError  bool     `json:"continueOnError,omitempty"`
	ExpectNoChanges  bool     `json:"expectNoChanges,omitempty"`
	RunProgram       bool     `json:"runProgram,omitempty" doc:"Run the program in a refresh or destroy too."`
	// Above 9 Pulumi logs what providers send and receive, credentials included.
	Verbosity int           `json:"verbosity,omitempty" minimum:"0" maximum:"9"`
	Retries   int           `json:"retries,omitempty" minimum:"0" maximum:"5"`
	Backoff   time.Duration `json:"backoff,omitempty" minimum:"0" maximum:"3600000000000" doc:"The pause before the first retry, in nanoseconds. It doubles with each."`
}

// RunOptions are the [Options] that were given for one run, in the same JSON. A value
// that is set wins over the stack's even if it is 0 or false.
type RunOptions struct {
	Targets          []string       `json:"targets,omitempty"`
	TargetDependents *bool          `json:"targetDependents,omitempty"`
	Replace          []string       `json:"replace,omitempty"`
	ContinueOnError  *bool          `json:"continueOnError,omitempty"`
	ExpectNoChanges  *bool          `json:"expectNoChanges,omitempty"`
	RunProgram       *bool          `json:"runProgram,omitempty"`
	Verbosity        *int           `json:"verbosity,omitempty"`
	Retries          *int           `json:"retries,omitempty"`
	Backoff          *time.Duration `json:"backoff,omitempty"`
}

// With returns a stack's options with a run's laid over them. An empty list lifts no
// limit, since many clients send one for a list that nobody filled in.
func (o Options) With(run RunOptions) Options {
	if len(run.Targets) > 0 {
		o.Targets = run.Targets
	}
	if len(run.Replace) > 0 {
		o.Replace = run.Replace
	}
	o.TargetDependents = *cmp.Or(run.TargetDependents, &o.TargetDependents)
	o.ContinueOnError = *cmp.Or(run.ContinueOnError, &o.ContinueOnError)
	o.ExpectNoChanges = *cmp.Or(run.ExpectNoChanges, &o.ExpectNoChanges)
	o.RunProgram = *cmp.Or(run.RunProgram, &o.RunProgram)
	o.Verbosity = *cmp.Or(run.Verbosity, &o.Verbosity)
	o.Retries = *cmp.Or(run.Retries, &o.Retries)
	o.Backoff = *cmp.Or(run.Backoff, new(cmp.Or(o.Backoff, DefaultBackoff)))
	return o
}

// Flags returns the options as the arguments of `stackrun run`.
func (o RunOptions) Flags() []string {
	var flags []string
	for _, urn := range o.Targets {
		flags = append(flags, "--target", urn)
	}
	for _, urn := range o.Replace {
		flags = append(flags, "--replace", urn)
	}
	return slices.Concat(flags,
		flag("target-dependents", o.TargetDependents), flag("continue-on-error", o.ContinueOnError),
		flag("expect-no-changes", o.ExpectNoChanges), flag("run-program", o.RunProgram),
		flag("verbosity", o.Verbosity), flag("retries", o.Retries), flag("retry-backoff", o.Backoff))
}

func flag[T bool | int | time.Duration](name string, value *T) []string {
	if value == nil {
		return nil
	}
	return []string{strings.TrimSuffix(fmt.Sprintf("--%s=%v", name, *value), "=true")}
}

// CheckURN checks a URN, or a pattern of them.
func CheckURN(urn string) (string, error) {
	if len(urn) > 500 || (!strings.HasPrefix(urn, "urn:pulumi:") && !strings.HasPrefix(urn, "*")) {
		return "", fmt.Errorf("%q is not a URN; write urn:pulumi:..., or a pattern such as **::name", clip(urn))
	}
	return urn, nil
}

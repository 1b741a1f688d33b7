package config

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"
)

// DefaultBackoff is the pause before the first retry of a failed run.
const DefaultBackoff = 30 * time.Second

// Options tune Pulumi's operations, for a stack or for one run.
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

// Over returns a run's options laid over its stack's.
func (o Options) Over(base Options) Options {
	if len(o.Targets) == 0 {
		o.Targets = base.Targets
	}
	if len(o.Replace) == 0 {
		o.Replace = base.Replace
	}
	o.TargetDependents = o.TargetDependents || base.TargetDependents
	o.ContinueOnError = o.ContinueOnError || base.ContinueOnError
	o.ExpectNoChanges = o.ExpectNoChanges || base.ExpectNoChanges
	o.RunProgram = o.RunProgram || base.RunProgram
	o.Verbosity, o.Retries = cmp.Or(o.Verbosity, base.Verbosity), cmp.Or(o.Retries, base.Retries)
	o.Backoff = cmp.Or(o.Backoff, base.Backoff, DefaultBackoff)
	return o
}

// CheckURN checks a URN, or a pattern of them.
func CheckURN(urn string) (string, error) {
	if len(urn) > 500 || (!strings.HasPrefix(urn, "urn:pulumi:") && !strings.HasPrefix(urn, "*")) {
		return "", fmt.Errorf("%q is not a URN; write urn:pulumi:..., or a pattern such as **::name", clip(urn))
	}
	return urn, nil
}

func (r *reader) withOptions(known fields, o *Options) fields {
	maps.Copy(known, fields{
		"targets":          func(f field) { o.Targets = r.list(f, CheckURN) },
		"targetDependents": func(f field) { o.TargetDependents = r.boolean(f) },
		"replace":          func(f field) { o.Replace = r.list(f, CheckURN) },
		"continueOnError":  func(f field) { o.ContinueOnError = r.boolean(f) },
		"expectNoChanges":  func(f field) { o.ExpectNoChanges = r.boolean(f) },
		"runProgram":       func(f field) { o.RunProgram = r.boolean(f) },
		"verbosity":        func(f field) { o.Verbosity = r.integer(f, 0, 9) },
		"retries":          func(f field) { o.Retries = r.integer(f, 0, 5) },
		"retryBackoff":     func(f field) { o.Backoff = r.duration(f, time.Second, time.Hour) },
	})
	return known
}

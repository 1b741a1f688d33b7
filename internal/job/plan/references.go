package plan

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/selection"
)

// Where Pulumi cannot decrypt the secret outputs of a referenced stack, it gives the program
// {} in their place and goes on. So an up that may refer to a stack is planned first, and
// stops unless it takes only plain outputs from there.

var referenceInCode = regexp.MustCompile(`(?i)stack_?reference`)

// sourceExtensions are those of programs.
var sourceExtensions = strings.Fields(".ts .mts .cts .tsx .js .mjs .cjs .py .go .cs .fs .vb .java .kt .scala .yaml .yml .hcl .tf")

// The ways in which each SDK reads one output of a reference. The submatch is its name, if
// the source spells that out. Only a call with "details" or "value" returns a secret unmarked.
var (
	outputCall   = regexp.MustCompile(`(?i)\.(?:get|require)_?(?:string|id|int|float64)?_?(?:output_?(details|value)?|(value))(?:async)?\(\s*(?:(?:pulumi\.String\(\s*)?["']([\w.:/-]+)["']\s*\))?`)
	outputMember = regexp.MustCompile(`\.[oO]utputs\b(?:\[\\?["']([\w.:/-]+)\\?["']\]|\.(\w+)[^\w(])?`)
)

// outputUse is what a program's source shows of the outputs that it reads.
type outputUse struct {
	named []string
	// computed is true if it reads one whose name it does not spell out, and unmarked if it
	// would then not be told that the value is a secret.
	computed, unmarked bool
}

func readOutputUse(sources iter.Seq[string]) (use outputUse) {
	note := func(name string, unmarked bool) {
		if name == "" {
			use.computed, use.unmarked = true, use.unmarked || unmarked
		} else {
			use.named = append(use.named, name)
		}
	}
	for source := range sources {
		for _, match := range outputCall.FindAllStringSubmatch(source, -1) {
			// Many things have a getValue, so one counts only with a name.
			if match[2] == "" || match[3] != "" {
				note(match[3], match[1] != "")
			}
		}
		for _, match := range outputMember.FindAllStringSubmatch(source, -1) {
			note(match[1]+match[2], false)
		}
	}
	// With no sign of any, it is a package that reads them.
	use.computed = use.computed || len(use.named) == 0
	return use
}

// mayRefer reports whether there is any sign that the program refers to another stack.
func (p *Planner) mayRefer(ctx context.Context) bool {
	if len(p.Job.Settings.DependsOn) > 0 || len(p.State.References(p.Job.Project)) > 0 {
		return true
	}
	for source := range p.sources(ctx) {
		if referenceInCode.MatchString(source) {
			return true
		}
	}
	return false
}

// sources yields the text of the stack's source files. It opens none that the stack does
// not watch, which would count as read.
func (p *Planner) sources(ctx context.Context) iter.Seq[string] {
	index, _ := p.Source.Index(ctx)
	watched, manifests := p.Source.Watches(), cache.AllManifests()
	return func(yield func(string) bool) {
		for _, entry := range index {
			name := entry.Path
			if !slices.Contains(sourceExtensions, path.Ext(name)) || selection.IsSettings(name) || slices.Contains(manifests, path.Base(name)) || !watched(name) {
				continue
			}
			if source, _ := os.ReadFile(filepath.Join(p.Source.Root, name)); !yield(string(source)) {
				return
			}
		}
	}
}

// checkReferences stops a run whose preview may have used a secret that it did not get, and
// otherwise returns the stacks of those secrets. failure is the preview's.
func (p *Planner) checkReferences(ctx context.Context, references []pulumi.Undecryptable, failure error) (harmless []string, err error) {
	if !p.Kind().RunsProgram || len(references) == 0 {
		return nil, nil
	}
	use := readOutputUse(p.sources(ctx))
	for _, reference := range references {
		if sign := use.signOf(reference); sign != "" {
			return nil, Undecryptable(reference.Stack, sign+"; nothing was changed")
		}
		if failure == nil {
			p.Log.Say("The secret outputs of %s cannot be decrypted here, and the program uses none of them.", reference.Stack)
		}
		harmless = append(harmless, reference.Stack)
	}
	return harmless, nil
}

// signOf says what shows that a reference's secrets may be used, or returns "".
func (use outputUse) signOf(reference pulumi.Undecryptable) string {
	named := slices.IndexFunc(reference.Outputs, func(name string) bool { return slices.Contains(use.named, name) })
	switch {
	case named >= 0:
		return fmt.Sprintf("the program names %s, which is one of them", reference.Outputs[named])
	case use.computed && len(reference.Users) > 0:
		return change.Resource{URN: reference.Users[0]}.Name() + " takes a secret from that reference"
	case use.unmarked:
		return "the program reads outputs whose names it does not spell out"
	default:
		return ""
	}
}

// Undecryptable returns the error of a run that needs a referenced stack's secrets.
func Undecryptable(stack, consequence string) error {
	return attempt.Stopped("the secret outputs of %s could not be decrypted, and %s.\n"+
		"Encrypt both stacks with one passphrase or key, as the stacks of one profile are, or pass the value as a secret in stackrun.yaml", stack, consequence)
}

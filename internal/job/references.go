package job

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/selection"
)

// Where Pulumi cannot decrypt the secret outputs of a referenced stack, it gives the program
// {} in their place and goes on. So an up that may refer to a stack is planned first, and
// stops unless it takes only plain outputs from there.

var referenceInCode = regexp.MustCompile(`(?i)stack_?reference`)

// sourceExtensions are those of programs and their config.
var sourceExtensions = strings.Fields(".ts .mts .cts .tsx .js .mjs .cjs .py .go .cs .fs .vb .java .kt .scala .yaml .yml .hcl .tf")

// mayRefer reports whether there is any sign that the program refers to another stack.
func (r *runner) mayRefer(ctx context.Context, state pulumi.State) bool {
	return len(r.job.Settings.DependsOn) > 0 || len(state.References(r.job.Project)) > 0 || r.mentions(ctx, referenceInCode)
}

// mentions reports whether the stack's source files have some text, or cannot be listed. It
// opens none that the stack does not watch, which would count as read.
func (r *runner) mentions(ctx context.Context, text *regexp.Regexp) bool {
	files := r.reads.files
	if files == nil || files.files == nil {
		files = &tracked{}
		if files.load(ctx, r.checkoutDir()) != nil {
			return true
		}
	}
	own, patterns, learned := r.ownFolders(), slices.Concat(r.job.Settings.Watch, r.job.Derived), selection.Paths{}
	for _, p := range r.job.Learned {
		learned[p] = true
	}
	for name := range files.files {
		if !slices.Contains(sourceExtensions, path.Ext(name)) || selection.IsSettings(name) || soughtByInstall(name) {
			continue
		}
		watched := slices.ContainsFunc(own, func(dir string) bool { return isUnder(dir, name) }) || learned.Covers(selection.Path(name)) ||
			slices.ContainsFunc(patterns, func(pattern string) bool { return selection.Covers(pattern, name) })
		if !watched {
			continue
		}
		if source, _ := os.ReadFile(filepath.Join(r.checkoutDir(), name)); text.Match(source) {
			return true
		}
	}
	return false
}

// checkReferences stops a run whose preview may have used a secret that it did not get.
// failure is the preview's.
func (r *runner) checkReferences(ctx context.Context, failure error) error {
	if !r.runsProgram() || ctx.Err() != nil {
		return nil
	}
	for _, reference := range r.report.Undecryptable {
		named := slices.IndexFunc(reference.Outputs, func(name string) bool {
			return r.mentions(ctx, regexp.MustCompile(`(^|[^\w-])`+regexp.QuoteMeta(name)+`($|[^\w-])`))
		})
		switch {
		case named >= 0:
			return undecryptable(reference.Stack, fmt.Sprintf("the program names %s, which is one of them; nothing was changed", reference.Outputs[named]))
		case len(reference.Users) > 0:
			return undecryptable(reference.Stack, fmt.Sprintf("%s takes a secret from that reference; nothing was changed", change.Resource{URN: reference.Users[0]}.Name()))
		case failure == nil:
			r.log.say("The secret outputs of %s cannot be decrypted here, and the program uses none of them.", reference.Stack)
			r.harmless = append(r.harmless, reference.Stack)
		}
	}
	return nil
}

// interruptOnSecret returns what ends an up at an undecryptable reference that no plan has
// shown, as one deep in a package can be. The state then has it, so the next up is planned.
func (r *runner) interruptOnSecret(interrupt context.CancelCauseFunc) func(stack string) {
	return func(stack string) {
		if r.runsProgram() && !slices.Contains(r.harmless, stack) {
			interrupt(undecryptable(stack, "the up was stopped as it read them. If the program uses none of them, "+r.job.Again))
		}
	}
}

func undecryptable(stack, consequence string) error {
	return stopped("the secret outputs of %s could not be decrypted, and %s.\n"+
		"Encrypt both stacks with one passphrase or key, as the stacks of one profile are, or pass the value as a secret in stackrun.yaml", stack, consequence)
}

package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	maxOutputs   = 100
	maxOutputLen = 2000
)

// stackDetail is a stack's page.
type stackDetail struct {
	protocol.Explanation
	runs    []protocol.Run
	pager   pager
	outputs map[string]json.RawMessage
	nodes   []change.Node
	// noOutputs and noNodes say why those cannot be shown.
	noOutputs, noNodes string
}

// whyNotStored turns the answer that something is not stored into words for its place on a page.
func whyNotStored(err error) (string, error) {
	if answer, ok := errors.AsType[*protocol.Error](err); ok && answer.Status == http.StatusNotFound {
		return answer.Detail, nil
	}
	return "", err
}

func stackPage(v *visit) (err error) {
	var d stackDetail
	name := v.query("stack")
	if name == "" {
		return v.redirect("/")
	}
	if d.Explanation, err = get[protocol.Explanation](v, "/explanation", "stack", name); err != nil {
		return err
	}
	if d.runs, d.pager, err = searched[protocol.Run](v, 10, "/runs", "stack", name); err != nil {
		return err
	}
	d.outputs, err = get[map[string]json.RawMessage](v, "/outputs", "stack", name)
	if d.noOutputs, err = whyNotStored(err); err != nil {
		return err
	}
	d.nodes, err = get[[]change.Node](v, "/resources", "stack", name)
	if d.noNodes, err = whyNotStored(err); err != nil {
		return err
	}
	return v.show(stackView(v, d))
}

func (d stackDetail) outputNames() []string {
	names := slices.Sorted(maps.Keys(d.outputs))
	return names[:min(len(names), maxOutputs)]
}

// readable returns JSON as a person would write it, with no escapes that it does not need.
func readable(raw json.RawMessage) string {
	var value any // It is only encoded again.
	var text bytes.Buffer
	decoder := json.NewDecoder(bytes.NewReader(raw))
	encoder := json.NewEncoder(&text)
	decoder.UseNumber()
	encoder.SetEscapeHTML(false)
	if decoder.Decode(&value) != nil || encoder.Encode(value) != nil {
		return string(raw)
	}
	// The quotes stay, so that a line break at either end shows.
	if lines, isText := value.(string); isText && strings.Contains(lines, "\n") {
		return `"` + strings.ReplaceAll(lines, "\r", `\r`) + `"`
	}
	return lineBreaks.Replace(strings.TrimSpace(text.String()))
}

// lineBreaks are those of the texts in a list or an object.
var lineBreaks = strings.NewReplacer(`\\`, `\\`, `\n`, "\n")

// takesFixes reports whether the stack can be rolled back or given a hotfix at all.
func (d stackDetail) takesFixes() bool {
	return d.Stack.Deployed != nil && d.Stack.Pull == "" && !d.Stack.Removed
}

// hasPast is false if the page has the stack's whole history, and that has one up.
func (d stackDetail) hasPast() bool {
	ups := slices.DeleteFunc(slices.Clone(d.runs), func(run protocol.Run) bool { return run.Operation != lifecycle.Up })
	return len(ups) > 1 || d.pager.back+d.pager.next != ""
}

// deploys returns the open runs that change resources.
func (d stackDetail) deploys() []protocol.Run {
	return slices.DeleteFunc(slices.Clone(d.Open), func(run protocol.Run) bool { return !lifecycle.KindOf(run.Operation, run.Purpose).Deploys })
}

// recoverCommands returns both answers to an interrupted create, quoted for a shell.
func recoverCommands(stack string, create protocol.Interrupted) string {
	quoted := strings.NewReplacer("'", `'\''`).Replace
	return fmt.Sprintf("stackrun recover %s --import '%s=%s'\nstackrun recover %[1]s --forget '%[2]s'", stack, quoted(create.URN), quoted(cmp.Or(create.ID, "ID")))
}

// otherNotes returns the explanation's notes without those that repeat its drift and its
// schedules, which have places of their own on the page. Such a note is the first that
// quotes the field's values, however it is worded.
func (d stackDetail) otherNotes() []string {
	notes := slices.Clone(d.Notes)
	drop := func(values ...string) {
		quotesAll := func(note string) bool {
			return !slices.ContainsFunc(values, func(value string) bool { return !strings.Contains(note, value) })
		}
		if i := slices.IndexFunc(notes, quotesAll); i >= 0 {
			notes = slices.Delete(notes, i, i+1)
		}
	}
	if d.Drift != nil {
		drop(d.Drift.Run, d.Drift.Since.UTC().Format(noteTime))
		if d.Drift.HeldBack != "" {
			drop(d.Drift.HeldBack)
		}
	}
	for _, schedule := range d.Schedules {
		drop(schedule.Operation, schedule.Next.UTC().Format(noteTime))
	}
	return notes
}

// noteTime is the layout of a time in the API's notes.
const noteTime = "2006-01-02 15:04"

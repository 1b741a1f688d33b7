package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/terminal"
)

// The signs are those of a unified diff where there is one, so that hosts colour them.
var signs = map[Op]string{Create: "+", Update: "~", Replace: "±", Delete: "-", Options: "~", Orphan: "!", Track: "+"}

var unescape = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// Line describes the change of a resource on one line.
func (r Resource) Line() string {
	line := fmt.Sprintf("%s %s %s (%s)", signs[r.Op], r.Op, r.Name(), r.Type)
	if remark := r.Remark(); remark != "" {
		line += ": " + remark
	}
	return terminal.Line(line)
}

// Remark says what a reader has to know beside the resource's step, or returns "".
func (r Resource) Remark() string {
	if r.IsRoot() {
		return "the stack itself"
	}
	return r.Effect()
}

// Effect says what the resource's options make of deleting it, or returns "".
func (r Resource) Effect() string {
	subject := "it"
	if r.Op == Replace {
		subject = "the old one"
	}
	switch {
	case r.Retained:
		return subject + " leaves the state and stays in the cloud (retainOnDelete)"
	case r.DeletedWith != "":
		return subject + " goes with " + Resource{URN: r.DeletedWith}.Name() + " (deletedWith)"
	case r.DeleteFirst:
		return "the old one is deleted before the new one is created"
	default:
		return ""
	}
}

// Details returns the changes of the resource's options and properties as one list.
func (r Resource) Details() []Property {
	details := slices.Concat(r.Options, r.Properties)
	for i := range r.Options {
		details[i].Path = "option " + details[i].Path
	}
	return details
}

// Line describes the change of a property on one line.
func (p Property) Line() string {
	value := string(p.Old) + string(p.New)
	if p.Op == Update {
		value = string(p.Old) + " => " + string(p.New)
	}
	return terminal.Line(fmt.Sprintf("%s %s: %s", signs[p.Op], p.Path, unescape.Replace(value)))
}

// Line describes a finding on one line.
func (f Finding) Line() string {
	level, about := "advisory", ""
	if f.Mandatory {
		level = "mandatory"
	}
	if f.URN != "" {
		about = " on " + Resource{URN: f.URN}.Name()
	}
	return terminal.Line(fmt.Sprintf("%s (%s)%s: %s", f.Policy, level, about, f.Message))
}

// Text lists all of a diff, a line for each thing.
func (d Diff) Text() string {
	var text strings.Builder
	properties := func(list []Property) {
		for _, p := range list {
			text.WriteString("    " + p.Line() + "\n")
		}
	}
	for _, r := range d.Resources {
		text.WriteString(r.Line() + "\n")
		properties(r.Details())
		if r.Trail != nil {
			text.WriteString("    CloudTrail: " + strings.Join(r.Trail.Lines(), "\n    CloudTrail: ") + "\n")
		}
	}
	if len(d.Outputs) > 0 {
		text.WriteString("outputs\n")
		properties(d.Outputs)
	}
	for _, f := range d.Findings {
		text.WriteString("policy " + f.Line() + "\n")
	}
	return text.String()
}

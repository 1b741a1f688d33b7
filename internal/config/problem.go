// Package config reads the files that people write: a repository's
// stackrun.yaml, the operator's installation file, and the few fields of
// Pulumi.yaml that decide what a stack is called and where its state lives.
//
// It does no I/O. A file is accepted whole or refused with every [Problem]
// found in it, and no problem repeats a value that may be a credential.
//
// A stack's settings are one table, in settings.go. The package also answers what follows
// from the files alone, such as whether a profile permits a stack. Some of its types are
// stored, sent by the API or hashed into fingerprints, so their JSON is a format that must
// not change.
package config

import (
	"fmt"
	"strings"
)

// Problem is one fault in a file, with its remedy.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return p.File + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
}

// Problems are the faults of a file, in the order of their lines.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}

// clip shortens text from a file so that it can be quoted in a message.
func clip(text string) string {
	const most = 80
	if start := fmt.Sprintf("%.*s", most, text); start != text {
		return start + "..."
	}
	return text
}

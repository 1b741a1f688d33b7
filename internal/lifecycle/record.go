package lifecycle

import "strings"

// RecordID names a [Stack] record, which is either a stack's own or that of one request's
// previews of it. Previews have a record of their own so that they cannot alter the
// stack's, or crowd out its deploys.
type RecordID struct {
	Stack string
	// Repository and Pull are set only for previews.
	Repository, Pull string
}

// ParseRecordID reads a record's name. No stack's name has an @, and no repository's a #.
func ParseRecordID(name string) RecordID {
	stack, request, _ := strings.Cut(name, "@")
	repository, pull, _ := strings.Cut(request, "#")
	return RecordID{stack, repository, pull}
}

// String returns the record's name, which is part of its key in the table.
func (id RecordID) String() string {
	if !id.Previews() {
		return id.Stack
	}
	return id.Stack + "@" + id.Repository + "#" + id.Pull
}

// Previews reports whether the record holds a request's previews, and is no stack.
func (id RecordID) Previews() bool { return id.Repository != "" }

// Record returns the ID of the record.
func (s Stack) Record() RecordID { return ParseRecordID(s.Name) }

// Record returns the ID of the record that the run belongs to.
func (r *Run) Record() RecordID { return ParseRecordID(r.Stack) }

package forge

import (
	"context"
	"errors"
	"slices"
	"time"
)

// ErrNotFound means that the host has no such request or comment.
var ErrNotFound = errors.New("the Git host does not have it")

// Pulls is a host's pull or merge requests. Each method is safe to repeat.
type Pulls interface {
	// Pull returns a request as it is now, or [ErrNotFound].
	Pull(ctx context.Context, repository string, number int) (Pull, error)
	// MergeBase returns the commit at which a request's head left its target branch,
	// whose tip is base.
	MergeBase(ctx context.Context, repository string, pull Pull, base string) (string, error)
	// Comment returns a comment of the given request, or [ErrNotFound].
	Comment(ctx context.Context, repository string, number int, id int64) (Comment, error)
	// PutComment edits a comment, or adds it if it does not exist.
	PutComment(ctx context.Context, repository string, number int, draft Draft) (Comment, error)
	// CanWrite reports whether a user may push to the repository.
	CanWrite(ctx context.Context, repository, user string) (bool, error)
	// Authors returns every name by which the host knows the author of a commit, and
	// the authors of the requests that brought it in: logins and email addresses.
	Authors(ctx context.Context, repository, commit string) ([]string, error)
}

// Pull is a pull or merge request.
type Pull struct {
	// Number is 0 for an entry of a merge queue.
	Number int
	Open   bool
	// Head is its newest commit, and Ref a ref of the target repository that leads there.
	Head, Ref string
	// Branch is the branch that it is to be merged into.
	Branch string
	// Fork is true unless only people with write access can have pushed Head.
	Fork bool
	// Merged is the commit that merging it put on Branch, if it has been merged.
	Merged string
}

// Comment is a comment on a request. Its times are by the host's clock.
type Comment struct {
	ID               int64
	Author, Body     string
	Created, Updated time.Time
}

// Draft is what a comment should say.
type Draft struct {
	// ID is 0 if it is not known. The comment is then the oldest of stackrun's own
	// that begins with Marker, as it is after ID has been deleted.
	ID     int64
	Marker string
	// Body begins with Marker.
	Body string
}

// Names sorts names, and drops the empty and the repeated ones.
func Names(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

package ingest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

const queuePrefix = "gh-readonly-queue/"

// requestOf returns what a delivery asks for and of which repository, or why it is ignored.
func requestOf(d hook.Delivery) (repository string, request store.Request, ignored string) {
	switch {
	case d.Push != nil && d.Push.Ref == "":
		return d.Push.Repository, request, ""
	case d.Push != nil:
		branch, isBranch := strings.CutPrefix(d.Push.Ref, "refs/heads/")
		if strings.HasPrefix(branch, queuePrefix) || (!isBranch && !strings.HasPrefix(d.Push.Ref, "refs/tags/")) {
			ignored = fmt.Sprintf("no stack can follow %.255q", d.Push.Ref)
		}
		return d.Push.Repository, store.Request{Ref: d.Push.Ref}, ignored
	case d.Pull != nil && d.Pull.Number > 0:
		return d.Pull.Repository, store.Request{Pull: strconv.Itoa(d.Pull.Number)}, ""
	case d.Pull != nil:
		queued := strings.HasPrefix(d.Pull.Queue, queuePrefix) || strings.HasPrefix(d.Pull.Queue, hook.TrainPrefix)
		if !queued || len(d.Pull.Queue) > 400 {
			ignored = fmt.Sprintf("%.255q is not a merge queue's branch", d.Pull.Queue)
		}
		return d.Pull.Repository, store.Request{Pull: d.Pull.Queue}, ignored
	case d.Comment != nil:
		if !pull.Addressed(d.Comment.Body) {
			ignored = "the comment does not begin with /stackrun"
		}
		command := store.Command{
			ID: fmt.Sprintf("comment-%d-%d", d.Comment.Number, d.Comment.ID), Pull: d.Comment.Number, Comment: d.Comment.ID, Said: hook.Digest(d.Comment.Body),
		}
		if asked, err := pull.ParseCommand(d.Comment.Body); err == nil {
			command.Stack = lifecycle.Clip(asked.Stack, 300)
		}
		return d.Comment.Repository, store.Request{Command: &command}, ignored
	case d.Button != nil:
		b, id := d.Button, sha256.Sum256([]byte(cmp.Or(d.ID, rand.Text())))
		command := store.Command{ID: fmt.Sprintf("click-%.12x", id), Pull: b.Pull, User: b.User, Verb: pull.Verb(b.Verb), Run: b.Run, Plan: b.Plan}
		return b.Repository, store.Request{Command: &command}, ""
	default:
		return "", request, fmt.Sprintf("stackrun has no use for this %.50q", d.Event)
	}
}

package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/comment"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

// unknown is the digest of a comment that may or may not have been posted or edited.
const unknown = "unknown"

// comment posts a reply, or brings a request's report up to date. A report is written
// only now, so that any number of changes while the host was away cost one edit.
func (r *Reporter) comment(ctx context.Context, host forge.Host, repository string, c *store.Comment) (err error) {
	text := comment.Comment{Body: comment.Reply(c.Marker, c.Text)}
	if c.Command == "" {
		if text, err = r.report(ctx, repository, c); err != nil {
			return err
		}
	}
	digest := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, text.Body, text.Shows)))
	if digest == c.Digest || (text.Empty && c.ID == 0 && c.Digest == "") {
		return nil
	}
	c.Digest = unknown
	posted, err := host.PutComment(ctx, repository, c.Pull, forge.Draft{ID: c.ID, Marker: c.Marker, Body: text.Body})
	if err != nil {
		return err
	}
	shown := map[string]time.Time{}
	for _, key := range text.Shows {
		shown[key] = cmp.Or(c.Shown[key], posted.Updated)
	}
	c.ID, c.Digest, c.Shown = posted.ID, digest, shown
	c.Previews = c.Previews.Then(text.Previews, posted.Updated)
	return nil
}

func (r *Reporter) report(ctx context.Context, repository string, c *store.Comment) (comment.Comment, error) {
	p, err := r.Store.Pull(ctx, repository, strconv.Itoa(c.Pull))
	if err != nil {
		return comment.Comment{}, err
	}
	entries, runs, err := r.entries(ctx, p)
	if err != nil {
		return comment.Comment{}, err
	}
	if err := r.Store.Each(len(entries), func(i int) error { return r.describe(ctx, entries[i], runs[i]) }); err != nil {
		return comment.Comment{}, err
	}
	err = r.Store.NoteChanges(ctx, p, comment.Previewed(entries))
	installation := r.Installation.Current()
	listed, _ := installation.Repository(repository)
	host := installation.Hosts[listed.Host].Type
	if host == config.GitLab {
		p.Overlaps.Sign = "!"
	}
	return comment.Render(c.Marker, p, entries, forge.CommentLimit(host)), err
}

// entries returns what the report lists, and the ID of each one's run. After a merge,
// a stack's deploy takes the place of its preview.
func (r *Reporter) entries(ctx context.Context, p pull.Pull) (entries []*comment.Entry, runs []string, err error) {
	deployed := map[string]bool{}
	if p.Merged != "" {
		statuses, err := r.Store.Statuses(ctx, p.Repository, p.Merged)
		if err != nil {
			return nil, nil, err
		}
		for _, status := range statuses {
			// A comment can approve the plans that it shows, which have to be of the request's own code.
			if stack, ok := strings.CutPrefix(status.Context, lifecycle.SettingsContext+"/"); ok && status.Context != pull.Context && status.Relisted == "" {
				deployed[stack] = true
				entries, runs = append(entries, &comment.Entry{Stack: stack, Kind: comment.Deploy, Status: "not deployed"}), append(runs, status.Run)
			}
		}
	}
	for _, row := range p.Rows {
		entry := &comment.Entry{Stack: row.Stack, Kind: comment.Preview, Status: "under way", OutOfDate: p.IsOutOfDate(row)}
		if p.Barred() || row.Dropped {
			entry.Status = "not run"
		}
		if row.Review {
			entry.Kind = comment.Review
		} else if deployed[row.Stack] || (row.Dropped && p.Open) {
			continue
		}
		entries, runs = append(entries, entry), append(runs, row.Run)
	}
	return entries, runs, nil
}

func (r *Reporter) describe(ctx context.Context, entry *comment.Entry, id string) (err error) {
	if id == "" {
		return nil
	}
	if entry.Run, err = r.Store.Run(ctx, id); err != nil {
		return err
	}
	run := entry.Run
	if !run.State.Final() && !run.Held() {
		return nil
	}
	entry.Link = r.link(protocol.RunPage(run.ID))
	if r.Installation.Current().PublicDiffs {
		entry.Link = r.link(protocol.SharedPath(run.ID, run.Share))
	}
	diff, err := objects.Diff(ctx, r.Artifacts, run.Diff)
	if err != nil {
		return err
	}
	var outputs map[string]json.RawMessage
	if entry.Kind == comment.Review && run.Outputs != "" {
		data, err := r.Artifacts.Get(ctx, objects.OutputsKey(run.Outputs))
		if err != nil && !errors.Is(err, objects.ErrNotFound) {
			return err
		}
		_ = json.Unmarshal(data, &outputs)
	}
	entry.Describe(diff, outputs)
	return nil
}

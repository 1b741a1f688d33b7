package api

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

// serveShared serves what a comment had no room for, to whoever can read the comment:
// the key in its link opens this one page, and no log.
func (s *Server) serveShared(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store", "X-Robots-Tag": "noindex",
	} {
		w.Header().Set(name, value)
	}
	run, err := s.Store.Run(r.Context(), lifecycle.Clip(r.PathValue("run"), 100))
	if errors.Is(err, store.ErrNotFound) || (err == nil && subtle.ConstantTimeCompare([]byte(run.Share), []byte(r.PathValue("key"))) != 1) {
		http.Error(w, "there is no such run, or the link is cut short", http.StatusNotFound)
		return
	}
	text := ""
	if err == nil {
		text, err = s.sharedText(r, run)
	}
	if err != nil {
		answer := httpError(r.Context(), "get-shared", err)
		http.Error(w, answer.Error(), answer.GetStatus())
		return
	}
	_, _ = fmt.Fprint(w, lifecycle.Clip(terminal.Text(text), protocol.MaxArtifactSize))
}

func (s *Server) sharedText(r *http.Request, run *lifecycle.Run) (string, error) {
	text := fmt.Sprintf("Run %s (%s of %s at %s) is %s: %s\n\n", run.ID, run.Operation, lifecycle.Subject(run.Stack), run.Revision.Commit, run.State, run.Changes)
	for _, warning := range run.Warnings {
		text += "Warning: " + warning + "\n\n"
	}
	if run.Error != "" {
		text += run.Error + "\n\n"
	}
	diff, err := objects.Diff(r.Context(), s.Artifacts, run.Diff)
	if diff != nil {
		text += diff.Text()
	}
	return text, err
}

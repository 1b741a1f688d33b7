package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

type sharedPath struct {
	Run string `path:"run" maxLength:"100" doc:"A run's ID."`
	Key string `path:"key" maxLength:"100" doc:"The key from the comment's link."`
}

type plainText struct {
	Type    string `header:"Content-Type"`
	Options string `header:"X-Content-Type-Options"`
	Cache   string `header:"Cache-Control"`
	Robots  string `header:"X-Robots-Tag"`
	Body    []byte
}

func (s *Server) sharedRoutes(g group) {
	r := route{"get-shared", "GET /shared/{run}/{key}", "Read the diff that a pull request's comment links to", linked}
	operation := r.operation(g.api, g.tag)
	operation.Responses["200"] = &huma.Response{Description: "The diff.", Content: map[string]*huma.MediaType{"text/plain": {Schema: &huma.Schema{Type: huma.TypeString}}}}
	registerWhole(g, r, operation, s.shared)
}

// identifyLinked lets anyone in where diffs are public. Elsewhere it tells someone who has
// followed a link without a token where to sign in.
func (s *Server) identifyLinked(request huma.Context, r route) (context.Context, error) {
	if s.Installation.Current().PublicDiffs {
		return request.Context(), nil
	}
	if _, err := bearer(request); err != nil {
		return nil, huma.Error401Unauthorized(fmt.Sprintf("diffs are not public here; sign in to the dashboard and open %s, or send a token", protocol.RunPage(request.Param("run"))))
	}
	return s.identifyPerson(request, r)
}

// shared serves what a comment had no room for. The key in its link opens this one page, and no log.
func (s *Server) shared(ctx context.Context, in *sharedPath) (*plainText, error) {
	find := s.run
	if s.Installation.Current().PublicDiffs {
		find = s.Store.Run
	}
	run, err := find(ctx, in.Run)
	if errors.Is(err, store.ErrNotFound) || (err == nil && !lifecycle.SameSecret(run.Share, in.Key)) {
		return nil, huma.Error404NotFound("there is no such run, or the link is cut short; open it again from the pull request's comment")
	} else if err != nil {
		return nil, err
	}
	text, err := s.sharedText(ctx, run)
	return &plainText{"text/plain; charset=utf-8", "nosniff", "no-store", "noindex", []byte(lifecycle.Clip(terminal.Text(text), protocol.MaxArtifactSize))}, err
}

func (s *Server) sharedText(ctx context.Context, run *lifecycle.Run) (string, error) {
	text := fmt.Sprintf("Run %s (%s of %s at %s) %s: %s\n\n", run.ID, run.Operation, run.Record().Stack, run.Revision.Commit, protocol.Phrase(run.State), run.Changes)
	for _, warning := range run.Warnings {
		text += "Warning: " + warning + "\n\n"
	}
	if run.Error != "" {
		text += run.Error + "\n\n"
	}
	diff, err := objects.Diff(ctx, s.Artifacts, run.Diff)
	if diff != nil {
		text += diff.Text()
	}
	return text, err
}

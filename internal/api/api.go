// Package api is stackrun's HTTP API, for people and for runners. Every route
// names who may call it. Only a runner's claim and a comment's link, which bring their
// own keys, and the API's description need no token.
//
// It owns the routes, the checks of roles and the views of records. It decides nothing about
// a stack: a handler passes an event to package lifecycle, and a refusal comes back as a 409.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/rotation"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/control/setup"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
)

// Artifacts is where logs, diffs and outputs are kept.
type Artifacts interface {
	objects.Reader
	LogSizes(ctx context.Context, attempt string) ([]int64, error)
	DownloadURL(ctx context.Context, key string) (string, error)
	UploadURL(ctx context.Context, key string, size int64) (string, error)
}

// Server holds what the routes need.
type Server struct {
	Store        *store.Store
	Installation config.Provider
	Runners      *runners.Service
	Setup        *setup.Service
	Secrets      secrets.Store
	Artifacts    Artifacts

	secretValues rotation.Memory

	jobs auth.Jobs
}

// Handler returns the API, which serves the paths under [protocol.Prefix].
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	api := humago.New(mux, describe())
	for _, part := range []struct {
		tag, about string
		routes     []func(group)
	}{
		{"stacks", "Looking at stacks, and holding them.", []func(group){s.stackRoutes, s.holdRoutes, s.freezeRoutes}},
		{"resources", "Finding resources, and what has changed them.", []func(group){s.findRoutes}},
		{"runs", "Looking at runs, and acting on them.", []func(group){s.runRoutes, s.actionRoutes, s.commitRoutes, s.sharedRoutes}},
		{"releases", "Setting a stack's inputs.", []func(group){s.inputRoutes}},
		{"state", "Mending a stack's state.", []func(group){s.recoveryRoutes, s.sessionRoutes}},
		{"history", "Deliveries and the audit trail.", []func(group){s.historyRoutes}},
		{"access", "Tokens and signing in.", []func(group){s.tokenRoutes}},
		{"installation", "Repositories, secrets and checks.", []func(group){s.installationRoutes, s.secretRoutes}},
		{"runners", "What a task says to stackrun.", []func(group){s.runnerRoutes, s.cacheRoutes, s.standInRoutes, s.trailRoutes}},
	} {
		api.OpenAPI().Tags = append(api.OpenAPI().Tags, &huma.Tag{Name: part.tag, Description: part.about})
		for _, add := range part.routes {
			add(group{s, api, part.tag})
		}
	}
	mux.Handle("/", serveStray(mux))
	return mux
}

// group is where routes are added.
type group struct {
	server *Server
	api    huma.API
	tag    string
}

// route describes an operation. pattern is a method and a path.
type route struct {
	id, pattern, summary string
	access               access
}

// body is a response that has nothing but a body.
type body[T any] struct{ Body T }

// register adds a route whose handler returns the response's body.
func register[In, Out any](g group, r route, handle func(context.Context, *In) (Out, error)) {
	registerWhole(g, r, r.operation(g.api, g.tag), func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		return &body[Out]{out}, err
	})
}

// registerWhole adds a route whose handler returns the headers too.
func registerWhole[In, Out any](g group, r route, operation huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	if !r.access.open {
		operation.Middlewares = huma.Middlewares{g.server.authenticate(g.api, r)}
	}
	huma.Register(g.api, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, httpError(ctx, r.id, err)
		}
		return out, nil
	})
}

// httpError gives each kind of error its status. What nobody foresaw is logged,
// and the caller is told only that it may try again.
func httpError(ctx context.Context, operation string, err error) huma.StatusError {
	if known, ok := errors.AsType[huma.StatusError](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*lifecycle.Refusal](err); ok {
		return huma.Error409Conflict(refusal.Reason)
	}
	if unusable, ok := errors.AsType[*secrets.Unusable](err); ok {
		return huma.Error400BadRequest(unusable.Error())
	}
	if ctx.Err() == nil {
		slog.ErrorContext(ctx, "serving a request", "operation", operation, "error", err)
	}
	return huma.Error503ServiceUnavailable("stackrun could not do this just now; try again, and see its own log for the cause")
}

package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/control"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// access is who may call a route.
type access string

const (
	person access = "person"
	runner access = "runner"
	open   access = "open"
)

// identity is the context key of the caller: a person's name or a [control.Caller].
type identity struct{}

func personOf(ctx context.Context) string {
	name, _ := ctx.Value(identity{}).(string)
	return name
}

func runnerOf(ctx context.Context) control.Caller {
	caller, _ := ctx.Value(identity{}).(control.Caller)
	return caller
}

// authenticate checks the token before anything else of a request is read.
func (s *Server) authenticate(api huma.API, who access) func(huma.Context, func(huma.Context)) {
	return func(request huma.Context, next func(huma.Context)) {
		identified, err := s.identify(request, who)
		if err == nil {
			next(identified)
			return
		}
		answer := httpError(request.Context(), request.Operation().OperationID, err)
		if answer.GetStatus() == http.StatusUnauthorized {
			request.SetHeader("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(api, request, answer.GetStatus(), answer.Error())
	}
}

func (s *Server) identify(request huma.Context, who access) (huma.Context, error) {
	scheme, secret, _ := strings.Cut(request.Header("Authorization"), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return nil, huma.Error401Unauthorized("a token is needed; send it as \"Authorization: Bearer TOKEN\"")
	}
	if who == runner {
		caller, err := s.Runners.Authenticate(request.Context(), request.Param("attempt"), secret)
		_, refused := errors.AsType[*lifecycle.Refusal](err)
		// All that the token of a finished attempt can do is repeat its result.
		repeat := caller.Attempt.Finished && request.Operation().OperationID == finishOperation
		if refused || (caller.Attempt.State == lifecycle.Over && !repeat) {
			return nil, huma.Error401Unauthorized("the token is not this attempt's, or the attempt is over")
		}
		return huma.WithValue(request, identity{}, caller), err
	}
	token, err := s.Store.Token(request.Context(), secret)
	if errors.Is(err, store.ErrNotFound) {
		return nil, huma.Error401Unauthorized("the token is wrong or has expired")
	}
	return huma.WithValue(request, identity{}, token.Name), err
}

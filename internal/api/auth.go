package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// access is who may call a route. The zero value lets nobody in.
type access struct {
	// role is needed on each stack and run that the handler looks up, or with
	// everywhere on all stacks.
	role       config.Rank
	everywhere bool
	// runner routes take an attempt's token, waiter routes a warm runner's secret, and open ones none.
	runner, waiter, open bool
	// linked routes need their role only unless the installation makes diffs public.
	linked bool
}

var (
	viewers   = access{role: config.Viewer}
	operators = access{role: config.Operator}
	approvers = access{role: config.Approver}
	admins    = access{role: config.Admin}
	// releasers may not see a stack, so their routes must answer with nothing else of it.
	releasers = access{role: config.Releaser}
	// owners may change what belongs to no one stack.
	owners    = access{role: config.Admin, everywhere: true}
	claimants = access{runner: true}
	waiters   = access{waiter: true}
	anyone    = access{open: true}
	linked    = access{role: config.Viewer, linked: true}
)

// The context keys of a runner's [runners.Caller] or [runners.Waiter], and of a person's [route].
type (
	runnerKey struct{}
	routeKey  struct{}
)

func callerOf(ctx context.Context) auth.Person {
	person, _ := auth.From(ctx)
	return person
}

func personOf(ctx context.Context) string { return callerOf(ctx).Name }

func runnerOf(ctx context.Context) runners.Caller {
	caller, _ := ctx.Value(runnerKey{}).(runners.Caller)
	return caller
}

func waiterOf(ctx context.Context) runners.Waiter {
	waiter, _ := ctx.Value(runnerKey{}).(runners.Waiter)
	return waiter
}

func (s *Server) gate() auth.Gate { return auth.Gate{Store: s.Store, Installation: s.Installation} }

// authenticate checks the token before anything else of a request is read.
func (s *Server) authenticate(api huma.API, r route) func(huma.Context, func(huma.Context)) {
	identify := s.identifyPerson
	switch {
	case r.access.runner:
		identify = s.identifyRunner
	case r.access.waiter:
		identify = s.identifyWaiter
	case r.access.linked:
		identify = s.identifyLinked
	}
	return func(request huma.Context, next func(huma.Context)) {
		ctx, err := identify(request, r)
		if err == nil {
			next(huma.WithContext(request, ctx))
			return
		}
		answer := httpError(request.Context(), r.id, err)
		if answer.GetStatus() == http.StatusUnauthorized {
			request.SetHeader("WWW-Authenticate", "Bearer")
		}
		_ = huma.WriteErr(api, request, answer.GetStatus(), answer.Error())
	}
}

func bearer(request huma.Context) (string, error) {
	scheme, secret, _ := strings.Cut(request.Header("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return "", huma.Error401Unauthorized("a token is needed; send it as \"Authorization: Bearer TOKEN\"")
	}
	return secret, nil
}

func (s *Server) identifyRunner(request huma.Context, r route) (context.Context, error) {
	secret, err := bearer(request)
	if err != nil {
		return nil, err
	}
	caller, err := s.Runners.Authenticate(request.Context(), request.Param("attempt"), secret)
	_, refused := errors.AsType[*lifecycle.Refusal](err)
	// All that the token of a finished attempt can do is repeat its result.
	repeat := caller.Attempt.Finished && r.id == finishOperation
	if refused || (caller.Attempt.State == lifecycle.Over && !repeat) {
		return nil, huma.Error401Unauthorized("the token is not this attempt's, or the attempt is over")
	}
	return context.WithValue(request.Context(), runnerKey{}, caller), err
}

func (s *Server) identifyWaiter(request huma.Context, _ route) (context.Context, error) {
	secret, err := bearer(request)
	if err != nil {
		return nil, err
	}
	waiter, err := s.Runners.AuthenticateWaiter(request.Context(), request.Param("attempt"), secret)
	if _, refused := errors.AsType[*lifecycle.Refusal](err); refused {
		return nil, huma.Error401Unauthorized("the secret is not that of a task which is being kept warm")
	}
	return context.WithValue(request.Context(), runnerKey{}, waiter), err
}

func (s *Server) identifyPerson(request huma.Context, r route) (context.Context, error) {
	person, err := s.person(request)
	if err != nil {
		return nil, err
	}
	ctx := context.WithValue(auth.With(request.Context(), person), routeKey{}, r)
	switch {
	case r.access.everywhere && !person.Everywhere(r.access.role):
		return nil, s.forbid(ctx, lifecycle.Act{}, "that takes the role %s on all stacks", r.access.role)
	// Many routes name no stack, and so never get to permit.
	case r.access != releasers && !person.Somewhere(config.Viewer):
		return nil, s.forbid(ctx, lifecycle.Act{}, "a releaser can only set inputs")
	default:
		return ctx, nil
	}
}

// person returns who makes a request.
func (s *Server) person(request huma.Context) (auth.Person, error) {
	ctx := request.Context()
	// Only the dashboard, in this process, can have put a person in the context.
	person, known := auth.From(ctx)
	if known {
		return person, nil
	}
	secret, err := bearer(request)
	switch {
	case err != nil:
	case auth.Signed(secret):
		person, err = s.jobs.Identify(ctx, s.Installation.Current().Issuers, secret, s.Store.Now())
	default:
		person, err = s.gate().Bearer(ctx, secret)
	}
	if _, denied := errors.AsType[*auth.Denied](err); denied || errors.Is(err, auth.ErrUnknown) {
		return person, huma.Error401Unauthorized(err.Error())
	}
	if errors.Is(err, auth.ErrIssuerDown) {
		slog.ErrorContext(ctx, "checking a CI job's token", "error", err)
		return person, huma.Error503ServiceUnavailable(auth.ErrIssuerDown.Error() + "; try again, and see stackrun's own log for the cause")
	}
	return person, err
}

// sees reports whether the caller may know that a stack exists.
func sees(ctx context.Context, stack string) bool {
	return callerOf(ctx).On(config.Viewer, lifecycle.ParseRecordID(stack).Stack)
}

// permit holds the caller to the route's role on a stack that they can see. Every stack
// and run that a person names is looked up through it, so no handler can forget.
func (s *Server) permit(ctx context.Context, stack, run string) error {
	r, _ := ctx.Value(routeKey{}).(route)
	stack = lifecycle.ParseRecordID(stack).Stack
	if callerOf(ctx).On(r.access.role, stack) {
		return nil
	}
	return s.forbid(ctx, lifecycle.Act{Stack: stack, Run: run}, "that takes the role %s on %s", r.access.role, stack)
}

// forbid refuses a request, and notes that in the audit trail.
func (s *Server) forbid(ctx context.Context, act lifecycle.Act, format string, args ...any) error {
	r, _ := ctx.Value(routeKey{}).(route)
	person, why := callerOf(ctx), fmt.Sprintf(format, args...)
	act.By, act.Action, act.Detail = person.Name, "refused", r.id+": "+why
	if err := s.Store.Audit(ctx, act); err != nil {
		slog.WarnContext(ctx, "recording a refusal", "error", err)
	}
	return huma.Error403Forbidden(fmt.Sprintf("%s, and %s is %s; ask an admin", why, person.Name, person.Held()))
}

// scope returns the stacks whose history a list is made of: the one that is named, or
// else those that the caller can see, unless that is all.
func (s *Server) scope(ctx context.Context, named string) (stacks []string, all bool, err error) {
	if named != "" {
		_, err := s.stack(ctx, named)
		return []string{named}, false, err
	}
	if callerOf(ctx).Everywhere(config.Viewer) {
		return nil, true, nil
	}
	catalog, err := s.catalog(ctx)
	for _, entry := range catalog {
		stacks = append(stacks, entry.Stack)
	}
	return stacks, false, err
}

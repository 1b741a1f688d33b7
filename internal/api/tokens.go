package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

const (
	linkLife = 10 * time.Minute
	// ownTokenDays bounds how long a person's groups are taken on trust.
	ownTokenDays = 30
)

type tokenPath struct {
	ID string `path:"token" maxLength:"100" doc:"A token's ID, not its secret."`
}

type tokensQuery struct {
	Person string `query:"person" maxLength:"300" doc:"Only those that revoking this person would end."`
}

func (s *Server) tokenRoutes(g group) {
	register(g, route{"get-caller", "GET /caller", "Say whom the token stands for", viewers},
		func(ctx context.Context, _ *struct{}) (protocol.Caller, error) {
			caller := callerOf(ctx)
			return protocol.Caller{Name: caller.Name, Rights: caller.Held(), Token: caller.ID}, nil
		})
	register(g, route{"list-tokens", "GET /tokens", "List the caller's tokens and browsers; for an admin of all stacks, everyone's", viewers},
		func(ctx context.Context, in *tokensQuery) ([]protocol.Token, error) {
			tokens, err := s.tokens(ctx)
			if in.Person != "" {
				theirs := s.heldBy(in.Person)
				tokens = slices.DeleteFunc(tokens, func(t store.Token) bool { return !theirs(t) })
			}
			return s.tokenViews(tokens), err
		})
	register(g, route{"create-token", "POST /tokens", "Make a token, as an admin of all stacks", viewers}, s.createToken)
	register(g, route{"revoke-token", "DELETE /tokens/{token}", "Revoke one of the tokens that the caller can list", viewers},
		func(ctx context.Context, in *tokenPath) ([]protocol.Token, error) {
			// The ID is not quoted, in case a secret was pasted in its place.
			return s.revoke(ctx, "there is no token with that ID", func(t store.Token) bool { return t.ID == in.ID })
		})
	register(g, route{"revoke-person", "POST /revocations", "Revoke all of a person's tokens, and sign them out everywhere", viewers}, s.revokePerson)
	register(g, route{"create-link", "POST /links", "Get a link that signs a browser in as the caller, once", viewers},
		func(ctx context.Context, _ *struct{}) (protocol.SignInLink, error) {
			secret, err := s.gate().NewLink(ctx, callerOf(ctx), linkLife)
			return protocol.SignInLink{Path: protocol.LinkPage(secret), Expires: s.Store.Now().Add(linkLife)}, err
		})
}

func (s *Server) tokenViews(tokens []store.Token) []protocol.Token {
	views := make([]protocol.Token, len(tokens))
	for i, t := range tokens {
		views[i] = protocol.Token{ID: t.ID, Kind: cmp.Or(string(t.Kind), "token"), Person: t.Name, By: t.By, Note: t.Note, Rights: s.gate().Held(t), Created: t.Created}
		if !t.Expires.IsZero() {
			views[i].Expires = &t.Expires
		}
	}
	return views
}

// tokens returns those that the caller may list and revoke. A token that leaks should not
// be able to lock its owner out, so it reaches only itself and what it has signed in.
func (s *Server) tokens(ctx context.Context) ([]store.Token, error) {
	caller := callerOf(ctx)
	tokens, err := s.Store.Tokens(ctx)
	return slices.DeleteFunc(tokens, func(t store.Token) bool {
		own := t.ID == caller.ID || strings.HasPrefix(t.Parent, caller.ID) || (caller.Vouched() && strings.EqualFold(t.Name, caller.Name))
		return !own && !caller.Everywhere(config.Admin)
	}), err
}

func (s *Server) createToken(ctx context.Context, in *body[protocol.NewToken]) (created protocol.CreatedToken, err error) {
	caller, asked := callerOf(ctx), in.Body
	token := store.Token{
		Name: cmp.Or(strings.TrimSpace(asked.Person), caller.Name), By: caller.Name, Note: asked.Note, Rights: asked.Rights,
		Created: s.Store.Now(), Expires: s.Store.Now().Add(time.Duration(asked.Hours) * time.Hour),
	}
	if caller.Provider && strings.EqualFold(token.Name, caller.Name) {
		token.Name, token.Provider, token.Groups = caller.Name, true, caller.Groups
	}
	beyond := slices.IndexFunc(asked.Rights, func(g config.Grant) bool { return !caller.Somewhere(g.Role) })
	switch err := asked.Rights.Check(); {
	// Or a token that leaked could renew itself for ever.
	case !caller.Everywhere(config.Admin) && (!caller.Vouched() || !token.Provider):
		return created, s.forbid(ctx, lifecycle.Act{}, "making a token takes the role admin on all stacks, or for one's own a sign-in with the identity provider")
	// Or it would outlast its holder's place in the provider's groups.
	case caller.Provider && !caller.Vouched():
		return created, huma.Error403Forbidden("a person's own token makes no others; sign in to the dashboard with the identity provider, and make it there")
	case beyond >= 0:
		return created, s.forbid(ctx, lifecycle.Act{}, "a token cannot be %s unless its maker is", asked.Rights[beyond].Role)
	case err != nil:
		return created, huma.Error400BadRequest(err.Error())
	case terminal.Line(token.Name) != token.Name:
		return created, huma.Error400BadRequest("the person's name has control characters; remove them")
	case token.Provider && asked.Hours > 24*ownTokenDays:
		return created, huma.Error400BadRequest(fmt.Sprintf("a token of your own lasts up to %d days; ask for less, or have an admin make one for a service", ownTokenDays))
	}
	if created.Warnings, err = s.unmatched(ctx, asked.Rights); err != nil {
		return created, err
	}
	created.Secret = auth.NewSecret()
	token.ID = store.TokenID(created.Secret)
	created.Token = s.tokenViews([]store.Token{token})[0]
	return created, s.Store.PutToken(ctx, created.Secret, token)
}

// unmatched says which patterns match no stack. They are not refused, since a token is often made before its stack.
func (s *Server) unmatched(ctx context.Context, rights config.Rights) (warnings []string, err error) {
	catalog, err := s.catalog(ctx)
	var names []string
	for _, entry := range catalog {
		names = append(names, entry.Stack)
	}
	matches := func(pattern string) bool {
		return pattern == config.AllStacks || slices.ContainsFunc(names, func(name string) bool { return config.Matches(pattern, name) })
	}
	for _, grant := range rights {
		for _, pattern := range slices.DeleteFunc(slices.Clone(grant.Stacks), matches) {
			advice := config.Suggest(pattern, names, "it will apply to any that comes to match.")
			if project := strings.TrimSuffix(pattern, "/") + "/*"; matches(project) {
				advice = fmt.Sprintf("did you mean %q?", project)
			} else if braced := "{" + pattern + "}"; matches(braced) {
				advice = fmt.Sprintf("did you mean %q?", braced)
			}
			warnings = append(warnings, fmt.Sprintf("The pattern %q matches no stack; %s", pattern, advice))
		}
	}
	return warnings, err
}

// heldBy returns a test for the tokens of a person, under any of their names.
func (s *Server) heldBy(person string) func(store.Token) bool {
	people := s.Installation.Current().PeopleOf("")
	return func(t store.Token) bool { return people.Means(person, t.Name) }
}

func (s *Server) revokePerson(ctx context.Context, in *body[protocol.Revocation]) ([]protocol.Token, error) {
	person := strings.TrimSpace(in.Body.Person)
	theirs := s.heldBy(person)
	if !in.Body.ForgetAccount {
		return s.revoke(ctx, fmt.Sprintf("%q has no token", person), theirs)
	}
	provider := s.Installation.Current().SignIn
	switch {
	case !callerOf(ctx).Everywhere(config.Admin):
		return nil, s.forbid(ctx, lifecycle.Act{}, "forgetting an account takes the role admin on all stacks")
	case provider == nil:
		return nil, huma.Error409Conflict("the installation has no signIn, so it has no account to forget")
	}
	// The tokens go first, so that two accounts never hold the address at once.
	tokens, err := s.tokens(ctx)
	revoked := []protocol.Token{}
	if err == nil && slices.ContainsFunc(tokens, theirs) {
		revoked, err = s.revoke(ctx, fmt.Sprintf("%q has no token", person), theirs)
	}
	if err != nil {
		return nil, err
	}
	forgotten, err := s.Store.ForgetAccount(ctx, provider, person, personOf(ctx))
	if err == nil && !forgotten {
		err = huma.Error404NotFound(fmt.Sprintf("no account is tied to %q; give the whole address that the sign-in page names (%s revoked)", person, lifecycle.Counted(len(revoked), "token", "was", "were")))
	}
	return revoked, err
}

// revoke ends the chosen ones of the caller's tokens, and returns them.
func (s *Server) revoke(ctx context.Context, none string, chosen func(store.Token) bool) ([]protocol.Token, error) {
	tokens, err := s.tokens(ctx)
	if err != nil {
		return nil, err
	}
	tokens = slices.DeleteFunc(tokens, func(t store.Token) bool { return !chosen(t) })
	if len(tokens) == 0 {
		return nil, huma.Error404NotFound(none + " that you may revoke; `stackrun token list` shows those")
	}
	tokens = slices.DeleteFunc(tokens, func(t store.Token) bool { return t.Kind == store.Instance })
	if len(tokens) == 0 {
		return nil, huma.Error409Conflict("local mode's own token cannot be revoked; to get another, stop it and delete secrets/local%2Ftoken in its folder")
	}
	return s.tokenViews(tokens), s.Store.Each(len(tokens), func(i int) error { return s.Store.RevokeToken(ctx, tokens[i].ID, personOf(ctx)) })
}

package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/rotation"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/selection"
)

type secretInput struct {
	Name string `path:"name" doc:"The secret's name."`
	Body protocol.SecretValue
}

type secretRemoval struct {
	Name  string `path:"name" doc:"The secret's name."`
	Force bool   `query:"force" doc:"Remove it even if stacks use it."`
}

func (s *Server) secretRoutes(g group) {
	register(g, route{"list-secrets", "GET /secrets", "List the secrets, with the stacks that use them", owners},
		func(ctx context.Context, _ *struct{}) ([]protocol.Secret, error) { return s.listSecrets(ctx) })
	register(g, route{"set-secret", "PUT /secrets/{name}", "Set a secret", owners}, s.setSecret)
	register(g, route{"remove-secret", "DELETE /secrets/{name}", "Remove a secret", owners}, s.removeSecret)
	register(g, route{"redeploy-stacks", "POST /redeployments", "Deploy the code that stacks have again, with today's secrets", operators},
		func(ctx context.Context, in *body[protocol.Redeployment]) (protocol.Redeployed, error) {
			return s.redeploy(ctx, in.Body.Stacks, lifecycle.RunRequest{Because: personOf(ctx) + " asked for today's secrets", Emergency: in.Body.Emergency})
		})
}

func (s *Server) survey() rotation.Survey {
	return rotation.Survey{Store: s.Store, Installation: s.Installation.Current(), Secrets: s.Secrets, Memory: &s.secretValues}
}

// users returns the stacks that use each secret, by its name.
func (s *Server) users(ctx context.Context) (map[string][]protocol.SecretUser, error) {
	stacks, err := s.Store.Stacks(ctx, "")
	if err != nil {
		return nil, err
	}
	uses := make([][]rotation.Use, len(stacks))
	err = s.Store.Each(len(stacks), func(i int) (err error) {
		uses[i], err = s.survey().Uses(ctx, stacks[i])
		return err
	})
	users := map[string][]protocol.SecretUser{}
	for _, use := range slices.Concat(uses...) {
		users[use.Secret] = append(users[use.Secret], protocol.SecretUser{Stack: use.Stack, Deployed: use.Deployed, Current: use.Current, Stale: use.Stale()})
	}
	return users, err
}

func (s *Server) listSecrets(ctx context.Context) ([]protocol.Secret, error) {
	stored, err := s.Secrets.List(ctx)
	if err != nil {
		return nil, err
	}
	s.secretValues.Forget()
	users, err := s.users(ctx)
	if err != nil {
		return nil, err
	}
	installation := s.Installation.Current()
	names := slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(stored)), maps.Keys(users)), maps.Keys(installation.Secrets))
	views := []protocol.Secret{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		where := installation.Secrets[name]
		view := protocol.Secret{
			Name: name, KeptAt: cmp.Or(where.Parameter, where.SecretsManager), Installation: installation.OwnsSecret(name),
			Users: append([]protocol.SecretUser{}, users[name]...),
		}
		if changed, kept := stored[name]; kept {
			view.Changed = &changed
		}
		views = append(views, view)
	}
	return views, nil
}

func (s *Server) setSecret(ctx context.Context, in *secretInput) (set protocol.SecretSet, err error) {
	if set.Name, err = config.CheckSecretName(in.Name); err != nil {
		return set, huma.Error400BadRequest(err.Error())
	}
	if err := secrets.CheckValue(in.Name, in.Body.Value); err != nil {
		return set, err
	}
	if in.Body.Emergency != "" && !in.Body.Redeploy {
		return set, huma.Error400BadRequest("an emergency is about the runs that --redeploy starts; add that, or leave the emergency out")
	}
	// The entry comes first, so that no secret can change without one.
	if err := s.Store.Audit(ctx, lifecycle.Act{By: personOf(ctx), Action: "set secret", Detail: in.Name}); err != nil {
		return set, err
	}
	if err := s.Secrets.Put(ctx, in.Name, in.Body.Value); err != nil {
		return set, err
	}
	// Parameter Store may still answer with the old value, so the new one is not read back.
	s.secretValues.Forget()
	s.secretValues.Note(in.Name, in.Body.Value, s.Store.Now())
	users, err := s.users(ctx)
	set.Stale = []string{}
	for _, user := range users[in.Name] {
		if user.Stale {
			set.Stale = append(set.Stale, user.Stack)
		}
	}
	if err != nil || !in.Body.Redeploy {
		return set, err
	}
	set.Redeployed, err = s.redeploy(ctx, set.Stale, lifecycle.RunRequest{Because: "secret " + in.Name + " changed", Emergency: in.Body.Emergency})
	return set, err
}

// redeploy queues a rotation of each stack, after those that it has to wait for: it would
// otherwise find them idle, and go first.
func (s *Server) redeploy(ctx context.Context, names []string, request lifecycle.RunRequest) (done protocol.Redeployed, err error) {
	names, request.By = slices.Compact(slices.Sorted(slices.Values(names))), personOf(ctx)
	for _, name := range names {
		if _, err := s.stack(ctx, name); err != nil {
			return done, err
		}
	}
	// Stacks that are not redeployed count too, since one may lie between two that are.
	stacks, err := s.Store.Stacks(ctx, "")
	if err != nil {
		return done, err
	}
	settings := map[string]*config.Stack{}
	for i := range stacks {
		settings[stacks[i].Name] = &stacks[i].Settings
	}
	depths := selection.Depths(settings)
	slices.SortStableFunc(names, func(a, b string) int { return depths[a] - depths[b] })
	for _, name := range names {
		run, err := s.queue(ctx, name, func(state *lifecycle.State) (*lifecycle.Run, error) { return state.Redeploy(request) })
		switch refusal, refused := errors.AsType[*lifecycle.Refusal](err); {
		case refused:
			done.Refused = append(done.Refused, refusal.Reason)
		case err != nil:
			return done, err
		default:
			done.Runs = append(done.Runs, run)
		}
	}
	return done, nil
}

func (s *Server) removeSecret(ctx context.Context, in *secretRemoval) (protocol.Secret, error) {
	all, err := s.listSecrets(ctx)
	if err != nil {
		return protocol.Secret{}, err
	}
	i := slices.IndexFunc(all, func(secret protocol.Secret) bool {
		return secret.Name == in.Name && (secret.Changed != nil || secret.KeptAt != "")
	})
	if i < 0 {
		return protocol.Secret{}, huma.Error404NotFound(fmt.Sprintf("there is no secret %q; `stackrun secret list` lists them", in.Name))
	}
	secret := all[i]
	if err := refuseRemoval(secret, in.Force); err != nil {
		return secret, err
	}
	if err := s.Store.Audit(ctx, lifecycle.Act{By: personOf(ctx), Action: "remove secret", Detail: in.Name}); err != nil {
		return secret, err
	}
	defer s.secretValues.Forget()
	return secret, s.Secrets.Delete(ctx, in.Name)
}

// refuseRemoval guards a value that is still needed, since nobody can read it back first.
func refuseRemoval(secret protocol.Secret, force bool) error {
	switch {
	case secret.Installation:
		return lifecycle.Refuse("the installation file uses secret %s; take it out of that file first", secret.Name)
	case len(secret.Users) == 0 || force:
		return nil
	}
	var stacks []string
	for _, user := range secret.Users {
		stacks = append(stacks, user.Stack)
	}
	return lifecycle.Refuse("secret %s is used by %s, whose runs would fail without it; deploy them without it first, or add --force",
		secret.Name, lifecycle.Clip(strings.Join(stacks, ", "), 500))
}

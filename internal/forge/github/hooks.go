package github

import (
	"context"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/stackrun/stackrun/internal/forge"
)

// hookClient returns a client that may manage the webhook: the App's own one, or
// a repository's.
func (h *Host) hookClient(ctx context.Context, repository string, hook forge.Hook) (*github.Client, error) {
	secret := hook.Or(func(ctx context.Context) (string, error) { return h.token(ctx, repository, writeStatuses) })
	if h.app != nil {
		// The App's webhook hears only of repositories that it is installed on.
		if _, err := h.token(ctx, repository, readCode); err != nil {
			return nil, err
		}
		secret = h.app.sign
	}
	token, err := secret(ctx)
	if err != nil {
		return nil, err
	}
	return newClient(h.host, token)
}

// findHook returns the repository's webhook with the given URL, or nil.
func findHook(ctx context.Context, client *github.Client, repository, url string) (*github.Hook, error) {
	owner, name, _ := strings.Cut(repository, "/")
	hooks, response, err := client.Repositories.ListHooks(ctx, owner, name, &github.ListOptions{PerPage: 100})
	if i := slices.IndexFunc(hooks, func(h *github.Hook) bool { return h.GetConfig().GetURL() == url }); i >= 0 {
		return hooks[i], nil
	}
	return nil, classify(err, response)
}

// Connected implements [forge.Host].
func (h *Host) Connected(ctx context.Context, repository string, hook forge.Hook) (bool, error) {
	client, err := h.hookClient(ctx, repository, hook)
	if err != nil {
		return false, err
	}
	if h.app != nil {
		settings, response, err := client.Apps.GetHookConfig(ctx)
		return settings.GetURL() == hook.URL, classify(err, response)
	}
	found, err := findHook(ctx, client, repository, hook.URL)
	return found.GetActive() && (slices.Contains(found.Events, "push") || slices.Contains(found.Events, "*")), err
}

// Connect implements [forge.Host]. An App's events can be chosen only on its
// settings page.
func (h *Host) Connect(ctx context.Context, repository string, hook forge.Hook) error {
	client, err := h.hookClient(ctx, repository, hook)
	if err != nil {
		return err
	}
	settings := github.HookConfig{URL: &hook.URL, Secret: &hook.Secret, ContentType: new("json")}
	var response *github.Response
	if h.app != nil {
		_, response, err = client.Apps.UpdateHookConfig(ctx, settings)
		return classify(err, response)
	}
	found, err := findHook(ctx, client, repository, hook.URL)
	if err != nil {
		return err
	}
	owner, name, _ := strings.Cut(repository, "/")
	wanted := &github.Hook{Config: &settings, Events: []string{"push", "pull_request", "issue_comment", "merge_group"}, Active: new(true)}
	if found == nil {
		_, response, err = client.Repositories.CreateHook(ctx, owner, name, wanted)
	} else {
		_, response, err = client.Repositories.EditHook(ctx, owner, name, found.GetID(), wanted)
	}
	return classify(err, response)
}

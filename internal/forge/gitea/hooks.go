package gitea

import (
	"context"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/stackrun/stackrun/internal/forge"
)

// findHooks returns the repository's webhooks with the hook's URL.
func (h *Host) findHooks(ctx context.Context, repository string, hook forge.Hook) (*gitea.Client, []*gitea.Hook, error) {
	client, err := h.client(ctx, hook.Or(h.Token))
	if err != nil {
		return nil, nil, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	hooks, response, err := client.ListRepoHooks(owner, name, gitea.ListHooksOptions{ListOptions: gitea.ListOptions{PageSize: 50}})
	return client, slices.DeleteFunc(hooks, func(h *gitea.Hook) bool { return h.Config["url"] != hook.URL }), classify(err, response)
}

// Connected implements [forge.Host].
func (h *Host) Connected(ctx context.Context, repository string, hook forge.Hook) (bool, error) {
	_, found, err := h.findHooks(ctx, repository, hook)
	return slices.ContainsFunc(found, func(h *gitea.Hook) bool { return h.Active && slices.Contains(h.Events, "push") }), err
}

// Connect implements [forge.Host]. It replaces a webhook rather than editing it,
// because an edit leaves the secret as it was.
func (h *Host) Connect(ctx context.Context, repository string, hook forge.Hook) error {
	client, found, err := h.findHooks(ctx, repository, hook)
	if err != nil {
		return err
	}
	owner, name, _ := strings.Cut(repository, "/")
	_, response, err := client.CreateRepoHook(owner, name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true, Events: []string{"push", "delete", "pull_request", "pull_request_sync", "pull_request_comment"},
		Config: map[string]string{"url": hook.URL, "secret": hook.Secret, "content_type": "json"},
	})
	for _, old := range found {
		if err == nil {
			response, err = client.DeleteRepoHook(owner, name, old.ID)
		}
	}
	return classify(err, response)
}

package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/stackrun/stackrun/internal/forge"
)

// repo is a client for one repository. The SDK's client carries the context.
type repo struct {
	client      *gitea.Client
	owner, name string
}

func (h *Host) repo(ctx context.Context, repository string) (repo, error) {
	client, err := h.client(ctx, h.Token)
	owner, name, _ := strings.Cut(repository, "/")
	return repo{client, owner, name}, err
}

// Pull implements [forge.Pulls].
func (h *Host) Pull(ctx context.Context, repository string, number int) (forge.Pull, error) {
	r, err := h.repo(ctx, repository)
	if err != nil {
		return forge.Pull{}, err
	}
	found, response, err := r.client.GetPullRequest(r.owner, r.name, int64(number))
	if err != nil {
		return forge.Pull{}, forge.OrNotFound(classify(err, response))
	}
	if found.Head == nil || found.Base == nil {
		return forge.Pull{}, fmt.Errorf("the Git host could not describe request %d of %s", number, repository)
	}
	pull := forge.Pull{
		Number: number, Open: found.State == gitea.StateOpen,
		Head: found.Head.Sha, Ref: fmt.Sprintf("refs/pull/%d/head", number), Branch: found.Base.Ref,
	}
	// Any reader can push to refs/for/ to make an AGit request. It claims to come from
	// the repository itself, but has no branch there: no label, and its own ref.
	agit := found.Head.Name == "" || (pull.Open && found.Head.Ref == pull.Ref)
	pull.Fork = agit || found.Head.RepoID != found.Base.RepoID
	if found.HasMerged && found.MergedCommitID != nil {
		pull.Merged = *found.MergedCommitID
	}
	return pull, nil
}

// Authors implements [forge.Pulls].
func (h *Host) Authors(ctx context.Context, repository, commit string) ([]string, error) {
	r, err := h.repo(ctx, repository)
	if err != nil {
		return nil, err
	}
	found, response, err := r.client.GetSingleCommit(r.owner, r.name, commit)
	if err != nil {
		return nil, classify(err, response)
	}
	names := []string{login(found.Author)}
	if found.RepoCommit != nil && found.RepoCommit.Author != nil {
		names = append(names, found.RepoCommit.Author.Email)
	}
	// Gitea finds a request only by the commit that merged it.
	pull, response, err := r.client.GetCommitPullRequest(r.owner, r.name, commit)
	err = classify(err, response)
	if err == nil {
		names = append(names, login(pull.Poster))
	} else if !forge.Answered(err, http.StatusNotFound) {
		return nil, err
	}
	return forge.Names(names), nil
}

func login(user *gitea.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

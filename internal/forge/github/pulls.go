package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/stackrun/stackrun/internal/forge"
)

// Pull implements [forge.Pulls].
func (h *Host) Pull(ctx context.Context, repository string, number int) (forge.Pull, error) {
	client, err := h.client(ctx, repository, readPulls)
	if err != nil {
		return forge.Pull{}, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	found, response, err := client.PullRequests.Get(ctx, owner, name, number)
	if err != nil {
		return forge.Pull{}, forge.OrNotFound(classify(err, response))
	}
	// The head has no repository once its fork is deleted.
	source := found.GetHead().GetRepo().GetID()
	pull := forge.Pull{
		Number: number, Open: found.GetState() == "open",
		Head: found.GetHead().GetSHA(), Ref: fmt.Sprintf("refs/pull/%d/head", number),
		Branch: found.GetBase().GetRef(), Fork: source == 0 || source != found.GetBase().GetRepo().GetID(),
	}
	// Until then the field holds a trial merge, which is on no branch.
	if found.GetMerged() {
		pull.Merged = found.GetMergeCommitSHA()
	}
	return pull, nil
}

// MergeBase implements [forge.Pulls].
func (h *Host) MergeBase(ctx context.Context, repository string, pull forge.Pull, base string) (string, error) {
	client, err := h.client(ctx, repository, readPulls)
	if err != nil {
		return "", err
	}
	owner, name, _ := strings.Cut(repository, "/")
	comparison, response, err := client.Repositories.CompareCommits(ctx, owner, name, base, pull.Head, &github.ListOptions{PerPage: 1})
	return comparison.GetMergeBaseCommit().GetSHA(), classify(err, response)
}

// CanWrite implements [forge.Pulls].
func (h *Host) CanWrite(ctx context.Context, repository, user string) (bool, error) {
	if user == "" {
		return false, nil
	}
	client, err := h.client(ctx, repository, readPulls)
	if err != nil {
		return false, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	level, response, err := client.Repositories.GetPermissionLevel(ctx, owner, name, url.PathEscape(user))
	err = classify(err, response)
	if forge.Answered(err, http.StatusNotFound) {
		return false, nil
	}
	// This is the highest of all the user's grants, and "maintain" shows as "write".
	return level.GetPermission() == "write" || level.GetPermission() == "admin", err
}

// Authors implements [forge.Pulls].
func (h *Host) Authors(ctx context.Context, repository, commit string) ([]string, error) {
	client, err := h.client(ctx, repository, readPulls)
	if err != nil {
		return nil, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	found, response, err := client.Repositories.GetCommit(ctx, owner, name, commit, &github.ListOptions{PerPage: 1})
	if err != nil {
		return nil, classify(err, response)
	}
	names := []string{found.GetAuthor().GetLogin(), found.GetCommit().GetAuthor().GetEmail()}
	for page := 1; page != 0; page = response.NextPage {
		var pulls []*github.PullRequest
		pulls, response, err = client.PullRequests.ListPullRequestsWithCommit(ctx, owner, name, commit, &github.ListOptions{Page: page, PerPage: 100})
		if err != nil {
			return nil, classify(err, response)
		}
		for _, pull := range pulls {
			if pull.MergedAt != nil {
				names = append(names, pull.GetUser().GetLogin())
			}
		}
	}
	return forge.Names(names), nil
}

package gitea

import (
	"context"
	"fmt"
	"slices"

	"code.gitea.io/sdk/gitea"

	"github.com/stackrun/stackrun/internal/forge"
)

// MergeBase implements [forge.Pulls]. Gitea has no call for it, and brings the one
// that it keeps with a request up to date only some time after a push. So it is
// worked out from the commits that the head has and the base lacks.
func (h *Host) MergeBase(ctx context.Context, repository string, pull forge.Pull, base string) (string, error) {
	r, err := h.repo(ctx, repository)
	if err != nil {
		return "", err
	}
	shared, err := r.boundary(pull.Head, base)
	if err != nil {
		return "", err
	}
	if len(shared) == 0 {
		return "", &forge.Error{Err: fmt.Errorf("request %d has no history in common with %s", pull.Number, pull.Branch), Refused: true}
	}
	// There are several if the base was merged into the branch, and the newest counts.
	best := shared[0]
	for _, other := range shared[1:] {
		ahead, _, err := r.commits(best, other, 1)
		if err != nil {
			return "", err
		}
		if len(ahead) == 0 {
			best = other
		}
	}
	return best, nil
}

// boundary returns the commits at which the history of head joins that of base.
func (r repo) boundary(head, base string) ([]string, error) {
	own := map[string]bool{}
	reached := []string{head}
	for page := 1; page != 0; {
		commits, next, err := r.commits(head, base, page)
		if err != nil {
			return nil, err
		}
		for _, commit := range commits {
			own[commit.SHA] = true
			for _, parent := range commit.Parents {
				reached = append(reached, parent.SHA)
			}
		}
		page = next
	}
	return forge.Names(slices.DeleteFunc(reached, func(commit string) bool { return own[commit] })), nil
}

// commits returns a page of the commits that head has and base lacks, and the
// number of the next page or 0.
func (r repo) commits(head, base string, page int) ([]*gitea.Commit, int, error) {
	commits, response, err := r.client.ListRepoCommits(r.owner, r.name,
		gitea.ListCommitOptions{SHA: head, Not: base, ListOptions: gitea.ListOptions{Page: page, PageSize: 50}})
	if err != nil || len(commits) == 0 {
		return nil, 0, classify(err, response)
	}
	return commits, response.NextPage, nil
}

package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/stackrun/stackrun/internal/forge"
)

// Comment implements [forge.Pulls].
func (h *Host) Comment(ctx context.Context, repository string, number int, id int64) (forge.Comment, error) {
	r, err := h.repo(ctx, repository)
	if err != nil {
		return forge.Comment{}, err
	}
	found, response, err := r.client.GetIssueComment(r.owner, r.name, id)
	switch {
	case response != nil && response.StatusCode == http.StatusNoContent:
		// The ID is that of another kind of entry, such as a push.
		return forge.Comment{}, forge.ErrNotFound
	case err != nil:
		return forge.Comment{}, forge.OrNotFound(classify(err, response))
	case !strings.HasSuffix(found.PRURL, fmt.Sprintf("/pulls/%d", number)):
		// An ID reaches any comment of the repository.
		return forge.Comment{}, forge.ErrNotFound
	}
	return comment(found), nil
}

// PutComment implements [forge.Pulls].
func (h *Host) PutComment(ctx context.Context, repository string, number int, draft forge.Draft) (forge.Comment, error) {
	r, err := h.repo(ctx, repository)
	if err != nil {
		return forge.Comment{}, err
	}
	return forge.Put(ctx, thread{r, int64(number)}, draft)
}

func comment(c *gitea.Comment) forge.Comment {
	if c == nil {
		return forge.Comment{}
	}
	return forge.Comment{ID: c.ID, Author: login(c.Poster), Body: c.Body, Created: c.Created, Updated: c.Updated}
}

// thread is a [forge.Thread].
type thread struct {
	repo
	number int64
}

// Page goes by the Link header, not by the length of a page: Gitea ignores the page
// number here, and sends every comment each time.
func (t thread) Page(_ context.Context, page int) ([]forge.Comment, int, error) {
	found, response, err := t.client.ListIssueComments(t.owner, t.name, t.number,
		gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: page, PageSize: 50}})
	if err != nil {
		return nil, 0, forge.OrNotFound(classify(err, response))
	}
	var comments []forge.Comment
	for _, c := range found {
		comments = append(comments, comment(c))
	}
	return comments, response.NextPage, nil
}

func (t thread) Add(_ context.Context, body string) (forge.Comment, error) {
	added, response, err := t.client.CreateIssueComment(t.owner, t.name, t.number, gitea.CreateIssueCommentOption{Body: body})
	return comment(added), classify(err, response)
}

func (t thread) Edit(_ context.Context, id int64, body string) (forge.Comment, error) {
	edited, response, err := t.client.EditIssueComment(t.owner, t.name, id, gitea.EditIssueCommentOption{Body: body})
	return comment(edited), forge.OrNotFound(classify(err, response))
}

func (t thread) Self(context.Context) (string, error) {
	user, response, err := t.client.GetMyUserInfo()
	return login(user), classify(err, response)
}

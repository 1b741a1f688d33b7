package github

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/stackrun/stackrun/internal/forge"
)

// Comment implements [forge.Pulls].
func (h *Host) Comment(ctx context.Context, repository string, number int, id int64) (forge.Comment, error) {
	client, err := h.client(ctx, repository, readPulls)
	if err != nil {
		return forge.Comment{}, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	found, response, err := client.Issues.GetComment(ctx, owner, name, id)
	if err != nil {
		return forge.Comment{}, forge.OrNotFound(classify(err, response))
	}
	// An ID reaches any comment of the repository.
	if !strings.HasSuffix(found.GetIssueURL(), fmt.Sprintf("/issues/%d", number)) {
		return forge.Comment{}, forge.ErrNotFound
	}
	return comment(found), nil
}

// PutComment implements [forge.Pulls].
func (h *Host) PutComment(ctx context.Context, repository string, number int, draft forge.Draft) (forge.Comment, error) {
	client, err := h.client(ctx, repository, writeComments)
	if err != nil {
		return forge.Comment{}, err
	}
	owner, name, _ := strings.Cut(repository, "/")
	return forge.Put(ctx, thread{client, h.app, owner, name, number}, draft)
}

func comment(c *github.IssueComment) forge.Comment {
	return forge.Comment{
		ID: c.GetID(), Author: c.GetUser().GetLogin(), Body: c.GetBody(), Created: c.GetCreatedAt().Time, Updated: c.GetUpdatedAt().Time,
	}
}

// thread is a [forge.Thread].
type thread struct {
	client      *github.Client
	app         *app
	owner, name string
	number      int
}

func (t thread) Page(ctx context.Context, page int) ([]forge.Comment, int, error) {
	found, response, err := t.client.Issues.ListComments(ctx, t.owner, t.name, t.number,
		&github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: 100}})
	if err != nil {
		return nil, 0, forge.OrNotFound(classify(err, response))
	}
	var comments []forge.Comment
	for _, c := range found {
		comments = append(comments, comment(c))
	}
	return comments, response.NextPage, nil
}

func (t thread) Add(ctx context.Context, body string) (forge.Comment, error) {
	added, response, err := t.client.Issues.CreateComment(ctx, t.owner, t.name, t.number, github.IssueCommentRequest{Body: body})
	return comment(added), classify(err, response)
}

func (t thread) Edit(ctx context.Context, id int64, body string) (forge.Comment, error) {
	edited, response, err := t.client.Issues.UpdateComment(ctx, t.owner, t.name, id, github.IssueCommentRequest{Body: body})
	return comment(edited), forge.OrNotFound(classify(err, response))
}

func (t thread) Self(ctx context.Context) (string, error) {
	if t.app != nil {
		return t.app.login(ctx)
	}
	user, response, err := t.client.Users.Get(ctx, "")
	return user.GetLogin(), classify(err, response)
}

package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// check is what is sent to create or update a check run. The SDK's own types
// leave out an empty list of actions, and so cannot take buttons away.
type check struct {
	Name       string                  `json:"name"`
	Commit     string                  `json:"head_sha,omitempty"`
	ExternalID string                  `json:"external_id"`
	Link       string                  `json:"details_url,omitempty"`
	Status     string                  `json:"status"`
	Conclusion string                  `json:"conclusion,omitempty"`
	Output     github.CheckRunOutput   `json:"output"`
	Actions    []github.CheckRunAction `json:"actions"`
}

const completed = "completed"

var conclusions = map[lifecycle.Status]string{
	lifecycle.StatusSuccess: "success", lifecycle.StatusFailure: "failure",
	lifecycle.StatusCancelled: "cancelled", lifecycle.StatusSkipped: "skipped",
}

func newCheck(commitStatus lifecycle.CommitStatus) check {
	// GitHub wants a title and a summary.
	commitStatus.Description = cmp.Or(commitStatus.Description, string(commitStatus.Status))
	c := check{
		Name: commitStatus.Context, Link: commitStatus.Link, Status: "queued", Conclusion: conclusions[commitStatus.Status], Actions: []github.CheckRunAction{},
		// The summary is Markdown, and a description may quote a program: the indent makes it code.
		Output: github.CheckRunOutput{Title: new(forge.Describe(commitStatus, 140)), Summary: new("    " + forge.Describe(commitStatus, 4000))},
	}
	rerun := hook.Button{Verb: hook.Rerun, Run: commitStatus.Run, Pull: commitStatus.Pull}
	// GitHub's own link to re-run a check sends this back.
	c.ExternalID = rerun.Identifier()
	switch {
	case c.Conclusion != "":
		c.Status = completed
		c.offer("Re-run", "Run this again", rerun)
	case commitStatus.Plan > 0:
		c.Status = "in_progress"
		c.offer("Approve", fmt.Sprintf("Deploy plan %d", commitStatus.Plan), hook.Button{Verb: hook.Approve, Run: commitStatus.Run, Plan: commitStatus.Plan})
		c.offer("Reject", "End the run without deploying", hook.Button{Verb: hook.Reject, Run: commitStatus.Run, Plan: commitStatus.Plan})
	case commitStatus.Status == lifecycle.StatusRunning:
		c.Status = "in_progress"
	}
	return c
}

func (c *check) offer(label, description string, button hook.Button) {
	if identifier := button.Identifier(); identifier != "" {
		c.Actions = append(c.Actions, github.CheckRunAction{Label: label, Description: description, Identifier: identifier})
	}
}

// postCheck updates the App's open check run of the commit status's name. A completed one
// cannot be reopened, so anything new after it takes another, which GitHub shows
// in its place.
func (h *Host) postCheck(ctx context.Context, client *github.Client, repository string, commitStatus lifecycle.CommitStatus) error {
	last, err := h.lastCheck(ctx, client, repository, commitStatus)
	if err != nil {
		return err
	}
	wanted := newCheck(commitStatus)
	method, path := http.MethodPost, "repos/"+repository+"/check-runs"
	switch {
	case last != nil && last.GetStatus() != completed:
		method, path = http.MethodPatch, fmt.Sprintf("%s/%d", path, last.GetID())
	case last != nil && last.GetConclusion() == wanted.Conclusion && last.GetExternalID() == wanted.ExternalID &&
		strings.TrimSpace(last.GetOutput().GetSummary()) == strings.TrimSpace(wanted.Output.GetSummary()):
		return nil
	default:
		wanted.Commit = commitStatus.Commit
	}
	request, err := client.NewRequest(ctx, method, path, wanted)
	if err != nil {
		return err
	}
	response, err := client.Do(request, nil)
	return classify(err, response)
}

// lastCheck returns the App's newest check run for a commit status, or nil.
func (h *Host) lastCheck(ctx context.Context, client *github.Client, repository string, commitStatus lifecycle.CommitStatus) (*github.CheckRun, error) {
	owner, name, _ := strings.Cut(repository, "/")
	found, response, err := client.Checks.ListCheckRunsForRef(ctx, owner, name, commitStatus.Commit, &github.ListCheckRunsOptions{
		CheckName: &commitStatus.Context, AppID: &h.host.App.ID, Filter: new("latest"), ListOptions: github.ListOptions{PerPage: 100},
	})
	if err != nil {
		return nil, classify(err, response)
	}
	var last *github.CheckRun
	for _, run := range found.CheckRuns {
		if run.GetID() > last.GetID() {
			last = run
		}
	}
	return last, nil
}

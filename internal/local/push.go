package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/local/remote"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

// pushPatience is how long a push waits to be able to say what it started.
const pushPatience = 5 * time.Second

// pushed does what a Git host does after a push: it sends a signed webhook. Then
// it tells the person who pushed what came of it.
func (i *instance) pushed(ctx context.Context, push remote.Push) []string {
	repository := i.registry.add(push.Repository)
	since := i.store.Now()
	// One delivery will do for all of the refs, as Git is read whole anyway.
	ref := push.Refs[0]
	if err := i.deliver(ctx, repository, ref); err != nil {
		return []string{fmt.Sprintf("stackrun: the push is saved, but runs only at the next poll: %v", err)}
	}
	lines := []string{fmt.Sprintf("nothing runs until the default branch exists: git push <remote> HEAD:%s", push.DefaultBranch)}
	if !push.Unborn {
		lines = i.outcome(ctx, repository, since)
	}
	for n, line := range lines {
		lines[n] = "stackrun: " + terminal.Line(line)
	}
	return lines
}

func (i *instance) deliver(ctx context.Context, repository, ref string) error {
	var payload struct {
		Ref        string `json:"ref"`
		Repository struct {
			FullName string `json:"full_name"`
		} `json:"repository"`
	}
	payload.Ref, payload.Repository.FullName = ref, repository
	body, _ := json.Marshal(payload)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, i.info.WebhookURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-GitHub-Event", "push")
	request.Header.Set("X-GitHub-Delivery", rand.Text())
	request.Header.Set("X-Hub-Signature-256", hook.Sign(i.info.WebhookSecret, body))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}

// awaitReading returns a repository's record once it has no request left.
func (i *instance) awaitReading(ctx context.Context, repository string) (store.Repository, bool) {
	for deadline := time.Now().Add(pushPatience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if waiting, err := i.store.HasRequests(ctx, repository); err == nil && !waiting {
			if record, err := i.store.Repository(ctx, repository); err == nil && (!record.Behind() || record.Failures > 0) {
				return record, true
			}
		}
	}
	return store.Repository{}, false
}

// outcome describes the runs that a repository's stacks have decided on since a time.
func (i *instance) outcome(ctx context.Context, repository string, since time.Time) []string {
	follow := fmt.Sprintf("all runs: `stackrun runs`, or %s/runs", i.info.URL)
	record, read := i.awaitReading(ctx, repository)
	stacks, err := i.store.Stacks(ctx, repository)
	switch {
	case !read || err != nil:
		return []string{"the push is stored and is being read", follow}
	case record.Error != "":
		return []string{"the push is stored, but cannot be read yet: " + record.Error, follow}
	}
	var lines []string
	for _, problem := range record.Problems {
		lines = append(lines, "error: "+problem.Error())
	}
	if len(lines) > 0 && len(stacks) > 0 {
		lines = append(lines, "the last good settings stay in force")
	}
	runs := 0
	for _, stack := range stacks {
		switch d := stack.Decision; {
		case d.At.Before(since):
		case d.Run != "":
			runs++
			if runs <= 30 {
				lines = append(lines, fmt.Sprintf("%s: %s; follow with `stackrun logs -f %s`", stack.Name, d.Reason, d.Run))
			}
		case stack.Pin != nil, stack.Hold != nil && !stack.Held(lifecycle.Broken):
			lines = append(lines, fmt.Sprintf("%s: %s", stack.Name, d.Reason))
		}
	}
	if runs == 0 && len(stacks) > 0 {
		name := "STACK"
		if len(stacks) == 1 {
			name = stacks[0].Name
		}
		lines = append(lines, fmt.Sprintf("no stack needs a run; `stackrun explain %s` says why", name))
	}
	return append(lines, follow)
}

package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/local/remote"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

// pushPatience is how long a push waits to be able to say what it started.
const pushPatience = 5 * time.Second

// pushed does what a Git host does after a push: it sends a signed webhook. Then
// it tells the person who pushed what came of it.
func (i *instance) pushed(ctx context.Context, push remote.Push) []string {
	repository := i.registry.add(push.Repository)
	// One delivery will do for all of the refs, as Git is read whole anyway.
	id := rand.Text()
	if err := i.deliver(ctx, repository, push.Refs[0], id); err != nil {
		return []string{fmt.Sprintf("stackrun: the push is saved, but runs only at the next poll: %v", err)}
	}
	lines := []string{fmt.Sprintf("nothing runs until the default branch exists: git push <remote> HEAD:%s", push.DefaultBranch)}
	if !push.Unborn {
		lines = i.outcome(ctx, repository, id, len(push.Refs) > 1)
	}
	for n, line := range lines {
		lines[n] = "stackrun: " + terminal.Line(line)
	}
	return lines
}

func (i *instance) deliver(ctx context.Context, repository, ref, id string) error {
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
	request.Header.Set("X-GitHub-Delivery", id)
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

// outcome describes what has come of the delivery with an ID so far.
func (i *instance) outcome(ctx context.Context, repository, id string, severalRefs bool) []string {
	unread := []string{"the push is stored and is being read; `stackrun watch` follows it"}
	record, read := i.awaitReading(ctx, repository)
	deliveries, err := i.store.Deliveries(ctx, []string{repository}, "", 50)
	n := slices.IndexFunc(deliveries, func(d store.Delivery) bool { return d.Delivery == id })
	switch {
	case !read || err != nil || n < 0:
		return unread
	case record.Error != "":
		return []string{"the push is stored, but cannot be read yet: " + record.Error}
	case severalRefs:
		deliveries[n].Ref = ""
	}
	explained, err := activity.ExplainDeliveries(ctx, i.store, deliveries[n:n+1])
	if err != nil {
		return unread
	}
	return i.describe(explained[0])
}

func (i *instance) describe(d protocol.Delivery) (lines []string) {
	for _, problem := range d.Problems {
		lines = append(lines, "error: "+problem)
	}
	if len(lines) > 0 && len(d.Stacks) > 0 {
		lines = append(lines, "the last good settings stay in force")
	}
	for _, v := range d.Stacks {
		switch {
		case v.Run != "":
			lines = append(lines, describeRun(v))
		// What breaks a stack is among the errors.
		case v.Obstacle != "" && v.Obstacle != lifecycle.Obstacle(lifecycle.Broken):
			lines = append(lines, v.Stack+": "+v.Reason)
		}
	}
	switch {
	case d.Runs > len(d.Stacks):
		lines = append(lines, "and "+lifecycle.Count(d.Runs-len(d.Stacks), "more run"))
	case d.Runs > 0 || d.Outcome == protocol.OutcomeRunning || d.Outcome == "":
	case d.Commit == "" && len(d.Problems) == 0:
		lines = append(lines, "no stack needs a run: "+d.Reason)
	case len(d.Stacks) > 0:
		lines = append(lines, "no stack needs a run")
	}
	if len(d.Stacks) > 0 && !config.IsArtifactID(d.Commit) {
		lines = append(lines, "what ran, what did not and why: `stackrun watch`, or "+i.info.URL+protocol.CommitPage(d.Repository, lifecycle.Short(d.Commit)))
	}
	return lines
}

func describeRun(v protocol.Verdict) string {
	text := v.Stack + ": " + v.Reason
	if v.Operation == lifecycle.Destroy {
		text += ", so it is to be destroyed"
	}
	if v.Outcome == protocol.OutcomeWaiting {
		text += "; it waits: " + v.Detail
	}
	return text + "; follow with `stackrun logs -f " + v.Run + "`"
}

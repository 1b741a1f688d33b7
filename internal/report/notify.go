package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/terminal"
)

// A redirect would turn the POST into a GET, and its answer into a false success.
var client = &http.Client{Timeout: 10 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// notify sends an event to its sinks, and leaves in it those that did not take it.
func (r *Reporter) notify(ctx context.Context, event *store.Event) error {
	failures := make([]error, len(event.Sinks))
	_ = r.Store.Each(len(failures), func(i int) error {
		if err := r.deliver(ctx, event.Sinks[i], event.Announcement); err != nil {
			failures[i] = fmt.Errorf("%s: %w", event.Sinks[i], err)
		}
		return nil
	})
	all := slices.Clone(event.Sinks)
	event.Sinks = slices.DeleteFunc(event.Sinks, func(sink string) bool { return failures[slices.Index(all, sink)] == nil })
	return errors.Join(failures...)
}

func (r *Reporter) deliver(ctx context.Context, sink string, a lifecycle.Announcement) error {
	if sink == store.Bus && r.Publish != nil {
		return r.Publish(ctx, a)
	}
	n, configured := r.Installation.Current().Notifications[sink]
	if !configured {
		return nil
	}
	address, err := r.Secret(ctx, n.URL)
	if err != nil {
		return err
	}
	body, _ := json.Marshal(a)
	if n.Type == config.Slack {
		body = slackMessage(a, r.link(protocol.RunPage(a.Run)))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(address), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("secret %s is not a URL; store the whole address", n.URL)
	}
	request.Header.Set("Content-Type", "application/json")
	if n.Type == config.Webhook {
		key, err := r.Secret(ctx, n.Secret)
		if err != nil {
			return err
		}
		request.Header.Set("X-Stackrun-Delivery", fmt.Sprintf("%s.%d", a.Subject(), a.Sequence))
		request.Header.Set("X-Stackrun-Signature-256", hook.Sign(strings.TrimSpace(key), body))
	}
	response, err := client.Do(request)
	// The address is a secret, and a request's error names it.
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return forge.Classify(errors.New("it answered "+response.Status), response)
	}
	return nil
}

var headlines = map[string]string{
	string(lifecycle.AwaitingApproval): "awaits approval", lifecycle.TopicDrifted: "found drift", lifecycle.TopicDriftCleared: "leaves no drift",
	lifecycle.TopicAttention: "needs attention", lifecycle.TopicEmergency: "is an EMERGENCY", lifecycle.TopicUnpromoted: "has UNPROMOTED changes",
	string(lifecycle.Queued): "is queued", string(lifecycle.Starting): "is starting", string(lifecycle.Running): "is running",
	string(lifecycle.Cancelled): "was cancelled", string(lifecycle.Rejected): "was rejected", string(lifecycle.Superseded): "was superseded",
}

// slackMessage writes an event as plain text. Slack makes mentions and links only of
// what is in angle brackets.
func slackMessage(a lifecycle.Announcement, link string) []byte {
	lines := []string{headline(a)}
	if a.Topic == lifecycle.TopicUnpromoted {
		// It has a line for each commit.
		for line := range strings.Lines(a.Detail) {
			lines = append(lines, terminal.Line(strings.TrimSpace(line)))
		}
	} else if a.Detail != "" {
		lines = append(lines, terminal.Line(a.Detail))
	}
	for _, cause := range a.Causes {
		for _, line := range cause.Lines() {
			lines = append(lines, "CloudTrail on "+terminal.Line(cause.Resource)+": "+line)
		}
	}
	if a.Run != "" {
		lines = append(lines, "stackrun show "+a.Run, link)
	}
	text := strings.TrimRight(strings.Join(lines, "\n"), "\n")
	body, _ := json.Marshal(struct {
		Text     string `json:"text"`
		Markdown bool   `json:"mrkdwn"`
		Unfurl   bool   `json:"unfurl_links"`
	}{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)})
	return body
}

func headline(a lifecycle.Announcement) string {
	if a.Run == "" {
		return fmt.Sprintf("%s: %s by %s", a.Stack, a.Topic, cmp.Or(a.By, "the clock"))
	}
	text := fmt.Sprintf("%s: %s of %s %s", a.Stack, a.Operation, cmp.Or(lifecycle.Short(a.Commit), "a hotfix"), cmp.Or(headlines[a.Topic], a.Topic))
	if a.Topic == string(lifecycle.Succeeded) || a.Topic == string(lifecycle.AwaitingApproval) {
		text += " (" + a.Changes.String() + ")"
	}
	if a.By != "" {
		text += ", started by " + a.By
	}
	return text
}

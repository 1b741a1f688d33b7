package config

import (
	"slices"
	"strings"
)

// Topics are what a notification can be about: the states of a run, and a few
// things that befall a stack.
var Topics = strings.Fields(`queued starting running awaiting_approval succeeded failed cancelled crashed rejected superseded
	drifted drift_cleared needs_attention emergency unpromoted paused resumed frozen thawed`)

var defaultTopics = []string{"awaiting_approval", "failed", "crashed", "drifted", "needs_attention", "unpromoted", "frozen", "thawed"}

// NotificationType is the format in which a notification is sent.
type NotificationType string

// The types.
const (
	Slack   NotificationType = "slack"
	Webhook NotificationType = "webhook"
)

// Notification is a place that is told about runs.
type Notification struct {
	Type NotificationType
	// URL names the secret that holds the address, and Secret the one that signs.
	URL, Secret string
	On, Stacks  []string
	// Previews is true if it hears of previews too.
	Previews bool
}

// Wants reports whether the place is told of something. Nobody can opt out of emergencies.
func (n Notification) Wants(topic, stack string, preview bool) bool {
	return matchesAny(n.Stacks, stack) && (topic == "emergency" || slices.Contains(n.On, topic)) && (n.Previews || !preview)
}

// Secrets returns the names of the notification's secrets.
func (n Notification) Secrets() []string {
	return slices.DeleteFunc([]string{n.URL, n.Secret}, func(name string) bool { return name == "" })
}

func (r *reader) notification(f field) Notification {
	n := Notification{On: defaultTopics, Stacks: []string{"**"}}
	before := len(r.problems)
	if kind := NotificationType(f.key); kind == Slack || kind == Webhook {
		n.Type = kind
	}
	r.object(f, fields{
		"type":     func(f field) { n.Type = NotificationType(r.oneOf(f, string(Slack), string(Webhook))) },
		"url":      func(f field) { n.URL = r.secret(f) },
		"secret":   func(f field) { n.Secret = r.secret(f) },
		"stacks":   func(f field) { n.Stacks = r.list(f, checkPattern) },
		"previews": func(f field) { n.Previews = r.boolean(f) },
		"on": func(f field) {
			n.On = nil
			for _, item := range r.items(f) {
				n.On = append(n.On, r.oneOf(item, Topics...))
			}
		},
	})
	switch {
	case len(r.problems) > before:
	case n.Type == "" || n.URL == "":
		r.fail(f.line, "notification %s needs a type, slack or webhook, and url: {secret: NAME}", clip(f.key))
	case (n.Type == Webhook) != (n.Secret != ""):
		r.fail(f.line, "notification %s: a webhook needs secret: {secret: NAME} to be signed with, and Slack takes none", clip(f.key))
	}
	return n
}

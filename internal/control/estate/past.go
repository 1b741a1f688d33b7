package estate

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/store"
)

// Pulumi stamps each resource with the time of its last change, and runs are listed by time. That
// leads to the run in a few reads, however long ago it was and even once its diff has expired.

const (
	// depth bounds the runs that are read for one resource's last change.
	depth = 340
	// skew allows for the clocks of a task and a function.
	skew = 250 * time.Millisecond
)

// past reads one stack's runs, each once. It is not safe for concurrent use.
type past struct {
	Reader
	// names are the stack's, and that which it had before.
	names []string
	runs  map[string]*lifecycle.Run
	pages map[page][]string
	// changed holds the URNs in each diff that has been read, or nil if it has expired.
	changed map[string][]string
	// graphs holds each attempt's URNs by their types and IDs. One that two resources share has "".
	graphs map[string]map[[2]string]string
}

type page struct {
	before string
	size   int
}

func (r Reader) pastOf(stack, formerly string) *past {
	names := []string{stack}
	if formerly != "" && r.Sees(formerly) {
		names = append(names, formerly)
	}
	return &past{r, names, map[string]*lifecycle.Run{}, map[page][]string{}, map[string][]string{}, map[string]map[[2]string]string{}}
}

// before returns the stack's own runs among the next few, by when they ended, and where to go on, or "".
func (p *past) before(ctx context.Context, at page) (runs []*lifecycle.Run, next string, err error) {
	ids, listed := p.pages[at]
	if !listed {
		if ids, err = p.Store.RunIDs(ctx, p.names, at.before, at.size); err != nil {
			return nil, "", err
		}
		p.pages[at] = ids
	}
	read, err := p.Store.RunsByID(ctx, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return p.runs[id] != nil }))
	if err != nil {
		return nil, "", err
	}
	for _, run := range read {
		p.runs[run.ID] = run
	}
	for _, id := range ids {
		if run := p.runs[id]; !run.Record().Previews() {
			runs = append(runs, run)
		}
	}
	if len(ids) == at.size {
		next = ids[len(ids)-1]
	}
	// A run that waited for approval has come after the later ones that did not.
	slices.SortStableFunc(runs, func(a, b *lifecycle.Run) int { return timeOf(b).Compare(timeOf(a)) })
	return runs, next, nil
}

// writers calls visit with the runs that were queued by some time and wrote, newest first, until it returns true.
func (p *past) writers(ctx context.Context, until time.Time, visit func(*lifecycle.Run) (bool, error)) error {
	at := page{size: 4}
	if !until.IsZero() {
		// Resources that one run has changed then share their pages.
		at.before = store.IDsFrom(until.Add(skew).Truncate(time.Second).Add(time.Second))
	}
	for read := 0; read < depth; at.size *= 4 {
		runs, next, err := p.before(ctx, at)
		for _, run := range runs {
			if run.Wrote() {
				if done, err := visit(run); done || err != nil {
					return err
				}
			}
		}
		if err != nil || next == "" {
			return err
		}
		at.before, read = next, read+at.size
	}
	return nil
}

// timeOf returns when a run ended, or was last heard of.
func timeOf(run *lifecycle.Run) time.Time {
	if n := len(run.Attempts); run.Ended.IsZero() && n > 0 {
		return run.Attempts[n-1].Heard
	}
	return run.Ended
}

// writerAt returns the attempt with which a run was writing at some time, or "".
func writerAt(run *lifecycle.Run, at time.Time) string {
	for _, a := range slices.Backward(run.Attempts) {
		if a.Wrote && !at.Before(a.Claimed.Add(-skew)) && at.Before(run.EndOf(a).Add(skew)) {
			return a.ID
		}
	}
	return ""
}

// diffOf names the diff of what a run has changed or found changed, or returns "".
func diffOf(run *lifecycle.Run) string {
	switch {
	case run.Changes.String() == (change.Counts{}).String() && run.State.Final() && run.Repair.Restore == "":
		return ""
	case run.Applied.Diff != "":
		return run.Applied.Diff
	case run.State.Final() && run.Wrote(), run.State == lifecycle.Succeeded && run.Kind().FindsDrift:
		return run.Diff
	default:
		return ""
	}
}

// touched returns the URNs that a run has changed in more than their options, or nil if that is not known.
func (p *past) touched(ctx context.Context, run *lifecycle.Run) ([]string, error) {
	name := diffOf(run)
	if name == "" && run.Diff != "" {
		return []string{}, nil
	}
	if urns, read := p.changed[name]; read || name == "" {
		return urns, nil
	}
	diff, err := objects.Diff(ctx, p.Artifacts, name)
	if p.changed[name] = nil; diff != nil {
		p.changed[name] = []string{}
		for _, resource := range diff.Resources {
			if resource.Op != change.Options {
				p.changed[name] = append(p.changed[name], resource.URN)
			}
		}
	}
	return p.changed[name], err
}

// urnAfter returns the URN that a resource had after an attempt, which an alias may have changed since, or "".
func (p *past) urnAfter(ctx context.Context, attempt string, r inventory.Resource) (string, error) {
	if p.graphs[attempt] == nil {
		nodes, err := p.nodes(ctx, attempt)
		if unlessNone(err) != nil {
			return "", err
		}
		p.graphs[attempt] = map[[2]string]string{}
		for _, node := range nodes {
			key := [2]string{node.Type, node.ID}
			if _, shared := p.graphs[attempt][key]; shared || node.ID == "" {
				node.URN = ""
			}
			p.graphs[attempt][key] = node.URN
		}
	}
	return p.graphs[attempt][[2]string{r.Type, r.ID}], nil
}

// matcher returns a test of whether a diff's URN is one of a resource's. An inventory may mask more of it.
func matcher(urns []string) func(urn string) bool {
	var masked []*regexp.Regexp
	for _, urn := range urns {
		if strings.Contains(urn, redact.Mask) {
			if pattern, err := regexp.Compile("^" + strings.ReplaceAll(regexp.QuoteMeta(urn), regexp.QuoteMeta(redact.Mask), ".+") + "$"); err == nil {
				masked = append(masked, pattern)
			}
		}
	}
	return func(urn string) bool {
		return slices.Contains(urns, urn) || slices.ContainsFunc(masked, func(pattern *regexp.Regexp) bool { return pattern.MatchString(urn) })
	}
}

// lastChange finds the deploy that last changed a resource, or failing that the refresh or the
// person's command that did. explained is false if no run was writing when it was last stamped.
func (p *past) lastChange(ctx context.Context, r inventory.Resource) (last *lifecycle.Run, explained bool, err error) {
	urns := []string{r.URN}
	lists := func(touched []string) bool { return slices.ContainsFunc(touched, matcher(urns)) }
	var exhausted bool
	err = p.writers(ctx, r.Modified, func(run *lifecycle.Run) (bool, error) {
		attempt := writerAt(run, r.Modified)
		if attempt == "" && !r.Modified.IsZero() && timeOf(run).After(r.Modified) {
			// It was queued by then, but came later and left the stamp as it was.
			return false, nil
		}
		explained = explained || attempt != ""
		touched, err := p.touched(ctx, run)
		if attempt != "" && touched != nil && !lists(touched) {
			former, aliasErr := p.urnAfter(ctx, attempt, r)
			urns, err = append(urns, former), errors.Join(err, aliasErr)
		}
		switch deploys := run.Kind().Deploys; {
		case deploys && (lists(touched) || (touched == nil && attempt != "")):
			last, exhausted = run, true
		case !deploys && attempt != "":
			last = run
		case deploys && touched == nil:
			// This one may have changed it, so no earlier one can be named.
			exhausted = true
		}
		return exhausted, err
	})
	return last, explained || r.Modified.IsZero(), err
}

func deedOf(run *lifecycle.Run) protocol.Deed {
	deed := protocol.Deed{
		Run: run.ID, Operation: run.Operation, Purpose: run.Purpose, State: run.State, At: timeOf(run), By: run.By,
		Repository: run.Repository, Commit: run.Revision.Commit, Subject: run.Commit.Subject, Author: run.Commit.Author,
	}
	if a := run.Approval; a != nil && a.Granted != nil {
		for _, grant := range a.Grants {
			deed.Approvers = append(deed.Approvers, grant.By)
		}
		// A plan that was stored without grants has only the approval that released it.
		if len(a.Grants) == 0 && a.Override == nil {
			deed.Approvers = []string{a.Granted.By}
		}
		if a.Override != nil && !slices.Contains(deed.Approvers, a.Override.By) {
			deed.Approvers = append(deed.Approvers, a.Override.By)
		}
	}
	return deed
}

// describe returns a resource of the stack with its last change.
func (p *past) describe(ctx context.Context, r inventory.Resource) (protocol.Resource, error) {
	view := protocol.Resource{
		Stack: p.names[0], URN: r.URN, Name: r.Name(), Type: r.Type, ID: r.ID, CloudName: r.CloudName, ARN: r.ARN, Tags: r.Tags, Component: r.Component, Read: r.Read,
	}
	if r.Read {
		return view, nil
	}
	last, explained, err := p.lastChange(ctx, r)
	if last != nil {
		view.Changed = new(deedOf(last))
	}
	if !explained {
		view.Outside = &r.Modified
	}
	return view, err
}

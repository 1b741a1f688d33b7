// Package causes adds to the drift that a run has found who has changed those resources, as far as
// CloudTrail says. Nothing that goes wrong here fails the run, and all that it keeps is masked.
package causes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/cloudtrail"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// drifted is an AWS resource that has drifted.
type drifted struct {
	change.Resource
	pulumi.Managed
	keys  []string
	trail change.Trail
}

// Trace gives a trail to each AWS resource whose drift is not ignored. before is the state from
// before the run, which has the resources that a refresh has found gone.
func Trace(ctx context.Context, s *stack.Stack, before pulumi.State) {
	report := s.Found.Shown(lifecycle.VerdictSucceeded)
	if !s.Kind().FindsDrift || s.Job.Merge != nil || report == nil {
		return
	}
	all := driftedIn(report.Diff.Ignoring(s.Job.DriftIgnore), before)
	if len(all) == 0 {
		return
	}
	s.Step(ctx, lifecycle.PhaseFinish, "asking CloudTrail who changed %s", lifecycle.Count(len(all), "resource"))
	terms, err := termsOf(ctx, s.API)
	for _, keys := range terms.Borrowed {
		s.Redactor.Add(keys.Secret, keys.Token)
	}
	explained := func(d *drifted) bool {
		return !slices.ContainsFunc(d.keys, func(key string) bool { return !slices.Contains(terms.Known, key) })
	}
	putLast(all, explained)
	if err == nil {
		err = lookUp(ctx, s, before, terms, all)
	}
	trails := map[string]*change.Trail{}
	for _, d := range all {
		if err != nil {
			d.trail.Gap = cmp.Or(d.trail.Gap, cloudtrail.NotLookedUp("%v", err))
		}
		d.trail.Since = cmp.Or(d.trail.Since, cloudtrail.Since(terms, d.Created, time.Now()))
		mask(s.Attempt, &d.trail)
		trails[d.Unmasked().URN] = &d.trail
	}
	for i, resource := range report.Diff.Resources {
		report.Diff.Resources[i].Trail = trails[resource.Unmasked().URN]
	}
	putLast(all, func(d *drifted) bool { return explained(d) || len(d.trail.Calls) == 0 })
	putLast(all, explained)
	for _, d := range all[:min(len(all), change.MaxTraced)] {
		s.Found.Traced = append(s.Found.Traced, change.Traced{Cause: change.Cause{Resource: lifecycle.Clip(d.Name(), 200), Trail: d.trail}, Keys: d.keys})
	}
}

func driftedIn(diff change.Diff, before pulumi.State) (all []*drifted) {
	managed := sync.OnceValue(before.Managed)
	for _, resource := range diff.Resources {
		if !cloudtrail.Covers(resource.Type) {
			continue
		}
		d := &drifted{Resource: resource, Managed: managed()[resource.Unmasked().URN], keys: []string{}}
		for _, drift := range (change.Diff{Resources: []change.Resource{resource}}).Drifts() {
			d.keys = append(d.keys, drift.Key)
		}
		all = append(all, d)
	}
	return all
}

// putLast moves some resources behind the others, and otherwise keeps the order.
func putLast(all []*drifted, last func(*drifted) bool) {
	behind := slices.DeleteFunc(slices.Clone(all), func(d *drifted) bool { return !last(d) })
	copy(all, append(slices.DeleteFunc(slices.Clone(all), last), behind...))
}

func termsOf(ctx context.Context, api *attempt.Client) (protocol.TrailTerms, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return attempt.Retry(ctx, func() (protocol.TrailTerms, error) {
		return attempt.Post[protocol.TrailTerms](ctx, api, "trail", protocol.None{})
	})
}

func lookUp(ctx context.Context, s *stack.Stack, state pulumi.State, terms protocol.TrailTerms, all []*drifted) error {
	request := cloudtrail.Request{Providers: map[string]cloudtrail.Provider{}, Terms: terms, Session: "stackrun-" + s.Job.Run}
	opened := sync.OnceValues(func() (pulumi.State, error) { return s.Pulumi.OpenState(ctx) })
	var asked []*drifted
	for _, d := range all {
		if _, known := request.Providers[d.Provider]; !known {
			provider, err := providerOf(s, d.Provider, state, opened)
			if err != nil {
				d.trail.Gap = cloudtrail.NotLookedUp("%v", err)
				continue
			}
			request.Providers[d.Provider] = provider
		}
		asked = append(asked, d)
		request.Resources = append(request.Resources, cloudtrail.Resource{Type: d.Type, ID: d.ID, Texts: d.Texts, Inputs: d.Inputs, Created: d.Created, Provider: d.Provider})
	}
	trails, err := cloudtrail.Ask(ctx, s.Source.ProjectDir, s.Pulumi.Environ(), request)
	for i, trail := range trails {
		asked[i].trail = trail
	}
	return err
}

// providerOf reads a provider's settings, and has the state decrypted only if one of them is a secret.
func providerOf(s *stack.Stack, name string, state pulumi.State, opened func() (pulumi.State, error)) (provider cloudtrail.Provider, err error) {
	settings, secrets, err := state.ProviderSettings(name, cloudtrail.ProviderSettings)
	if errors.Is(err, pulumi.ErrSealed) {
		if state, err = opened(); err == nil {
			settings, secrets, err = state.ProviderSettings(name, cloudtrail.ProviderSettings)
		}
	}
	if err != nil {
		return provider, err
	}
	s.Redactor.Add(secrets...)
	return provider, json.Unmarshal(settings, &provider)
}

// mask hides secrets in a trail, and keeps its texts within what the API takes.
func mask(a *attempt.Attempt, t *change.Trail) {
	fit := func(text *string, limit int) { *text = lifecycle.Clip(a.Redactor.String(*text), limit) }
	fit(&t.Gap, 600)
	for i := range t.Calls {
		c := &t.Calls[i]
		fit(&c.Who, 400)
		for _, text := range []*string{&c.Action, &c.Source, &c.Through, &c.Event} {
			fit(text, 200)
		}
	}
}

// Package cloudtrail finds the write calls that name some AWS resources, in CloudTrail's event
// history. It keeps who made each call and when, and never a call's parameters.
//
// It ends in time and does not fail: each resource gets its calls, and the reason if some may be missing.
package cloudtrail

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	// TimeLimit bounds all of a request.
	TimeLimit = time.Minute
	// retention is how long the event history keeps an event.
	retention = 90 * 24 * time.Hour
)

// Request asks about some resources, of which the first are the last to be left out.
type Request struct {
	Resources []Resource
	// Providers are those of the resources, by any names.
	Providers map[string]Provider
	Terms     protocol.TrailTerms
	// Session names the session of a role, where a provider names none.
	Session string
}

// NotLookedUp words a trail's gap.
func NotLookedUp(format string, args ...any) string {
	return "not looked up: " + fmt.Sprintf(format, args...)
}

// Since returns the start of the time in which a resource can have drifted.
func Since(terms protocol.TrailTerms, created, now time.Time) time.Time {
	since := now.Add(-retention)
	for _, later := range []time.Time{terms.Since, created} {
		if later.After(since) && later.Before(now) {
			since = later
		}
	}
	return since.UTC().Truncate(time.Second)
}

// place is one event history. Its limit of calls is shared by all who read it.
type place struct{ endpoint, account, region string }

// Look returns a trail for each resource of a request. It finds credentials and addresses as an
// AWS provider would in this process, whose variables it changes; [Ask] gives it a process of its own.
func Look(ctx context.Context, request Request, options ...func(*awsconfig.LoadOptions) error) []change.Trail {
	ctx, cancel := context.WithTimeout(ctx, TimeLimit)
	defer cancel()
	var work sync.WaitGroup
	logins := map[string]*login{}
	for _, name := range slices.Sorted(maps.Keys(request.Providers)) {
		logins[name] = request.Providers[name].configure(ctx, request.Session, options)
	}
	for _, l := range logins {
		work.Go(func() { l.identify(ctx) })
	}
	work.Wait()

	trails, searches := make([]change.Trail, len(request.Resources)), map[place]*search{}
	for i, resource := range request.Resources {
		trails[i].Since = Since(request.Terms, resource.Created, time.Now())
		s, l := newSubject(resource, &trails[i]), logins[resource.Provider]
		switch {
		case l.err != nil:
			trails[i].Gap = NotLookedUp("%v", l.err)
		case s.account != "" && s.account != l.caller.AccountID:
			trails[i].Gap = NotLookedUp("it belongs to account %s, and its provider works in %s", s.account, l.caller.AccountID)
		default:
			at := place{l.endpoint, l.caller.AccountID, s.loggedIn(l.caller.Partition, l.config.Region)}
			if searches[at] == nil {
				searches[at] = newSearch(l, at.region, request.Terms)
			}
			s.deployer = principalOf(l.caller.String())
			searches[at].subjects = append(searches[at].subjects, s)
		}
	}
	for _, s := range searches {
		work.Go(func() { s.run(ctx) })
	}
	work.Wait()
	return trails
}

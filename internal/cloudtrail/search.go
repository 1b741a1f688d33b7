package cloudtrail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	awstrail "github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"
	"github.com/aws/smithy-go"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// LookupEvents takes one attribute. Asking for all write calls answers for every resource at
// once, and finds those that CloudTrail files under no resource, so that comes first. In a busy
// account it does not get far back, and then each resource is asked for by its names.

const (
	// pace keeps within the two calls a second that an account has in a region.
	pace = 550 * time.Millisecond
	// firstPages are read of all write calls before turning to names, and namePages of each name.
	firstPages = 20
	namePages  = 5
	// maxName is half of what an attribute's value may have, as some characters count twice.
	maxName = 1000
	// maxFailures is how often a call is made that fails for another reason than throttling.
	maxFailures = 3
)

// search reads one event history.
type search struct {
	client   *awstrail.Client
	terms    protocol.TrailTerms
	subjects []*subject
	// reader is whose credentials the client has.
	reader string
	region string

	// next is when the next call may be made.
	next      time.Time
	throttled bool
	// err has ended the search.
	err error
}

// query is one question, and how far its answer has been read.
type query struct {
	input awstrail.LookupEventsInput
	// reached is the time of the oldest event so far.
	reached time.Time
	done    bool
}

func newQuery(key types.LookupAttributeKey, value string, since time.Time) *query {
	return &query{input: awstrail.LookupEventsInput{StartTime: &since, LookupAttributes: []types.LookupAttribute{{AttributeKey: key, AttributeValue: &value}}}}
}

func newSearch(l *login, region string, terms protocol.TrailTerms) *search {
	s := &search{terms: terms, reader: principalOf(l.caller.String()), region: region}
	s.client = awstrail.NewFromConfig(l.config, func(o *awstrail.Options) {
		// The SDK's own retries would not keep the pace.
		o.Region, o.Retryer, o.RetryMaxAttempts = region, aws.NopRetryer{}, 0
		if l.endpoint != "" {
			o.BaseEndpoint = &l.endpoint
		}
		for _, keys := range terms.Borrowed {
			if strings.Contains(keys.Role, "::"+l.caller.AccountID+":") {
				o.Credentials, s.reader = credentials.NewStaticCredentialsProvider(keys.ID, keys.Secret, keys.Token), keys.Role
			}
		}
	})
	return s
}

func (s *search) run(ctx context.Context) {
	earliest := slices.MinFunc(s.subjects, func(a, b *subject) int { return a.trail.Since.Compare(b.trail.Since) }).trail.Since
	writes := newQuery(types.LookupAttributeKeyReadOnly, "false", earliest)
	whole := func(sub *subject) bool {
		return writes.done || (!writes.reached.IsZero() && writes.reached.Before(sub.trail.Since))
	}
	s.read(ctx, writes, firstPages)
	for _, sub := range s.subjects {
		if !whole(sub) {
			s.readByName(ctx, sub, writes.reached)
		}
	}
	for s.err == nil && slices.ContainsFunc(s.subjects, func(sub *subject) bool { return !whole(sub) && len(sub.trail.Calls) == 0 }) {
		s.read(ctx, writes, 1)
	}
	for _, sub := range s.subjects {
		sub.close()
		sub.trail.Gap = sub.doubt()
		if !whole(sub) {
			sub.trail.Gap = strings.TrimSuffix(s.gap(ctx, sub, writes.reached)+"; "+sub.trail.Gap, "; ")
		}
	}
}

// readByName reads the events up to some time that CloudTrail files under a resource. Which of
// its names that is depends on the service.
func (s *search) readByName(ctx context.Context, sub *subject, until time.Time) {
	sub.byName = true
	for _, name := range slices.Concat(sub.ids, sub.names, sub.description[:min(1, len(sub.description))]) {
		q := newQuery(types.LookupAttributeKeyResourceName, name, sub.trail.Since)
		if !until.IsZero() {
			q.input.EndTime = &until
		}
		if len(name) <= maxName {
			s.read(ctx, q, namePages)
		}
		sub.byName = sub.byName && q.done
	}
}

// read gives the subjects the calls on a query's next pages.
func (s *search) read(ctx context.Context, q *query, pages int) {
	for ; pages > 0 && !q.done && s.err == nil; pages-- {
		var page *awstrail.LookupEventsOutput
		if page, s.err = s.call(ctx, q.input); s.err != nil {
			return
		}
		q.input.NextToken, q.done = page.NextToken, aws.ToString(page.NextToken) == ""
		for _, found := range page.Events {
			q.reached = aws.ToTime(found.EventTime)
			if e, changes := parse(found); changes {
				s.take(e)
			}
		}
	}
}

func (s *search) take(e event) {
	at := e.call.At
	if slices.ContainsFunc(s.terms.Roles, func(own string) bool {
		return e.role == own || (strings.HasSuffix(own, "/") && strings.HasPrefix(e.role, own))
	}) {
		return
	}
	// People may share a provider's own role or keys, so calls with those are stackrun's only during a deploy.
	deploying := slices.ContainsFunc(s.terms.Deploys, func(d protocol.Span) bool { return !at.Before(d.From.Truncate(time.Second)) && !at.After(d.To) })
	for _, sub := range s.subjects {
		if own := deploying && principalOf(e.call.Who) == sub.deployer; !own && !at.Before(sub.trail.Since) && sub.isChangedBy(e) {
			sub.add(e.call)
		}
	}
}

// call makes a call in its turn. Other checks share the limit, so it outlasts throttling for as long as there is time.
func (s *search) call(ctx context.Context, input awstrail.LookupEventsInput) (*awstrail.LookupEventsOutput, error) {
	backoff := retry.NewExponentialJitterBackoff(8 * time.Second)
	for try, failures := 1, 0; ; try++ {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Until(s.next)):
		}
		s.next = time.Now().Add(pace)
		page, err := s.client.LookupEvents(ctx, &input)
		if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
			s.throttled = true
		} else if failures++; err == nil || failures == maxFailures || !retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() {
			return page, err
		}
		pause, _ := backoff.BackoffDelay(try, err)
		s.next = s.next.Add(pause)
	}
}

// gap says why a resource may have more calls than were found. All write calls have been read back to some time, or none.
func (s *search) gap(ctx context.Context, sub *subject, reached time.Time) string {
	var why string
	switch refusal, refused := errors.AsType[smithy.APIError](s.err); {
	case refused && strings.HasPrefix(refusal.ErrorCode(), "AccessDenied"):
		why = fmt.Sprintf("AWS denied cloudtrail:LookupEvents in %s to %s; allow that action to that role or user and in any boundary above it, "+
			"or give its AWS profile a `trail` role that trusts stackrun's api function", s.region, s.reader)
	case s.err != nil && ctx.Err() == nil:
		why = fmt.Sprintf("CloudTrail in %s failed: %v", s.region, s.err)
	case s.err != nil && s.throttled:
		why = "the time ran out, as others were using the account's two lookups a second"
	case s.err != nil && reached.IsZero():
		why = "CloudTrail in " + s.region + " did not answer in time"
	case s.err != nil:
		why = "the time ran out"
	default:
		why = "the account has many calls"
	}
	switch {
	case sub.byName && reached.IsZero():
		return "looked up only by name, which misses some services' calls: " + why
	case reached.IsZero():
		return NotLookedUp("%s", why)
	case sub.byName:
		return fmt.Sprintf("before %s looked up only by name, which misses some services' calls: %s", lifecycle.Moment(reached), why)
	default:
		return fmt.Sprintf("not looked up in full before %s: %s", lifecycle.Moment(reached), why)
	}
}

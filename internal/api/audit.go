package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// auditDepth is how many entries of the audit trail one request reads. Tests make it smaller.
var auditDepth = 20_000

const (
	// auditBatch is the most of them that it reads at once.
	auditBatch = 1000
	// lookupCost is how many entries it counts for that an entry's run has to be read.
	lookupCost = 20
)

type auditQuery struct {
	Stack  string `query:"stack" maxLength:"300" doc:"Only the entries of this stack, or of those that match this pattern."`
	Person string `query:"person" maxLength:"300" doc:"Only what this person did, under any of their names."`
	Commit string `query:"commit" maxLength:"300" doc:"Only the entries of runs whose commit begins with this."`
	Run    string `query:"run" maxLength:"100" doc:"Only this run's entries."`
	Words  string `query:"q" maxLength:"300" doc:"Only entries that have each of these words somewhere."`
	Since  string `query:"since" maxLength:"50" doc:"Only entries from this day or time on: 2026-03-01, 2026-03-01T09:00:00Z, or 7d for that long ago. A day is one in UTC."`
	Until  string `query:"until" maxLength:"50" doc:"Only entries up to the end of this day, or before this time."`
	Before string `query:"before" maxLength:"100" doc:"Only entries older than the one with this ID."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"100" doc:"The most entries to return."`
}

type auditPage struct {
	Next string `header:"Next-Before" doc:"Given as before, it asks for the next page. The last page has none. A page that is not the last may be short or empty."`
	Body []lifecycle.Act
}

// moment reads a bound of the time. dayEnds is true if a day stands for its end.
func moment(name, text string, now time.Time, dayEnds bool) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, text); err == nil && dayEnds {
		return day.AddDate(0, 0, 1), nil
	} else if err == nil {
		return day, nil
	}
	if ago, err := config.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	exact, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return exact, huma.Error400BadRequest(fmt.Sprintf("%s is %q; write a day such as 2026-03-01, a time such as 2026-03-01T09:00:00Z, or 7d for that long ago", name, text))
	}
	return exact, nil
}

// span returns the IDs between which a query's entries are. The last is not among them, and empty if there is none.
func (q *auditQuery) span(now time.Time) (first, last string, err error) {
	if q.Since != "" {
		since, err := moment("since", q.Since, now, false)
		if err != nil {
			return "", "", err
		}
		first = store.IDsFrom(since)
	}
	if q.Until == "" {
		return first, q.Before, nil
	}
	until, err := moment("until", q.Until, now, true)
	if last = store.IDsFrom(until); q.Before != "" {
		last = min(last, q.Before)
	}
	return first, last, err
}

// concerns is the part of a query that needs no commit.
func (q *auditQuery) concerns(act lifecycle.Act, people config.People) bool {
	return (q.Stack == "" || q.Stack == act.Stack || (act.Stack != "" && config.Matches(q.Stack, act.Stack))) &&
		(q.Person == "" || (act.By != "" && people.Means(q.Person, act.By))) &&
		(q.Run == "" || q.Run == act.Run)
}

func (q *auditQuery) mentions(act lifecycle.Act) bool {
	text := strings.ToLower(strings.Join([]string{act.By, act.Action, act.Stack, act.Run, act.Commit, act.Detail}, " "))
	lacks := func(word string) bool { return !strings.Contains(text, word) }
	return lifecycle.Abbreviates(q.Commit, act.Commit) && !slices.ContainsFunc(strings.Fields(strings.ToLower(q.Words)), lacks)
}

// auditReader returns what reads on in the part of the trail that a search goes through. That has no entry
// which the caller may not see, or where a page ends would tell them how many of those there are.
func (s *Server) auditReader(ctx context.Context, stack, before string) (func(size int) ([]lifecycle.Act, error), error) {
	var stacks []string
	var err error
	switch caller := callerOf(ctx); {
	case stack != "" && !config.IsPattern(stack):
		stacks = []string{stack}
		_, err = s.stack(ctx, stack)
	case caller.Everywhere(config.Viewer):
		// Entries that concern no stack, such as sign-ins, are for admins.
		return func(size int) ([]lifecycle.Act, error) {
			acts, err := s.Store.Acts(ctx, caller.Everywhere(config.Admin), before, size)
			if len(acts) > 0 {
				before = acts[len(acts)-1].ID
			}
			return acts, err
		}, nil
	default:
		stacks, err = s.Store.AuditedStacks(ctx)
		stacks = slices.DeleteFunc(stacks, func(name string) bool { return !sees(ctx, name) || (stack != "" && !config.Matches(stack, name)) })
	}
	reader := s.Store.ReadActs(stacks, before)
	return func(size int) ([]lifecycle.Act, error) { return reader.Next(ctx, size) }, err
}

func (s *Server) listActs(ctx context.Context, in *auditQuery) (*auditPage, error) {
	for _, text := range []*string{&in.Stack, &in.Person, &in.Commit, &in.Run, &in.Since, &in.Until} {
		*text = strings.TrimSpace(*text)
	}
	first, before, err := in.span(s.Store.Now())
	if err != nil {
		return nil, err
	}
	read, err := s.auditReader(ctx, in.Stack, before)
	if err != nil {
		return nil, err
	}
	page := &auditPage{Body: []lifecycle.Act{}}
	// One more than fits tells whether another page follows.
	for size, depth := in.Limit+1, 0; depth < auditDepth; size, depth = min(4*size, auditBatch), depth+size {
		acts, err := read(size)
		if err != nil {
			return nil, err
		}
		acts = slices.DeleteFunc(acts, func(act lifecycle.Act) bool { return act.ID < first })
		taken, lookups, err := s.sift(ctx, slices.Clone(acts), in)
		depth += lookups * lookupCost
		page.Body = append(page.Body, taken...)
		if len(page.Body) > in.Limit {
			page.Body, page.Next = page.Body[:in.Limit], page.Body[in.Limit-1].ID
		}
		if err != nil || page.Next != "" || len(acts) < size {
			return page, err
		}
		before = acts[size-1].ID
	}
	page.Next = before
	return page, nil
}

// sift returns those of some entries that a query takes, and counts the runs that it has read for that.
func (s *Server) sift(ctx context.Context, acts []lifecycle.Act, q *auditQuery) ([]lifecycle.Act, int, error) {
	people := s.Installation.Current().PeopleOf("")
	acts = slices.DeleteFunc(acts, func(act lifecycle.Act) bool { return !q.concerns(act, people) })
	lookups, err := s.Store.AddCommits(ctx, acts)
	return slices.DeleteFunc(acts, func(act lifecycle.Act) bool { return !q.mentions(act) }), lookups, err
}

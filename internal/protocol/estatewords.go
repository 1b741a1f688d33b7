package protocol

import (
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// What the CLI and the dashboard both say of resources.

// ShortType is the resource's type as people write it.
func (r Resource) ShortType() string { return inventory.ShortType(r.Type) }

// Name is the word for what the run did.
func (d Deed) Name() string {
	switch {
	case d.Operation == lifecycle.Drift:
		return "drift check"
	case d.Purpose == lifecycle.Session:
		return "Pulumi command"
	case d.Operation == lifecycle.Mend:
		return "repair of the state"
	case lifecycle.KindOf(d.Operation, d.Purpose).Apart():
		return string(d.Purpose)
	case d.Operation == lifecycle.Up:
		return "deploy"
	default:
		return string(d.Operation)
	}
}

// Headline says in a few words what kind of change it is.
func (c ResourceChange) Headline() string {
	text := c.Name()
	switch {
	case c.Operation == lifecycle.Drift:
		return "drift"
	case c.Drift:
		text = "drift, taken into the state by a refresh"
	}
	if c.By != "" {
		text += ", started by " + c.By
	}
	if c.State != lifecycle.Succeeded {
		text += ", in a run that " + Phrase(c.State)
	}
	return text
}

// Gaps says what the search could not see. remedy is how the reader starts a backfill.
func (f Found) Gaps(remedy string) (gaps []string) {
	some := func(stacks []string) string {
		if len(stacks) > 3 {
			return fmt.Sprintf("%s and %d more", strings.Join(stacks[:3], ", "), len(stacks)-3)
		}
		return strings.Join(stacks, ", ")
	}
	if len(f.Lacking) > 0 {
		gaps = append(gaps, strings.TrimSpace("stackrun has no current inventory of "+some(f.Lacking)+", so the search may miss resources, tags and ARNs there. "+remedy))
	}
	if len(f.Partial) > 0 {
		gaps = append(gaps, "The tags of "+some(f.Partial)+" are not searched until the next deploy, as they may hold a secret that stackrun cannot mask.")
	}
	return gaps
}

// BackfillAll sends as many requests as it takes to reach all the stacks of a pattern.
func BackfillAll(pattern string, send func(NewBackfill) (Backfill, error)) (Backfill, error) {
	all := Backfill{Runs: []Run{}}
	for {
		done, err := send(NewBackfill{Stacks: pattern, After: all.Next})
		all.Runs, all.Refused, all.Next = append(all.Runs, done.Runs...), append(all.Refused, done.Refused...), done.Next
		if err != nil || all.Next == "" {
			return all, err
		}
	}
}

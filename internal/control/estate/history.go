package estate

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

// A page of a history ends once it has enough changes, or so many runs have been read.
// With these bounds it fits in a function's answer.
const (
	historyBatch   = 40
	historyChanges = 20
	historyRuns    = 600
	maxChangeSize  = 32 << 10
	maxAliases     = 10
)

// Ambiguous means that a name or an ID is that of several resources.
type Ambiguous struct {
	Name string
	URNs []string
}

func (e *Ambiguous) Error() string {
	return fmt.Sprintf("%q names %d resources; give one's URN, such as %s", e.Name, len(e.URNs), strings.Join(e.URNs[:min(len(e.URNs), 5)], " or "))
}

// choose returns the resource that has a name, or else an ID, an ARN or a name in the cloud, or nil.
func choose(resources []inventory.Resource, name string) (*inventory.Resource, error) {
	for _, is := range []func(inventory.Resource) bool{
		func(r inventory.Resource) bool { return r.URN == name || r.Name() == name },
		func(r inventory.Resource) bool { return r.ID == name || r.ARN == name || r.CloudName == name },
	} {
		var chosen *inventory.Resource
		var urns []string
		for i, r := range resources {
			if is(r) && !slices.Contains(urns, r.URN) {
				chosen, urns = &resources[i], append(urns, r.URN)
			}
		}
		if len(urns) > 1 {
			return nil, &Ambiguous{name, urns}
		} else if chosen != nil {
			return chosen, nil
		}
	}
	return nil, nil
}

// History lists what the runs before one, or all, have done to a resource or found of it. One that
// has left the stack is known by its name or its URN.
func (r Reader) History(ctx context.Context, stack lifecycle.Stack, name, before string) (history protocol.ResourceHistory, err error) {
	inv, err := r.Inventory(ctx, stack)
	if unlessNone(err) != nil {
		return history, err
	}
	resource, err := choose(inv.Resources, name)
	if err != nil {
		return history, err
	}
	p := r.pastOf(stack.Name, stack.Formerly)
	var urns []string
	changesIn := func(runs []*lifecycle.Run) ([]protocol.ResourceChange, time.Time, error) {
		has := matcher(urns)
		return p.changesIn(ctx, runs, func(c change.Resource) bool {
			return has(c.URN) || (resource == nil && (c.URN == name || c.Name() == name))
		})
	}
	if resource != nil {
		view, err := p.describe(ctx, *resource)
		if err != nil {
			return history, err
		}
		if urns, err = p.urnsOf(ctx, *resource); err != nil {
			return history, err
		}
		history.Resource = &view
	}
	var changes []protocol.ResourceChange
	history.Changes, history.Next = []protocol.ResourceChange{}, before
	for read := 0; read == 0 || (history.Next != "" && read < historyRuns && len(history.Changes) < historyChanges); read += historyBatch {
		var runs []*lifecycle.Run
		if runs, history.Next, err = p.before(ctx, page{history.Next, historyBatch}); err != nil {
			return history, err
		}
		found, expired, err := changesIn(runs)
		for err == nil && addAliases(&urns, found) {
			found, expired, err = changesIn(runs)
		}
		if err != nil {
			return history, err
		}
		if changes = append(changes, found...); !expired.IsZero() {
			history.Expired, history.Next = &expired, ""
		}
		history.Changes = joined(changes)
	}
	return history, nil
}

// urnsOf returns a resource's URN, with those under which it was created and last changed.
// The runs that renamed it may be on another page, or have lost their diffs.
func (p *past) urnsOf(ctx context.Context, r inventory.Resource) ([]string, error) {
	urns := []string{r.URN}
	for _, at := range slices.Compact([]time.Time{r.Created, r.Modified}) {
		err := p.writers(ctx, at, func(run *lifecycle.Run) (bool, error) {
			attempt := writerAt(run, at)
			urn, err := p.urnAfter(ctx, attempt, r)
			urns = append(urns, urn)
			return attempt != "" || timeOf(run).Before(at) || at.IsZero(), err
		})
		if err != nil {
			return nil, err
		}
	}
	return urns, nil
}

// addAliases adds the URNs from which some changes have renamed a resource, and reports whether any is new.
func addAliases(urns *[]string, changes []protocol.ResourceChange) (added bool) {
	for _, c := range changes {
		for _, option := range c.Change.Options {
			var earlier string
			if option.Path == "alias" && json.Unmarshal(option.Old, &earlier) == nil && !slices.Contains(*urns, earlier) && len(*urns) < maxAliases {
				*urns, added = append(*urns, earlier), true
			}
		}
	}
	return added
}

// changesIn reads some runs' diffs. expired is the time of the newest run that has lost its own.
func (p *past) changesIn(ctx context.Context, runs []*lifecycle.Run, is func(change.Resource) bool) (_ []protocol.ResourceChange, expired time.Time, _ error) {
	// The run that follows a crash lists what that had changed too.
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *lifecycle.Run) bool { return diffOf(run) == "" || run.RetriedBy != "" })
	found, lost := make([][]protocol.ResourceChange, len(runs)), make([]bool, len(runs))
	// A few at a time, as a diff can have megabytes.
	err := p.Store.Each(len(runs), func(i int) error {
		diff, err := objects.Diff(ctx, p.Artifacts, diffOf(runs[i]))
		if lost[i] = diff == nil; lost[i] {
			return err
		}
		for _, c := range diff.Resources {
			if is(c) && len(found[i]) < 2 {
				found[i] = append(found[i], entryOf(runs[i], c))
			}
		}
		return nil
	})
	if i := slices.Index(lost, true); i >= 0 {
		expired = timeOf(runs[i])
	}
	return slices.Concat(found...), expired, err
}

func entryOf(run *lifecycle.Run, c change.Resource) protocol.ResourceChange {
	entry, size := protocol.ResourceChange{Deed: deedOf(run), Change: c, Drift: run.Kind().FindsDrift}, 0
	if entry.Drift {
		entry.Checks = 1
	}
	for i, property := range c.Properties {
		if size += len(property.Path) + len(property.Old) + len(property.New); size > maxChangeSize {
			entry.Change.Properties, entry.More = slices.Clone(c.Properties[:i]), len(c.Properties)-i
			break
		}
	}
	return entry
}

// joined orders changes, and makes one of the checks in a row that found the same drift.
func joined(changes []protocol.ResourceChange) []protocol.ResourceChange {
	slices.SortStableFunc(changes, func(a, b protocol.ResourceChange) int { return b.At.Compare(a.At) })
	all := []protocol.ResourceChange{}
	for _, older := range changes {
		if n := len(all); n > 0 && sameDrift(all[n-1], older) {
			newer := &all[n-1]
			if newer.Seen == nil {
				newer.Seen = new(newer.At)
			}
			newer.Deed, newer.Checks = older.Deed, newer.Checks+1
		} else {
			all = append(all, older)
		}
	}
	return all
}

// sameDrift is false for a refresh, which also writes what it finds.
func sameDrift(a, b protocol.ResourceChange) bool {
	return a.Operation == lifecycle.Drift && b.Operation == lifecycle.Drift &&
		a.Change.URN == b.Change.URN && a.Change.Op == b.Change.Op && reflect.DeepEqual(a.Change.Properties, b.Change.Properties)
}

package lifecycle

import (
	"regexp"
	"slices"
)

// Stocktaking says where a stack's inventory is.
type Stocktaking struct {
	// Attempt stored it, of the state with this Digest.
	Attempt string `json:"attempt,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Config names the attempt that stored the config of the deployed revision.
	Config string `json:"config,omitempty"`
	// Stale is true if the state may have been written since.
	Stale bool `json:"stale,omitempty"`
}

// LacksInventory reports whether a stack may have resources, or a config, that its inventory does not show.
func (s Stack) LacksInventory() bool {
	taken := s.Inventory
	if s.Gone || (s.Hold != nil && s.Hold.Renamed) || !s.mayHaveState() {
		return false
	}
	return taken.Attempt == "" || taken.Stale || (s.Deployed != nil && taken.Config == "")
}

func (s Stack) mayHaveState() bool {
	return s.Exists() || s.Inventory.Attempt != "" || (s.Settings.PreviewOnly && s.Desired != nil)
}

// changesResources matches the commands of a session after which the state may hold other resources.
var changesResources = regexp.MustCompile(`^(\.\.\. )?(state|import|refresh)( |$)`)

// outdates reports whether a write of the run may leave its stack's inventory behind.
func (r *Run) outdates() bool {
	return !r.Kind().ByHand || setsOutputs.MatchString(r.Command) || changesResources.MatchString(r.Command)
}

// noteInventory takes the one that an attempt has stored, once its run's outcome is known.
func (s *State) noteInventory(r *Run, a *Attempt, result Result) {
	stack := &s.Stack
	// A preview may have read the state halfway through a write.
	if !result.Inventory || stack.Record().Previews() || (!a.Wrote && stack.Slot != "" && stack.Slot != r.ID) {
		return
	}
	stack.Inventory.Attempt, stack.Inventory.Digest, stack.Inventory.Stale = a.ID, result.Before, false
	if a.Wrote {
		stack.Inventory.Digest = result.After
	}
	if result.Configured && (s.IsDeployed(r.Revision) || (stack.Deployed == nil && stack.Settings.PreviewOnly)) {
		stack.Inventory.Config = a.ID
	}
}

// IsDeployed reports whether a revision is the deployed one. It asks that one's run too,
// since a new edition changes only the stack's own fingerprints.
func (s *State) IsDeployed(revision Revision) bool {
	deployed := s.Stack.Deployed
	return deployed != nil && (deployed.Fingerprint == revision.Fingerprint || s.deployedRevision().Fingerprint == revision.Fingerprint)
}

// Backfill queues a run that takes the stack's inventory, and returns it, unless the stack has one or is about to get one.
func (s *State) Backfill(by string) (*Run, error) {
	coming := func(r *Run) bool {
		return r.Operation == Inventory || (r.Kind().Writes && !r.Kind().ByHand && r.State.Active())
	}
	if !s.Stack.LacksInventory() || slices.ContainsFunc(s.open(), coming) {
		return nil, nil
	}
	return s.Start(Inventory, RunRequest{By: by})
}

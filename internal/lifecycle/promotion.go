package lifecycle

import (
	"fmt"
	"maps"
	"slices"
)

// promotion compares a revision with what has succeeded on the stack that it is promoted from.
type promotion struct {
	*State
	from     string
	source   Stack
	revision Revision
	// excused is true for a promotion from before there were editions, which ends by the
	// rule under which it began.
	excused bool
}

// promotionOf returns nil for a stack that is not promoted. run may be "".
func (s *State) promotionOf(revision Revision, run string) *promotion {
	from := s.Stack.Settings.PromoteFrom
	if from == "" {
		return nil
	}
	if desired := s.Stack.Desired; desired.Fingerprint == revision.Fingerprint {
		// promoteFrom may have been set since the run was queued.
		revision = *desired
	}
	return &promotion{s, from, s.peer(from), revision, revision.Edition == 0 || (run != "" && run == s.Stack.Excused)}
}

// meets reports whether a proof is of the revision's code.
func (p promotion) meets(proof string) bool {
	needed := p.revision.Needs
	if p.excused {
		proof, _ = ParseProof(proof)
		needed, _ = ParseProof(needed)
	}
	return proof == needed
}

// hasCode reports whether the revision differs from what is deployed in its config at most.
// The files are compared by fingerprint, which unlike a proof is kept to the present edition.
func (p promotion) hasCode() bool {
	stack := p.Stack
	code, _ := ParseProof(stack.PeerView().Proven)
	return stack.Deployed != nil && code == p.revision.Code &&
		(p.excused || (!stack.Outdated() && stack.Deployed.Fingerprint.Uses == p.revision.Fingerprint.Uses))
}

func (p promotion) codeTested() bool {
	return slices.ContainsFunc(p.source.Proven, p.meets) || p.hasCode()
}

// sourceRunsIt reports whether the source is deployed with the revision's code.
func (p promotion) sourceRunsIt() bool {
	return p.source.Deployed != nil && p.meets(p.source.PeerView().Proven)
}

// untestedInputs returns the promoted inputs whose values have not succeeded together with the code.
func (p promotion) untestedInputs() (keys []string) {
	promoted := p.Stack.promotedKeys(p.source)
	if len(promoted) == 0 {
		return nil
	}
	var tests []map[string]string
	if p.hasCode() {
		tests = append(tests, p.Stack.Deployed.Values)
	}
	if p.sourceRunsIt() {
		tests = append(tests, p.source.Deployed.Values)
	}
	var proven map[string]string
	if prover := p.proverOf(p.source, p.revision.Needs); prover != nil {
		proven = prover.Revision.Values
	}
	// Without a prover, the source's proof is of the code with no inputs.
	known := slices.ContainsFunc(p.source.Proven, p.meets) && p.source.Provers[p.revision.Needs] != ownInputs
	for _, key := range promoted {
		value, own := p.revision.Values[key], p.Stack.Values[key]
		// A value that was set here before the source had the input stays until the source has one.
		keeps := proven[key] == "" && own.From == "" && own.Value == value
		tested := known && (keeps || proven[key] == value)
		if !tested && !slices.ContainsFunc(tests, func(test map[string]string) bool { return test[key] == value }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// promotionGate holds an up until its code and inputs have succeeded on another stack.
func promotionGate(s *State, r *Run) *Wait {
	if p := s.promotionOf(r.Revision, r.ID); p != nil {
		return p.wait()
	}
	return nil
}

func (p promotion) wait() *Wait {
	what := "the code of " + Named(p.revision.Commit)
	if p.codeTested() {
		keys := p.untestedInputs()
		if len(keys) == 0 {
			return p.regression()
		}
		values := map[string]string{}
		for _, key := range keys {
			values[key] = p.revision.Values[key]
		}
		what += " with " + SpellValues(values)
	}
	wait := &Wait{Gate: GatePromotion, On: p.from, Reason: fmt.Sprintf("%s has not succeeded on %s yet", what, p.from)}
	if failure := p.source.failure(); failure != nil && p.source.Deploying == "" {
		wait.Failed = true
		wait.Reason = fmt.Sprintf("%s has not succeeded on %s, whose run %s ended as %s", what, p.from, failure.Run, failure.State)
	}
	p.passFailureOn(wait, p.source, what+" has not succeeded on")
	return wait
}

// regression holds a revision that has succeeded on the source, while the source shows or may
// be about to show that it no longer would. A change above both stacks can break unchanged code.
func (p promotion) regression() *Wait {
	source, deployed := p.source, p.Stack.Deployed
	wait := &Wait{Gate: GatePromotion, On: p.from}
	newOutputs := deployed != nil && p.Stack.Inputs > deployed.Inputs && !source.Held(Removed)
	failure := source.failure()
	failing := failure != nil && failure.Operation == Up && failure.State.ran()
	switch regressed := failing && p.sourceRunsIt() && failure.Fingerprint == source.Deployed.Fingerprint; {
	case !regressed && !newOutputs:
		return nil
	case source.Deploying != "":
		wait.Reason = fmt.Sprintf("it is promoted from %s, whose run %s goes first", p.from, source.Deploying)
		p.passFailureOn(wait, source, "it is promoted from")
	case failing:
		wait.Failed = true
		wait.Reason = fmt.Sprintf("it is promoted from %s, whose run %s ended as %s; it goes on once that stack deploys", p.from, failure.Run, failure.State)
	case slices.ContainsFunc(slices.Sorted(maps.Keys(source.Seen)), func(name string) bool { return source.Seen[name] != p.peer(name).OutputsDigest }):
		wait.Reason = fmt.Sprintf("it is promoted from %s, which has yet to hear of new outputs", p.from)
	default:
		return nil
	}
	return wait
}

package lifecycle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Proof returns an entry of [Stack.Proven]: a revision's code, with the files that it uses
// under an edition of the stack's [Reads]. One from before there were editions is the code alone.
func Proof(code string, edition int, uses string) string {
	if code == "" || (edition <= 1 && uses == "") {
		return code
	}
	return fmt.Sprintf("%s.%d.%s", code, edition, uses)
}

// ParseProof returns a proof's code and edition. That of code alone is 0.
func ParseProof(proof string) (code string, edition int) {
	code, rest, _ := strings.Cut(proof, ".")
	number, _, _ := strings.Cut(rest, ".")
	edition, _ = strconv.Atoi(number)
	return code, edition
}

// doubted returns the proof of code that has succeeded with files which are not known. It
// belongs to no edition, so a reading that needs it takes it again from the stack's runs.
func doubted(code string) string { return Proof(code, 0, Unknown) }

// doubt withdraws what was proven of a revision, which left out some of what it reads.
func (p *Published) doubt(revision Revision) {
	replacements := map[string][]string{}
	for _, proof := range p.Proven {
		if _, edition := ParseProof(proof); proof == Proof(revision.Code, edition, revision.Fingerprint.Uses) {
			replacements[proof] = []string{doubted(revision.Code)}
		}
	}
	p.reprove(replacements)
}

// Proof returns what deploying the revision proves.
func (r Revision) Proof() string { return Proof(r.Code, r.Edition, r.Fingerprint.Uses) }

// prove notes code that has been deployed, for the stacks that are promoted from this one.
func (s *Stack) prove(revision Revision) {
	if revision.Code == "" || len(revision.Target.Settings.Options.Targets) > 0 {
		return
	}
	// Until it has been rechecked, the proof would hold for any content of a file that was
	// only just found to be read.
	proof := revision.Proof()
	for i, check := range s.Rechecks {
		if check.Commit == revision.Commit && check.Fingerprint == revision.Fingerprint {
			s.Rechecks[i].Code, proof = revision.Code, doubted(revision.Code)
		}
	}
	s.addProof(proof)
}

func (p *Published) addProof(proof string) {
	p.Proven = append(slices.DeleteFunc(p.Proven, func(other string) bool { return other == proof }), proof)
	p.Proven = p.Proven[max(0, len(p.Proven)-maxProven):]
}

// reprove replaces proofs of earlier editions, each in its place.
func (p *Published) reprove(replacements map[string][]string) {
	if len(replacements) == 0 {
		return
	}
	var proven []string
	for _, proof := range p.Proven {
		next, replaced := replacements[proof]
		if !replaced {
			next = []string{proof}
		}
		proven = append(slices.DeleteFunc(proven, func(other string) bool { return slices.Contains(next, other) }), next...)
	}
	p.Proven = proven[max(0, len(proven)-maxProven):]
}

// hasCode reports whether a revision differs from what is deployed in its config at most.
// The files are compared by fingerprint, which unlike a proof is kept to the present edition.
func (s Stack) hasCode(revision Revision, excused bool) bool {
	code, _ := ParseProof(s.PeerView().Proven)
	return s.Deployed != nil && code == revision.Code &&
		(excused || (!s.Outdated() && s.Deployed.Fingerprint.Uses == revision.Fingerprint.Uses))
}

// promotionGate holds an up until its code has succeeded on another stack.
func promotionGate(s *State, r *Run) *Wait {
	from, revision := s.Stack.Settings.PromoteFrom, r.Revision
	if from == "" {
		return nil
	}
	if desired := s.Stack.Desired; desired.Fingerprint == revision.Fingerprint {
		// promoteFrom may have been set since the run was queued.
		revision = *desired
	}
	// A promotion from before there were editions ends by the rule under which it began.
	excused := revision.Edition == 0 || r.ID == s.Stack.Excused
	meets := func(proof, needed string) bool {
		if excused {
			proof, _ = ParseProof(proof)
			needed, _ = ParseProof(needed)
		}
		return proof == needed
	}
	source := s.peer(from)
	proven := slices.ContainsFunc(source.Proven, func(proof string) bool { return meets(proof, revision.Needs) })
	if proven || s.Stack.hasCode(revision, excused) {
		return nil
	}
	wait := &Wait{Gate: GatePromotion, On: from, Reason: fmt.Sprintf("the code of commit %s has not succeeded on %s yet", Short(revision.Commit), from)}
	if failure := source.failure(); failure != nil && source.Deploying == "" {
		wait.Failed = true
		wait.Reason = fmt.Sprintf("the code of commit %s has not succeeded on %s, whose run %s ended as %s", Short(revision.Commit), from, failure.Run, failure.State)
	}
	return wait
}

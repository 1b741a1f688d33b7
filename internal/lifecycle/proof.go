package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/selection"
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
// They take the inputs of prover, unless that is "".
func (s *Stack) prove(revision Revision, prover string) {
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
	if prover > ownInputs {
		// It is the last to have deployed the code, even if its ID is not the highest.
		delete(s.Provers, proof)
	}
	s.addProof(proof, prover)
}

// proveDesired notes the desired revision's code and inputs if they are what is deployed.
// A hotfix or a rollback may have deployed them before they were desired.
func (s *Stack) proveDesired() {
	if s.Deployed != nil && s.Deployed.Fingerprint == s.Desired.Fingerprint {
		s.prove(*s.Desired, s.Deployed.Run)
	}
}

// ownInputs stands in [Published.Provers] for a run that had inputs which are not to be
// promoted. It sorts before every ID.
const ownInputs = "-"

// prover returns the run's ID if its inputs are to be promoted. A rollback or a hotfix is
// for its own stack alone, and must not move the stacks after it.
func (r *Run) prover(desired selection.Fingerprint) string {
	switch {
	case !r.Kind().Apart() || r.Revision.Fingerprint == desired:
		return r.ID
	case len(r.Revision.Values) > 0:
		return ownInputs
	default:
		return ""
	}
}

// proverOf returns the run whose inputs go with one of another stack's proofs, or nil.
func (s *State) proverOf(source Stack, proof string) *Run {
	if source.Provers[proof] == ownInputs {
		return nil
	}
	return s.anyRun(source.Provers[proof])
}

func (p *Published) addProof(proof, prover string) {
	p.credit(proof, prover)
	p.keep(append(slices.DeleteFunc(p.Proven, func(other string) bool { return other == proof }), proof))
}

// credit notes a run that deployed a proof's code, unless a later one has.
func (p *Published) credit(proof, prover string) {
	if prover > p.Provers[proof] {
		if p.Provers == nil {
			p.Provers = map[string]string{}
		}
		p.Provers[proof] = prover
	}
}

// keep makes the last of some proofs the stack's.
func (p *Published) keep(proven []string) {
	p.Proven = proven[max(0, len(proven)-maxProven):]
	maps.DeleteFunc(p.Provers, func(proof, _ string) bool { return !slices.Contains(p.Proven, proof) })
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
		for _, successor := range next {
			p.credit(successor, p.Provers[proof])
		}
		proven = append(slices.DeleteFunc(proven, func(other string) bool { return slices.Contains(next, other) }), next...)
	}
	p.keep(proven)
}

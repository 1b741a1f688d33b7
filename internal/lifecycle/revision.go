package lifecycle

import (
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// Revision is one version of a stack: a commit and the settings that go with it.
type Revision struct {
	selection.Head
	Target      selection.Target      `json:"target"`
	Fingerprint selection.Fingerprint `json:"fingerprint"`
	// Code identifies the stack's files without its config, and Needs is the [Proof]
	// that the stack which it is promoted from would earn with the same commit.
	Code  string `json:"code,omitempty"`
	Needs string `json:"needs,omitempty"`
	// Edition is that of the stack's [Reads] under which Fingerprint.Uses was taken at this
	// commit. It is 0 for a revision from before there were any.
	Edition int `json:"edition,omitempty"`
	// Derived are the patterns that follow from the commit's manifests. Underived is true if
	// those were too many to be read in full.
	Derived   []string `json:"derived,omitempty"`
	Underived bool     `json:"underived,omitempty"`
	// Learned is set for a pull request's code, to what the stack that it stands for has learned.
	Learned []selection.Path `json:"learned,omitempty"`
	// Values are those of the stack's inputs, which the runner lays over the config.
	Values map[string]string `json:"values,omitempty"`
	// Merge is set for a pull request's code.
	Merge *Merge `json:"merge,omitempty"`
	// Info is what the commit says: as Git has it, until a runner has reported it with the stack's secrets masked.
	Info CommitInfo `json:"info,omitzero"`
}

// With returns the revision with other values for its inputs.
func (r Revision) With(values map[string]string) Revision {
	r.Values, r.Fingerprint.Values = values, selection.DigestInputs(values)
	return r
}

// SameAs reports whether the revisions of two past runs deploy the same, even if the
// stack learned of more paths between them.
func (r Revision) SameAs(other Revision) bool {
	if r.Commit == other.Commit {
		r.Fingerprint.Uses = other.Fingerprint.Uses
	}
	return r.Fingerprint == other.Fingerprint
}

// Use returns the revision's request to run under its profile.
func (r Revision) Use(repository string) config.Use {
	use := config.Use{
		Repository: repository, Project: r.Target.Project, Stack: r.Target.Settings,
		At: r.At, OnDefaultBranch: r.OnDefaultBranch,
	}
	if r.Merge != nil {
		use.Unmerged = r.Merge.Way
	}
	return use
}

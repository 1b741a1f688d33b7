package job

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
)

// checkPolicy adds neverDelete's findings to a preview's, and returns the error of
// the first that is mandatory.
func (r *runner) checkPolicy() error {
	diff := &r.report.Diff
	var tests []func(string) bool
	for _, pattern := range r.job.Policy.NeverDelete {
		tests = append(tests, config.Wildcard(pattern))
	}
	for _, resource := range diff.Destructive() {
		if i := slices.IndexFunc(tests, func(matches func(string) bool) bool {
			return matches(resource.Type) || matches(resource.Unmasked().URN)
		}); i >= 0 {
			fate := string(resource.Op) + "d"
			if resource.Op == change.Delete && resource.Retained {
				fate = "dropped from the state"
			}
			diff.Findings = append(diff.Findings, change.Finding{Policy: "neverDelete", Mandatory: true, URN: resource.URN,
				Message: r.redactor.String(fmt.Sprintf("it would be %s, and matches %s", fate, r.job.Policy.NeverDelete[i]))})
		}
	}
	switch finding, found := mandatory(diff.Findings); {
	case !found:
		return nil
	case r.applied.begun:
		return stopped("a policy stopped the run before any further change: %s", finding.Line())
	default:
		return stopped("a policy stopped the run before any change: %s", finding.Line())
	}
}

func mandatory(findings []change.Finding) (change.Finding, bool) {
	if i := slices.IndexFunc(findings, func(f change.Finding) bool { return f.Mandatory }); i >= 0 {
		return findings[i], true
	}
	return change.Finding{}, false
}

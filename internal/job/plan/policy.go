package plan

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
)

// checkPolicy adds neverDelete's findings to a preview's, and returns the error of
// the first that is mandatory.
func (p *Planner) checkPolicy(diff *change.Diff) error {
	var tests []func(string) bool
	for _, pattern := range p.Job.Policy.NeverDelete {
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
				Message: p.Redactor.String(fmt.Sprintf("it would be %s, and matches %s", fate, p.Job.Policy.NeverDelete[i]))})
		}
	}
	switch finding, found := diff.Mandatory(); {
	case !found:
		return nil
	case p.Found.Applied != nil:
		return attempt.Stopped("a policy stopped the run before any further change: %s", finding.Line())
	default:
		return attempt.Stopped("a policy stopped the run before any change: %s", finding.Line())
	}
}

package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestWhichPlansNeedApproval(t *testing.T) {
	of := func(resources ...change.Resource) change.Diff { return change.Diff{Resources: resources} }
	update, remove := of(change.Resource{Op: change.Update}), of(change.Resource{Op: change.Delete})
	option := func(old string) change.Diff {
		return of(change.Resource{Op: change.Options, Options: []change.Property{{Path: "protect", Old: []byte(old)}}})
	}
	destructive, always := config.Approval{When: config.Destructive}, config.Approval{When: config.Always}
	for i, c := range []struct {
		rule             config.Approval
		foreign, outside bool
		diff             change.Diff
		want             string
	}{
		{diff: remove},
		{foreign: true, diff: of()},
		{foreign: true, diff: update, want: "the stack was deployed by something else, and this first run would change it"},
		{outside: true, diff: update},
		{outside: true, diff: remove, want: "the state was changed outside stackrun, and this plan deletes or replaces 1 resource that may have been moved or imported into it"},
		{rule: destructive, diff: update},
		{rule: destructive, diff: option("false")},
		{rule: destructive, diff: option("true"), want: "it takes protect or retainOnDelete off 1 resource"},
		{rule: destructive, diff: remove, want: "it deletes or replaces 1 resource"},
		{rule: always, diff: of()},
		{rule: always, diff: option("false"), want: "every deploy of the stack needs approval"},
		{rule: config.Approval{When: config.Always, AskEmpty: true}, diff: of(), want: "every deploy of the stack needs approval"},
	} {
		assert.Equal(t, c.want, approvalReason(protocol.Consent{Rule: c.rule}, c.foreign, c.outside, c.diff), i)
	}
}

func TestAnApprovalCoversOnlyItsOwnChangesAndOptions(t *testing.T) {
	digest := func(letter string) string { return strings.Repeat(letter, digestLength) }
	planned := planID{digest("a"), digest("b"), digest("c")}
	for approved, want := range map[string]bool{
		planned.String():                        true,
		digest("x") + digest("b") + digest("c"): true,
		digest("a") + digest("c"):               true,
		digest("a") + digest("x") + digest("c"): false,
		digest("a") + digest("b") + digest("x"): false,
		"":                                      false,
	} {
		assert.Equal(t, want, parsePlanID(approved).covers(planned), approved)
	}
}

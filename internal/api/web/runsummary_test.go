package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestASummaryClaimsOnlyWhatIsKnown(t *testing.T) {
	for _, c := range []struct {
		state         lifecycle.RunState
		phases        string
		wrote         bool
		retry, wanted string
	}{
		{lifecycle.Failed, "checkout plan finish", false, "", "Failed while planning. Nothing was changed."},
		{lifecycle.Failed, "plan apply finish", true, "", "Failed while applying. Done by then: 2 create."},
		{lifecycle.Failed, "plan apply hooks finish", true, "", "Failed while running a hook. Done by then: 2 create."},
		{lifecycle.Failed, "apply finish queued plan finish", true, "", "Failed while planning. An earlier attempt may have changed things"},
		{lifecycle.AwaitingApproval, "apply finish queued plan finish approval", true, "", "An earlier attempt may have changed things"},
		{lifecycle.Crashed, "apply", true, "next", "Crashed while applying. stackrun has queued another run"},
		{lifecycle.Crashed, "apply", true, "", "It is not tried again by itself"},
	} {
		run := protocol.RunDetail{Run: protocol.Run{State: c.state, Changes: change.Counts{Create: 2}}, Wrote: c.wrote, RetriedBy: c.retry}
		for phase := range strings.FieldsSeq(c.phases) {
			run.Phases = append(run.Phases, protocol.Timing{Phase: lifecycle.Phase(phase)})
		}
		v := summaryOf(run)
		require.Contains(t, v.headline+". "+v.advice, c.wanted)
	}
}

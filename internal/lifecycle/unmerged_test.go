package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestARequestsCodeWaitsForNobodyAndLeavesNothing(t *testing.T) {
	var r Revision
	r.Target.Settings = config.Stack{
		Approval: config.Approval{When: config.Always}, DependsOn: []string{"base/dev"}, PromoteFrom: "app/qa", TTL: time.Minute,
		Schedules: []config.Schedule{{Operation: "destroy"}}, DestroyOnRemove: true, Options: config.Options{Targets: []string{"**::web"}},
	}
	require.Equal(t, config.Stack{Options: r.Target.Settings.Options}, r.ForRequest(Merge{Way: config.Previewed}).Target.Settings)
	require.Equal(t, config.Stack{Create: new(true), TTL: config.DefaultReviewTTL}, r.ForRequest(Merge{Way: config.Reviewed}).Target.Settings)
	require.Nil(t, r.Merge)
}

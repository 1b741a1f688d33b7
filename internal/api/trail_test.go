package api

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestOnlyACheckOfMergedCodeIsLentTheRoleThatReadsCloudTrail(t *testing.T) {
	records, _ := serve(t)
	id, profile := addStack(t, records, "app/dev"), config.NewProfile("")
	installation := &config.Installation{Repositories: []config.Repository{{Name: "a/b"}}, Profiles: map[string]config.Profile{"": profile}}
	service := runners.Service{Store: records, Installation: installation, Trail: runners.TrailRole{
		ARN: "arn:aws:iam::111111111111:role/stackrun/trail",
		Assume: func(_ context.Context, role, _ string) (protocol.AWSKeys, error) {
			return protocol.AWSKeys{Role: role}, nil
		},
	}}
	ask := func(operation lifecycle.Operation, pull string) (protocol.TrailTerms, error) {
		_, err := records.UpdateStack(t.Context(), "app/dev", func(s *lifecycle.State) error {
			s.Run(id).Operation, s.Run(id).Pull = operation, pull
			return nil
		})
		require.NoError(t, err)
		return service.TrailTerms(t.Context(), runners.Caller{Attempt: lifecycle.Attempt{ID: lifecycle.AttemptID(id, 1)}})
	}
	for operation, pull := range map[lifecycle.Operation]string{lifecycle.Preview: "", lifecycle.Up: "", lifecycle.Drift: "7"} {
		_, err := ask(operation, pull)
		require.ErrorContains(t, err, "only a drift check or a refresh of merged code", operation)
	}
	terms, err := ask(lifecycle.Drift, "")
	require.NoError(t, err)
	require.Equal(t, service.Trail.ARN, terms.Borrowed[0].Role)

	profile.Task.Allow, profile.Task.AWSProfiles = []string{}, map[string]config.AWSProfile{"a": {Trail: "theirs"}, "b": {}}
	installation.Profiles[""] = profile
	terms, err = ask(lifecycle.Drift, "")
	require.NoError(t, err)
	require.Equal(t, []protocol.AWSKeys{{Role: "theirs"}}, terms.Borrowed, "the profile has nothing in the installation's account")
}

package ecs

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/launch"
)

// answering returns a launcher whose ECS gives one answer, and the last request that it got.
func answering(t *testing.T, status int, answer string) (*Launcher, *string) {
	var request string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request = string(body)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return &Launcher{
		Client:  ecs.New(ecs.Options{BaseEndpoint: &server.URL, Region: "us-east-1", Retryer: aws.NopRetryer{}}),
		Cluster: "cluster",
		Placement: func(context.Context, string) (launch.Placement, error) {
			return launch.Placement{Subnets: []string{"subnet"}}, nil
		},
	}, &request
}

func TestWhatEachAnswerToRunTaskMeans(t *testing.T) {
	for _, c := range []struct {
		status       int
		answer, want string
	}{
		{200, `{"tasks": [{"taskArn": "started"}]}`, "started"},
		{400, `{"__type": "ConflictException", "resourceIds": ["adopted"]}`, "adopted"},
		{200, `{"failures": [{"reason": "You’ve reached the limit on the number of vCPUs you can run concurrently"}]}`, "wait"},
		{400, `{"__type": "InvalidParameterException", "message": "You've reached the limit on the number of tasks you can run concurrently"}`, "wait"},
		{400, `{"__type": "ThrottlingException"}`, "wait"},
		{200, `{"failures": [{"reason": "ATTRIBUTE"}]}`, "refused"},
		{400, `{"__type": "AccessDeniedException"}`, "refused"},
		{400, `{"__type": "ClusterNotFoundException"}`, "refused"},
		{500, `{"__type": "ServerException"}`, "uncertain"},
		{200, `{}`, "uncertain"},
	} {
		l, _ := answering(t, c.status, c.answer)
		got, err := l.Start(t.Context(), launch.Task{Attempt: "a-1"})
		if refused, ok := errors.AsType[*launch.Refused](err); ok {
			got = map[bool]string{true: "wait", false: "refused"}[refused.Capacity]
		} else if err != nil {
			got = "uncertain"
		}
		require.Equal(t, c.want, got, c.answer)
	}
}

func TestOnlyAStoppedTaskIsProof(t *testing.T) {
	for answer, want := range map[string]launch.Status{
		`{"tasks": [{"lastStatus": "DEPROVISIONING", "desiredStatus": "STOPPED"}]}`:                  {Phase: launch.Alive},
		`{"failures": [{"reason": "MISSING"}]}`:                                                      {Phase: launch.Missing},
		`{"tasks": [{"lastStatus": "STOPPED", "stoppedReason": "Cannot pull", "containers": [{}]}]}`: {Phase: launch.Stopped, Reason: "Cannot pull"},
		`{"tasks": [{"lastStatus": "STOPPED", "stoppedReason": "Exited", "containers": [{"exitCode": 137, "reason": "OutOfMemoryError"}]}]}`: {
			Phase: launch.Stopped, Reason: "Exited; OutOfMemoryError; exit code 137",
		},
	} {
		l, request := answering(t, 200, answer)
		got, err := l.Describe(t.Context(), "task")
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.NoError(t, l.Stop(t.Context(), "task", "why"))
		require.JSONEq(t, `{"cluster": "cluster", "task": "task", "reason": "why"}`, *request)
	}
}

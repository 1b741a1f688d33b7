package ecs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/stackrun/stackrun/internal/launch"
)

// StoppedTask is a task that an event says has stopped.
type StoppedTask struct {
	Attempt, ID, Reason string
}

// ParseStateChange reads the detail of an "ECS Task State Change" event. It
// reports false for a task that has not stopped. STOPPED is a task's last state,
// so the events' order does not matter.
func ParseStateChange(detail json.RawMessage) (StoppedTask, bool, error) {
	// The SDK's own type does not fit: the event writes some fields differently.
	var event struct {
		TaskARN       string `json:"taskArn"`
		StartedBy     string `json:"startedBy"`
		LastStatus    string `json:"lastStatus"`
		StoppedReason string `json:"stoppedReason"`
		Containers    []struct {
			ExitCode *int32  `json:"exitCode"`
			Reason   *string `json:"reason"`
		} `json:"containers"`
	}
	if err := json.Unmarshal(detail, &event); err != nil {
		return StoppedTask{}, false, fmt.Errorf("reading a task's state change: %w", err)
	}
	task := types.Task{LastStatus: &event.LastStatus, StoppedReason: &event.StoppedReason}
	for _, c := range event.Containers {
		task.Containers = append(task.Containers, types.Container{ExitCode: c.ExitCode, Reason: c.Reason})
	}
	s := status(task)
	return StoppedTask{event.StartedBy, event.TaskARN, s.Reason}, s.Phase == launch.Stopped && event.StartedBy != "", nil
}

func status(task types.Task) launch.Status {
	if last := aws.ToString(task.LastStatus); last != "STOPPED" && last != "DELETED" {
		return launch.Status{Phase: launch.Alive}
	}
	reasons := []string{cmp.Or(aws.ToString(task.StoppedReason), "ECS gave no reason")}
	for _, container := range task.Containers {
		if reason := aws.ToString(container.Reason); reason != "" && !strings.Contains(reasons[0], reason) {
			reasons = append(reasons, reason)
		}
		// A container that never started has no exit code, which is not 0.
		if container.ExitCode != nil {
			reasons = append(reasons, fmt.Sprintf("exit code %d", *container.ExitCode))
		}
	}
	return launch.Status{Phase: launch.Stopped, Reason: strings.Join(reasons, "; ")}
}

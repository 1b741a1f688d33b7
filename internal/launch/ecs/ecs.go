// Package ecs is the launcher on AWS: it runs each attempt as a task on Fargate, and reads
// the event that ECS sends when one stops. It touches no record, and leaves it to the
// caller to try a refused start again.
package ecs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"

	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Launcher is a [launch.Launcher].
type Launcher struct {
	Client  *ecs.Client
	Cluster string
	// APIURL is where runners claim their attempts.
	APIURL    string
	Placement func(ctx context.Context, profile string) (launch.Placement, error)
}

// ECS reports a lack of capacity only in free text.
var capacity = regexp.MustCompile(`(?i)capacity is unavailable|limit on the number of|vCPU limit|rate exceeded|^RESOURCE:`)

// Start implements [launch.Launcher]. The request depends on nothing but the
// attempt, so that ECS recognises a repeat by its client token.
func (l *Launcher) Start(ctx context.Context, task launch.Task) (string, error) {
	placement, err := l.Placement(ctx, task.Profile)
	if err != nil {
		return "", err
	}
	publicIP := types.AssignPublicIpDisabled
	if placement.PublicIP {
		publicIP = types.AssignPublicIpEnabled
	}
	out, err := l.Client.RunTask(ctx, &ecs.RunTaskInput{
		Cluster:        &l.Cluster,
		TaskDefinition: &placement.TaskDefinition,
		LaunchType:     types.LaunchTypeFargate,
		Count:          new(int32(1)),
		ClientToken:    &task.Attempt,
		PropagateTags:  types.PropagateTagsTaskDefinition,
		StartedBy:      &task.Attempt,
		NetworkConfiguration: &types.NetworkConfiguration{AwsvpcConfiguration: &types.AwsVpcConfiguration{
			Subnets: placement.Subnets, SecurityGroups: placement.SecurityGroups, AssignPublicIp: publicIP,
		}},
		Overrides: &types.TaskOverride{
			// Given to the task directly: a role assumed from another lasts an hour at most.
			TaskRoleArn: new(placement.Role(task.Writes)),
			ContainerOverrides: []types.ContainerOverride{{Name: new(launch.Container), Environment: []types.KeyValuePair{
				{Name: new(protocol.EnvURL), Value: &l.APIURL},
				{Name: new(protocol.EnvAttempt), Value: &task.Attempt},
				{Name: new(protocol.EnvClaimCode), Value: &task.Code},
			}}},
		},
	})
	switch {
	case err != nil:
		return startError(err)
	case len(out.Tasks) > 0:
		return aws.ToString(out.Tasks[0].TaskArn), nil
	case len(out.Failures) > 0:
		reason := strings.TrimSpace(aws.ToString(out.Failures[0].Reason) + " " + aws.ToString(out.Failures[0].Detail))
		return "", &launch.Refused{Reason: "ECS: " + reason, Capacity: capacity.MatchString(reason)}
	default:
		return "", errors.New("ECS answered with neither a task nor a failure")
	}
}

func startError(err error) (string, error) {
	// The token was used with other parameters, as after a deployment. The task
	// that it started is this attempt's.
	if conflict, ok := errors.AsType[*types.ConflictException](err); ok && len(conflict.ResourceIds) > 0 {
		return conflict.ResourceIds[0], nil
	}
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return "", err
	}
	busy := strings.Contains(api.ErrorCode(), "Throttl") || capacity.MatchString(api.ErrorMessage())
	if busy || api.ErrorFault() == smithy.FaultClient || api.ErrorCode() == "AccessDeniedException" {
		return "", &launch.Refused{Reason: fmt.Sprintf("ECS: %s: %s", api.ErrorCode(), api.ErrorMessage()), Capacity: busy}
	}
	return "", err
}

// Describe implements [launch.Launcher].
func (l *Launcher) Describe(ctx context.Context, id string) (launch.Status, error) {
	out, err := l.Client.DescribeTasks(ctx, &ecs.DescribeTasksInput{Cluster: &l.Cluster, Tasks: []string{id}})
	switch {
	case err != nil:
		return launch.Status{}, fmt.Errorf("describing task %s: %w", id, err)
	case len(out.Tasks) > 0:
		return status(out.Tasks[0]), nil
	case len(out.Failures) > 0 && aws.ToString(out.Failures[0].Reason) != "MISSING":
		return launch.Status{}, fmt.Errorf("describing task %s: %s", id, aws.ToString(out.Failures[0].Reason))
	default:
		return launch.Status{Phase: launch.Missing}, nil
	}
}

// Stop implements [launch.Launcher].
func (l *Launcher) Stop(ctx context.Context, id, reason string) error {
	if _, err := l.Client.StopTask(ctx, &ecs.StopTaskInput{Cluster: &l.Cluster, Task: &id, Reason: &reason}); err != nil {
		return fmt.Errorf("stopping task %s: %w", id, err)
	}
	return nil
}

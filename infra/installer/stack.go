package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/smithy-go"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/protocol"
)

// stack is what the installation's CloudFormation stack is like today.
type stack struct {
	outputs map[string]string
	// role is the ARN of the role that CloudFormation remembers for it, if any.
	role string
	// hasNetwork is set if it made subnets, and zones lists those that it chose by ID.
	hasNetwork bool
	zones      []string
	// hasFunctionURLs is unset where API Gateway takes their place.
	hasFunctionURLs bool
	// withoutServices lists the task definitions of a release that granted no services by default.
	withoutServices []string
}

// findStack returns nil if the installation is not deployed. It fails if the name is
// taken by a stack that deploying would overwrite, or removing would delete.
func (i *Installer) findStack(ctx context.Context) (*stack, error) {
	client := cloudformation.NewFromConfig(i.Account.AWS)
	out, err := client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: new(i.name())})
	if api, ok := errors.AsType[smithy.APIError](err); ok && strings.Contains(api.ErrorMessage(), "does not exist") {
		return nil, i.checkUndeployed(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("looking for the CloudFormation stack %s: %w", i.name(), err)
	}
	// A change set that was never executed leaves a stack with nothing in it.
	if len(out.Stacks) == 0 || out.Stacks[0].StackStatus == types.StackStatusReviewInProgress {
		return nil, i.checkUndeployed(ctx)
	}
	s := &stack{outputs: map[string]string{}, role: aws.ToString(out.Stacks[0].RoleARN)}
	for _, output := range out.Stacks[0].Outputs {
		s.outputs[aws.ToString(output.OutputKey)] = aws.ToString(output.OutputValue)
	}
	template, err := client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: new(i.name())})
	if err == nil {
		err = s.read(aws.ToString(template.TemplateBody))
	}
	if errors.Is(err, errForeign) {
		return nil, fmt.Errorf("the CloudFormation stack %s in %s %w, which leaves it alone; set another name in %s", i.name(), i.region(), err, i.Release.File)
	} else if err != nil {
		return nil, fmt.Errorf("reading the template of the CloudFormation stack %s: %w", i.name(), err)
	}
	return s, nil
}

// checkUndeployed fails if another stack holds an installation of this name, and so uses its images.
func (i *Installer) checkUndeployed(ctx context.Context) error {
	_, err := i.Account.Find(ctx, i.name())
	if err == nil {
		return fmt.Errorf("installation %s belongs to a CloudFormation stack of another name; use the CDK app that made it, or set another name in %s",
			i.name(), i.Release.File)
	} else if errors.Is(err, account.ErrNoInstallation) {
		return nil
	}
	return err
}

var errForeign = errors.New("was not made by stackrun-install")

// read takes YAML as well as JSON, as the CDK's CLI sends either.
func (s *stack) read(body string) error {
	var template struct {
		Description string `yaml:"Description"`
		Resources   map[string]struct {
			Type       string `yaml:"Type"`
			Properties struct {
				Zone   string `yaml:"AvailabilityZoneId"`
				Family string `yaml:"Family"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	err := yaml.Unmarshal([]byte(body), &template)
	if template.Description != release.Description {
		return errForeign
	} else if err != nil {
		return err
	}
	for _, resource := range template.Resources {
		s.hasNetwork = s.hasNetwork || resource.Type == "AWS::EC2::Subnet"
		s.hasFunctionURLs = s.hasFunctionURLs || resource.Type == functionURLType
		if zone := resource.Properties.Zone; zone != "" {
			s.zones = append(s.zones, zone)
		}
		if family := resource.Properties.Family; family != "" && !strings.Contains(body, protocol.EnvAllow) {
			s.withoutServices = append(s.withoutServices, family)
		}
	}
	slices.Sort(s.zones)
	return nil
}

// checkIdle fails while the installation has tasks, which a change would cut off.
func (i *Installer) checkIdle(ctx context.Context) error {
	out, err := ecs.NewFromConfig(i.Account.AWS).ListTasks(ctx, &ecs.ListTasksInput{Cluster: new(i.name())})
	if _, missing := errors.AsType[*ecstypes.ClusterNotFoundException](err); missing {
		return nil
	} else if err != nil {
		return fmt.Errorf("its tasks cannot be listed: %w", err)
	}
	if len(out.TaskArns) > 0 {
		return errors.New("tasks are running, and would be cut off")
	}
	return nil
}

const waitForTasks = "Hold new deploys with `stackrun freeze '**'`, wait until runs and warm runners have ended, and try again."

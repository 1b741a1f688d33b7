package infra

import (
	"fmt"
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/launch"
)

func (b *builder) addTasks() error {
	b.cluster = awsecs.NewCfnCluster(b.Construct, new("Cluster"), &awsecs.CfnClusterProps{ClusterName: &b.in.Name})
	suppress(b.cluster, "ECS4", "Container Insights is billed by the metric even while nothing runs, and each run keeps its own timeline.")

	logs := b.addLogGroup("RunnerLogs", "runners")
	b.execution = b.addRole(b.Construct, "ExecutionRole", taskPrincipal(),
		allow("ecr:GetAuthorizationToken", "*"),
		allow("ecr:BatchCheckLayerAvailability ecr:BatchGetImage ecr:GetDownloadUrlForLayer", b.imageRepositoryARN()),
		allow("logs:CreateLogStream logs:PutLogEvents", *logs.LogGroupArn()))
	suppress(b.execution, "IAM5", "ecr:GetAuthorizationToken takes no resource, and the log streams' names are made up by ECS.")

	guard, err := b.addGuard()
	if err != nil {
		return err
	}
	for _, profile := range b.profiles() {
		scope := constructs.NewConstruct(b.Construct, new("Profile-"+profile.Name))
		if err := b.addTaskRoles(scope, profile, guard); err != nil {
			return err
		}
		if err := b.addTaskDefinition(scope, profile, logs); err != nil {
			return err
		}
	}
	return nil
}

// taskPrincipal lets ECS assume a role for this account's tasks. It cannot be
// narrowed to one cluster.
func taskPrincipal() awsiam.IPrincipal {
	principal := awsiam.NewServicePrincipal(new("ecs-tasks.amazonaws.com"), nil)
	return principal.WithConditions(&map[string]any{"StringEquals": map[string]string{"aws:SourceAccount": account()}})
}

// addRole adds a role under the installation's own path, which no task role may touch.
func (b *builder) addRole(scope constructs.Construct, id string, principal awsiam.IPrincipal, statements ...statement) awsiam.Role {
	role := awsiam.NewRole(scope, &id, &awsiam.RoleProps{AssumedBy: principal, Path: new("/" + b.in.Name + "/"), PermissionsBoundary: b.companyBoundary})
	for _, s := range *build(statements...) {
		role.AddToPrincipalPolicy(s)
	}
	return role
}

func (b *builder) imageRepositoryARN() string {
	return arn("ecr", "repository/"+b.release.Repository())
}

func (b *builder) addTaskDefinition(scope constructs.Construct, profile config.Profile, logs awslogs.LogGroup) error {
	task := profile.Task
	tag, err := b.release.Tag(profile.Name)
	if err != nil {
		return err
	}
	placement := launch.Placement{
		PreviewRole: *b.PreviewRoles[profile.Name].RoleArn(), ApplyRole: *b.ApplyRoles[profile.Name].RoleArn(),
		Subnets: task.Subnets, SecurityGroups: task.SecurityGroups, PublicIP: task.PublicIP, CPU: task.CPU,
		Image: fmt.Sprintf("%s.dkr.ecr.%s.%s/%s:%s", account(), region(), *awscdk.Aws_URL_SUFFIX(), b.release.Repository(), tag),
	}
	if len(task.Subnets) == 0 {
		b.usePublicNetwork(&placement)
	}
	props := &awsecs.CfnTaskDefinitionProps{
		Family: new(b.name(profile.Name)), RequiresCompatibilities: jsii.Strings("FARGATE"), NetworkMode: new("awsvpc"),
		Cpu: new(strconv.Itoa(task.CPU)), Memory: new(strconv.Itoa(task.Memory)),
		RuntimePlatform: &awsecs.CfnTaskDefinition_RuntimePlatformProperty{
			OperatingSystemFamily: new("LINUX"), CpuArchitecture: new(map[string]string{"arm64": "ARM64", "amd64": "X86_64"}[task.Architecture]),
		},
		// Each launch names its role. One that did not would get the weaker.
		TaskRoleArn: &placement.PreviewRole, ExecutionRoleArn: b.execution.RoleArn(),
		ContainerDefinitions: []*awsecs.CfnTaskDefinition_ContainerDefinitionProperty{{
			Name: new(launch.Container), Image: &placement.Image, Essential: new(true), Environment: b.roleVariables(profile),
			// The most that Fargate allows, for Pulumi to finish what is in flight.
			StopTimeout: jsii.Number(120),
			// Reaps the orphans of Pulumi's plugins, and passes signals on.
			LinuxParameters: &awsecs.CfnTaskDefinition_LinuxParametersProperty{InitProcessEnabled: new(true)},
			LogConfiguration: &awsecs.CfnTaskDefinition_LogConfigurationProperty{LogDriver: new("awslogs"), Options: map[string]*string{
				"awslogs-group": logs.LogGroupName(), "awslogs-region": new(region()), "awslogs-stream-prefix": &profile.Name,
			}},
		}},
	}
	// Fargate refuses to be asked for the 20 GiB that it gives anyway.
	if task.Disk > 20 {
		props.EphemeralStorage = &awsecs.CfnTaskDefinition_EphemeralStorageProperty{SizeInGiB: jsii.Number(task.Disk)}
	}
	placement.TaskDefinition = *awsecs.NewCfnTaskDefinition(scope, new("Task"), props).Ref()
	suppress(scope, "ECS2", "The variables hold an IAM path, the ARN of a policy and the names of services. None is a secret.")
	addParameter(scope, "Placement", b.in.PlacementParameter(profile.Name), placement)
	return nil
}

package account

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	ecrtypes "github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	ecstypes "github.com/aws/aws-sdk-go-v2/service/ecs/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	// vCPUQuota is the code of "Fargate On-Demand vCPU resource count".
	vCPUQuota = "L-3032A538"
	// concurrencyQuota is the code of Lambda's "Concurrent executions".
	concurrencyQuota = "L-B99A9384"
)

// Check looks at the parts of an installation that its functions have no right to see.
func (a *Account) Check(ctx context.Context, name string, deployment protocol.Deployment) []protocol.Finding {
	findings := []protocol.Finding{a.checkVersioning(ctx, deployment)}
	folder := path.Dir((&config.Installation{Name: name}).PlacementParameter("any"))
	largest := 0
	for pages := ssm.NewGetParametersByPathPaginator(ssm.NewFromConfig(a.AWS), &ssm.GetParametersByPathInput{Path: &folder}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return append(findings, protocol.Doubted("image", "the profiles cannot be listed: %v", err).Fix("Use credentials that may read %s.", folder))
		}
		for _, parameter := range page.Parameters {
			var placement launch.Placement
			_ = json.Unmarshal([]byte(aws.ToString(parameter.Value)), &placement)
			largest = max(largest, placement.CPU)
			profile := path.Base(aws.ToString(parameter.Name))
			findings = append(findings, a.checkImage(ctx, profile, placement.Image), a.checkDefinition(ctx, profile, placement.TaskDefinition))
		}
	}
	return append(findings, a.CheckQuotas(ctx, largest)...)
}

// CheckQuotas looks at Fargate's quota and at Lambda's. cpu is that of the largest task.
func (a *Account) CheckQuotas(ctx context.Context, cpu int) []protocol.Finding {
	return []protocol.Finding{a.checkQuota(ctx, float64(cpu)/1024), a.checkConcurrency(ctx)}
}

func (a *Account) checkConcurrency(ctx context.Context) protocol.Finding {
	// The stream's handlers take eight for each shard, and every runner's heartbeat takes another.
	const comfortable = 50
	out, err := lambda.NewFromConfig(a.AWS).GetAccountSettings(ctx, nil)
	if err != nil {
		return protocol.Doubted("quota", "Lambda's quota cannot be read: %v", err).Fix("Look up %s in Service Quotas.", concurrencyQuota)
	}
	// What other functions have reserved is of no use to stackrun's.
	free := aws.ToInt32(out.AccountLimit.UnreservedConcurrentExecutions)
	if free < comfortable {
		return protocol.Doubted("quota", "Lambda allows %d calls at once, so it may turn webhooks and heartbeats away in a busy minute", free).
			Fix("Run `aws service-quotas request-service-quota-increase --service-code lambda --quota-code %s --desired-value 1000`.", concurrencyQuota)
	}
	return protocol.Passed("quota", "Lambda allows %d calls at once", free)
}

func (a *Account) checkVersioning(ctx context.Context, deployment protocol.Deployment) protocol.Finding {
	bucket := deployment.StateBucket
	client := s3.NewFromConfig(a.AWS, func(o *s3.Options) { o.Region = deployment.StateRegion })
	out, err := client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: &bucket})
	switch {
	case err != nil:
		return protocol.Doubted("versioning", "bucket %s cannot be checked: %v", bucket, err).Fix("Check that it exists and that you may read its settings.")
	case out.Status != s3types.BucketVersioningStatusEnabled:
		return protocol.Failed("versioning", "bucket %s keeps no old versions, so a damaged state cannot be undone", bucket).
			Fix("Run `aws s3api put-bucket-versioning --bucket %s --versioning-configuration Status=Enabled`.", bucket)
	default:
		return protocol.Passed("versioning", "bucket %s keeps old versions of the state", bucket)
	}
}

func (a *Account) checkImage(ctx context.Context, profile, image string) protocol.Finding {
	_, tagged, _ := strings.Cut(image, "/")
	repository, tag, _ := strings.Cut(tagged, ":")
	_, err := ecr.NewFromConfig(a.AWS).DescribeImages(ctx, &ecr.DescribeImagesInput{
		RepositoryName: &repository, ImageIds: []ecrtypes.ImageIdentifier{{ImageTag: &tag}},
	})
	_, noImage := errors.AsType[*ecrtypes.ImageNotFoundException](err)
	_, noRepository := errors.AsType[*ecrtypes.RepositoryNotFoundException](err)
	switch {
	case noImage || noRepository:
		return protocol.Failed("image", "profile %s runs %s, which is not in ECR", profile, tagged).Fix("Run `stackrun-install deploy`, which pushes it.")
	case err != nil:
		return protocol.Doubted("image", "the image of profile %s cannot be checked: %v", profile, err).Fix("Use credentials that may describe ECR images.")
	default:
		return protocol.Passed("image", "profile %s runs %s", profile, tagged)
	}
}

// checkDefinition finds what IAM cannot prevent: a role that may deregister one task definition may deregister any.
func (a *Account) checkDefinition(ctx context.Context, profile, definition string) protocol.Finding {
	out, err := ecs.NewFromConfig(a.AWS).DescribeTaskDefinition(ctx, &ecs.DescribeTaskDefinitionInput{TaskDefinition: &definition})
	switch {
	case err != nil:
		return protocol.Doubted("task", "the task definition of profile %s cannot be checked: %v", profile, err).Fix("Use credentials that may describe task definitions.")
	case out.TaskDefinition.Status != ecstypes.TaskDefinitionStatusActive:
		// CloudFormation does not notice, and makes a new one only for a change.
		return protocol.Failed("task", "the task definition of profile %s has been deregistered, so its runs cannot start", profile).
			Fix("Add 1 to the profile's disk in the installation file, and run `stackrun-install deploy`.")
	default:
		return protocol.Passed("task", "the task definition of profile %s is active", profile)
	}
}

func (a *Account) checkQuota(ctx context.Context, largest float64) protocol.Finding {
	const raise = "Run `aws service-quotas request-service-quota-increase --service-code fargate --quota-code " + vCPUQuota + " --desired-value %g`."
	// Below this many tasks at once, a push to a monorepo mostly waits.
	const comfortable = 10
	out, err := servicequotas.NewFromConfig(a.AWS).GetServiceQuota(ctx, &servicequotas.GetServiceQuotaInput{ServiceCode: new("fargate"), QuotaCode: new(vCPUQuota)})
	if err != nil {
		return protocol.Doubted("quota", "Fargate's quota cannot be read: %v", err).Fix("Look up %s in Service Quotas.", vCPUQuota)
	}
	switch quota := aws.ToFloat64(out.Quota.Value); {
	case quota < largest:
		return protocol.Failed("quota", "Fargate allows %g vCPUs at once, and one task needs %g", quota, largest).Fix(raise, comfortable*largest)
	case quota < comfortable*largest:
		return protocol.Doubted("quota", "Fargate allows %g vCPUs at once, so runs beyond %d will wait", quota, int(quota/largest)).Fix(raise, comfortable*largest)
	default:
		return protocol.Passed("quota", "Fargate allows %g vCPUs at once", quota)
	}
}

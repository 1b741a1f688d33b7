// Command deploy puts an installation into the AWS account of the current
// credentials: it pushes the runner's images, bootstraps the CDK if that has not
// been done, and deploys. Its arguments go to `cdk deploy`.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	ecrtypes "github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/config"
)

func main() {
	if err := deploy(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "deploy:", err)
		os.Exit(1)
	}
}

func deploy(ctx context.Context, cdkArgs []string) error {
	r, err := release.FromEnv()
	if err != nil {
		return err
	}
	a, err := account.Open(ctx, "")
	if err != nil {
		return err
	}
	name := r.Installation.Name
	fmt.Printf("Deploying %s to account %s in %s, as %s.\n", name, a.ID, a.AWS.Region, a.Caller)
	// First, so that no task definition ever names an image that is not there.
	if err := pushImages(ctx, a, r); err != nil {
		return err
	}
	// ECS makes this role with its first cluster, but not always in time for that
	// cluster. The call fails if the role exists, and the deployment says if it matters.
	_, _ = iam.NewFromConfig(a.AWS).CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: new("ecs.amazonaws.com")})
	_, err = ssm.NewFromConfig(a.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: new("/cdk-bootstrap/hnb659fds/version")})
	// Bootstrapping again could undo how someone else set it up.
	if _, missing := errors.AsType[*ssmtypes.ParameterNotFound](err); missing {
		err = cdk(ctx, a, "bootstrap", fmt.Sprintf("aws://%s/%s", a.ID, a.AWS.Region))
	}
	if err != nil {
		return err
	}
	// The table and buckets outlive the stack, and a new one takes them over.
	if err := cdk(ctx, a, append([]string{"deploy", name, "--import-existing-resources"}, cdkArgs...)...); err != nil {
		return err
	}
	fmt.Print(nextSteps(r.Installation, a.AWS.Region))
	return nil
}

// pushImages also makes the repository. It is not in the stack, which could not
// be created before its images exist.
func pushImages(ctx context.Context, a *account.Account, r *release.Release) error {
	client := ecr.NewFromConfig(a.AWS)
	_, err := client.CreateRepository(ctx, &ecr.CreateRepositoryInput{RepositoryName: new(r.Repository()), ImageTagMutability: ecrtypes.ImageTagMutabilityImmutable})
	if _, exists := errors.AsType[*ecrtypes.RepositoryAlreadyExistsException](err); err != nil && !exists {
		return fmt.Errorf("creating the ECR repository %s: %w", r.Repository(), err)
	}
	out, err := client.GetAuthorizationToken(ctx, nil)
	if err != nil {
		return fmt.Errorf("signing in to ECR: %w", err)
	}
	if len(out.AuthorizationData) == 0 {
		return errors.New("signing in to ECR: it gave no token")
	}
	login := out.AuthorizationData[0]
	token, err := base64.StdEncoding.DecodeString(aws.ToString(login.AuthorizationToken))
	if err != nil {
		return fmt.Errorf("signing in to ECR: %w", err)
	}
	user, password, _ := strings.Cut(string(token), ":")
	_, registry, _ := strings.Cut(aws.ToString(login.ProxyEndpoint), "://")
	return r.Push(ctx, registry, &authn.Basic{Username: user, Password: password}, os.Stdout)
}

func cdk(ctx context.Context, a *account.Account, args ...string) error {
	cmd := exec.CommandContext(ctx, "cdk", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	// The images have gone to this region, whichever the CLI would have picked.
	cmd.Env = append(os.Environ(), "AWS_REGION="+a.AWS.Region)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cdk %s: %w", args[0], err)
	}
	return nil
}

func nextSteps(in *config.Installation, region string) string {
	steps := []string{fmt.Sprintf("login --name %s --region %s", in.Name, region)}
	for _, name := range slices.Sorted(maps.Keys(in.Hosts)) {
		host := in.Hosts[name]
		for _, secret := range host.Secrets() {
			// Connecting a repository makes the webhook's secret.
			if _, external := in.Secrets[secret]; !external && secret != host.WebhookSecret {
				steps = append(steps, "secret set "+secret)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Notifications)) {
		for _, secret := range in.Notifications[name].Secrets() {
			if _, external := in.Secrets[secret]; !external {
				steps = append(steps, "secret set "+secret)
			}
		}
	}
	for _, repository := range in.Repositories {
		steps = append(steps, "repo connect "+repository.Name)
	}
	return "\nDeployed. After an upgrade, only the last of these is needed:\n\n  bin/stackrun " +
		strings.Join(append(slices.Compact(steps), "doctor"), "\n  bin/stackrun ") + "\n"
}

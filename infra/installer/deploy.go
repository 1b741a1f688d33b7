package installer

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// Deploy creates or upgrades the installation. cdkArgs go to `cdk deploy`.
func (i *Installer) Deploy(ctx context.Context, cdkArgs []string) error {
	if err := i.Check(ctx); err != nil {
		return err
	}
	if output, err := i.cdk(ctx, "--version").CombinedOutput(); err != nil {
		return fmt.Errorf("the CDK's CLI does not start, so nothing was changed; install aws-cdk %s from npm, and give its path with --cdk: %w\n%s", CDKVersion, err, output)
	}
	// First, so that no task definition ever names an image that is not there.
	if err := i.pushImages(ctx); err != nil {
		return err
	}
	if err := i.makeBucket(ctx); err != nil {
		return err
	}
	// ECS makes this role with its first cluster, but not always in time for that
	// cluster. The call fails if the role exists, and the deployment says if it matters.
	_, _ = iam.NewFromConfig(i.Account.AWS).CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: new("ecs.amazonaws.com")})
	// The table and buckets outlive the stack, and a new one takes them over.
	cmd := i.cdk(ctx, append([]string{"deploy", i.name(), "--import-existing-resources", "--app", assembly}, cdkArgs...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, i.Out, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cdk deploy: %w; fix what it reports above, and deploy again", err)
	}
	return i.printNextSteps(ctx)
}

func (i *Installer) cdk(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, i.CDK[0], slices.Concat(i.CDK[1:], args)...)
	// The images have gone to this region, whichever the CLI would have picked.
	cmd.Env = append(os.Environ(), "AWS_REGION="+i.region())
	return cmd
}

func (i *Installer) printNextSteps(ctx context.Context) error {
	in := i.Release.Installation
	if domain := in.Hosting.Domain.Name; domain != "" {
		deployed, err := i.findStack(ctx)
		if err != nil {
			return err
		}
		// With --no-execute there may be no stack yet.
		if deployed != nil {
			i.printf("\nBefore you log in, make sure that your DNS has this record:\n\n  %s. CNAME %s.", domain, deployed.outputs["DomainTarget"])
		}
	}
	var secrets []string
	for _, name := range slices.Sorted(maps.Keys(in.Hosts)) {
		host := in.Hosts[name]
		// Connecting a repository makes the webhook's secret.
		secrets = append(secrets, slices.DeleteFunc(host.Secrets(), func(secret string) bool { return secret == host.WebhookSecret })...)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Notifications)) {
		secrets = append(secrets, in.Notifications[name].Secrets()...)
	}
	steps := []string{fmt.Sprintf("login --name %s --region %s", in.Name, i.region())}
	for _, secret := range secrets {
		if _, external := in.Secrets[secret]; !external {
			steps = append(steps, "secret set "+secret)
		}
	}
	for _, repository := range in.Repositories {
		steps = append(steps, "repo connect "+repository.Name)
	}
	i.printf("\nDeployed. After an upgrade, only the last of these is needed:\n")
	for _, step := range append(slices.Compact(steps), "doctor") {
		i.printf("  %s %s", i.CLI, step)
	}
	return nil
}

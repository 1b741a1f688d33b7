package installer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	functionURLType = "AWS::Lambda::Url"
	// assembly is the folder of the template and the functions' packages.
	assembly = "cdk.out"
)

// Check compares the installation file with the account, prints what it finds, and writes the
// template. It only reads from AWS. What it is not allowed to read gives a warning.
func (i *Installer) Check(ctx context.Context) error {
	i.printf("Checking %s against account %s in %s, as %s.", i.Release.File, i.Account.ID, i.region(), i.Account.Caller)
	deployed, err := i.findStack(ctx)
	if err != nil {
		return err
	}
	i.Release.Account, i.Release.Region, i.Release.Zones = i.Account.ID, i.region(), i.chooseZones(deployed)
	largest := 0
	for _, profile := range i.profiles() {
		largest = max(largest, profile.Task.CPU)
	}
	failed := false
	for _, f := range slices.Concat(
		i.checkRegion(ctx), i.checkUpgrade(ctx, deployed), i.checkRights(deployed), i.checkStackRole(deployed), i.checkZones(),
		i.checkIAM(ctx), i.checkNetworks(ctx), i.checkCertificate(ctx),
		i.checkBuckets(ctx), i.checkImages(ctx), i.checkQuotas(ctx, largest),
	) {
		i.printf("%-8s %-12s %s", f.Level, f.Check, f.Message)
		if f.Remedy != "" {
			i.printf("%21s %s", "", f.Remedy)
		}
		failed = failed || f.Level == protocol.LevelProblem
	}
	if failed {
		return errors.New("nothing was changed; fix the problems above, and try again")
	}
	if err := i.Synth(i.Release, assembly); err != nil {
		return err
	}
	i.printf("The template is %s/%s.template.json.", assembly, i.name())
	return nil
}

func (i *Installer) profiles() []config.Profile {
	var profiles []config.Profile
	for _, name := range slices.Sorted(maps.Keys(i.Release.Installation.Profiles)) {
		profiles = append(profiles, i.Release.Installation.Profiles[name])
	}
	return profiles
}

func one(f protocol.Finding) []protocol.Finding { return []protocol.Finding{f} }

func unchecked(check, what string, err error) protocol.Finding {
	return protocol.Doubted(check, "%s cannot be checked: %v", what, err).Fix("Check it yourself, or use credentials that may read it.")
}

func (i *Installer) checkRegion(ctx context.Context) []protocol.Finding {
	if i.Release.Installation.Hosting.APIGateway {
		return nil
	}
	_, err := cloudformation.NewFromConfig(i.Account.AWS).DescribeType(ctx,
		&cloudformation.DescribeTypeInput{Type: types.RegistryTypeResource, TypeName: new(functionURLType)})
	if _, missing := errors.AsType[*types.TypeNotFoundException](err); missing {
		return one(protocol.Failed("region", "Lambda has no function URLs in %s", i.region()).Fix("Add `apiGateway: true` to %s.", i.Release.File))
	} else if err != nil {
		return one(unchecked("region", "whether Lambda has function URLs here", err))
	}
	return one(protocol.Passed("region", "Lambda has function URLs in %s", i.region()))
}

// checkUpgrade looks for the changes that a running task would not survive.
func (i *Installer) checkUpgrade(ctx context.Context, deployed *stack) (findings []protocol.Finding) {
	if deployed == nil {
		return nil
	}
	usesNetwork := slices.ContainsFunc(i.profiles(), func(p config.Profile) bool { return len(p.Task.Subnets) == 0 })
	if deployed.hasNetwork && (!usesNetwork || !slices.Equal(deployed.zones, i.Release.Zones)) {
		findings = append(findings, protocol.Doubted("upgrade", "this deploy deletes the network in which tasks run today"))
	}
	if deployed.hasFunctionURLs == i.Release.Installation.Hosting.APIGateway {
		findings = append(findings, protocol.Doubted("upgrade", "this deploy changes the generated addresses of the API and of webhooks").
			Fix("Afterwards, log in and connect each repository again, and delete the old webhooks."))
	}
	if len(findings) == 0 {
		return one(protocol.Passed("upgrade", "the installation keeps its network and its generated addresses"))
	}
	if err := i.checkIdle(ctx); err != nil {
		findings = append(findings, protocol.Failed("upgrade", "%v", err).Fix(waitForTasks))
	}
	return findings
}

// checkStackRole tells of a role that CloudFormation goes on using, since a stack cannot be rid of one.
func (i *Installer) checkStackRole(deployed *stack) []protocol.Finding {
	if deployed == nil || deployed.role == "" {
		return nil
	}
	return one(protocol.Doubted("upgrade", "CloudFormation changes and deletes this stack as %s, not with your credentials", deployed.role).
		Fix("Keep that role and let it read bucket %s, or name another with `deploy -- --role-arn ARN`.", i.bucket()))
}

// checkRights keeps an upgrade from giving a profile rights that nobody chose for it.
func (i *Installer) checkRights(deployed *stack) (findings []protocol.Finding) {
	if deployed == nil {
		return nil
	}
	for _, profile := range i.profiles() {
		allowed := strings.Join(profile.Allowed(), ", ")
		if profile.Task.Allow == nil && allowed != "" && slices.Contains(deployed.withoutServices, i.name()+"-"+profile.Name) {
			findings = append(findings, protocol.Failed("upgrade", "profile %s names no rights, and this release would give it the default services", profile.Name).
				Fix("In %s, give the profile `allow: [%s]` to accept them, or `allow: []` to keep it to its state.", i.Release.File, allowed))
		}
	}
	return findings
}

// checkQuotas only warns, as an installation can be deployed while a request for more is open.
func (i *Installer) checkQuotas(ctx context.Context, cpu int) []protocol.Finding {
	findings := i.Account.CheckQuotas(ctx, cpu)
	for n, f := range findings {
		if f.Level == protocol.LevelProblem {
			findings[n].Level = protocol.LevelWarning
		}
	}
	return findings
}

func (i *Installer) checkImages(ctx context.Context) []protocol.Finding {
	registry, credentials, err := i.signInToECR(ctx)
	if err == nil {
		err = i.Release.CheckImages(ctx, registry, credentials)
	}
	if err != nil {
		return one(protocol.Failed("image", "%v", err))
	}
	return one(protocol.Passed("image", "each profile's image is in ECR, or its base can be pulled"))
}

//go:build integration

package integration

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/installer"
	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

// serveInstaller answers the installer's calls that moto does not have, and lets a registry play ECR.
func (g *gateway) serveInstaller(registry string) {
	g.handle("GetAuthorizationToken", func(w http.ResponseWriter, _ object) {
		answer(w, http.StatusOK, object{"authorizationData": []any{object{
			"authorizationToken": base64.StdEncoding.EncodeToString([]byte("AWS:password")), "proxyEndpoint": "https://" + registry,
		}}})
	})
	g.handle("DescribeImages", func(w http.ResponseWriter, body object) {
		if _, err := crane.Digest(registry + "/" + text(body, "repositoryName") + ":" + text(body, "imageIds", 0, "imageTag")); err != nil {
			answer(w, http.StatusBadRequest, object{"__type": "ImageNotFoundException"})
			return
		}
		answer(w, http.StatusOK, object{})
	})
	g.handle("DescribeType", func(w http.ResponseWriter, _ object) {
		_, _ = fmt.Fprint(w, "<DescribeTypeResponse><DescribeTypeResult></DescribeTypeResult></DescribeTypeResponse>")
	})
	g.setQuotas(100, 1000)
}

func (g *gateway) setQuotas(vCPUs, calls int) {
	g.handle("GetServiceQuota", func(w http.ResponseWriter, _ object) {
		answer(w, http.StatusOK, object{"Quota": object{"Value": vCPUs}})
	})
	g.handle("account-settings", func(w http.ResponseWriter, _ object) {
		answer(w, http.StatusOK, object{"AccountLimit": object{"ConcurrentExecutions": 1000, "UnreservedConcurrentExecutions": calls}})
	})
}

// site is an account in which the installer runs, with neither the CDK nor its CLI.
type site struct {
	t        *testing.T
	aws      *gateway
	registry string
	out      strings.Builder
}

func (s *site) installer(settings string) *installer.Installer {
	if !strings.Contains(settings, "profiles:") {
		settings += "\nprofiles: {default: {image: BASE, allow: [s3]}}"
	}
	dir := synthShell(s.t, strings.ReplaceAll(settings, "BASE", s.registry+"/base")).Dir
	r, err := release.Open(filepath.Join(dir, "installation.yaml"), filepath.Join(dir, "dist"))
	require.NoError(s.t, err)
	s.out.Reset()
	return &installer.Installer{
		Account: &account.Account{AWS: s.aws.config(), ID: standin.Account, Caller: "arn:aws:iam::" + standin.Account + ":user/operator"},
		Release: r, Synth: func(*release.Release, string) error { return nil }, CDK: []string{"echo", "cdk"}, CLI: "stackrun", Out: &s.out,
	}
}

// made lists the account's buckets and ECR repositories.
func (s *site) made() (names []string) {
	buckets, err := s3.NewFromConfig(s.aws.config()).ListBuckets(s.t.Context(), nil)
	require.NoError(s.t, err)
	for _, bucket := range buckets.Buckets {
		names = append(names, aws.ToString(bucket.Name))
	}
	repositories, err := ecr.NewFromConfig(s.aws.config()).DescribeRepositories(s.t.Context(), nil)
	require.NoError(s.t, err)
	for _, repository := range repositories.Repositories {
		names = append(names, aws.ToString(repository.RepositoryName))
	}
	return names
}

func (s *site) createStack(name, description, resources string) {
	_, err := cloudformation.NewFromConfig(s.aws.config()).CreateStack(s.t.Context(), &cloudformation.CreateStackInput{
		StackName: &name, TemplateBody: new(fmt.Sprintf(`{"Description": %q, "Resources": {%s}}`, description, resources)),
	})
	require.NoError(s.t, err)
}

func (s *site) setTasks(arns ...string) {
	s.aws.handle("ListTasks", func(w http.ResponseWriter, _ object) { answer(w, http.StatusOK, object{"taskArns": arns}) })
}

func TestTheInstaller(t *testing.T) {
	s := &site{t: t, aws: startGateway(t), registry: startRegistry(t)}
	s.aws.serveInstaller(s.registry)
	require.NoError(t, crane.Push(baseImage(t, "arm64", ""), s.registry+"/base"))
	require.Contains(t, read(t, harness.Root(), "tools", "cdk", "package.json"), `"aws-cdk": "`+installer.CDKVersion+`"`)
	s.refusesBeforeItChangesAnything(t)
	s.deploysAndUpgrades(t)
	s.removes(t)
}

func (s *site) refusesBeforeItChangesAnything(t *testing.T) {
	s.aws.handle("DescribeType", func(w http.ResponseWriter, _ object) {
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprint(w, "<ErrorResponse><Error><Code>TypeNotFoundException</Code></Error></ErrorResponse>")
	})
	s.aws.handle("GetResource", func(w http.ResponseWriter, body object) {
		properties := map[string]string{
			"subnet-0000000a": `{"VpcId": "vpc-a", "AvailabilityZoneId": "use1-az3"}`, "sg-0000000b": `{"VpcId": "vpc-b"}`,
		}[text(body, "Identifier")]
		if properties == "" {
			answer(w, http.StatusBadRequest, object{"__type": "ResourceNotFoundException"})
			return
		}
		answer(w, http.StatusOK, object{"ResourceDescription": object{"Properties": properties}})
	})
	s.aws.handle("DescribeCertificate", func(w http.ResponseWriter, _ object) {
		answer(w, http.StatusOK, object{"Certificate": object{"DomainName": "*.example.com", "Status": "PENDING_VALIDATION"}})
	})
	const certificate = `certificate: "arn:aws:acm:us-east-1:123456789012:certificate/1"`
	for settings, want := range map[string]string{
		"apiGateway: false":                                                                      "no function URLs in us-east-1\n.*Add `apiGateway: true`",
		"permissionsBoundary: gone":                                                              "policy arn:aws:iam::123456789012:policy/gone does not exist",
		"state: {bucket: gone}":                                                                  "the state bucket gone in us-east-1 does not exist",
		"domain: {name: a.example.com, " + certificate + "}":                                     "the certificate is PENDING_VALIDATION",
		"domain: {name: a.example.org, " + certificate + "}":                                     `the certificate is for \*.example.com, not for a.example.org`,
		"profiles: {a: {image: BASE-gone}}":                                                      "check image and architecture",
		"profiles: {a: {image: BASE, architecture: amd64}}":                                      "its base is built for arm64",
		"functions: {subnets: subnet-0000000c, securityGroups: sg-0000000b}":                     "subnet-0000000c of the functions does not exist",
		"profiles: {a: {image: BASE, subnets: subnet-0000000a, securityGroups: sg-0000000b}}":    "(?s)are in vpc-a and vpc-b.*may fail to start in zone use1-az3",
		`profiles: {a: {image: BASE, apply: {role: "arn:aws:iam::123456789012:role/gone"}}}`:     "role/gone does not exist",
		"domain: {name: a.example.com, " + strings.Replace(certificate, "east", "west", 1) + "}": "the certificate is not in account 123456789012 and us-east-1",
	} {
		if !strings.HasPrefix(settings, "apiGateway") {
			settings += "\napiGateway: true"
		}
		require.ErrorContains(t, s.installer(settings).Deploy(t.Context(), nil), "nothing was changed", settings)
		require.Regexp(t, want, s.out.String())
	}
	s.aws.serveInstaller(s.registry)

	noCDK := s.installer("")
	noCDK.CDK = []string{"false"}
	require.ErrorContains(t, noCDK.Deploy(t.Context(), nil), "the CDK's CLI does not start")

	s.createStack("platform", "Another team's", `"Topic": {"Type": "AWS::SNS::Topic"}`)
	_, err := ssm.NewFromConfig(s.aws.config()).PutParameter(t.Context(), &ssm.PutParameterInput{Name: new("/embedded/deployment"), Value: new("{}"), Type: "String"})
	require.NoError(t, err)
	for name, want := range map[string]string{"platform": "was not made by stackrun-install", "embedded": "belongs to a CloudFormation stack of another name"} {
		require.ErrorContains(t, s.installer("name: "+name).Deploy(t.Context(), nil), want)
		require.ErrorContains(t, s.installer("name: "+name).Remove(t.Context(), func() error { return nil }), want)
	}
	require.Empty(t, s.made())
}

const assetsBucket = "stackrun-assets-123456789012-us-east-1"

func (s *site) deploysAndUpgrades(t *testing.T) {
	s.aws.setQuotas(0, 10)
	first := s.installer("tags: {team: platform}")
	require.NoError(t, first.Deploy(t.Context(), []string{"--require-approval", "never"}))
	require.Regexp(t, "(?s)warning .*Fargate allows 0.*warning .*Lambda allows 10.*cdk deploy stackrun .* --require-approval never", s.out.String())
	require.NotContains(t, s.out.String(), "bootstrap")
	require.Equal(t, []string{"use1-az1", "use1-az2"}, first.Release.Zones)
	require.Equal(t, []string{assetsBucket, "stackrun/runner"}, s.made())
	tags, err := s3.NewFromConfig(s.aws.config()).GetBucketTagging(t.Context(), &s3.GetBucketTaggingInput{Bucket: new(assetsBucket)})
	require.NoError(t, err)
	require.Equal(t, "platform", aws.ToString(tags.TagSet[0].Value))

	// moto cannot create all that a template has, so the stack is small and only its template is real.
	s.createStack("stackrun", release.Description, `"Topic": {"Type": "AWS::SNS::Topic"}`)
	deployed := func(template string) {
		s.aws.handle("GetTemplate", func(w http.ResponseWriter, _ object) {
			_, _ = fmt.Fprintf(w, "<GetTemplateResponse><GetTemplateResult><TemplateBody><![CDATA[%s]]></TemplateBody></GetTemplateResult></GetTemplateResponse>", template)
		})
	}
	released := read(t, "testdata", "format-1", "stackrun.template.json")
	deployed(released)
	s.setTasks("a running task")
	upgrade := s.installer("tags: {team: other}")
	require.NoError(t, upgrade.Deploy(t.Context(), nil))
	require.Empty(t, upgrade.Release.Zones, "the first release's subnets stay where they are")
	require.Error(t, s.installer("profiles: {default: {image: BASE}}").Check(t.Context()))
	require.Contains(t, s.out.String(), "profile default names no rights, and this release would give it the default services")
	require.NoError(t, s.installer("profiles: {default: {image: BASE, allow: [], stacks: [a/*]}, new: {image: BASE, stacks: [b/*]}}").Check(t.Context()))
	for _, settings := range []string{"zones: [use1-az4, use1-az6]", "apiGateway: true"} {
		require.Error(t, s.installer(settings).Check(t.Context()))
		require.Contains(t, s.out.String(), "tasks are running")
	}
	s.setTasks()
	moved := s.installer("zones: [use1-az6, use1-az4]")
	require.NoError(t, moved.Check(t.Context()))
	require.Equal(t, []string{"use1-az4", "use1-az6"}, moved.Release.Zones)

	deployed(`Description: "` + release.Description + `"
Resources:
  A: {Type: AWS::EC2::Subnet, Properties: {AvailabilityZoneId: use1-az6}}
  B: {Type: AWS::EC2::Subnet, Properties: {AvailabilityZoneId: use1-az4}}
  C: {Type: AWS::Lambda::Url}
  D: {Type: AWS::ECS::TaskDefinition, Properties: {Family: stackrun-default, ContainerDefinitions: [{Environment: [{Name: STACKRUN_ALLOW}]}]}}`)
	again := s.installer("profiles: {default: {image: BASE}}")
	require.NoError(t, again.Check(t.Context()))
	require.Equal(t, moved.Release.Zones, again.Release.Zones)
}

func (s *site) removes(t *testing.T) {
	const state, passphrase = "stackrun-state-123456789012-us-east-1", "/stackrun/secrets/passphrase/default"
	ctx, buckets, parameters := t.Context(), s3.NewFromConfig(s.aws.config()), ssm.NewFromConfig(s.aws.config())
	policy, err := buckets.GetBucketPolicy(ctx, &s3.GetBucketPolicyInput{Bucket: new(assetsBucket)})
	require.NoError(t, err)
	require.Equal(t, "false", text(harness.Decode[object](t, *policy.Policy), "Statement", 0, "Condition", "Bool", "aws:SecureTransport"))
	// The policy demands TLS, which moto does not have.
	_, policyErr := buckets.DeleteBucketPolicy(ctx, &s3.DeleteBucketPolicyInput{Bucket: new(assetsBucket)})
	_, bucketErr := buckets.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(state)})
	_, objectErr := buckets.PutObject(ctx, &s3.PutObjectInput{Bucket: new(assetsBucket), Key: new("code.zip"), Body: strings.NewReader("code")})
	_, parameterErr := parameters.PutParameter(ctx, &ssm.PutParameterInput{Name: new(passphrase), Value: new("kept"), Type: "SecureString"})
	require.NoError(t, errors.Join(policyErr, bucketErr, objectErr, parameterErr))
	yes, no := func() error { return nil }, errors.New("no")

	require.ErrorIs(t, s.installer("").Remove(ctx, func() error { return no }), no)
	require.Regexp(t, "(?s)These stay.*"+state+".*/stackrun/secrets/", s.out.String(), "it says what stays before it asks")
	s.setTasks("a running task")
	require.ErrorContains(t, s.installer("").Remove(ctx, yes), "nothing was removed: tasks are running")
	require.Len(t, s.made(), 3)

	s.setTasks()
	for range 2 {
		require.NoError(t, s.installer("").Remove(ctx, yes))
		require.Contains(t, s.out.String(), "The state and the passphrases are kept.")
	}
	require.Equal(t, []string{state}, s.made())
	_, err = parameters.GetParameter(ctx, &ssm.GetParameterInput{Name: new(passphrase)})
	require.NoError(t, err)
	stacks, err := cloudformation.NewFromConfig(s.aws.config()).DescribeStacks(ctx, nil)
	require.NoError(t, err)
	require.Len(t, stacks.Stacks, 1)
	require.Equal(t, "platform", aws.ToString(stacks.Stacks[0].StackName))
}

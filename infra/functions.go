package infra

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

// functions are the five, by name.
type functions map[string]awslambda.Function

// function is how one differs from the others.
type function struct {
	name            string
	memory, seconds int
	env             map[string]*string
	rights          []statement
}

// readingSeconds outlasts the longest reading of a repository.
const readingSeconds = 180

func (b *builder) addFunctions() (functions, error) {
	all := functions{}
	public := func(f function) (*string, error) {
		if err := b.addFunction(all, f); err != nil {
			return nil, err
		}
		return b.expose(f.name, all[f.name]), nil
	}
	var err error
	if b.WebhookURL, err = public(function{"webhook", 512, 10, nil, b.webhookRights()}); err != nil {
		return nil, err
	}
	generated, err := public(function{"api", 512, 60, map[string]*string{
		protocol.EnvArtifacts: b.artifacts.BucketName(), protocol.EnvBackend: new(b.backend()), protocol.EnvWebhookURL: b.WebhookURL,
	}, b.apiRights()})
	if err != nil {
		return nil, err
	}
	b.addTrailRole(all["api"])
	b.URL = new(b.in.Hosting.PublicURL(*generated))
	// Runners use the generated address, so that no run depends on a DNS record or a certificate.
	reporting := map[string]*string{protocol.EnvArtifacts: b.artifacts.BucketName(), protocol.EnvURL: generated}
	launching := maps.Clone(reporting)
	launching[protocol.EnvCluster] = b.cluster.Ref()
	for _, f := range []function{
		{"dispatch", 1024, readingSeconds, launching, b.dispatchRights()},
		{"status", 512, 120, reporting, b.statusRights()},
		// It serves whatever the two stream handlers have missed or put off.
		{"clock", 1024, readingSeconds, launching, slices.Concat(b.dispatchRights(), b.statusRights(), []statement{b.listDue()})},
	} {
		if err := b.addFunction(all, f); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (b *builder) addFunction(all functions, f function) error {
	dir, err := os.MkdirTemp("", "stackrun-"+f.name+"-")
	if err != nil {
		return err
	}
	// CDK copies the folder as the function is made.
	defer os.RemoveAll(dir)
	if err := b.release.Stage(f.name, dir); err != nil {
		return err
	}
	id := strings.ToUpper(f.name[:1]) + f.name[1:]
	role := b.addRole(b.Construct, id+"Role", awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil),
		append(slices.Concat(f.rights, b.networkRights(f.name)), allow("logs:CreateLogStream logs:PutLogEvents", *b.logs.LogGroupArn()))...)
	suppress(role, "IAM5", "The wildcards stand for the installation's own secrets, artifacts, tasks and task definition revisions, "+
		"for dynamodb:ListStreams, which takes no resource, for the network interfaces that Lambda makes, and for keys that can be used only through SSM, Secrets Manager and S3. "+
		"Others are those of the profiles' sources, and ecr:GetAuthorizationToken, which takes no resource.")
	env := map[string]*string{protocol.EnvTable: b.table.TableName()}
	maps.Copy(env, f.env)
	// No concurrency is reserved: a new account has too little to reserve any.
	all[f.name] = awslambda.NewFunction(b.Construct, &id, &awslambda.FunctionProps{
		FunctionName: new(b.name(f.name)), Role: role, Environment: &env, LogGroup: b.logs,
		Runtime: awslambda.Runtime_PROVIDED_AL2023(), Architecture: awslambda.Architecture_ARM_64(),
		Handler: new("bootstrap"), Code: awslambda.Code_FromAsset(&dir, nil),
		MemorySize: jsii.Number(f.memory), Timeout: awscdk.Duration_Seconds(jsii.Number(f.seconds)),
	})
	b.placeInNetwork(all[f.name])
	return nil
}

const (
	useTable    = "dynamodb:GetItem dynamodb:Query dynamodb:PutItem dynamodb:DeleteItem dynamodb:ConditionCheckItem"
	leadingKeys = "dynamodb:LeadingKeys"
)

// hostSecrets returns the names of one kind of the hosts' credentials.
func (b *builder) hostSecrets(pick func(config.Host) string) []string {
	var names []string
	for _, host := range b.in.Hosts {
		// A host has only the credentials that its type and its transport need.
		if name := pick(host); name != "" {
			names = append(names, name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// appOr picks a host's App key, if it has one, in place of a token.
func appOr(token func(config.Host) string) func(config.Host) string {
	return func(host config.Host) string {
		if host.App != nil {
			return host.App.PrivateKey
		}
		return token(host)
	}
}

func sshKey(host config.Host) string {
	if host.SSH == nil {
		return ""
	}
	return host.SSH.Key
}

func (b *builder) listDue() statement {
	return allow("dynamodb:Query", *b.table.TableArn()+"/index/"+table.DueIndex)
}

// noTokens keeps a function that reads repositories from making itself an admin.
func (b *builder) noTokens() statement {
	return deny("dynamodb:*", *b.table.TableArn()).when("ForAnyValue:StringLike", leadingKeys, store.TokenPartitions)
}

func (b *builder) readPlacements() statement {
	return allow("ssm:GetParameter", parameterARN(b.in.PlacementParameter("*")))
}

func (b *builder) webhookRights() []statement {
	names := b.hostSecrets(func(h config.Host) string { return h.WebhookSecret })
	if b.in.SourceWebhookSecret != "" {
		names = append(names, b.in.SourceWebhookSecret)
	}
	return append(b.readSecrets(names...),
		// To know a repository that has been renamed.
		allow("dynamodb:GetItem", *b.table.TableArn()).when("ForAllValues:StringLike", leadingKeys, store.IdentityPartitions),
		allow("dynamodb:PutItem", *b.table.TableArn()).when("ForAllValues:StringLike", leadingKeys, store.RequestPartitions, store.DeliveryPartitions))
}

func (b *builder) statusRights() []statement {
	names := b.hostSecrets(appOr(func(h config.Host) string { return h.Token }))
	for _, name := range slices.Sorted(maps.Keys(b.in.Notifications)) {
		names = append(names, b.in.Notifications[name].Secrets()...)
	}
	artifacts := *b.artifacts.BucketArn()
	return append(b.readSecrets(names...),
		allow("dynamodb:GetItem dynamodb:PutItem dynamodb:Query", *b.table.TableArn()).when("ForAllValues:StringLike", leadingKeys, store.StatusPartitions),
		// It notes which resources a request changes, as only it reads their diffs.
		allow("dynamodb:GetItem dynamodb:PutItem", *b.table.TableArn()).when("ForAllValues:StringLike", leadingKeys, store.OpenPartitions),
		// What a comment is written from. Logs and plans are not among it.
		allow("dynamodb:GetItem", *b.table.TableArn()).when("ForAllValues:StringLike", leadingKeys, store.PullPartitions, store.RunPartitions, store.IdentityPartitions),
		allow("s3:GetObject", artifacts+"/"+objects.DiffKey("*"), artifacts+"/"+objects.OutputsKey("*")), allow("s3:ListBucket", artifacts),
		allow("events:PutEvents", arn("events", "event-bus/default")).when("ForAllValues:StringEquals", "events:source", protocol.EventSource))
}

func (b *builder) dispatchRights() []statement {
	roles := []string{*b.execution.RoleArn()}
	var definitions []string
	for _, profile := range b.profiles() {
		roles = append(roles, *b.PreviewRoles[profile.Name].RoleArn(), *b.ApplyRoles[profile.Name].RoleArn())
		definitions = append(definitions, b.taskDefinitionARN(profile))
	}
	// One token or key reads Git, and the other token asks about requests and who may answer them.
	tokens := slices.Concat(b.hostSecrets(sshKey),
		b.hostSecrets(appOr(func(h config.Host) string { return h.ReadToken })), b.hostSecrets(appOr(func(h config.Host) string { return h.Token })))
	return append(slices.Concat(b.readSecrets(slices.Compact(tokens)...), b.sourceRights()),
		allow(useTable, *b.table.TableArn()), b.noTokens(), b.readPlacements(),
		// A plan is compared with the preview that was approved on its pull request.
		allow("s3:GetObject", *b.artifacts.BucketArn()+"/"+objects.DiffKey("*")), allow("s3:ListBucket", *b.artifacts.BucketArn()),
		allow("ecs:RunTask", definitions...).when("ArnEquals", "ecs:cluster", *b.cluster.AttrArn()),
		allow("ecs:DescribeTasks ecs:StopTask", b.tasksARN()),
		allow("ecs:TagResource", b.tasksARN()).when("StringEquals", "ecs:CreateAction", "RunTask"),
		allow("iam:PassRole", roles...).when("StringEquals", "iam:PassedToService", "ecs-tasks.amazonaws.com"))
}

func (b *builder) apiRights() []statement {
	return append(slices.Concat(b.readSecrets(slices.Sorted(maps.Keys(b.in.Secrets))...), b.sourceRights()),
		allow(useTable, *b.table.TableArn()), b.listDue(), b.readPlacements(),
		allow("ssm:GetParameter ssm:PutParameter", parameterARN(b.in.SecretParameter("*"))),
		allow("ssm:GetParametersByPath", parameterARN(path.Clean(b.in.SecretParameter("")))),
		allow("ssm:DeleteParameter", parameterARN(b.in.SecretParameter("*"))),
		// Those with a slash are stackrun's own, and a passphrase that is lost cannot be made again.
		deny("ssm:DeleteParameter", parameterARN(b.in.SecretParameter("*/*"))),
		// Each passphrase that stackrun makes has a copy there.
		allow("secretsmanager:CreateSecret secretsmanager:GetSecretValue", arn("secretsmanager", "secret:"+b.in.Name+"/passphrase/*")),
		allow("s3:GetObject s3:PutObject", *b.artifacts.BucketArn()+"/*"),
		// Without it a missing chunk is a 403, and the end of a log could not be told.
		allow("s3:ListBucket", *b.artifacts.BucketArn()))
}

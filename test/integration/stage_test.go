//go:build integration

package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
	"github.com/stackrun/stackrun/tools/dist/archive"
)

// rehearsal is an installation put together from its synthesised template, with a
// stand-in for each service. It knows of stackrun only what the template says.
type rehearsal struct {
	*template
	aws      *gateway
	ecs      *fargate
	gitea    *gitea
	registry string
	lambdas  map[string]*standin.Lambda
	// cli is the operator's, with AWS credentials and no login yet.
	cli harness.CLI
	// deployed is what the installer printed.
	deployed string
	// ticking turns the tick on. It is off at first, so that it cannot cover for the stream.
	ticking, over atomic.Bool
	scratch       string
	log           *os.File
}

// stage sets a rehearsal up. The installation file may use GITEA and BASE_IMAGE.
func stage(t *testing.T, installation string) *rehearsal {
	harness.Tool(t, "aws-lambda-rie")
	harness.Tool(t, "pulumi")
	r := &rehearsal{aws: startGateway(t), gitea: startGitea(t), registry: startRegistry(t), lambdas: map[string]*standin.Lambda{}, scratch: t.TempDir()}
	require.NoError(t, crane.Push(baseImage(t, "arm64", ""), r.registry+"/pulumi:1"))
	r.install(t, strings.NewReplacer("GITEA", r.gitea.URL, "BASE_IMAGE", r.registry+"/pulumi:1").Replace(installation))
	r.cli.Shell = harness.Shell{T: t, Dir: r.shell.Dir, Env: append(harness.Env(t.TempDir()), standin.Env(r.aws.URL, operator)...)}
	var err error
	r.log, err = os.OpenFile(filepath.Join(r.scratch, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			lines := slices.DeleteFunc(strings.Split(read(t, r.log.Name()), "\n"), func(line string) bool { return strings.Contains(line, "RequestId") })
			t.Log(strings.Join(lines[max(0, len(lines)-40):], "\n"))
		}
	})

	for _, name := range []string{"webhook", "api"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.lambdas[name].ServeHTTP(w, req) }))
		t.Cleanup(server.Close)
		r.urls[name] = server.URL
	}
	r.createResources()
	r.startFunctions()
	r.ecs = &fargate{rehearsal: r}
	r.ecs.serve()

	var loops sync.WaitGroup
	loops.Go(r.feedStream)
	loops.Go(r.tick)
	t.Cleanup(func() {
		r.over.Store(true)
		loops.Wait()
	})
	return r
}

// install deploys as a user does who has only the release archive, and a strict umask. Its cdk
// only notes what it was asked and which images existed by then.
func (r *rehearsal) install(t *testing.T, installation string) {
	shell := synthShell(t, installation)
	packed, err := os.Create(filepath.Join(r.scratch, "release.tar"))
	require.NoError(t, err)
	require.NoError(t, archive.Write(packed, "release", archive.Parts{Checkout: harness.Root(), Programs: harness.Binary(""), Binaries: filepath.Join(shell.Dir, "dist")}))
	require.NoError(t, errors.Join(packed.Close(), os.RemoveAll(filepath.Join(shell.Dir, "dist"))))

	r.aws.serveInstaller(r.registry)
	cdk := fmt.Sprintf(`#!/usr/bin/env node
fetch("http://%s/v2/stackrun/runner/tags/list").then((r) => r.text()).then((tags) => console.log("npx", ...process.argv.slice(2), tags));
`, r.registry)
	require.NoError(t, os.WriteFile(filepath.Join(r.scratch, "npx"), []byte(cdk), 0o700))
	user := shell
	user.Env = slices.Concat(shell.Env, standin.Env(r.aws.URL, operator), []string{"PATH=" + r.scratch + ":" + os.Getenv("PATH")})
	r.deployed = user.Run("sh", "-c", `umask 077 && tar -xf "$0" && rm "$0" && release/stackrun-install deploy`, packed.Name()).Stdout

	file := filepath.Join(shell.Dir, "cdk.out", "stackrun.template.json")
	r.template = &template{t: t, shell: shell, file: file, resources: at(harness.Decode[object](t, read(t, file)), "Resources").(object), urls: map[string]string{}}
}

func (r *rehearsal) createResources() {
	t, ctx, cfg := r.t, r.t.Context(), r.aws.config()
	for _, table := range r.all("DynamoDB::Table") {
		input := convert[dynamodb.CreateTableInput](t, table)
		input.StreamSpecification.StreamEnabled = new(true)
		_, err := dynamodb.NewFromConfig(cfg).CreateTable(ctx, input)
		require.NoError(t, err)
	}
	for _, bucket := range r.all("S3::Bucket") {
		name := text(bucket, "BucketName")
		_, err := s3.NewFromConfig(cfg).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
		require.NoError(t, err)
		if status := text(bucket, "VersioningConfiguration", "Status"); status != "" {
			r.setVersioning(name, status)
		}
	}
	for _, parameter := range r.all("SSM::Parameter") {
		// CloudFormation spells a parameter's tags in another way than the API does.
		delete(parameter, "Tags")
		_, err := ssm.NewFromConfig(cfg).PutParameter(ctx, convert[ssm.PutParameterInput](t, parameter))
		require.NoError(t, err)
	}
}

func (r *rehearsal) setVersioning(bucket, status string) {
	_, err := s3.NewFromConfig(r.aws.config()).PutBucketVersioning(r.t.Context(), &s3.PutBucketVersioningInput{
		Bucket: &bucket, VersioningConfiguration: &s3types.VersioningConfiguration{Status: s3types.BucketVersioningStatus(status)},
	})
	require.NoError(r.t, err)
}

// startFunctions runs each function's own asset, with its own environment and role.
func (r *rehearsal) startFunctions() {
	for _, name := range release.Functions {
		id := r.function(name)
		function := r.props(id)
		env := standin.Env(r.aws.URL, r.aws.key(text(function, "Role")))
		for variable, value := range at(function, "Environment", "Variables").(object) {
			env = append(env, variable+"="+text(value))
		}
		bootstrap := filepath.Join(filepath.Dir(r.file), text(r.resources, id, "Metadata", "aws:asset:path"), text(function, "Handler"))
		lambda, err := standin.StartLambda(bootstrap, int(function["Timeout"].(float64)), env, r.log)
		require.NoError(r.t, err)
		r.t.Cleanup(lambda.Close)
		r.lambdas[name] = lambda
	}
}

// invoke sends an event to a function, given by its name or ARN.
func (r *rehearsal) invoke(function string, event object) {
	encoded, _ := json.Marshal(event)
	reply, err := r.lambdas[function[strings.LastIndex(function, "-")+1:]].Invoke(encoded)
	if !r.over.Load() && (err != nil || strings.Contains(string(reply), "itemIdentifier")) {
		r.t.Errorf("%s: %v %s", function, err, reply)
	}
}

// matches applies an event pattern, as EventBridge and the mappings' filters do.
func matches(pattern, value any) bool {
	members, nested := pattern.(object)
	if !nested {
		return slices.Contains(list(pattern), value)
	}
	for key, member := range members {
		if !matches(member, at(value, key)) {
			return false
		}
	}
	return true
}

// feedStream gives each event source mapping the new records that pass its filter.
func (r *rehearsal) feedStream() {
	table, mappings := text(r.all("DynamoDB::Table")[0], "TableName"), r.all("Lambda::EventSourceMapping")
	last := ""
	for ; !r.over.Load(); time.Sleep(20 * time.Millisecond) {
		if !r.aws.wrote.Swap(false) {
			continue
		}
		fresh := streamRecords(r.t, r.aws.URL, table, last)
		for _, record := range fresh {
			last = text(record, "dynamodb", "SequenceNumber")
			// moto writes it in another form than Lambda does.
			delete(at(record, "dynamodb").(object), "ApproximateCreationDateTime")
		}
		for _, mapping := range mappings {
			pattern := harness.Decode[any](r.t, text(mapping, "FilterCriteria", "Filters", 0, "Pattern"))
			batch := slices.DeleteFunc(slices.Clone(fresh), func(record any) bool { return !matches(pattern, record) })
			if len(batch) > 0 {
				r.invoke(text(mapping, "FunctionName"), object{"Records": batch})
			}
		}
	}
}

// tick plays the scheduled rules, each second in place of each minute.
func (r *rehearsal) tick() {
	rules := slices.DeleteFunc(r.all("Events::Rule"), func(rule object) bool { return rule["ScheduleExpression"] == nil })
	for ; !r.over.Load(); time.Sleep(time.Second) {
		for _, rule := range rules {
			if r.ticking.Load() {
				r.invoke(text(rule, "Targets", 0, "Arn"), object{"source": "aws.events", "detail-type": "Scheduled Event", "detail": object{}})
			}
		}
	}
}

// publish gives an event to the rules that it matches.
func (r *rehearsal) publish(event object) {
	for _, rule := range r.all("Events::Rule") {
		if pattern := rule["EventPattern"]; pattern != nil && matches(pattern, event) {
			r.invoke(text(rule, "Targets", 0, "Arn"), event)
		}
	}
}

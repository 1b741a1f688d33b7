//go:build integration

package integration

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/identity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

const rehearsed = `
tags: {team: platform}
hosts:
  gitea:
    url: GITEA
    token: {secret: gitea-token}
    readToken: {secret: gitea-read}
    webhookSecret: {secret: gitea-webhook}
repositories: [dev/infra]
people: {dev: {logins: {gitea: dev}}, approver: {logins: {gitea: approver}}}
secrets:
  gitea-read: {secretsManager: ci/gitea, key: read}
profiles:
  default:
    image: BASE_IMAGE
    stacks: ["*/dev"]
    awsProfiles:
      shop: {preview: "arn:aws:iam::222222222222:role/look", apply: "arn:aws:iam::222222222222:role/change"}
  production:
    image: BASE_IMAGE
    stacks: ["*/prod"]
    read: [base/dev]
`

const app = "app/dev"

// journey is a rehearsal with a repository.
type journey struct {
	*rehearsal
	repo  *harness.Repo
	cloud harness.Cloud
}

// The parts run in order on one installation, as setting one up takes most of a minute.
func TestRehearsal(t *testing.T) {
	r := stage(t, rehearsed)
	j := journey{r, r.gitea.repo(), harness.NewCloud(t)}
	for _, part := range []func(*testing.T){
		j.deploy, j.setUp, j.pushGoesGreen, j.dashboard, j.previewAndAnotherProfile, j.requestToApproval, j.ownRule, j.badSettingsGoRed, j.doctor,
		j.claimsNeedTheRole, j.stopAndCrash, j.warmRunner, j.launchFaults, j.everyCallIsAllowed, j.deniedCalls,
	} {
		part(t)
		require.False(t, t.Failed())
	}
}

func (j journey) deploy(t *testing.T) {
	image := text(j.parameter("/profiles/default"), "image")
	tag := image[strings.LastIndex(image, ":")+1:]
	require.Regexp(t, `npx --yes aws-cdk@[\d.]+ deploy stackrun --import-existing-resources --app cdk.out .*"`+tag+`"`, j.deployed,
		"the image is in the registry before the stack is deployed")
	require.Contains(t, j.deployed, "release/stackrun login --name stackrun --region us-east-1\n"+
		"  release/stackrun secret set gitea-token\n  release/stackrun repo connect dev/infra\n  release/stackrun doctor\n")
	require.FileExists(t, filepath.Join(j.shell.Dir, "release", "examples", "installation.yaml"))

	for _, name := range release.Functions {
		packaged := filepath.Join(filepath.Dir(j.file), text(j.resources, j.function(name), "Metadata", "aws:asset:path"))
		for file, mode := range map[string]os.FileMode{"bootstrap": 0o755, protocol.InstallationFile: 0o644} {
			info, err := os.Stat(filepath.Join(packaged, file))
			require.NoError(t, err)
			require.Equal(t, mode, info.Mode(), "Lambda has to read %s, whatever the umask was", file)
		}
	}
	var zones []string
	for _, id := range j.ids("EC2::Subnet") {
		require.Nil(t, at(j.resources, id, "Properties", "AvailabilityZone"))
		zones = append(zones, j.prop(id, "AvailabilityZoneId"))
	}
	require.Equal(t, []string{"use1-az1", "use1-az2"}, zones)
	for _, file := range []string{j.file, filepath.Join(filepath.Dir(j.file), "manifest.json"), filepath.Join(filepath.Dir(j.file), "stackrun.assets.json")} {
		require.NotRegexp(t, "hnb659fds|cdk-bootstrap/|[aA]ssumeRoleArn", read(t, file), "nothing needs a CDKToolkit")
	}
}

// findings returns doctor's problems and warnings, each with its remedy.
func (j journey) findings(t *testing.T, code int) string {
	t.Helper()
	result := j.cli.Try("stackrun", "doctor", "--json")
	require.Equal(t, code, result.Code, result)
	var lines []string
	for _, f := range harness.Decode[[]protocol.Finding](t, result.Stdout) {
		if f.Level != protocol.LevelOK {
			lines = append(lines, string(f.Level)+": "+f.Message+" "+f.Remedy)
		}
	}
	return strings.Join(lines, "\n")
}

func (j journey) setUp(t *testing.T) {
	require.Contains(t, j.findings(t, 1), "Run `stackrun login`.")
	require.Contains(t, j.cli.Try("stackrun", "login", "--name", "other").Stderr, `has no installation "other" in us-east-1`)
	j.cli.Stackrun("login")
	require.Regexp(t, "gitea-read is not at ci/gitea.*\n.*Run `stackrun secret set gitea-token`.*\n.*Run `stackrun repo connect dev/infra`", j.findings(t, 1))

	j.cli.SetSecret("gitea-token", j.gitea.write)
	_, err := secretsmanager.NewFromConfig(j.aws.config()).CreateSecret(t.Context(),
		&secretsmanager.CreateSecretInput{Name: new("ci/gitea"), SecretString: new(`{"read": "` + j.gitea.read + `"}`)})
	require.NoError(t, err)
	require.Contains(t, j.findings(t, 1), "dev/infra has none that sends pushes to stackrun")

	weak := j.cli.Shell
	weak.Stdin = j.gitea.read
	require.Contains(t, weak.Try("stackrun", "repo", "connect", "dev/infra", "--token-stdin").Stderr, "the host did not create the webhook")
	for range 2 {
		require.Contains(t, j.cli.Stackrun("repo", "connect", "dev/infra"), j.urls["webhook"]+"/hooks/gitea")
	}
	require.Len(t, j.gitea.call(http.MethodGet, "/repos/dev/infra/hooks", nil), 1)
	j.cli.Wait()
}

func (j journey) program(resources ...string) {
	j.repo.Write("app/Pulumi.yaml", harness.Program("app", append(resources, "name: profiles, content: {fn::readFile: ../../aws-config}")...))
}

func (j journey) pushGoesGreen(t *testing.T) {
	j.cli.SetSecret("db-password", "correct-horse")
	j.repo.Write("stackrun.yaml", j.cloud.Settings("dir: app, config: {password: {secret: db-password}}"))
	j.program("name: a, content: one")
	commit := j.repo.Ship()
	require.Regexp(t, `^success: Deployed: 2 create \(run \w+\)$`, j.gitea.final(commit, "stackrun/app/dev"))
	require.Equal(t, "success: The settings are valid", j.gitea.final(commit, "stackrun"))
	require.Equal(t, []string{"one"}, j.cloud.Contents("a"))
	require.Contains(t, j.cloud.Contents("profiles")[0], "role_arn = arn:aws:iam::222222222222:role/change\n")

	run := j.cli.Ended(app, lifecycle.Succeeded)
	require.JSONEq(t, `{"content": "one"}`, j.cli.Stackrun("outputs", app))
	require.Contains(t, j.cli.Stackrun("logs", run.ID), "file0 created")
	launches, _ := json.Marshal(j.ecs.started(run.ID))
	for _, secret := range []string{"correct-horse", j.gitea.read, j.gitea.write} {
		require.NotContains(t, string(launches)+read(t, j.log.Name()), secret)
	}
}

func (j journey) role(profile, kind string) string {
	return text(j.parameter("/profiles/"+profile), kind+"Role")
}

func (j journey) previewAndAnotherProfile(t *testing.T) {
	j.cli.Stackrun("run", app, "preview", "--wait")
	preview := j.cli.Ended(app, lifecycle.Succeeded)
	require.Equal(t, j.role("default", "preview"), text(j.ecs.started(preview.ID)[0], "overrides", "taskRoleArn"))
	require.Contains(t, j.cli.Stackrun("show", preview.ID), "role/look")

	j.repo.Write("base/Pulumi.yaml", harness.Program("base", "name: base, content: shared"))
	j.repo.Write("stackrun.yaml", j.cloud.Settings("dir: app, config: {password: {secret: db-password}}", "dir: base"))
	require.Contains(t, j.gitea.final(j.repo.Ship(), "stackrun/base/dev"), "success")
	j.repo.Write("shop/Pulumi.yaml", `name: shop
runtime: yaml
resources:
  base: {type: pulumi:pulumi:StackReference, properties: {name: organization/base/dev}}
  file: {type: testcloud:File, properties: {name: shop, content: '${base.outputs["content"]}'}}
`)
	j.repo.Write("stackrun.yaml", read(t, j.repo.Dir, "stackrun.yaml")+"  - {dir: shop, stack: prod, profile: production}\n")
	require.Contains(t, j.gitea.final(j.repo.Ship(), "stackrun/shop/prod"), "success")
	require.Equal(t, []string{"shared"}, j.cloud.Contents("shop"))
}

func (j journey) badSettingsGoRed(t *testing.T) {
	good := read(t, j.repo.Dir, "stackrun.yaml")
	for entry, want := range map[string]string{
		"dir: app, stak: prod":                           `unknown key "stak"; did you mean "stack"?`,
		"dir: app, stack: prod":                          "profile default does not allow stack app/prod",
		"dir: other, backend: 'file:///tmp'":             "a file:// backend would vanish with the task",
		"dir: other, dependsOn: [bsae/dev]":              `dependsOn names bsae/dev, which does not exist; did you mean "base/dev"?`,
		"dir: other, env: {AWS_ACCESS_KEY_ID: AKIA1234}": "would shadow the task role",
	} {
		j.repo.Write("other/Pulumi.yaml", "name: other")
		j.repo.Write("stackrun.yaml", good+"  - {"+entry+"}\n")
		status := j.gitea.final(j.repo.Ship(), "stackrun")
		require.Contains(t, status, "failure: stackrun.yaml:8: ")
		require.Contains(t, status, want)
	}
	j.repo.Write("stackrun.yaml", good)
	require.Contains(t, j.gitea.final(j.repo.Ship(), "stackrun"), "success")
}

func (j journey) doctor(t *testing.T) {
	require.Empty(t, j.findings(t, 0))
	bucket := text(j.parameter("/deployment"), "stateBucket")
	j.setVersioning(bucket, "Suspended")
	j.aws.setQuotas(6, 10)
	j.ecs.setDefinitions("INACTIVE")
	j.aws.handle("DescribeImages", func(w http.ResponseWriter, _ object) {
		answer(w, http.StatusBadRequest, object{"__type": "ImageNotFoundException"})
	})
	require.Regexp(t, "problem: .*keeps no old versions.*put-bucket-versioning.*\n(problem: .*is not in ECR Run `stackrun-install deploy`.*\nproblem: .*has been deregistered.*\n){2}"+
		"warning: .*runs beyond 6 will wait.*request-service-quota-increase.*\nwarning: Lambda allows 10 calls at once.*--service-code lambda", j.findings(t, 1))
	j.setVersioning(bucket, "Enabled")
}

// claimsNeedTheRole plays someone who has read a claim code out of ECS.
func (j journey) claimsNeedTheRole(t *testing.T) {
	launched := make(chan object, 10)
	j.aws.handle("RunTask", func(w http.ResponseWriter, request object) {
		launched <- request
		answer(w, http.StatusOK, object{"tasks": []any{object{"taskArn": awsARN("ecs", "task/stackrun/never-started")}}})
	})
	defer j.aws.handle("RunTask", j.ecs.runTask)
	run := harness.Decode[protocol.Run](t, j.cli.Stackrun("run", app, "up", "--json"))
	env := map[string]string{}
	for _, variable := range list(<-launched, "overrides", "containerOverrides", 0, "environment") {
		env[text(variable, "name")] = text(variable, "value")
	}
	attempt, api := env[protocol.EnvAttempt], protocol.Client{URL: env[protocol.EnvURL]}
	prove := func(role, attempt string) string {
		proof, err := identity.Prove(t.Context(), standin.Config(j.aws.URL, j.aws.key(role)), attempt)
		require.NoError(t, err)
		return proof
	}
	claim := func(proof string) (protocol.Job, error) {
		return protocol.Send[protocol.Job](t.Context(), api, http.MethodPost, "/attempts/"+attempt+"/claim",
			protocol.Claim{Code: env[protocol.EnvClaimCode], Nonce: "0123456789abcdef", Task: "task", Proof: proof})
	}
	good := prove(j.role("default", "apply"), attempt)
	for proof, want := range map[string]string{
		"": "holds no GetCallerIdentity request",
		strings.Replace(good, "GetCallerIdentity", "GetSessionToken", 1): "holds no GetCallerIdentity request",
		j.gitea.URL + "/?" + good:                      "holds no GetCallerIdentity request",
		prove(j.role("default", "apply"), "another-1"): "SignatureDoesNotMatch",
		prove(j.role("default", "preview"), attempt):   "it was signed by",
		prove(j.role("production", "apply"), attempt):  "it was signed by",
	} {
		_, err := claim(proof)
		require.ErrorContains(t, err, want)
	}
	job, err := claim(good)
	require.NoError(t, err)
	api.Token = job.Token
	_, err = protocol.Send[protocol.None](t.Context(), api, http.MethodPost, "/attempts/"+attempt+"/result", lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
	require.NoError(t, err)
	require.Equal(t, run.ID, j.cli.Ended(app, lifecycle.Succeeded).ID)
}

func (j journey) stopAndCrash(t *testing.T) {
	j.program("name: a, content: two, waitFor: go", `name: b, content: "${file0.content}"`)
	commit := j.repo.Ship()
	j.cloud.Await("begin update a")
	run := j.cli.Runs(app)[0].ID
	j.ecs.signal(syscall.SIGTERM)
	harness.Eventually(t, "Pulumi has been interrupted", func() bool { return strings.Contains(j.cli.Stackrun("logs", run), "^C received") })
	j.cloud.Release("go")
	require.Contains(t, j.gitea.final(commit, "stackrun/app/dev"), "success")
	require.Len(t, j.ecs.started(run), 2, "a task that ECS stops ends in good order, and another finishes its run")

	j.program("name: a, content: two, waitFor: go", `name: b, content: other, waitFor: again`)
	commit = j.repo.Ship()
	j.cloud.Await("begin update b")
	run = j.cli.Runs(app)[0].ID
	j.ecs.signal(os.Kill)
	harness.Eventually(t, "the event has ended the run", func() bool { return j.cli.Show(run).State == lifecycle.Crashed })
	j.cloud.Release("again")
	require.Contains(t, j.gitea.final(commit, "stackrun/app/dev"), "success")
	require.Regexp(t, "stopped without a result.*exit code 137", j.cli.Show(run).Error)
	require.Contains(t, j.cli.Stackrun("logs", j.cli.Runs(app)[0].ID), "Removed the lock of")
}

func (j journey) launchFaults(t *testing.T) {
	j.ticking.Store(true)
	refuse := func(status int, body object) func(http.ResponseWriter, func()) bool {
		return func(w http.ResponseWriter, _ func()) bool {
			answer(w, status, body)
			return true
		}
	}
	for _, c := range []struct {
		fault    func(http.ResponseWriter, func()) bool
		timeline string
	}{
		{refuse(http.StatusOK, object{"tasks": []any{}, "failures": []any{object{"reason": "Capacity is unavailable at this time"}}}), "Capacity is unavailable"},
		{refuse(http.StatusBadRequest, object{"__type": "ThrottlingException", "message": "Rate exceeded"}), "Rate exceeded"},
		// The task starts, and no answer ever says so.
		{func(_ http.ResponseWriter, start func()) bool { start(); panic(http.ErrAbortHandler) }, "running attempt 1"},
	} {
		j.ecs.setFault(c.fault)
		id := harness.Decode[protocol.Run](t, j.cli.Stackrun("run", app, "refresh", "--json")).ID
		harness.Eventually(t, "the timeline says "+c.timeline, func() bool { return strings.Contains(j.cli.Stackrun("show", id), c.timeline) })
		j.ecs.setFault(nil)
		run := j.cli.Ended(app, lifecycle.Succeeded)
		// The tick and the stream may both launch, so there can be a further task, but it gets no job.
		require.Len(t, regexp.MustCompile(`"msg":"runner began".*"run":"`+run.ID).FindAllString(read(t, j.log.Name()), -1), 1)
		counted := regexp.MustCompile(`"msg":"run ended".*"run":"` + run.ID + `".*"CloudWatchMetrics"`)
		harness.Eventually(t, "the run is counted", func() bool { return counted.MatchString(read(t, j.log.Name())) })
		require.Equal(t, 1, strings.Count(j.cli.Stackrun("logs", run.ID), "stackrun: pulumi refresh"))
	}

	j.ecs.mu.Lock()
	j.ecs.unpullable = true
	j.ecs.mu.Unlock()
	j.program("name: a, content: three")
	require.Contains(t, j.gitea.final(j.repo.Ship(), "stackrun/app/dev"), "failure: Failed: no task could start in 5 tries: CannotPullContainerError")
	require.Equal(t, []string{"two"}, j.cloud.Contents("a"))
}

func (j journey) everyCallIsAllowed(t *testing.T) {
	j.aws.mu.Lock()
	requests := slices.Collect(maps.Values(j.aws.requests))
	j.aws.mu.Unlock()
	roles := map[string]bool{}
	for _, r := range requests {
		roles[r.Role] = true
	}
	require.Len(t, roles, 9, "five functions and four task roles")
	for _, action := range []string{"s3:PutObject", "s3:DeleteObject"} {
		require.True(t, slices.ContainsFunc(requests, func(r request) bool {
			return r.Role == j.role("production", "apply") && r.Action == action && strings.Contains(r.Resource, "/shop/prod/stackrun-journal/")
		}), "no %s of a journal was recorded", action)
	}
	// A journal is read only after a crash.
	requests = append(requests, request{j.role("production", "apply"), "s3:GetObject", j.journalKey("shop/prod"), nil})
	t.Logf("%d different requests were recorded", len(requests))
	// Only a silent task is described or stopped, which takes too long to wait for.
	for _, function := range []string{"dispatch", "clock"} {
		for _, action := range []string{"ecs:DescribeTasks", "ecs:StopTask"} {
			requests = append(requests, request{j.prop(j.function(function), "Role"), action, awsARN("ecs", "task/stackrun/1"), nil})
		}
	}
	j.requireDecision(allowed, false, requests...)
}

func (j journey) journalKey(stack string) string {
	return "arn:aws:s3:::" + text(j.parameter("/deployment"), "stateBucket") + "/.pulumi/backups/" + stack + "/stackrun-journal/1.base"
}

func (j journey) deniedCalls(*testing.T) {
	state := "arn:aws:s3:::" + text(j.parameter("/deployment"), "stateBucket")
	table, artifacts := awsARN("dynamodb", "table/stackrun-records"), strings.Replace(state, "state", "artifacts", 1)
	var forbidden []request
	forbid := func(role string, calls ...string) {
		for call := range slices.Chunk(calls, 2) {
			forbidden = append(forbidden, request{Role: role, Action: call[0], Resource: call[1]})
		}
	}
	for profile, other := range map[string]string{"default": "shop/prod", "production": "app/dev"} {
		for _, kind := range []string{"preview", "apply"} {
			role := j.role(profile, kind)
			forbid(role,
				"dynamodb:GetItem", table, "dynamodb:PutItem", table, "dynamodb:Query", table+"/index/due", "dynamodb:GetRecords", table+"/stream/1",
				"ecs:DescribeTasks", awsARN("ecs", "task/stackrun/1"), "ecs:DeleteCluster", awsARN("ecs", "cluster/stackrun"),
				"ecs:RunTask", text(j.parameter("/profiles/default"), "taskDefinition"),
				"lambda:UpdateFunctionCode", awsARN("lambda", "function:stackrun-api"), "lambda:InvokeFunction", awsARN("lambda", "function:stackrun-clock"),
				"ssm:GetParameter", awsARN("ssm", "parameter/stackrun/secrets/passphrase/"+profile),
				"ssm:PutParameter", awsARN("ssm", "parameter/stackrun/profiles/default"),
				"ssm:GetParametersByPath", awsARN("ssm", "parameter/stackrun"),
				"secretsmanager:GetSecretValue", awsARN("secretsmanager", "secret:ci/gitea-AbCdEf"),
				"s3:GetObject", artifacts+"/runs/1/diff.json", "s3:PutBucketPolicy", state, "s3:PutBucketVersioning", state,
				"secretsmanager:GetSecretValue", awsARN("secretsmanager", "secret:stackrun/passphrase/"+profile+"-AbCdEf"),
				"s3:PutObject", "arn:aws:s3:::"+assetsBucket+"/code.zip",
				"ecr:PutImage", awsARN("ecr", "repository/stackrun/runner"),
				"iam:DetachRolePolicy", role, "iam:PassRole", j.role("production", "apply"), "sts:AssumeRole", j.role("production", "apply"),
				"s3:GetObject", state+"/.pulumi/stacks/"+other+".json", "s3:PutObject", state+"/.pulumi/backups/"+other+"/1.json",
				"s3:PutObject", state+"/.pulumi/stacks/"+other+".json", "s3:DeleteObject", state+"/.pulumi/locks/organization/"+other+"/1.json",
				"s3:GetObject", j.journalKey(other), "s3:PutObject", j.journalKey(other), "s3:DeleteObject", j.journalKey(other),
			)
			forbidden = append(forbidden, request{role, "events:PutEvents", awsARN("events", "event-bus/default"), object{"events:source": []string{"stackrun"}}})
			forbidden = append(forbidden, request{role, "ecs:RunTask", awsARN("ecs", "task-definition/mine:1"), object{"ecs:cluster": awsARN("ecs", "cluster/stackrun")}})
		}
	}
	// Production may read base/dev, and a deny cannot leave one stack of */dev out.
	forbidden = slices.DeleteFunc(forbidden, func(r request) bool {
		return r.Action == "s3:GetObject" && (strings.HasSuffix(r.Resource, "app/dev.json") || r.Resource == j.journalKey("app/dev"))
	})
	own := state + "/.pulumi/stacks/app/dev.json"
	forbid(j.role("default", "preview"), "s3:PutObject", own, "s3:DeleteObject", own, "s3:PutObject", state+"/.pulumi/locks/organization/app/dev/1.json",
		"s3:PutObject", j.journalKey("app/dev"), "s3:DeleteObject", j.journalKey("app/dev"), "sts:AssumeRole", "arn:aws:iam::222222222222:role/change")
	forbid(j.role("production", "apply"), "s3:PutObject", state+"/.pulumi/stacks/base/dev.json", "sts:AssumeRole", "arn:aws:iam::222222222222:role/change")
	j.requireDecision(denied, true, forbidden...)
	j.requireDecision(allowed, true, request{j.role("default", "apply"), "s3:PutObject", "arn:aws:s3:::anything/else", nil})

	function := func(name string) string { return j.prop(j.function(name), "Role") }
	keys := func(partition string) object { return object{"dynamodb:LeadingKeys": []string{partition}} }
	j.requireDecision(notGranted, false,
		request{function("webhook"), "s3:GetObject", own, nil},
		request{function("webhook"), "dynamodb:PutItem", table, keys("stack#app/dev")},
		request{function("webhook"), "ssm:GetParameter", awsARN("ssm", "parameter/stackrun/secrets/gitea-token"), nil},
		request{function("status"), "dynamodb:PutItem", table, keys("token#1")},
		request{function("status"), "dynamodb:PutItem", table, keys("runs#1")},
		request{function("status"), "s3:GetObject", artifacts + "/runs/1-1/plan", nil},
		request{function("api"), "s3:GetObject", own, nil},
		request{function("dispatch"), "ssm:GetParameter", awsARN("ssm", "parameter/stackrun/secrets/db-password"), nil},
		request{function("dispatch"), "iam:PassRole", "arn:aws:iam::123456789012:role/admin", passedToECS},
		request{function("clock"), "iam:PassRole", function("api"), passedToECS},
		request{function("api"), "iam:PassRole", j.role("default", "apply"), passedToECS},
		request{j.role("production", "apply"), "s3:GetObject", own, nil},
	)
	j.requireDecision(denied, false, request{function("dispatch"), "dynamodb:PutItem", table, keys("token#1")})
}

// Package accounts runs the real API, runner, Pulumi and AWS SDK against an AWS on loopback
// that tells credentials and regions apart.
package accounts

import (
	"context"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/forge/plain"
	"github.com/stackrun/stackrun/internal/identity"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
	"github.com/stackrun/stackrun/test/standin"
)

func TestMain(m *testing.M) {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	harness.Main(m, "./runner", "./test/accounts/pulumi-resource-aws")
}

// edges are the Git host, and the check of a task's role, which the rehearsal covers.
type edges struct {
	plain.Host
	remote string
}

func (e edges) Remote(context.Context, string) (forge.Remote, error) {
	return forge.Remote{URL: e.remote}, nil
}

func (edges) Check(context.Context, launch.Task, string) error { return nil }

type oneHost struct{ host forge.Host }

func (h oneHost) Host(string) (forge.Host, error) { return h.host, nil }

type installation struct {
	*plane.Plane
	t         *testing.T
	aws       *cloud
	repo      *harness.Repo
	url       string
	artifacts *objects.Bucket
}

func install(t *testing.T) *installation {
	t.Parallel()
	harness.Tool(t, "pulumi")
	remote := harness.ServeGit(t, t.TempDir()) + "/infra.git"
	p, err := plane.Open(filepath.Join(t.TempDir(), "table.db"), "a/infra", remote)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close() })
	in := &installation{Plane: p, t: t, aws: startCloud(t), repo: harness.NewRepo(t, remote)}
	in.artifacts = objects.New(s3.NewFromConfig(standin.Config(in.aws.url, "api")), "artifacts")
	server := httptest.NewServer((&api.Server{
		Store: p.Store, Installation: p.Store.Limits, Artifacts: in.artifacts,
		Runners: &runners.Service{
			Store: p.Store, Installation: p.Store.Limits, Hosts: oneHost{edges{remote: remote}}, Roles: edges{},
			Passphrase: func(context.Context, config.Profile) (string, error) { return "passphrase", nil },
			Backend:    "s3://state?region=" + taskRegion, Region: taskRegion, Heartbeat: time.Second,
			Trail: runners.TrailRole{ARN: trailRole, Assume: identity.Lender(standin.Config(in.aws.url, taskKey))},
		},
	}).Handler())
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

// setRegions gives the installation the AWS profiles dev and prod.
func (in *installation) setRegions(dev, prod string) {
	account := func(id, region string) config.AWSProfile {
		return config.AWSProfile{Preview: "arn:aws:iam::" + id + ":role/preview", Apply: "arn:aws:iam::" + id + ":role/apply", Region: region}
	}
	profile := in.Store.Limits.Profiles[config.DefaultProfile]
	profile.Task.AWSProfiles = map[string]config.AWSProfile{"dev": account("222222222222", dev), "prod": account("333333333333", prod)}
	in.Store.Limits.Profiles[config.DefaultProfile] = profile
}

func (in *installation) program(project string, resources ...string) {
	in.repo.Write(project+"/Pulumi.yaml", fmt.Sprintf("name: %s\nruntime: yaml\noutputs: {name: from-%[1]s}\nresources:\n  %s\n", project, strings.Join(resources, "\n  ")))
}

func bucket(name string) string {
	return name + ": {type: aws:Bucket, properties: {name: " + name + "}}"
}

// ship pushes a stackrun.yaml with some entries, and returns the last of the runs that follow.
func (in *installation) ship(entries ...string) *lifecycle.Run {
	in.t.Helper()
	in.repo.Write("stackrun.yaml", "version: 1\nstacks:\n  - {"+strings.Join(entries, "}\n  - {")+"}\n")
	in.repo.Ship()
	require.NoError(in.t, in.Deliver())
	return in.work()
}

// work runs tasks until there are none.
func (in *installation) work() (last *lifecycle.Run) {
	t := in.t
	t.Helper()
	for {
		tasks, err := in.Settle(t.Context())
		require.NoError(t, err)
		if len(tasks) == 0 {
			require.NotNil(t, last, "nothing has run")
			return last
		}
		for _, task := range tasks {
			home := t.TempDir()
			harness.Shell{T: t, Dir: home, Env: slices.Concat(harness.Env(home), in.aws.env(), []string{
				"TMPDIR=" + home, protocol.EnvURL + "=" + in.url, protocol.EnvAttempt + "=" + task.Attempt, protocol.EnvClaimCode + "=" + task.Code,
			})}.Run(harness.Binary("runner"))
			last, err = in.Store.Run(t.Context(), lifecycle.RunOf(task.Attempt))
			require.NoError(t, err)
			require.Empty(t, last.Error)
		}
	}
}

func TestStacksDeployToTheirAccountsAndRegionsWhileStateStaysWithTheTask(t *testing.T) {
	in := install(t)
	in.setRegions("eu-west-1", "ap-south-1")
	in.program("base", bucket("by-variable"))
	app := []string{
		"base: {type: pulumi:pulumi:StackReference, properties: {name: organization/base/dev}}",
		`byConfig: {type: aws:Bucket, properties: {name: '${base.outputs["name"]}'}}`,
		"fixed: {type: pulumi:providers:aws, properties: {profile: prod, region: " + taskRegion + "}}",
		"certificates: {type: aws:Bucket, properties: {name: certificates}, options: {provider: '${fixed}'}}",
		"other: {type: pulumi:providers:aws}",
		"byProvider: {type: aws:Bucket, properties: {name: by-provider}, options: {provider: '${other}'}}",
	}
	in.program("app", app...)
	in.program("home", bucket("at-home"))
	in.program("away", bucket("own-backend"))
	entries := []string{
		"dir: base, env: {AWS_PROFILE: dev}",
		"dir: app, stack: prod, dependsOn: [base/dev], env: {AWS_PROFILE: dev}, config: {aws:profile: prod}",
		"dir: home, hooks: {afterInstall: ['printf \"[default]\\nregion = us-west-2\\n\" > own; echo AWS_CONFIG_FILE=$PWD/own >> $STACKRUN_ENV']}",
		"dir: away, backend: 's3://theirs', env: {AWS_PROFILE: dev}",
	}
	in.ship(entries...)
	require.ElementsMatch(t, []string{
		"PUT by-variable 222222222222-apply eu-west-1",
		"PUT from-base 333333333333-apply ap-south-1",
		"PUT certificates 333333333333-apply us-east-1",
		"PUT by-provider 222222222222-apply eu-west-1",
		"PUT at-home task us-west-2",
		"PUT own-backend 222222222222-apply eu-west-1",
	}, in.aws.take())

	in.program("app", append(app, bucket("later"))...)
	run := in.ship(entries...)
	require.Equal(t, []string{"PUT later 333333333333-apply ap-south-1"}, in.aws.take(), "a stack keeps its regions once it has resources")
	require.NotEmpty(t, run.RestorePoint, "the runner's own writes reach the state")
	require.Empty(t, run.Warnings)
}

// The released stackrun ignored an AWS profile's region, which comes to the same as having none.
func TestResourcesAndApprovedPlansInTheTasksRegionStayThere(t *testing.T) {
	in := install(t)
	in.setRegions("", "")
	in.program("app", bucket("first"))
	in.program("planned", bucket("approved"))
	const app, planned = "dir: app, config: {aws:profile: dev}", "dir: planned, approval: always, config: {aws:profile: dev}"
	in.ship(app)
	waiting := in.ship(app, planned)
	require.Equal(t, []string{"PUT first 222222222222-apply us-east-1"}, in.aws.take())

	in.setRegions("eu-west-1", "")
	_, err := in.Store.UpdateStack(t.Context(), waiting.Stack, func(s *lifecycle.State) error {
		return s.Approve(waiting.ID, lifecycle.Approver{Name: "ann", Plan: waiting.Approval.Plan})
	})
	require.NoError(t, err)
	require.Equal(t, lifecycle.Succeeded, in.work().State)
	require.Equal(t, []string{"PUT approved 222222222222-apply us-east-1"}, in.aws.take())

	in.program("app", bucket("first"), bucket("second"))
	run := in.ship(app, planned)
	require.Equal(t, []string{"PUT second 222222222222-apply us-east-1"}, in.aws.take())
	require.Len(t, run.Warnings, 1)
	require.Contains(t, run.Warnings[0], "AWS profile dev names the region eu-west-1, but the stack's resources are in us-east-1")

	const renamed = app + ", name: shop"
	require.Equal(t, lifecycle.Succeeded, in.ship(renamed, planned).State, "under another name it plans no change")

	run = in.ship(renamed+", env: {AWS_REGION: eu-west-1}", planned)
	require.Subset(t, in.aws.take(), []string{"PUT first 222222222222-apply eu-west-1", "DELETE first 222222222222-apply us-east-1"})
	require.Empty(t, run.Warnings)
}

// Package services builds stackrun's services on their AWS edges, and reads the clock
// function's events. It only wires, as package local does for one machine.
package services

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsecs "github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/api/web"
	"github.com/stackrun/stackrun/internal/artifact"
	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/control"
	"github.com/stackrun/stackrun/internal/control/repos"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/control/setup"
	"github.com/stackrun/stackrun/internal/forge/hosts"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/identity"
	"github.com/stackrun/stackrun/internal/ingest"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/launch/ecs"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/report"
	"github.com/stackrun/stackrun/internal/secrets/awssecrets"
	"github.com/stackrun/stackrun/internal/secrets/passphrases"
)

// heartbeat weighs how soon a cancel is heard and a log line seen against the
// invocations that each running task costs.
const heartbeat = 3 * time.Second

// Dispatcher returns the service that reads Git and launches tasks.
func Dispatcher(f *cloud.Function) *control.Dispatcher {
	return &control.Dispatcher{
		Store: f.Store, Installation: f.Installation, Hosts: gitHosts(f), Git: gitrepo.Reader{}, Sources: sources(f), Artifacts: artifacts(f), SlowTick: true,
		Launcher: &ecs.Launcher{
			Client: awsecs.NewFromConfig(f.AWS), Cluster: f.Setting(protocol.EnvCluster), APIURL: f.Setting(protocol.EnvURL),
			Placement: placements(f),
		},
	}
}

// Reporter returns the service that sends statuses, comments and notifications.
func Reporter(f *cloud.Function) *report.Reporter {
	directory := gitHosts(f)
	directory.ReadOnly = true
	return &report.Reporter{
		Store: f.Store, Installation: f.Installation, Hosts: directory,
		Artifacts: artifacts(f), URL: f.Installation.Hosting.PublicURL(f.Setting(protocol.EnvURL)), Secret: f.HostSecret, Publish: publisher(f),
	}
}

func gitHosts(f *cloud.Function) repos.Directory {
	return repos.Directory{Store: f.Store, Installation: f.Installation, Clients: hosts.New(f.Installation, f.HostSecret)}
}

func sources(f *cloud.Function) *artifact.Reader {
	return &artifact.Reader{
		Installation: f.Installation, Secret: f.HostSecret, Keep: artifacts(f).KeepLayer, AWS: func(context.Context) (aws.Config, error) { return f.AWS, nil },
	}
}

func artifacts(f *cloud.Function) *objects.Bucket {
	return objects.New(s3.NewFromConfig(f.AWS, func(o *s3.Options) {
		// A stand-in for S3 has no DNS name for each bucket, and the SDK has no
		// variable for saying so.
		o.UsePathStyle = o.BaseEndpoint != nil
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	}), f.Setting(protocol.EnvArtifacts))
}

// API returns the HTTP API and the dashboard.
func API(f *cloud.Function) http.Handler {
	directory := gitHosts(f)
	keeper := &passphrases.Keeper{Secrets: f.Secrets, Copies: awssecrets.NewCopies(f.AWS, f.Installation.Name), Store: f.Store}
	server := &api.Server{
		Store: f.Store, Installation: f.Installation, Secrets: f.Secrets,
		Artifacts: artifacts(f),
		Setup: &setup.Service{
			Store: f.Store, Installation: f.Installation, Hosts: directory, Secrets: f.Secrets, Passphrases: keeper,
			WebhookURL: strings.TrimRight(f.Setting(protocol.EnvWebhookURL), "/") + ingest.Path,
		},
		Runners: &runners.Service{
			Sources: sources(f),
			Trail:   runners.TrailRole{ARN: f.Setting(protocol.EnvTrailRole), Assume: identity.Lender(f.AWS)},
			Roles:   &identity.Verifier{AWS: f.AWS, Placement: placements(f)},
			Store:   f.Store, Installation: f.Installation, Hosts: directory, Secrets: f.Secrets, Passphrase: keeper.Of,
			Backend: f.Setting(protocol.EnvBackend), Region: f.AWS.Region, Heartbeat: heartbeat, KeepDiff: artifacts(f).KeepDiff,
		},
	}
	dashboard := &web.Dashboard{API: server.Handler(), Gate: auth.Gate{Store: f.Store, Installation: f.Installation}, Secret: f.HostSecret}
	return dashboard.Handler()
}

// placements reads where a profile's tasks run. It is not cached: after a
// deployment the task definition that a stale one names is inactive.
func placements(f *cloud.Function) func(context.Context, string) (launch.Placement, error) {
	client := ssm.NewFromConfig(f.AWS)
	return func(ctx context.Context, profile string) (placement launch.Placement, err error) {
		name := f.Installation.PlacementParameter(profile)
		out, err := client.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
		if _, missing := errors.AsType[*ssmtypes.ParameterNotFound](err); missing {
			return placement, &launch.Refused{Reason: fmt.Sprintf("profile %s is not deployed (there is no parameter %s); deploy the installation again", profile, name)}
		} else if err != nil {
			return placement, fmt.Errorf("reading %s: %w", name, err)
		}
		return placement, json.Unmarshal([]byte(aws.ToString(out.Parameter.Value)), &placement)
	}
}

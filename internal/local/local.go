// Package local runs all of stackrun in one process and one folder. The handlers
// and the runner are the ones that run on AWS; only the edges differ.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/api/web"
	"github.com/stackrun/stackrun/internal/artifact"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control"
	"github.com/stackrun/stackrun/internal/control/repos"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/control/setup"
	"github.com/stackrun/stackrun/internal/forge/hosts"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/ingest"
	"github.com/stackrun/stackrun/internal/launch/process"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/local/remote"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/report"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/secrets/passphrases"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
	"github.com/stackrun/stackrun/internal/telemetry"
	"github.com/stackrun/stackrun/internal/wake"
)

// Options configure an instance.
type Options struct {
	Dir    string
	Listen string
	// Installation is the path of an installation file, or "".
	Installation string
	// PassEnv names further variables that programs get.
	PassEnv []string
	// Skew is added to the clock.
	Skew time.Duration
	// Runner is the command that starts a runner.
	Runner []string
	// Ready is called once the instance serves.
	Ready func(Info)
	// Messages receives what a person at the terminal should know.
	Messages io.Writer
	// Instrument, if it is set, may wrap the store's table and the handler, to count their calls.
	Instrument func(*store.Store, http.Handler) http.Handler
}

// ConfigError means that the options, not the machine, are at fault.
type ConfigError struct{ error }

func (e *ConfigError) Unwrap() error { return e.error }

// instance is a running local mode.
type instance struct {
	Options
	info       Info
	store      *store.Store
	secrets    files.Store
	keeper     *passphrases.Keeper
	keys       map[string]string
	registry   *registry
	buckets    *buckets
	launcher   *process.Launcher
	dispatcher *control.Dispatcher
	bell       *runners.Bell
}

// Serve runs an instance until ctx ends. It then waits for its runners to stop in
// good order, since their state is in its S3, unless abandon is closed first.
func Serve(ctx context.Context, o Options, abandon <-chan struct{}) (err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return &ConfigError{errors.New("git is not on PATH; install it")}
	}
	installation, err := readInstallation(o.Installation)
	if err != nil {
		return &ConfigError{err}
	}
	if o.Dir, err = filepath.Abs(o.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(o.Dir, "git"), 0o700); err != nil {
		return &ConfigError{fmt.Errorf("%w; choose another folder with --dir", err)}
	}

	// The table's lock is what keeps a second instance out of the folder.
	var wakeups queue
	var bell runners.Bell
	records, err := bolt.Open(filepath.Join(o.Dir, "table.db"), func(key table.Key) {
		bell.Ring(key)
		wakeups.wake(key)
	})
	if errors.Is(err, bolt.ErrInUse) {
		return &ConfigError{fmt.Errorf("another `stackrun local` is using %s; stop it, or choose another folder with --dir", o.Dir)}
	} else if err != nil {
		return err
	}
	defer records.Close()
	_ = os.Remove(filepath.Join(o.Dir, infoFile))
	if err := records.Expire(time.Now()); err != nil {
		return err
	}
	listener, err := listen(o.Dir, o.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()

	i := &instance{Options: o, store: store.New(records), bell: &bell, secrets: files.Store{Dir: filepath.Join(o.Dir, "secrets")}}
	i.store.Now = func() time.Time { return time.Now().Add(o.Skew).UTC() }
	i.keeper = &passphrases.Keeper{Secrets: i.secrets, Copies: files.Store{Dir: filepath.Join(o.Dir, "passphrase-copies")}, Store: i.store}
	if err := i.open(ctx, installation, "http://"+listener.Addr().String()); err != nil {
		return err
	}
	defer i.buckets.db.Close()
	handler, router, err := i.assemble()
	if err != nil {
		return err
	}
	defer i.launcher.Output.Close()
	if o.Instrument != nil {
		handler = o.Instrument(i.store, handler)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()

	if err := i.dispatcher.Resume(ctx); err != nil {
		return err
	}
	withdraw, err := announce(o.Dir, i.info)
	if err != nil {
		return err
	}
	defer withdraw()
	o.Ready(i.info)
	go i.pruneCache(ctx)
	wakeups.run(ctx, router)
	i.drain(abandon)
	return nil
}

// open reads or makes the instance's credentials, and opens its buckets.
func (i *instance) open(ctx context.Context, installation *config.Installation, url string) (err error) {
	i.keys = map[string]string{}
	for _, name := range []string{secretToken, secretGitPush, secretGitRead, secretWebhook, secretBucketKey} {
		if i.keys[name], err = secrets.Ensure(ctx, i.secrets, name); err != nil {
			return err
		}
	}
	if err := i.store.PutToken(ctx, i.keys[secretToken], store.Token{Kind: store.Instance, Name: "admin", Note: "local.json", Rights: config.AllRights()}); err != nil {
		return err
	}
	// A token that has been replaced would otherwise be good for ever.
	tokens, err := i.store.Tokens(ctx)
	for _, token := range tokens {
		if token.Kind == store.Instance && token.ID != store.TokenID(i.keys[secretToken]) {
			err = errors.Join(err, i.store.RevokeToken(ctx, token.ID, "admin"))
		}
	}
	if err != nil {
		return err
	}
	i.registry = newRegistry(installation, url+"/git")
	i.store.Limits = installation
	if i.buckets, err = openBuckets(filepath.Join(i.Dir, "s3.db"), url, i.keys[secretBucketKey]); err != nil {
		return err
	}
	i.info = Info{
		URL: url, Token: i.keys[secretToken],
		Git:        strings.Replace(url, "://", "://stackrun:"+i.keys[secretGitPush]+"@", 1) + "/git/" + hostName,
		WebhookURL: url + ingest.Path + hostName, WebhookSecret: i.keys[secretWebhook],
		PulumiEnv: map[string]string{"PULUMI_BACKEND_URL": i.buckets.backend()},
	}
	admin, err := i.gate().Bearer(ctx, i.info.Token)
	if err != nil {
		return err
	}
	link, err := i.gate().NewLink(ctx, admin, linkLife)
	if err != nil {
		return err
	}
	i.info.SignIn = url + protocol.LinkPage(link)
	// An installation may have no default profile, or name a passphrase that is yet to be set.
	if profile, ok := installation.Profiles[config.DefaultProfile]; ok {
		if passphrase, err := i.keeper.Of(ctx, profile); err == nil {
			i.info.PulumiEnv["PULUMI_CONFIG_PASSPHRASE"] = passphrase
		}
	}
	return nil
}

// linkLife is long, as the link waits in a terminal. It works once all the same.
const linkLife = 24 * time.Hour

func (i *instance) gate() auth.Gate { return auth.Gate{Store: i.store, Installation: i.registry} }

// assemble wires the handlers that are five functions on AWS.
func (i *instance) assemble() (http.Handler, *wake.Router, error) {
	git := &remote.Server{Dir: filepath.Join(i.Dir, "git"), PushToken: i.keys[secretGitPush], ReadToken: i.keys[secretGitRead], Pushed: i.pushed}
	names, err := git.Repositories()
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		i.registry.add(name)
	}
	clients := hosts.New(i.registry, i.secrets.Get)
	clients.Replace(hostName, builtInHost{host: i.registry.Current().Hosts[hostName], readToken: git.ReadToken})
	directory := repos.Directory{Store: i.store, Installation: i.registry, Clients: clients}

	if i.launcher, err = i.newLauncher(); err != nil {
		return nil, nil, err
	}
	artifacts := objects.New(i.buckets.client(), artifactBucket)
	// ECR and S3 are read as whoever runs local mode.
	own := sync.OnceValues(func() (aws.Config, error) { return awsconfig.LoadDefaultConfig(context.Background()) })
	sources := &artifact.Reader{
		Installation: i.registry, Secret: i.secrets.Get, Keep: artifacts.KeepLayer, AWS: func(context.Context) (aws.Config, error) { return own() },
	}
	i.dispatcher = &control.Dispatcher{
		Store: i.store, Installation: i.registry, Hosts: directory, Git: gitrepo.Reader{}, Launcher: i.launcher, LastingDisk: true,
		Artifacts: artifacts, Sources: sources,
	}
	server := &api.Server{
		Store: i.store, Installation: i.registry, Secrets: i.secrets, Artifacts: artifacts,
		Setup: &setup.Service{
			Store: i.store, Installation: i.registry, Hosts: directory, Secrets: i.secrets, Passphrases: i.keeper, WebhookURL: i.info.URL + ingest.Path,
		},
		Runners: &runners.Service{
			Store: i.store, Installation: i.registry, Hosts: directory, Secrets: i.secrets, Passphrase: i.keeper.Of,
			Backend: i.buckets.backend(), Masks: []string{i.buckets.key}, Heartbeat: 500 * time.Millisecond, Bell: i.bell,
			KeepDiff: artifacts.KeepDiff, Sources: sources,
		},
	}

	mux := http.NewServeMux()
	mux.Handle("/", (&web.Dashboard{API: server.Handler(), Gate: i.gate(), Secret: i.secrets.Get}).Handler())
	mux.Handle(ingest.Path, &ingest.Handler{Store: i.store, Installation: i.registry, Secret: i.secrets.Get})
	mux.Handle("/git/"+hostName+"/", http.StripPrefix("/git/"+hostName, git))
	mux.Handle(s3Path, i.buckets)
	return onlyLoopback(mux), &wake.Router{Store: i.store, Handlers: map[string]wake.Handler{
		store.HandlerDispatch: i.dispatcher,
		store.HandlerStatus: &report.Reporter{
			Store: i.store, Installation: i.registry, Hosts: directory, Artifacts: artifacts, URL: i.info.URL, Secret: i.secrets.Get,
		},
	}}, nil
}

func (i *instance) newLauncher() (*process.Launcher, error) {
	output, err := os.OpenFile(filepath.Join(i.Dir, "runners.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return &process.Launcher{
		Command: i.Runner, Output: output,
		Env: append(os.Environ(),
			protocol.EnvURL+"="+i.info.URL,
			protocol.EnvWorkDir+"="+filepath.Join(i.Dir, "work"),
			protocol.EnvPassEnv+"="+strings.Join(i.PassEnv, ","),
			"PULUMI_HOME="+filepath.Join(i.Dir, "pulumi"),
			// These tasks are not ECS's, even if local mode itself runs in one.
			"ECS_CONTAINER_METADATA_URI_V4=",
		),
		Stopped: func(attempt, task, reason string) {
			if err := i.dispatcher.Tasks().Stopped(context.Background(), attempt, task, reason); err != nil {
				slog.ErrorContext(telemetry.With(context.Background(), telemetry.IDs{Attempt: attempt}), "recording that a task stopped", "error", err)
			}
		},
	}, err
}

// drain stops the runners. Their runs are queued again, and go on at the next start.
func (i *instance) drain(abandon <-chan struct{}) {
	tasks, gone := i.launcher.Close()
	select {
	case <-gone:
		return
	case <-time.After(time.Second):
	}
	_, _ = fmt.Fprintf(i.Messages, "Waiting for %s to finish what is in flight. Interrupt again to stop waiting; the next start recovers what is left.\n", lifecycle.Count(tasks, "run"))
	select {
	case <-gone:
	case <-abandon:
	}
}

//go:build unix

// Command sandbox gives the functions something to talk to: moto with a table, a
// bucket and the secrets of events/installation.yaml, and a Git host that takes
// statuses and has no repositories. Run it from the top of the checkout.
//
//	sandbox                  serves on the address in events/env.json, for `sam local invoke`
//	sandbox FUNCTION EVENT   invokes one function without Docker, and prints its answer
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets/awssecrets"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table/dynamo"
	"github.com/stackrun/stackrun/test/standin"
)

// What the sample events were made with.
const (
	fixedAddress = "127.0.0.1:15000"
	sampleSecret = "sample-secret"
	sampleToken  = "sample-token"
	sampleCommit = "0123456789abcdef0123456789abcdef01234567"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	address := fixedAddress
	if len(args) > 0 {
		if len(args) != 2 || !slices.Contains(release.Functions, strings.ToLower(args[0])) || args[1] == "" {
			return fmt.Errorf("usage: make invoke FUNCTION=%s EVENT=events/NAME.json", strings.Join(release.Functions, "|"))
		}
		address = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	address = listener.Addr().String()
	installation, env, err := readSamples(address)
	if err != nil {
		return err
	}
	moto, err := standin.StartMoto()
	if err != nil {
		return err
	}
	defer moto.Close()
	mux := http.NewServeMux()
	mux.Handle("/", moto)
	mux.HandleFunc("/git-host/", gitHost)
	go func() { _ = http.Serve(listener, mux) }()
	if err := seed(ctx, installation, env); err != nil {
		return err
	}
	if len(args) > 0 {
		return invoke(strings.ToLower(args[0]), args[1], installation, env)
	}
	fmt.Printf("The sandbox is at %s until it is interrupted.\n", address)
	<-ctx.Done()
	return nil
}

// readSamples returns the installation file and the variables, pointed at an address.
func readSamples(address string) (installation []byte, env map[string]string, err error) {
	read := func(name string) []byte {
		data, readErr := os.ReadFile(filepath.Join("events", name))
		err = errors.Join(err, readErr)
		return bytes.ReplaceAll(data, []byte(fixedAddress), []byte(address))
	}
	var file struct{ Parameters map[string]string }
	installation, variables := read(protocol.InstallationFile), read("env.json")
	if err == nil {
		err = json.Unmarshal(variables, &file)
	}
	return installation, file.Parameters, err
}

func gitHost(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.URL.Path, "/statuses/") {
		http.NotFound(w, r)
		return
	}
	fmt.Fprintln(os.Stderr, "The Git host got", r.Method, r.URL.Path)
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write([]byte("{}"))
}

// seed stores what the sample events refer to.
func seed(ctx context.Context, file []byte, env map[string]string) error {
	installation, err := config.ParseInstallation(protocol.InstallationFile, file)
	if err != nil {
		return err
	}
	cfg := standin.Config(env["AWS_ENDPOINT_URL"], "sandbox")
	if err := standin.CreateTable(ctx, cfg, env[protocol.EnvTable]); err != nil {
		return err
	}
	records := store.New(dynamo.New(dynamodb.NewFromConfig(cfg), env[protocol.EnvTable]))
	repository := installation.Repositories[0].Name
	_, bucketErr := s3.NewFromConfig(cfg).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(env[protocol.EnvArtifacts])})
	_, requestErr := records.AddRequest(ctx, repository, store.Request{Ref: "refs/heads/main"})
	_, stackErr := records.ObserveStack(ctx, repository, "app/prod", lifecycle.Observation{}, func(string) bool { return false })
	return errors.Join(bucketErr, requestErr, stackErr,
		awssecrets.New(cfg, installation).Put(ctx, "sample", sampleSecret),
		records.PutToken(ctx, sampleToken, store.Token{Name: "sandbox", Rights: config.AllRights()}),
		records.UpdateRepository(ctx, repository, func(*store.Repository) ([]lifecycle.CommitStatus, error) {
			return []lifecycle.CommitStatus{{Commit: sampleCommit, Context: "stackrun/app/dev", Status: lifecycle.StatusSuccess, Description: "Deployed"}}, nil
		}))
}

func invoke(function, eventFile string, installation []byte, variables map[string]string) error {
	event, err := os.ReadFile(eventFile)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "stackrun-invoke-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	bootstrap := filepath.Join(dir, "bootstrap")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", bootstrap, "./functions/"+function)
	build.Stderr = os.Stderr
	if err := errors.Join(build.Run(), os.WriteFile(filepath.Join(dir, protocol.InstallationFile), installation, 0o600)); err != nil {
		return err
	}
	env := standin.Env(variables["AWS_ENDPOINT_URL"], "sandbox")
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	lambda, err := standin.StartLambda(bootstrap, 60, env, os.Stderr)
	if err != nil {
		return err
	}
	defer lambda.Close()
	answer, err := lambda.Invoke(event)
	if err == nil {
		fmt.Println(string(answer))
	}
	return err
}

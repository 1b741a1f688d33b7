//go:build unix

// Package standin holds the stand-ins for AWS that the integration tests and
// `make invoke` share: moto, and Lambda's runtime interface emulator. All listen
// on loopback only.
package standin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stackrun/stackrun/internal/table"
)

// The account and region that moto plays.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// server is a child process that listens on an address.
type server struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func serve(cmd *exec.Cmd, address string) (*server, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &server{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(s.exited)
	}()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		if connection, err := net.Dial("tcp", address); err == nil {
			return s, connection.Close()
		}
		select {
		case <-s.exited:
			return nil, fmt.Errorf("%s ended: %s", cmd.Path, cmd.ProcessState)
		case <-time.After(20 * time.Millisecond):
		}
	}
	s.Close()
	return nil, fmt.Errorf("%s did not listen on %s", cmd.Path, address)
}

// Close ends the process.
func (s *server) Close() {
	_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
	<-s.exited
}

// Moto is a running moto, and the handler through which to reach it. That takes
// one request at a time: moto's transactions are not isolated, and a cancelled
// one erases the writes that ran beside it.
type Moto struct {
	*server
	mu    sync.Mutex
	proxy http.Handler
}

// For each item of a transaction, moto copies the table with its whole stream, and so
// gets slower with each write. A stream's records never change, and need no copy.
const shareStreamRecords = `from moto.dynamodb.models.table import StreamRecord
StreamRecord.__deepcopy__ = lambda self, memo: self
`

// StartMoto starts the moto_server on PATH.
func StartMoto() (*Moto, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	patches, err := os.MkdirTemp("", "moto-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(patches)
	if err := os.WriteFile(filepath.Join(patches, "sitecustomize.py"), []byte(shareStreamRecords), 0o600); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(address)
	cmd := exec.Command("moto_server", "-H", host, "-p", port)
	cmd.Env = append(Env("http://"+address, "moto"), "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "HOME="+os.Getenv("HOME"), "PYTHONPATH="+patches)
	s, err := serve(cmd, address)
	return &Moto{server: s, proxy: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})}, err
}

func (m *Moto) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	// A caller that gives up must not leave its request running beside the next.
	r = r.WithContext(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.proxy.ServeHTTP(w, r)
}

// SecretKey returns the secret that goes with an access key here.
func SecretKey(accessKey string) string { return "secret-of-" + accessKey }

// Env returns an environment whose AWS calls all go to endpoint.
func Env(endpoint, accessKey string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=" + Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey(accessKey),
	}
}

// Config is [Env] for clients in this process.
func Config(endpoint, accessKey string) aws.Config {
	return aws.Config{
		BaseEndpoint: &endpoint, Region: Region,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, SecretKey(accessKey), ""),
	}
}

// CreateTable creates a table with stackrun's layout.
func CreateTable(ctx context.Context, cfg aws.Config, name string) error {
	keys := func(partition, sort string) []types.KeySchemaElement {
		return []types.KeySchemaElement{{AttributeName: &partition, KeyType: "HASH"}, {AttributeName: &sort, KeyType: "RANGE"}}
	}
	_, err := dynamodb.NewFromConfig(cfg).CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: &name, BillingMode: types.BillingModePayPerRequest, KeySchema: keys(table.AttrPartition, table.AttrSort),
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: new(table.AttrPartition), AttributeType: "S"}, {AttributeName: new(table.AttrSort), AttributeType: "S"},
			{AttributeName: new(table.AttrDueShard), AttributeType: "S"}, {AttributeName: new(table.AttrDue), AttributeType: "N"},
		},
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName: new(table.DueIndex), KeySchema: keys(table.AttrDueShard, table.AttrDue), Projection: &types.Projection{ProjectionType: "KEYS_ONLY"},
		}},
		StreamSpecification: &types.StreamSpecification{StreamEnabled: new(true), StreamViewType: "NEW_IMAGE"},
	})
	return err
}

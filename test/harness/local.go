package harness

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/local"
)

// Local is a running `stackrun local`, with a cloud for its stacks.
type Local struct {
	CLI
	Info    local.Info
	Data    string
	Cloud   Cloud
	Process *Process

	env, args []string
}

// StartLocal starts an instance. Of options, those that start with -- are flags
// and the others variables.
func StartLocal(t testing.TB, options ...string) *Local {
	t.Helper()
	Tool(t, "pulumi")
	l := &Local{CLI: CLI{Shell{T: t}}, Data: t.TempDir(), Cloud: NewCloud(t), env: Env(t.TempDir())}
	for _, option := range options {
		if strings.HasPrefix(option, "--") {
			l.args = append(l.args, option)
		} else {
			l.env = append(l.env, option)
		}
	}
	l.Start()
	return l
}

// Start starts the instance, again if it has been stopped, with any further flags.
func (l *Local) Start(flags ...string) {
	l.T.Helper()
	file := filepath.Join(l.Data, "local.json")
	_ = os.Remove(file)
	cmd := exec.Command("stackrun", slices.Concat([]string{"local", "--dir", l.Data, "--listen", "127.0.0.1:0"}, l.args, flags)...)
	cmd.Env = l.env
	l.Process = Start(l.T, cmd)
	l.Process.Await("local.json is written", func() bool {
		info, err := local.Find(l.Data)
		l.Info = info
		return err == nil
	})
	l.Env = append(Env(l.T.TempDir()), "STACKRUN_URL="+l.Info.URL, "STACKRUN_TOKEN="+l.Info.Token)
}

// Installation returns the path of the instance's installation file, or "".
func (l *Local) Installation() string {
	for _, arg := range l.args {
		if path, found := strings.CutPrefix(arg, "--installation="); found {
			return path
		}
	}
	return ""
}

// Repo returns an empty repository whose origin is the instance.
func (l *Local) Repo(name string) *Repo { return NewRepo(l.T, l.Info.Git+"/"+name+".git") }

// Pulumi returns a shell in which the stock CLI works on the instance's state.
func (l *Local) Pulumi(dir string) Shell {
	env := append(slices.Clone(l.Env), "TESTCLOUD_DIR="+l.Cloud.Dir)
	for name, value := range l.Info.PulumiEnv {
		env = append(env, name+"="+value)
	}
	return Shell{T: l.T, Dir: dir, Env: env}
}

// S3 returns the address of the instance's S3.
func (l *Local) S3() string {
	backend, err := url.Parse(l.Info.PulumiEnv["PULUMI_BACKEND_URL"])
	require.NoError(l.T, err)
	return backend.Query().Get("endpoint")
}

// Locks returns how many locks there are on the instance's stacks.
func (l *Local) Locks() int {
	status, listing := Request(l.T, http.MethodGet, l.S3()+"/state?list-type=2&prefix=.pulumi/", nil)
	require.Equal(l.T, http.StatusOK, status)
	require.Contains(l.T, listing, "<Key>.pulumi/stacks/", "the listing is not of a Pulumi backend")
	return strings.Count(listing, "<Key>.pulumi/locks/")
}

// Request makes an HTTP request. header holds names and values.
func Request(t testing.TB, method, address string, body []byte, header ...string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequest(method, address, bytes.NewReader(body))
	require.NoError(t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

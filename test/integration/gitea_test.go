//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

// gitea is a running Gitea with one user, dev.
type gitea struct {
	t   *testing.T
	URL string
	// admin may do anything, write may post statuses, and read only read code.
	admin, write, read string
}

const giteaSettings = `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[log]
LEVEL = warn
`

func startGitea(t *testing.T) *gitea {
	address, err := standin.FreeAddress()
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(address)
	g := &gitea{t: t, URL: "http://" + address}

	// Gitea will not run as root, and another user cannot reach root's folders.
	dir, err := os.MkdirTemp("", "stackrun-gitea-")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	binary, settings := filepath.Join(dir, "gitea"), filepath.Join(dir, "app.ini")
	require.NoError(t, os.WriteFile(binary, []byte(read(t, harness.Tool(t, "gitea"))), 0o755))
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, port, g.URL), 0o600))
	attributes := &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		const nobody = 65534
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		require.NoError(t, os.Chown(dir, nobody, nobody))
		require.NoError(t, os.Chown(settings, nobody, nobody))
	}
	command := func(args string) *exec.Cmd {
		cmd := exec.Command(binary, append([]string{"-w", dir, "-c", settings}, strings.Fields(args)...)...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}, attributes
		return cmd
	}
	run := func(args string) string {
		output, err := command(args).CombinedOutput()
		require.NoError(t, err, "%s", output)
		words := strings.Fields("- " + string(output))
		return words[len(words)-1]
	}
	run("migrate")
	run("admin user create --username dev --password dev-pass-123 --email dev@example.test --must-change-password=false")
	g.admin = run("admin user generate-access-token -u dev --raw -t admin --scopes all")
	g.write = run("admin user generate-access-token -u dev --raw -t write --scopes write:repository")
	g.read = run("admin user generate-access-token -u dev --raw -t read --scopes read:repository")
	harness.Start(t, command("web")).Await("Gitea listens", func() bool {
		connection, err := net.Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	return g
}

func (g *gitea) call(method, path string, body object) any {
	g.t.Helper()
	encoded, _ := json.Marshal(body)
	status, reply := harness.Request(g.t, method, g.URL+"/api/v1"+path, encoded, "Authorization", "token "+g.admin, "Content-Type", "application/json")
	require.Less(g.t, status, http.StatusMultipleChoices, reply)
	return harness.Decode[any](g.t, reply)
}

// repo creates the private repository dev/infra.
func (g *gitea) repo() *harness.Repo {
	g.call(http.MethodPost, "/user/repos", object{"name": "infra", "private": true, "default_branch": "main"})
	return harness.NewRepo(g.t, strings.Replace(g.URL, "://", "://dev:"+g.admin+"@", 1)+"/dev/infra.git")
}

// final waits until a status of a commit is no longer pending, and returns it as "state: description".
func (g *gitea) final(commit, context string) (status string) {
	g.t.Helper()
	harness.Eventually(g.t, context+" has a final status on Gitea", func() bool {
		for _, s := range list(g.call(http.MethodGet, "/repos/dev/infra/commits/"+commit+"/status", nil), "statuses") {
			if text(s, "context") == context && text(s, "status") != "pending" {
				status = text(s, "status") + ": " + text(s, "description")
			}
		}
		return status != "" || g.t.Failed()
	})
	return status
}

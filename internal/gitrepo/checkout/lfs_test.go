package checkout_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/test/sshgit"
)

func TestLFSOverSSHAndFromAServerThatTheRepositoryNames(t *testing.T) {
	oid := fmt.Sprintf("%x", sha256.Sum256([]byte("whole")))
	var authorization atomic.Value
	objects := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		if r.Method == http.MethodPost {
			_, _ = fmt.Fprintf(w, `{"objects": [{"oid": %q, "actions": {"download": {"href": "http://%s%s"}}}]}`, oid, r.Host, r.URL.Path)
		} else {
			_, _ = io.WriteString(w, filepath.Base(filepath.Dir(filepath.Dir(r.URL.Path))))
		}
	}))
	t.Cleanup(objects.Close)
	server := sshgit.Start(t)
	server.LFS = map[string]string{"acme/infra.git": fmt.Sprintf(`{"href": "%s/whole", "header": {"Authorization": "granted"}}`, objects.URL)}
	remote := forge.NewRemote(config.Host{SSH: &config.SSH{URL: server.URL}}, "acme/infra.git", "", "")
	remote.SSH = &forge.SSHKey{Private: server.Key, KnownHosts: server.KnownHosts}
	repo := server.Repo("acme/infra.git")
	repo.Write(".gitattributes", "*.bin filter=lfs\n")
	repo.Write("a.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:"+oid+"\nsize 5\n")
	repo.Write("plain.bin", "never a pointer")
	fetch := func() (string, error) {
		dir := t.TempDir()
		err := checkout.Merged(t.Context(), dir, repo.Env, remote, checkout.Merge{Head: repo.Ship()})
		content, _ := os.ReadFile(filepath.Join(dir, "a.bin"))
		return string(content), err
	}

	content, err := fetch()
	require.Equal(t, []any{"whole", nil, "granted"}, []any{content, err, authorization.Load()})
	repo.Write(".lfsconfig", "[lfs]\nurl = "+objects.URL+"/wrong/\n")
	content, err = fetch()
	require.ErrorContains(t, err, "cannot be fetched: a.bin: its content is not what its pointer says")
	require.Equal(t, []any{"", ""}, []any{content, authorization.Load()})
}

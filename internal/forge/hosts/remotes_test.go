package hosts_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge/hosts"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestWhichCredentialARemoteGets(t *testing.T) {
	ssh := &config.SSH{URL: "git@a.test:", Key: "key"}
	for _, c := range []struct {
		host config.Host
		want []string
	}{
		{config.Host{Type: config.PlainGit}, []string{"https://a.test/a/b", "", "", ""}},
		{config.Host{Type: config.PlainGit, Username: "me", ReadToken: "read"}, []string{"https://a.test/a/b", "me", "read", "read"}},
		{config.Host{Type: config.PlainGit, SSH: ssh}, []string{"git@a.test:a/b", "", "", "key"}},
		{config.Host{Type: config.GitLab, Token: "write", SSH: ssh}, []string{"git@a.test:a/b.git", "", "", "key"}},
		{config.Host{Type: config.GitHub, App: &config.GitHubApp{PrivateKey: "app"}, SSH: ssh}, []string{"git@a.test:a/b.git", "", "", "key"}},
	} {
		c.host.URL = "https://a.test"
		installation := &config.Installation{Hosts: map[string]config.Host{"h": c.host}, Repositories: []config.Repository{{Name: "a/b", Host: "h"}}}
		host, err := hosts.New(installation, func(_ context.Context, name string) (string, error) { return name, nil }).Host("a/b")
		require.NoError(t, err)
		remote, err := host.Remote(t.Context(), "a/b")
		require.NoError(t, err)
		require.Equal(t, c.want, []string{remote.URL, remote.Username, remote.Password, remote.Secret()})
		if c.host.Type == config.PlainGit {
			_, err := host.Authors(t.Context(), "a/b", "abc")
			require.ErrorAs(t, err, new(*lifecycle.Refusal), "notAuthor fails closed")
		}
	}
}

package checkout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
)

func TestLocatingASubmodule(t *testing.T) {
	remote := func(web, ssh string) forge.Remote {
		host := config.Host{URL: web}
		if ssh != "" {
			host.SSH = &config.SSH{URL: ssh}
		}
		return forge.NewRemote(host, "acme/infra.git", "x", "secret")
	}
	web, short, long := remote("https://a.test/code", ""), remote("", "git@a.test:"), remote("https://a.test", "ssh://git@ssh.a.test:2222")
	for _, c := range []struct {
		home      forge.Remote
		url, want string
	}{
		{web, "../lib.git", "https://a.test/code/acme/lib.git secret"},
		{web, "git@A.test:acme/lib", "https://a.test/code/acme/lib secret"},
		{web, "ssh://git@a.test:2222/acme/lib", "https://a.test/code/acme/lib secret"},
		{web, "https://me@a.test:443/code/acme/lib", "https://a.test/code/acme/lib secret"},
		{web, "http://a.test/code/acme/lib", "http://a.test/code/acme/lib "},
		{web, "https://a.test:8443/lib", "https://a.test:8443/lib "},
		{web, "https://a.test@b.test/lib", "https://a.test@b.test/lib "},
		{web, "https://a.test.b.test/lib", "https://a.test.b.test/lib "},
		{short, "../../other/lib", "git@a.test:other/lib secret"},
		{short, "ssh://me@a.test/srv/lib", "ssh://git@a.test/srv/lib secret"},
		{short, "https://a.test/acme/lib", "git@a.test:acme/lib secret"},
		{long, "git@a.test:acme/lib", "ssh://git@ssh.a.test:2222/acme/lib secret"},
		{long, "https://a.test/acme/lib", "ssh://git@ssh.a.test:2222/acme/lib secret"},
	} {
		found, err := locate(c.home, c.home, c.url)
		require.NoError(t, err, c.url)
		require.Equal(t, c.want, found.URL+" "+found.Secret(), c.url)
	}
	for url, want := range map[string]string{
		"file:///srv/lib": "is refused", "/srv/lib": "is refused", "ext::true": "is refused", "git://a.test/lib": "is refused",
		"-x@a.test:lib": "is refused", "https://me:hunter2@b.test/lib": "is refused",
		"git@b.test:lib": "another host", "ssh://git@a.test:2222/lib": "another host", "../../../b.test/lib": "leads to no repository",
	} {
		_, err := locate(short, short, url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

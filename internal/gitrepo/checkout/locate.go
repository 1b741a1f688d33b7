package checkout

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
)

// locate returns the remote of a submodule that parent declares with the given URL.
// home is the run's repository. Its credential goes only with an address that is made
// from its own, so that no spelling in .gitmodules can send it elsewhere.
func locate(home, parent forge.Remote, url string) (forge.Remote, error) {
	if strings.HasPrefix(url, "./") || strings.HasPrefix(url, "../") {
		return relative(parent, url)
	}
	wanted, ok := config.ParseGitAddress(url)
	if !ok {
		// The URL is left out, since it may hold a password.
		return forge.Remote{}, errors.New("its URL is refused; in .gitmodules write a relative one, or one for HTTPS or SSH with no password")
	}
	base, _ := config.ParseGitAddress(home.Base)
	web, _ := config.ParseGitAddress(home.Web)
	switch {
	case wanted.SSH() == base.SSH() && wanted.Endpoint() == base.Endpoint():
		if base.SSH() {
			// The two forms differ in where a path starts.
			base.Scheme = wanted.Scheme
		}
		base.Path = wanted.Path
		home.URL = base.String()
	case wanted.SSH() && (wanted.Host == base.Host || wanted.Host == web.Host) && (wanted.Port == "" || !base.SSH()):
		home.URL = config.JoinGitURL(home.Base, below(base.Path, wanted.Path))
	case wanted.SSH():
		return forge.Remote{}, fmt.Errorf("%s is on another host, for which there is no SSH key; give its HTTPS address in .gitmodules if it is public, or mirror it to this host", url)
	case base.SSH() && (wanted.Endpoint() == web.Endpoint() || (home.Web == "" && wanted.Host == base.Host && wanted.Port == "")):
		home.URL = config.JoinGitURL(home.Base, below(web.Path, wanted.Path))
	default:
		return forge.Remote{URL: wanted.String()}, nil
	}
	return home, nil
}

// relative changes the path of a remote, and so never its server.
func relative(parent forge.Remote, url string) (forge.Remote, error) {
	address, _ := config.ParseGitAddress(parent.URL)
	joined := path.Join(strings.TrimPrefix(address.Path, "/"), url)
	if strings.HasPrefix(address.Path, "/") {
		address.Path = "/" + joined
	} else {
		address.Path = joined
	}
	if _, ok := config.ParseGitAddress(address.String()); !ok || config.Leaves(joined) {
		return forge.Remote{}, fmt.Errorf("%q leads to no repository on the host of %s; correct it in .gitmodules", url, parent.URL)
	}
	parent.URL = address.String()
	return parent, nil
}

// below returns a path without a folder that it may start with.
func below(folder, p string) string {
	return strings.TrimPrefix(strings.TrimLeft(p, "/"), strings.Trim(folder, "/")+"/")
}

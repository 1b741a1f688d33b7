package config

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// GitAddress is a place that Git reaches over HTTP or SSH.
type GitAddress struct {
	// Scheme is http, https or ssh, or empty for SSH's short form, user@host:path.
	Scheme string
	// Port is empty for the scheme's usual one.
	User, Host, Port string
	Path             string
}

var (
	shortAddress = regexp.MustCompile(`^(?:([^@/:]+)@)?([^@/:]+):(.*)$`)
	// Neither may start with a dash, which the ssh program would take for an option.
	addressUser = regexp.MustCompile(`^(\w[\w.+-]*)?$`)
	addressHost = regexp.MustCompile(`^[\w:][\w.:-]*$`)
	addressPath = regexp.MustCompile(`^([^-:?#\pC][^?#\pC]*)?$`)
)

// ParseGitAddress reads an address. It refuses one with a password, and those of
// Git's other transports, which read local files or run programs.
func ParseGitAddress(text string) (GitAddress, bool) {
	var a GitAddress
	if parts := shortAddress.FindStringSubmatch(text); parts != nil && !strings.Contains(text, "://") {
		a = GitAddress{User: parts[1], Host: parts[2], Path: parts[3]}
	} else {
		u, err := url.Parse(text)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https" && u.Scheme != "ssh") || strings.ContainsAny(text, "?#") {
			return a, false
		}
		if _, password := u.User.Password(); password {
			return a, false
		}
		a = GitAddress{u.Scheme, u.User.Username(), u.Hostname(), u.Port(), u.Path}
	}
	a.Host = strings.ToLower(a.Host)
	return a, addressUser.MatchString(a.User) && addressHost.MatchString(a.Host) && addressPath.MatchString(a.Path)
}

// SSH reports whether the address is reached over SSH.
func (a GitAddress) SSH() bool { return a.Scheme == "" || a.Scheme == "ssh" }

// Endpoint returns host:port.
func (a GitAddress) Endpoint() string {
	usual := map[string]string{"http": "80", "https": "443"}
	return net.JoinHostPort(a.Host, cmp.Or(a.Port, usual[a.Scheme], "22"))
}

// String returns the address as Git takes it.
func (a GitAddress) String() string {
	if a.Scheme == "" {
		return strings.TrimPrefix(a.User+"@", "@") + a.Host + ":" + a.Path
	}
	u := url.URL{Scheme: a.Scheme, Host: strings.TrimSuffix(net.JoinHostPort(a.Host, a.Port), ":"), Path: a.Path}
	if a.User != "" {
		u.User = url.User(a.User)
	}
	return u.String()
}

// JoinGitURL adds a path to an address. One that follows git@host: stays relative to
// the user's home.
func JoinGitURL(base, path string) string {
	if strings.HasSuffix(base, ":") {
		return base + path
	}
	return strings.TrimRight(base, "/") + "/" + path
}

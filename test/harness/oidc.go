package harness

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// OIDCSecret is that of the client "stackrun" at an [OIDC].
const OIDCSecret = "client-secret"

// OIDC is a running oidc-provider. It keeps to the standard where mocks do not: like Okta, it leaves
// the address and the groups out of an ID token that comes with an access token. It also insists on PKCE.
type OIDC struct {
	Issuer string

	t    testing.TB
	file string
}

// OIDCSettings are what an [OIDC] goes by. Any password signs in to an account.
type OIDCSettings struct {
	// Redirect is read once, at the first request.
	Redirect string                 `json:"redirect"`
	Accounts map[string]OIDCAccount `json:"accounts"`
	// Trouble makes the token endpoint answer "500", or "hang up".
	Trouble string `json:"trouble"`
}

// OIDCAccount is an account's claims.
type OIDCAccount struct {
	Email    string   `json:"email"`
	Verified bool     `json:"email_verified"`
	Groups   []string `json:"groups"`
}

// StartOIDC starts a provider, which needs [OIDC.Set] before its first request.
func StartOIDC(t testing.TB) *OIDC {
	t.Helper()
	o := &OIDC{t: t, file: filepath.Join(t.TempDir(), "provider.json")}
	process := Start(t, exec.Command(Tool(t, "node"), filepath.Join(Root(), "tools", "oidc", "serve.js"), filepath.Join(Root(), "bin", "oidc-modules"), o.file))
	process.Await("it listens", func() bool {
		if found := regexp.MustCompile(`issuer (\S+)\n`).FindStringSubmatch(process.Output()); found != nil {
			o.Issuer = found[1]
		}
		return o.Issuer != ""
	})
	return o
}

// Set replaces the provider's settings.
func (o *OIDC) Set(settings OIDCSettings) {
	encoded, err := json.Marshal(settings)
	require.NoError(o.t, err)
	require.NoError(o.t, os.WriteFile(o.file, encoded, 0o600))
}

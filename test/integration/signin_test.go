//go:build integration

package integration

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
)

func TestSigningInWithARealProvider(t *testing.T) {
	t.Parallel()
	provider, installation := harness.StartOIDC(t), filepath.Join(t.TempDir(), "installation.yaml")
	require.NoError(t, os.WriteFile(installation, fmt.Appendf(nil, `signIn:
  issuer: %s
  clientId: stackrun
  clientSecret: {secret: oidc}
  scopes: [groups]
  roles: [{role: approver, groups: [release]}]
`, provider.Issuer), 0o600))
	l := harness.StartLocal(t, "--installation="+installation)
	l.SetSecret("oidc", harness.OIDCSecret)

	// signIn goes through the provider's forms as an account, and returns the page that it ends on.
	signIn := func(account, email string, verified bool, groups ...string) string {
		provider.Set(harness.OIDCSettings{
			Redirect: l.Info.URL + "/signin/callback", Accounts: map[string]harness.OIDCAccount{account: {Email: email, Verified: verified, Groups: groups}},
		})
		jar, err := cookiejar.New(nil)
		require.NoError(t, err)
		browser := http.Client{Jar: jar}
		visit := func(method, target string, form url.Values) (address, page string) {
			request, err := http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(form.Encode()))
			require.NoError(t, err)
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			response, err := browser.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			return response.Request.URL.String(), html.UnescapeString(string(body))
		}
		address, page := visit(http.MethodGet, l.Info.URL+"/signin/oidc?next=/tokens", nil)
		for _, prompt := range []string{"login", "consent"} {
			require.Contains(t, address, provider.Issuer, page)
			address, page = visit(http.MethodPost, address, url.Values{"prompt": {prompt}, "login": {account}, "password": {"any"}})
		}
		return page
	}
	const ann, signedIn = "ann@example.test", "Sign out"
	require.Contains(t, signIn("ann", ann, false, "release"), "says that ann@example.test is not verified")
	require.Contains(t, signIn("ann", ann, true, "staff"), "has no role here")
	require.Contains(t, signIn("ann", ann, true, "staff", "release"), signedIn)
	require.Contains(t, l.Stackrun("token", "list"), "approver")

	require.Contains(t, signIn("successor", ann, true, "release"), "stackrun token revoke --person ann@example.test --forget-account")
	l.Stackrun("token", "revoke", "--person", ann)
	require.NotContains(t, signIn("successor", ann, true, "release"), signedIn, "revoking alone hands the address to nobody")
	require.Contains(t, l.Stackrun("token", "revoke", "--person", ann, "--forget-account"), "The next account to sign in as ann@example.test")
	require.Contains(t, signIn("successor", ann, true, "release"), signedIn)
	require.Contains(t, l.Stackrun("audit"), "forget account")
	require.Contains(t, l.Try("stackrun", "token", "revoke", "--person", "bo@example.test", "--forget-account").Stderr, "no account is tied")
}

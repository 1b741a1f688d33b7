package browser

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestSigningInOverHTTPSWithARealProvider(t *testing.T) {
	t.Parallel()
	s, provider := newScene(t), harness.StartOIDC(t)
	settings := harness.OIDCSettings{Redirect: s.server.URL + "/signin/callback", Accounts: map[string]harness.OIDCAccount{
		"ann": {Email: "ann@example.test", Verified: true, Groups: []string{"release"}},
	}}
	provider.Set(settings)
	require.NoError(t, s.secrets.Put(t.Context(), "oidc", harness.OIDCSecret))
	s.Installation().SignIn = &config.SignIn{
		Issuer: provider.Issuer, ClientID: "stackrun", ClientSecret: "oidc", Scopes: []string{"groups"}, GroupsClaim: "groups", Session: 12 * time.Hour,
		Roles: []config.Assignment{{Grant: config.Grant{Role: config.Approver, Stacks: []string{"app/*"}}, Groups: []string{"release"}}},
	}
	s.list("dir: app", "dir: payments")
	s.push("List the stacks")
	page := protocol.RunPage(s.last("app/dev").ID)

	// To the browser the provider is another site, so the way back is one on which a strict cookie would be lost.
	b := s.phone()
	b.open(page)
	b.follow("#oidc")
	require.Equal(t, http.StatusUnauthorized, b.follow("a[href$='/abort']"))
	require.Contains(t, b.text("[role=alert]"), "access_denied")
	b.follow("#oidc")
	b.fill("input[name=login]", "ann")
	b.fill("input[name=password]", "any")
	b.follow("button[type=submit]")
	require.Equal(t, http.StatusOK, b.follow("button[type=submit]"))
	require.Equal(t, s.server.URL+page, run(b, chromedp.Location()))
	require.Equal(t, "ann@example.test", b.text(".who"))

	own := b.ownCookies()
	require.Len(t, own, 1, "the cookie of the sign-in's flow is gone")
	session := own[0]
	require.Equal(t, []any{"__Host-stackrun", true, true, network.CookieSameSiteLax}, []any{session.Name, session.Secure, session.HTTPOnly, session.SameSite})
	require.NotContains(t, run(b, chromedp.Evaluate[string]("document.cookie")), "stackrun")

	// A token of one's own reaches no further than its maker, and says so.
	b.follow("header a[href='/tokens']")
	b.fill("select[name=role]", "approver")
	b.follow("#create")
	require.Equal(t, "approver of app/*\napprover of app/*", b.text("tbody .wide"))

	b.follow("header button")
	require.Empty(t, b.ownCookies())
	// The provider still knows the browser, and sends it straight back.
	for trouble, want := range map[string]string{"500": "it answered with 500", "hang up": "did not answer"} {
		settings.Trouble = trouble
		provider.Set(settings)
		require.Equal(t, http.StatusUnauthorized, b.follow("#oidc"))
		require.Contains(t, b.text("[role=alert]"), want)
		require.NotContains(t, b.text("[role=alert]"), "clientId")
	}
}

// ownCookies leaves out the provider's, which has the same host.
func (b *tab) ownCookies() (own []*network.Cookie) {
	for _, cookie := range b.cookies() {
		if strings.Contains(cookie.Name, "stackrun") {
			own = append(own, cookie)
		}
	}
	return own
}

package auth

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
	"github.com/stackrun/stackrun/test/fakeissuer"
)

const (
	entra = "https://login.microsoftonline.com/00000000-0000-0000-0000-000000000001/v2.0"
	okta  = "https://example.okta.test"
)

type says = fakeissuer.Claims

// shapedProvider takes the place of the network. It answers under any issuer's name, with claims
// that are shaped as that provider's documents say.
type shapedProvider struct {
	issuer string
	key    *rsa.PrivateKey
	// idToken is added to the claims that every ID token has. Userinfo fails if it is nil.
	idToken, userinfo says
	// stalls is the last part of a path at which it never answers.
	stalls string
}

func (p *shapedProvider) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	answer := json.NewEncoder(w).Encode
	switch filepath.Base(r.URL.Path) {
	case p.stalls:
		<-r.Context().Done()
		return nil, r.Context().Err()
	case "openid-configuration":
		_ = answer(says{"issuer": p.issuer, "token_endpoint": p.issuer + "/token", "jwks_uri": p.issuer + "/keys", "userinfo_endpoint": p.issuer + "/userinfo"})
	case "keys":
		keys := oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "key", Algorithm: oidc.RS256}}}
		keys.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/keys", nil))
	case "token":
		all := says{"iss": p.issuer, "aud": "client", "sub": "account", "nonce": "nonce", "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, p.idToken)
		payload, _ := json.Marshal(all)
		_ = answer(says{"access_token": "access-secret", "token_type": "Bearer", "id_token": oidctest.SignIDToken(p.key, "key", oidc.RS256, string(payload))})
	case "userinfo":
		if p.userinfo == nil || r.Header.Get("Authorization") != "Bearer access-secret" {
			http.Error(w, "access-secret is no good", http.StatusUnauthorized)
			break
		}
		all := says{"sub": "account"}
		maps.Copy(all, p.userinfo)
		_ = answer(all)
	}
	return w.Result(), nil
}

func useShapedProvider(t *testing.T) *shapedProvider {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	p := &shapedProvider{key: key}
	providerClient.Transport = p
	t.Cleanup(func() { providerClient.Transport = nil })
	return p
}

func (p *shapedProvider) install(t *testing.T, issuer, more string) *OIDC {
	in, err := config.ParseInstallation("f", []byte("signIn: {issuer: '"+issuer+"', clientId: client, "+more+` roles: [
  {role: viewer, users: ["*@example.com", "*@example.org", guest@gmail.com]}, {role: approver, groups: release}]}`))
	require.NoError(t, err)
	file, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	p.issuer = issuer
	return &OIDC{Gate: Gate{Store: store.New(file), Installation: in}}
}

// signIn returns the person's name and rights, or why they were turned away.
func (p *shapedProvider) signIn(t *testing.T, o *OIDC, idToken, userinfo says) string {
	p.idToken, p.userinfo = idToken, userinfo
	session, err := o.Finish(t.Context(), "https://stackrun.test/signin/callback", Flow{"state", "nonce", "verifier"}, "state", "code")
	if err != nil {
		require.ErrorAs(t, err, new(*Denied))
		require.NotContains(t, err.Error(), "access-secret")
		return err.Error()
	}
	person, err := o.Gate.Browser(t.Context(), session.Secret)
	require.NoError(t, err)
	return person.Name + " is " + person.Held().String()
}

func TestTokensShapedLikeEachProviders(t *testing.T) {
	const ann, viewer, approver, trust = "ann@example.com", "^ann@example.com is viewer$", "^ann@example.com is viewer; approver$", "trustEmail: true,"
	p := useShapedProvider(t)
	for name, c := range map[string]struct {
		issuer, settings  string
		idToken, userinfo says
		want              string
	}{
		"Google Workspace":              {googleIssuer, "", says{"email": ann, "email_verified": true, "hd": "example.com"}, says{}, viewer},
		"Google's issuer without https": {googleIssuer, "", says{"iss": "accounts.google.com", "email": ann, "email_verified": true}, says{}, "personal Google account"},
		"a personal Google account":     {googleIssuer, trust, says{"email": ann, "email_verified": true}, says{"hd": "example.com"}, "personal Google account"},
		"another's Google Workspace":    {googleIssuer, "", says{"email": ann, "email_verified": true, "hd": "ample.com"}, says{}, "Workspace of ample.com"},
		"a Workspace's second domain":   {googleIssuer, "", says{"email": ann, "email_verified": true, "hd": "example.org"}, says{}, viewer},
		"Gmail":                         {googleIssuer, "", says{"email": "guest@gmail.com", "email_verified": true}, says{}, "^guest@gmail.com is viewer$"},
		"Gmail without a role":          {googleIssuer, "", says{"email": "other@gmail.com", "email_verified": true}, says{}, "has no role here"},

		"Entra":                           {entra, "", says{"tid": "1", "email": ann, "xms_edov": true, "groups": []string{"release"}}, nil, approver},
		"Entra with text for a boolean":   {entra, "", says{"tid": "1", "email": ann, "xms_edov": "1"}, nil, viewer},
		"Entra without xms_edov":          {entra, "", says{"tid": "1", "email": ann}, says{"email": ann}, "adds the optional claims email and xms_edov"},
		"Entra with trustEmail":           {entra, trust, says{"tid": "1", "email": ann}, says{"email": ann}, viewer},
		"Entra with an unverified domain": {entra, trust, says{"tid": "1", "email": ann, "xms_edov": false}, says{"email": ann, "email_verified": true}, "is not verified"},
		"Entra with no mail attribute":    {entra, trust, says{"tid": "1", "preferred_username": ann}, says{}, "gave no email address"},
		"another tenant of Entra":         {entra, "", says{"iss": "https://login.microsoftonline.com/2/v2.0", "email": ann, "xms_edov": true}, nil, "cannot be trusted"},
		"Entra with over 200 groups": {
			entra, "", says{"tid": "1", "email": "bo@other.test", "xms_edov": true, "_claim_names": says{"groups": "src1"}, "_claim_sources": says{"src1": says{"endpoint": entra}}},
			says{}, "too many groups",
		},

		"Okta's thin token":              {okta, "", says{"email": ann}, says{"email": ann, "email_verified": true, "groups": []string{"Everyone", "release"}}, approver},
		"a token with nothing but sub":   {okta, "", nil, says{"email": ann, "email_verified": true, "groups": "release"}, approver},
		"userinfo that says unverified":  {okta, trust, says{"email": ann}, says{"email": ann, "email_verified": false}, "is not verified"},
		"userinfo of another address":    {okta, "", says{"email": ann}, says{"email": "bo@example.com", "email_verified": true}, "does not say that ann@example.com is verified"},
		"a verdict on no address":        {okta, "", says{"email_verified": true}, says{"email": ann}, "does not say that ann@example.com is verified"},
		"userinfo of someone else":       {okta, "", says{"email": ann}, says{"sub": "other", "email": ann, "email_verified": true}, "spoke of someone else"},
		"the groups of someone else":     {okta, "", says{"email": ann, "email_verified": true}, says{"sub": "other", "groups": "release"}, viewer},
		"userinfo against the token":     {okta, "", says{"email": ann, "groups": []string{}}, says{"email": ann, "email_verified": true, "groups": "release"}, viewer},
		"userinfo that is down":          {okta, "", says{"email": ann}, nil, "did not answer; try again"},
		"a provider that sends no group": {okta, "", says{"email": "bo@other.test", "email_verified": true}, says{}, "sent no claim groups"},
	} {
		t.Run(name, func(t *testing.T) {
			require.Regexp(t, c.want, p.signIn(t, p.install(t, c.issuer, c.settings), c.idToken, c.userinfo))
		})
	}
}

func TestAProviderThatHangsIsNotTakenForAWrongSetting(t *testing.T) {
	p, patience := useShapedProvider(t), providerClient.Timeout
	require.Positive(t, patience)
	providerClient.Timeout = 20 * time.Millisecond
	t.Cleanup(func() { providerClient.Timeout = patience })
	for _, step := range []string{"openid-configuration", "token", "keys", "userinfo"} {
		t.Run(step, func(t *testing.T) {
			o, idToken, userinfo := p.install(t, okta, ""), says{"email": "ann@example.com"}, says{"email": "ann@example.com", "email_verified": true}
			p.stalls = step
			denial := p.signIn(t, o, idToken, userinfo)
			require.Contains(t, denial, "did not answer")
			require.NotRegexp(t, "clientId|signIn.issuer|trusted", denial)
			p.stalls = ""
			require.Equal(t, "ann@example.com is viewer", p.signIn(t, o, idToken, userinfo))
		})
	}
}

func TestAnAddressStaysWithItsFirstAccount(t *testing.T) {
	p := useShapedProvider(t)
	o := p.install(t, entra, "")
	as := func(subject, email string) string {
		return p.signIn(t, o, says{"sub": subject, "email": cmp.Or(email, "ann@example.com"), "xms_edov": true}, nil)
	}
	require.Contains(t, as("bo", "bo@other.test"), "has no role")
	require.Equal(t, "bo@example.com is viewer", as("bo", "bo@example.com"), "whoever is turned away is tied to nothing")
	for range 2 {
		require.Equal(t, "ann@example.com is viewer", as("ann", ""))
	}
	require.Contains(t, as("bo", "ANN@example.com"), "Another account has signed in here as ANN@example.com")
	require.Contains(t, as("ann", "ann2@example.com"), "--person ann@example.com --forget-account", "one account is not two approvers")

	forgotten, err := o.Gate.Store.ForgetAccount(t.Context(), o.Gate.Installation.Current().SignIn, "Ann@example.com", "admin")
	require.NoError(t, err)
	require.True(t, forgotten)
	require.Equal(t, "ann2@example.com is viewer", as("ann", "ann2@example.com"))
	require.Equal(t, "ann@example.com is viewer", as("successor", ""))

	o.Gate.Installation.Current().SignIn.ClientID = "new"
	require.Equal(t, "ann@example.com is viewer", p.signIn(t, o, says{"aud": "new", "sub": "pairwise", "email": "ann@example.com", "xms_edov": true}, nil))
}

// Package fakeissuer is a CI system's OpenID Connect issuer, on loopback. It also hands a job
// its tokens the way GitHub Actions does.
package fakeissuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/require"
)

// Subject is that of a job unless a test gives another.
const Subject = "repo:acme/shop:ref:refs/heads/main"

const requestSecret = "the-job's-own-secret"

// Claims are a token's, in JSON's types.
type Claims map[string]any

// Issuer signs tokens and publishes its key.
type Issuer struct {
	URL string
	// Down makes it answer every request with an error.
	Down atomic.Bool
	// Reads counts the requests for its description and its keys, and Handed the tokens that jobs got.
	Reads, Handed atomic.Int32

	t     testing.TB
	mu    sync.Mutex
	key   *rsa.PrivateKey
	keyID string
}

// Start starts an issuer that ends with the test.
func Start(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate replaces the issuer's key.
func (i *Issuer) Rotate() {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key, i.keyID = key, rand.Text()
}

// Token returns one for a job on the main branch of repository 42, with changes to its claims.
// A claim that is changed to nil is left out.
func (i *Issuer) Token(audience string, changes Claims) string {
	claims := Claims{
		"iss": i.URL, "aud": audience, "sub": Subject, "jti": rand.Text(), "exp": time.Now().Add(5 * time.Minute).Unix(),
		"repository": "acme/shop", "repository_id": "42", "ref": "refs/heads/main",
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, _ := json.Marshal(claims)
	i.mu.Lock()
	defer i.mu.Unlock()
	return oidctest.SignIDToken(i.key, i.keyID, oidc.RS256, string(payload))
}

// JobEnv returns the variables of a GitHub Actions job that may ask for tokens.
func (i *Issuer) JobEnv() []string {
	return []string{"GITHUB_ACTIONS=true", "ACTIONS_ID_TOKEN_REQUEST_URL=" + i.URL + "/job?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + requestSecret}
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case i.Down.Load():
		http.Error(w, "down for maintenance", http.StatusBadGateway)
	case r.URL.Path != "/job":
		i.Reads.Add(1)
		i.mu.Lock()
		server := oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: i.keyID, Algorithm: oidc.RS256}}}
		i.mu.Unlock()
		server.SetIssuer(i.URL)
		server.ServeHTTP(w, r)
	case r.Header.Get("Authorization") != "Bearer "+requestSecret || r.URL.Query().Get("api-version") == "":
		http.Error(w, "not this job's request", http.StatusUnauthorized)
	default:
		i.Handed.Add(1)
		_ = json.NewEncoder(w).Encode(map[string]string{"value": i.Token(r.URL.Query().Get("audience"), nil)})
	}
}

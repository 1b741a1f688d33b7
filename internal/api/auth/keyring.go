package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
)

// ErrIssuerDown means that a token may well be good, and that there is no way to tell just now.
var ErrIssuerDown = errors.New("stackrun cannot get the keys of the token's issuer")

// keysLife bounds how long a key is believed after its issuer has withdrawn it.
const keysLife = time.Hour

// issuerClient follows no redirect, so that it calls only addresses that have been checked.
var issuerClient = &http.Client{
	Timeout:       5 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// algorithms are those that sign with a private key.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// keyring keeps the public keys of issuers, by their URLs.
type keyring struct {
	mu   sync.Mutex
	sets map[string]keySet
}

// keySet is one issuer's keys. It fetches them again when it meets a key that it does not know.
type keySet struct {
	remote *oidc.RemoteKeySet
	until  time.Time
	// down is why the copy that one verification uses could not fetch them.
	down error
}

// VerifySignature implements [oidc.KeySet]. The verifier flattens errors to text, so an outage
// has to be told from a wrong signature here, where only the outage has a cause.
func (k *keySet) VerifySignature(ctx context.Context, raw string) ([]byte, error) {
	payload, err := k.remote.VerifySignature(ctx, raw)
	k.down = errors.Unwrap(err)
	return payload, err
}

// verify checks a token's signature, issuer and times. The audience is the caller's to check.
func (r *keyring) verify(ctx context.Context, issuer, raw string, now time.Time) (*oidc.IDToken, error) {
	keys, err := r.of(ctx, issuer, now)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrIssuerDown, issuer, err)
	}
	settings := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms, Now: func() time.Time { return now }}
	token, err := oidc.NewVerifier(issuer, &keys, settings).Verify(ctx, raw)
	switch {
	case keys.down != nil:
		return nil, fmt.Errorf("%w: %s: %w", ErrIssuerDown, issuer, keys.down)
	case err != nil:
		return nil, whyInvalid(err)
	default:
		return token, nil
	}
}

// of holds no lock while it asks an issuer, so that one which hangs holds up no other's jobs.
func (r *keyring) of(ctx context.Context, issuer string, now time.Time) (keySet, error) {
	r.mu.Lock()
	keys := r.sets[issuer]
	r.mu.Unlock()
	if now.Before(keys.until) {
		return keys, nil
	}
	address, err := discoverKeys(ctx, issuer)
	if err != nil {
		return keySet{}, err
	}
	keys = keySet{remote: oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), issuerClient), address), until: now.Add(keysLife)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sets == nil {
		r.sets = map[string]keySet{}
	}
	r.sets[issuer] = keys
	return keys, nil
}

// discoverKeys returns the address at which an issuer publishes its keys.
func discoverKeys(ctx context.Context, issuer string) (string, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, issuerClient), issuer)
	if err != nil {
		return "", err
	}
	var document struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&document); err != nil {
		return "", err
	}
	// Only an issuer on this machine can have an http:// address itself.
	if !strings.HasPrefix(document.Keys, "https://") && !strings.HasPrefix(document.Keys, strings.TrimRight(issuer, "/")+"/") {
		return "", fmt.Errorf("its jwks_uri %q is not an https:// address", document.Keys)
	}
	return document.Keys, nil
}

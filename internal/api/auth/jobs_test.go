package auth

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/test/fakeissuer"
)

const audience = "https://stackrun.example.test"

func trusting(issuer *fakeissuer.Issuer) map[string]config.Issuer {
	entry := func(stack string, claims map[string][]string) config.Issuer {
		return config.Issuer{URL: issuer.URL, Audience: audience + "/", Claims: claims, Stacks: []string{stack}}
	}
	return map[string]config.Issuer{
		"blog":    entry("blog/dev", map[string][]string{"repository_id": {"9001"}}),
		"shop":    entry("shop/dev", map[string][]string{"repository_id": {"42"}, "ref": {"refs/heads/main"}}),
		"staging": entry("shop/staging", map[string][]string{"repository_id": {"42"}, "ref": {"refs/heads/main"}, "protected": {"true"}}),
	}
}

func TestAJobIsAReleaserOfTheEntriesThatItMeets(t *testing.T) {
	issuer, jobs := fakeissuer.Start(t), &Jobs{}
	identify := func(changes fakeissuer.Claims) Person {
		job, err := jobs.Identify(t.Context(), trusting(issuer), issuer.Token(audience, changes), time.Now())
		require.NoError(t, err)
		return job
	}
	job := identify(nil)
	require.Equal(t, "repo:acme/shop:ref:refs/heads/main (CI / shop)", job.Name)
	require.Equal(t, "releaser of shop/dev", job.Held().String())
	job = identify(fakeissuer.Claims{"repository_id": 42, "protected": true, "aud": []string{"other", audience}})
	require.Equal(t, "releaser of shop/dev; releaser of shop/staging", job.Held().String())
	job = identify(fakeissuer.Claims{"sub": "a\x1b[2J\n" + strings.Repeat("ü", 500)})
	require.Regexp(t, `^[^\x1b\n]+ \(CI / shop\)$`, job.Name)
	require.Less(t, len(job.Name), 300, "the audit trail keeps its ending")
}

func TestARefusalNamesTheClaimAndNoValueOfTheInstallation(t *testing.T) {
	issuer, stranger, jobs := fakeissuer.Start(t), fakeissuer.Start(t), &Jobs{}
	token := func(changes fakeissuer.Claims) string { return issuer.Token(audience, changes) }
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(token(nil), ".")[1] + "."
	for _, c := range []struct{ token, reason string }{
		{token(fakeissuer.Claims{"ref": "refs/heads/topic"}), `: ref is "refs/heads/topic";`},
		{token(fakeissuer.Claims{"ref": nil}), ": ref is missing;"},
		{token(fakeissuer.Claims{"repository_id": "5"}), `: repository_id is "5";`},
		{token(fakeissuer.Claims{"aud": "another-service"}), `claim aud is "another-service"`},
		{token(fakeissuer.Claims{"aud": nil}), `claim aud is ""`},
		{token(fakeissuer.Claims{"sub": nil}), "no claim sub"},
		{token(fakeissuer.Claims{"exp": 1000}), "expired at 1970-01-01T00:16:40Z"},
		{token(fakeissuer.Claims{"exp": nil}), "expired"},
		{token(fakeissuer.Claims{"nbf": time.Now().Add(time.Hour).Unix()}), "not before"},
		{stranger.Token(audience, nil), "is not trusted here"},
		{stranger.Token(audience, fakeissuer.Claims{"iss": issuer.URL}), "signature"},
		{unsigned, "not valid"},
		{"a.b.c", "neither stackrun's nor"},
	} {
		_, err := jobs.Identify(t.Context(), trusting(issuer), c.token, time.Now())
		require.ErrorAs(t, err, new(*Denied), c.reason)
		require.ErrorContains(t, err, c.reason)
		require.NotRegexp(t, `"9001"|"42"|heads/main|example\.test|shop|blog`, err.Error())
	}
	require.Zero(t, stranger.Reads.Load(), "an issuer that is not listed is never called")
}

func TestKeysAreKeptForAWhileAndAnOutageIsNoRefusal(t *testing.T) {
	issuer, jobs, now := fakeissuer.Start(t), &Jobs{}, time.Now()
	token := func() string { return issuer.Token(audience, fakeissuer.Claims{"exp": now.Add(3 * keysLife).Unix()}) }
	identify := func(token string, at time.Time) error {
		_, err := jobs.Identify(t.Context(), trusting(issuer), token, at)
		return err
	}
	// The library finishes a fetch just after it has answered with it.
	settles := func(check func() bool) { require.Eventually(t, check, 10*time.Second, time.Millisecond) }

	issuer.Down.Store(true)
	require.ErrorIs(t, identify(token(), now), ErrIssuerDown)
	issuer.Down.Store(false)
	require.NoError(t, identify(token(), now))
	require.EqualValues(t, 2, issuer.Reads.Load())

	issuer.Down.Store(true)
	require.NoError(t, identify(token(), now), "a known key needs no issuer")
	issuer.Rotate()
	settles(func() bool { return errors.Is(identify(token(), now), ErrIssuerDown) })
	issuer.Down.Store(false)
	settles(func() bool { return identify(token(), now) == nil })

	withdrawn := token()
	issuer.Rotate()
	require.ErrorContains(t, identify(withdrawn, now.Add(keysLife)), "signature")
}

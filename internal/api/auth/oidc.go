package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// Denied is a sign-in or a CI job's token that was turned away, in words for whoever tried.
type Denied struct{ Reason string }

func (d *Denied) Error() string { return d.Reason }

func deny(format string, args ...any) error {
	return &Denied{lifecycle.Clip(fmt.Sprintf(format, args...), 600)}
}

// OIDC signs people in with the installation's provider, by the code flow with PKCE.
type OIDC struct {
	Gate   Gate
	Secret func(ctx context.Context, name string) (string, error)

	mu       sync.Mutex
	provider *oidc.Provider
}

// Flow is what a browser keeps while it is away at the provider.
type Flow struct{ State, Nonce, Verifier string }

var providerClient = &http.Client{Timeout: 10 * time.Second}

// client asks the provider about itself at the first sign-in, not at start-up, so that one
// which is down keeps nobody with a token out.
func (o *OIDC) client(ctx context.Context, callback string) (*config.SignIn, *oidc.Provider, *oauth2.Config, error) {
	settings := o.Gate.Installation.Current().SignIn
	if settings == nil {
		return nil, nil, nil, deny("This installation has no signIn in its file, so use a token.")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.provider == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, providerClient), settings.Issuer)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, nil, nil, deny("The identity provider did not answer. Try again later, or use a token. %v", err)
		} else if err != nil {
			return nil, nil, nil, deny("The identity provider cannot be used; check signIn.issuer, or use a token. %v", err)
		}
		o.provider = provider
	}
	return settings, o.provider, &oauth2.Config{
		ClientID: settings.ClientID, Endpoint: o.provider.Endpoint(), RedirectURL: callback,
		Scopes: append([]string{oidc.ScopeOpenID, "email"}, settings.Scopes...),
	}, nil
}

// Begin returns where to send a browser, which comes back to callback.
func (o *OIDC) Begin(ctx context.Context, callback string) (address string, flow Flow, err error) {
	_, _, client, err := o.client(ctx, callback)
	if err != nil {
		return "", flow, err
	}
	flow = Flow{rand.Text(), rand.Text(), oauth2.GenerateVerifier()}
	return client.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), flow, nil
}

// Finish starts a session for whom the provider's answer names.
func (o *OIDC) Finish(ctx context.Context, callback string, flow Flow, state, code string) (Session, error) {
	if !lifecycle.SameSecret(flow.State, state) {
		return Session{}, deny("This sign-in did not begin in this browser, or began too long ago. Try again.")
	}
	settings, provider, client, err := o.client(ctx, callback)
	if err != nil {
		return Session{}, err
	}
	if name := settings.ClientSecret; name != "" {
		secret, err := o.Secret(ctx, name)
		if err != nil {
			return Session{}, deny("The client's secret cannot be read; an admin sets it with `stackrun secret set %s`.", name)
		}
		client.ClientSecret = strings.TrimSpace(secret)
	}
	ctx = oidc.ClientContext(ctx, providerClient)
	granted, err := client.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return Session{}, denyExchange(err)
	}
	raw, _ := granted.Extra("id_token").(string)
	idToken, err := provider.Verifier(&oidc.Config{ClientID: settings.ClientID}).Verify(ctx, raw)
	switch {
	// go-oidc keeps only the text of this error.
	case err != nil && strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys"):
		return Session{}, deny("The identity provider did not answer with its keys. Try again later, or use a token. %v", err)
	case err != nil:
		return Session{}, deny("The identity provider's answer cannot be trusted: %v", err)
	case !lifecycle.SameSecret(flow.Nonce, idToken.Nonce):
		return Session{}, deny("The identity provider's answer is for another sign-in. Try again.")
	case idToken.Subject == "":
		return Session{}, deny("The identity provider's answer cannot be trusted: it has no claim sub.")
	}
	token, err := identify(ctx, settings, provider, idToken, granted).token()
	if err != nil {
		return Session{}, err
	}
	s := o.Gate.newSession()
	token.Expires = o.Gate.Store.Now().Add(s.Lasts)
	err = o.Gate.Store.SignIn(ctx, settings, idToken.Subject, s.Secret, token)
	if tied, ok := errors.AsType[*store.Tied](err); ok {
		return Session{}, denyTied(token.Name, tied.Address)
	}
	return s, err
}

func denyTied(address, tied string) error {
	const remedy = "an admin runs `stackrun token revoke --person %s --forget-account`."
	if strings.EqualFold(address, tied) {
		return deny("Another account has signed in here as %s before. If the address is now yours, "+remedy, address, tied)
	}
	return deny("This account has signed in here as %s before. If its address is now %s, "+remedy, tied, address, tied)
}

// denyExchange leaves out the provider's description, which may quote the client's secret.
func denyExchange(err error) error {
	switch answer, answered := errors.AsType[*oauth2.RetrieveError](err); {
	case !answered:
		return deny("The identity provider did not answer. Try again later, or use a token.")
	case answer.Response.StatusCode >= http.StatusInternalServerError, answer.Response.StatusCode == http.StatusTooManyRequests:
		return deny("The identity provider is in trouble: it answered with %d. Try again later, or use a token.", answer.Response.StatusCode)
	default:
		return deny("The identity provider refused the sign-in (%s). Try again; if it persists, check signIn's clientId and clientSecret.",
			cmp.Or(answer.ErrorCode, strconv.Itoa(answer.Response.StatusCode)))
	}
}

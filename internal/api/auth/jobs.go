package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/terminal"
)

// maxSubject leaves room for the rest of a job's name wherever names are cut short.
const maxSubject = 200

// Signed reports whether a bearer's secret has the shape of a JSON Web Token. None that
// stackrun makes has.
func Signed(secret string) bool { return strings.Count(secret, ".") == 2 }

// Jobs checks the tokens that CI systems sign for their jobs. The zero value is ready to use.
type Jobs struct{ keys keyring }

// Identify returns the releaser that a token stands for, with the stacks of every entry that it
// meets. Its error is a [*Denied] or [ErrIssuerDown].
func (j *Jobs) Identify(ctx context.Context, issuers map[string]config.Issuer, raw string, now time.Time) (Person, error) {
	// What is not verified yet only chooses among the installation's own addresses.
	var unverified jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(raw, &unverified); err != nil {
		return Person{}, deny("the token is neither stackrun's nor a whole OpenID Connect token; check how STACKRUN_TOKEN is set")
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(issuers)), func(name string) bool { return issuers[name].URL != unverified.Issuer })
	if len(names) == 0 {
		return Person{}, deny("the token's issuer %.200q is not trusted here; an admin lists it under issuers in the installation file", unverified.Issuer)
	}
	token, err := j.keys.verify(ctx, issuers[names[0]].URL, raw, now)
	if err != nil {
		return Person{}, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !issuers[name].Accepts(token.Audience) })
	switch {
	case len(names) == 0:
		return Person{}, deny("the token's claim aud is %.200q, which is not the audience under issuers in the installation file; "+
			"ask for a token with that audience", strings.Join(token.Audience, ", "))
	case token.Subject == "":
		return Person{}, deny("the token has no claim sub, so the audit trail could not name the job; have the issuer add it")
	}
	claims := claimsOf(token)
	var job Person
	var unmet [][]string
	for _, name := range names {
		if lacking := issuers[name].Unmet(claims); len(lacking) > 0 {
			unmet = append(unmet, lacking)
			continue
		}
		if job.Name == "" {
			job.Name = config.JobName(name, lifecycle.Clip(terminal.Line(token.Subject), maxSubject))
		}
		job.Rights = append(job.Rights, config.Grant{Role: config.Releaser, Stacks: issuers[name].Stacks})
	}
	if job.Name == "" {
		return Person{}, denyClaims(slices.MinFunc(unmet, nearer), claims)
	}
	return job, nil
}

// claimsOf returns the claims that are texts, numbers or booleans, as text.
func claimsOf(token *oidc.IDToken) map[string]string {
	var all map[string]json.RawMessage
	_ = token.Claims(&all)
	claims := map[string]string{}
	for name, value := range all {
		var text string
		switch {
		case strings.ContainsAny(string(value[:1]), "{[n"):
		case json.Unmarshal(value, &text) == nil:
			claims[name] = text
		default:
			claims[name] = string(value)
		}
	}
	return claims
}

// nearer orders two entries by how likely each is the one that was meant for a job: first
// one for the job's own repository, then the one with fewer unmet claims.
func nearer(a, b []string) int {
	switch foreignA, foreignB := slices.ContainsFunc(a, config.Identifies), slices.ContainsFunc(b, config.Identifies); {
	case foreignA == foreignB:
		return len(a) - len(b)
	case foreignA:
		return 1
	default:
		return -1
	}
}

// denyClaims quotes only the token's own values, since anyone can get a token from a public issuer.
func denyClaims(unmet []string, claims map[string]string) error {
	faults := make([]string, len(unmet))
	for i, name := range unmet {
		faults[i] = name + " is missing"
		if value, present := claims[name]; present {
			faults[i] = fmt.Sprintf("%s is %.100q", name, value)
		}
	}
	return deny("the token's claims do not match those under issuers in the installation file: %s; an admin can allow this job there", strings.Join(faults, ", "))
}

// whyInvalid says what is wrong with a token that its issuer's keys did not vouch for.
func whyInvalid(err error) error {
	if expired, ok := errors.AsType[*oidc.TokenExpiredError](err); ok {
		return deny("the token expired at %s; ask the CI system for a new one", expired.Expiry.UTC().Format(time.RFC3339))
	}
	return deny("the token is not valid (%.200s); ask the CI system for a new one", terminal.Line(err.Error()))
}

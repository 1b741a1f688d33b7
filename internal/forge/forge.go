// Package forge is what stackrun needs from a Git host. Its subpackages hold one
// client for each product, and hook, which reads their webhooks without any SDK.
package forge

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Host is a Git host. Repositories are named by their paths on it.
type Host interface {
	Pulls
	Remote(ctx context.Context, repository string) (Remote, error)
	// PostStatus sets a commit status, or a check run if it acts as a GitHub App.
	// Posting the same one again is harmless.
	PostStatus(ctx context.Context, repository string, commitStatus lifecycle.CommitStatus) error
	// Connected reports whether the repository sends its pushes to the hook's URL.
	Connected(ctx context.Context, repository string, hook Hook) (bool, error)
	// Connect creates the webhook, or corrects the one that has its URL.
	Connect(ctx context.Context, repository string, hook Hook) error
}

// Hook is a webhook.
type Hook struct {
	URL, Secret string
	// Token, if set, is used in place of the host's own, which need not be
	// allowed to manage webhooks.
	Token string
}

// Or returns the hook's token if it has one, and otherwise the given one.
func (h Hook) Or(token Secret) Secret {
	if h.Token == "" {
		return token
	}
	return func(context.Context) (string, error) { return h.Token, nil }
}

// Directory finds the host of each of the installation's repositories.
type Directory interface {
	Host(repository string) (Host, error)
}

// Secret returns the current value of a credential.
type Secret func(context.Context) (string, error)

// Error is a request that a host refused.
type Error struct {
	Err error
	// RetryAfter is how long the host asked to be left alone, if it did.
	RetryAfter time.Duration
	// Status is the HTTP status of the answer, or 0 if there was none.
	Status int
	// Refused is true when the host understood and said no, so that trying
	// again helps only if someone changes a setting.
	Refused bool
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Classify adds to an SDK's error what the response says about trying again.
func Classify(err error, response *http.Response) error {
	if err == nil || response == nil {
		return err
	}
	status, header := response.StatusCode, response.Header
	limited := status == http.StatusTooManyRequests || (status == http.StatusForbidden &&
		(header.Get("X-Ratelimit-Remaining") == "0" || strings.Contains(err.Error(), "rate limit")))
	e := &Error{Err: err, Status: status}
	if seconds, parseErr := strconv.Atoi(header.Get("Retry-After")); parseErr == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if reset, parseErr := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); parseErr == nil && limited && header.Get("X-Ratelimit-Remaining") == "0" {
		e.RetryAfter = time.Until(time.Unix(reset, 0))
	} else if limited {
		e.RetryAfter = time.Minute
	}
	e.Refused = status/100 == 4 && !limited && e.RetryAfter == 0 && status != http.StatusConflict
	return e
}

// Answered reports whether err is a host's refusal with the given HTTP status.
func Answered(err error, status int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Refused && e.Status == status
}

// OrNotFound turns a host's 404 into [ErrNotFound]. It is for the one call that
// names the request or comment, since a 404 from another means something else.
func OrNotFound(err error) error {
	if Answered(err, http.StatusNotFound) {
		return ErrNotFound
	}
	return err
}

// Pause returns how long to wait after the given number of failures in a row, the last
// of them with the given error.
func Pause(err error, failures int) time.Duration {
	wait := lifecycle.Backoff(failures)
	if answer, ok := errors.AsType[*Error](err); ok {
		return max(wait, min(answer.RetryAfter, time.Hour))
	}
	return wait
}

// Describe returns a commit status's description as one line of at most limit
// characters, ending with its run's ID. GitHub refuses characters outside the
// Basic Multilingual Plane, so no host gets them.
func Describe(commitStatus lifecycle.CommitStatus, limit int) string {
	suffix := ""
	if commitStatus.Run != "" {
		suffix = " (run " + commitStatus.Run + ")"
	}
	text := []rune(strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case r > 0xFFFF:
			return '?'
		case unicode.IsControl(r):
			return ' '
		default:
			return r
		}
	}, commitStatus.Description)), " "))
	if room := limit - len(suffix); len(text) > room {
		text = append(text[:room-1], '…')
	}
	return string(text) + suffix
}

// Link returns a commit status's link, or nil if it has none or one that GitLab would refuse
// the whole status for.
func Link(commitStatus lifecycle.CommitStatus) *string {
	if commitStatus.Link == "" || len(commitStatus.Link) > 255 {
		return nil
	}
	return &commitStatus.Link
}

// HTTPClient is the client of every call to a host.
var HTTPClient = &http.Client{Timeout: 20 * time.Second}

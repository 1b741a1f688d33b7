package forge

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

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

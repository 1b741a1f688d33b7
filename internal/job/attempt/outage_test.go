package attempt

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func answerWith(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// flaky is an API in whose place something else answers the first few of each call.
type flaky struct {
	outage http.HandlerFunc
	mu     sync.Mutex
	calls  map[string]int
}

const outageLength = 3

func (f *flaky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call := path.Base(r.URL.Path)
	f.mu.Lock()
	f.calls[call]++
	down := f.calls[call] <= outageLength
	f.mu.Unlock()
	switch {
	case call == "object" || call == "sign-in":
		_, _ = io.WriteString(w, "{}")
	case down:
		f.outage(w, r)
	default:
		_, _ = fmt.Fprintf(w, `{"url": "http://%s/object"}`, r.Host)
	}
}

func (f *flaky) count(call string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[call]
}

func attemptAgainst(t *testing.T, api http.Handler) (*Attempt, context.Context) {
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	ctx, stop := context.WithCancelCause(t.Context())
	job := protocol.Job{Pacing: protocol.Pacing{Heartbeat: time.Millisecond}}
	return New(&Client{HTTP: protocol.Client{URL: server.URL}, Attempt: "run-1"}, job, t.TempDir(), stop), ctx
}

func TestAnOutageStopsNothingAndLosesNothing(t *testing.T) {
	for name, outage := range map[string]http.HandlerFunc{
		"Lambda's 403":                  answerWith(http.StatusForbidden, "application/json", `{"Message":"Forbidden"}`),
		"a proxy's page":                answerWith(http.StatusProxyAuthRequired, "text/html", "<h1>Sign in</h1>"),
		"a gateway's problem document":  answerWith(http.StatusUnauthorized, "application/problem+json", `{"type":"https://gateway.test/denied","status":401,"detail":"no"}`),
		"an empty 200":                  answerWith(http.StatusOK, "text/plain", ""),
		"a redirect to a place of JSON": http.RedirectHandler("/sign-in", http.StatusFound).ServeHTTP,
		"stackrun's own 503":            answerWith(http.StatusServiceUnavailable, "application/problem+json", `{"status":503,"detail":"try again"}`),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := &flaky{outage: outage, calls: map[string]int{}}
			a, ctx := attemptAgainst(t, api)
			go a.Heartbeats(ctx)
			require.Eventually(t, func() bool { return api.count("heartbeat") > outageLength || ctx.Err() != nil }, time.Minute, time.Millisecond)
			require.NoError(t, context.Cause(ctx))

			require.True(t, a.Store(ctx, protocol.ArtifactDiff, []byte("{}")))
			_, err := a.API.Download(ctx, "plan")
			require.NoError(t, err)
			require.Equal(t, 2, api.count("object"))
			require.NoError(t, a.API.Finish(ctx, lifecycle.Result{}))
			require.Equal(t, outageLength+1, api.count("result"))
		})
	}
}

func TestStackrunsOwnRefusalStopsAnAttempt(t *testing.T) {
	a, ctx := attemptAgainst(t, answerWith(http.StatusConflict, "application/problem+json", `{"title":"Conflict","status":409,"detail":"the attempt is over"}`))
	a.Heartbeats(ctx)
	require.ErrorIs(t, context.Cause(ctx), ErrRevoked)
	require.EqualError(t, a.API.Finish(t.Context(), lifecycle.Result{}), "the attempt is over")
}

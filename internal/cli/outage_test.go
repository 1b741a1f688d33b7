package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// refuse answers as stackrun does.
func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"status": %d, "detail": "refused"}`, status)
}

// forbid answers as Lambda does while a function's URL lacks its permission.
func forbid(w http.ResponseWriter) { http.Error(w, `{"Message":"Forbidden"}`, http.StatusForbidden) }

// serveCalls makes a server the CLI's API. serve hears the last word of each path, and how often that has been called.
func serveCalls(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, call string, n int)) {
	var mu sync.Mutex
	calls := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		call := path.Base(r.URL.Path)
		calls[call]++
		serve(w, r, call, calls[call])
	}))
	t.Cleanup(server.Close)
	t.Setenv("STACKRUN_URL", server.URL)
	t.Setenv("STACKRUN_TOKEN", "token")
}

// runCLI returns a command's exit code and output. A file takes the writes of several processes.
func runCLI(t *testing.T, args ...string) (int, string) {
	out, err := os.Create(filepath.Join(t.TempDir(), "output"))
	require.NoError(t, err)
	defer out.Close()
	code := Main(args, strings.NewReader(""), out, out)
	text, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	return code, string(text)
}

func TestFollowingALogOutlastsAnOutage(t *testing.T) {
	serveCalls(t, func(w http.ResponseWriter, _ *http.Request, _ string, n int) {
		if n > 1 && n < 6 {
			forbid(w)
			return
		}
		_ = json.NewEncoder(w).Encode(protocol.LogPage{Text: fmt.Sprintln("page", n), Done: n > 1})
	})
	code, out := runCLI(t, "logs", "-f", exampleRun)
	require.Equal(t, "0 page 1\npage 6\n", fmt.Sprint(code, " ", out))
}

func TestAnAnswerInStackrunsPlaceIsNoUsageError(t *testing.T) {
	serveCalls(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) { forbid(w) })
	code, out := runCLI(t, "logs", exampleRun)
	require.Equal(t, exitFailed, code)
	require.Contains(t, out, "the server answered 403 Forbidden in stackrun's place")
}

func TestAnOutageDoesNotInterruptASession(t *testing.T) {
	for name, endedMeanwhile := range map[string]bool{"a short one": false, "one that costs the slot": true} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
			require.NoError(t, os.WriteFile("Pulumi.yaml", []byte("name: app\nruntime: yaml\n"), 0o600))
			require.NoError(t, os.WriteFile("pulumi", []byte("#!/bin/sh\nuntil [ -e finish ]; do sleep 0.05; done; echo finished\n"), 0o700))
			results := make(chan lifecycle.Result, 1)
			serveCalls(t, func(w http.ResponseWriter, r *http.Request, call string, n int) {
				switch {
				case call == "sessions":
					_ = json.NewEncoder(w).Encode(protocol.Run{ID: exampleRun})
				case n == 1, call == "heartbeat" && n > 2 && n < 6:
					forbid(w)
				case call == "entry":
					_ = json.NewEncoder(w).Encode(protocol.Session{Attempt: "attempt", Job: &protocol.Job{
						Target: protocol.Target{Project: "app"}, Pacing: protocol.Pacing{Heartbeat: time.Millisecond},
					}})
				case call == "result":
					var result lifecycle.Result
					_ = json.NewDecoder(r.Body).Decode(&result)
					results <- result
					_, _ = fmt.Fprint(w, "{}")
				case n == 6 && endedMeanwhile:
					refuse(w, http.StatusConflict)
				default:
					_, _ = fmt.Fprint(w, "{}")
				}
				if n == 6 {
					_ = os.WriteFile(filepath.Join(dir, "finish"), nil, 0o600)
				}
			})
			code, out := runCLI(t, "pulumi", "app/dev", "--", "up")
			require.Zero(t, code, out)
			require.Contains(t, out, "finished")
			require.NotContains(t, out, "being stopped")
			require.Equal(t, lifecycle.VerdictSucceeded, (<-results).Verdict)
		})
	}
}

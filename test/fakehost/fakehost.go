// Package fakehost is a small GitHub Enterprise and GitLab for tests. It serves
// the calls that stackrun makes, and refuses what the real ones are documented or
// reported to refuse.
package fakehost

import (
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

// Token may do anything. AppID is the one GitHub App.
const (
	Token = "full-token"
	AppID = 42
)

// Status is a commit status that the host has accepted.
type Status struct{ Repository, Commit, Context, State, Description string }

// Host is a running fake.
type Host struct {
	URL string
	// AppKey verifies the App's assertions.
	AppKey *rsa.PublicKey

	mu       sync.Mutex
	statuses []Status
	minted   int
	hooks    []string
	outage   http.HandlerFunc
}

// Start starts a host that lasts as long as the test.
func Start(t testing.TB) *Host {
	h := &Host{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/v3/repos/{owner}/{name}/statuses/{commit}", h.githubStatus)
	mux.HandleFunc("GET /api/v3/repos/{owner}/{name}/installation", h.asApp(func(w http.ResponseWriter, r *http.Request) {
		if r.PathValue("name") == "not-installed" {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		_, _ = fmt.Fprint(w, `{"id": 7}`)
	}))
	mux.HandleFunc("POST /api/v3/app/installations/7/access_tokens", h.asApp(h.mint))
	mux.HandleFunc("POST /api/v4/projects/{project}/statuses/{commit}", h.gitlabStatus)
	for _, hooks := range []string{"/api/v3/repos/{owner}/{name}/hooks", "/api/v4/projects/{project}/hooks"} {
		mux.HandleFunc(hooks, h.repositoryHooks)
		mux.HandleFunc(hooks+"/{id}", h.repositoryHooks)
	}
	mux.HandleFunc("/api/v3/app/hook/config", h.asApp(h.appHook))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if h.outage != nil {
			h.outage(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	h.URL = server.URL
	return h
}

// Fail answers every request with a status and headers (names and values), until
// it is called with 0.
func (h *Host) Fail(status int, header ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outage = nil; status != 0 {
		h.outage = func(w http.ResponseWriter, _ *http.Request) {
			for pair := range slices.Chunk(header, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			refuse(w, status, http.StatusText(status))
		}
	}
}

// Statuses returns the accepted statuses, oldest first.
func (h *Host) Statuses() []Status {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.statuses)
}

// Minted returns how many installation tokens have been made.
func (h *Host) Minted() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.minted
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"message": %q}`, message)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (h *Host) asApp(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) { return h.AppKey, nil },
			jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(fmt.Sprint(AppID)), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
		if err != nil || time.Until(claims.ExpiresAt.Time) > 10*time.Minute {
			refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
			return
		}
		next(w, r)
	}
}

// mint makes a token that spells out what it may do, such as "[infra] map[contents:read]".
func (h *Host) mint(w http.ResponseWriter, r *http.Request) {
	var scope struct {
		Repositories []string
		Permissions  map[string]string
	}
	_ = json.NewDecoder(r.Body).Decode(&scope)
	h.minted++
	w.WriteHeader(http.StatusCreated)
	_, _ = fmt.Fprintf(w, `{"token": "%v %v", "expires_at": %q}`, scope.Repositories, scope.Permissions, time.Now().Add(time.Hour).Format(time.RFC3339))
}

func (h *Host) accept(w http.ResponseWriter, status Status) {
	h.statuses = append(h.statuses, status)
	w.WriteHeader(http.StatusCreated)
	_, _ = fmt.Fprint(w, "{}")
}

func (h *Host) githubStatus(w http.ResponseWriter, r *http.Request) {
	status := Status{Repository: r.PathValue("owner") + "/" + r.PathValue("name"), Commit: r.PathValue("commit")}
	_ = json.NewDecoder(r.Body).Decode(&status)
	switch {
	case bearer(r) != Token && bearer(r) != "["+r.PathValue("name")+"] map[statuses:write]":
		refuse(w, http.StatusUnauthorized, "Bad credentials")
	case !slices.Contains([]string{"pending", "success", "failure", "error"}, status.State),
		utf8.RuneCountInString(status.Description) > 140,
		strings.ContainsFunc(status.Description, func(r rune) bool { return r > 0xFFFF }):
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
	default:
		h.accept(w, status)
	}
}

func (h *Host) gitlabStatus(w http.ResponseWriter, r *http.Request) {
	var body struct{ Name, State, Description string }
	_ = json.NewDecoder(r.Body).Decode(&body)
	status := Status{r.PathValue("project"), r.PathValue("commit"), body.Name, body.State, body.Description}
	last := ""
	for _, earlier := range h.statuses {
		if earlier.Commit == status.Commit && earlier.Context == status.Context {
			last = earlier.State
		}
	}
	switch {
	case r.Header.Get("Private-Token") != Token:
		refuse(w, http.StatusUnauthorized, "401 Unauthorized")
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, status.State),
		utf8.RuneCountInString(status.Description) > 255:
		refuse(w, http.StatusBadRequest, "Validation failed")
	case last == "pending" && status.State == "pending", last == "running" && (status.State == "pending" || status.State == "running"):
		refuse(w, http.StatusBadRequest, fmt.Sprintf("Cannot transition status via :enqueue from :%s", last))
	default:
		h.accept(w, status)
	}
}

package web

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
)

// artifacts is a bucket in memory that counts what is read.
type artifacts struct {
	api.Artifacts
	objects sync.Map
	read    atomic.Int64
}

func (a *artifacts) Get(_ context.Context, key string) ([]byte, error) {
	data, found := a.objects.Load(key)
	if !found {
		return nil, objects.ErrNotFound
	}
	a.read.Add(int64(len(data.([]byte))))
	return data.([]byte), nil
}

func (a *artifacts) LogSizes(_ context.Context, attempt string) (sizes []int64, _ error) {
	for {
		data, found := a.objects.Load(objects.LogKey(attempt, len(sizes)))
		if !found {
			return sizes, nil
		}
		sizes = append(sizes, int64(len(data.([]byte))))
	}
}

// site is the dashboard over HTTPS, with the real API and table behind it.
type site struct {
	t            *testing.T
	server       *httptest.Server
	dashboard    *Dashboard
	store        *store.Store
	installation *config.Installation
	artifacts    *artifacts
	secret       string
	ahead        atomic.Int64
}

func newSite(t *testing.T) *site {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	s := &site{t: t, store: store.New(db), artifacts: &artifacts{}, installation: &config.Installation{Repositories: []config.Repository{{Name: "a/b"}}}}
	s.store.Now = func() time.Time { return time.Now().Add(time.Duration(s.ahead.Load())).UTC() }
	s.dashboard = &Dashboard{
		API:    (&api.Server{Store: s.store, Installation: s.installation, Artifacts: s.artifacts, Runners: &runners.Service{}}).Handler(),
		Gate:   auth.Gate{Store: s.store, Installation: s.installation},
		Secret: func(context.Context, string) (string, error) { return s.secret, nil },
	}
	s.server = httptest.NewTLSServer(s.dashboard.Handler())
	t.Cleanup(s.server.Close)
	return s
}

func (s *site) token(name string, role config.Rank, stacks ...string) string {
	secret := auth.NewSecret()
	token := store.Token{Name: name, Rights: config.Rights{{Role: role, Stacks: append(stacks, "**")[:max(len(stacks), 1)]}}, Expires: time.Now().Add(time.Hour)}
	require.NoError(s.t, s.store.PutToken(s.t.Context(), secret, token))
	return secret
}

func (s *site) client(token string) protocol.Client {
	return protocol.Client{URL: s.server.URL, Token: token, Transport: s.server.Client().Transport}
}

// run makes a stack whose first run has been claimed, and has reported what it is given.
func (s *site) run(stack string, settings config.Stack, results ...lifecycle.Result) (id, attempt string) {
	revision := &lifecycle.Revision{}
	revision.Commit, revision.Target.Settings, revision.Target.Settings.Approval.Expiry = strings.Repeat("a", 40), settings, time.Hour
	_, err := s.store.ObserveStack(s.t.Context(), "a/b", stack, lifecycle.Observation{}, func(string) bool { return false })
	require.NoError(s.t, err)
	_, err = s.store.UpdateStack(s.t.Context(), stack, func(state *lifecycle.State) error {
		state.Observe(lifecycle.Observation{Number: 1, Revision: revision})
		id = state.Runs[0].ID
		a := state.Runs[0].Current()
		if a == nil {
			return nil
		}
		attempt = a.ID
		_, err := state.Claim(attempt, a.Code, "hash", "task")
		for _, result := range results {
			_, _ = state.Heartbeat(attempt, "hash", lifecycle.Progress{Writing: result.Verdict != lifecycle.VerdictPlanned})
			err = state.Finish(attempt, "hash", result)
		}
		return err
	})
	require.NoError(s.t, err)
	return id, attempt
}

func (s *site) put(key string, value any) {
	data, err := json.Marshal(value)
	require.NoError(s.t, err)
	s.artifacts.objects.Store(key, data)
}

// browser keeps cookies, and follows redirects.
type browser struct {
	*site
	http *http.Client
}

type page struct {
	*http.Response
	html string
}

func (s *site) browser() browser {
	jar, _ := cookiejar.New(nil)
	return browser{s, &http.Client{Jar: jar, Transport: s.server.Client().Transport}}
}

func (s *site) signedIn(token string) browser {
	b := s.browser()
	require.Equal(s.t, "/", b.send(http.MethodPost, "/signin", url.Values{"token": {token}}).Request.URL.Path)
	return b
}

func (b browser) send(method, path string, form url.Values, header ...string) page {
	b.t.Helper()
	request, err := http.NewRequest(method, b.server.URL+path, strings.NewReader(form.Encode()))
	require.NoError(b.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := b.http.Do(request)
	require.NoError(b.t, err)
	defer response.Body.Close()
	html, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return page{response, string(html)}
}

func (b browser) get(path string) page { return b.send(http.MethodGet, path, nil) }

// post sends a form as a page of the dashboard would.
func (b browser) post(path string, fields ...string) page {
	form := url.Values{"csrf": {b.get("/").find(`name="csrf" value="(\w+)"`)}}
	for pair := range slices.Chunk(fields, 2) {
		form.Set(pair[0], pair[1])
	}
	return b.send(http.MethodPost, path, form)
}

func (b browser) in() bool { return b.get("/").Request.URL.Path == "/" }

// find returns the first group of a pattern's first match, or "".
func (p page) find(pattern string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(p.html); match != nil {
		return strings.ReplaceAll(match[1], "&amp;", "&")
	}
	return ""
}

func (p page) link(rel string) string { return p.find(`rel="` + rel + `" href="([^"#]+)`) }

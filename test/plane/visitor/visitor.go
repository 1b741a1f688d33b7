// Package visitor calls the real API and dashboard over the table of a [plane.Plane], with no network between.
package visitor

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api"
	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/api/web"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/test/plane"
)

// Visitor is a viewer who has signed in.
type Visitor struct {
	API     protocol.Client
	Secrets *Secrets

	t       testing.TB
	handler http.Handler
	session []*http.Cookie
}

// Secrets is a store that counts how often a value is asked for.
type Secrets struct {
	files.Store
	Reads atomic.Int64
	// Outage is what each read fails with, if it is set.
	Outage error
}

// Get counts a read.
func (s *Secrets) Get(ctx context.Context, name string) (string, error) {
	if s.Reads.Add(1); s.Outage != nil {
		return "", s.Outage
	}
	return s.Store.Get(ctx, name)
}

// New returns a viewer of the stacks that match a pattern.
func New(t testing.TB, p *plane.Plane, pattern string) *Visitor {
	v := &Visitor{t: t, Secrets: &Secrets{Store: files.Store{Dir: t.TempDir()}}}
	server := &api.Server{Store: p.Store, Installation: p.Installation(), Secrets: v.Secrets}
	v.handler = (&web.Dashboard{API: server.Handler(), Gate: auth.Gate{Store: p.Store, Installation: p.Installation()}}).Handler()
	v.API = protocol.Client{URL: "http://stackrun.test", Token: auth.NewSecret(), Transport: v}
	require.NoError(t, p.Store.PutToken(t.Context(), v.API.Token, store.Token{Name: "vera", Rights: config.Rights{{Role: config.Viewer, Stacks: []string{pattern}}}}))

	request, answer := httptest.NewRequest(http.MethodPost, "/signin", strings.NewReader("token="+v.API.Token)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	v.handler.ServeHTTP(answer, request)
	v.session = answer.Result().Cookies()
	return v
}

// RoundTrip implements [http.RoundTripper].
func (v *Visitor) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	v.handler.ServeHTTP(answer, request.Clone(request.Context()))
	return answer.Result(), nil
}

// Page returns a page's HTML.
func (v *Visitor) Page(path string) string {
	v.t.Helper()
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for _, cookie := range v.session {
		request.AddCookie(cookie)
	}
	v.handler.ServeHTTP(answer, request)
	require.Equal(v.t, http.StatusOK, answer.Code, answer.Body)
	return answer.Body.String()
}

// Overview returns what the API has for the front page with a query.
func (v *Visitor) Overview(query string) protocol.Overview {
	v.t.Helper()
	o, err := protocol.Get[protocol.Overview](v.t.Context(), v.API, "/overview?"+query)
	require.NoError(v.t, err)
	return o
}

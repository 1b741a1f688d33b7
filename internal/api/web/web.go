// Package web is the dashboard. It has no access of its own: each page calls the API
// within the process, as the person who is signed in, so it can show and do nothing
// that their token could not.
//
// Every page works without its script, which only keeps a run's page up to date.
package web

import (
	"context"
	"net/http"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Dashboard serves the pages.
type Dashboard struct {
	API  http.Handler
	Gate auth.Gate
	// Secret reads the identity provider's client secret.
	Secret func(ctx context.Context, name string) (string, error)

	oidc *auth.OIDC
}

// route is a page or a form. Only an open one is served to someone who is not signed in.
type route struct {
	pattern string
	handle  func(*visit) error
	open    bool
}

func (d *Dashboard) routes() []route {
	return []route{
		{"GET /{$}", stacksPage, false},
		{"GET /waiting", waitingPage, false},
		{"POST /waiting", answerTicked, false},
		{"GET /stack", stackPage, false},
		{"POST /stack", actOnStack, false},
		{"GET /freezes", freezesPage, false},
		{"POST /freezes", actOnFreeze, false},
		{"POST /pauses", pauseMatching, false},
		{"GET /resources", resourcesPage, false},
		{"GET /resource", resourcePage, false},
		{"GET /find", findPage, false},
		{"POST /backfills", backfill, false},
		{"GET /compare", comparePage, false},
		{"GET /graph", graphPage, false},
		{"GET /runs", runsPage, false},
		{"GET /runs/{run}", runPage, false},
		{"GET /runs/{run}/live", serveRunUpdate, false},
		{"GET /runs/{run}/log", logPage, false},
		{"POST /runs/{run}/{action}", actOnRun, false},
		{"GET /commit", commitPage, false},
		{"GET /deliveries", deliveriesPage, false},
		{"GET /audit", auditPage, false},
		{"GET /audit/export", exportAudit, false},
		{"GET /secrets", secretsPage, false},
		{"POST /secrets", removeSecret, false},
		{"GET /tokens", tokensPage, false},
		{"POST /tokens", createToken, false},
		{"GET /tokens/revoke", askToRevoke, false},
		{"POST /tokens/revoke", revokeTokens, false},
		{"POST /signout", d.signOut, false},
		{"GET /signin", d.signInPage, true},
		{"POST /signin", d.signInWithToken, true},
		{"GET /signin/link", d.signInWithLink, true},
		{"GET /signin/oidc", d.beginOIDC, true},
		{"GET " + callbackPath, d.finishOIDC, true},
		{"GET /assets/{name}", serveAsset, true},
	}
}

// headers allow a page nothing but the dashboard's own script and style.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":     "nosniff",
	"Referrer-Policy":            "same-origin",
	"Cross-Origin-Opener-Policy": "same-origin",
	"Cache-Control":              "no-store",
	"X-Robots-Tag":               "noindex",
}

// Handler returns the dashboard, with the API under its own prefix.
func (d *Dashboard) Handler() http.Handler {
	d.oidc = &auth.OIDC{Gate: d.Gate, Secret: d.Secret}
	mux := http.NewServeMux()
	mux.Handle("/api/", d.API)
	for _, r := range d.routes() {
		mux.Handle(r.pattern, d.serve(r))
	}
	mux.Handle("/", d.serve(route{open: true, handle: d.noSuchPage}))
	return mux
}

func (d *Dashboard) noSuchPage(v *visit) error {
	// Someone who is signed in keeps the navigation.
	_ = d.admit(v)
	return problem(http.StatusNotFound, "there is no such page")
}

const maxForm = 64 << 10

var sameOrigin = http.NewCrossOriginProtection()

func (d *Dashboard) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		request.Body = http.MaxBytesReader(w, request.Body, maxForm)
		v := &visit{w: w, r: request, api: protocol.Client{URL: "http://api", Transport: inProcess{d.API}}, now: d.Gate.Store.Now()}
		if v.secure() {
			w.Header().Set("Strict-Transport-Security", "max-age=31536000")
		}
		var err error
		if sameOrigin.Check(request) != nil {
			err = problem(http.StatusForbidden, "another site sent this form, so it was not carried out")
		} else if !r.open {
			err = d.admit(v)
		}
		if err == nil {
			err = r.handle(v)
		}
		if err != nil {
			v.fail(err)
		}
	}
}

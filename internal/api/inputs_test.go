package api

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/test/fakeissuer"
)

const audience = "https://stackrun.example.test"

func trust(issuer *fakeissuer.Issuer, stacks ...string) func(*config.Installation) {
	return func(in *config.Installation) {
		in.Issuers = map[string]config.Issuer{"shop": {URL: issuer.URL, Audience: audience, Claims: map[string][]string{"repository_id": {"42"}}, Stacks: stacks}}
	}
}

func TestAReleaserLearnsOnlyTheOutcomeOfItsOwnDeploy(t *testing.T) {
	issuer := fakeissuer.Start(t)
	records, url := serve(t, trust(issuer, "app/*"))
	pushed := addStack(t, records, "app/dev")
	addStack(t, records, "vault/prod")
	require.NoError(t, records.PutToken(t.Context(), "other", store.Token{Name: "other", Rights: config.Rights{{Role: config.Releaser, Stacks: []string{"app/dev"}}}}))
	job := issuer.Token(audience, nil)
	set := func(token, value string) string {
		release, err := protocol.Send[protocol.Release](t.Context(), protocol.Client{URL: url, Token: token}, http.MethodPost, "/inputs",
			protocol.InputChange{Stack: "app/dev", Values: map[string]string{"image": value}})
		require.NoError(t, err)
		require.NotNil(t, release.Deploy, release.Reason)
		return release.Deploy.Run
	}
	outcome := func(token, run string) (int, string) {
		status, _, text := request(t, url, token, "GET /runs/"+run+"/outcome", "")
		return status, text
	}
	first := set(job, "v1")
	require.Equal(t, first, set(job, "v1"), "a job that is run again finds its deploy")
	second := set("other", "v2")
	_, text := outcome(job, first)
	require.JSONEq(t, `{"run": "`+second+`", "operation": "up", "state": "`+string(lifecycle.Queued)+`", "commit": "`+strings.Repeat("a", 40)+
		`", "gate": "paused", "held": true, "replaced": ["image"], "path": "/runs/`+second+`"}`, text)
	for _, run := range []string{pushed, second, "none"} {
		status, _ := outcome(job, run)
		require.Equal(t, http.StatusNotFound, status, run)
	}
	status, text := outcome(job, set(job, "v2"))
	require.Equal(t, http.StatusOK, status, "it may follow the deploy of a value that another had set first: %s", text)

	for body, want := range map[string]int{
		`{"stack":"app/dev"}`: http.StatusBadRequest,
		`{"stack":"app/dev","values":{"image":"v3"},"unset":["image"]}`: http.StatusBadRequest,
		`{"stack":"app/dev","values":{"image":"latest"}}`:               http.StatusConflict,
		`{"stack":"app/dev","values":{"replicas":"3"}}`:                 http.StatusConflict,
		`{"stack":"app/dve","values":{"image":"v3"}}`:                   http.StatusNotFound,
		`{"stack":"vault/prod","values":{"image":"v3"}}`:                http.StatusNotFound,
	} {
		status, _, text := request(t, url, job, "POST /inputs", body)
		require.Equal(t, want, status, "%s: %s", body, text)
	}
}

func TestAnIssuerThatIsDownIsNotAWrongToken(t *testing.T) {
	issuer := fakeissuer.Start(t)
	_, url := serve(t, trust(issuer, "app/*"))
	foreign := issuer.Token(audience, fakeissuer.Claims{"repository_id": "5"})
	issuer.Down.Store(true)
	status, _, text := request(t, url, foreign, "POST /inputs", "")
	require.Equal(t, http.StatusServiceUnavailable, status, text)
	issuer.Down.Store(false)
	status, _, text = request(t, url, foreign, "POST /inputs", "")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Contains(t, text, "repository_id is")
}

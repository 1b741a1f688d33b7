package api

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/control/setup"
	"github.com/stackrun/stackrun/internal/forge/hosts"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
)

type nothingStored struct{ Artifacts }

func (nothingStored) Get(context.Context, string) ([]byte, error) { return nil, objects.ErrNotFound }

func serve(t *testing.T, changes ...func(*config.Installation)) (*store.Store, string) {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	installation := &config.Installation{
		Hosts: map[string]config.Host{"": {}}, Repositories: []config.Repository{{Name: "a/b"}},
		Profiles: map[string]config.Profile{"": config.NewProfile("")},
	}
	for _, change := range changes {
		change(installation)
	}
	records := store.New(db)
	setup := &setup.Service{Store: records, Installation: &config.Installation{}}
	vault := files.Store{Dir: t.TempDir()}
	server := httptest.NewServer((&Server{Store: records, Installation: installation, Setup: setup, Secrets: vault, Artifacts: nothingStored{}, Runners: &runners.Service{
		Store: records, Installation: installation, Secrets: vault,
		Passphrase: func(context.Context, config.Profile) (string, error) { return "passphrase", nil },
		Hosts:      hosts.New(installation, func(context.Context, string) (string, error) { return "", nil }),
	}}).Handler())
	t.Cleanup(server.Close)
	return records, server.URL
}

func status[In any](t *testing.T, url, token, method, path string, in In) int {
	_, err := protocol.Send[any](t.Context(), protocol.Client{URL: url, Token: token}, method, path, in)
	if err == nil {
		return http.StatusOK
	}
	return err.(*protocol.Error).Status //nolint:errorlint // The client does not wrap it.
}

func TestEveryRouteWithoutAKeyOfItsOwnNeedsAToken(t *testing.T) {
	records, url := serve(t)
	require.NoError(t, records.PutToken(t.Context(), "expired", store.Token{Rights: config.AllRights(), Expires: time.Now().Add(-time.Second)}))
	description, err := protocol.Get[struct{ Paths map[string]map[string]any }](t.Context(), protocol.Client{URL: url}, "/openapi.json")
	require.NoError(t, err)
	require.Greater(t, len(description.Paths), 15)
	for path, methods := range description.Paths {
		for method := range methods {
			for _, token := range []string{"", "wrong", "expired"} {
				got := status(t, url, token, strings.ToUpper(method), strings.TrimPrefix(path, protocol.Prefix), protocol.None{})
				require.Equal(t, !regexp.MustCompile(`/claim$|/openapi.json$`).MatchString(path), got == http.StatusUnauthorized, "%s %s: %d", method, path, got)
			}
		}
	}
}

func TestARunTokenIsGoodForItsOwnAttemptWhileThatLasts(t *testing.T) {
	records, url := serve(t)
	claim := func(stack string) (attempt, token string) {
		_, err := records.ObserveStack(t.Context(), "a/b", stack, lifecycle.Observation{}, func(string) bool { return false })
		require.NoError(t, err)
		state, err := records.UpdateStack(t.Context(), stack, func(s *lifecycle.State) error {
			s.Observe(lifecycle.Observation{Number: 1, Revision: &lifecycle.Revision{}})
			return nil
		})
		require.NoError(t, err)
		a := state.Runs[0].Current()
		request := protocol.Claim{Code: a.Code, Nonce: "nonce-of-" + stack + "-runner", Task: "task"}
		var tokens []string
		for range 2 {
			job, err := protocol.Send[protocol.Job](t.Context(), protocol.Client{URL: url}, http.MethodPost, "/attempts/"+a.ID+"/claim", request)
			require.NoError(t, err)
			tokens = append(tokens, job.Token)
		}
		require.Equal(t, tokens[0], tokens[1], "a repeated claim gets the same token")
		request.Nonce += "-twin"
		require.Equal(t, http.StatusConflict, status(t, url, "", http.MethodPost, "/attempts/"+a.ID+"/claim", request))
		return "/attempts/" + a.ID, tokens[0]
	}
	mine, token := claim("app/mine")
	other, _ := claim("app/other")
	heartbeat := func(attempt string) int {
		return status(t, url, token, http.MethodPost, attempt+"/heartbeat", protocol.None{})
	}
	finish := func(attempt string, verdict lifecycle.Verdict) int {
		return status(t, url, token, http.MethodPost, attempt+"/result", lifecycle.Result{Verdict: verdict})
	}
	require.Equal(t, http.StatusOK, heartbeat(mine))
	require.Equal(t, http.StatusUnauthorized, heartbeat(other))
	require.Equal(t, http.StatusUnauthorized, finish(other, lifecycle.VerdictFailed))
	require.Equal(t, http.StatusUnauthorized, status(t, url, token, http.MethodGet, "/stacks", protocol.None{}))
	require.Equal(t, http.StatusUnprocessableEntity,
		status(t, url, token, http.MethodPost, mine+"/uploads", protocol.Upload{Kind: protocol.ArtifactDiff, Size: protocol.MaxArtifactSize + 1}))

	require.Equal(t, http.StatusOK, finish(mine, lifecycle.VerdictSucceeded))
	require.Equal(t, http.StatusUnauthorized, heartbeat(mine))
	require.Equal(t, http.StatusUnauthorized, status(t, url, token, http.MethodPost, mine+"/uploads", protocol.Upload{Kind: protocol.ArtifactLog, Size: 1}))
	require.Equal(t, http.StatusOK, finish(mine, lifecycle.VerdictFailed), "a repeated result is acknowledged")
	stack, err := records.Stack(t.Context(), "app/mine")
	require.NoError(t, err)
	require.Equal(t, lifecycle.HealthOK, stack.Health(), "and changes nothing")
}

package cli

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/fakeissuer"
)

func TestAValueIsAllThatFollowsTheFirstEqualsSign(t *testing.T) {
	change, err := inputChange("app/dev", []string{"query=a=b=c", "aws:note= zwei Wörter, 日本 ", "empty="}, []string{"old"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"query": "a=b=c", "aws:note": " zwei Wörter, 日本 ", "empty": ""}, change.Values)
	for line, problem := range map[string]string{
		"app/dev": "nothing to set", "image=v2": "name comes first", "app/dev image": "not KEY=VALUE", "app/dev =v2": "not KEY=VALUE",
		"app/dev a=1 a=2": "given twice", "app/dev a=\xff": "not UTF-8",
	} {
		args := strings.Fields(line)
		_, err := inputChange(args[0], args[1:], nil)
		require.ErrorContains(t, err, problem, line)
	}
}

func TestAJobRenewsItsTokenWhileItWaits(t *testing.T) {
	issuer, uses := fakeissuer.Start(t), map[string]int{}
	outcomes := []protocol.Outcome{
		{Run: "first", State: lifecycle.Running},
		{Run: "second", State: lifecycle.Running},
		{Run: "second", State: lifecycle.Succeeded, Replaced: []string{"image", "other"}, Path: "/runs/second"},
	}
	// Each token is good for two requests.
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("Authorization")
		uses[token]++
		switch {
		case uses[token] > 2:
			refuse(w, http.StatusUnauthorized)
		case r.URL.Path == protocol.Prefix+"/inputs":
			_ = json.NewEncoder(w).Encode(protocol.Release{Stack: "app/dev", Deploy: &protocol.Outcome{Run: "first", State: lifecycle.Queued}})
		case r.URL.Path == protocol.Prefix+"/runs/first/outcome":
			_ = json.NewEncoder(w).Encode(outcomes[0])
			outcomes = outcomes[1:]
		default:
			refuse(w, http.StatusNotFound)
		}
	}))
	defer api.Close()
	for _, variable := range append(issuer.JobEnv(), "STACKRUN_URL="+api.URL, "STACKRUN_TOKEN=") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	set := func(code int) string {
		var out strings.Builder
		require.Equal(t, code, Main([]string{"set", "app/dev", "image=v2", "--wait"}, nil, &out, &out), out.String())
		return out.String()
	}
	output := set(0)
	require.Contains(t, output, "Run second succeeded: "+api.URL+"/runs/second\nSomeone has changed image since")
	require.NotContains(t, output, "changed other")
	require.EqualValues(t, 2, issuer.Handed.Load())

	issuer.Down.Store(true)
	require.Contains(t, set(exitFailed), "GitHub Actions gave this job no OpenID Connect token: it answered 502")
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", "")
	require.Contains(t, set(exitUsage), "`id-token: write`")
}

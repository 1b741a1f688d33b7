package api

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/api/auth"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/test/fakeissuer"
)

type document struct {
	Paths map[string]map[string]struct {
		OperationID, Summary, Description string
		Tags                              []string
		Security                          []map[string][]string
		Parameters                        []struct{ Name, Description string }
		Responses                         map[string]struct {
			Content map[string]struct{ Schema map[string]any }
		}
	}
}

func describedAt(t *testing.T, url string) document {
	description, err := protocol.Get[document](t.Context(), protocol.Client{URL: url}, "/openapi.json")
	require.NoError(t, err)
	return description
}

func request(t *testing.T, url, token, pattern, body string) (status int, kind, text string) {
	method, path, _ := strings.Cut(pattern, " ")
	r, err := http.NewRequest(method, url+protocol.Prefix+path, strings.NewReader(body))
	require.NoError(t, err)
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, response.Header.Get("Content-Type"), string(data)
}

func addStack(t *testing.T, records *store.Store, name string) (run string) {
	revision := &lifecycle.Revision{}
	revision.Target.Settings.Inputs = map[string]string{"image": "v[0-9]+"}
	revision.Commit = strings.Repeat("a", 40)
	_, err := records.ObserveStack(t.Context(), "a/b", name, lifecycle.Observation{}, func(string) bool { return false })
	require.NoError(t, err)
	state, err := records.UpdateStack(t.Context(), name, func(s *lifecycle.State) error {
		s.Observe(lifecycle.Observation{Number: 1, Revision: revision})
		s.Pause("someone", "a freeze")
		return nil
	})
	require.NoError(t, err)
	return state.Runs[0].ID
}

// needs has a valid request for each of people's routes, under who may make it. An
// owner is an admin of all stacks. A releaser's routes are also an operator's.
var needs = map[string]map[string]string{
	"releaser": {"POST /inputs": `{"stack":"STACK","values":{"image":"v2"}}`, "GET /runs/RUN/outcome": ""},
	"viewer": {
		"GET /shared/RUN/KEY": "", "GET /stacks": "", "GET /explanation?stack=STACK": "", "GET /outputs?stack=STACK": "", "GET /resources?stack=STACK": "",
		"GET /runs": "", "GET /runs?stack=STACK": "", "GET /runs/RUN": "", "GET /runs/RUN/log": "", "GET /audit": "", "GET /audit?stack=STACK": "",
		"GET /deliveries": "", "GET /repositories": "", "GET /activity": "", "GET /statuses?repository=a/b&commit=SHA": "",
		"GET /progress?repository=a/b&commit=SHA": "", "GET /caller": "", "GET /tokens": "", "POST /links": "",
		"DELETE /tokens/ID": "", "POST /revocations": `{"person":"nobody"}`,
		"GET /comparison?first=STACK&second=app/dev": "", "GET /comparison?first=app/dev&second=STACK": "", "GET /comparison/commits?first=STACK&second=app/dev": "",
		"GET /overview": "", "GET /overview?view=projects": "", "GET /waiting": "", "GET /plans?stacks=**&pending=true": "", "GET /runs?state=awaiting_approval": "", "GET /freezes": "",
		"GET /found?q=a": "", "GET /found?duplicates=true&stack=STACK": "", "GET /resource-history?stack=STACK&resource=db": "",
	},
	"operator": {
		"POST /runs": `{"stack":"STACK","operation":"drift"}`, "POST /runs/RUN/cancel": "", "POST /runs/RUN/rerun": "",
		"POST /pauses": `{"stack":"STACK"}`, "POST /resumptions": `{"stack":"STACK"}`, "POST /rollbacks": `{"stack":"STACK"}`,
		"POST /unpinnings": `{"stack":"STACK"}`, "POST /reversions": `{"stack":"STACK"}`, "POST /redeployments": `{"stacks":["STACK"]}`,
		"POST /backfills": `{"stacks":"STACK"}`,
		"POST /freezes":   `{"pattern":"STACK","reason":"why"}`, "POST /thaws": `{"pattern":"STACK"}`,
	},
	"approver": {"POST /runs/RUN/approve": "", "POST /runs/RUN/reject": ""},
	"admin":    {"POST /recoveries": `{"stack":"STACK"}`, "POST /restorations": `{"stack":"STACK"}`, "POST /runs/RUN/override": `{"reason":"why"}`},
	"owner": {
		"POST /sessions": `{"stack":"STACK","command":"up"}`, "POST /sessions/RUN/entry": `{"nonce":"0123456789abcdef"}`,
		"PUT /secrets/NAME": `{"value":""}`, "POST /connections": `{"repository":"x/y"}`, "GET /findings": "",
		"GET /secrets": "", "DELETE /secrets/NAME": "",
		"POST /tokens": `{"hours":1,"rights":[{"role":"viewer","stacks":["**"]}]}`,
	},
}

func TestEachRouteTakesItsRoleAndShowsNoOtherStack(t *testing.T) {
	records, url := serve(t)
	runs := map[string]string{"app/dev": addStack(t, records, "app/dev"), "vault/prod": addStack(t, records, "vault/prod")}
	people := strings.Fields("viewer operator approver admin owner")
	for i, person := range people {
		rights := config.AllRights()
		if person != "owner" {
			rights = config.Rights{{Role: config.Roles[i], Stacks: []string{"app/*"}}}
		}
		require.NoError(t, records.PutToken(t.Context(), person, store.Token{Name: person, Rights: rights}))
	}
	tried := map[string]bool{}
	for least, requests := range needs {
		for pattern, body := range requests {
			route, _, _ := strings.Cut(strings.NewReplacer("RUN", "{run}", "ID", "{token}", "NAME", "{name}", "KEY", "{key}").Replace(pattern), "?")
			tried[route] = true
			least := strings.Replace(least, "releaser", "operator", 1)
			for rank, person := range people {
				ask := func(stack string) (int, string) {
					fill := strings.NewReplacer("STACK", stack, "RUN", runs[stack], "SHA", strings.Repeat("a", 40)).Replace
					status, _, text := request(t, url, person, fill(pattern), fill(body))
					return status, text
				}
				status, text := ask("app/dev")
				require.Equal(t, rank < slices.Index(people, least), status == http.StatusForbidden, "%s as %s: %s", pattern, person, text)
				require.NotContains(t, []int{http.StatusUnprocessableEntity, http.StatusUnauthorized, http.StatusServiceUnavailable}, status, "%s: %s", pattern, text)
				if person == "owner" || least == "owner" {
					continue
				}
				require.NotContains(t, text, "vault", "%s as %s", pattern, person)
				if strings.Contains(pattern+body, "STACK") || strings.Contains(pattern, "RUN") {
					status, text = ask("vault/prod")
					require.Equal(t, http.StatusNotFound, status, "%s as %s: %s", pattern, person, text)
				}
			}
		}
	}
	for path, methods := range describedAt(t, url).Paths {
		for method, operation := range methods {
			_, forPeople := operation.Security[0]["person"]
			require.Equal(t, forPeople, tried[strings.ToUpper(method)+" "+strings.TrimPrefix(path, protocol.Prefix)], "%s %s", method, path)
		}
	}
	_, _, text := request(t, url, "viewer", "GET /explanation?stack=vault/prd", "")
	require.NotContains(t, text, "vault/prod", "nor is it suggested")
}

func TestAReleaserIsRefusedOnEveryOtherRoute(t *testing.T) {
	issuer := fakeissuer.Start(t)
	records, url := serve(t, trust(issuer, "**"))
	fill := strings.NewReplacer("STACK", "app/dev", "RUN", addStack(t, records, "app/dev"), "SHA", strings.Repeat("a", 40)).Replace
	require.NoError(t, records.PutToken(t.Context(), "stored", store.Token{Name: "build", Rights: config.Rights{{Role: config.Releaser, Stacks: []string{"**"}}}}))
	for least, requests := range needs {
		for pattern, body := range requests {
			for _, token := range []string{"stored", issuer.Token(audience, nil)} {
				status, _, text := request(t, url, token, fill(pattern), fill(body))
				require.Equal(t, least != "releaser", status == http.StatusForbidden, "%s: %s", pattern, text)
				require.NotContains(t, []int{http.StatusUnprocessableEntity, http.StatusUnauthorized, http.StatusServiceUnavailable}, status, "%s: %s", pattern, text)
			}
		}
	}
	gate := auth.Gate{Store: records, Installation: &config.Installation{}}
	_, err := gate.SignInWithToken(t.Context(), "stored")
	require.ErrorContains(t, err, "can only set inputs")
	_, err = gate.SignInWithToken(t.Context(), issuer.Token(audience, nil))
	require.ErrorIs(t, err, auth.ErrUnknown)
}

func TestTheDescriptionIsWholeAndEveryErrorHasOneShape(t *testing.T) {
	records, url := serve(t)
	require.NoError(t, records.PutToken(t.Context(), "viewer", store.Token{Rights: config.Rights{{Role: config.Viewer, Stacks: []string{"**"}}}}))
	addStack(t, records, "app/dev")
	description := describedAt(t, url)
	require.Contains(t, description.Paths, protocol.SharedPath("{run}", "{key}"))
	for path, methods := range description.Paths {
		for _, operation := range methods {
			require.True(t, operation.OperationID != "" && operation.Summary != "" && operation.Description != "" && len(operation.Tags) == 1, path)
			require.NotEmpty(t, operation.Responses["200"].Content, path)
			require.Contains(t, operation.Responses, "default", path)
			for status, response := range operation.Responses {
				if status != "200" {
					require.Len(t, response.Content, 1)
					require.Equal(t, "#/components/schemas/Problem", response.Content[problemType].Schema["$ref"], "%s %s", path, status)
				}
			}
			for _, parameter := range operation.Parameters {
				require.NotEmpty(t, parameter.Description, "%s: %s", path, parameter.Name)
			}
		}
	}
	for _, c := range []struct {
		status               int
		token, pattern, body string
	}{
		{400, "viewer", "POST /runs", "{"}, {401, "wrong", "GET /stacks", ""}, {403, "viewer", "POST /pauses", `{"stack":"app/dev"}`},
		{404, "viewer", "GET /runs/none", ""}, {404, "", "GET /nothing", ""}, {401, "", "GET /shared/a/b", ""}, {404, "viewer", "GET /shared/a/b", ""}, {405, "", "PUT /stacks", ""},
		{409, "", "POST /attempts/a-1/claim", `{"code":"","nonce":"0123456789abcdef","task":"t"}`}, {422, "viewer", "GET /runs?limit=0", ""},
	} {
		status, kind, text := request(t, url, c.token, c.pattern, c.body)
		var problem struct {
			Status        int
			Title, Detail string
		}
		require.NoError(t, json.Unmarshal([]byte(text), &problem), text)
		require.Equal(t, []any{c.status, c.status, problemType, http.StatusText(c.status)}, []any{status, problem.Status, kind, problem.Title}, c.pattern)
		require.NotEmpty(t, problem.Detail)
	}
}

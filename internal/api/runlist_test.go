package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func TestFilteredPagesMissNoRunAndEachReadsABoundedPart(t *testing.T) {
	records, url := serve(t)
	var all []*lifecycle.Run
	for _, stack := range []string{"app/dev", "vault/prod"} {
		first, err := records.Run(t.Context(), addStack(t, records, stack))
		require.NoError(t, err)
		all = append(all, first)
	}
	const commits, each = 20, 30
	for i := range commits {
		_, err := records.UpdateStack(t.Context(), all[i%2].Stack, func(s *lifecycle.State) error {
			for n := range each {
				run := &lifecycle.Run{ID: fmt.Sprintf("z%03d%02d", i, n), Stack: s.Stack.Name, Operation: lifecycle.Operations[n%3], State: lifecycle.Succeeded}
				run.Revision.Commit = fmt.Sprintf("bc%02d", i) + strings.Repeat("0", 36)
				if i < 2 && n < 4 {
					run.State = lifecycle.Failed
				}
				s.Runs, all = append(s.Runs, run), append(all, run)
			}
			return nil
		})
		require.NoError(t, err)
	}
	slices.Reverse(all)
	require.NoError(t, records.PutToken(t.Context(), "all", store.Token{Rights: config.AllRights()}))
	require.NoError(t, records.PutToken(t.Context(), "app", store.Token{Rights: config.Rights{{Role: config.Viewer, Stacks: []string{"app/*"}}}}))

	failed := func(r *lifecycle.Run) bool { return r.State == lifecycle.Failed }
	for _, c := range []struct {
		token, query string
		takes        func(*lifecycle.Run) bool
		pages        []int
	}{
		{"all", "limit=301", func(*lifecycle.Run) bool { return true }, []int{301, 301}},
		{"all", "state=failed&limit=3", failed, []int{0, 3, 3, 2}},
		{"app", "state=failed&limit=4", func(r *lifecycle.Run) bool { return failed(r) && r.Stack == "app/dev" }, []int{4}},
		{"all", "state=failed,starting&operation=up&stack=vault/prod", func(r *lifecycle.Run) bool {
			return r.State != lifecycle.Succeeded && r.Operation == lifecycle.Up && r.Stack == "vault/prod"
		}, []int{2}},
		{"all", "commit=BC19&limit=20", func(r *lifecycle.Run) bool { return strings.HasPrefix(r.Revision.Commit, "bc19") }, []int{20, 10, 0}},
	} {
		var want, got []string
		for _, run := range all {
			if c.takes(run) {
				want = append(want, run.ID)
			}
		}
		var next string
		var pages []int
		client := protocol.Client{URL: url, Token: c.token}.NotingNext(&next)
		for len(pages) == 0 || next != "" {
			runs, err := protocol.Get[[]protocol.Run](t.Context(), client, "/runs?"+c.query+"&before="+next)
			require.NoError(t, err)
			pages = append(pages, len(runs))
			for _, run := range runs {
				got = append(got, run.ID)
			}
		}
		require.Equal(t, want, got, c.query)
		require.Equal(t, c.pages, pages, c.query)
	}

	queries := map[string]int{"state=done": 422, "operation=deploy": 422, "commit=main": 422, "commit=abc": 422}
	for _, state := range protocol.RunStates {
		queries["state="+string(state)] = http.StatusOK
	}
	for _, operation := range protocol.RunOperations {
		queries["operation="+string(operation)] = http.StatusOK
	}
	for query, want := range queries {
		got, _, text := request(t, url, "all", "GET /runs?limit=1&"+query, "")
		require.Equal(t, want, got, "%s: %s", query, text)
	}
}

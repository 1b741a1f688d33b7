package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

func TestPagesTellAViewerNothingOfHowBusyOtherProjectsAre(t *testing.T) {
	records, url := serve(t)
	addStack(t, records, "app/dev")
	addStack(t, records, "vault/prod")
	require.NoError(t, records.Audit(t.Context(), lifecycle.Act{Action: "pause", Stack: "app/dev"}))
	require.NoError(t, records.PutToken(t.Context(), "app", store.Token{Rights: config.Rights{{Role: config.Viewer, Stacks: []string{"app/*"}}}}))
	pages := func() map[string]string {
		all := map[string]string{}
		for path := range strings.FieldsSeq("/audit /audit?q=pause /audit?stack=*/prod /runs /runs?state=failed /runs?state=awaiting_approval /deliveries") {
			var next string
			page, err := protocol.Get[[]struct{ ID string }](t.Context(), protocol.Client{URL: url, Token: "app"}.NotingNext(&next), path)
			require.NoError(t, err)
			all[path] = fmt.Sprint(page, next)
		}
		return all
	}
	quiet := pages()
	require.NotEqual(t, "[]", quiet["/audit"])

	// More than one request reads of either list.
	defer func(depth int) { auditDepth = depth }(auditDepth)
	auditDepth = 200
	for i := range 30 {
		_, err := records.UpdateStack(t.Context(), "vault/prod", func(s *lifecycle.State) error {
			for n := range 20 {
				s.Acts = append(s.Acts, lifecycle.Act{Action: "pause", Stack: s.Stack.Name})
				s.Runs = append(s.Runs, &lifecycle.Run{ID: fmt.Sprintf("z%02d%02d", i, n), Stack: s.Stack.Name, State: lifecycle.Succeeded})
			}
			return nil
		})
		require.NoError(t, err)
	}
	require.Equal(t, quiet, pages())
}

func TestAViewerFindsTheEntriesOfStacksThatAreGone(t *testing.T) {
	records, url := serve(t)
	remove := func(stack string) {
		addStack(t, records, stack)
		for _, change := range []func(*lifecycle.State){
			func(s *lifecycle.State) { s.Acts = append(s.Acts, lifecycle.Act{Action: "restore", Stack: stack}) },
			func(s *lifecycle.State) { s.Stack.Gone = true },
		} {
			_, err := records.UpdateStack(t.Context(), stack, func(s *lifecycle.State) error { change(s); return nil })
			require.NoError(t, err)
		}
	}
	found := func() (stacks []string) {
		acts, err := protocol.Get[[]lifecycle.Act](t.Context(), protocol.Client{URL: url, Token: "app"}, "/audit?q=restore")
		require.NoError(t, err)
		for _, act := range acts {
			stacks = append(stacks, act.Stack)
		}
		return stacks
	}
	require.NoError(t, records.PutToken(t.Context(), "app", store.Token{Rights: config.Rights{{Role: config.Viewer, Stacks: []string{"app/*"}}}}))

	// The first format kept no note of such a stack.
	remove("app/old")
	note, err := records.Table.Get(t.Context(), table.Key{Partition: "audit#unlisted", Sort: "stack#app/old"})
	require.NoError(t, err)
	require.NoError(t, records.Table.Commit(t.Context(), table.Write{Record: note, Delete: true}))
	require.Equal(t, []string{"app/old"}, found())

	remove("app/new")
	remove("vault/new")
	require.Equal(t, []string{"app/new", "app/old"}, found())
}

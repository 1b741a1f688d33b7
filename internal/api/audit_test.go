package api

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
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

// counted is a table that counts the records which it lists.
type counted struct {
	table.Table
	listed atomic.Int64
}

func (c *counted) List(ctx context.Context, query table.Query) ([]table.Record, error) {
	records, err := c.Table.List(ctx, query)
	c.listed.Add(int64(len(records)))
	return records, err
}

func TestAViewerOfManyStacksGetsEveryEntryAndReadsEachAboutOnce(t *testing.T) {
	records, url := serve(t)
	require.NoError(t, records.PutToken(t.Context(), "app", store.Token{Rights: config.Rights{{Role: config.Viewer, Stacks: []string{"app/*"}}}}))
	const stacks, rounds, each = 15, 3, 40
	for i := range stacks * rounds {
		name := fmt.Sprint("app/s", i%stacks)
		if i < stacks {
			addStack(t, records, name)
		}
		_, err := records.UpdateStack(t.Context(), name, func(s *lifecycle.State) error {
			s.Acts = slices.Repeat([]lifecycle.Act{{Action: "restore", Stack: name}}, each)
			return nil
		})
		require.NoError(t, err)
	}
	search := func(query string) []lifecycle.Act {
		acts, err := protocol.Get[[]lifecycle.Act](t.Context(), protocol.Client{URL: url, Token: "app"}, "/audit?"+query)
		require.NoError(t, err)
		return acts
	}
	all, err := records.Acts(t.Context(), false, "", 5000)
	require.NoError(t, err)
	require.Equal(t, all[:500], search("limit=500"))
	require.Equal(t, all[1400:], search("limit=500&before="+all[1399].ID))

	reads := &counted{Table: records.Table}
	records.Table = reads
	require.Empty(t, search("q=nothing"))
	require.Less(t, int(reads.listed.Load()), len(all)+5*stacks)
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

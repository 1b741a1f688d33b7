package store

import (
	"bytes"
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/table"
)

// CatalogEntry says which repository a stack belongs to, and how it stands. It changes in the
// same commit as the stack, and only when its summary does. The front page reads them all, so their keys are short.
type CatalogEntry struct {
	Repository string `json:"repository"`
	Stack      string `json:"stack"`
	// Summary is nil in an entry of format 1, until [Store.Summarize] or a push has come to it.
	Summary *overview.Summary `json:"is,omitempty"`
	// Secrets are the versions that the stack was deployed with.
	Secrets map[string]string `json:"has,omitempty"`
}

// listing is what the catalog should have of a stack. It is the zero value for one that it should not have.
type listing struct {
	repository string
	summary    overview.Summary
	// doubted is true if the catalog may have something else.
	doubted bool
}

func listingOf(state *lifecycle.State) listing {
	stack := &state.Stack
	if stack.Repository == "" || stack.Gone || stack.Record().Previews() {
		return listing{}
	}
	open := slices.DeleteFunc(slices.Clone(state.Runs), func(r *lifecycle.Run) bool { return !slices.Contains(stack.Open, r.ID) })
	return listing{repository: stack.Repository, summary: overview.Summarize(*stack, open)}
}

// doubtUnless has the entry written again if it does not agree, as after a change by a release that kept no summaries.
func (l *listing) doubtUnless(entry CatalogEntry) {
	l.doubted = entry.Summary == nil || *entry.Summary != l.summary
}

func (t *tx) saveListing(ctx context.Context, state *lifecycle.State) error {
	was, is := t.listed, listingOf(state)
	if is == was {
		return nil
	}
	if old := catalogKey(was.repository, state.Stack.Name); was.repository != "" {
		if _, _, err := load[CatalogEntry](ctx, t, old); err != nil {
			return err
		}
		if is.repository != was.repository {
			t.delete(old)
		}
	}
	if is.repository == "" {
		return nil
	}
	entry, err := t.store.entryOf(ctx, state.Stack, is)
	if err != nil {
		return err
	}
	return put(t, catalogKey(is.repository, entry.Stack), entry, schedule{})
}

func (s *Store) entryOf(ctx context.Context, stack lifecycle.Stack, l listing) (entry CatalogEntry, err error) {
	entry = CatalogEntry{Repository: l.repository, Stack: stack.Name, Summary: &l.summary}
	if l.summary.GivenSecrets != 0 {
		entry.Secrets, err = s.DeployedSecrets(ctx, stack)
	}
	return entry, err
}

// DeployedSecrets returns the versions of the secrets that a stack was last deployed with.
func (s *Store) DeployedSecrets(ctx context.Context, stack lifecycle.Stack) (map[string]string, error) {
	switch outcome := stack.Deployed; {
	case outcome == nil:
		return nil, nil //nolint:nilnil // An empty map.
	case outcome.Secrets != nil || len(stack.Settings.Secrets()) == 0:
		return outcome.Secrets, nil
	}
	// A record in format 1 has them only on the run.
	run, err := s.Run(ctx, stack.Deployed.Run)
	if err != nil {
		return nil, err
	}
	return run.Secrets, nil
}

// Catalog lists the stacks of a repository, or of all if it is "". Callers share each entry's
// summary and secrets, and must not change them.
func (s *Store) Catalog(ctx context.Context, repository string) ([]CatalogEntry, error) {
	if repository != "" {
		return list[CatalogEntry](ctx, s, table.Query{Partition: catalogPartition, Prefix: catalogKey(repository, "").Sort})
	}
	records, err := s.Table.List(ctx, table.Query{Partition: catalogPartition})
	if err != nil {
		return nil, err
	}
	// Pages ask every few seconds, and decoding would be most of their work.
	var last []decodedEntry
	if kept := s.catalog.Load(); kept != nil {
		last = *kept
	}
	entries, decoded := make([]CatalogEntry, len(records)), make([]decodedEntry, len(records))
	for i, record := range records {
		if i < len(last) && bytes.Equal(last[i].data, record.Data) {
			entries[i] = last[i].entry
		} else if entries[i], err = decode[CatalogEntry](record); err != nil {
			return nil, err
		}
		decoded[i] = decodedEntry{record.Data, entries[i]}
	}
	s.catalog.Store(&decoded)
	return entries, nil
}

// decodedEntry is an entry with its stored form.
type decodedEntry struct {
	data  []byte
	entry CatalogEntry
}

// Summarize gives a summary to each of some entries that has none, here and in the table.
func (s *Store) Summarize(ctx context.Context, catalog []CatalogEntry) error {
	var lacking []*CatalogEntry
	for i := range catalog {
		if catalog[i].Summary == nil {
			lacking = append(lacking, &catalog[i])
		}
	}
	return s.Each(len(lacking), func(i int) error {
		entry := lacking[i]
		key := catalogKey(entry.Repository, entry.Stack)
		return s.update(ctx, func(t *tx) error {
			if _, _, err := load[CatalogEntry](ctx, t, key); err != nil {
				return err
			}
			state, err := t.loadState(ctx, entry.Stack)
			if err != nil {
				return err
			}
			if *entry, err = s.entryOf(ctx, state.Stack, t.listed); err != nil || catalogKey(entry.Repository, entry.Stack) != key {
				// The stack has gone or moved since the catalog was read.
				return err
			}
			t.check(stackKey(entry.Stack))
			return put(t, key, *entry, schedule{})
		})
	})
}

package api

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/control/rotation"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/store"
)

// How long the front page reads secrets: as a rule, and for someone who asks which stacks have an old one.
// People have to see their stacks in an incident, which may be that secrets cannot be read.
const (
	secretsPatience = time.Second
	stalePatience   = 5 * time.Second
)

// noteOldSecrets fills in what some entries, which are those of a catalog, say of secrets. With all it
// reads every secret. Otherwise it reads those of the stacks that are shown, and the rest only if they are few.
func (s *Server) noteOldSecrets(ctx context.Context, entries []overview.Entry, catalog []store.CatalogEntry, shown []string, all bool) {
	patience := secretsPatience
	if all {
		patience = stalePatience
	}
	check := s.survey().Check(patience)
	note := func(i int, read bool) {
		stale, whole := check.Stale(ctx, catalog[i], read)
		entries[i].Stale, entries[i].Unchecked = stale, !whole
	}
	var rest []int
	for i, entry := range catalog {
		if len(entry.Secrets) > 0 && slices.Contains(shown, entry.Stack) {
			note(i, true)
		} else if len(entry.Secrets) > 0 {
			rest = append(rest, i)
		}
	}
	all = all || rotation.Few(catalog, overview.PageSize)
	for _, i := range rest {
		note(i, all)
	}
	if check.Err != nil {
		slog.WarnContext(ctx, "not all the stacks' secrets were compared", "error", check.Err)
	}
}

package rotation

import (
	"cmp"
	"context"
	"time"

	"github.com/stackrun/stackrun/internal/store"
)

// Stale returns the names of the stacks that have a [Use] which is stale, from their summaries
// alone. After an error it has those that the other secrets show.
func (s Survey) Stale(ctx context.Context, catalog []store.CatalogEntry) (stale map[string]bool, err error) {
	type secret struct{ profile, name string }
	given := map[secret]int64{}
	for _, entry := range catalog {
		for name := range entry.Secrets {
			key := secret{entry.Summary.Profile, name}
			given[key] = max(given[key], entry.Summary.GivenSecrets)
		}
	}
	current := map[secret]string{}
	for key, last := range given {
		if profile, known := s.Installation.Profiles[key.profile]; known {
			version, readErr := s.version(ctx, profile, key.name, time.UnixMicro(last+1))
			current[key], err = version, cmp.Or(err, readErr)
		}
	}
	stale = map[string]bool{}
	for _, entry := range catalog {
		for name, version := range entry.Secrets {
			if (Use{Deployed: version, Current: current[secret{entry.Summary.Profile, name}]}).Stale() {
				stale[entry.Stack] = true
			}
		}
	}
	return stale, err
}

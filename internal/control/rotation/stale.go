package rotation

import (
	"context"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
)

// Check compares the secrets of many stacks, from their summaries alone. It reads no further secret
// once its time is up or the store has failed, and goes by those that are remembered.
type Check struct {
	// Err is what ended the reading, if anything did.
	Err error

	survey   Survey
	deadline time.Time
	// versions holds those of the passphrases and values that it has met.
	versions map[[2]string]string
}

// Check begins one that may spend some time on reading.
func (s Survey) Check(patience time.Duration) *Check {
	return &Check{survey: s, deadline: time.Now().Add(patience), versions: map[[2]string]string{}}
}

// Stale returns the names of a stack's secrets whose [Use] is stale. Unless read is true, it goes by
// those that are remembered. whole is false if there may be more.
func (c *Check) Stale(ctx context.Context, entry store.CatalogEntry, read bool) (stale []string, whole bool) {
	if len(entry.Secrets) == 0 {
		return nil, true
	}
	profile, deployable := c.survey.Installation.Profiles[entry.Summary.ProfileName()]
	if !deployable {
		return nil, true
	}
	since := time.UnixMicro(entry.Summary.GivenSecrets + 1)
	passphrase, whole := c.value(ctx, secrets.PassphraseOf(profile), since, read)
	if passphrase == "" {
		return nil, whole
	}
	for name, deployed := range entry.Secrets {
		value, known := c.value(ctx, name, since, read)
		if whole = whole && known; value == "" {
			continue
		}
		key := [2]string{passphrase, value}
		if c.versions[key] == "" {
			c.versions[key] = secrets.Version(passphrase, value)
		}
		if (Use{Deployed: deployed, Current: c.versions[key]}).Stale() {
			stale = append(stale, name)
		}
	}
	slices.Sort(stale)
	return stale, whole
}

func (c *Check) value(ctx context.Context, name string, since time.Time, read bool) (value string, known bool) {
	if value, known = c.survey.Memory.recall(name, since, c.survey.Store.Now()); known || !read || c.Err != nil {
		return value, known
	}
	ctx, cancel := context.WithDeadline(ctx, c.deadline)
	defer cancel()
	value, c.Err = c.survey.read(ctx, name, since)
	return value, c.Err == nil
}

// Few reports whether some stacks have no more than a number of secrets between them.
func Few(catalog []store.CatalogEntry, most int) bool {
	names := map[string]bool{}
	for _, entry := range catalog {
		for name := range entry.Secrets {
			if names[name] = true; len(names) > most {
				return false
			}
		}
	}
	return true
}

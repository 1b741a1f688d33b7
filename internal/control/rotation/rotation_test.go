package rotation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/store"
)

func TestWhoUsesASecretAndWhoIsStale(t *testing.T) {
	ctx, now, vault := t.Context(), time.Unix(1e9, 0), files.Store{Dir: t.TempDir()}
	profile := config.Profile{Name: "prod", Passphrase: "phrase"}
	survey := Survey{
		Store: &store.Store{Now: func() time.Time { return now }}, Secrets: vault, Memory: &Memory{},
		Installation: &config.Installation{Profiles: map[string]config.Profile{"prod": profile}},
	}
	require.NoError(t, vault.Put(ctx, "phrase", "key"))
	stack := lifecycle.Stack{Name: "app/prod", Settings: config.Stack{Profile: "prod"}}
	deploy := func(value string) {
		now = now.Add(time.Second)
		stack.Deployed = &lifecycle.Outcome{At: now, Secrets: map[string]string{"db": secrets.Version("key", value)}}
		now = now.Add(time.Second)
	}
	stale := func() bool {
		uses, err := survey.Uses(ctx, stack)
		require.NoError(t, err)
		require.Len(t, uses, 1, "the deployed code uses it, though the latest does not")
		return uses[0].Stale()
	}
	require.NoError(t, vault.Put(ctx, "db", "one"))
	deploy("one")
	require.False(t, stale())

	require.NoError(t, vault.Put(ctx, "db", "two"))
	deploy("two")
	require.False(t, stale(), "what was read before the deploy does not count")

	require.NoError(t, vault.Put(ctx, "db", "three"))
	now = now.Add(remembered)
	require.True(t, stale())

	stack.Hold = &lifecycle.Hold{Kind: lifecycle.Removed}
	require.False(t, stale(), "a removed stack keeps its secrets from being removed, and is not redeployed")
}

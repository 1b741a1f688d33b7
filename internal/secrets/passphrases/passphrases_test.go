package passphrases_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/secrets/files"
	"github.com/stackrun/stackrun/internal/secrets/passphrases"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
)

var (
	profile = config.NewProfile(config.DefaultProfile)
	name    = secrets.PassphraseName(profile.Name)
)

type installation struct {
	vault, copies files.Store
	store         *store.Store
}

func install(t *testing.T) installation {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return installation{files.Store{Dir: t.TempDir()}, files.Store{Dir: t.TempDir()}, store.New(db)}
}

// keeper returns that of a new process.
func (in installation) keeper() *passphrases.Keeper {
	return &passphrases.Keeper{Secrets: in.vault, Copies: in.copies, Store: in.store}
}

func (in installation) passphrase(t *testing.T) string {
	t.Helper()
	value, err := in.keeper().Of(t.Context(), profile)
	require.NoError(t, err)
	return value
}

func (in installation) check(t *testing.T) passphrases.Health {
	t.Helper()
	health, err := in.keeper().Check(t.Context(), profile.Name)
	require.NoError(t, err)
	return health
}

func (in installation) requireLost(t *testing.T) {
	t.Helper()
	_, err := in.keeper().Of(t.Context(), profile)
	require.ErrorAs(t, err, new(*secrets.Unusable))
	require.ErrorContains(t, err, "is missing and has no copy")
	_, checkErr := in.keeper().Check(t.Context(), profile.Name)
	require.Equal(t, err, checkErr)
	_, err = in.vault.Get(t.Context(), name)
	require.True(t, secrets.IsNotSet(err), "no second passphrase is made")
}

// lagging misses a secret for its first few reads, as Parameter Store may after a write.
type lagging struct {
	secrets.Store
	misses atomic.Int32
}

func (l *lagging) Get(ctx context.Context, name string) (string, error) {
	if l.misses.Add(-1) >= 0 {
		return "", secrets.NotSet(name)
	}
	return l.Store.Get(ctx, name)
}

func TestFirstRunsAgreeThoughTheirReadsLag(t *testing.T) {
	in := install(t)
	require.True(t, in.check(t).Unmade)
	values := make([]string, 10)
	var racers errgroup.Group
	for i := range values {
		keeper, vault := in.keeper(), &lagging{Store: in.vault}
		vault.misses.Store(4)
		keeper.Secrets = vault
		racers.Go(func() (err error) {
			// A runner repeats its claim after any error but this kind.
			for {
				values[i], err = keeper.Of(t.Context(), profile)
				if _, final := errors.AsType[*secrets.Unusable](err); err == nil || final {
					return err
				}
			}
		})
	}
	require.NoError(t, racers.Wait())
	require.Equal(t, []string{in.passphrase(t)}, slices.Compact(values))

	other, err := in.keeper().Of(t.Context(), config.NewProfile("dev"))
	require.NoError(t, err)
	require.NotEqual(t, values[0], other)
	_, err = in.keeper().Of(t.Context(), config.Profile{Name: "old", Passphrase: "theirs"})
	require.Equal(t, secrets.NotSet("theirs"), err, "a passphrase that the operator named is never made up")
}

func TestEitherCopyBringsTheOtherBack(t *testing.T) {
	ctx, in := t.Context(), install(t)
	first := in.passphrase(t)
	require.NoError(t, in.vault.Delete(ctx, name))
	require.Equal(t, first, in.passphrase(t))
	acts, err := in.store.Acts(ctx, true, "", 10)
	require.NoError(t, err)
	require.Equal(t, "restore passphrase", acts[0].Action)

	require.NoError(t, in.copies.Delete(ctx, name))
	require.NoError(t, in.check(t).Uncopied)
	require.NoError(t, in.vault.Delete(ctx, name))
	in.store = install(t).store
	require.True(t, in.check(t).Restored, "even if the table is lost too")
	require.Equal(t, first, in.passphrase(t))

	require.NoError(t, in.vault.Put(ctx, name, "overwritten"))
	require.ErrorIs(t, in.check(t).Uncopied, passphrases.ErrDiffers)
	require.NoError(t, in.vault.Delete(ctx, name))
	require.Equal(t, first, in.passphrase(t), "the copy is never overwritten")
}

func TestAPassphraseThatIsLostIsNotMadeAgain(t *testing.T) {
	in := install(t)
	in.passphrase(t)
	require.NoError(t, errors.Join(in.vault.Delete(t.Context(), name), in.copies.Delete(t.Context(), name)))
	in.store.Now = func() time.Time { return time.Now().Add(time.Hour) }
	in.requireLost(t)
}

type denied struct{ passphrases.Copies }

func (denied) Get(_ context.Context, name string) (string, error) {
	return "", &secrets.Unusable{Name: name, Reason: "is out of reach"}
}

type down struct{ passphrases.Copies }

func (down) Get(context.Context, string) (string, error) { return "", context.DeadlineExceeded }

func TestAnOutageOfTheCopiesMakesNoSecondPassphrase(t *testing.T) {
	first := install(t)
	value := first.passphrase(t)
	// The table and the passphrase are gone, as after a reinstall, and only the copy is left.
	again := install(t)
	again.copies = first.copies
	keeper := again.keeper()
	keeper.Copies = down{again.copies}
	_, err := keeper.Of(t.Context(), profile)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.Equal(t, value, again.passphrase(t))
}

func TestRunsGoOnWhileNoCopyCanBeMade(t *testing.T) {
	in := install(t)
	keeper := in.keeper()
	keeper.Copies = denied{in.copies}
	_, err := keeper.Of(t.Context(), profile)
	require.NoError(t, err)
	health, err := keeper.Check(t.Context(), profile.Name)
	require.NoError(t, err)
	require.ErrorContains(t, health.Uncopied, "is out of reach")
}

type deleting struct{ passphrases.Copies }

func (deleting) Get(_ context.Context, name string) (string, error) {
	return "", &secrets.Unusable{Name: name, Reason: "is being deleted", Deleting: true}
}

func TestACopyThatIsBeingDeletedIsASignOfAFirstPassphrase(t *testing.T) {
	in := install(t)
	keeper := in.keeper()
	keeper.Copies = deleting{in.copies}
	_, err := keeper.Of(t.Context(), profile)
	require.ErrorContains(t, err, "is being deleted")
}

// The released stackrun neither noted a passphrase nor copied it.
func TestAPassphraseWithNoNoteIsKeptToo(t *testing.T) {
	url := harness.ServeGit(t, t.TempDir()) + "/infra.git"
	repo := harness.NewRepo(t, url)
	repo.Import(harness.NewCloud(t).Monorepo("app", 1, 1))
	repo.Push()
	p, err := plane.Open(filepath.Join(t.TempDir(), "table.db"), "a/infra", url)
	require.NoError(t, err)
	defer p.Close()
	_, err = p.Deploy(t.Context())
	require.NoError(t, err)
	in := install(t)
	in.store = p.Store

	in.requireLost(t)
	_, err = in.keeper().Of(t.Context(), config.NewProfile("new"))
	require.NoError(t, err, "another profile's stacks are no sign")

	require.NoError(t, in.vault.Put(t.Context(), name, "released"))
	require.Equal(t, "released", in.passphrase(t))
	require.NoError(t, in.vault.Delete(t.Context(), name))
	require.Equal(t, "released", in.passphrase(t))
}

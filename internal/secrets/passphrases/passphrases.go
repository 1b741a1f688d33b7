// Package passphrases makes each profile's passphrase once, keeps a second copy of it, and
// puts it back from there. A second passphrase would lock the stacks' secrets away for good, so it
// makes none while there is any sign of a first.
package passphrases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
)

// Copies is where second copies are kept.
type Copies interface {
	secrets.Creator
	// Place says where a copy is, for people.
	Place(name string) string
}

// Keeper keeps the passphrases that stackrun makes. It leaves alone one that the operator has named.
type Keeper struct {
	Secrets secrets.Store
	Copies  Copies
	Store   *store.Store

	// tended holds when this process last looked after each profile's copy.
	tended sync.Map
}

const (
	// settling is how long after a write a store may still miss the secret.
	settling = time.Minute
	// copyTimeout keeps a place of copies that is out of reach from holding runs up.
	copyTimeout  = 5 * time.Second
	tendInterval = time.Hour
)

// Of returns the passphrase that encrypts a profile's stacks.
func (k *Keeper) Of(ctx context.Context, profile config.Profile) (string, error) {
	if profile.Passphrase != "" {
		return k.Secrets.Get(ctx, profile.Passphrase)
	}
	name := secrets.PassphraseName(profile.Name)
	value, err := k.Secrets.Get(ctx, name)
	if secrets.IsNotSet(err) {
		value, err = k.restore(ctx, profile.Name)
		if errors.Is(err, errUnmade) {
			value, err = secrets.Ensure(ctx, k.Secrets, name)
		}
	}
	if err != nil {
		return "", err
	}
	return value, k.tend(ctx, profile.Name, value)
}

// tend sees to it that a passphrase is on record before it is used, and tries to give it a copy.
func (k *Keeper) tend(ctx context.Context, profile, value string) error {
	if last, ok := k.tended.Load(profile); ok && k.Store.Now().Sub(last.(time.Time)) < tendInterval {
		return nil
	}
	if err := k.Store.NotePassphrase(ctx, profile); err != nil {
		return err
	}
	if err := k.copy(ctx, profile, value); err != nil {
		slog.WarnContext(ctx, "a passphrase has no second copy", "profile", profile, "error", err)
	}
	k.tended.Store(profile, k.Store.Now())
	return nil
}

// ErrDiffers means that someone has overwritten a passphrase or its copy. Only they know which is right.
var ErrDiffers = errors.New("the copy has another value")

func (k *Keeper) copy(ctx context.Context, profile, value string) error {
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	name := secrets.PassphraseName(profile)
	copied, err := k.Copies.Get(ctx, name)
	if secrets.IsNotSet(err) {
		copied, err = secrets.CreateOrRead(ctx, k.Copies, name, value)
	}
	if err == nil && copied != value {
		return ErrDiffers
	}
	return err
}

var errUnmade = errors.New("the passphrase has not been made yet")

// restore puts a missing passphrase back from its copy, or says why it cannot.
func (k *Keeper) restore(ctx context.Context, profile string) (string, error) {
	name := secrets.PassphraseName(profile)
	limited, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	value, copyErr := k.Copies.Get(limited, name)
	if copyErr != nil {
		return "", k.explainAbsence(ctx, profile, copyErr)
	}
	err := k.Secrets.Create(ctx, name, value)
	if errors.Is(err, secrets.ErrExists) {
		return secrets.ReadWritten(ctx, k.Secrets, name)
	} else if err != nil {
		return "", err
	}
	return value, k.Store.Audit(ctx, lifecycle.Act{Action: "restore passphrase", Detail: "that of profile " + profile + " was missing, and was put back from its copy"})
}

// explainAbsence tells a passphrase that is yet to be made from one that is too new to be
// seen, and from one that is lost.
func (k *Keeper) explainAbsence(ctx context.Context, profile string, copyErr error) error {
	// Only a refusal that lasts lets a first passphrase be made unseen: where stackrun may not read copies, it has kept none.
	switch unusable, lasting := errors.AsType[*secrets.Unusable](copyErr); {
	case !lasting && !secrets.IsNotSet(copyErr):
		return fmt.Errorf("profile %s has no passphrase, and stackrun makes none until it can look for a copy of an earlier one: %w", profile, copyErr)
	case lasting && unusable.Deleting:
		return copyErr
	}
	noted, err := k.Store.PassphraseNoted(ctx, profile)
	switch {
	case errors.Is(err, store.ErrNotFound):
		used, err := k.used(ctx, profile)
		if err != nil || !used {
			return cmp.Or(err, errUnmade)
		}
	case err != nil:
		return err
	case k.Store.Now().Sub(noted) < settling:
		return fmt.Errorf("the passphrase of profile %s has just been stored, and cannot be read yet", profile)
	}
	if !secrets.IsNotSet(copyErr) {
		return fmt.Errorf("the passphrase of profile %s is missing, and its copy cannot be read: %w", profile, copyErr)
	}
	return &secrets.Unusable{Name: secrets.PassphraseName(profile), Reason: fmt.Sprintf(
		"is missing and has no copy, and a new one could not decrypt the stacks of profile %s; "+
			"store its value with `stackrun secret set %[1]s-passphrase`, and give the profile `passphrase: {secret: %[1]s-passphrase}` in the installation file", profile)}
}

// used reports whether a run under a profile has written a state. That is the only
// sign of a passphrase that was lost before it was noted.
func (k *Keeper) used(ctx context.Context, profile string) (bool, error) {
	stacks, err := k.Store.Stacks(ctx, "")
	if err != nil {
		return false, err
	}
	var ids []string
	for _, stack := range stacks {
		if outcome := cmp.Or(stack.Deployed, stack.Attempted); outcome != nil && (stack.Deployed != nil || stack.Managed != "") {
			ids = append(ids, outcome.Run)
		}
	}
	// A stack's own settings would not do: it may just have moved to a new profile.
	runs, err := k.Store.RunsByID(ctx, ids)
	for _, run := range runs {
		if run != nil && run.Revision.Target.Settings.Profile == profile {
			return true, nil
		}
	}
	return false, err
}

// Health is what [Keeper.Check] has found.
type Health struct {
	// Unmade is true if no run has needed the passphrase yet, and Restored if it was missing until now.
	Unmade, Restored bool
	// Uncopied says why it has no good copy at Place, if it has none.
	Uncopied error
	Place    string
}

// Check looks at the passphrase that stackrun makes for a profile, and replaces either
// copy if it is missing. It makes no passphrase, and fails if that is lost.
func (k *Keeper) Check(ctx context.Context, profile string) (Health, error) {
	name := secrets.PassphraseName(profile)
	health := Health{Place: k.Copies.Place(name)}
	value, err := k.Secrets.Get(ctx, name)
	if secrets.IsNotSet(err) {
		value, err = k.restore(ctx, profile)
		health.Restored = err == nil
	}
	if errors.Is(err, errUnmade) {
		return Health{Unmade: true}, nil
	} else if err != nil {
		return health, err
	}
	health.Uncopied = k.copy(ctx, profile, value)
	return health, k.Store.NotePassphrase(ctx, profile)
}

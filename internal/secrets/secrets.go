// Package secrets is the contract for where secret values are kept: Parameter
// Store and Secrets Manager on AWS, files in local mode.
//
// It owns what a value may be, and how a random one is made. It does not decide
// who gets a secret; profiles do. No error of it holds a value.
package secrets

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/stackrun/stackrun/internal/config"
)

// MaxSize is the largest value that Parameter Store takes.
const MaxSize = 8192

// ErrExists is returned by [Store.Create] for a secret that has a value.
var ErrExists = errors.New("the secret exists")

// Unusable is a secret that cannot be read or written until a person acts.
type Unusable struct {
	Name string
	// Reason continues the sentence "secret NAME ...".
	Reason string
	// NotSet is true when the secret simply has no value.
	NotSet bool
	// Deleting is true when it has one that can still be brought back.
	Deleting bool
}

func (e *Unusable) Error() string { return "secret " + e.Name + " " + e.Reason }

// NotSet returns the error for a secret that has no value.
func NotSet(name string) error {
	return &Unusable{Name: name, Reason: fmt.Sprintf("is not set; store it with `stackrun secret set %s`", name), NotSet: true}
}

// IsNotSet reports whether an error is that of [NotSet].
func IsNotSet(err error) bool {
	unusable, ok := errors.AsType[*Unusable](err)
	return ok && unusable.NotSet
}

// Store keeps secrets by name. Names with a slash are stackrun's own.
type Store interface {
	Get(ctx context.Context, name string) (string, error)
	Put(ctx context.Context, name, value string) error
	// Create is Put for a secret that must not exist. Of several callers at once,
	// one succeeds.
	Create(ctx context.Context, name, value string) error
	// List returns when each secret that a person has stored was last changed, by name.
	List(ctx context.Context) (map[string]time.Time, error)
	// Delete fails with [NotSet] if there is no such secret.
	Delete(ctx context.Context, name string) error
}

// CheckValue refuses what one of the stores, or a process's environment, could not hold.
func CheckValue(name, value string) error {
	switch {
	case value == "":
		return &Unusable{Name: name, Reason: "cannot be empty; give its value on standard input"}
	case len(value) > MaxSize:
		return &Unusable{Name: name, Reason: "is larger than 8 KiB; keep it in Secrets Manager and name it under secrets in the installation file"}
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return &Unusable{Name: name, Reason: "is not UTF-8 text; save it as UTF-8, or encode it with base64"}
	default:
		return nil
	}
}

// Ensure returns a secret, after giving it a random value if it has none. The
// value is made once, however many callers race.
func Ensure(ctx context.Context, store Store, name string) (string, error) {
	value, err := store.Get(ctx, name)
	if !IsNotSet(err) {
		return value, err
	}
	return CreateOrRead(ctx, store, name, rand.Text()+rand.Text())
}

// Creator is the part of a [Store] that changes no value.
type Creator interface {
	Get(ctx context.Context, name string) (string, error)
	Create(ctx context.Context, name, value string) error
}

// CreateOrRead gives a secret a value unless it has one, and returns the value that counts.
func CreateOrRead(ctx context.Context, store Creator, name, value string) (string, error) {
	err := store.Create(ctx, name, value)
	if errors.Is(err, ErrExists) {
		return ReadWritten(ctx, store, name)
	}
	return value, err
}

// ReadWritten reads a secret that is known to exist. AWS may miss one that has just been
// written, so a miss is tried again, and never passes for [NotSet].
func ReadWritten(ctx context.Context, store Creator, name string) (string, error) {
	for pause := 50 * time.Millisecond; pause < 2*time.Second; pause *= 2 {
		value, err := store.Get(ctx, name)
		if !IsNotSet(err) {
			return value, err
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(pause):
		}
	}
	return "", fmt.Errorf("secret %s has just been stored, and cannot be read yet", name)
}

// PassphraseName returns the name of the passphrase that stackrun makes for a profile.
func PassphraseName(profile string) string { return "passphrase/" + profile }

// PassphraseOf returns the name of the secret that encrypts a profile's stacks.
func PassphraseOf(profile config.Profile) string {
	return cmp.Or(profile.Passphrase, PassphraseName(profile.Name))
}

// Version identifies a secret's value, wherever it is kept and however it was changed.
// It is keyed with a passphrase, so that the value cannot be guessed from it.
func Version(passphrase, value string) string {
	mac := hmac.New(sha256.New, []byte(passphrase))
	mac.Write([]byte("version\x00" + value))
	return hex.EncodeToString(mac.Sum(nil)[:6])
}

// Cached returns a reader that asks the store for each secret at most once in ttl.
func Cached(store Store, ttl time.Duration) func(context.Context, string) (string, error) {
	type entry struct {
		value string
		read  time.Time
	}
	var mu sync.Mutex
	entries := map[string]entry{}
	return func(ctx context.Context, name string) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		if e, ok := entries[name]; ok && time.Since(e.read) < ttl {
			return e.value, nil
		}
		value, err := store.Get(ctx, name)
		if err == nil {
			entries[name] = entry{value, time.Now()}
		}
		return value, err
	}
}

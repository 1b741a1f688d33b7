// Package rotation finds out which stacks were deployed with which version of a secret.
// It reads the secrets and the table, and writes neither. It hands out versions, never values.
package rotation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
)

// remembered is how long a value is used without reading it again. Pages ask every few
// seconds, and Parameter Store's rate limit is shared with the claims of runners.
const remembered = time.Minute

// Use is a secret that a stack refers to, or was deployed with.
type Use struct {
	Stack, Secret string
	// Deployed is the version that the stack has, and Current the one that a run would get.
	// Either is "" if there is none.
	Deployed, Current string
}

// Stale reports whether deploying the stack again would give it another value.
func (u Use) Stale() bool { return u.Deployed != "" && u.Current != "" && u.Deployed != u.Current }

// Memory holds the values that were read lately. The zero value is ready to use.
type Memory struct {
	mu     sync.Mutex
	values map[string]reading
	// forgotten counts the calls of Forget, which void a read that is under way.
	forgotten int
	// turn has room for the one caller who is reading the store.
	turn chan struct{}
}

type reading struct {
	value string
	at    time.Time
}

// Forget makes the next survey read every secret again.
func (m *Memory) Forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values, m.forgotten = nil, m.forgotten+1
}

// Note remembers a secret's value as it was at some time.
func (m *Memory) Note(name, value string, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.note(name, reading{value, at})
}

func (m *Memory) note(name string, r reading) {
	if m.values == nil {
		m.values = map[string]reading{}
	}
	m.values[name] = r
}

// recall returns a value that was read lately, and after some time.
func (m *Memory) recall(name string, since, now time.Time) (value string, known bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := m.values[name]; last.at.After(since) && now.Sub(last.at) < remembered {
		return last.value, true
	}
	return "", false
}

// await waits for the turn to read the store, and returns how to give that up.
func (m *Memory) await(ctx context.Context) (done func(), err error) {
	m.mu.Lock()
	if m.turn == nil {
		m.turn = make(chan struct{}, 1)
	}
	m.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case m.turn <- struct{}{}:
		return func() { <-m.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Survey compares stacks with secrets.
type Survey struct {
	Store        *store.Store
	Installation *config.Installation
	Secrets      secrets.Store
	Memory       *Memory
}

// Uses returns those of a stack, by the secrets' names.
func (s Survey) Uses(ctx context.Context, stack lifecycle.Stack) ([]Use, error) {
	if stack.Held(lifecycle.Removed) && !stack.Exists() {
		return nil, nil
	}
	// A stack that cannot be deployed is never stale. It still needs its secrets to be destroyed.
	profile, known := s.Installation.Profiles[stack.Settings.Profile]
	deployable := known && !stack.Held(lifecycle.Removed)
	deployed, err := s.Store.DeployedSecrets(ctx, stack)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(stack.Settings.Secrets(), maps.Keys(deployed))
	var uses []Use
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		use := Use{Stack: stack.Name, Secret: name, Deployed: deployed[name]}
		if use.Deployed != "" && deployable {
			if use.Current, err = s.version(ctx, profile, name, stack.Deployed.At); err != nil {
				return nil, err
			}
		}
		uses = append(uses, use)
	}
	return uses, nil
}

// version returns a secret's version under a profile, or "" if it has no usable value.
func (s Survey) version(ctx context.Context, profile config.Profile, name string, since time.Time) (string, error) {
	passphrase, err := s.read(ctx, secrets.PassphraseOf(profile), since)
	if err != nil || passphrase == "" {
		return "", err
	}
	value, err := s.read(ctx, name, since)
	if err != nil || value == "" {
		return "", err
	}
	return secrets.Version(passphrase, value), nil
}

// read returns a value that was read after a stack's deploy. An older one would make a stack
// that has just been given a new value look stale.
func (s Survey) read(ctx context.Context, name string, since time.Time) (string, error) {
	m := s.Memory
	done, err := m.await(ctx)
	if err != nil {
		return "", err
	}
	defer done()
	now := s.Store.Now()
	if value, known := m.recall(name, since, now); known {
		return value, nil
	}
	m.mu.Lock()
	forgotten := m.forgotten
	m.mu.Unlock()
	value, err := s.Secrets.Get(ctx, name)
	if _, unusable := errors.AsType[*secrets.Unusable](err); err != nil && !unusable {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.forgotten == forgotten {
		m.note(name, reading{value, now})
	}
	return value, nil
}

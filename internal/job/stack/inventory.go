package stack

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/standin"
)

// key begins to derive the key that a salt names, which takes a while.
func (s *Stack) key(salt string) func() (*standin.Key, error) {
	if s.keys[salt] == nil {
		passphrase := s.Getenv(config.PassphraseVariable)
		open := sync.OnceValues(func() (*standin.Key, error) { return standin.OpenKey(passphrase, salt) })
		go open() //nolint:errcheck // Whoever needs the key gets the error.
		s.keys[salt] = open
	}
	return s.keys[salt]
}

// OwesInventory reports whether a run that writes nothing has found a state of which stackrun has none.
func (s *Stack) OwesInventory() bool {
	return s.Job.Merge == nil && s.Found.Before != "" && s.Found.Before != s.Job.Inventoried
}

// TakeInventory adds that of the state, as it was last read, to the findings. replaced is true
// if the program has just run to its end.
func (s *Stack) TakeInventory(ctx context.Context, replaced bool) (inventory.Inventory, error) {
	s.Found.StoredInventory, s.Found.StoredDetails = nil, nil
	file, data := s.Source.ReadConfig(s.Job.Settings.ShortName())
	values := config.ReadValues(file, data, s.Job.Project)
	committed, err := s.configSecrets(ctx, data, values)
	if err != nil {
		return inventory.Inventory{}, err
	}
	secrets, err := s.stateSecrets(ctx)
	if err != nil {
		return inventory.Inventory{}, err
	}
	known := s.Redactor.With(redact.New(committed...))
	inv, details := s.State.Inventory(s.Redactor, redact.New(committed...), secrets)
	if !replaced && s.mayHoldUnknownSecrets(len(committed) > 0) {
		inv.Partial, details.Inputs = true, nil
		for i := range inv.Resources {
			inv.Resources[i].CloudName, inv.Resources[i].Tags = "", nil
		}
	}
	if values != nil && s.configured && !s.Source.WithoutCode {
		details.Config = map[string]json.RawMessage{}
		for key, value := range values {
			details.Config[known.String(key)] = known.JSON(value)
		}
	}
	s.Found.StoredInventory, s.Found.StoredDetails = inv.Encode(), details.Encode()
	if size := len(s.Found.StoredDetails); size == 0 || size > protocol.MaxArtifactSize {
		details.Inputs = nil
		s.Found.StoredDetails = details.Encode()
	}
	s.Found.Configured = details.Config != nil
	return inv, nil
}

// mayHoldUnknownSecrets is true if the state can have in the clear an earlier value of a secret,
// or one that a hook exports only for a deploy.
func (s *Stack) mayHoldUnknownSecrets(inConfig bool) bool {
	return s.masks.unknown || (s.masks.texts == nil && (s.mayExport() || (inConfig && !s.Job.AsDeployed)))
}

func (s *Stack) mayExport() bool {
	return len(s.Setup.Hooks[config.BeforePlan])+len(s.Setup.Hooks[config.BeforeApply]) > 0
}

// configSecrets decrypts those of the stack's config file. A program can read them as plain values.
func (s *Stack) configSecrets(ctx context.Context, data []byte, plain map[string]json.RawMessage) (secrets []string, err error) {
	file := config.ReadEncrypted(data)
	// The run has set its own, and so knows them.
	file.Values = slices.DeleteFunc(file.Values, func(v config.SecureValue) bool {
		return s.Job.Settings.Config[v.Key].Secret != "" || s.Job.Settings.Config[strings.TrimPrefix(v.Key, s.Job.Project+":")].Secret != ""
	})
	if config.ImportsEnvironments(data) || (len(file.Values) > 0 && file.Salt == "") {
		return s.Pulumi.ConfigSecrets(ctx, plain)
	}
	if len(file.Values) == 0 {
		return nil, nil
	}
	key, err := s.key(file.Salt)()
	for i := 0; err == nil && i < len(file.Values); i++ {
		var plaintext string
		plaintext, err = key.Decrypt(file.Values[i].Ciphertext)
		secrets = append(secrets, plaintext)
	}
	return secrets, err
}

func (s *Stack) stateSecrets(ctx context.Context) (_ pulumi.Secrets, err error) {
	if !s.State.HasSecrets() {
		return pulumi.Secrets{}, nil
	}
	var key *standin.Key
	if salt := s.State.Lock().Salt; salt != "" {
		if key, err = s.key(salt)(); err != nil {
			return nil, err
		}
	}
	return s.Pulumi.OpenSecrets(ctx, s.State, key)
}

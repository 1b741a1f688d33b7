package stack

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/standin"
)

// Where stand-ins come from: the API for a passphrase, the runner for a key service, and
// nothing but the ciphertext for a key that cannot be had.

// dataKey returns the key of secrets that a key service encrypts, or nil. The API has no
// right to such a key. If the task's role has, so has the request's code, and nothing is
// given away by using it to make stand-ins of the right shapes.
func (s *Stack) dataKey(ctx context.Context, lock config.Lock) *standin.Key {
	if key, asked := s.standIns.dataKeys[lock]; asked {
		return key
	}
	var key *standin.Key
	data, err := base64.StdEncoding.DecodeString(lock.EncryptedKey)
	if err == nil {
		data, err = backend.DataKey(ctx, lock.Service, data, s.Pulumi.Environ())
	}
	if err == nil {
		key, err = standin.DataKey(data)
	}
	if err != nil {
		s.Log.Say("The key of some secrets cannot be had, so each of their stand-ins is a text: %v", err)
	}
	s.standIns.dataKeys[lock], s.standIns.blind = key, s.standIns.blind || err != nil
	return key
}

// opaque returns stand-ins that are made without decrypting, by the hashes of their ciphertexts.
func opaque(ciphertexts []string, standIn func(string) string) map[string]string {
	plaintexts := map[string]string{}
	for _, ciphertext := range ciphertexts {
		plaintexts[standin.Hash(ciphertext)] = standIn(ciphertext)
	}
	return plaintexts
}

// batches divides ciphertexts among requests, and leaves out any that none could hold.
func batches(ciphertexts []string, limit int) (all [][]string) {
	size := limit
	for _, ciphertext := range ciphertexts {
		// Counting each as no less than this keeps a request's list short too.
		length := max(len(ciphertext), limit/5000)
		if length > limit {
			continue
		}
		size += length
		if size > limit {
			all = append(all, nil)
			size = length
		}
		all[len(all)-1] = append(all[len(all)-1], ciphertext)
	}
	return all
}

func (s *Stack) askStandIns(ctx context.Context, state protocol.Sealed) (protocol.OpenedSecrets, error) {
	answer, err := attempt.Retry(ctx, func() (protocol.OpenedSecrets, error) {
		return attempt.Post[protocol.OpenedSecrets](ctx, s.API, "stand-ins", protocol.SealedSecrets{Config: s.standIns.config, State: state})
	})
	if err != nil {
		return answer, fmt.Errorf("getting stand-ins for the stack's secrets: %w", err)
	}
	return answer, nil
}

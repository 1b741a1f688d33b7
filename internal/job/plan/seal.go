package plan

import (
	"bytes"
	"compress/gzip"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"io"
)

// A plan holds every input of every resource. Pulumi encrypts its own secrets in it,
// but not one that a program took from its environment, so the whole is encrypted.

func planCipher(passphrase, attempt string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, []byte(passphrase), []byte(attempt), "stackrun plan", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func seal(passphrase, attempt string, plan []byte) ([]byte, error) {
	aead, err := planCipher(passphrase, attempt)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(plan)
	err = errors.Join(err, w.Close())
	return aead.Seal(nil, nil, packed.Bytes(), nil), err
}

func unseal(passphrase, attempt string, sealed []byte) ([]byte, error) {
	aead, err := planCipher(passphrase, attempt)
	if err != nil {
		return nil, err
	}
	packed, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, err
	}
	plan, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plan)
}

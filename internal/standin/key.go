package standin

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

// Key encrypts and decrypts as Pulumi's passphrase provider does. The functions may not
// link Pulumi's SDK, so the format is spelled out here, and a test holds it to the SDK's.
type Key struct {
	// Salt is what a state and a config file name the key by: "v1:SALT:" and a known
	// word, encrypted.
	Salt string
	aead cipher.AEAD
}

const (
	iterations = 1_000_000
	knownWord  = "pulumi"
	nonceSize  = 12
)

// ErrLocked means that a passphrase is not the one that a salt was made with.
var ErrLocked = errors.New("incorrect passphrase")

var errMalformed = errors.New("the text is not one that Pulumi has encrypted")

// NewKey returns a key with a new salt.
func NewKey(passphrase string) (*Key, error) {
	salt := []byte(rand.Text())
	k, err := derive(passphrase, salt)
	if err != nil {
		return nil, err
	}
	k.Salt = "v1:" + base64.StdEncoding.EncodeToString(salt) + ":" + k.Encrypt(knownWord)
	return k, nil
}

// OpenKey returns the key that a salt names, or [ErrLocked]. It takes a good part of a second.
func OpenKey(passphrase, salt string) (*Key, error) {
	bytes, check, err := split(salt)
	if err != nil {
		return nil, ErrLocked
	}
	k, err := derive(passphrase, bytes)
	if err != nil {
		return nil, err
	}
	if word, _ := k.Decrypt(check); word != knownWord {
		return nil, ErrLocked
	}
	k.Salt = salt
	return k, nil
}

func derive(passphrase string, salt []byte) (*Key, error) {
	key, err := pbkdf2.Key(sha256.New, passphrase, salt, iterations, 32)
	if err != nil {
		return nil, err
	}
	return DataKey(key)
}

// DataKey returns the key that a key service has decrypted. It has no salt.
func DataKey(key []byte) (*Key, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Key{aead: aead}, err
}

// split reads "v1:BASE64:REST".
func split(text string) (first []byte, rest string, err error) {
	parts := strings.SplitN(text, ":", 3)
	if len(parts) != 3 || parts[0] != "v1" {
		return nil, "", errMalformed
	}
	first, err = base64.StdEncoding.DecodeString(parts[1])
	return first, parts[2], err
}

// Encrypt returns "v1:NONCE:CIPHERTEXT".
func (k *Key) Encrypt(plaintext string) string {
	sealed := k.aead.Seal(nil, nil, []byte(plaintext), nil)
	return "v1:" + base64.StdEncoding.EncodeToString(sealed[:nonceSize]) + ":" + base64.StdEncoding.EncodeToString(sealed[nonceSize:])
}

// Decrypt undoes [Key.Encrypt].
func (k *Key) Decrypt(ciphertext string) (string, error) {
	nonce, rest, err := split(ciphertext)
	if err != nil {
		return "", err
	}
	sealed, err := base64.StdEncoding.DecodeString(rest)
	if err != nil {
		return "", err
	}
	plaintext, err := k.aead.Open(nil, nil, append(nonce, sealed...), nil)
	return string(plaintext), err
}

// DecryptAll returns the plaintexts by the hashes of their ciphertexts, without any that is damaged.
func (k *Key) DecryptAll(ciphertexts []string) map[string]string {
	plaintexts := map[string]string{}
	for _, ciphertext := range ciphertexts {
		if plaintext, err := k.Decrypt(ciphertext); err == nil {
			plaintexts[Hash(ciphertext)] = plaintext
		}
	}
	return plaintexts
}

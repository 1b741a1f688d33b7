// Package standin makes the values that a preview of unmerged code gets in place of secrets.
//
// A stand-in is a keyed hash in the shape of its secret. Equal secrets get equal ones, so
// Pulumi finds no change where there is none. Only the API holds the key, so the code that
// receives a stand-in cannot test a guess against it.
package standin

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Prefix begins each stand-in for a text, so that people know one in a provider's error.
const Prefix = "standin"

// Maker makes the stand-ins of one run.
type Maker struct {
	key   []byte
	shown map[string]bool
}

// NewMaker returns a maker whose stand-ins match those of no other run.
func NewMaker(passphrase, run string) *Maker {
	m := &Maker{key: []byte(passphrase), shown: map[string]bool{}}
	m.key = m.hash("stand-ins for " + run)
	return m
}

func (m *Maker) hash(text string) []byte {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Show makes a secret stand for itself wherever it is found, and so the values in it if
// it is JSON. It is for those that the operator lets previews have.
func (m *Maker) Show(secret string) {
	m.shown[secret] = true
	if structured(secret) {
		rewrite(json.RawMessage(secret), func(leaf string) string {
			m.shown[leaf] = true
			return leaf
		})
	}
}

// Text returns the stand-in for a secret as config holds it. Programs parse such text,
// so a number gives a number, and JSON gives JSON of the same shape.
func (m *Maker) Text(secret string) string {
	switch {
	case secret == "" || m.shown[secret]:
		return secret
	case secret == "true" || secret == "false":
		// Any other rule would give one of two values away.
		return "false"
	case structured(secret):
		return m.JSON(secret)
	case number.MatchString(secret):
		// It passes for a port, which is what most secret numbers are.
		return strconv.FormatUint(10_000+binary.BigEndian.Uint64(m.hash(secret))%50_000, 10)
	default:
		return word(m.hash(secret))
	}
}

// JSON returns the stand-in for a secret as a state holds it.
func (m *Maker) JSON(secret string) string {
	if !json.Valid([]byte(secret)) {
		return strconv.Quote(word(m.hash(secret)))
	}
	return string(rewrite(json.RawMessage(secret), m.Text))
}

// Replace turns the plaintexts of a config file and of a state into their stand-ins. Both
// are by the hashes of their ciphertexts, and the config's that are among reveals stay real.
func (m *Maker) Replace(config, state map[string]string, reveals []string) {
	for hash, plaintext := range config {
		if slices.Contains(reveals, hash) {
			m.Show(plaintext)
		}
	}
	for hash, plaintext := range config {
		config[hash] = m.Text(plaintext)
	}
	for hash, plaintext := range state {
		state[hash] = m.JSON(plaintext)
	}
}

// HasBoolean reports whether a stand-in for config is or holds one, which is always false.
func HasBoolean(standIn string) (found bool) {
	if structured(standIn) {
		rewrite(json.RawMessage(standIn), func(leaf string) string {
			found = found || leaf == "false"
			return leaf
		})
	}
	return found || standIn == "false"
}

// Opaque returns a stand-in for a secret that nobody here can decrypt.
func Opaque(ciphertext string) string {
	sum := sha256.Sum256([]byte(ciphertext))
	return word(sum[:])
}

// Hash identifies a ciphertext.
func Hash(ciphertext string) string { return strings.TrimPrefix(Opaque(ciphertext), Prefix) }

// word has 32 letters and digits, which also makes it valid base64.
func word(sum []byte) string { return (Prefix + hex.EncodeToString(sum))[:32] }

func structured(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

var (
	number = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
	// fieldName is a member's name that programs look values up by. Any other, such as a
	// token or an address, is taken for a part of the secret.
	fieldName = regexp.MustCompile(`^[A-Za-z_./-]{1,64}(\d{1,3}[A-Za-z_./-]{0,64})?$`)
)

// The marks with which Pulumi writes its own kinds of value as JSON objects.
const (
	markKey       = "4dabf18193072939515e22adb298388d"
	markSecret    = "1b47061264138c4ac30d75fd1eb44270"
	markReference = "5cf8f73096256a8f31e491e813e4eb8e"
	markBytes     = "803fd3297a5875dc03ca845dda5d2a98"
)

// rewrite returns valid JSON with each text, number and boolean in it replaced.
func rewrite(value json.RawMessage, replace func(string) string) json.RawMessage {
	var encoded []byte
	switch text := strings.TrimSpace(string(value)); text[0] {
	case '{':
		var object map[string]json.RawMessage
		_ = json.Unmarshal(value, &object)
		encoded, _ = json.Marshal(rewriteObject(object, replace))
	case '[':
		var list []json.RawMessage
		_ = json.Unmarshal(value, &list)
		for i, item := range list {
			list[i] = rewrite(item, replace)
		}
		encoded, _ = json.Marshal(list)
	case '"':
		_ = json.Unmarshal(value, &text)
		encoded, _ = json.Marshal(replace(text))
	case 'n':
		return value
	default:
		return json.RawMessage(replace(text))
	}
	return encoded
}

func rewriteObject(object map[string]json.RawMessage, replace func(string) string) map[string]json.RawMessage {
	var mark string
	_ = json.Unmarshal(object[markKey], &mark)
	if mark == markReference {
		// It names a resource that the state lists in the clear.
		return object
	}
	rewritten := make(map[string]json.RawMessage, len(object))
	for name, member := range object {
		var text string
		_ = json.Unmarshal(member, &text)
		switch {
		case name == markKey:
			rewritten[name] = member
		case mark == markSecret && json.Valid([]byte(text)):
			// A secret within a secret is JSON once more, and is not encrypted again.
			rewritten[name], _ = json.Marshal(string(rewrite(json.RawMessage(text), replace)))
		case mark == markBytes:
			rewritten[name], _ = json.Marshal(base64.StdEncoding.EncodeToString([]byte(replace(text))))
		case fieldName.MatchString(name):
			rewritten[name] = rewrite(member, replace)
		default:
			rewritten[replace(name)] = rewrite(member, replace)
		}
	}
	return rewritten
}

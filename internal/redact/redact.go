// Package redact keeps known secret values out of text. Besides a value itself
// it finds the forms in which programs print one: escaped for JSON, Go or a
// URL, inside base64, and line by line.
//
// It guards against accidents. A program that wants to reveal a secret can.
package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Mask stands where a secret was. Pulumi uses the same word.
const Mask = "[secret]"

// shortestPart is the least length of a piece of a secret that is masked on its
// own. Shorter ones, such as the "}" that ends a JSON key file, are everywhere.
const shortestPart = 6

// Redactor masks a set of secrets. It is safe for concurrent use.
type Redactor struct {
	mu      sync.Mutex
	secrets []string
	known
}

// known is the forms of the secrets at one moment.
type known struct {
	forms   [][]byte
	longest int
}

// New returns a redactor of the given values.
func New(secrets ...string) *Redactor {
	r := &Redactor{}
	r.Add(secrets...)
	return r
}

// Add adds values, which every writer masks from its next write on.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.secrets, r.known = append(r.secrets, secrets...), known{}
	var all []string
	for _, secret := range r.secrets {
		all = append(all, forms(secret)...)
	}
	slices.Sort(all)
	for _, form := range slices.Compact(all) {
		r.forms = append(r.forms, []byte(form))
		r.longest = max(r.longest, len(form))
	}
}

func (r *Redactor) now() known {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known
}

func ofForms(forms [][]byte) *Redactor {
	r := &Redactor{known: known{forms: forms}}
	for _, form := range forms {
		r.longest = max(r.longest, len(form))
	}
	return r
}

// With returns a redactor of what either masks now. Nothing may be added to it.
func (r *Redactor) With(other *Redactor) *Redactor {
	return ofForms(slices.Concat(r.now().forms, other.now().forms))
}

// Within returns a redactor that does the same for the parts of one text, and is quicker
// as it looks only for what the text has. Nothing may be added to it.
func (r *Redactor) Within(text []byte) *Redactor {
	return ofForms(slices.DeleteFunc(slices.Clone(r.now().forms), func(form []byte) bool { return !bytes.Contains(text, form) }))
}

// shortestTelling is the least length of a secret that does not turn up in others' code by chance.
const shortestTelling = 8

// Telling returns the forms whose presence in a file shows that a secret has got into
// it. A single line, such as the first of a key file, is not among them.
func (r *Redactor) Telling() (telling [][]byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []string
	for _, secret := range r.secrets {
		secret = strings.TrimSpace(secret)
		if len(secret) >= shortestTelling {
			all = slices.Concat(all, spellings(secret), base64Forms(secret))
		}
	}
	slices.Sort(all)
	for _, form := range slices.Compact(all) {
		telling = append(telling, []byte(form))
	}
	return telling
}

// Found returns the forms of some secrets that a text has, other than very short ones.
func Found(text []byte, secrets ...string) (found []string) {
	for _, form := range New(secrets...).forms {
		if len(form) >= shortestPart && bytes.Contains(text, form) {
			found = append(found, string(form))
		}
	}
	return found
}

func forms(secret string) []string {
	trimmed := strings.TrimSpace(secret)
	if trimmed == "" {
		return nil
	}
	all := spellings(trimmed)
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestPart {
			all = append(all, spellings(line)...)
		}
	}
	return append(all, base64Forms(secret)...)
}

func spellings(text string) []string {
	asJSON, _ := json.Marshal(text)
	asGo := strconv.Quote(text)
	query := url.QueryEscape(text)
	return []string{
		text, string(asJSON[1 : len(asJSON)-1]), asGo[1 : len(asGo)-1],
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(text),
	}
}

// base64Forms returns the characters that encode a secret wherever it falls in
// a longer text, as a password does in an HTTP Basic header.
func base64Forms(secret string) []string {
	var all []string
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			// The first and last characters also hold bits of the neighbours.
			from, to := (offset*8+5)/6, (offset+len(secret))*8/6
			if to-from >= shortestPart {
				all = append(all, encoded[from:to])
			}
		}
	}
	return all
}

// String returns text with every secret masked.
func (r *Redactor) String(text string) string {
	if r.now().longest == 0 {
		return text
	}
	var out bytes.Buffer
	w := r.Writer(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Flush()
	return out.String()
}

// JSON masks the secrets in the strings, keys and numbers of a JSON value, and
// keeps it valid. What is not JSON becomes the mask.
func (r *Redactor) JSON(value json.RawMessage) json.RawMessage {
	value = bytes.TrimSpace(value)
	if len(value) == 0 {
		return nil
	}
	masked, err := r.maskJSON(value)
	if err != nil {
		return json.RawMessage(strconv.Quote(Mask))
	}
	return masked
}

func (r *Redactor) maskJSON(value json.RawMessage) (json.RawMessage, error) {
	switch value[0] {
	case '{':
		var object map[string]json.RawMessage
		if err := json.Unmarshal(value, &object); err != nil {
			return nil, err
		}
		masked := make(map[string]json.RawMessage, len(object))
		for key, member := range object {
			masked[r.String(key)] = r.JSON(member)
		}
		return json.Marshal(masked)
	case '[':
		var list []json.RawMessage
		if err := json.Unmarshal(value, &list); err != nil {
			return nil, err
		}
		for i, item := range list {
			list[i] = r.JSON(item)
		}
		return json.Marshal(list)
	case '"':
		var text string
		if err := json.Unmarshal(value, &text); err != nil {
			return nil, err
		}
		return json.Marshal(r.String(text))
	default:
		if masked := r.String(string(value)); masked != string(value) {
			return json.Marshal(masked)
		}
		return json.Marshal(value)
	}
}

package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFormsOfASecret(t *testing.T) {
	const secret, key = `p@ss "wörd"/1&2`, "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n}\n"
	r := New(secret, key, "", " ", "abcd", "cdef")
	quoted, _ := json.Marshal(secret)
	for text, want := range map[string]string{
		"a " + secret + " b":           "a [secret] b",
		string(quoted):                 `"[secret]"`,
		url.QueryEscape(secret):        "[secret]",
		url.PathEscape(secret):         "[secret]",
		key:                            "[secret]\n",
		"  | MIIEvQIBADANBgkq\n  | }":  "  | [secret]\n  | }",
		"xabcdefx":                     "x[secret]x",
		"nothing to hide, p@ss at all": "nothing to hide, p@ss at all",
	} {
		require.Equal(t, want, r.String(text))
	}
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		masked := r.String(base64.StdEncoding.EncodeToString([]byte(user + secret + "\n")))
		require.Regexp(t, `^.{0,6}\[secret\].{0,6}$`, masked)
	}
}

func TestASecretIsFoundWhereverWritesAreSplit(t *testing.T) {
	r := New("topsecret", "secretive")
	const text = "top topsecretive; topsec"
	for i := range len(text) {
		for j := i; j < len(text); j++ {
			var out strings.Builder
			w := r.Writer(&out)
			for _, part := range []string{text[:i], text[i:j], text[j:]} {
				_, err := w.Write([]byte(part))
				require.NoError(t, err)
			}
			require.Equal(t, "top [secret]; ", out.String(), "only what could become a secret is held back")
			require.NoError(t, w.Flush())
			require.Equal(t, "top [secret]; topsec", out.String())
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	r := New("hunter2", "123456")
	require.Equal(t, `{"[secret]":["a [secret]","[secret]",0,null],"ok":9007199254740993}`,
		string(r.JSON([]byte(`{"hunter2": ["a \u0068unter2", 123456, 0, null], "ok": 9007199254740993}`))))
	require.Equal(t, `"[secret]"`, string(r.JSON([]byte(`{"cut": "hunt`))))
}

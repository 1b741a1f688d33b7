package redact

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWriter(f *testing.F) {
	f.Add("hunter2 & co", "before ", 3)
	f.Add("-----BEGIN-----\nabcabcabc\r\n-----END-----\n", "abcabc", 1)
	f.Add("aaaaaaaa", "aaaaaaa", 5)
	f.Fuzz(func(t *testing.T, secret, around string, size int) {
		trimmed := strings.TrimSpace(secret)
		if len(trimmed) < 8 || len(secret)+len(around) > 500 || size < 1 {
			t.Skip()
		}
		r := New(secret)
		encoded := base64.StdEncoding.EncodeToString([]byte(around + secret + around))
		// Whole groups of four characters that encode nothing but the secret.
		inner := encoded[(len(around)+2)/3*4 : (len(around)+len(secret))/3*4]
		hidden := map[string]string{secret: trimmed, url.QueryEscape(secret): url.QueryEscape(trimmed), encoded: inner}
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); len(line) >= shortestPart {
				hidden["| "+line] = line
			}
		}
		for shown, form := range hidden {
			text := around + shown + around
			var out strings.Builder
			w := r.Writer(&out)
			for part := range slices.Chunk([]byte(text), size) {
				_, _ = w.Write(part)
			}
			require.NoError(t, w.Flush())
			require.Equal(t, r.String(text), out.String(), "how writes are split makes no difference")
			require.Contains(t, out.String(), Mask)
			for rest := range strings.SplitSeq(out.String(), Mask) {
				require.False(t, len(form) >= 8 && strings.Contains(rest, form), "%q shows %q", out.String(), form)
			}
		}
	})
}

package redact

import "slices"

// Tail keeps the end of what is written to it. Mask first, or the cut could split a secret.
type Tail []byte

func (t *Tail) Write(p []byte) (int, error) {
	const keep = 3000
	*t = append(*t, p[max(0, len(p)-keep):]...)
	*t = slices.Delete(*t, 0, max(0, len(*t)-keep))
	return len(p), nil
}

package cache

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var errSecret = errors.New("it holds one of the run's secrets")

// scanner fails when it is given a secret, wherever its writes are split.
//
// A search for each would pass over a gigabyte dozens of times. This reads each word of
// four bytes once: wherever a secret lies, one such word begins in its first four bytes.
type scanner struct {
	// maybe is set for the hash of each word in starts.
	maybe   [1 << 16]bool
	starts  map[uint32][]start
	overlap int
	held    []byte
}

// start is a secret, and where in it a word begins.
type start struct {
	secret []byte
	offset int
}

const word = 4

func hashWord(w uint32) uint16 { return uint16(w * 2654435761 >> 16) } //nolint:gosec // The shift leaves 16 bits.

// newScanner passes over secrets of less than seven bytes.
func newScanner(secrets [][]byte) *scanner {
	s := &scanner{starts: map[uint32][]start{}}
	for _, secret := range secrets {
		s.overlap = max(s.overlap, len(secret)-1)
		for offset := 0; offset < word && len(secret) >= 2*word-1; offset++ {
			w := binary.LittleEndian.Uint32(secret[offset:])
			s.maybe[hashWord(w)] = true
			s.starts[w] = append(s.starts[w], start{secret, offset})
		}
	}
	return s
}

func (s *scanner) Write(p []byte) (int, error) {
	text := append(s.held, p...) //nolint:gocritic // The buffer is reused below.
	for i := 0; i+word <= len(text); i += word {
		if w := binary.LittleEndian.Uint32(text[i:]); s.maybe[hashWord(w)] {
			for _, c := range s.starts[w] {
				if i >= c.offset && bytes.HasPrefix(text[i-c.offset:], c.secret) {
					return 0, errSecret
				}
			}
		}
	}
	s.held = text[:copy(text, text[max(0, len(text)-s.overlap):])]
	return len(p), nil
}

package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// Token is a person's access to the API. Only its hash is stored.
type Token struct {
	// Name is who the token's holder is in timelines.
	Name    string    `json:"name"`
	Expires time.Time `json:"expires,omitzero"`
}

// HashToken returns the form in which a token is stored. Tokens are random, so
// a fast hash is enough.
func HashToken(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// PutToken makes a secret valid as a token.
func (s *Store) PutToken(ctx context.Context, secret string, token Token) error {
	return s.update(ctx, func(t *tx) error {
		key := tokenKey(HashToken(secret))
		if _, _, err := load[Token](ctx, t, key); err != nil {
			return err
		}
		return put(t, key, token, schedule{expires: token.Expires})
	})
}

// Token returns the token with the given secret, or [ErrNotFound].
func (s *Store) Token(ctx context.Context, secret string) (Token, error) {
	token, err := get[Token](ctx, s, tokenKey(HashToken(secret)))
	// The table drops an expired record only days later.
	if err == nil && !token.Expires.IsZero() && !s.Now().Before(token.Expires) {
		return Token{}, ErrNotFound
	}
	return token, err
}

package local

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3/backend/s3bolt"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// Without the copy this reads another object's bytes, or memory that is no longer mapped.
func TestAnObjectStaysIntactWhileOthersAreWritten(t *testing.T) {
	db, err := bbolt.Open(filepath.Join(t.TempDir(), "s3.db"), 0o600, nil)
	require.NoError(t, err)
	defer db.Close()
	backend := &copyingBackend{Backend: s3bolt.New(db)}
	require.NoError(t, backend.CreateBucket("state"))
	put := func(content string) {
		_, err := backend.PutObject("state", "key", map[string]string{}, strings.NewReader(content), int64(len(content)), nil)
		require.NoError(t, err)
	}
	want := strings.Repeat("a", 20_000)
	put(want)
	object, err := backend.GetObject("state", "key", nil)
	require.NoError(t, err)
	for _, size := range []int{20_000, 20_000, 20_000, 2_000_000} {
		put(strings.Repeat("b", size))
	}
	got, err := io.ReadAll(object.Contents)
	require.NoError(t, err)
	require.True(t, string(got) == want)
}

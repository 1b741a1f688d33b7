// Package golden pins what stackrun stores and sends to files in a package's testdata.
//
// testdata/format-N holds what a release wrote, and never changes. testdata/current holds
// what this code writes, so that a change of format shows in a diff. `go test -update`
// rewrites it, and a release copies it to the next format's folder.
package golden

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite testdata/current")

// Released returns each release's file of a name, by its path.
func Released(t *testing.T, name string) map[string][]byte {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", "format-*", name))
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, path := range paths {
		files[path], err = os.ReadFile(path)
		require.NoError(t, err)
	}
	require.NotEmpty(t, files, "no release has %s", name)
	return files
}

// Current compares JSON with its file.
func Current(t *testing.T, name string, encoded []byte) {
	t.Helper()
	path := filepath.Join("testdata", "current", name)
	if *update {
		indented, err := json.MarshalIndent(json.RawMessage(encoded), "", " ")
		require.NoError(t, err)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, append(indented, '\n'), 0o644))
	}
	pinned, err := os.ReadFile(path)
	require.NoError(t, err)
	require.JSONEq(t, string(pinned), string(encoded), "if the change is meant, run this test with -update")
}

// Unreleased is [Format] for a type that no release has stored yet.
func Unreleased[T any](t *testing.T, name string) {
	t.Helper()
	encoded, err := json.Marshal(Filled[T]())
	require.NoError(t, err)
	Current(t, name+".json", encoded)
}

// Format checks that each release's JSON of a type is read and written again with
// nothing lost or added, and pins the JSON of today's with every field set.
func Format[T any](t *testing.T, name string) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		Unreleased[T](t, name)
		for path, stored := range Released(t, name+".json") {
			var value T
			require.NoError(t, json.Unmarshal(stored, &value), path)
			again, err := json.Marshal(value)
			require.NoError(t, err)
			require.JSONEq(t, string(stored), string(again), path)
		}
	})
}

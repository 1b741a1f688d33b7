package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARequestThatIsBehindUndoesNothing(t *testing.T) {
	entry := func(settings string) Stack { return parse(t, "stacks: [{"+settings+"}]")[0] }
	trusted := entry("config: {a: 2, b: 1, c: 1, added: 1, key: {secret: k}}, approval: always, profile: new")
	proposed, ignored := trusted.Proposed(
		entry("config: {a: 1, b: 1, c: 1, key: {secret: k}}"),
		entry("config: {a: 1, b: 2, key: plain, list: [{secret: x}]}, watch: [lib], backend: 's3://mine', env: {A: b}"))
	require.Equal(t, entry("config: {a: 2, b: 2, added: 1, key: {secret: k}}, approval: always, profile: new, watch: [lib]"), proposed)
	require.Equal(t, []string{"backend", "env", "secret config key", "secret config list"}, ignored)
	require.Contains(t, trusted.Config, "c")
}

func TestATemplatesConfigLosesItsSecrets(t *testing.T) {
	plain, dropped, err := WithoutSecrets("f", []byte("encryptionsalt: v1:x\r\nconfig:\r\n  a:size: 007\r\n  a:key: {secure: v1:y}\r\n  a:db: {user: u, pass: {secure: v1:z}}\r\n"))
	require.NoError(t, err)
	require.Equal(t, "config:\n    a:size: 007\n", string(plain))
	require.Equal(t, []string{"a:key", "a:db"}, dropped)
}

func TestEnvironmentsAreAddedAfterAFilesOwn(t *testing.T) {
	for file, want := range map[string]string{
		"":                                 "environment:\n    - p/a\n    - p/b\n",
		"config: {x: 007}\nenvironment:\n": "config: {x: 007}\nenvironment:\n    - p/a\n    - p/b\n",
		"environment: [p/b, own]":          "environment: [p/b, own, p/a]\n",
		"environment: {values: {a: b}}":    "environment: {values: {a: b}, imports: [p/a, p/b]}\n",
	} {
		got, err := WithEnvironments("f", []byte(file), []string{"p/a", "p/b"})
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	_, err := WithEnvironments("f", []byte("environment: one"), []string{"p/a"})
	require.ErrorContains(t, err, "f:1: environment must be a list")
}

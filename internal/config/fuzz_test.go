package config

import (
	"encoding/json"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzParseStacks(f *testing.F) {
	for _, seed := range []string{
		sample, installationSample, "\xff\xfes\x00", "x-a: &a [*a]", "stacks: [{<<: [{dir: a}, {dir: ../b}]}]",
		"stacks: [{config: {a: {b: [1, .inf, !!bool x, {secret: s}]}}, env: {A: !!binary eA==}}]",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParseInstallation("f", data)
		_, _ = ParseProject("f", data)
		StateSign(data)
		stacks, err := ParseStacks("f", data)
		if err != nil {
			require.IsType(t, Problems{}, err)
			require.NotEmpty(t, err)
		}
		for _, s := range stacks {
			require.True(t, s.Dir == path.Clean(s.Dir) && !Leaves(s.Dir), s.Dir)
			require.True(t, isPulumiName(s.ShortName()), s.Stack)
			require.Positive(t, s.Timeout)
			for key, value := range s.Config {
				require.True(t, value.Nested == nil || value.JSON != nil, key)
			}
			_, err := json.Marshal(s)
			require.NoError(t, err)
		}
	})
}

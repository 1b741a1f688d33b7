package lifecycle

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACommitOrAnArtifactIsFoundAsItIsShownOrWhole(t *testing.T) {
	digest := "ab12" + strings.Repeat("0", 60)
	for commit, typed := range map[string][]string{
		digest[:40]: {"AB12", digest[:40]},
		"oci://registry.test/infra@sha256:" + digest:      {"AB12", digest, "sha256:" + digest},
		"s3://code/infra.zip?versionId=Zx9.Qq_1234567890": {"s3:Zx9.", "s3:Zx9.Qq_1234567890"},
	} {
		for _, text := range append(typed, Short(commit)) {
			require.True(t, IsAbbreviation(text) && Abbreviates(text, commit), "%s of %s", text, commit)
		}
		require.True(t, Abbreviates(commit, commit))
		for _, other := range []string{"b120", "s3:zx9.", "sha256:b120", digest[:63] + "1"} {
			require.False(t, Abbreviates(other, commit), "%s of %s", other, commit)
		}
	}
	for _, text := range []string{"main", "abc", "sha256:", "s3:"} {
		require.False(t, IsAbbreviation(text), text)
	}
}

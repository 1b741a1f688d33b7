package config

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhichSecretsUnmergedCodeIsGiven(t *testing.T) {
	stacks, err := ParseStacks("f", []byte(`stacks: [{passphrase: {secret: phrase}, env: {E: {secret: variable}},
  config: {"dns:token": {secret: token}, db: {password: {secret: nested}}}}]`))
	require.NoError(t, err)
	for _, c := range []struct {
		profile Profile
		way     Unmerged
		given   []string
	}{
		{Profile{}, Previewed, nil},
		{Profile{PreviewSecrets: []string{"*"}}, Previewed, []string{"nested", "token", "variable"}},
		{Profile{PreviewConfig: []string{"dns:*"}}, Previewed, []string{"token"}},
		{Profile{PreviewConfig: []string{"app:db", "token"}}, Previewed, []string{"nested"}},
		{Profile{PreviewConfig: []string{"*"}}, Previewed, []string{"nested", "token"}},
		{Profile{PreviewConfig: []string{"all"}}, Previewed, []string{"nested", "phrase", "token"}},
		{Profile{PreviewConfig: []string{"all"}, PreviewSecrets: []string{"*"}}, Added, nil},
		{Profile{PreviewConfig: []string{"all"}, PreviewSecrets: []string{"token"}}, Reviewed, []string{"token"}},
	} {
		given := slices.DeleteFunc(stacks[0].Secrets(), func(name string) bool { return !c.profile.Gives(c.way, "app", stacks[0], name) })
		require.ElementsMatch(t, c.given, given, "%s %v %v", c.way, c.profile.PreviewSecrets, c.profile.PreviewConfig)
	}
}

func TestAConfigFileIsPutUnderAnotherKey(t *testing.T) {
	data := []byte("secretsprovider: awskms://alias/k\nencryptedkey: AQID\nconfig:\n  app:a: &same {secure: one}\n  app:b: {list: [*same, {secure: two}], secure: kept}\n")
	require.Equal(t, Encrypted{Lock: Lock{Service: "awskms://alias/k", EncryptedKey: "AQID"}, Values: []SecureValue{{"app:a", "one"}, {"app:b", "one"}, {"app:b", "two"}}}, ReadEncrypted(data))
	data, err := Reencrypted("f", data, "v1:salt", map[string]string{"one": "uno", "two": "dos", "kept": "lost"})
	require.NoError(t, err)
	require.Equal(t, Encrypted{Lock: Lock{Salt: "v1:salt"}, Values: []SecureValue{{"app:a", "uno"}, {"app:b", "uno"}, {"app:b", "dos"}}}, ReadEncrypted(data))
	require.Contains(t, string(data), "secure: kept")
	require.NotContains(t, string(data), "AQID")
}

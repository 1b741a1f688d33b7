package pulumi

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProvidersSettingsComeOutOfTheirWrappings(t *testing.T) {
	const secret = `"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"`
	state, err := ParseState([]byte(`{"deployment": {"resources": [{"urn": "urn:pulumi:dev::app::pulumi:providers:aws::p", "id": "1", "inputs": {
		"region": "eu-west-1", "assumeRole": "{\"roleArn\": \"a\", \"__defaults\": []}", "endpoints": [{"sts": "b"}],
		"accessKey": {` + secret + `, "plaintext": "\"key\""}, "token": {` + secret + `, "ciphertext": "v1:x"}}}]}}`))
	require.NoError(t, err)
	const provider = "urn:pulumi:dev::app::pulumi:providers:aws::p::1"
	settings, secrets, err := state.ProviderSettings(provider, []string{"region", "assumeRole", "endpoints", "accessKey", "profile"})
	require.NoError(t, err)
	require.JSONEq(t, `{"region": "eu-west-1", "assumeRole": {"roleArn": "a"}, "endpoints": [{"sts": "b"}], "accessKey": "key", "profile": null}`, string(settings))
	require.Equal(t, []string{"key"}, secrets)
	_, _, err = state.ProviderSettings(provider, []string{"token"})
	require.ErrorIs(t, err, ErrSealed)
}

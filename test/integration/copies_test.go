//go:build integration

package integration

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/secrets/awssecrets"
	"github.com/stackrun/stackrun/test/standin"
)

func TestAPassphrasesCopyOnAWS(t *testing.T) {
	ctx, cfg := t.Context(), standin.Config(serveMoto(t), operator)
	copies, name := awssecrets.NewCopies(cfg, "stackrun"), secrets.PassphraseName("prod")
	_, err := copies.Get(ctx, name)
	require.True(t, secrets.IsNotSet(err), err)
	for _, value := range []string{"first", "second"} {
		kept, err := secrets.CreateOrRead(ctx, copies, name, value)
		require.NoError(t, err)
		require.Equal(t, "first", kept)
	}
	_, err = secretsmanager.NewFromConfig(cfg).DeleteSecret(ctx, &secretsmanager.DeleteSecretInput{SecretId: new("stackrun/passphrase/prod")})
	require.NoError(t, err)
	_, err = copies.Get(ctx, name)
	require.ErrorContains(t, err, "aws secretsmanager restore-secret --secret-id stackrun/passphrase/prod")
}

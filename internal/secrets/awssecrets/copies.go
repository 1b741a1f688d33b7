package awssecrets

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/stackrun/stackrun/internal/secrets"
)

// Copies keeps second copies in Secrets Manager. Whatever deletes an installation's
// parameters leaves them alone, and AWS keeps a deleted one for up to 30 days.
type Copies struct {
	manager      *secretsmanager.Client
	installation string
}

// NewCopies returns those of the installation with a name.
func NewCopies(cfg aws.Config, installation string) Copies {
	return Copies{secretsmanager.NewFromConfig(cfg), installation}
}

// Place says where the copy of a secret is.
func (c Copies) Place(name string) string { return c.id(name) + " in Secrets Manager" }

func (c Copies) id(name string) string { return c.installation + "/" + name }

// Get is like [Store.Get].
func (c Copies) Get(ctx context.Context, name string) (string, error) {
	out, err := c.manager.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: new(c.id(name))})
	switch code := errorCode(err); {
	case code == "ResourceNotFoundException":
		return "", secrets.NotSet(name)
	case code == "InvalidRequestException":
		return "", &secrets.Unusable{Name: c.id(name), Deleting: true, Reason: "is being deleted from Secrets Manager; run `aws secretsmanager restore-secret --secret-id " + c.id(name) + "`"}
	case err != nil:
		return "", c.explain(name, "read", err)
	default:
		return aws.ToString(out.SecretString), nil
	}
}

// Create is like [Store.Create].
func (c Copies) Create(ctx context.Context, name, value string) error {
	_, err := c.manager.CreateSecret(ctx, &secretsmanager.CreateSecretInput{
		Name: new(c.id(name)), SecretString: &value,
		Description: new("stackrun's second copy of a passphrase. Without the passphrase, the secrets in its stacks' state are lost."),
	})
	switch {
	case errorCode(err) == "ResourceExistsException":
		return secrets.ErrExists
	case err != nil:
		return c.explain(name, "create", err)
	default:
		return nil
	}
}

func (c Copies) explain(name, verb string, err error) error {
	if errorCode(err) == "AccessDeniedException" {
		return &secrets.Unusable{Name: c.id(name), Reason: "is out of reach in Secrets Manager; allow stackrun's api function to " + verb + " it"}
	}
	return fmt.Errorf("trying to %s %s: %w", verb, c.Place(name), err)
}

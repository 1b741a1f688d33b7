// Package awssecrets keeps secrets as SecureString parameters, which cost
// nothing at rest. It also reads those that the installation file says are kept
// elsewhere in Parameter Store or in Secrets Manager.
package awssecrets

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/aws/smithy-go"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/secrets"
)

// Store is a [secrets.Store].
type Store struct {
	parameters   *ssm.Client
	manager      *secretsmanager.Client
	installation *config.Installation
}

// New returns the store of an installation.
func New(cfg aws.Config, installation *config.Installation) *Store {
	return &Store{ssm.NewFromConfig(cfg), secretsmanager.NewFromConfig(cfg), installation}
}

func errorCode(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// Get implements [secrets.Store].
func (s *Store) Get(ctx context.Context, name string) (string, error) {
	where, external := s.installation.Secrets[name]
	if !external {
		where.Parameter = s.installation.SecretParameter(name)
	}
	place := cmp.Or(where.Parameter, where.SecretsManager)
	value, err := s.read(ctx, where)
	switch code := errorCode(err); {
	case code == "ParameterNotFound" && !external:
		return "", secrets.NotSet(name)
	case code == "ParameterNotFound", code == "ResourceNotFoundException", code == "InvalidRequestException":
		return "", &secrets.Unusable{Name: name, Reason: fmt.Sprintf("is not at %s; create it, or correct the installation file", place)}
	case code == "AccessDeniedException", code == "DecryptionFailure":
		return "", &secrets.Unusable{Name: name, Reason: fmt.Sprintf("cannot be read from %s; allow stackrun's functions to read it and to use its KMS key", place)}
	case err != nil:
		return "", fmt.Errorf("reading secret %s: %w", name, err)
	case where.Key != "":
		return member(name, value, where.Key)
	default:
		return value, nil
	}
}

func (s *Store) read(ctx context.Context, where config.ExternalSecret) (string, error) {
	if where.Parameter != "" {
		out, err := s.parameters.GetParameter(ctx, &ssm.GetParameterInput{Name: &where.Parameter, WithDecryption: new(true)})
		if err != nil {
			return "", err
		}
		return aws.ToString(out.Parameter.Value), nil
	}
	out, err := s.manager.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &where.SecretsManager})
	if err != nil {
		return "", err
	}
	return cmp.Or(aws.ToString(out.SecretString), string(out.SecretBinary)), nil
}

func member(name, object, key string) (string, error) {
	var members map[string]json.RawMessage
	// The parser's error could quote the secret, so it is dropped.
	if json.Unmarshal([]byte(object), &members) != nil || members[key] == nil {
		return "", &secrets.Unusable{Name: name, Reason: fmt.Sprintf("is not a JSON object with the key %q; correct key in the installation file", key)}
	}
	text := string(members[key])
	_ = json.Unmarshal(members[key], &text)
	return text, nil
}

// Put implements [secrets.Store].
func (s *Store) Put(ctx context.Context, name, value string) error {
	return s.put(ctx, name, value, true)
}

// Create implements [secrets.Store].
func (s *Store) Create(ctx context.Context, name, value string) error {
	return s.put(ctx, name, value, false)
}

// refuseExternal keeps stackrun from changing what it has only been told where to read.
func (s *Store) refuseExternal(name string) error {
	if where, external := s.installation.Secrets[name]; external {
		return &secrets.Unusable{Name: name, Reason: fmt.Sprintf("is kept at %s; change it there", cmp.Or(where.Parameter, where.SecretsManager))}
	}
	return nil
}

func (s *Store) put(ctx context.Context, name, value string, overwrite bool) error {
	if err := s.refuseExternal(name); err != nil {
		return err
	}
	_, err := s.parameters.PutParameter(ctx, &ssm.PutParameterInput{
		Name: new(s.installation.SecretParameter(name)), Value: &value, Overwrite: &overwrite,
		// This tier is the free one up to 4 KiB.
		Type: ssmtypes.ParameterTypeSecureString, Tier: ssmtypes.ParameterTierIntelligentTiering,
	})
	if errorCode(err) == "ParameterAlreadyExists" {
		return secrets.ErrExists
	} else if err != nil {
		return fmt.Errorf("storing secret %s: %w", name, err)
	}
	return nil
}

// List implements [secrets.Store]. It reads one level of the path, which leaves out
// stackrun's own secrets, and decrypts nothing.
func (s *Store) List(ctx context.Context) (map[string]time.Time, error) {
	changed := map[string]time.Time{}
	pages := ssm.NewGetParametersByPathPaginator(s.parameters, &ssm.GetParametersByPathInput{Path: new(path.Clean(s.installation.SecretParameter("")))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the secrets: %w", err)
		}
		for _, parameter := range page.Parameters {
			changed[path.Base(aws.ToString(parameter.Name))] = aws.ToTime(parameter.LastModifiedDate).UTC()
		}
	}
	return changed, nil
}

// Delete implements [secrets.Store].
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.refuseExternal(name); err != nil {
		return err
	}
	_, err := s.parameters.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: new(s.installation.SecretParameter(name))})
	if errorCode(err) == "ParameterNotFound" {
		return secrets.NotSet(name)
	} else if err != nil {
		return fmt.Errorf("deleting secret %s: %w", name, err)
	}
	return nil
}

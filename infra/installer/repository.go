package installer

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"
	"github.com/google/go-containerregistry/pkg/authn"
)

func (i *Installer) signInToECR(ctx context.Context) (registry string, credentials authn.Authenticator, err error) {
	out, err := ecr.NewFromConfig(i.Account.AWS).GetAuthorizationToken(ctx, nil)
	if err != nil {
		return "", nil, fmt.Errorf("signing in to ECR: %w", err)
	}
	if len(out.AuthorizationData) == 0 {
		return "", nil, errors.New("signing in to ECR: it gave no token")
	}
	login := out.AuthorizationData[0]
	token, err := base64.StdEncoding.DecodeString(aws.ToString(login.AuthorizationToken))
	if err != nil {
		return "", nil, fmt.Errorf("signing in to ECR: %w", err)
	}
	user, password, _ := strings.Cut(string(token), ":")
	_, registry, _ = strings.Cut(aws.ToString(login.ProxyEndpoint), "://")
	return registry, &authn.Basic{Username: user, Password: password}, nil
}

// pushImages also makes the repository.
func (i *Installer) pushImages(ctx context.Context) error {
	client, repository := ecr.NewFromConfig(i.Account.AWS), i.Release.Repository()
	var tags []types.Tag
	for key, value := range i.Release.Installation.Hosting.Tags {
		tags = append(tags, types.Tag{Key: &key, Value: &value})
	}
	_, err := client.CreateRepository(ctx, &ecr.CreateRepositoryInput{RepositoryName: &repository, ImageTagMutability: types.ImageTagMutabilityImmutable, Tags: tags})
	if isA[*types.RepositoryAlreadyExistsException](err) {
		err = nil
		if len(tags) > 0 {
			arn := fmt.Sprintf("arn:%s:ecr:%s:%s:repository/%s", i.partition(), i.region(), i.Account.ID, repository)
			_, err = client.TagResource(ctx, &ecr.TagResourceInput{ResourceArn: &arn, Tags: tags})
		}
	}
	if err != nil {
		return fmt.Errorf("setting up the ECR repository %s: %w", repository, err)
	}
	registry, credentials, err := i.signInToECR(ctx)
	if err != nil {
		return err
	}
	return i.Release.Push(ctx, registry, credentials, i.Out)
}

func (i *Installer) deleteRepository(ctx context.Context) error {
	_, err := ecr.NewFromConfig(i.Account.AWS).DeleteRepository(ctx, &ecr.DeleteRepositoryInput{RepositoryName: new(i.Release.Repository()), Force: true})
	if err != nil && !isA[*types.RepositoryNotFoundException](err) {
		return fmt.Errorf("deleting the ECR repository %s: %w", i.Release.Repository(), err)
	}
	return nil
}

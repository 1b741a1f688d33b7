// Package account reaches an installation with a person's own AWS credentials,
// for what has to work before, or without, its API.
//
// Those are logging in, which writes a token straight to the table, and the checks of
// `stackrun doctor`, which only read. No function or runner uses it.
package account

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table/dynamo"
)

// Account is an AWS account and region, as someone who is signed in to it.
type Account struct {
	AWS aws.Config
	ID  string
	// Caller is the ARN of whoever the credentials are of.
	Caller string
}

// Open signs in as the AWS CLI would. region overrides the configured one.
func Open(ctx context.Context, region string) (*Account, error) {
	cfg, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(region))
	if err != nil {
		return nil, fmt.Errorf("%w; check AWS_PROFILE and ~/.aws/config", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set; set AWS_REGION to the installation's")
	}
	caller, err := sts.NewFromConfig(cfg).GetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("there are no working AWS credentials; set AWS_PROFILE, or sign in with `aws sso login` (%w)", err)
	}
	return &Account{cfg, aws.ToString(caller.Account), aws.ToString(caller.Arn)}, nil
}

// ErrNoInstallation is in the error of [Account.Find] if there is none of that name.
var ErrNoInstallation = errors.New("no installation")

// Find returns where the parts of the installation with the given name are.
func (a *Account) Find(ctx context.Context, name string) (protocol.Deployment, error) {
	var deployment protocol.Deployment
	out, err := ssm.NewFromConfig(a.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: new(config.DeploymentParameter(name))})
	if _, missing := errors.AsType[*ssmtypes.ParameterNotFound](err); missing {
		return deployment, fmt.Errorf("account %s has %w %q in %s; check --name and --region, or run `stackrun-install deploy`", a.ID, ErrNoInstallation, name, a.AWS.Region)
	} else if err != nil {
		return deployment, fmt.Errorf("looking for installation %q: %w", name, err)
	}
	return deployment, json.Unmarshal([]byte(aws.ToString(out.Parameter.Value)), &deployment)
}

// MintToken makes an admin token by writing it to the table. IAM thus decides
// who is an admin, and gives nothing away: whoever may write the table could
// start any run already.
func (a *Account) MintToken(ctx context.Context, deployment protocol.Deployment, expires time.Time) (string, error) {
	secret := rand.Text() + rand.Text()
	name := a.Caller[strings.LastIndex(a.Caller, ":")+1:]
	token := store.Token{Name: name, By: name, Note: "stackrun login", Rights: config.AllRights(), Expires: expires}
	if err := store.New(dynamo.New(dynamodb.NewFromConfig(a.AWS), deployment.Table)).PutToken(ctx, secret, token); err != nil {
		return "", fmt.Errorf("%w; logging in needs dynamodb:GetItem and dynamodb:PutItem on table %s", err, deployment.Table)
	}
	return secret, nil
}

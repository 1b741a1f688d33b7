package identity

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackrun/stackrun/internal/protocol"
)

// Lender returns a function that gets credentials of a role for a runner. They last 15 minutes.
func Lender(cfg aws.Config) func(ctx context.Context, role, session string) (protocol.AWSKeys, error) {
	return func(ctx context.Context, role, session string) (protocol.AWSKeys, error) {
		keys, err := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = session }).Retrieve(ctx)
		return protocol.AWSKeys{Role: role, ID: keys.AccessKeyID, Secret: keys.SecretAccessKey, Token: keys.SessionToken}, err
	}
}

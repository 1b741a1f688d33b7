package cloudtrail

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	awstrail "github.com/aws/aws-sdk-go-v2/service/cloudtrail"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"
)

// ProviderSettings names the settings of the aws and aws-native providers that a [Provider] is decoded from.
var ProviderSettings = strings.Fields(`region profile accessKey secretKey token sharedConfigFiles sharedCredentialsFiles sharedCredentialsFile
	assumeRole assumeRoles assumeRoleWithWebIdentity endpoints`)

// Provider is how a provider reaches AWS.
type Provider struct {
	Region, Profile, AccessKey, SecretKey, Token string

	SharedConfigFiles, SharedCredentialsFiles []string
	SharedCredentialsFile                     string

	// AssumeRoles, a chain, has taken the place of AssumeRole in version 7 of the aws provider.
	AssumeRole                Role
	AssumeRoles               []Role
	AssumeRoleWithWebIdentity Role

	Endpoints Endpoints
}

// Endpoints holds addresses by service.
type Endpoints map[string]string

// UnmarshalJSON takes one object, or the list of objects that the aws provider has.
func (e *Endpoints) UnmarshalJSON(data []byte) error {
	var list []map[string]string
	if json.Unmarshal(data, &list) != nil {
		return json.Unmarshal(data, (*map[string]string)(e))
	}
	*e = Endpoints{}
	for _, addresses := range list {
		maps.Copy(*e, addresses)
	}
	return nil
}

// Role is one that a provider assumes.
type Role struct {
	RoleARN, SessionName, ExternalID, SourceIdentity string
	Tags                                             map[string]string
}

// login is a provider's way into an account, or else why there is none.
type login struct {
	config aws.Config
	sts    *sts.Client
	// endpoint is CloudTrail's address, unless that is AWS's own.
	endpoint string
	caller   arn.ARN
	err      error
}

const stsVariable = "AWS_ENDPOINT_URL_STS"

// endpoint returns the address that the provider's own settings give a service, or "".
func (p Provider) endpoint(service string) string {
	address := p.Endpoints[service]
	if address == "" || strings.Contains(address, "://") {
		return address
	}
	return "https://" + address
}

// redirects reports whether any service has been given an address, as for an imitation of AWS.
func (p Provider) redirects(cfg aws.Config) bool {
	for _, source := range cfg.ConfigSources {
		if shared, ok := source.(awsconfig.SharedConfig); ok && shared.ServicesSectionName != "" {
			return true
		}
	}
	return len(p.Endpoints) > 0 || slices.ContainsFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AWS_ENDPOINT_URL") })
}

func (p Provider) load(ctx context.Context, options []func(*awsconfig.LoadOptions) error) (aws.Config, error) {
	options = append(slices.Clip(options), awsconfig.WithRegion(p.Region), awsconfig.WithSharedConfigProfile(p.Profile))
	if len(p.SharedConfigFiles) > 0 {
		options = append(options, awsconfig.WithSharedConfigFiles(expand(p.SharedConfigFiles...)))
	}
	if files := expand(append(p.SharedCredentialsFiles, p.SharedCredentialsFile)...); len(files) > 0 {
		options = append(options, awsconfig.WithSharedCredentialsFiles(files))
	}
	if p.AccessKey != "" {
		options = append(options, awsconfig.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(p.AccessKey, p.SecretKey, p.Token)))
	}
	// The client with which the SDK assumes an AWS profile's role heeds this variable, and no other address.
	before := os.Getenv(stsVariable)
	if address := cmp.Or(p.endpoint("sts"), before, os.Getenv("AWS_ENDPOINT_URL")); address != before {
		_ = os.Setenv(stsVariable, address)
		if before == "" {
			defer os.Unsetenv(stsVariable)
		} else {
			defer os.Setenv(stsVariable, before)
		}
	}
	return awsconfig.LoadDefaultConfig(ctx, options...)
}

// expand returns the paths that are not empty, with the home folder in place of a tilde.
func expand(paths ...string) (expanded []string) {
	for _, path := range paths {
		if rest, atHome := strings.CutPrefix(path, "~/"); atHome {
			expanded = append(expanded, os.Getenv("HOME")+"/"+rest)
		} else if path != "" {
			expanded = append(expanded, path)
		}
	}
	return expanded
}

// configure prepares a login, and calls nobody.
func (p Provider) configure(ctx context.Context, session string, options []func(*awsconfig.LoadOptions) error) *login {
	if p.AssumeRoleWithWebIdentity.RoleARN != "" {
		return &login{err: errors.New("its provider signs in with assumeRoleWithWebIdentity; set AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE in its place")}
	}
	cfg, err := p.load(ctx, options)
	if err != nil {
		return &login{err: fmt.Errorf("its provider's AWS settings cannot be read: %w", err)}
	}
	newSTS := func() *sts.Client {
		return sts.NewFromConfig(cfg, func(o *sts.Options) {
			if address := p.endpoint("sts"); address != "" {
				o.BaseEndpoint = &address
			}
		})
	}
	for _, role := range append([]Role{p.AssumeRole}, p.AssumeRoles...) {
		if role.RoleARN != "" {
			cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(newSTS(), role.RoleARN, role.options(session)))
		}
	}
	l := &login{config: cfg, sts: newSTS(), endpoint: cmp.Or(p.endpoint("cloudtrail"), aws.ToString(awstrail.NewFromConfig(cfg).Options().BaseEndpoint))}
	if p.redirects(cfg) && (l.endpoint == "" || l.sts.Options().BaseEndpoint == nil) {
		l.err = errors.New("the stack gives AWS's services addresses of its own, but not both CloudTrail and STS; set AWS_ENDPOINT_URL_CLOUDTRAIL and " + stsVariable + " under env")
	}
	return l
}

func (r Role) options(session string) func(*stscreds.AssumeRoleOptions) {
	return func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(r.SessionName, session)
		if r.ExternalID != "" {
			o.ExternalID = &r.ExternalID
		}
		if r.SourceIdentity != "" {
			o.SourceIdentity = &r.SourceIdentity
		}
		for key, value := range r.Tags {
			o.Tags = append(o.Tags, ststypes.Tag{Key: &key, Value: &value})
		}
	}
}

// identify finds out whose credentials the login has, which takes no permission.
func (l *login) identify(ctx context.Context) {
	if l.err != nil {
		return
	}
	// One provider that gets no answer must leave the others their time.
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	identity, err := l.sts.GetCallerIdentity(ctx, nil)
	if err == nil {
		l.caller, err = arn.Parse(aws.ToString(identity.Arn))
	}
	if err != nil {
		l.err = fmt.Errorf("signing in as its provider does: %w", err)
	}
}

// principalOf returns a caller's ARN without the name of its session, if it is a role's.
func principalOf(caller string) string {
	if strings.Contains(caller, ":assumed-role/") {
		return caller[:strings.LastIndex(caller, "/")]
	}
	return caller
}

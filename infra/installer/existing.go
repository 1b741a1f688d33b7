package installer

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/acm"
	acmtypes "github.com/aws/aws-sdk-go-v2/service/acm/types"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	cloudcontroltypes "github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// exists judges the outcome of looking up something that the installation file names.
func (i *Installer) exists(check, what string, missing bool, err error) protocol.Finding {
	switch {
	case missing:
		return protocol.Failed(check, "%s does not exist", what).Fix("Correct it in %s, or check AWS_PROFILE and AWS_REGION.", i.Release.File)
	case err != nil:
		return unchecked(check, what, err)
	default:
		return protocol.Passed(check, "%s exists", what)
	}
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func distinct(names []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

func (i *Installer) checkIAM(ctx context.Context) (findings []protocol.Finding) {
	var roles []string
	policies := []string{i.Release.Installation.Hosting.BoundaryARN(i.partition(), i.Account.ID)}
	for _, profile := range i.profiles() {
		for _, role := range []config.Role{profile.Task.Preview, profile.Task.Apply} {
			roles = append(roles, role.ARN)
			for _, policy := range role.Policies {
				if !strings.HasPrefix(policy, "arn:") {
					policy = fmt.Sprintf("arn:%s:iam::aws:policy/%s", i.partition(), policy)
				}
				policies = append(policies, policy)
			}
		}
	}
	client := iam.NewFromConfig(i.Account.AWS)
	for _, policy := range distinct(policies) {
		_, err := client.GetPolicy(ctx, &iam.GetPolicyInput{PolicyArn: &policy})
		findings = append(findings, i.exists("iam", "policy "+policy, isA[*iamtypes.NoSuchEntityException](err), err))
	}
	for _, role := range distinct(roles) {
		out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: new(path.Base(role))})
		// A role of the same name under another path, or in another account, is another role.
		missing := isA[*iamtypes.NoSuchEntityException](err) || (err == nil && !strings.EqualFold(aws.ToString(out.Role.Arn), role))
		findings = append(findings, i.exists("iam", "this account's role "+role, missing, err))
	}
	return findings
}

func (i *Installer) checkNetworks(ctx context.Context) []protocol.Finding {
	findings, _ := i.checkNetwork(ctx, "the functions", i.Release.Installation.Hosting.Functions)
	zones := slices.Clone(i.Release.Installation.Hosting.Zones)
	for _, profile := range i.profiles() {
		more, used := i.checkNetwork(ctx, "profile "+profile.Name, config.Network{Subnets: profile.Task.Subnets, SecurityGroups: profile.Task.SecurityGroups})
		findings, zones = append(findings, more...), append(zones, used...)
	}
	for _, zone := range distinct(zones) {
		if slices.Contains(doubtfulZones, zone) {
			findings = append(findings, protocol.Doubted("network", "tasks may fail to start in zone %s, which has not had all of Fargate", zone).
				Fix("Choose zones or subnets elsewhere in %s.", i.Release.File))
		}
	}
	return findings
}

// checkNetwork also returns the subnets' zones. It asks Cloud Control, as EC2's own client
// is larger than all the rest of the SDK that stackrun uses.
func (i *Installer) checkNetwork(ctx context.Context, user string, network config.Network) (findings []protocol.Finding, zones []string) {
	client := cloudcontrol.NewFromConfig(i.Account.AWS)
	var vpcs []string
	look := func(kind string, ids []string) {
		for _, id := range ids {
			var found struct {
				VPC  string `json:"VpcId"`
				Zone string `json:"AvailabilityZoneId"`
			}
			out, err := client.GetResource(ctx, &cloudcontrol.GetResourceInput{TypeName: &kind, Identifier: &id})
			if err == nil {
				err = json.Unmarshal([]byte(aws.ToString(out.ResourceDescription.Properties)), &found)
			}
			findings = append(findings, i.exists("network", id+" of "+user, isA[*cloudcontroltypes.ResourceNotFoundException](err), err))
			vpcs, zones = append(vpcs, found.VPC), append(zones, found.Zone)
		}
	}
	look("AWS::EC2::Subnet", network.Subnets)
	look("AWS::EC2::SecurityGroup", network.SecurityGroups)
	if vpcs := distinct(vpcs); len(vpcs) > 1 {
		findings = append(findings, protocol.Failed("network", "the subnets and security groups of %s are in %s", user, strings.Join(vpcs, " and ")).
			Fix("Name those of one VPC in %s.", i.Release.File))
	}
	return findings, zones
}

func (i *Installer) checkCertificate(ctx context.Context) []protocol.Finding {
	domain := i.Release.Installation.Hosting.Domain
	if domain.Name == "" {
		return nil
	}
	unfit := func(format string, args ...any) []protocol.Finding {
		return one(protocol.Failed("domain", format, args...).Fix("Name an issued certificate for %s in %s. `aws acm request-certificate --region %s --domain-name %[1]s --validation-method DNS` asks for one.",
			domain.Name, i.Release.File, i.region()))
	}
	if !strings.Contains(domain.Certificate, ":"+i.region()+":"+i.Account.ID+":") {
		return unfit("the certificate is not in account %s and %s", i.Account.ID, i.region())
	}
	out, err := acm.NewFromConfig(i.Account.AWS).DescribeCertificate(ctx, &acm.DescribeCertificateInput{CertificateArn: &domain.Certificate})
	if err != nil {
		return one(i.exists("domain", "certificate "+domain.Certificate, isA[*acmtypes.ResourceNotFoundException](err), err))
	}
	names := distinct(append(out.Certificate.SubjectAlternativeNames, aws.ToString(out.Certificate.DomainName)))
	switch {
	case (&x509.Certificate{DNSNames: names}).VerifyHostname(domain.Name) != nil:
		return unfit("the certificate is for %s, not for %s", strings.Join(names, " and "), domain.Name)
	case out.Certificate.Status != acmtypes.CertificateStatusIssued:
		return unfit("the certificate is %s", out.Certificate.Status)
	default:
		return one(protocol.Passed("domain", "the certificate is issued for %s", domain.Name))
	}
}

func (i *Installer) checkBuckets(ctx context.Context) (findings []protocol.Finding) {
	if _, err := i.hasBucket(ctx); err != nil {
		findings = append(findings, protocol.Failed("bucket", "%v", err))
	}
	if state := i.Release.Installation.State; state.Bucket != "" {
		client := s3.NewFromConfig(i.Account.AWS, func(o *s3.Options) {
			if state.Region != "" {
				o.Region = state.Region
			}
		})
		_, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &state.Bucket})
		// S3 redirects a caller who asks in the wrong region.
		missing := status(err) == http.StatusNotFound || status(err) == http.StatusMovedPermanently
		findings = append(findings, i.exists("bucket", fmt.Sprintf("the state bucket %s in %s", state.Bucket, client.Options().Region), missing, err))
	}
	return findings
}

func status(err error) int {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

package inventory

import (
	"crypto/sha256"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/redact"
)

// An ID alone does not say that two stacks manage one thing: staging and production each have
// a role named app, and a Deployment default/web. A claim is an ID with the place in which it is unique.

// Place is where a resource's provider puts it.
type Place struct {
	// Account and Region are those of AWS, if they are known.
	Account, Region string
	// UID is a Kubernetes object's.
	UID string
	// Settings are the provider's, other than its version.
	Settings string
}

var (
	// The IDs of these packages name nothing outside the state.
	cloudless = strings.Fields("command docker-build local null pulumi pulumi-nodejs pulumi-python random std time tls")
	// These services of AWS have no regions.
	global = strings.Fields("cloudfront iam organizations route53")
	// These IDs say by themselves where they are, or are drawn at random.
	unique = regexp.MustCompile(`^(arn:|https://|projects/|/subscriptions/|[a-z]+(-[a-z]+)*-[0-9a-f]{17}$)`)
	// A package has some resources under two types, such as Bucket and BucketV2.
	edition = regexp.MustCompile(`V\d$`)
)

// AccountOf returns the account and the region in an ARN.
func AccountOf(arn string) (account, region string) {
	if !isARN(arn) {
		return "", ""
	}
	parts := strings.Split(arn, ":")
	return parts[4], parts[3]
}

// ClaimAt returns the resource's claim.
func (r Resource) ClaimAt(place Place) uint64 {
	pkg, service, kind := partsOf(r.Type)
	if r.Component || r.Read || r.ID == "" || strings.Contains(r.ID, redact.Mask) || slices.Contains(cloudless, pkg) {
		return 0
	}
	var where string
	switch aws := pkg == "aws" || pkg == "aws-native"; {
	case pkg == "kubernetes" && (place.UID == "" || strings.HasSuffix(kind, "Patch")):
		// Several patches may each own a part of an object, and nothing says which cluster a Helm release is in.
		return 0
	case pkg == "kubernetes":
		where = place.UID
	case unique.MatchString(r.ID), aws && service == "s3" && strings.HasPrefix(kind, "Bucket"):
	case !aws:
		where = place.Settings
	case place.Account == "":
		return 0
	case slices.Contains(global, service):
		where = place.Account
	default:
		where = place.Account + " " + place.Region
	}
	parts := []string{strings.TrimSuffix(pkg, "-native"), service, strings.ToLower(edition.ReplaceAllString(kind, "")), r.ID, where}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return binary.BigEndian.Uint64(sum[:])
}

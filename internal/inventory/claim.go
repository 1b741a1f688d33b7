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
	// Owner is an AWS resource's ARN or else what it belongs to, as some IDs are unique only within that.
	Owner string
	// UID is a Kubernetes object's.
	UID string
	// Settings are the provider's, other than its version and credentials.
	Settings string
}

var (
	// The IDs of these packages name nothing outside the state.
	cloudless = strings.Fields("command docker-build local null pulumi pulumi-nodejs pulumi-python random std time tls")
	// These services of AWS have no regions.
	global = strings.Fields("cloudfront iam organizations route53")
	// These IDs say by themselves where they are, or are drawn at random.
	unique = regexp.MustCompile(`^(arn:|https://|projects/|/subscriptions/|[a-z]+(-[a-z]+)*-[0-9a-f]{17}$|([0-9a-f]{4}-?){8}$)`)
	// A package has some resources under two types, such as Bucket and BucketV2.
	edition = regexp.MustCompile(`V\d$`)
)

// InCloud reports whether the IDs of a type's resources name something outside the state.
func InCloud(token string) bool {
	pkg, _, _ := partsOf(token)
	return !slices.Contains(cloudless, pkg)
}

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
	if r.Component || r.Read || r.ID == "" || !InCloud(r.Type) {
		return 0
	}
	var where string
	switch aws := pkg == "aws" || pkg == "aws-native"; {
	case pkg == "kubernetes" && (place.UID == "" || strings.HasSuffix(kind, "Patch")):
		// Several patches may each own a part of an object, and nothing says which cluster a Helm release is in.
		return 0
	case pkg == "kubernetes":
		where = place.UID
	case unique.MatchString(r.ID):
	case !aws:
		where = place.Settings
	case service == "s3" && strings.HasPrefix(kind, "Bucket"):
		where = place.Owner
	case place.Account == "":
		return 0
	case slices.Contains(global, service):
		where = place.Account + " " + place.Owner
	default:
		where = place.Account + " " + place.Region + " " + place.Owner
	}
	// Two secrets look alike, and a hash of one would let it be guessed.
	if strings.Contains(r.ID+where, redact.Mask) {
		return 0
	}
	parts := []string{strings.TrimSuffix(pkg, "-native"), service, strings.ToLower(edition.ReplaceAllString(kind, "")), r.ID, where}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return binary.BigEndian.Uint64(sum[:])
}

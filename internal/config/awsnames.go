package config

import (
	"fmt"
	"regexp"
	"strings"
)

// The shapes of AWS's names. They end up in policies and config files, so each
// is checked for wildcards and line ends as much as for typing errors.
var (
	installationName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,18}[a-z0-9])?$`)
	bucketName       = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
	keyPrefix        = regexp.MustCompile(`^[\w./-]{1,100}$`)
	keyARN           = regexp.MustCompile(`^arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[\w-]+$`)
	policyName       = regexp.MustCompile(`^(arn:aws[a-z-]*:iam::(\d{12}|aws):policy/)?[\w+=,.@/-]+$`)
	imageName        = regexp.MustCompile(`^[a-z0-9][\w.:/@-]*$`)
	subnetID         = regexp.MustCompile(`^subnet-[0-9a-f]{8,17}$`)
	securityGroupID  = regexp.MustCompile(`^sg-[0-9a-f]{8,17}$`)
	emailAddress     = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)

	checkRoleARN = shapedLike(regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$`), "a role's ARN, such as arn:aws:iam::111111111111:role/deploy")
	checkRegion  = shapedLike(regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`), "a region such as eu-central-1")
)

// shapedLike returns a check that a text has a shape, which what describes.
func shapedLike(shape *regexp.Regexp, what string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !shape.MatchString(text) {
			return "", fmt.Errorf("%q is not %s", clip(text), what)
		}
		return text, nil
	}
}

// checkInstallationName keeps to what can begin the name of a bucket and of a parameter.
func checkInstallationName(name string) (string, error) {
	if !installationName.MatchString(name) || strings.HasPrefix(name, "aws") || strings.HasPrefix(name, "ssm") {
		return "", fmt.Errorf("%q cannot name an installation; use up to 20 lower-case letters, digits and -, and do not start with aws or ssm", clip(name))
	}
	return name, nil
}

package infra

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The limits of IAM and CloudFormation that profiles can reach.
const (
	maxPolicies     = 10
	maxPolicySize   = 6144
	maxTemplateSize = 1_000_000
	// One statement lets dispatch pass every task role, and a role's ARN has up to 120 characters.
	maxProfiles = maxPolicySize / (2 * 120)
)

var token = regexp.MustCompile(`\$\{Token\[[^]]+\]\}`)

// longestValue returns the most characters that a token can stand for.
func longestValue(token string) int {
	for name, length := range map[string]int{"AWS.Partition": len("aws-us-gov"), "AWS.Region": len("ap-southeast-1"), "AWS.AccountId": 12} {
		if strings.Contains(token, name) {
			return length
		}
	}
	// Any other is an ARN.
	return 140
}

// policySize returns the most characters that IAM can count in a policy.
func policySize(statements []statement) int {
	size := len(`{"Version":"2012-10-17","Statement":[]}`)
	for _, s := range statements {
		if s.empty() {
			continue
		}
		size += len(`{"Effect":"Allow","NotAction":[],"NotResource":[]},`) + len(s.actions) + 2*len(strings.Fields(s.actions))
		if s.condition != nil {
			size += len(`,"Condition":{{[]}}`)
		}
		for _, text := range s.texts() {
			size += len(text) + len(`"",`)
			for _, found := range token.FindAllString(text, -1) {
				size += longestValue(found) - len(found)
			}
		}
	}
	return size
}

// pack divides statements among as few policies as will hold them in their order.
func pack(statements []statement) [][]statement {
	var policies [][]statement
	for _, whole := range statements {
		for _, s := range split(whole) {
			if len(policies) == 0 || policySize(append(slices.Clone(policies[len(policies)-1]), s)) > maxPolicySize {
				policies = append(policies, nil)
			}
			policies[len(policies)-1] = append(policies[len(policies)-1], s)
		}
	}
	return policies
}

// split divides a statement's resources among statements that each fit in a policy.
func split(s statement) []statement {
	if s.empty() {
		return nil
	}
	if s.elsewhere || len(s.resources) == 1 || policySize([]statement{s}) <= maxPolicySize {
		return []statement{s}
	}
	first, second := s, s
	first.resources, second.resources = s.resources[:len(s.resources)/2], s.resources[len(s.resources)/2:]
	return append(split(first), split(second)...)
}

// templateSize returns about how many bytes statements take in the template, where the CDK
// indents them and writes each text that has a token as an Fn::Join.
func templateSize(statements []statement) int {
	const perStatement, perLine, perJoin, perToken = 120, 12, 96, 78
	size := 0
	for _, s := range statements {
		size += perStatement + len(s.actions) + perLine*len(strings.Fields(s.actions))
		for _, text := range s.texts() {
			size += perLine + len(token.ReplaceAllString(text, ""))
			if tokens := len(token.FindAllString(text, -1)); tokens > 0 {
				size += perJoin + perToken*tokens
			}
		}
	}
	return size
}

// checkProfilesFit refuses profiles that CloudFormation or IAM would refuse halfway through a deploy.
// Each role is denied each other profile's stacks, so the template grows with the square of their number.
func (b *builder) checkProfilesFit() error {
	const besidesProfiles, besidesPolicies = 90_000, 8_000
	size := besidesProfiles
	for _, profile := range b.profiles() {
		size += besidesPolicies + templateSize(slices.Concat(b.previewStatements(profile), b.applyStatements(profile, ""), b.boundaryStatements(profile)))
	}
	const remedy = "let stacks with the same rights share a profile, use fewer patterns under stacks, or make a second installation in another account"
	switch count := len(b.in.Profiles); {
	case size > maxTemplateSize:
		return fmt.Errorf("%s: the roles of these %d profiles would make a template of about %.1f MB, and CloudFormation's limit is 1 MB; %s",
			b.release.File, count, float64(size)/maxTemplateSize, remedy)
	case count > maxProfiles:
		return fmt.Errorf("%s: there are %d profiles, and the roles of only %d fit in IAM's %d characters for the policy that launches tasks; %s",
			b.release.File, count, maxProfiles, maxPolicySize, remedy)
	}
	return nil
}

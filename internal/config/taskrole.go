package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Role is a task role: an existing one, or one to be made.
type Role struct {
	ARN string
	// Policies are managed policies to attach: ARNs, or the names of AWS's own.
	// An empty list is not nil.
	Policies []string
	// Allow holds further IAM actions of a preview role.
	Allow []string

	policiesLine int
}

// Allowed returns the services and actions that stackrun grants to a profile's roles.
// The default is only for a profile that could mean nothing else: not for one that names its
// rights, works in other accounts, or deploys unmerged code.
func (p Profile) Allowed() []string {
	t := p.Task
	named := func(r Role) bool { return r.ARN != "" || r.Policies != nil }
	if t.Allow != nil || named(t.Preview) || named(t.Apply) || len(t.AWSProfiles) > 0 || p.Reviews {
		return t.Allow
	}
	return DefaultAllow
}

// RolePath returns the IAM path under which a profile's programs create their roles and policies.
func (in *Installation) RolePath(profile string) string {
	return "/" + in.Name + "-apps/" + profile + "/"
}

func (r *reader) role(f field) Role {
	var role Role
	known := fields{
		"role": func(f field) { role.ARN = r.checked(f, checkRoleARN) },
		"policies": func(f field) {
			role.Policies, role.policiesLine = r.list(f, shapedLike(policyName, "a managed policy's ARN, or the name of one of AWS's")), f.line
		},
	}
	if f.key == "preview" {
		known["allow"] = func(f field) { role.Allow = r.list(f, checkPreviewAction) }
	}
	r.object(f, known)
	if role.ARN != "" && len(role.Policies) > 0 {
		r.fail(f.line, "%s has both role and policies; an existing role brings its own policies", f.key)
	}
	return role
}

func (r *reader) allow(f field) []string {
	return r.list(f, func(item string) (string, error) {
		word := strings.ToLower(item)
		if _, known := AWSServices[word]; known {
			return word, nil
		}
		if strings.ContainsAny(item, ":*") || EscapesGuard(word) != "" {
			return checkAction(item)
		}
		words := slices.Sorted(maps.Keys(AWSServices))
		return "", fmt.Errorf("unknown service %q; write an IAM action such as \"bedrock:*\", or one of %s", clip(item), strings.Join(words, ", "))
	})
}

// EscapesGuard says why allow refuses an action, or returns "" if it does not.
func EscapesGuard(action string) string {
	switch service, _, _ := strings.Cut(strings.ToLower(action), ":"); service {
	case "iam":
		return "a program could make a role without the boundary; programs can already create roles under STACKRUN_ROLE_PATH"
	case "sts":
		return "a program could assume any role that trusts the account; name the roles that it needs under awsProfiles"
	case "cloudformation":
		return "a program could update a stack that deploys as an administrator; for the aws-native provider, write cloudcontrol"
	case "account", "identitystore", "organizations", "sso", "sso-directory":
		return "a program could make someone an administrator; if it has to, attach a policy of your own under apply"
	}
	return ""
}

var iamAction = regexp.MustCompile(`^[A-Za-z0-9-]{1,64}:[A-Za-z0-9*]{1,100}$`)

func checkAction(action string) (string, error) {
	if why := EscapesGuard(action); why != "" {
		return "", fmt.Errorf("%q would get around stackrun's guard: %s", clip(action), why)
	}
	if !iamAction.MatchString(action) {
		return "", fmt.Errorf("%q is not an IAM action of one service; write it like bedrock:GetAgent", clip(action))
	}
	return action, nil
}

func checkPreviewAction(action string) (string, error) {
	if iamAction.MatchString(action) && EscapesGuard(action) == "" && !Reads(action) {
		return "", fmt.Errorf("%q would let pull requests change things; name the reads, as in bedrock:Get*, or attach a policy of your own", clip(action))
	}
	return checkAction(action)
}

var readingVerb = regexp.MustCompile(`(?i):(Batch)?(Get|List|Describe|Decrypt|Lookup|Query|Scan|Search|Select|View)`)

// Reads reports whether an IAM action, which may end in a wildcard, has one of AWS's verbs for reading.
func Reads(action string) bool { return readingVerb.MatchString(action) }

// riskyPolicies are AWS's managed policies that undo what a role is for. The first match counts.
var riskyPolicies = []struct {
	name        *regexp.Regexp
	previewOnly bool
	risk        string
}{
	{regexp.MustCompile(`^(AdministratorAccess.*|IAMFullAccess)$`), false, "can create a role that stackrun's guard does not cover, and take over the account"},
	{regexp.MustCompile(`^(PowerUserAccess|SystemAdministrator|AWSCloudFormationFullAccess)$`), false,
		"can get around stackrun's guard, by updating a CloudFormation stack that deploys as an administrator"},
	{regexp.MustCompile(`^(AWSLambda_FullAccess|AmazonECS_FullAccess)$`), false, "can run code under other roles of the account, which stackrun's guard does not cover"},
	{regexp.MustCompile(`FullAccess|PowerUser|ReadWrite`), true, "can change resources"},
	{regexp.MustCompile(`^(Amazon(S3|DynamoDB|SSM)|CloudWatch(Logs)?)?ReadOnlyAccess$`), true, "can read the account's data, and not only its settings"},
}

// RoleWarnings explains each attached policy that is known to defeat the guard, or to give
// pull requests too much. They are no problems, as the operator may mean it.
func (in *Installation) RoleWarnings(file string) []Problem {
	warnings := []Problem{}
	for _, name := range slices.Sorted(maps.Keys(in.Profiles)) {
		task := in.Profiles[name].Task
		for i, role := range []Role{task.Preview, task.Apply} {
			who := []string{"a pull request previewed", "any program deployed"}[i]
			for _, policy := range role.Policies {
				if risk := managedPolicyRisk(policy, i == 0); risk != "" {
					warnings = append(warnings, Problem{file, role.policiesLine, fmt.Sprintf(
						"with %s, %s under profile %s %s; name the services instead, as in allow: [s3, lambda]", policy, who, name, risk)})
				}
			}
		}
	}
	return warnings
}

func managedPolicyRisk(policy string, preview bool) string {
	if strings.HasPrefix(policy, "arn:") && !strings.Contains(policy, ":aws:policy/") {
		return ""
	}
	for _, risky := range riskyPolicies {
		if risky.name.MatchString(policy[strings.LastIndex(policy, "/")+1:]) && (preview || !risky.previewOnly) {
			return risky.risk
		}
	}
	return ""
}

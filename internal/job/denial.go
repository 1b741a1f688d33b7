package job

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/protocol"
)

// taskRole is what a runner knows of the role that it has.
type taskRole struct {
	profile string
	writes  bool
	// onAWS is false in local mode, where no profile decides what a program may do.
	onAWS bool
	// otherAccounts is true if the profile has awsProfiles, whose roles the program may have meant to use.
	otherAccounts  bool
	allow          []string
	path, boundary string
}

func roleOf(a *attempt.Attempt) taskRole {
	allow, onAWS := os.LookupEnv(protocol.EnvAllow)
	return taskRole{
		profile: a.Job.Settings.Profile, writes: a.Kind().Writes, onAWS: onAWS, otherAccounts: a.Job.AWSConfig != "",
		allow: strings.FieldsFunc(allow, func(r rune) bool { return strings.ContainsRune("[], ", r) }),
		path:  os.Getenv(protocol.EnvRolePath), boundary: os.Getenv(protocol.EnvRoleBoundary),
	}
}

// denial is a call that AWS has refused. Only its action is always known.
type denial struct {
	caller, action string
	// detail is the rest of AWS's sentence: the resource, and the kind of policy.
	detail string
}

var (
	notAuthorized = regexp.MustCompile(`User: (arn:\S+) is not authorized to perform: ([\w-]+):(\w+)(.*)`)
	// These services can refuse without a reason, and then only the SDK names the call.
	bareRefusal = regexp.MustCompile(`operation error (S3|EC2|Lambda): (\w+), https response error StatusCode: 403.*(?:AccessDenied|Forbidden|UnauthorizedOperation)`)
	// ECS names a role's session after its task.
	taskSession = regexp.MustCompile(`:assumed-role/[^/]+/[0-9a-f]{32}$`)
	stateFile   = regexp.MustCompile(`\.pulumi/stacks/([\w.-]+/[\w.-]+?)\.json`)
	// ownIAM matches the calls that an apply role may make under its path.
	ownIAM = regexp.MustCompile(`^iam:(PassRole|(Create|Delete|Update|Tag|Untag|Attach|Detach|Put|Add|Remove|SetDefault)(Role|Policy|AssumeRolePolicy|InstanceProfile))`)
)

// actionOfCall holds S3's calls that are authorised under another name.
var actionOfCall = map[string]string{"HeadBucket": "ListBucket", "ListObjectsV2": "ListBucket", "HeadObject": "GetObject"}

// denials returns the refused calls in an error, once for each action.
func denials(message string) []denial {
	var found []denial
	for line := range strings.Lines(message) {
		var d denial
		switch full, bare := notAuthorized.FindStringSubmatch(line), bareRefusal.FindStringSubmatch(line); {
		case full != nil:
			d = denial{full[1], strings.ToLower(full[2]) + ":" + full[3], full[4]}
		case bare != nil:
			d = denial{action: strings.ToLower(bare[1]) + ":" + cmp.Or(actionOfCall[bare[2]], bare[2]), detail: line}
		default:
			continue
		}
		if !slices.ContainsFunc(found, func(other denial) bool { return other.action == d.action }) {
			found = append(found, d)
		}
	}
	return found
}

// explainDenials says who was refused which calls, and what would allow them. It returns ""
// if the error names none.
func (r taskRole) explainDenials(message string) string {
	const most = 3
	found := denials(message)
	// One line has to allow them all, or following the second would undo the first.
	wanted := slices.Clone(r.allow)
	for _, d := range found {
		if item := r.itemFor(d); item != "" && !slices.Contains(wanted, item) {
			wanted = append(wanted, item)
		}
	}
	var lines []string
	for _, d := range found[:min(len(found), most)] {
		lines = append(lines, r.explain(d, "`allow: ["+strings.Join(wanted, ", ")+"]`"))
	}
	return strings.Join(lines, "\n")
}

func (r taskRole) made(d denial) bool {
	return r.onAWS && (d.caller == "" || taskSession.MatchString(d.caller))
}

// itemFor returns what the profile's allow lacks for a call, or "" if allow is not the cure.
func (r taskRole) itemFor(d denial) string {
	switch word := config.ServiceFor(d.action, r.writes); {
	case !r.made(d) || r.otherCause(d) != "" || config.Granted(r.allow).Gives(d.action, r.writes):
		return ""
	case word != "" && d.action != "ecs:DeregisterTaskDefinition":
		return word
	case r.writes && config.EscapesGuard(d.action) == "":
		return d.action
	}
	return ""
}

func (r taskRole) kind() string {
	if r.writes {
		return "apply"
	}
	return "preview"
}

func (r taskRole) explain(d denial, allowLine string) string {
	if !r.made(d) {
		return fmt.Sprintf("AWS denied %s to %s. That is not a profile's role, so change its own policies; the installation file cannot allow the call.",
			d.action, cmp.Or(d.caller, "the program's credentials"))
	}
	who := fmt.Sprintf("AWS denied %s to the %s role of profile %s. ", d.action, r.kind(), r.profile)
	if d.caller == "" {
		who = fmt.Sprintf("AWS denied %s without saying to whom. Unless the program chose another, it had the %s role of profile %s. ", d.action, r.kind(), r.profile)
	}
	write := func(line string) string {
		return "The operator can write " + line + " in that profile of the installation file, and deploy the installation again."
	}
	switch cause := r.otherCause(d); {
	case cause != "":
		return who + cause
	case r.otherAccounts && len(r.allow) == 0 && d.action != "sts:AssumeRole":
		return who + "That role is in stackrun's own account, and the profile deploys through its `awsProfiles`. " +
			"Choose one for the stack or its provider, as in `aws:profile`."
	case r.itemFor(d) != "":
		return who + write(allowLine)
	case config.Granted(r.allow).Gives(d.action, r.writes):
		return who + "The profile allows that action, but not on the state's bucket or key, and not on API keys in a preview. If it was none of those, check the resource's own policy."
	case d.action == "sts:AssumeRole":
		return who + write("`awsProfiles: {NAME: {preview: ARN, apply: ARN}}`") + " Those roles also have to trust the profile's."
	case config.EscapesGuard(d.action) != "":
		return who + "`allow` does not grant that, as it can get around stackrun's guard. " + write(fmt.Sprintf("`%s: {policies: [ARN]}` and %s", r.kind(), allowLine))
	case !config.Reads(d.action):
		return who + "That role changes nothing, because pull requests run under it. Make the call in a resource, or only when the run is not a preview."
	}
	return who + "That role reads only the settings of the allowed services, because pull requests run under it. " + write("`preview: {allow: ["+d.action+"]}`")
}

// otherCause explains a denial that no service under allow would lift, or returns "".
func (r taskRole) otherCause(d denial) string {
	says := func(text string) bool { return strings.Contains(d.detail, text) }
	explicit, state := says("explicit deny"), stateFile.FindStringSubmatch(d.detail)
	switch {
	case says("control policy"):
		return "A policy of your AWS organisation forbids it, which the installation file cannot overrule."
	case says("permissions boundary"):
		return "The permissions boundary on that role forbids it. Ask whoever owns that policy."
	case says("resource-based policy"), says("VPC endpoint policy"):
		return "The policy of the resource or of a VPC endpoint forbids it. Allow the role there."
	case state != nil && d.action == "s3:GetObject":
		return "To let it read that stack's state, the operator can add " + state[1] + " to `read` in that profile of the installation file."
	case says(".pulumi/"):
		return "In the installation's bucket a role has only the states under its profile's `stacks` and `read`. In another bucket it needs a policy of its own."
	case explicit:
		return r.guardReason(d)
	case !r.writes || !ownIAM.MatchString(d.action):
		return ""
	case r.boundary == "":
		return "Programs can create roles once the operator names their services in that profile of the installation file, as in `allow: [s3, lambda]`."
	}
	return fmt.Sprintf("A program may manage and pass only roles and policies with the path %s, and each role needs the permissions boundary %s. "+
		"Set `path` from the variable %s, and `permissionsBoundary` from %s.", r.path, r.boundary, protocol.EnvRolePath, protocol.EnvRoleBoundary)
}

// guardReason says why the guard denies a call. It returns "" for the one denial that allow lifts.
func (r taskRole) guardReason(d denial) string {
	why := "keeps programs away from stackrun's own resources, other profiles' roles, and functions that CloudFormation manages"
	switch {
	case d.action == "ecs:DeregisterTaskDefinition" && r.writes && !config.Granted(r.allow).Gives(d.action, true):
		return ""
	case d.action == "ecr:PutRegistryPolicy":
		why = "denies it, because a registry's policy could open the runner's image to another account"
	case d.action == "iam:DeleteRolePermissionsBoundary":
		why = "denies it, because a role without its boundary could do anything; set `permissionsBoundary` from the variable " + protocol.EnvRoleBoundary
	case strings.Contains(d.detail, "/cdk-"), strings.Contains(d.detail, ":::cdk-"):
		why = "denies the CDK's roles and assets, because they lead to an administrator's rights"
	case strings.HasPrefix(d.action, "ssm:GetParameter"), d.action == "secretsmanager:GetSecretValue":
		why = "hides stackrun's secrets and those that the installation file lists; pass the value as `{secret: NAME}` in stackrun.yaml"
	}
	return "Unless a policy of your own denies it, this is on purpose: stackrun's guard " + why + "."
}

package migrate

import (
	"slices"
	"strings"
)

// fieldTable maps each path under spec to why it is not carried, or to "" if the
// conversion sees to it. A path leaves out list indexes, and has * for any key.
type fieldTable map[string]string

// Reasons that several fields share.
const (
	gitLogin     = "Git credentials belong to a host in the installation file"
	polling      = "pushes start runs; how often refs are polled is poll in the installation file"
	runnerShape  = "a runner's image, size and network belong to a profile in the installation file"
	runnerRights = "a runner's identity is a profile's roles in the installation file"
	noPod        = "there is no pod; a profile in the installation file shapes the runner"
	otherTool    = "it is for another tool than Pulumi"
	ignoredByV2  = "version 2 of the operator ignores it too"
)

// carrying returns the table with the given paths added as carried.
func (t fieldTable) carrying(paths string) fieldTable {
	for path := range strings.FieldsSeq(paths) {
		t[path] = ""
	}
	return t
}

func under(prefix, paths string) string {
	return " " + prefix + "." + strings.Join(strings.Fields(paths), " "+prefix+".") + " "
}

const (
	refFields      = "type literal.value secret.name secret.key secret.namespace env.name filesystem.path"
	selectorFields = "name key optional"
)

var operatorFields = fieldTable{
	"shallow":                "stackrun decides how much history to fetch",
	"gitAuth":                gitLogin,
	"gitAuthSecret":          gitLogin,
	"retryOnUpdateConflict":  ignoredByV2,
	"expectNoRefreshChanges": ignoredByV2 + "; drift reports changes made outside",
	"serviceAccountName":     runnerRights,

	"prerequisites.requirement.succeededWithinDuration": "dependsOn does not rerun an upstream for its age; give that one a schedule",

	"workspaceTemplate.metadata":                            noPod,
	"workspaceTemplate.spec.image":                          runnerShape,
	"workspaceTemplate.spec.imagePullPolicy":                runnerShape,
	"workspaceTemplate.spec.resources":                      runnerShape,
	"workspaceTemplate.spec.serviceAccountName":             runnerRights,
	"workspaceTemplate.spec.securityProfile":                noPod,
	"workspaceTemplate.spec.podTemplate":                    noPod + ", and env, files and hooks stand in for its variables, volumes and init containers",
	"workspaceTemplate.spec.env.valueFrom.fieldRef":         noPod,
	"workspaceTemplate.spec.env.valueFrom.resourceFieldRef": noPod,

	"updateTemplate.metadata":               "a run is not a Kubernetes object",
	"updateTemplate.spec.message":           "there is no setting for an update's message",
	"updateTemplate.spec.remove":            "there is no setting for it; use pulumi stack rm",
	"updateTemplate.spec.ttlAfterCompleted": "how long logs are kept is artifactDays in the installation file",
}.carrying(`stack backend secretsProvider useLocalStackOnly projectRepo repoDir branch commit fluxSource.dir
	programRef.name config secrets envs envSecrets accessTokenSecret environment targets targetDependents
	prerequisites.name preview refresh resyncFrequencySeconds continueResyncOnCommitMatch
	retryMaxBackoffDurationSeconds destroyOnFinalize runProgram workspaceReclaimPolicy` +
	under("fluxSource.sourceRef", "apiVersion kind name") +
	under("configRef.*", "name key json") + under("secretsRef.*", refFields) + under("envRefs.*", refFields) +
	under("workspaceTemplate.spec", "pulumiLogLevel env.name env.value envFrom.prefix envFrom.secretRef envFrom.configMapRef") +
	under("workspaceTemplate.spec.env.valueFrom.secretKeyRef", selectorFields) +
	under("workspaceTemplate.spec.env.valueFrom.configMapKeyRef", selectorFields) +
	under("updateTemplate.spec", "parallel expectNoChanges replace target targetDependents refresh continueOnError runProgram"))

var pluralFields = fieldTable{
	"interval":           polling,
	"cluster":            "runs execute in the installation; choose where with profile",
	"clusterRef":         "runs execute in the installation; choose where with profile",
	"projectRef":         "there are no projects; a profile groups stacks by their rights",
	"jobSpec":            noPod,
	"bindings":           "access is the installation's; approvers says who may approve",
	"actor":              "a run gets no Plural token; pass one under env if the program needs it",
	"scmConnectionRef":   gitLogin,
	"stackDefinitionRef": "it is for CUSTOM stacks; hooks add steps",
	"observableMetrics":  "no metric is watched; have the alarm call stackrun cancel",
	"policyEngine":       "Plural does not apply it to Pulumi; see policy",
	"manageState":        "Plural keeps no state for Pulumi",
	"reconciliation":     "it resyncs the manifest, and stackrun.yaml is read on each push; for the cloud, see drift",
	"agentId":            "it is only a link in Plural's console",

	"configuration.image":      runnerShape,
	"configuration.tag":        runnerShape,
	"configuration.aiApproval": "no model approves; see approval: destructive and policy",
	"configuration.terraform":  otherTool,
	"configuration.terragrunt": otherTool,
	"configuration.ansible":    otherTool,
	"cron.trackRef":            "a schedule has no choice of commit",
	"cron.overrides":           "scheduled runs use the stack's own options",
}.carrying(`name type workdir approval detach variables tags repositoryRef cron.crontab cron.autoApprove
	files.mountPath files.secretRef.name environment.name environment.value configuration.version` +
	under("git", "ref folder url files") + under("configuration.hooks", "cmd args afterStage") +
	under("configuration.pulumi", "stack backendUrl parallel refresh approveEmpty") +
	under("environment.secretKeyRef", selectorFields) + under("environment.configMapRef", selectorFields))

const unknownField = "not carried: this field is unknown; check its spelling and indentation"

// report notes each field of a stack's manifest that is not carried.
func (t fieldTable) report(root *value) {
	for _, key := range root.keys() {
		if v := root.get(key); v != nil && !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, key) {
			v.note(unknownField)
		}
	}
	t.reportUnder(root.get("spec"), "")
}

func (t fieldTable) reportUnder(parent *value, prefix string) {
	for _, item := range parent.list() {
		for _, key := range item.keys() {
			v := item.get(key)
			path := prefix + key
			if t.hasUnder(prefix + "*") {
				path = prefix + "*"
			}
			switch why, known := t[path]; {
			case v == nil:
			case known && why != "" && !v.isEmpty():
				v.note("not carried: %s", why)
			case known:
			case t.hasUnder(path):
				t.reportUnder(v, path+".")
			default:
				v.note(unknownField)
			}
		}
	}
}

func (t fieldTable) hasUnder(parent string) bool {
	for path := range t {
		if strings.HasPrefix(path, parent+".") {
			return true
		}
	}
	return false
}

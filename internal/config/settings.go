package config

import (
	"slices"
	"time"
)

// settings is the one table of a stack's settings. Only the fingerprint, which is stored
// and so cannot follow a table, names them a second time.
var settings = slices.Concat(sourceSettings, stateSettings, programSettings, runSettings, approvalSettings, planSettings, calendarSettings, orderSettings)

// stackName is the one key that a preset cannot have. An entry may give it a list, and so reads it by itself.
var stackName = Setting{Key: "stack", inPull: previewedWithout, from: revision, Value: textAt(func(s *Stack) *string { return &s.Stack }, checkStackName)}

var sourceSettings = []Setting{
	{
		Key: "name", inPull: noted, from: revision,
		Doc:   "The stack's name in stackrun, unique in an installation. It is PROJECT/STACK unless it is set.",
		Value: textAt(func(s *Stack) *string { return &s.Name }, checkName),
	},
	{
		Key: "dir", inPull: previewed, from: revision,
		Doc:   "The folder of Pulumi.yaml, from the repository's root.",
		Value: textAt(func(s *Stack) *string { return &s.Dir }, checkDir).or("."),
	},
	{
		Key: "branch", inPull: previewedWithout, from: revision,
		Doc:   "The branch to follow, in place of the default branch.",
		Value: sourceAt(func(s *Stack) *string { return &s.Source.Branch }, checkBranch),
	},
	{
		Key: "tag", inPull: previewedWithout, from: revision,
		Doc:   "A pattern of tags. The one with the highest semantic version is deployed.",
		Value: sourceAt(func(s *Stack) *string { return &s.Source.Tag }, checkTagPattern),
	},
	{
		Key: "commit", inPull: previewedWithout, from: revision,
		Doc:   "A full SHA to pin. Only one of branch, tag and commit can be set.",
		Value: sourceAt(func(s *Stack) *string { return &s.Source.Commit }, checkCommit),
	},
	{
		Key: "watch", inPull: previewed, from: revision,
		Doc:   "Patterns of more files whose changes run the stack, from the repository's root.",
		Value: listAt(func(s *Stack) *[]string { return &s.Watch }, checkPathPattern),
	},
	{
		Key: "ignore", inPull: previewedWithout, from: revision,
		Doc:   "Patterns of files whose changes run nothing, from the repository's root.",
		Value: listAt(func(s *Stack) *[]string { return &s.Ignore }, checkPathPattern),
	},
}

var stateSettings = []Setting{
	{
		Key: "profile", inPull: previewedWithout, from: revision, risk: profileRisk,
		Doc:   "The profile of the installation file to run under.",
		Value: textAt(func(s *Stack) *string { return &s.Profile }, checkLabel).or(DefaultProfile),
	},
	{
		Key: "backend", inPull: previewedWithout, from: revision, risk: backendRisk,
		Doc:   "Where the state is, such as s3://bucket. Unless it is set, Pulumi.yaml says, or else the installation.",
		Value: textAt(func(s *Stack) *string { return &s.Backend }, checkBackend).unquoted(),
	},
	{
		Key: "create", inPull: previewedWithout, from: today, risk: createRisk,
		Doc:   "Whether a stack that has no state may be created. Unless it is set, it may if nothing shows that its state is elsewhere.",
		Value: createValue(),
	},
	{
		Key: "mode", inPull: previewedWithout, from: today, risk: modeRisk,
		Doc:   "With preview, each push is a preview and nothing deploys the stack.",
		Value: eitherAt(func(s *Stack) *bool { return &s.PreviewOnly }, "deploy", "preview"),
	},
	{
		Key: "passphrase", inPull: previewedWithout, from: revision,
		Doc:   "The stack's passphrase, in place of the profile's.",
		Value: passphraseValue(),
	},
	{
		Key: "secretsProvider", inPull: noted, from: today,
		Doc:   "What encrypts a stack that is created: passphrase, default, or a URL such as awskms://alias/NAME.",
		Value: textAt(func(s *Stack) *string { return &s.SecretsProvider }, checkSecretsProvider).unquoted(),
	},
	{
		Key: "environments", inPull: previewedWithout, from: revision,
		Doc:   "Pulumi ESC environments to import.",
		Value: listAt(func(s *Stack) *[]string { return &s.Setup.Environments }, like(environmentName, "an ESC environment, such as project/name")),
	},
	{
		Key: "tags", inPull: previewedWithout, from: revision,
		Doc:   "Stack tags to set.",
		Value: mappingAt(func(s *Stack) *map[string]string { return &s.Setup.Tags }, (*reader).tag),
	},
}

var programSettings = []Setting{
	{
		Key: "config", inPull: previewed, from: revision,
		Doc:   "Pulumi config, laid over the stack's own file. {secret: NAME} works as a value and inside one.",
		Value: mappingAt(func(s *Stack) *map[string]Value { return &s.Config }, (*reader).configValue),
	},
	{
		Key: "env", inPull: previewedWithout, from: revision,
		Doc:   "The program's variables.",
		Value: envValues(),
	},
	{
		Key: "installEnv", inPull: previewedWithout, from: revision,
		Doc:   "Variables for the install step and its two hooks alone.",
		Value: mappingAt(func(s *Stack) *map[string]Value { return &s.Setup.InstallEnv }, (*reader).envValue),
	},
	{
		Key: "files", inPull: previewedWithout, from: revision,
		Doc:   "Secrets to put in files, by path from the project's folder.",
		Value: mappingAt(func(s *Stack) *map[string]string { return &s.Setup.Files }, (*reader).mountedFile),
	},
	{
		Key: "pulumiVersion", inPull: previewedWithout, from: revision,
		Doc:   "The version of Pulumi to use, such as 3.277.0, in place of the one on PATH.",
		Value: textAt(func(s *Stack) *string { return &s.Setup.PulumiVersion }, checkPulumiVersion),
	},
	{
		Key: "submodules", inPull: previewedWithout, from: revision,
		Doc:   "Checks out Git submodules too.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Setup.Submodules }),
	},
	{
		Key: "install", inPull: previewedWithout, from: revision, risk: installRisk,
		Doc:   "How dependencies are installed: exactly as the lock file says, by `pulumi install`, or not at all.",
		Value: choiceAt(func(s *Stack) *Install { return &s.Setup.Install }, "frozen", string(InstallUnlocked), string(InstallNone)),
	},
	{
		Key: "hooks", inPull: previewedWithout, from: revision, risk: hooksRisk,
		Doc:   "Commands to run around the steps of a run.",
		Value: hooksValue(),
	},
}

var runSettings = []Setting{
	{
		Key: "parallel", inPull: noted, from: today,
		Doc:   "The most resource operations at once.",
		Value: integerAt(func(s *Stack) *int { return &s.Parallel }, 1, 10_000),
	},
	{
		Key: "refresh", inPull: noted, from: today,
		Doc:   "Refreshes before each up, preview and destroy.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Refresh }),
	},
	{
		Key: "keepWarm", inPull: noted, from: today,
		Doc:   "How long a finished task waits for the stack's next run. Up to 4h; 0s is off.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.Speed.KeepWarm }, 0, MaxKeepWarm, 0),
	},
	{
		Key: "cache", inPull: noted, from: today,
		Doc:   "Keeps plugins, dependencies and Go's build cache in S3 between runs.",
		Value: onUnlessSet(func(s *Stack) *bool { return &s.Speed.NoCache }),
	},
	{
		Key: "sparse", inPull: noted, from: today,
		Doc:   "Checks out only what the stack watches.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Speed.Sparse }),
	},
	{
		Key: "compress", inPull: noted, from: today,
		Doc:   "Compresses the state of a stack that stackrun creates.",
		Value: onUnlessSet(func(s *Stack) *bool { return &s.Speed.Uncompressed }),
	},
	{
		Key: "timeout", inPull: noted, from: today,
		Doc:   "After this long, what is in flight finishes and the run fails. Up to 72h.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.Timeout }, time.Second, 72*time.Hour, DefaultTimeout),
	},
	{
		Key: "targets", inPull: previewedWithout, from: revision, risk: targetsRisk,
		Doc:   "The URNs to which an up or a preview is limited.",
		Value: listAt(func(s *Stack) *[]string { return &s.Options.Targets }, CheckURN),
	},
	{
		Key: "targetDependents", inPull: previewedWithout, from: revision,
		Doc:   "Takes in what depends on the targets too.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Options.TargetDependents }),
	},
	{
		Key: "replace", inPull: previewedWithout, from: revision, risk: replaceRisk,
		Doc:   "The URNs that an up replaces.",
		Value: listAt(func(s *Stack) *[]string { return &s.Options.Replace }, CheckURN),
	},
	{
		Key: "continueOnError", inPull: noted, from: today,
		Doc:   "Lets an up or a destroy go on with other resources after one fails.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Options.ContinueOnError }),
	},
	{
		Key: "expectNoChanges", inPull: noted, from: today, risk: expectNoChangesRisk,
		Doc:   "Fails an up or a preview, before it changes anything, if the plan is not empty.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Options.ExpectNoChanges }),
	},
	{
		Key: "runProgram", inPull: noted, from: today,
		Doc:   "Runs the program in a refresh or a destroy too.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Options.RunProgram }),
	},
	{
		Key: "verbosity", inPull: noted, from: today,
		Doc:   "Pulumi's log level.",
		Value: integerAt(func(s *Stack) *int { return &s.Options.Verbosity }, 0, 9).or("0"),
	},
	{
		Key: "retries", inPull: noted, from: today,
		Doc:   "How many more tries follow a failure.",
		Value: integerAt(func(s *Stack) *int { return &s.Options.Retries }, 0, 5).or("0"),
	},
	{
		Key: "retryBackoff", inPull: noted, from: today,
		Doc:   "The pause before the first retry. It doubles with each. Up to 1h.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.Options.Backoff }, time.Second, time.Hour, DefaultBackoff),
	},
}

// approvalSettings are keys of a profile too.
var approvalSettings = []Setting{
	{
		Key: "approval", inPull: leftOut, from: today, risk: approvalRisk,
		Doc:   "Which plans wait for a person. A destructive one deletes or replaces something.",
		Value: choiceAt(func(s *Stack) *When { return &s.Approval.When }, "never", string(Destructive), string(Always)),
	},
	{
		Key: "approveEmpty", inPull: leftOut, from: today, risk: approveEmptyRisk,
		Doc:   "Lets a plan with no changes go on without an approval.",
		Value: onUnlessSet(func(s *Stack) *bool { return &s.Approval.AskEmpty }),
	},
	{
		Key: "approvers", inPull: leftOut, from: today, risk: approversRisk,
		Doc:   "Whose approvals count: a list of users, or a rule.",
		Value: structureAt(func(s *Stack) *Approvers { return &s.Approval.Approvers }, (*reader).approvers),
	},
	{
		Key: "approvalExpiry", inPull: leftOut, from: today, risk: approvalExpiryRisk,
		Doc:   "How long a plan can be approved. Up to 90d.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.Approval.Expiry }, time.Second, 90*24*time.Hour, DefaultExpiry),
	},
}

var planSettings = []Setting{
	{
		Key: "plan", inPull: leftOut, from: today, risk: planRisk,
		Doc:   "How an approved plan is enforced: by Pulumi's own check, or by previewing again and comparing.",
		Value: eitherAt(func(s *Stack) *bool { return &s.Approval.Compare }, "saved", "compare"),
	},
	{
		Key: "policy", inPull: noted, from: today, risk: policyRisk,
		Doc:   "What every plan of the stack is held to.",
		Value: structureAt(func(s *Stack) *Policy { return &s.Policy }, func(r *reader, f field) Policy { return r.policy(f, false) }),
	},
}

var calendarSettings = []Setting{
	{
		Key: "drift", inPull: leftOut, from: today, risk: driftRisk,
		Doc:   "When to compare the cloud with the state. An empty value opts out of a default.",
		Value: structureAt(func(s *Stack) **Drift { return &s.Drift }, (*reader).drift),
	},
	{
		Key: "schedules", inPull: leftOut, from: today, risk: schedulesRisk,
		Doc:   "Operations to start at set times. Up to 10.",
		Value: structureAt(func(s *Stack) *[]Schedule { return &s.Schedules }, (*reader).schedules),
	},
	{
		Key: "windows", inPull: leftOut, from: today, risk: windowsRisk,
		Doc:   "The times in which a deploy may begin. Up to 10.",
		Value: structureAt(func(s *Stack) *[]Window { return &s.Windows }, (*reader).windows),
	},
	{
		Key: "ttl", inPull: leftOut, from: today, risk: ttlRisk,
		Doc:   "Destroys the stack this long after its last deploy. Up to 365d.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.TTL }, time.Second, maxTTL, 0),
	},
}

var orderSettings = []Setting{
	{
		Key: "dependsOn", inPull: leftOut, from: today, risk: dependsOnRisk,
		Doc:   "The stacks that deploy before this one. Up to 20.",
		Value: dependsOnValue(),
	},
	{
		Key: "promoteFrom", inPull: leftOut, from: today, risk: promoteFromRisk,
		Doc:   "The stack on which code has to succeed before it is deployed here. An empty value opts out of a default.",
		Value: promoteFromValue(),
	},
	{
		Key: "onRemove", inPull: leftOut, from: today, risk: onRemoveRisk,
		Doc:   "What becomes of the stack's resources when its entry is removed.",
		Value: eitherAt(func(s *Stack) *bool { return &s.DestroyOnRemove }, "keep", "destroy"),
	},
	{
		Key: "review", inPull: noted, from: today, risk: reviewRisk,
		Doc:   "Gives each pull request that changes the stack a copy of it.",
		Value: offUnlessSet(func(s *Stack) *bool { return &s.Review }),
	},
	{
		Key: "reviewTtl", inPull: noted, from: today,
		Doc:   "How long a review stack outlives its last deploy. Up to 365d.",
		Value: durationAt(func(s *Stack) *time.Duration { return &s.ReviewTTL }, time.Second, maxTTL, DefaultReviewTTL),
	},
}

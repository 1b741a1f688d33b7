package migrate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// locateOperator finds a Stack's repository. It reports false if it has none.
func (e *entry) locateOperator() bool {
	switch source := e.spec.get("fluxSource", "sourceRef"); {
	case e.spec.get("projectRepo").text() != "":
		e.repository = repositoryName(e.spec.get("projectRepo").text())
	case source.get("kind").text() == "GitRepository":
		e.fluxRepository()
	case source != nil:
		source.note("left out: stackrun deploys from Git alone; commit the program, and add an entry for it")
	case e.spec.get("programRef") != nil:
		e.spec.get("programRef").note("left out: stackrun deploys from Git alone; commit the Program as a Pulumi.yaml with runtime: yaml, then import the Stack with projectRepo in its place")
	default:
		e.spec.fail("names no source; give projectRepo or fluxSource")
	}
	return e.repository != ""
}

func (e *entry) fluxRepository() *object {
	return e.referredRepository(e.sibling(fluxRepositoryKind, e.spec.get("fluxSource", "sourceRef", "name").text()))
}

func (e *entry) convertOperator() {
	spec := e.spec
	if stack := spec.get("stack"); stack == nil {
		spec.fail("has no stack; give the Pulumi stack's name")
	} else {
		e.require(stack, "stack", text(stack.text()))
	}
	e.operatorSource()
	e.operatorVariables()
	e.operatorConfig()
	e.setBackend(spec.get("backend"))
	e.operatorOptions()
	e.operatorTiming()
	e.onRemove(spec.get("destroyOnFinalize").isTrue())
	if spec.get("useLocalStackOnly").isTrue() {
		e.settings["create"] = boolean(false)
	}
	if provider := spec.get("secretsProvider"); credentialShape.MatchString(provider.text()) {
		provider.note("not carried: it holds a credential; set secretsProvider without it, and pass it under env as a secret")
	} else if provider.text() != "" {
		e.set(provider, "secretsProvider", text(provider.text()))
	}
	if environments := spec.get("environment"); !environments.isEmpty() {
		e.set(environments, "environments", texts(environments))
	}
}

func (e *entry) operatorSource() {
	spec := e.spec
	if spec.get("projectRepo").text() == "" {
		e.fluxSource()
		return
	}
	checkLogin(spec.get("projectRepo"))
	e.setDir(spec.get("repoDir"))
	switch branch, commit := spec.get("branch"), spec.get("commit"); {
	case commit.text() == "":
		e.setRef(branch)
	case branch.text() != "":
		commit.fail("is set beside branch; keep one")
	default:
		e.require(commit, "commit", text(commit.text()))
	}
}

func (e *entry) fluxSource() {
	e.setDir(e.spec.get("fluxSource", "dir"))
	o := e.fluxRepository()
	if o == nil {
		e.withoutRef(e.spec.get("fluxSource", "sourceRef"), "its GitRepository, which names the ref, is not among the files")
		return
	}
	checkLogin(o.root.get("spec", "url"))
	// In Flux's order of precedence.
	switch ref := o.root.get("spec", "ref"); {
	case ref.get("commit").text() != "":
		e.require(ref, "commit", text(ref.get("commit").text()))
	case ref.get("name").text() != "":
		e.setRef(ref.get("name"))
	case ref.get("semver").text() != "":
		e.withoutRef(ref.get("semver"), "not carried: tag takes a pattern such as v1.*, not a range")
	case ref.get("tag").text() != "":
		e.require(ref, "tag", text(ref.get("tag").text()))
	default:
		e.require(o.root, "branch", text(cmp.Or(ref.get("branch").text(), "master")))
	}
}

// operatorVariables goes from the weakest source to the strongest, as in a pod.
func (e *entry) operatorVariables() {
	spec, workspace := e.spec, e.spec.get("workspaceTemplate", "spec")
	for _, name := range spec.get("envs").list() {
		e.setVariablesFrom(name, configMapKind, "")
	}
	for _, name := range spec.get("envSecrets").list() {
		e.setVariablesFrom(name, secretKind, "")
	}
	for _, source := range workspace.get("envFrom").list() {
		e.setVariablesFrom(source.get("configMapRef", "name"), configMapKind, source.get("prefix").text())
		e.setVariablesFrom(source.get("secretRef", "name"), secretKind, source.get("prefix").text())
	}
	if token := spec.get("accessTokenSecret"); token.text() != "" {
		e.setVariableFrom(token, tokenVariable, e.sibling(secretKind, token.text()), "accessToken")
	}
	for _, name := range spec.get("envRefs").keys() {
		switch ref := spec.get("envRefs", name); refType(ref) {
		case literalRef:
			e.setVariable(ref, name, ref.get("literal", "value"))
		case secretRef:
			a, key := e.referredKey(ref)
			e.setVariableFrom(ref, name, a, key)
		default:
			e.loseVariable(ref, name)
		}
	}
	for _, variable := range workspace.get("env").list() {
		switch name, from := variable.get("name").text(), variable.get("valueFrom"); {
		case from == nil:
			e.setVariable(variable, name, variable.get("value"))
		case from.get("secretKeyRef") != nil:
			e.setSelected(from.get("secretKeyRef"), name, secretKind)
		case from.get("configMapKeyRef") != nil:
			e.setSelected(from.get("configMapKeyRef"), name, configMapKind)
		default:
			e.loseVariable(from, name)
		}
	}
}

// loseVariable is for a variable whose source has a note already.
func (e *entry) loseVariable(from *value, name string) {
	if name == backendVariable {
		e.backendHidden = from
	}
}

const (
	literalRef = "literal"
	secretRef  = "secret"
)

// refType returns the type of a ref, with a note if it cannot be carried.
func refType(ref *value) string {
	t := strings.ToLower(ref.get("type").text())
	if ref != nil && t != literalRef && t != secretRef {
		ref.note("not carried: only a ref of type Literal or Secret has a value outside the operator's pod; set it by hand")
	}
	return t
}

func (e *entry) referredKey(ref *value) (a address, key string) {
	secret := ref.get("secret")
	a = address{secretKind, cmp.Or(secret.get("namespace").text(), e.object.namespace), secret.get("name").text()}
	key = secret.get("key").text()
	if a.name == "" || key == "" {
		ref.fail("needs a name and a key")
	}
	return a, key
}

func (e *entry) operatorConfig() {
	spec := e.spec
	for _, key := range spec.get("config").keys() {
		e.setConfig(spec.get("config"), key, spec.get("config", key), false)
	}
	for _, key := range spec.get("configRef").keys() {
		if ref := spec.get("configRef", key); ref != nil {
			e.configFromMap(ref, key)
		}
	}
	inline := func(from *value, key string, v *value) {
		if v.raw() == "" {
			from.note("not carried: %s is empty, and a secret cannot be; set it under config", key)
			return
		}
		e.put(v, "config", key, reference("secret", e.importer.inlineSecret(v, key)))
	}
	for _, key := range spec.get("secrets").keys() {
		inline(spec.get("secrets"), key, spec.get("secrets", key))
	}
	for _, key := range spec.get("secretsRef").keys() {
		switch ref := spec.get("secretsRef", key); refType(ref) {
		case literalRef:
			inline(ref, key, ref.get("literal", "value"))
		case secretRef:
			e.put(ref, "config", key, reference("secret", e.importer.dataSecret(e.referredKey(ref))))
		}
	}
}

// configFromMap keeps JSON as text, which a program reads as it does an object,
// if it has to become a secret: kubectl cannot pick a part out of it.
func (e *entry) configFromMap(ref *value, key string) {
	a := e.sibling(configMapKind, ref.get("name").text())
	dataKey := cmp.Or(ref.get("key").text(), key)
	v, found := e.configMapValue(ref, a, dataKey)
	if !found {
		e.put(ref, "config", key, reference("secret", e.importer.dataSecret(a, dataKey)))
		return
	}
	named := isCredentialName(key) || isCredentialName(dataKey)
	if ref.get("json").isTrue() && !e.isCredential(v, named) {
		// An importer of its own keeps the trial's notes and secrets out of the result.
		trial := &entry{importer: &importer{secrets: map[string]Secret{}, known: e.importer.known}}
		documents, _ := config.ReadDocuments("", []byte(v.raw()))
		if len(documents) != 1 {
			ref.note("not carried: key %s of ConfigMap %s is not JSON; mend it, or remove json", dataKey, a.name)
			return
		}
		var held findings
		n := trial.configNode((&object{importer: trial.importer}).wrap(documents[0], "", ""), key, false, &held)
		if held == (findings{}) {
			e.put(ref, "config", key, n)
			return
		}
		named = held.secrets
	}
	e.put(ref, "config", key, e.literal(v, key, named))
}

func (e *entry) operatorOptions() {
	spec, update := e.spec, e.spec.get("updateTemplate", "spec")
	// The template is a patch, so it has the last word.
	for _, key := range []string{"refresh", "targetDependents", "runProgram"} {
		e.copyFlag(spec.get(key), key)
		e.copyFlag(update.get(key), key)
	}
	for _, targets := range []*value{spec.get("targets"), update.get("target")} {
		if !targets.isEmpty() {
			e.require(targets, "targets", texts(targets))
		}
	}
	if replace := update.get("replace"); !replace.isEmpty() {
		e.set(replace, "replace", texts(replace))
	}
	e.copyFlag(update.get("expectNoChanges"), "expectNoChanges")
	e.copyFlag(update.get("continueOnError"), "continueOnError")
	e.copyNumber(update.get("parallel"), "parallel")
	e.copyNumber(spec.get("workspaceTemplate", "spec", "pulumiLogLevel"), "verbosity")
}

// The operator's fixed numbers.
const (
	leastResyncSeconds = 60
	operatorRetries    = 2
)

func (e *entry) operatorTiming() {
	spec := e.spec
	operation := "up"
	if spec.get("preview").isTrue() {
		e.settings["mode"] = text("preview")
		operation = "preview"
	}
	if policy := spec.get("workspaceReclaimPolicy"); policy.text() == "Retain" {
		e.settings["keepWarm"] = text("10m")
		policy.note("carried as keepWarm: 10m, since a waiting task is paid for; it can be up to 4h")
	}
	period := spec.get("resyncFrequencySeconds")
	if rerun := spec.get("continueResyncOnCommitMatch"); rerun.isTrue() {
		seconds := max(period.number(), leastResyncSeconds)
		e.schedule(rerun, fmt.Sprintf("@every %ds", seconds), operation)
		if seconds < 10*leastResyncSeconds {
			rerun.note("carried as a run every %d seconds, each a task of its own; consider a longer schedule, or drift", seconds)
		}
	} else if period.number() != 0 {
		period.note("not carried: %s", polling)
	}
	if longest := spec.get("retryMaxBackoffDurationSeconds").number(); longest > 0 {
		e.settings["retries"] = number(operatorRetries)
		// The pause doubles once, so the first may be half of the longest.
		if first := time.Duration(max(longest/2, 1)) * time.Second; first < config.DefaultBackoff {
			e.settings["retryBackoff"] = text(first.String())
		}
	}
}

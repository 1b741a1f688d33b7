package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func entryWith(t *testing.T, settings string) Stack {
	t.Helper()
	return parse(t, "stacks: [{"+settings+"}]")[0]
}

func TestEachSettingSaysWhatItsEffectsAre(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range settings {
		assert.False(t, seen[s.Key], "%s is declared twice", s.Key)
		assert.NotZero(t, s.inPull, "say what a pull request does with %s", s.Key)
		assert.NotZero(t, s.from, "say where a run of deployed code takes %s from", s.Key)
		seen[s.Key] = true
	}
}

// singleFields returns, by the path of each field of Stack, a stack that has only that one set.
func singleFields() map[string]Stack {
	all := map[string]Stack{}
	var visit func(path string, index []int, of reflect.Type)
	visit = func(path string, index []int, of reflect.Type) {
		if of.Kind() == reflect.Struct {
			for i := range of.NumField() {
				if f := of.Field(i); f.IsExported() && !strings.HasSuffix(f.Name, "Line") {
					visit(path+"."+f.Name, append(slices.Clone(index), i), f.Type)
				}
			}
			return
		}
		var s Stack
		switch v := reflect.ValueOf(&s).Elem().FieldByIndex(index); of.Kind() {
		case reflect.String:
			v.SetString("x")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Pointer:
			v.Set(reflect.New(of.Elem()))
		case reflect.Slice:
			v.Set(reflect.MakeSlice(of, 1, 1))
		case reflect.Map:
			v.Set(reflect.MakeMap(of))
			v.SetMapIndex(reflect.Zero(of.Key()), reflect.Zero(of.Elem()))
		default:
			v.SetInt(3)
		}
		all[path] = s
	}
	visit("Stack", nil, reflect.TypeFor[Stack]())
	return all
}

func TestEveryFieldOfAStackBelongsToOneSetting(t *testing.T) {
	for path, s := range singleFields() {
		changes := s.Changes(Stack{})
		if assert.Len(t, changes, 1, "declare %s in the table of settings", path) && changes[0].Key != stackName.Key {
			var copied Stack
			settings[slices.IndexFunc(settings, func(s Setting) bool { return s.Key == changes[0].Key })].Value.take(&copied, &s)
			assert.Equal(t, s, copied, path)
		}
	}
}

func TestEachSettingThatNamesASecretListsIt(t *testing.T) {
	for _, setting := range settings {
		for _, value := range []string{"{A: {secret: s}}", "{A: [{secret: s}]}"} {
			stacks, err := ParseStacks("", fmt.Appendf(nil, "stacks: [{%s: %s}]", setting.Key, value))
			if err == nil {
				assert.Equal(t, []string{"s"}, stacks[0].Secrets(), "%s: %s", setting.Key, value)
			}
		}
	}
	all := entryWith(t, "passphrase: {secret: a}, env: {B: {secretFile: b}}, installEnv: {C: {secret: c}}, files: {d: {secret: d}}, config: {e: [{secret: e}]}")
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, all.Secrets())
}

func TestDeployedCodeRunsTheWayThatIsSetToday(t *testing.T) {
	const what = "dir: old, tag: v1, watch: [lib], profile: p, config: {a: 1}, env: {A: 1}, pulumiVersion: 3.200.0, targets: ['**::a'], "
	const how = "timeout: 3h, parallel: 2, retries: 1, runProgram: true, verbosity: 3, cache: false, create: false, approval: always"
	deployed := entryWith(t, what+"timeout: 1m, refresh: true, create: true, sparse: true")
	require.Equal(t, entryWith(t, what+how), deployed.WithCurrent(entryWith(t, "dir: new, config: {a: 2}, replace: ['**::b'], "+how)))

	sparse := entryWith(t, "sparse: true")
	require.True(t, sparse.WithCurrent(sparse).Speed.Sparse)
	require.False(t, entryWith(t, "").WithCurrent(sparse).Speed.Sparse)
}

func TestARequestsRunsNeitherWaitNorStartOthers(t *testing.T) {
	const inField = "timeout: 2h, policy: {neverDelete: a}, review: true, reviewTtl: 1d"
	s := entryWith(t, inField+`, approval: always, approveEmpty: false, approvers: [a], approvalExpiry: 1d, plan: compare, ttl: 1h, onRemove: destroy,
 dependsOn: a, promoteFrom: b, drift: {schedule: '@daily'}, schedules: {schedule: '@daily', operation: up}, windows: {schedule: '@daily', duration: 1h}`).ForPull()
	s.DependsOnLine, s.PromoteFromLine = 0, 0
	require.Equal(t, entryWith(t, inField), s)
}

func TestChangesAreNamedWithTheHarmThatTheyCanDo(t *testing.T) {
	const nightly, window = "schedules: {schedule: '@daily', operation: destroy}", "windows: {schedule: '@daily', duration: 1h}"
	for _, c := range []struct{ before, after, want string }{
		{"", "timeout: 60m, watch: [], approval: never, approvalExpiry: 7d, approvers: [], policy: {packs: []}, env: {}", ""},
		{"", "ttl: 1h", "ttl (from unset to 1h) DESTROYS The stack is destroyed once it has gone 1h without a deploy."},
		{"ttl: 2d", "ttl: 1d", "ttl (from 2d to 1d) DESTROYS The stack is destroyed once it has gone 1d without a deploy."},
		{"ttl: 1d", "ttl: 2d", "ttl (from 1d to 2d)"},
		{"ttl: 1d", "", "ttl (from 1d to unset)"},
		{"", nightly, `schedules DESTROYS The stack is destroyed on the schedule "@daily" in UTC.`},
		{nightly, "", "schedules"},
		{"", "onRemove: destroy", "onRemove (from keep to destroy) DESTROYS The stack is destroyed if its entry is removed later."},
		{"", "replace: '**::db'", `replace (from unset to ["**::db"]) DESTROYS Each deploy replaces **::db. No preview of this pull request shows that.`},
		{"mode: preview", "mode: preview, ttl: 1h", "ttl (from unset to 1h)"},
		{"mode: preview, ttl: 1h", "ttl: 1h", "mode (from preview to deploy) WEAKENS The stack is deployed, where so far it was only previewed.; " +
			"ttl DESTROYS The stack is destroyed once it has gone 1h without a deploy."},
		{"approval: destructive", "approval: always", "approval (from destructive to always)"},
		{"approval: always", "approval: destructive", "approval (from always to destructive) WEAKENS Only plans that delete or replace wait for approval."},
		{"approvers: {users: [a, b], count: 2, notAuthor: true}", "approvers: [a, c]",
			"approvers WEAKENS More people can approve: c. A plan no longer needs 2 approvals, but only 1. Authors can approve their own changes."},
		{"policy: {neverDelete: [a, b]}", "policy: {neverDelete: [b]}", "policy WEAKENS neverDelete no longer lists a."},
		{"stack: prod, branch: a", "stack: acme/prod, tag: v*", "stack (from prod to acme/prod); branch (from a to unset); tag (from unset to v*)"},
		{"config: {a: 1, b: 1}, env: {A: x}", "config: {a: hunter2, c: ''}, env: {A: hunter2}, passphrase: {secret: p}, hooks: {afterApply: echo hunter2}",
			"passphrase; config (a, b, c); env (A); hooks (afterApply)"},
	} {
		var said []string
		for _, change := range entryWith(t, c.after).Changes(entryWith(t, c.before)) {
			text := strings.TrimSuffix(fmt.Sprintf("%s (%s)", change.Key, change.Detail), " ()")
			if change.Risk.Warning != "" {
				text += map[bool]string{true: " DESTROYS ", false: " WEAKENS "}[change.Risk.Destroys] + change.Risk.Warning
			}
			said = append(said, text)
		}
		assert.Equal(t, c.want, strings.Join(said, "; "), "from {%s} to {%s}", c.before, c.after)
	}

	// Each of these is a guard: taking it away earns a warning, and adding it earns none.
	for strict, lax := range map[string]string{
		"approval: destructive": "", "approveEmpty: false": "", "approvers: [a]": "", "approvalExpiry: 1h": "", "plan: saved": "plan: compare",
		"policy: {packs: [p]}": "", "policy: {neverDelete: a}": "", window: "", "drift: {schedule: '@daily'}": "", "dependsOn: a": "", "promoteFrom: a": "",
		"drift: {schedule: '@hourly'}": "drift: {schedule: '@hourly', ignore: tags}", "schedules: {schedule: '@daily', operation: drift}": "",
		"expectNoChanges: true": "", "create: false": "", "mode: preview": "", "targets: '**::a'": "", "hooks: {beforeApply: check}": "",
		"review: false": "review: true", "install: frozen": "install: unlocked", "": "create: true",
	} {
		guarded, open := entryWith(t, strict), entryWith(t, lax)
		assert.NotEmpty(t, open.Changes(guarded)[0].Risk.Warning, strict)
		assert.Zero(t, guarded.Changes(open)[0].Risk, strict)
	}
}

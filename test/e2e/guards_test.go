package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// resources writes app's program. Each is a name, a space, and what follows its properties.
func resources(repo *harness.Repo, all ...string) {
	text := "name: app\nruntime: yaml\nresources:\n"
	for _, resource := range all {
		name, rest, _ := strings.Cut(resource, " ")
		text += fmt.Sprintf("  %s: {type: testcloud:File, properties: {name: %s}, %s}\n", name, strings.TrimSuffix(name, "-renamed"), rest)
	}
	repo.Write("app/Pulumi.yaml", text)
}

func TestRulesJudgeRealNames(t *testing.T) {
	l, repo := project(t, `env: {A: {secret: name}, B: {secret: property}}, policy: {neverDelete: ['*::ledger-db']}, `+
		`drift: {schedule: '@yearly', ignore: [ledger-db.content]}, hooks: {afterPlan: '! grep -q ledger-cache $STACKRUN_DIFF'}`)
	l.SetSecret("name", "ledger")
	l.SetSecret("property", "content")
	resources(repo, "ledger-db", "other")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	resources(repo, "other")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "neverDelete (mandatory) on [secret]-db: it would be deleted")
	require.Len(t, l.Cloud.Paths("ledger-db"), 1)
	resources(repo, "ledger-db", "ledger-cache", "other")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "the afterPlan hook failed")

	l.Cloud.Edit("ledger-db", "by hand")
	l.Stackrun("run", app, "drift", "--wait")
	require.Equal(t, "no resource changes", l.Runs()[0].Changes.String())
	for _, run := range l.Runs() {
		require.NotContains(t, l.Stackrun("show", run.ID, "--json")+l.Stackrun("logs", run.ID), "ledger")
	}
}

func TestPlansShowWhatOptionsDoAndHowTheyChange(t *testing.T) {
	l, repo := project(t, "approval: destructive")
	resources(repo, "kept options: {retainOnDelete: true}", "owner", "owned options: {deletedWith: '${owner}'}", "first options: {deleteBeforeReplace: true}",
		"guarded options: {protect: true}", "tuned", "before")
	repo.Ship()
	require.Contains(t, l.Stackrun("show", l.Ended(app, lifecycle.Succeeded).ID), "~ option protect: false => true")
	others := []string{"guarded", "tuned options: {ignoreChanges: [content]}", "before-renamed options: {aliases: ['" + urn("before") + "']}"}

	resources(repo, append(others, "kept options: {retainOnDelete: true}", "owner", "owned options: {deletedWith: '${owner}'}", "first options: {deleteBeforeReplace: true}")...)
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, run.Waiting, "it takes protect or retainOnDelete off 1 resource")
	const options = `(?s)~ options before-renamed .*~ option alias: ".*::before" => ".*::before-renamed".*~ options guarded .*~ option protect: true => false.*~ options tuned .*\+ option ignoreChanges: \["content"\]`
	require.Regexp(t, options, l.Stackrun("show", run.ID))
	l.Stackrun("run", app, "preview", "--target", urn("owner"), "--expect-no-changes", "--wait")
	l.Stackrun("approve", run.ID)
	l.Wait()
	require.Equal(t, change.Counts{Same: 8, Options: 3}, l.Show(run.ID).Changes)
	require.Regexp(t, options, l.Stackrun("show", run.ID))

	resources(repo, others...)
	repo.Write("app/Pulumi.yaml", repo.Read("app/Pulumi.yaml")+"  first: {type: testcloud:File, properties: {name: second}, options: {deleteBeforeReplace: true}}\n")
	repo.Ship()
	run = l.Ended(app, lifecycle.AwaitingApproval)
	require.Equal(t, "3 delete (1 retained), 1 replace", run.Changes.String())
	require.Regexp(t, `(?s)- delete kept \S+: it leaves the state and stays in the cloud.*- delete owned \S+: it goes with owner \(deletedWith\).*- delete owner \S+\n`+
		`.*replace first \S+: the old one is deleted before the new one is created`, l.Stackrun("show", run.ID))
}

func TestAPlanThatNobodyApprovedBindsOnlyItsSteps(t *testing.T) {
	// The hook stands for a program that differs between its preview and its up.
	l, repo := project(t, "approval: destructive, hooks: {beforeApply: cp -r late/. .}", "name: a, content: {fn::readFile: moving}", "name: b")
	repo.Write("app/moving", "planned")
	repo.Write("app/late/moving", "applied")
	repo.Write("app/late/Pulumi.yaml", harness.Program("app", "name: a, content: {fn::readFile: moving}", "name: b", `name: c, content: "${file0.content}"`))
	repo.Ship()
	require.Equal(t, 1, strings.Count(lastLog(l, app), "planned and judged again"))
	require.Equal(t, change.Counts{Create: 4, Root: change.Create}, l.Runs()[0].Changes)
	require.Equal(t, []string{"applied"}, l.Cloud.Contents("c"))

	program(repo, "name: a, content: last", "name: b", "name: c, content: applied")
	repo.Write("app/late/Pulumi.yaml", harness.Program("app", "name: a, content: last", "name: b"))
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.AwaitingApproval).Waiting, "it deletes or replaces 1 resource")
	require.Len(t, l.Cloud.Paths("c"), 1)
}

func TestAConfigKeyCanBeAPath(t *testing.T) {
	l, repo := project(t, `create: true, config: {worker.release: 42, "worker.ports[1]": 443, worker.ratio: 0.5, worker.key: {secret: key}, sizes.large: {cpu: 4}, `+
		`web: {image: v0, password: {secret: key}}, web.image: v1, text.a: 2, "list[10]": b, "list[9]": a, example.com: literal, plain.sub: literal, "aws:defaultTags.tags.team": core, 'lib:["a.b"]': literal}, `+
		`hooks: {afterApply: ['pulumi config --json --show-secrets > $TESTCLOUD_DIR/config', 'pulumi stack output content > $TESTCLOUD_DIR/output']}`, "name: a, content: one")
	l.SetSecret("key", "nested-secret")
	repo.Write("app/Pulumi.yaml", repo.Read("app/Pulumi.yaml")+"config: {sizes: {value: {small: 1}}}\n")
	repo.Write("app/Pulumi.dev.yaml", "config:\n  app:worker: {release: '41', zone: north, ports: [80, 8080], ratio: 1}\n  example.com: committed\n  plain: text\n  text: '{\"a\": 1, \"b\": 1}'\n  list: [0, 1, 2, 3, 4, 5, 6, 7, 8]\n")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	seen := harness.Decode[map[string]struct{ Value string }](t, l.Cloud.Read("config"))
	require.JSONEq(t, `{"release": "42", "zone": "north", "ports": [80, 443], "ratio": 0.5, "key": "nested-secret"}`, seen["app:worker"].Value)
	require.JSONEq(t, `{"image": "v1", "password": "nested-secret"}`, seen["app:web"].Value)
	require.JSONEq(t, `{"small": 1, "large": {"cpu": 4}}`, seen["app:sizes"].Value)
	require.JSONEq(t, `{"a": 2, "b": 1}`, seen["app:text"].Value)
	require.JSONEq(t, `[0, 1, 2, 3, 4, 5, 6, 7, 8, "a", "b"]`, seen["app:list"].Value)
	require.JSONEq(t, `{"tags": {"team": "core"}}`, seen["aws:defaultTags"].Value)
	for key, value := range map[string]string{
		"app:worker.release": "42", "app:sizes.large": `{"cpu":4}`, "app:example.com": "literal", "app:example": "", "app:plain": "text", "app:plain.sub": "literal", "lib:a.b": "literal", "aws:defaultTags.tags.team": "",
	} {
		require.Equal(t, value, seen[key].Value, key)
	}

	// Creating a stack selects it, so only a later run shows that hooks have it selected.
	l.Cloud.Remove("output")
	require.NoError(t, os.RemoveAll(filepath.Join(l.Data, "pulumi", "workspaces")))
	l.Stackrun("run", app, "up", "--wait")
	require.Equal(t, "one\n", l.Cloud.Read("output"))
}

func TestNoFalseAlarms(t *testing.T) {
	l, repo := project(t, "hooks: {beforePlan: 'while [ -e $TESTCLOUD_DIR/hold ] && ! grep -q two Pulumi.yaml; do echo held > $TESTCLOUD_DIR/.journal; sleep 0.05; done'}")
	write := func(properties string) {
		repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '${pulumi.cwd}/bundle'", "name: b, "+properties)+"  huge: {fn::readFile: huge}\n")
		repo.Ship()
	}
	repo.Write("app/huge", "")
	write("content: one")
	l.Ended(app, lifecycle.Succeeded)
	l.Stackrun("run", app, "preview", "--expect-no-changes", "--wait")

	// A deploy does not wait for the preview that has the stack's folder.
	l.Cloud.Release("hold")
	l.Stackrun("run", app, "preview")
	l.Cloud.Await("held")
	preview := l.Runs()[0].ID
	repo.Write("app/huge", strings.Repeat("x", 4_500_000))
	write("content: two")
	harness.Eventually(t, "the deploy has ended", func() bool { return l.Runs()[0].State == lifecycle.Succeeded })
	require.Regexp(t, `"content": ".*/app/bundle",\s+"huge": "\[too large: 4500002 bytes\]"`, l.Stackrun("outputs", app))
	l.Stackrun("cancel", preview)
	l.Cloud.Remove("hold")

	repo.Write("app/huge", "")
	write(`content: two, fail: 'booting the builder: rpc error: code = Unavailable desc = error reading from server: EOF'`)
	require.NotContains(t, l.Ended(app, lifecycle.Failed).Error, "a provider died")
}

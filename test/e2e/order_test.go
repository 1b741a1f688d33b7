package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// since returns a function that waits, and then lists the stacks of the runs since its last call, oldest first.
func since(l *harness.Local) func() []string {
	seen := 0
	return func() (stacks []string) {
		l.Wait()
		runs := l.Runs()
		for _, run := range slices.Backward(runs[:len(runs)-seen]) {
			stacks = append(stacks, strings.TrimSuffix(run.Stack, "/dev"))
		}
		seen = len(runs)
		return stacks
	}
}

func TestADiamondAcrossTwoRepositories(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo, other, ran := l.Repo("infra"), l.Repo("shop"), since(l)
	other.Write("stackrun.yaml", l.Cloud.Settings("dependsOn: [left/dev, right/dev]"))
	other.Write("Pulumi.yaml", refers("tip", "left", "right"))
	other.Commit()
	require.Contains(t, other.Push(), "stackrun.yaml:5: dependsOn names left/dev, which does not exist")

	settings := func(base string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: left, dependsOn: [base]", "dir: right, dependsOn: [base/dev]", "dir: base, "+base))
	}
	base := func(resources ...string) { repo.Write("base/Pulumi.yaml", harness.Program("base", resources...)) }
	settings("")
	base("name: base, content: x")
	for _, side := range []string{"left", "right"} {
		repo.Write(side+"/Pulumi.yaml", strings.Replace(refers(side, "base"), "{name: "+side, "{waitFor: go, name: "+side, 1))
	}
	repo.Ship()
	other.Ship()
	l.Cloud.Await("begin create left")
	l.Cloud.Await("begin create right")
	l.Cloud.Release("go")
	require.ElementsMatch(t, []string{"base", "left", "right", "tip"}, ran())
	require.Equal(t, []string{"xx"}, l.Cloud.Contents("tip"))

	base("name: base, fail: no quota")
	repo.Ship()
	l.Ended("base/dev", lifecycle.Failed)
	other.Write("notes.txt", "a change")
	commit := other.Ship()
	require.Equal(t, []string{"base", "tip"}, ran())
	status := l.Statuses("local/shop", commit)["stackrun/tip/dev"]
	require.Equal(t, lifecycle.StatusFailure, status.State)
	require.Regexp(t, "^Held: it depends on (left|right)/dev, which is held by the failure of base/dev", status.Description)

	base("name: base, content: y")
	repo.Ship()
	require.ElementsMatch(t, []string{"base", "left", "right"}, ran(), "the tip's waiting run is the only one that it needs")
	require.Equal(t, []string{"yy"}, l.Cloud.Contents("tip"))
	require.Equal(t, 1, strings.Count(l.Cloud.Journal(), "begin update tip"))

	base("name: base, content: y", "name: more")
	repo.Ship()
	require.Equal(t, []string{"base"}, ran(), "its outputs are the same")

	settings("dependsOn: [tip/dev]")
	repo.Commit()
	require.Contains(t, repo.Push(), "stackrun.yaml:7: these stacks would wait for each other: base/dev -> tip/dev -> left/dev -> base/dev")
}

func TestSecretOutputsAndReferences(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo, ran := l.Repo("infra"), since(l)
	settings := func(user string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: base, config: {word: {secret: word}}", "dir: user, "+user))
	}
	l.SetSecret("word", "first-word")
	l.SetSecret("own", "another-passphrase")
	settings("dependsOn: base, env: {PULUMI_CONFIG_PASSPHRASE: {secret: own}}")
	repo.Write("base/Pulumi.yaml", "name: base\nruntime: yaml\nconfig: {word: {type: string, secret: true}}\noutputs: {content: plain, word: '${word}'}\n")
	repo.Write("user/Pulumi.yaml", refers("user", "base"))
	repo.Ship()
	require.ElementsMatch(t, []string{"base", "user"}, ran())
	require.Equal(t, []string{"plain"}, l.Cloud.Contents("user"), "a plain output needs no key")

	set := func(value string, flags ...string) string {
		cli := l.CLI
		cli.Stdin = value
		return cli.Stackrun(append([]string{"secret", "set", "word"}, flags...)...)
	}
	require.NotContains(t, set("first-word"), "base/dev")
	require.Regexp(t, "another value.*\n  base/dev\n$", set("second-word"))
	set("second-word", "--redeploy")
	require.Equal(t, []string{"base", "user"}, ran(), "a secret output counts like any other")
	runs := l.Runs("base/dev")
	require.NotEqual(t, l.Show(runs[0].ID).Secrets["word"], l.Show(runs[1].ID).Secrets["word"])
	l.Stackrun("run", "base/dev", "up")
	require.Equal(t, []string{"base"}, ran(), "encrypting the same value again does not")

	settings("env: {PULUMI_CONFIG_PASSPHRASE: {secret: own}}")
	repo.Ship()
	require.Contains(t, l.Stackrun("explain", "user/dev"), "add `dependsOn: [base/dev]`")

	// The second program does not spell the output's name.
	for output, why := range map[string]string{`${base.outputs["word"]}`: "the program names word", `${base.outputs["\u0077ord"]}`: "file takes a secret from that reference"} {
		repo.Write("user/Pulumi.yaml", strings.Replace(refers("user", "base"), `'${base.outputs["content"]}'`, `"`+strings.ReplaceAll(output, `"`, `\"`)+`"`, 1))
		repo.Ship()
		require.Contains(t, l.Ended("user/dev", lifecycle.Failed).Error, "the secret outputs of organization/base/dev could not be decrypted, and "+why)
		require.Equal(t, []string{"plain"}, l.Cloud.Contents("user"))
	}
}

func TestProdIsHeldWhileStagingIsRed(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, stacks: [staging, prod]")+"presets: {prod: {promoteFrom: staging}}\n")
	write := func(more string) {
		repo.Write("app/Pulumi.yaml", harness.Program("app", "name: '${pulumi.stack}', content: '${word}'"+more)+"config: {word: {type: string, default: none}}\n")
	}
	write(", fail: broken")
	repo.Ship()
	l.Ended("app/staging", lifecycle.Failed)
	repo.Write("app/Pulumi.prod.yaml", "config: {app:word: one}")
	repo.Ship()
	require.Contains(t, l.Ended("app/prod", lifecycle.Queued).Waiting, "has not succeeded on app/staging, whose run")
	require.Len(t, l.Runs("app/staging"), 1)

	write("")
	repo.Ship()
	l.Ended("app/prod", lifecycle.Succeeded)
	require.Equal(t, "begin create staging\nend create staging\nbegin create prod\nend create prod\n", l.Cloud.Journal())
	repo.Write("app/Pulumi.prod.yaml", "config: {app:word: two}")
	repo.Ship()
	l.Ended("app/prod", lifecycle.Succeeded)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("prod"))
	require.Len(t, l.Runs("app/staging"), 2)
}

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/registry"
)

func TestHooksFilesAndSecretsForTheInstallStep(t *testing.T) {
	requireProc(t)
	l, repo := project(t, "", "name: env, content: "+environ, "name: file, content: {fn::readFile: keys/key.json}")
	var hooks []string
	for _, stage := range strings.Fields("beforeInstall afterInstall beforePlan afterPlan beforeApply afterApply beforeDestroy afterDestroy") {
		hooks = append(hooks, fmt.Sprintf(`%s: ['echo %[1]s $NPM_TOKEN >> $TESTCLOUD_DIR/.journal']`, stage))
	}
	hooks[1] = strings.TrimSuffix(hooks[1], "]") + `, 'echo "BUILT=a b" >> $STACKRUN_ENV; echo MINTED=$(echo minted-)value >> $STACKRUN_SECRET_ENV', 'echo $MINTED; cat $KEY']`
	hooks[3] = strings.TrimSuffix(hooks[3], "]") + `, '! grep -q forbidden $STACKRUN_DIFF']`
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, plan: compare, parallel: 1, tags: {team: core}, installEnv: {NPM_TOKEN: {secret: npm}}, "+
		"env: {KEY: {secretFile: key}}, files: {keys/key.json: {secret: key}}, hooks: {"+strings.Join(hooks, ", ")+"}"))
	l.SetSecret("npm", "npm-token")
	l.SetSecret("key", "key-content")
	repo.Ship()
	run := l.Ended(app, lifecycle.Succeeded)
	require.Regexp(t, `^beforeInstall npm-token\nafterInstall npm-token\nbeforePlan\nafterPlan\nbeforeApply\n(.* create .*\n){4}afterApply\n$`, l.Cloud.Journal())
	env := strings.Split(l.Cloud.Contents("env")[0], "\x00")
	require.Subset(t, env, []string{"BUILT=a b", "MINTED=minted-value"})
	require.False(t, slices.ContainsFunc(env, func(v string) bool { return strings.Contains(v, "npm-token") }))
	require.Equal(t, []string{"key-content"}, l.Cloud.Contents("file"))
	require.Contains(t, l.Stackrun("logs", run.ID), "\n[secret]\n[secret]")
	require.NotContains(t, l.Stackrun("show", run.ID), "minted-value")
	require.Equal(t, "core\n", l.Stackrun("pulumi", app, "--", "stack", "tag", "get", "team"))

	program(repo, "name: env, content: forbidden")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "the afterPlan hook failed: exit status 1")
	require.Len(t, l.Cloud.Contents("file"), 1)
	l.Stackrun("run", app, "destroy", "--yes", "--wait")
	require.Regexp(t, `beforeDestroy\n(.* delete .*\n){4}afterDestroy\n$`, l.Cloud.Journal())
}

func TestAHookIsCancelledAndWhatItLeavesRunningLasts(t *testing.T) {
	// The first hook's process prints only once the second has begun, and the second ends only by the cancel.
	l, repo := project(t, `hooks: {beforeApply: [
		'cd $TESTCLOUD_DIR; (until [ -e .second ]; do sleep 0.05; done; echo still here; echo alive >> .journal) &',
		'touch $TESTCLOUD_DIR/.second; exec sleep 600']}`, "name: a")
	repo.Ship()
	l.Cloud.Await("alive")
	l.Stackrun("cancel", l.Runs()[0].ID)
	require.Contains(t, l.Stackrun("logs", l.Ended(app, lifecycle.Cancelled).ID), "still here\n")
	require.Len(t, l.Runs(), 1)
}

func TestAStackThatIsOnlyPreviewed(t *testing.T) {
	l, repo := project(t, "mode: preview", "name: a")
	commit := repo.Ship()
	require.Equal(t, lifecycle.Preview, l.Ended(app, lifecycle.Succeeded).Operation)
	require.Equal(t, "Previewed, not deployed: 1 create", l.Statuses("local/infra", commit)["stackrun/app/dev"].Description)
	require.Contains(t, l.Try("stackrun", "run", app, "up", "--emergency", "--reason", "x").Stderr, "is never written")
	require.Empty(t, l.Cloud.Journal())
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	repo.Ship()
	require.Equal(t, lifecycle.Up, l.Ended(app, lifecycle.Succeeded).Operation)
}

func TestCommonFailuresCarryTheirRemedy(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	cases := map[string][3]string{
		"bucket":    {"backend: '" + strings.Replace(l.Info.PulumiEnv["PULUMI_BACKEND_URL"], "s3://state", "s3://typo", 1) + "'", "runtime: yaml", "Check the bucket's name"},
		"config":    {"", "runtime: yaml\nconfig: {size: {type: string}}", "Set it under `config` in stackrun.yaml"},
		"reference": {"", strings.SplitN(refers("x", "nowhere"), "\n", 2)[1], "list that stack under `dependsOn`"},
		"runtime":   {"env: {PATH: '" + filepath.Dir(harness.Binary("stackrun")) + "'}", "runtime: dotnet", "an image that has it, such as pulumi/pulumi-dotnet:3."},
	}
	var entries []string
	for name, c := range cases {
		entries = append(entries, "dir: "+name+", "+c[0])
		repo.Write(name+"/Pulumi.yaml", "name: "+name+"\n"+c[1])
	}
	repo.Write("stackrun.yaml", l.Cloud.Settings(entries...))
	repo.Ship()
	for name, c := range cases {
		require.Contains(t, l.Ended(name+"/dev", lifecycle.Failed).Error, c[2])
	}
}

func TestAStateIsMigratedFromAFileBackend(t *testing.T) {
	l, repo := project(t, "", "name: a, content: '${password}'")
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '${password}'")+"config: {password: {type: string, secret: true}}\n")
	old, stock := "file://"+t.TempDir(), pulumi(l, repo)
	stock.Env = append(stock.Env, "PULUMI_BACKEND_URL="+old, "PULUMI_CONFIG_PASSPHRASE=their-own")
	stock.Run("pulumi", "stack", "init", "dev")
	stock.Run("pulumi", "config", "set", "--secret", "password", "first-password")
	stock.Run("pulumi", "up", "--yes", "--skip-preview")
	l.SetSecret("theirs", "their-own")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, passphrase: {secret: theirs}"))
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "says that it exists somewhere")

	inRepo := l.CLI
	inRepo.Dir = repo.Dir
	inRepo.Stackrun("pulumi", app, "--", "stack", "migrate", old, "dev", "--yes")
	repo.Ship()
	require.Equal(t, "no resource changes", l.Ended(app, lifecycle.Succeeded).Changes.String())

	// While Pulumi waits for the value, the slot is held.
	session := exec.Command("stackrun", "pulumi", app, "--", "config", "set", "--secret", "password")
	session.Dir, session.Env = repo.Dir, l.Env
	value, err := session.StdinPipe()
	require.NoError(t, err)
	process := harness.Start(t, session)
	process.Await("the session has the slot", func() bool { return l.Runs()[0].State == lifecycle.Running })
	require.Equal(t, "admin ran `pulumi config set ...`", l.Runs()[0].Reason)
	l.Stackrun("run", app, "preview")
	require.Contains(t, l.Runs()[0].Waiting, "is using the stack")
	_, _ = fmt.Fprint(value, "second-password")
	require.NoError(t, value.Close())
	require.Zero(t, process.Wait())
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"second-password"}, l.Cloud.Contents("a"))

	require.Equal(t, 2, l.Try("stackrun", "pulumi", app, "--", "up", "--yes").Code, "outside the repository there is no program")
	other := l.Repo("other")
	other.Write("app/Pulumi.yaml", harness.Program("other", "name: b"))
	inRepo.Dir = other.Dir
	require.Contains(t, inRepo.Try("stackrun", "pulumi", app, "--", "destroy", "--yes").Stderr, `is "other", not app`)
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "give the stack `passphrase: {secret: NAME}`")
}

func TestAnEstateIsConnectedWithoutAChange(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("estate")
	status, _ := harness.Request(t, http.MethodPut, l.S3()+"/theirs", nil)
	require.Equal(t, http.StatusOK, status)
	backend := strings.Replace(l.Info.PulumiEnv["PULUMI_BACKEND_URL"], "s3://state", "s3://theirs", 1)
	write := func(project, content string) {
		repo.Write(project+"/Pulumi.yaml", harness.Program(project, "name: '"+project+"-${pulumi.stack}', content: "+content))
	}
	for project := range strings.FieldsSeq("net db app web mail") {
		write(project, "one")
		stock := l.Pulumi(filepath.Join(repo.Dir, project))
		stock.Env = append(stock.Env, "PULUMI_BACKEND_URL="+backend, "PULUMI_CONFIG_PASSPHRASE=their-own")
		for stack := range strings.FieldsSeq("dev qa staging prod") {
			stock.Run("pulumi", "stack", "init", stack)
			stock.Run("pulumi", "up", "--yes", "--skip-preview")
		}
	}
	// The code of one stack is ahead of what is deployed.
	repo.Write("db/Pulumi.yaml", harness.Program("db", "name: 'db-${pulumi.stack}', content: '${word}'")+"config: {word: {type: string, default: one}}\n")
	repo.Run("sh", "-c", "echo 'config: {db:word: two}' >> db/Pulumi.prod.yaml")
	journal := l.Cloud.Journal()

	l.SetSecret("theirs", "their-own")
	repo.Run("stackrun", "init", "--backend", backend, "--passphrase", "theirs")
	repo.Ship()
	require.Contains(t, l.Ended("db/prod", lifecycle.AwaitingApproval).Waiting, "was deployed by something else")
	runs := l.Runs()
	require.Len(t, runs, 20)
	for _, run := range runs {
		if run.Stack != "db/prod" {
			require.Equal(t, []any{lifecycle.Succeeded, "no resource changes"}, []any{run.State, run.Changes.String()}, run.Error)
		}
	}
	require.Equal(t, journal, l.Cloud.Journal())
}

func TestAWorkspacesLibraryRunsExactlyItsUsers(t *testing.T) {
	harness.Tool(t, "npm")
	t.Parallel()
	l := harness.StartLocal(t, registry.Hosts(t))
	repo, ran := l.Repo("infra"), since(l)
	// Each library's build copies the file that the one before it has built.
	member := func(dir, needs, build string) {
		dependencies := ""
		if needs != "" {
			dependencies = `"` + needs + `": "*"`
		}
		repo.Write(dir+"/package.json", fmt.Sprintf(`{"name": %q, "main": "built", "scripts": {"build": %q}, "dependencies": {%s}}`, filepath.Base(dir), build, dependencies))
	}
	stack := func(name, library string) {
		member("stacks/"+name, library, "cp ../../libs/"+library+"/built .")
		repo.Write("stacks/"+name+"/Pulumi.yaml", registry.Program("nodejs", name, "name: "+name+", content: {fn::readFile: built}"))
	}
	repo.Write("package.json", `{"name": "root", "workspaces": ["libs/*", "stacks/*"]}`)
	repo.Write(".npmrc", "audit=false\nfund=false\nupdate-notifier=false\n")
	member("libs/words", "", "tr a-z A-Z < word.txt > built")
	member("libs/phrases", "words", "cp ../words/built .")
	member("libs/other", "", "printf other > built")
	stack("direct", "words")
	stack("indirect", "phrases")
	stack("apart", "other")
	repo.Write("libs/words/word.txt", "one")
	repo.Run("stackrun", "init")
	addSettings(t, repo, "defaults: {env: {TESTCLOUD_DIR: %q}, sparse: true, keepWarm: 10m}", l.Cloud.Dir)
	repo.Run("npm", "install", "--package-lock-only", "--offline")
	repo.Ship()
	require.Len(t, ran(), 3)
	contents := func() []string {
		return slices.Concat(l.Cloud.Contents("direct"), l.Cloud.Contents("indirect"), l.Cloud.Contents("apart"))
	}
	require.Equal(t, []string{"ONE", "ONE", "other"}, contents(), l.Stackrun("runs"))

	repo.Write("libs/words/word.txt", "two")
	repo.Ship()
	require.ElementsMatch(t, []string{"direct", "indirect"}, ran())
	require.Equal(t, []string{"TWO", "TWO", "other"}, contents())
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for example, host := range map[string]string{"typescript": "language-nodejs", "go": "language-go", "python": "language-python", "kubernetes": ""} {
		t.Run(example, func(t *testing.T) {
			dir := filepath.Join(harness.Root(), "examples", example)
			require.Empty(t, harness.Shell{T: t, Dir: dir}.Run("stackrun", "validate", "stackrun.yaml").Stderr)
			if host == "" {
				t.Skip("it is valid, and test/real/kubernetes deploys it")
			}
			// Dependencies come from the registries and caches that this machine is set up with.
			options := append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "XDG_") }), "--pass-env=npm_config_*,NPM_CONFIG_*,PIP_*,GO*")
			if example == "python" {
				options = append(registry.Start(t).Python(), "--pass-env=PIP_*")
			} else if _, err := exec.LookPath("pulumi-" + host); err != nil {
				t.Skipf("it is valid, and is not deployed, as pulumi-%s is not on PATH", host)
			}
			l := harness.StartLocal(t, options...)
			repo := l.Repo("infra")
			require.NoError(t, os.CopyFS(repo.Dir, os.DirFS(dir)))
			repo.Ship()
			l.Ended("hello-"+example+"/dev", lifecycle.Succeeded)
			require.JSONEq(t, `{"message": "Hello, world"}`, l.Stackrun("outputs", "hello-"+example+"/dev"))
		})
	}
}

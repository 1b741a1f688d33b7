//go:build real

package real

import (
	"flag"
	"net/rpc"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/test/harness"
)

var kills = flag.Int("kills", 4, "how many runs are killed on each backend")

func TestGoogleCloudStorage(t *testing.T) {
	conform(t, startGCS, onEveryBackend, withFiles, suite{"files": aCredentialCanBeAFileInTheProject})
}

func TestAzureBlob(t *testing.T) { conform(t, startAzurite, onEveryBackend, withFiles) }

func TestPostgreSQL(t *testing.T) {
	// Without a credential, the libraries of the others would look for one on the network.
	conform(t, startPostgres, onEveryBackend, withFiles, suite{"withheld": aPullRequestIsToldWhichSecretItLacks})
}

func TestAFakeOfPulumiCloud(t *testing.T) { conform(t, startService, onEveryBackend) }

type suite map[string]func(*testing.T, place)

var (
	onEveryBackend = suite{
		"kills":   func(t *testing.T, p place) { start(t, p).KillAtRandom(0, *kills) },
		"create":  anInterruptedCreateWaitsForAPerson,
		"update":  anInterruptedUpdateIsFinished,
		"unlock":  aPersonsLockStaysUntilTheyReleaseIt,
		"restore": aRestoreCanBeUndone,
		"migrate": aStateMovesHereFromS3,
		"outside": aDeleteAfterAnOutsideChangeWaits,
	}
	withFiles = suite{
		"damage":  aDamagedOrMissingStateIsRestored,
		"preview": aPullRequestWorksOnACopy,
		"runner":  theRunnersProgramIsACourierToo,
	}
)

func conform(t *testing.T, startServer func(*testing.T) server, suites ...suite) {
	newPlace := startServer(t)
	for _, tests := range suites {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, newPlace(t))
			})
		}
	}
}

func urn(resource string) string { return "urn:pulumi:dev::app::testcloud:index:File::" + resource }

// released is what the log says of a lock that is no more.
const released = `(Removed the lock of|Cancelled an update of) .*, whose process has died`

func anInterruptedCreateWaitsForAPerson(t *testing.T, p place) {
	s := start(t, p)
	s.ship("name: a, content: one, waitFor: go")
	s.Cloud.Await("begin create a")
	crashed := harness.Crash(t, s.Local, harness.Everything)
	s.Cloud.Release("go")
	retry := s.Ended(app, lifecycle.Queued)
	require.Contains(t, retry.Waiting, "1 interrupted create")
	require.NotRegexp(t, released, s.Stackrun("logs", crashed.ID))
	require.Regexp(t, released, s.Stackrun("logs", retry.ID))
	require.Zero(t, s.Locks())

	s.Stackrun("recover", app, "--import", urn("file0")+"="+s.ID(s.Cloud.Paths("a")[0]))
	s.Wait()
	require.Equal(t, lifecycle.HealthOK, s.Stacks()[app].State, s.Stackrun("runs"))
	require.Equal(t, []string{"one"}, s.Cloud.Contents("a"))
	s.RequireWhole()
}

func anInterruptedUpdateIsFinished(t *testing.T, p place) {
	s := start(t, p)
	s.settings("dir: app, keepWarm: 10m")
	s.deploy("name: a, content: one", "name: b, content: one")
	// b waits for a, so a's update is in the state by the time that b's begins.
	s.ship("name: a, content: two", "name: b, content: '${file0.content}', waitFor: go")
	s.Cloud.Await("begin update b")
	crashed := s.Runs()[0].ID
	// A warm task is marked with its first run.
	require.NotZero(t, harness.Kill(t, s.Runs()[1].ID, harness.ThePulumi)+harness.Kill(t, crashed, harness.ThePulumi))
	harness.Eventually(t, "the run has crashed", func() bool { return s.Show(crashed).State == lifecycle.Crashed })
	s.Cloud.Release("go")
	retry := s.Ended(app, lifecycle.Succeeded)
	if p.files != nil {
		require.Regexp(t, released, s.Stackrun("logs", crashed), "a runner that lives clears up itself")
	}
	require.Empty(t, retry.Warnings)
	require.Equal(t, 2, retry.Changes.Update, "with what the crashed run changed")
	require.Equal(t, []string{"two"}, s.Cloud.Contents("b"))
	s.RequireWhole()
}

func aPersonsLockStaysUntilTheyReleaseIt(t *testing.T, p place) {
	s := start(t, p)
	s.deploy("name: a, content: one")
	s.Repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: theirs, waitFor: go"))
	theirs := exec.Command("pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
	mark := "THEIRS=" + s.Repo.Dir
	theirs.Dir, theirs.Env = s.Stock.Dir, append(slices.Clip(s.Stock.Env), mark)
	harness.Start(t, theirs)
	s.Cloud.Await("begin update a")
	require.NoError(t, proc.KillAll(t.Context(), mark))
	s.Cloud.Release("go")

	s.ship("name: a, content: two")
	harness.Eventually(t, "explain names the holder", func() bool {
		return regexp.MustCompile("locked by .* since .*`stackrun unlock`").MatchString(s.Stackrun("explain", app))
	})
	require.Contains(t, s.Try("stackrun", "unlock", app).Stderr, "add --yes")
	require.Equal(t, 1, s.Locks())
	s.inRepo().Run("stackrun", "unlock", app, "--yes")
	s.Wait()
	require.Equal(t, []string{"two"}, s.Cloud.Contents("a"), s.Stackrun("runs"))
	s.RequireWhole()
}

func aRestoreCanBeUndone(t *testing.T, p place) {
	s := start(t, p)
	s.deploy("name: a, content: one")
	require.Contains(t, s.Try("stackrun", "restore", app).String(), "a stack's first run saves none")
	second := s.deploy("name: a, content: two", "name: b, content: {fn::secret: hidden}")
	s.deploy("name: a, content: three", "name: b, content: {fn::secret: hidden}")

	require.Regexp(t, `(?s)would orphan 1 resource.*! orphan file1.*add --yes`, s.Try("stackrun", "restore", app, second.ID).Stderr)
	s.requireOutput("three")
	s.Stackrun("restore", app, second.ID, "--yes")
	s.requireOutput("one")
	s.Stackrun("restore", app, "--yes")
	s.requireOutput("three")
	s.RequireWhole()
}

func aStateMovesHereFromS3(t *testing.T, p place) {
	s := start(t, p)
	s.Repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app"))
	s.deploy("name: a, content: one", "name: b, content: {fn::secret: hidden}")
	before := s.Cloud.Journal()

	s.settings("dir: app")
	s.Repo.Ship()
	require.Contains(t, s.Ended(app, lifecycle.Failed).Error, "has no state in")
	s.inRepo().Run("stackrun", "pulumi", app, "--", "stack", "migrate", "--yes", s.Info.PulumiEnv["PULUMI_BACKEND_URL"], "dev")
	s.deploy("name: a, content: one", "name: b, content: {fn::secret: hidden}")
	require.Equal(t, before, s.Cloud.Journal(), "the move changes no resource")
	s.RequireWhole()
}

func aDeleteAfterAnOutsideChangeWaits(t *testing.T, p place) {
	s := start(t, p)
	s.deploy("name: a", "name: b")
	s.deploy("name: a")
	s.Repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a", "name: theirs"))
	s.Stock.Run("pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
	s.ship("name: a, content: two")
	require.Contains(t, s.Ended(app, lifecycle.AwaitingApproval).Waiting, "the state was changed outside stackrun")
	require.Len(t, s.Cloud.Paths("theirs"), 1)
}

func aDamagedOrMissingStateIsRestored(t *testing.T, p place) {
	const file = ".pulumi/stacks/app/dev.json.gz"
	s := start(t, p)
	s.deploy("name: a, content: one")
	s.inRepo().Run("stackrun", "pulumi", app, "--", "state", "unprotect", "--all", "--yes")
	whole, err := p.files.ReadAll(t.Context(), file)
	require.NoError(t, err, "a new state is compressed, and stays so")
	require.NoError(t, p.files.WriteAll(t.Context(), file, whole[:len(whole)/2], nil))

	s.ship("name: a, content: two", "name: b")
	require.Contains(t, s.Ended(app, lifecycle.Failed).Error, "is damaged, and nothing was changed")
	s.Stackrun("restore", app, "--yes")
	s.Stackrun("run", app, "up")
	require.Equal(t, change.Counts{Create: 1, Update: 1, Same: 1}, s.Ended(app, lifecycle.Succeeded).Changes)

	require.NoError(t, p.files.Delete(t.Context(), file))
	s.Stackrun("run", app, "up")
	require.Contains(t, s.Ended(app, lifecycle.Failed).Error, "`stackrun restore app/dev`")
	s.Stackrun("restore", app, "--yes")
	s.requireOutput("two")
	s.RequireWhole()
}

func aPullRequestWorksOnACopy(t *testing.T, p place) {
	s, host := startWithHost(t, p, "credential")
	s.SetSecret("upstream", "real-upstream")
	s.settings("dir: base, config: {key: {secret: upstream}}", "dir: app, dependsOn: [base]")
	s.Repo.Write("base/Pulumi.yaml", "name: base\nruntime: yaml\nconfig: {key: {type: string, secret: true}}\noutputs: {key: '${key}'}\n")
	ship := func(branch, content string) {
		s.Repo.Write("app/Pulumi.yaml", strings.Replace(harness.Program("app", "name: a, content: "+content, `name: b, content: '${base.outputs["key"]}'`),
			"resources:\n", "resources:\n  base: {type: pulumi:pulumi:StackReference, properties: {name: organization/base/dev}}\n", 1))
		s.Repo.Ship()
		host.Pushed(branch)
	}
	ship("main", "one")
	s.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"real-upstream"}, s.Cloud.Contents("b"))
	before := p.keys(t, "")

	s.Repo.Git("switch", "--quiet", "--create", "feature")
	ship("feature", "two")
	number := host.Open("writer", "feature", "main", false)
	s.Wait()
	report := host.Comments(number)[0].Body
	require.Contains(t, report, `~ content: "one" => "two"`)
	require.NotContains(t, report, "file1", "a stand-in is no change")
	require.Contains(t, s.Stackrun("logs", s.Runs()[0].ID), "works on a copy of the state")
	require.Equal(t, before, p.keys(t, ""))
}

func aPullRequestIsToldWhichSecretItLacks(t *testing.T, p place) {
	s, host := startWithHost(t, p, "")
	s.ship("name: a, content: one")
	host.Pushed("main")
	s.Ended(app, lifecycle.Succeeded)
	s.Repo.Git("switch", "--quiet", "--create", "feature")
	s.ship("name: a, content: two")
	host.Open("writer", "feature", "main", false)
	s.Wait()
	require.Regexp(t, `(?s)password authentication failed.*do not get the secret credential\..*previewSecrets of profile default`, s.Runs()[0].Error)
}

func aCredentialCanBeAFileInTheProject(t *testing.T, p place) {
	s := start(t, p)
	s.settings("dir: app, files: {key.json: {secret: credential}}")
	s.Repo.Write("stackrun.yaml", strings.Replace(s.Repo.Read("stackrun.yaml"), "{secretFile: credential}", "key.json", 1))
	s.deploy("name: a")
	s.RequireWhole()
}

// In local mode the CLI is the runner, and on AWS this program is.
func theRunnersProgramIsACourierToo(t *testing.T, p place) {
	require.NoError(t, p.files.WriteAll(t.Context(), "file", []byte("content"), nil))
	cmd := exec.Command(harness.Binary("runner"), backend.CourierArgument, p.url)
	cmd.Env = append(harness.Env(t.TempDir()), p.environ(t)...)
	answers, err := cmd.StdoutPipe()
	require.NoError(t, err)
	errands, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	client := rpc.NewClient(backend.Pipes{Reader: answers, WriteCloser: errands})
	var answer backend.Answer
	require.NoError(t, client.Call("Bucket.Read", backend.Errand{Key: "file"}, &answer))
	require.Equal(t, "content", string(answer.Data))
	for range 2 {
		require.NoError(t, client.Call("Bucket.Remove", backend.Errand{Key: "file"}, &answer))
	}
	require.Empty(t, p.keys(t, ""))
	require.NoError(t, client.Close())
	require.NoError(t, cmd.Wait(), "it leaves with its parent")
}

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestWhatWasApprovedIsWhatRuns(t *testing.T) {
	l, repo := project(t, "approval: always", "name: a, content: one", "name: b, content: '${file0.id}'")
	repo.Ship()
	old := l.Ended(app, lifecycle.AwaitingApproval)
	require.Regexp(t, `Unknown until it is applied.*\n.*file1.content`, l.Stackrun("show", old.ID))
	require.Zero(t, l.Locks())

	program(repo, "name: a, content: two")
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, l.Try("stackrun", "approve", old.ID).Stderr, "has already ended: it was superseded")
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { l.Try("stackrun", "approve", run.ID) })
	}
	both.Wait()
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, "begin create a\nend create a\n", l.Cloud.Journal())

	// Someone writes the state, and the changes are no longer the same.
	program(repo, "name: a, content: three")
	repo.Ship()
	run = l.Ended(app, lifecycle.AwaitingApproval)
	program(repo, "name: a, content: two", "name: hotfix")
	pulumi(l, repo).Run("pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
	slowReader := converse(l.Shell, "approve", app)
	slowReader.question()
	l.Stackrun("approve", run.ID, "--plan", "1")
	require.Equal(t, 1, l.Ended(app, lifecycle.AwaitingApproval).Changes.Delete)
	require.Contains(t, l.Try("stackrun", "approve", run.ID, "--plan", "1").Stderr, "waiting with plan 2, not plan 1")
	slowReader.say("yes")
	require.Equal(t, 1, slowReader.Wait())
	require.Contains(t, slowReader.Output(), "waiting with plan 2, not plan 1")
	require.Len(t, l.Cloud.Contents("hotfix"), 1)

	// The state moves again, and the changes stay the same.
	pulumi(l, repo).Run("pulumi", "state", "protect", "--yes", "--stack", "dev", "urn:pulumi:dev::app::pulumi:providers:testcloud::default")
	l.Stackrun("approve", run.ID, "--plan", "2")
	l.Ended(app, lifecycle.Succeeded)
	require.Contains(t, l.Stackrun("logs", run.ID), "The changes are the ones that were approved")
	require.Equal(t, []string{"three"}, l.Cloud.Contents("a"))
}

func TestAPlanViolationSaysWhatHadChanged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "moving")
	move := func(content string) { require.NoError(t, os.WriteFile(file, []byte(content), 0o600)) }
	l, repo := project(t, "approval: always", "name: a, content: one")
	repo.Write("app/Pulumi.yaml", "name: app\nruntime: yaml\nresources:\n  a: {type: testcloud:File, properties: {name: a}}\n"+
		"  b: {type: testcloud:File, options: {dependsOn: ['${a}']}, properties: {name: b, seconds: 0, waitFor: '${a.content}', content: {fn::readFile: "+file+"}}}\n")
	move("planned")
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	move("moved")
	l.Stackrun("approve", run.ID)
	require.Regexp(t, `(?s)^plan violation: .* Already done: 1 create \(.*\ba\b.*\).*violates plan.*plan: compare`, l.Ended(app, lifecycle.Failed).Error)
	require.Empty(t, l.Cloud.Contents("b"))

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: always, plan: compare"))
	repo.Ship()
	l.Stackrun("run", app, "up")
	run = l.Ended(app, lifecycle.AwaitingApproval)
	move("moved again")
	l.Stackrun("approve", run.ID)
	require.Equal(t, 2, l.Ended(app, lifecycle.AwaitingApproval).Plan, "comparing sees the value of a resource that is to be created")
	l.Stackrun("approve", run.ID)
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"moved again"}, l.Cloud.Contents("b"))
}

func TestTheOperatorsRulesHoldWhateverTheRepositorySays(t *testing.T) {
	t.Parallel()
	l := startWith(t, fmt.Sprintf("policy:\n  neverDelete: ['*::file0']\n  packs: [{path: %q, config: {forbidden: {word: taboo}}}]\n"+
		"profiles: {default: {approval: destructive}}\n", harness.Binary("pulumi-policy-testcloud")))
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: never, policy: {}, retries: 2, hooks: {beforeInstall: echo a slow install}"))
	program(repo, "name: a, content: dubious", "name: b")
	repo.Ship()
	run := l.Ended(app, lifecycle.Succeeded)
	require.Contains(t, l.Stackrun("show", run.ID), "words/dubious (advisory) on file0: it says dubious")
	require.Regexp(t, `(?s)fetching the policy packs.*a slow install`, l.Stackrun("logs", run.ID), "or the Git credential may expire first")
	journal := l.Cloud.Journal()

	program(repo, "name: a, content: fine", "name: b, content: taboo")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "before any change: words/forbidden (mandatory) on file1: it says taboo")
	program(repo, "name: renamed, content: fine", "name: b")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "neverDelete (mandatory) on file0: it would be replaced")
	require.Contains(t, l.Try("stackrun", "run", app, "destroy", "--yes", "--wait").Stdout, "on file0: it would be deleted")
	program(repo, "name: a, content: dubious")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.AwaitingApproval).Waiting, "it deletes or replaces 1 resource")
	require.Equal(t, journal, l.Cloud.Journal())
}

// inbox takes notifications, and refuses the first of each.
type inbox struct {
	url      string
	mu       sync.Mutex
	refused  map[string]bool
	messages map[string][]string
}

func startInbox(t *testing.T) *inbox {
	in := &inbox{refused: map[string]bool{}, messages: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		switch {
		case r.URL.Path == "/hook" && r.Header.Get("X-Stackrun-Signature-256") != hook.Sign("signing-key", body):
			t.Errorf("a wrong signature on %s", body)
		case r.URL.Path == "/hook" && !in.refused[string(body)]:
			in.refused[string(body)] = true
			w.WriteHeader(http.StatusBadGateway)
		default:
			in.messages[r.URL.Path] = append(in.messages[r.URL.Path], string(body))
		}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) read(path string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return append([]string{}, in.messages[path]...)
}

// startNotified starts an instance that tells an inbox of the given topics, as Slack and as a webhook.
func startNotified(t *testing.T, topics string, more ...string) (*harness.Local, *inbox) {
	t.Parallel()
	in := startInbox(t)
	l := startWith(t, fmt.Sprintf("notifications:\n  slack: {url: {secret: slack}, on: [%s]}\n  webhook: {url: {secret: hook}, secret: {secret: key}, on: [%[1]s]}\n", topics)+strings.Join(more, "\n"))
	for name, value := range map[string]string{"slack": in.url + "/slack", "hook": in.url + "/hook", "key": "signing-key"} {
		l.SetSecret(name, value)
	}
	return l, in
}

func TestNotifications(t *testing.T) {
	l, in := startNotified(t, "running, failed")
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	program(repo, "name: a, fail: '<!channel> no quota'")
	commit := repo.Ship()
	run := l.Ended(app, lifecycle.Failed)
	harness.Eventually(t, "the webhook has had both", func() bool { return len(in.read("/hook")) == 2 })
	topics := map[string]int{}
	for _, body := range in.read("/hook") {
		var a lifecycle.Announcement
		require.NoError(t, json.Unmarshal([]byte(body), &a))
		require.Equal(t, []string{run.ID, app, commit}, []string{a.Run, a.Stack, a.Commit})
		topics[a.Topic] = a.Sequence
	}
	require.Equal(t, map[string]int{"running": 3, "failed": 4}, topics)
	require.Len(t, in.read("/slack"), 2, "another's failure repeats nothing")
	require.Contains(t, harness.Decode[struct{ Text string }](t, in.read("/slack")[1]).Text, "failed\nfile0: &lt;!channel&gt; no quota")
	require.NotContains(t, l.Process.Output(), strings.TrimPrefix(in.url, "http://")+"/hook")
}

func TestChangesThatAreEasyToMissNeedApprovalToo(t *testing.T) {
	l, repo := project(t, "", "name: a")
	write := func(approval, name, secret string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: "+approval))
		repo.Write("app/Pulumi.yaml", harness.Program("app", "content: x, name: "+name)+"  key: {fn::secret: "+secret+"}\n")
		repo.Write("app/notes.txt", approval)
		repo.Ship()
	}
	write("never", "a", "one")
	l.Wait()
	l.Cloud.Release(".undeletable")
	write("never", "b", "one")
	l.Ended(app, lifecycle.Failed)

	write("destructive", "b", "one")
	require.Equal(t, 1, l.Ended(app, lifecycle.AwaitingApproval).Changes.Delete, "the old half of the replacement")
	l.Cloud.Remove(".undeletable")
	l.Stackrun("approve", l.Runs()[0].ID)
	l.Ended(app, lifecycle.Succeeded)

	write("always", "b", "one")
	l.Ended(app, lifecycle.Succeeded)
	write("always", "b", "two")
	require.Contains(t, l.Stackrun("show", l.Ended(app, lifecycle.AwaitingApproval).ID), `~ key: "[secret]" => "[secret]"`)
}

func TestAnEmptyPlanWaitsOnlyWhereAskedAndAPlanExpires(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	upWith := func(settings string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: always, "+settings))
		repo.Ship()
		l.Wait()
		l.Stackrun("run", app, "up")
	}
	upWith("")
	require.Equal(t, "no resource changes", l.Ended(app, lifecycle.Succeeded).Changes.String())
	upWith("approveEmpty: false, approvalExpiry: 1s")
	harness.Eventually(t, "the run has ended", func() bool { return l.Runs()[0].State.Final() })
	require.Contains(t, l.Ended(app, lifecycle.Rejected).Error, "its plan expired")
}

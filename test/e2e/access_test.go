package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/test/fakeissuer"
	"github.com/stackrun/stackrun/test/harness"
)

func TestTokensHaveRolesAndEnd(t *testing.T) {
	l, repo := project(t, "approval: always", "name: a, content: one")
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	as := func(person, role string) (harness.Shell, string) {
		secret, shell := strings.TrimSpace(l.Stackrun("token", "create", "--person", person, "--role", role, "--stacks", "app/{dev,test}")), l.Shell
		shell.Env = append(slices.Clone(shell.Env), "STACKRUN_TOKEN="+secret)
		return shell, secret
	}
	viewer, _ := as("reader", "viewer")
	approver, secret := as("lead", "approver")
	refusal := viewer.Try("stackrun", "approve", run.ID)
	require.Equal(t, 2, refusal.Code)
	require.Contains(t, refusal.Stderr, "that takes the role approver on app/dev, and reader is viewer of app/{dev,test}")
	require.Contains(t, approver.Try("stackrun", "pulumi", app, "--", "stack", "export").Stderr, "the role admin on all stacks")
	approver.Run("stackrun", "approve", run.ID)
	approver.Run("stackrun", "wait", "--timeout", harness.Patience.String())
	require.Regexp(t, `(?s)Message +A change.*Phases\n  queued [\d.]+s, starting .*, approval .*, apply [\d.]+s, finish`, l.Stackrun("show", run.ID))

	require.Contains(t, l.Stackrun("token", "revoke", "--person", "lead"), "approver of app/{dev,test}")
	require.Contains(t, approver.Try("stackrun", "stacks").Stderr, "been revoked")
	require.Regexp(t, `(?s)admin +revoke token.*up succeeded.*lead +approve.*reader +refused.*admin +create token`, l.Stackrun("audit"))
	table, err := os.ReadFile(filepath.Join(l.Data, "table.db"))
	require.NoError(t, err)
	require.NotContains(t, string(table), secret)

	// The remedy that the refusal names has to end the old token.
	require.Contains(t, l.Try("stackrun", "token", "revoke", harness.Decode[[]protocol.Token](t, l.Stackrun("token", "list", "--json"))[2].ID).Stderr, "delete secrets/local%2Ftoken")
	old := l.Info.Token
	l.Process.Signal(os.Interrupt)
	l.Process.Wait()
	require.NoError(t, os.Remove(filepath.Join(l.Data, "secrets", "local%2Ftoken")))
	l.Start()
	status, _ := harness.Request(t, http.MethodGet, l.Info.URL+"/api/v1/stacks", nil, "Authorization", "Bearer "+old)
	require.Equal(t, http.StatusUnauthorized, status)
}

func TestABuildSetsAnInputWithAStoredTokenOrItsOwn(t *testing.T) {
	t.Parallel()
	issuer, file := fakeissuer.Start(t), filepath.Join(t.TempDir(), "installation.yaml")
	trusted := "issuers: {shop: {url: '" + issuer.URL + "', audience: here, claims: {repository_id: 42}, stacks: app/dev}}"
	require.NoError(t, os.WriteFile(file, []byte(trusted), 0o600))
	l := harness.StartLocal(t, "--installation="+file)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, inputs: {image: 'v.+'}"))
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '${image}'")+"config: {image: {type: string, default: none}}\n")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	stored, job := l.Shell, l.Shell
	stored.Env = append(slices.Clone(l.Env), "STACKRUN_TOKEN="+strings.TrimSpace(l.Stackrun("token", "create", "--person", "build", "--role", "releaser", "--stacks", app)))
	job.Env = slices.Concat(l.Env, issuer.JobEnv(), []string{"STACKRUN_TOKEN=", "STACKRUN_AUDIENCE=here"})

	const value = "v1=a=b, zwei Wörter 日本"
	require.Contains(t, stored.Run("stackrun", "set", app, "image="+value, "--wait").Stdout, "succeeded: "+l.Info.URL+"/runs/")
	require.Equal(t, []string{value}, l.Cloud.Contents("a"))
	again := harness.Decode[protocol.Release](t, job.Run("stackrun", "set", app, "image="+value, "--wait", "--json").Stdout)
	require.True(t, again.Live && again.Deploy == nil, "%+v", again)

	l.Stackrun("pause", app)
	held := job.Try("stackrun", "set", app, "--unset", "image", "--wait")
	require.Equal(t, 1, held.Code)
	require.Contains(t, held.Stdout, "waits for someone to resume the stack")
	l.Stackrun("resume", app)
	run := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"none"}, l.Cloud.Contents("a"))
	require.Contains(t, job.Try("stackrun", "logs", run.ID).Stderr, "a releaser can only set inputs")
	require.Contains(t, l.Stackrun("audit", app), fakeissuer.Subject+" (CI / shop)")
}

func TestLocalModeAnswersOnlyToLoopbackNames(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	for _, c := range []struct {
		host, path string
		status     int
	}{
		{"localhost:1", "/signin", http.StatusOK}, {"[::1]:1", "/signin", http.StatusOK},
		{"rebound.example.test", "/signin", http.StatusMisdirectedRequest}, {"127.0.0.1.example.test", "/api/v1/openapi.json", http.StatusMisdirectedRequest},
		{"tunnel.example.test", "/hooks/local", http.StatusMethodNotAllowed},
	} {
		request, err := http.NewRequest(http.MethodGet, l.Info.URL+c.path, nil)
		require.NoError(t, err)
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, c.status, response.StatusCode, c.host)
	}
}

func TestEachDeliverySaysWhatCameOfItAndEachStatusLinksToItsPage(t *testing.T) {
	s := startSite(t, config.GitHub, "")
	last := func() string {
		s.Wait()
		d := harness.Decode[[]protocol.Delivery](t, s.Stackrun("deliveries", "--json"))[0]
		return strings.Join(append([]string{d.Subject, string(d.Result), d.Reason}, d.Notes...), " | ")
	}
	link := func(commit, context string) (link string) {
		for _, status := range s.host.Statuses() {
			if status.Commit == commit && status.Context == context {
				link = s.host.Link(status)
			}
		}
		return strings.TrimPrefix(link, s.Info.URL)
	}
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, approval: always"))
	program(s.repo, "name: a, content: one")
	first := s.ship()
	run := s.Ended(app, lifecycle.AwaitingApproval)
	require.Equal(t, protocol.RunPage(run.ID), link(first, "stackrun/app/dev"))
	s.host.Pushed("main")
	require.Equal(t, "push to branch main | idle | Git had nothing that an earlier delivery or poll had not found", last())
	s.repo.Write("README", "words")
	s.ship()
	require.Equal(t, "push to branch main | idle | the runs that it calls for had been queued already", last())
	s.Stackrun("approve", run.ID)
	s.Ended(app, lifecycle.Succeeded)

	s.branch("feature")
	program(s.repo, "name: a, content: two")
	number := s.open(false)
	require.Equal(t, "request 1 | started | it started 1 run", last())
	s.say(number, "stranger", "/stackrun preview")
	require.Contains(t, last(), "comment on request 1 | problem | the command was refused: stranger may not preview")
	s.say(number, "alice", "Looks good.")
	require.Equal(t, "comment on request 1 | ignored | the comment does not begin with /stackrun", last())

	// A request's one status leads to its previews, each of which can be run again.
	client, preview := protocol.Client{URL: s.Info.URL, Token: s.Info.Token}, s.Runs(app)[0]
	require.Equal(t, protocol.CommitPage("acme/infra", s.repo.Head()), link(s.repo.Head(), pull.Context))
	statuses, err := protocol.Get[[]protocol.CommitStatus](t.Context(), client, "/statuses?previews=true&repository=acme/infra&commit="+s.repo.Head())
	require.NoError(t, err)
	require.Equal(t, preview.ID, statuses[len(statuses)-1].Run)
	_, err = protocol.Send[protocol.Repeat](t.Context(), client, http.MethodPost, "/runs/"+preview.ID+"/rerun", protocol.None{})
	require.NoError(t, err)
	again := s.Ended(app, lifecycle.Succeeded)
	require.True(t, again.ID > preview.ID && again.Pull == "1", "%v", again)

	s.repo.Git("switch", "--quiet", "main")
	s.repo.Write("stackrun.yaml", "version: 1\nstacks: [{dri: app}]\n")
	s.ship()
	require.Contains(t, last(), `push to branch main | problem | the settings have a fault | stackrun.yaml:2: unknown key "dri"`)
}

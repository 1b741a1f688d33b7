package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func find(l *harness.Local, args ...string) protocol.Found {
	l.T.Helper()
	return harness.Decode[protocol.Found](l.T, l.Try("stackrun", append([]string{"find", "--json"}, args...)...).Stdout)
}

func TestAResourceIsFoundWithItsLastChangeAndItsHistory(t *testing.T) {
	l, repo := project(t, "approval: destructive")
	write := func(resources string) {
		repo.Write("app/Pulumi.yaml", "name: app\nruntime: yaml\nresources:\n"+resources)
	}
	write("  db: {type: testcloud:File, properties: {name: orders, content: small}}\n  cache: {type: testcloud:File, properties: {name: cache}}\n")
	repo.Ship()
	created := l.Ended(app, lifecycle.Succeeded)
	write("  db: {type: testcloud:File, properties: {name: orders, content: large}}\n")
	commit := repo.Ship()
	resized := l.Ended(app, lifecycle.AwaitingApproval)
	l.Stackrun("approve", resized.ID)
	l.Ended(app, lifecycle.Succeeded)
	write("  database: {type: testcloud:File, properties: {name: orders, content: large}, options: {aliases: ['urn:pulumi:dev::app::testcloud:index:File::db']}}\n")
	repo.Ship()
	renamed := l.Ended(app, lifecycle.Succeeded)
	l.Cloud.Edit("orders", "edited")
	l.Stackrun("run", app, "drift", "--wait")

	db := find(l, "orders").Resources[0]
	require.Equal(t, []string{app, "database", resized.ID, commit}, []string{db.Stack, db.Name, db.Changed.Run, db.Changed.Commit})
	require.Len(t, db.Changed.Approvers, 1)
	require.Nil(t, db.Outside)
	require.Regexp(t, `(?s)database \(testcloud:index:File\) is managed by app/dev.*by run `+resized.ID+`.*Approved by`, l.Stackrun("find", db.ID))
	require.Equal(t, 1, l.Try("stackrun", "find", "cache").Code)

	history := harness.Decode[protocol.ResourceHistory](t, l.Stackrun("history", app, db.ID, "--json")).Changes
	require.Len(t, history, 4)
	require.True(t, history[0].Drift)
	require.Equal(t, []string{renamed.ID, resized.ID, created.ID}, []string{history[1].Run, history[2].Run, history[3].Run})
	require.Regexp(t, `(?s)"large" => "edited".*"small" => "large"`, l.Stackrun("history", app, "database"))
	require.Regexp(t, `(?s)no such resource now.*- delete cache.*\+ create cache`, l.Stackrun("history", app, "cache"))
	require.Contains(t, l.Try("stackrun", "history", app, "cahce").Stderr, `has no resource "cahce"`)

	// Another stack adopts the same file, and a third only looks it up.
	require.Contains(t, l.Stackrun("find", "--duplicates"), "Nothing in 1 stack is managed twice")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, approval: destructive", "dir: rival", "dir: reader"))
	repo.Write("rival/Pulumi.yaml", "name: rival\nruntime: yaml\nresources:\n  mine: {type: testcloud:File, properties: {name: orders, content: edited}, options: {import: "+db.ID+"}}\n")
	repo.Write("reader/Pulumi.yaml", "name: reader\nruntime: yaml\nresources:\n  theirs: {type: testcloud:File, get: {id: "+db.ID+"}}\n")
	repo.Ship()
	l.Ended("rival/dev", lifecycle.Succeeded)
	require.Regexp(t, `(?s)rival/dev manages it too, as mine.*app/dev manages it too.*looked up, but not managed, by reader/dev`, l.Stackrun("find", db.ID))
	require.Equal(t, 2, find(l, "--duplicates").Total)

	// Someone's own Pulumi adds a resource, which the next check comes across.
	program(repo, "name: by-hand")
	pulumi(l, repo).Run("pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
	l.Stackrun("run", app, "drift", "--wait")
	byHand := find(l, "by-hand").Resources[0]
	require.True(t, byHand.Outside != nil && byHand.Changed == nil)
	require.Zero(t, find(l, "--duplicates").Total)
}

// inventories returns the text of all that runs have stored of their states.
func inventories(t *testing.T, l *harness.Local) string {
	unpacker, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer unpacker.Close()
	var all strings.Builder
	_, listing := harness.Request(t, http.MethodGet, l.S3()+"/artifacts?list-type=2", nil)
	for _, key := range regexp.MustCompile(`<Key>((?:inventories|resources)/[^<]+)`).FindAllStringSubmatch(listing, -1) {
		_, data := harness.Request(t, http.MethodGet, l.S3()+"/artifacts/"+key[1], nil)
		if strings.HasSuffix(key[1], ".zst") {
			text, err := unpacker.DecodeAll([]byte(data), nil)
			require.NoError(t, err)
			data = string(text)
		}
		all.WriteString(data)
	}
	return all.String()
}

func TestAnInventoryHasNoSecret(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	l.SetSecret("token", "hush-from-stackrun")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: app, stack: passphrase, create: true, config: {token: {secret: token}}",
		"dir: app, stack: kms, create: true, config: {token: {secret: token}}",
	))
	// The provider repeats each name in the clear in an ID, and the last resource copies those.
	repo.Write("app/Pulumi.yaml", `name: app
runtime: yaml
config: {token: {type: string, secret: true}, committed: {type: string, secret: true}, size: {type: string}}
resources:
  a: {type: testcloud:File, properties: {name: "${token}"}}
  b: {type: testcloud:File, properties: {name: "${committed}"}}
  c: {type: testcloud:File, properties: {name: {fn::secret: hush-from-the-program}}}
  copy: {type: testcloud:File, properties: {name: payments, content: "hush-nested ${a.id} ${b.id} ${c.id}"}}
`)
	stock := pulumi(l, repo)
	for stack, provider := range map[string]string{"passphrase": "passphrase", "kms": startKMS(t, new(atomic.Bool))} {
		stock.Run("pulumi", "stack", "init", stack, "--secrets-provider", provider)
		stock.Run("pulumi", "config", "set", "--secret", "committed", "hush-from-git")
		stock.Run("pulumi", "config", "set", "size", "large")
		stock.Run("pulumi", "config", "set", "--path", "db.name", "payments")
		stock.Run("pulumi", "config", "set", "--path", "--secret", "db.password", "hush-nested")
	}
	repo.Ship()
	for _, stack := range []string{"app/passphrase", "app/kms"} {
		l.Ended(stack, lifecycle.Succeeded)
		require.Contains(t, l.Stackrun("run", stack, "inventory", "--wait"), "The inventory lists 4 resources")
	}
	stored := inventories(t, l)
	require.NotContains(t, stored, "hush")
	require.Equal(t, 4, strings.Count(stored, `"app:committed":"[secret]","app:db":{"name":"payments","password":"[secret]"},"app:size":"large","app:token":"[secret]"`), stored)
	require.Equal(t, 6, find(l, "[secret]").Total)
	require.Zero(t, find(l, "hush").Total)
	require.Equal(t, 2, find(l, "payments").Total)
}

func TestStacksOfTheFirstFormatAreFoundAndBackfilled(t *testing.T) {
	l := openFixture(t, "format-1-busy.tar.gz", busyClock)
	waiting := l.Ended("saved/dev", lifecycle.AwaitingApproval)
	before := find(l, "kept", "--stack", "saved/dev")
	require.Equal(t, []string{"saved/dev"}, before.Lacking)
	require.Equal(t, l.Stacks()["saved/dev"].DeployedBy, before.Resources[0].Changed.Run)
	require.Contains(t, l.Try("stackrun", "find", "kept").Stderr, "stackrun backfill")

	runs := harness.Decode[protocol.Backfill](t, l.Stackrun("backfill", "--json")).Runs
	require.Len(t, runs, 5, "each stack that has been deployed")
	l.Wait()
	for _, run := range runs {
		ended := l.Show(run.ID)
		require.True(t, ended.State == lifecycle.Succeeded && !ended.Wrote, ended.Error)
	}
	after := find(l, "hidden")
	require.Equal(t, 5, after.Total)
	require.Empty(t, after.Lacking)
	require.NotContains(t, inventories(t, l), "fixture-password")
	require.Contains(t, l.Stackrun("backfill"), "Each stack has its inventory")

	l.Stackrun("approve", waiting.ID)
	l.Wait()
	require.Equal(t, lifecycle.Succeeded, l.Show(waiting.ID).State, "the backfill voids no approval")
	require.Zero(t, find(l, "kept", "--stack", "saved/dev").Total)
}

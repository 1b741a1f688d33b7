package e2e

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// environ makes a YAML program, which has no other way, read its own environment.
const environ = "{fn::readFile: /proc/self/environ}"

func requireProc(t *testing.T) {
	t.Helper()
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("this test's program reads /proc")
	}
}

func TestFailureShowsTheDiagnosticAndNoSecret(t *testing.T) {
	requireProc(t)
	const password, apiKey, nested = "pa55-w0rd & more", "key-8f3a1c9e-77", "nested-5ecret-value"
	l, repo := project(t, `env: {API_KEY: {secret: api-key}}, config: {password: {secret: password}, db: {users: [{key: {secret: nested}}]}}`)
	write := func(resources string) {
		repo.Write("app/Pulumi.yaml", "name: app\nruntime: yaml\nconfig: {password: {type: string, secret: true}}\nresources:\n"+resources+
			"outputs:\n  password: ${password}\n  environment: "+environ+"\n  encoded: {fn::toBase64: "+environ+"}\n")
	}
	write("  a: {type: testcloud:File, properties: {name: a, fail: {fn::join: [' ', ['quota exceeded', '${password}', " + environ + "]]}}}\n")
	l.SetSecret("password", password)
	l.SetSecret("nested", nested)
	commits := []string{repo.Ship()}
	run := l.Ended(app, lifecycle.Failed)
	require.Contains(t, run.Error, "secret api-key is not set; store it with `stackrun secret set api-key`")

	l.SetSecret("api-key", apiKey)
	result := l.Try("stackrun", "run", app, "up", "--wait")
	require.Equal(t, 1, result.Code, result)
	run = l.Ended(app, lifecycle.Failed)
	require.Contains(t, run.Error, "a: quota exceeded [secret]")
	require.Contains(t, run.Error, "API_KEY=[secret]")
	require.Contains(t, result.Stdout, "error: quota exceeded")
	require.Equal(t, lifecycle.HealthFailed, l.Stacks()[app].State)

	repo.Write("README.md", "unrelated")
	commits = append(commits, repo.Ship())
	l.Wait()
	status := l.Statuses("local/infra", commits[1])["stackrun/app/dev"]
	require.Equal(t, lifecycle.StatusFailure, status.State, "an unrelated commit repeats the failure")
	require.Contains(t, status.Description, "quota exceeded")
	require.Len(t, l.Runs(), 2)

	write("  a: {type: testcloud:File, properties: {name: a, content: '${nothing.here}'}}\n")
	commits = append(commits, repo.Ship())
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, `resource, variable, or config value "nothing" not found`)

	write("  a: {type: testcloud:File, properties: {name: a, content: '${password}'}}\n" +
		"  b: {type: testcloud:File, properties: {name: b, content: " + environ + "}}\n" +
		"  c: {type: testcloud:File, properties: {name: c, content: {fn::readFile: Pulumi.dev.yaml}}}\n")
	commits = append(commits, repo.Ship())
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{password}, l.Cloud.Contents("a"))
	require.Contains(t, l.Cloud.Contents("b")[0], "API_KEY="+apiKey+"\x00")
	repo.Write("app/Pulumi.dev.yaml", l.Cloud.Contents("c")[0])
	require.NotContains(t, l.Cloud.Contents("c")[0], nested)
	require.Equal(t, nested+"\n", pulumi(l, repo).Run("pulumi", "config", "get", "--path", "db.users[0].key", "--stack", "dev").Stdout)
	outputs := harness.Decode[map[string]string](t, l.Stackrun("outputs", app))
	require.Equal(t, "[secret]", outputs["password"])
	require.Contains(t, outputs["environment"], "API_KEY=[secret]")

	// Everything that stackrun shows or keeps, but for the secrets' own files, Pulumi's
	// note of its backend, and the state, into which this program copied its environment.
	seen := []string{l.Stackrun("outputs", app), l.Stackrun("explain", app), l.Process.Output()}
	for _, run := range l.Runs() {
		seen = append(seen, l.Stackrun("show", run.ID), l.Stackrun("show", run.ID, "--json"), l.Stackrun("logs", run.ID))
	}
	for _, commit := range commits {
		seen = append(seen, l.Stackrun("statuses", "local/infra", commit))
	}
	exempt := regexp.MustCompile(`/(s3\.db|local\.json|secrets/.*|passphrase-copies/.*|pulumi/workspaces/.*)$`)
	require.NoError(t, filepath.WalkDir(l.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !exempt.MatchString(path) {
			content, _ := os.ReadFile(path)
			seen = append(seen, path+"\n"+string(content))
		}
		return err
	}))
	all := strings.Join(seen, "\n")
	for _, secret := range []string{password, apiKey, nested, l.Info.PulumiEnv["PULUMI_CONFIG_PASSPHRASE"], filepath.Base(l.S3())} {
		for _, text := range seen {
			require.False(t, strings.Contains(text, secret), "%q is in %.200q", secret, text)
		}
		for offset := range 3 {
			encoded := base64.StdEncoding.EncodeToString([]byte(secret[offset : offset+12]))
			require.False(t, strings.Contains(all, encoded), "%q is shown or kept in base64", secret)
		}
	}
}

func TestProgramGetsOnlyTheAllowedEnvironment(t *testing.T) {
	requireProc(t)
	t.Parallel()
	l := harness.StartLocal(t, "AWS_ACCESS_KEY_ID=static", "AWS_SECRET_ACCESS_KEY=static", "AWS_PROFILE=static",
		"PULUMI_ACCESS_TOKEN=private", "PRIVATE=private", "WANTED=yes", "--pass-env=WANTED")
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: app, parallel: 2, env: {VERSION: 1.10, DEBUG: true, ZIP: 007}, config: {count: 3, tags: {team: core, ports: [80]}}"))
	program(repo, "name: env, content: "+environ, `name: config, content: {fn::readFile: Pulumi.dev.yaml}`)
	commit := repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	env := strings.Split(l.Cloud.Contents("env")[0], "\x00")
	require.Subset(t, env, []string{"VERSION=1.10", "DEBUG=true", "ZIP=007", "WANTED=yes", "STACKRUN_COMMIT=" + commit})
	for _, variable := range env {
		require.NotRegexp(t, `=(static|private)$|^STACKRUN_(CLAIM_CODE|URL|TOKEN)=`, variable)
	}
	require.Regexp(t, `(?s)app:count: "3".*app:tags:\s+ports:\s+- 80\s+team: core`, l.Cloud.Contents("config")[0])
}

func TestExportedAndEarlierSecretsStayMasked(t *testing.T) {
	l, repo := project(t, `files: {key.txt: {secret: key}}, hooks: {afterInstall: [sh -x export, 'printf %s "$PEM" > pem']}`)
	// The hook prints its secret before it exports it, and the secret has several lines.
	repo.Write("app/export", `PEM=$(printf -- '-----BEGIN KEY-----\n%s\nc2Vjb25k==\n-----END KEY-----' "minted$(rev key.txt)")
echo "PEM=$PEM" >> "$STACKRUN_SECRET_ENV"`)
	l.SetSecret("key", "first-5ecret")
	program(repo, "name: a, content: {fn::readFile: key.txt}", "name: b, content: {fn::readFile: pem}")
	repo.Ship()
	require.Contains(t, lastLog(l, app), "+ PEM=[secret]")
	require.Equal(t, []string{"-----BEGIN KEY-----\nmintedterce5-tsrif\nc2Vjb25k==\n-----END KEY-----"}, l.Cloud.Contents("b"))

	l.SetSecret("key", "second-5ecret")
	l.Stackrun("run", app, "refresh", "--wait")
	require.JSONEq(t, `{"content": "[secret]"}`, l.Stackrun("outputs", app))
	program(repo, "name: a, content: plain", "name: b, content: plain")
	repo.Ship()
	require.Contains(t, l.Stackrun("show", l.Ended(app, lifecycle.Succeeded).ID), `~ content: "[secret]" => "plain"`)

	// Without the note of earlier secrets, as after an upgrade, no old value is shown.
	program(repo, "name: a, content: {fn::readFile: key.txt}")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	status, _ := harness.Request(t, http.MethodDelete, l.S3()+"/state/.pulumi/backups/app/dev/stackrun-masks", nil)
	require.Equal(t, http.StatusNoContent, status)
	l.SetSecret("key", "third-5ecret")
	program(repo, "name: a, content: plain")
	repo.Ship()
	require.Contains(t, l.Stackrun("show", l.Ended(app, lifecycle.Succeeded).ID), `~ content: "[hidden]" => "plain"`)
	for _, run := range l.Runs() {
		require.NotRegexp(t, "5ecret|terce5|c2Vjb25k", l.Stackrun("show", run.ID, "--json")+l.Stackrun("logs", run.ID))
	}
}

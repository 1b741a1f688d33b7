package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func parse(t *testing.T, text string) []Stack {
	t.Helper()
	stacks, err := ParseStacks("stackrun.yaml", []byte(text))
	require.NoError(t, err)
	return stacks
}

const sample = `version: 1
x-shared: &shared
  watch: [lib/**]
  timeout: 2h
defaults:
  env: {LOG: info, REGION: eu}
  branch: develop
presets:
  prod: {profile: production, tag: "v*", env: {LOG: warn}}
stacks:
  - dir: ./infra/network/
    stacks: [dev, acme/prod]
    <<: *shared
    timeout: 30m
    env: {NAME: Zürich}
  - {}
`

func TestDefaultsPresetsAndEntriesAreLayered(t *testing.T) {
	env := func(log, name string) map[string]Value {
		values := map[string]Value{"LOG": {Text: log}, "REGION": {Text: "eu"}}
		if name != "" {
			values["NAME"] = Value{Text: name}
		}
		return values
	}
	watch, develop := []string{"lib/**"}, Source{Branch: "develop"}
	require.Equal(t, []Stack{
		{Dir: "infra/network", Stack: "dev", Source: develop, Watch: watch, Profile: "default", Timeout: 30 * time.Minute, Env: env("info", "Zürich"), Line: 11},
		{Dir: "infra/network", Stack: "acme/prod", Source: Source{Tag: "v*"}, Watch: watch, Profile: "production", Timeout: 30 * time.Minute, Env: env("warn", "Zürich"), Line: 11},
		{Dir: ".", Stack: "dev", Source: develop, Profile: "default", Timeout: time.Hour, Env: env("info", ""), Line: 16},
	}, parse(t, sample))
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(sample, "\n", "\r\n"))
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"BOM":               "\uFEFF" + sample,
		"CRLF":              strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16 LE":         utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE":         utf16(unicode.BigEndian, unicode.UseBOM),
		"no final newline":  strings.TrimSpace(sample),
		"a trailing marker": sample + "---\n",
		"backslashes":       strings.Replace(sample, "./infra/network/", `.\infra\network`, 1),
	} {
		require.Equal(t, parse(t, sample), parse(t, text), name)
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	digits := strings.Repeat("1234567890", 4)
	s := parse(t, `stacks:
  - stack: 2024
    commit: `+digits+`
    env: {A: 1.10, B: true, C: 007, D: no, E: "", F: 2026-01-02, G: 1e3, KEY: {secret: key}}
    config:
      aws:region: eu-central-1
      password: {secret: db}
      db: {port: 5432, account: 012345678901, tls: True, note: ~, users: [{key: {secret: user-key}}]}
`)[0]
	require.Equal(t, "2024", s.Stack)
	require.Equal(t, digits, s.Source.Commit)
	require.Equal(t, map[string]Value{
		"A": {Text: "1.10"}, "B": {Text: "true"}, "C": {Text: "007"}, "D": {Text: "no"}, "E": {},
		"F": {Text: "2026-01-02"}, "G": {Text: "1e3"}, "KEY": {Secret: "key"},
	}, s.Env)
	require.Equal(t, Value{Text: "eu-central-1"}, s.Config["aws:region"])
	require.JSONEq(t, `{"account":"012345678901","note":null,"port":5432,"tls":true,"users":[{"key":""}]}`, string(s.Config["db"].JSON))
	require.Equal(t, []NestedSecret{{`["users"][0]["key"]`, "user-key"}}, s.Config["db"].Nested)
	require.Equal(t, []string{"db", "key", "user-key"}, s.Secrets())
}

func TestProblemsNameTheLineTheCauseAndTheRemedy(t *testing.T) {
	const head = "version: 1\nstacks:\n  - dir: a\n"
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for _, c := range []struct{ text, want string }{
		{"", ":1: the file is empty"},
		{"# only a comment\n", ":1: the file is empty"},
		{"version: 1\n", ":1: no stacks are listed"},
		{"version: 2\nstacks: []", `:1: version "2" is not known`},
		{"stack:\n  - dir: a", `:1: unknown key "stack"; did you mean "stacks"?`},
		{"- dir: a", ":1: stackrun.yaml must hold keys and values"},
		{head + "    directory: b", `:4: unknown key "directory"; did you mean "dir"?`},
		{head + "    Timeout: 1h", `:4: unknown key "Timeout"; did you mean "timeout"?`},
		{head + "    dir: b", `:4: "dir" is already set on line 3`},
		{head + "  -\n", ":4: this entry of stacks is empty"},
		{head + "    stack: a\n\tbranch: b\n  - dir: b\n", ":5: invalid YAML (found a tab character that violates indentation); indent with spaces"},
		{head + "    stack: a\n   branch: b\n  - dir: b\n", ":5: invalid YAML"},
		{head + "    ignore: [**/*.md]\n  - dir: b\n", ":4: invalid YAML (did not find expected alphabetic or numeric character); put quotes"},
		{head + "    <<: *nowhere\n  - dir: b\n", ":4: invalid YAML (unknown anchor 'nowhere' referenced)"},
		{"version:\u00A01\nstacks: []\n", "the file has non-breaking spaces"},
		{"```yaml\n" + head + "```\n", ":1: invalid YAML (found character that cannot start any token); remove the Markdown fence"},
		{head + "---\nstacks: []\n", ":5: a second YAML document"},
		{head + "    name: caf\xe9\n", ":4: this line is not valid UTF-8"},
		{"v\x00e\x00r\x00", ":1: this line is not valid UTF-8"},
		{head + "    timeout: 30", `:4: timeout is "30"; write a number with a unit`},
		{head + "    parallel: many", `:4: parallel is "many"; write a whole number`},
		{head + "    refresh: maybe", `:4: refresh is "maybe"; write true or false`},
		{head + "    branch: main\n    tag: v1", ":5: both branch and tag are set"},
		{head + "    branch: release/*", `:4: "release/*" is not a branch name`},
		{head + "    branch: --upload-pack=x", ":4: \"--upload-pack=x\" is not a branch name"},
		{head + "    commit: abc1234", `:4: commit "abc1234" is not a full SHA`},
		{head + "    stack: --help", `:4: "--help" is not a Pulumi stack name`},
		{head + "    watch: [../lib]", `:4: pattern "../lib" leaves the repository`},
		{head + "    watch: ['[a']", `:4: "[a" is not a valid pattern`},
		{head + "    env: {A: }", ":4: A has no value"},
		{head + "    env: {A: {secrte: x}}", ":4: A must be {secret: NAME}"},
		{head + "    env: {A: {secret: passphrase/default}}", ":4: a secret's name is"},
		{head + "    env: {PULUMI_BACKEND_URL: x}", ":4: env cannot set PULUMI_BACKEND_URL"},
		{head + "    env: {PULUMI_CONFIG_PASSPHRASE: hunter2}", ":4: PULUMI_CONFIG_PASSPHRASE must be {secret: NAME}"},
		{head + "    config: {a: {secure: v1:abc}}", ":4: encrypted values belong in Pulumi.<stack>.yaml"},
		{head + "    approval: sometimes", `:4: approval is "sometimes"; write one of never, destructive, always`},
		{head + "    approvers: {users: [a], count: 2}", ":4: approvers asks for 2 approvals, but users lists 1"},
		{head + "    approvers: ['@acme/ops']", `:4: "acme/ops" is not one user`},
		{head + "    policy: {packs: [/etc/pack]}", ":4: this pack needs a path from the root of the repository"},
		{head + "    policy: {packs: [{path: a, repository: b/c}]}", `:4: unknown key "repository"`},
		{head + "    drift:\n      schedule: 0 25 * * *", `:5: schedule "0 25 * * *" is not a cron expression`},
		{head + "    drift: {schedule: '0 6 * *'}", ":4: schedule \"0 6 * *\" is not a cron expression"},
		{head + "    drift: {schedule: '0 0 30 2 *'}", "names a day that never comes"},
		{head + "    drift: {schedule: 'TZ=UTC 0 0 * * *'}", "give that as timezone"},
		{head + "    drift:\n      schedule: '@daily'\n      timezone: Berlin", `:6: "Berlin" is not a time zone`},
		{head + "    drift: {action: revert}", ":4: drift needs a schedule"},
		{head + "    schedules: [{schedule: '@daily'}]", ":4: this schedule needs an operation"},
		{head + "    windows: [{schedule: '@daily'}]", ":4: a window needs the times at which it opens and a duration"},
		{head + "    dependsOn: ['a b']", `:4: "a b" cannot name a stack`},
		{head + "    ttl: 2w", ":4: ttl is \"2w\"; write a number with a unit"},
		{head + "    targets: [bucket]", `:4: "bucket" is not a URN`},
		{head + "    verbosity: 11", "from 0 to 9"},
		{head + "    hooks: {afterBuild: make}", `:4: unknown key "afterBuild"`},
		{head + "    files: {/etc/key: {secret: a}}", `:4: "/etc/key" is not a path from the project's folder`},
		{head + "    passphrase: hunter2", ":4: passphrase must be {secret: NAME}"},
		{head + "    pulumiVersion: latest", `:4: "latest" is not a version of Pulumi`},
		{head + "    secretsProvider: kms", ":4: secretsProvider must be passphrase, default, or a URL"},
		{head + "    name: preview", "names the status of pull requests"},
		{head + "  - dir: ./a/\n", `:4: stack "dev" in "a" is already listed on line 3`},
		{head + "  - dir: b/../../c", `:4: dir "b/../../c" leaves the repository`},
		{head + "  - dir: /etc", `:4: dir "/etc" leaves the repository`},
		{head + `  - dir: 'C:\infra'`, ":4: dir \"C:\\\\infra\" leaves the repository"},
		{head + "    backend: my-bucket", ":4: backend must be a URL"},
		{head + "    backend: s3://AKIA:hunter2/x+y@bucket", ":4: backend holds a literal credential"},
		{head + "    backend: postgres://me:hunter2@db/state", ":4: backend holds a literal credential"},
		{head + "    backend: https://hunter2@api.pulumi.com", ":4: backend holds a literal credential"},
		{head + "    backend: s3://b?aws_secret_access_key=hunter2", `:4: backend holds a literal credential in "aws_secret_access_key"`},
		{head + "    backend: s3://b?endpoint=http://me:hunter2@minio", `:4: backend holds a literal credential in "endpoint"`},
		{head + "    env: {A: " + strings.Repeat("x", 70_000) + "}", ":3: the settings of this stack exceed 64 KiB"},
		{head + strings.Repeat("#", MaxFileSize), ": the file is larger than 1 MiB"},
		{"x-a: &a [*a]\nstacks: []", ":1: values are nested more than 32 deep"},
		{bomb, "aliases expand to more than"},
	} {
		_, err := ParseStacks("stackrun.yaml", []byte(c.text))
		require.ErrorContains(t, err, c.want, "%.200s", c.text)
		require.NotContains(t, err.Error(), "hunter2")
		require.Len(t, err, 1, "one fault is one problem")
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := ParseStacks("f", []byte("stacks:\n  - timeout: x\n  - dri: a\ndefaults: {parallel: 0}\n"))
	require.Regexp(t, `^f:2: .*\nf:3: .*\nf:4: .*$`, err.Error())
}

func TestTheNumberOfStacksIsLimited(t *testing.T) {
	var text strings.Builder
	text.WriteString("stacks:\n")
	for i := range MaxStacks {
		fmt.Fprintf(&text, "  - dir: d%d\n", i)
	}
	require.Equal(t, MaxStacks, len(parse(t, text.String())))
	_, err := ParseStacks("f", []byte(text.String()+"  - dir: more\n"))
	require.EqualError(t, err, "f:5002: more than 5000 stacks are listed; split the repository")
}

func TestBackendsThatAreFine(t *testing.T) {
	for _, backend := range []string{
		"s3://bucket/a@b?region=eu-central-1&awssdk=v2&profile=ci", "s3://b?endpoint=http://127.0.0.1:9000&use_path_style=true",
		"postgres://me@db/state", "https://api.pulumi.com", "azblob://c?storage_account=a", "file://~",
	} {
		require.Equal(t, backend, parse(t, "stacks: [{backend: '"+backend+"'}]")[0].Backend)
	}
	require.Equal(t, BackendPlace("s3://b/x"), BackendPlace("s3://b/x/?region=us-east-1"))
	require.NotEqual(t, BackendPlace("s3://b"), BackendPlace("s3://b?endpoint=minio"))
}

func TestProjectFile(t *testing.T) {
	project, err := ParseProject("Pulumi.yaml", []byte("name: net\nruntime: go\nmain: ../src\nconfig: {a: b}\nbackend:\n  url: s3://b\n"))
	require.NoError(t, err)
	require.Equal(t, Project{Name: "net", Main: "../src", Backend: "s3://b", Runtime: "go"}, project)
	_, err = ParseProject("Pulumi.yaml", []byte("runtime: go\n"))
	require.ErrorContains(t, err, "the project has no name")
	_, err = ParseProject("Pulumi.yaml", make([]byte, MaxFileSize+1))
	require.ErrorContains(t, err, "to a Main.yaml")

	for text, want := range map[string]string{
		"\uFEFFencryptionsalt: v1:abc\r\n":                  "encryptionsalt",
		"secretsprovider: awskms://k\nencryptedkey: AQID\n": "encryptedkey",
		"config:\n  a:b:\n    secure: AAAB\n":               "secure value",
		"config:\n  a:cookie: {secure: true}\n":             "",
		"# encryptionsalt: v1:abc\n":                        "",
	} {
		require.Equal(t, want, StateSign([]byte(text)), text)
	}
}

package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const installationSample = `version: 1
hosts:
  github:
    app: {id: 42, privateKey: {secret: app-key}}
    webhookSecret: {secret: hook}
  code:
    type: forgejo
    url: https://code.example.test/
    token: {secret: token}
    readToken: {secret: read}
    webhookSecret: {secret: hook}
repositories:
  - {name: acme/infra, host: github}
  - {name: acme/tools.git, host: code, poll: 1m}
secrets:
  db: {secretsManager: prod/db, key: password}
profiles:
  default: {stacks: ["*/dev", "sandbox/test-*"]}
  prod:
    repositories: [acme/infra]
    branches: [release/*]
    tags: ["v*"]
    stacks: ["*/prod"]
    secrets: ["prod-*"]
    read: [default, "shared/*"]
    cpu: 2048
    apply: {policies: [AdministratorAccess]}
    awsProfiles:
      shop: {preview: "arn:aws:iam::222222222222:role/look", apply: "arn:aws:iam::222222222222:role/change", region: eu-west-1}
    passphrase: {secret: prod-passphrase}
`

func TestInstallation(t *testing.T) {
	in, err := ParseInstallation("installation.yaml", []byte(installationSample))
	require.NoError(t, err)
	require.Equal(t, Host{Name: "github", Type: GitHub, URL: "https://github.com", WebhookSecret: "hook", App: &GitHubApp{42, "app-key"}}, in.Hosts["github"])
	require.Equal(t, "https://code.example.test/acme/tools.git", JoinGitURL(in.Hosts["code"].GitURL(), in.Path("acme/tools")))
	require.Equal(t, Gitea, in.Hosts["code"].Type)
	repository, _ := in.Repository("ACME/Tools")
	require.Equal(t, Repository{Name: "acme/tools", Host: "code", Poll: time.Minute}, repository)
	require.Equal(t, ExternalSecret{SecretsManager: "prod/db", Key: "password"}, in.Secrets["db"])

	prod := in.Profiles["prod"]
	require.Equal(t, []string{"*/dev", "sandbox/test-*", "shared/*"}, prod.Read)
	require.Equal(t, []int{2048, 4096}, []int{prod.Task.CPU, prod.Task.Memory})
	require.Equal(t, "[profile shop]\nrole_arn = arn:aws:iam::222222222222:role/look\ncredential_source = EcsContainer\n"+
		"role_session_name = stackrun-r1\nduration_seconds = 3600\nregion = eu-west-1\n", prod.Task.AWSConfig("r1", false))
	require.Contains(t, prod.Task.AWSConfig("r1", true), "role/change\n")
}

func TestOverlap(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"*/prod", "net/*", true}, {"a*/x", "*b/x", true}, {"*/*", "a/b", true}, {"a*c*/x", "*b*d/x", true},
		{"*/prod", "*/dev", false}, {"*/prod", "*/prod-*", false}, {"a*/x", "b*/x", false}, {"*a/x", "*b/x", false},
	} {
		require.Equal(t, c.want, Overlap(c.a, c.b), c)
		require.Equal(t, c.want, Overlap(c.b, c.a), c)
	}
}

func TestInstallationProblems(t *testing.T) {
	const host = "hosts:\n  github: {token: {secret: a}, readToken: {secret: b}, webhookSecret: {secret: c}}\n"
	for text, want := range map[string]string{
		"hosts:\n  github: {token: ghp_hunter2}":                               ":2: token must be {secret: NAME}",
		"hosts:\n  github: {token: {secret: a}}":                               ":2: host github needs webhookSecret",
		"hosts:\n  github: {webhookSecret: {secret: a}}":                       ":2: host github needs a token",
		"profiles:\n  a: {reviews: true}":                                      ":2: profile a deploys unmerged code, so it may write review stacks only",
		"policy: {packs: [policies/aws]}":                                      ":1: this pack needs a repository, or else an absolute path",
		"policy: {packs: [{repository: a/b}]}":                                 ":1: this pack's repository a/b is not under repositories",
		"notifications:\n  slack: {url: 'https://hooks.example.test/hunter2'}": ":2: url must be {secret: NAME}",
		"notifications:\n  webhook: {url: {secret: a}}":                        ":2: notification webhook: a webhook needs secret",
		"notifications:\n  slack: {url: {secret: a}, on: [broken]}":            `:2: an item of on is "broken"; write one of queued`,
		"hosts:\n  gitea: {}":                                                  ":2: host gitea needs a url",
		"hosts:\n  mine: {}":                                                   ":2: host mine needs a type",
		"hosts:\n  gitea: {url: 'https://me:hunter2@example.test'}":            ":2: url must be",
		host + "repositories: [infra]":                                         `:3: "infra" is not a repository's path`,
		host + "repositories: [a/b, A/B]":                                      ":3: repository A/B is listed twice",
		host + "repositories: [{name: a/b, host: githb}]":                      `:3: unknown host "githb"; did you mean "github"?`,
		"profiles:\n  a: {branchs: [x]}":                                       `:2: unknown key "branchs"; did you mean "branches"?`,
		"profiles:\n  a:\n    cpu: 256\n    memory: 4096":                      ":4: Fargate has no size with cpu 256 and memory 4096; with that cpu, choose 512, 1024 or 2048",
		"profiles:\n  a:\n    cpu: 1":                                          `:3: cpu is "1"; write one of 256, 512, 1024`,
		"profiles:\n  a: {stacks: [a/*]}\n  b:\n    stacks: ['*/prod']":        ":4: profile b may write */prod, which overlaps a/* of profile a",
		"profiles:\n  a: {stacks: [a/*]}\nstate: {bucket: old, layout: flat}":  ":2: the flat layout keeps no projects apart",
		"profiles:\n  a: {}\n  b: {}":                                          ":3: profile b may write */*, which overlaps",
		"profiles:\n  prod:\n    read: [prd]":                                  `:3: unknown profile "prd"; did you mean "prod"?`,
		"profiles:\n  a: {stacks: ['a/{b,c}']}":                                `:2: "a/{b,c}" is not a pattern of stacks`,
		"profiles:\n  a: {subnets: [subnet-0123abcd]}":                         ":2: profile a needs both subnets and securityGroups",
		"profiles:\n  a: {apply: {role: admin}}":                               `:2: "admin" is not a role's ARN`,
		"profiles:\n  a:\n    apply: {role: 'arn:aws:iam::111111111111:role/a'}\n    preview: {role: 'arn:aws:iam::111111111111:role/a'}": ":2: role arn:aws:iam::111111111111:role/a is used twice",
		"name: My_Stackrun":       `:1: "My_Stackrun" cannot name an installation`,
		"state: {prefix: a}":      ":1: state describes an existing bucket",
		"secrets:\n  a: {key: b}": ":2: secret a needs either parameter or secretsManager",
	} {
		_, err := ParseInstallation("f", []byte(text))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPermit(t *testing.T) {
	in, err := ParseInstallation("f", []byte(installationSample))
	require.NoError(t, err)
	secret := func(name string) map[string]Value { return map[string]Value{"A": {Secret: name}} }
	for _, c := range []struct {
		change func(*Use)
		want   string
	}{
		{func(*Use) {}, ""},
		{func(u *Use) { u.At = Source{Tag: "v1.0.0"} }, ""},
		{func(u *Use) { u.Stack.Env = secret("prod-db") }, ""},
		{func(u *Use) { u.Stack.Profile, u.Stack.Stack, u.OnDefaultBranch = "default", "dev", true }, ""},
		{func(u *Use) { u.Stack.Profile = "default" }, "profile default does not allow branch release/1"},
		{func(u *Use) { u.Stack.Profile = "prd" }, `did you mean "prod"?`},
		{func(u *Use) { u.Repository = "acme/tools" }, "does not allow repository acme/tools"},
		{func(u *Use) { u.At, u.OnDefaultBranch = Source{Branch: "main"}, true }, "does not allow branch main"},
		{func(u *Use) { u.At = Source{Tag: "test"} }, "does not allow tag test"},
		{func(u *Use) { u.At = Source{Commit: "abc"} }, "does not allow pinned commits"},
		{func(u *Use) { u.Stack.Stack, u.Stack.Name = "dev", "net/prod" }, "does not allow stack net/dev"},
		{func(u *Use) { u.Stack.Config = secret("db") }, "does not allow secret db"},
		{func(u *Use) { u.Stack.Env = secret("prod-passphrase") }, "one of the installation's own credentials"},
		{func(u *Use) {
			u.Stack, u.OnDefaultBranch = Stack{Profile: "default", Stack: "dev", Env: secret("app-key")}, true
		}, "one of the installation's own credentials"},
		{func(u *Use) { u.Stack.Env = map[string]Value{"AWS_ACCESS_KEY_ID": {Text: "x"}} }, "would shadow the task role"},
	} {
		use := Use{Repository: "acme/infra", Project: "net", Stack: Stack{Stack: "prod", Profile: "prod"}, At: Source{Branch: "release/1"}}
		c.change(&use)
		if _, err := in.Permit(use); c.want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.want)
		}
	}
}

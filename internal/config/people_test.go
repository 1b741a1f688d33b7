package config

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const twoHosts = `hosts:
  github: {token: {secret: a}, readToken: {secret: b}, webhookSecret: {secret: c}}
  gitlab: {token: {secret: d}, readToken: {secret: e}, webhookSecret: {secret: f}}
  plain: {type: git, url: "https://git.example.test"}
repositories: [{name: a/hub, host: github}, {name: a/lab, host: gitlab}, {name: a/plain, host: plain}]
`

func TestANameIsOnePersonsOnlyWhereItIsListed(t *testing.T) {
	in, err := ParseInstallation("f", []byte(twoHosts+`people:
  kay: {names: [Kay.Doe@example.test], logins: {github: "@kd", gitlab: [kay-doe, "557058:0f2b"]}}
  kim: {logins: {gitlab: kd}}
`))
	require.NoError(t, err)
	hub, lab := in.PeopleOf("a/hub"), in.PeopleOf("a/lab")
	for account, person := range map[Account]string{
		{"KD", true}: "kay", {"kay.doe@example.test", false}: "kay", {"arn:aws:sts::1:assumed-role/a/kay", false}: "kay",
		{"kay", true}: "", {"kay-doe", true}: "", {"\u212aay", false}: "", {JobName("ci", "x/kay"), false}: "",
	} {
		require.Equal(t, person, hub.Find(account), account)
	}
	require.Equal(t, "kim", lab.Find(Account{"kd", true}))
	onlyKay := Approvers{Users: []string{"kay"}}
	require.True(t, hub.Includes(onlyKay, Account{"kd", true}))
	require.False(t, hub.Includes(onlyKay, Account{"kay", true}), "whoever has registered that login")
}

func TestARuleThatCannotBeEnforcedIsRefused(t *testing.T) {
	const people = "people: {kay: {names: [k@example.test], logins: {github: kd}}, kim: {}, lee: {logins: {github: []}}}\n"
	rule := func(repository, approvers string) string {
		return people + "profiles: {default: {repositories: [" + repository + "], approvers: " + approvers + "}}"
	}
	for text, problem := range map[string]string{
		rule("a/hub", "{users: [kd, lee], count: 2, notAuthor: true}"): "",
		rule("a/plain", "{users: [kay, kim], count: 2}"):               "",
		rule("a/hub", "[anybody]"):                                     "",

		rule("a/hub", "{users: [kd, k@example.test], count: 2}"): "count of 2, but `people` in the installation file lists 1 ",
		rule("a/hub", "{users: [kd, KD], count: 2}"):             "2 approvals, but users lists 1",
		rule("a/hub", "{users: [kay, max], count: 2}"):           "have to know who max is",
		rule("a/hub", "{count: 4}"):                              "count of 4, but `people` in the installation file lists 3 ",
		rule("a/hub", "{users: [kim], notAuthor: true}"):         "kim's login on host github",
		rule("a/plain", "{notAuthor: true}"):                     "a plain Git host does not say who wrote",

		"people: {kay: {names: [k]}, kim: {logins: {github: K}}}": "K stands for both kay and kim",
		"people: {kay: {logins: {githab: k}}}":                    `unknown host "githab"`,
	} {
		if _, err := ParseInstallation("f", []byte(twoHosts+text)); problem == "" {
			require.NoError(t, err, text)
		} else {
			require.ErrorContains(t, err, problem, text)
		}
	}
}

func TestWhomATypedNameMeans(t *testing.T) {
	people := People{all: map[string]Person{"lead": {Logins: map[string][]string{"github": {"l-e-a-d"}}}}}
	for names, want := range map[[2]string]bool{
		{"lead", "L-E-A-D"}: true, {"ci", "team-a/ci"}: true, {"team-a/ci", "role/team-a/ci"}: true, {"team-a/ci", "team-b/ci"}: false, {"ci", "l-e-a-d"}: false,
	} {
		require.Equal(t, want, people.Means(names[0], names[1]), names)
	}
}

package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

const environment = `name: web
runtime: yaml
config: {size: {type: string}, host: {type: string}, password: {type: string, secret: true}}
resources:
  db: {type: testcloud:File, properties: {name: "db-${pulumi.stack}", content: "${size}"}}
  site: {type: testcloud:File, properties: {name: "site-${pulumi.stack}", content: "${host} uses ${db.id}"}}
  login: {type: testcloud:File, properties: {name: "login-${pulumi.stack}", content: "${password}"}}
%s
`

func TestCompareShowsWhatDiffersAndNoSecret(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	l.SetSecret("one", "first-secret-value")
	l.SetSecret("other", "second-secret-value")
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: web, stack: staging, config: {size: small, host: staging.example.com, password: {secret: one}}",
		"dir: web, stack: prod, promoteFrom: staging, config: {size: large, host: prod.example.com, password: {secret: other}}"))
	repo.Write("web/Pulumi.yaml", fmt.Sprintf(environment, ""))
	repo.Ship()
	l.Wait()
	l.Stackrun("pause", "web/prod")
	repo.Write("web/Pulumi.yaml", fmt.Sprintf(environment, "  cache: {type: testcloud:File, properties: {name: cache}}"))
	added := repo.Commit()
	repo.Write("README.md", "Nothing watches this.")
	repo.Ship()
	l.Wait()

	text := l.Stackrun("compare", "web/staging", "web/prod")
	for _, line := range []string{
		`Commits: web/prod is 1 commit behind web/staging\n  Only in web/staging:\n    ` + added[:7],
		`size +"small" +"large"\n`, `password +\[secret\] +\[secret\] +not compared\n`, `Providers: 1 the same\n`,
		`Resources: 1 different, 1 only in web/staging, 1 with secrets, 1 different only in names and IDs\n`,
		`  cache \(testcloud:index:File\), only in web/staging\n`, `\n    content +"small" +"large"\n`,
	} {
		require.Regexp(t, line, text)
	}
	all := l.Stackrun("compare", "web/prod", "web/staging", "--all", "--json")
	require.NotContains(t, text+all, "secret-value")
	c := harness.Decode[protocol.Comparison](t, all)
	require.Equal(t, []int{0, 1, 4}, []int{c.Commits.Behind.Count, c.Commits.Ahead.Count, len(c.Resources.Listed)})
	require.Equal(t, compare.OnlySecond, c.Resources.Listed[0].Kind)
	require.Empty(t, c.Notes)

	unknown := l.Try("stackrun", "compare", "web/staging", "web/prd")
	require.Equal(t, 2, unknown.Code)
	require.Contains(t, unknown.Stderr, "web/prod")
}

func TestStacksOfTheFirstFormatAreCountedAndCompared(t *testing.T) {
	l := openFixture(t, "format-1-busy.tar.gz", busyClock)
	cookie := l.SignIn()
	_, page := harness.Request(t, http.MethodGet, l.Info.URL+"/?view=projects", nil, "Cookie", cookie.Name+"="+cookie.Value)
	for _, count := range []string{"All <b>6</b>", "Need a person <b>4</b>", "Awaiting approval <b>3</b>", "Paused <b>1</b>"} {
		require.Contains(t, page, count)
	}
	require.Contains(t, l.Stackrun("compare", "saved/dev", "web/staging"), "`stackrun run web/staging inventory`")

	for _, stack := range []string{"saved/dev", "web/staging"} {
		l.Stackrun("run", stack, "inventory", "--wait")
	}
	text := l.Stackrun("compare", "saved/dev", "web/staging")
	require.Regexp(t, `password +\[secret\] +\[secret\] +not compared`, text)
	require.NotContains(t, text, "Note:")
}

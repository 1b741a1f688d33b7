package browser

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

// tour opens pages at a desktop's width in light colours and at a phone's in dark ones.
func (b *tab) tour(pages map[string]string) {
	b.t.Helper()
	before, backgrounds := b.width, map[string]bool{}
	for width, scheme := range map[int64]string{desktopWidth: "light", phoneWidth: "dark"} {
		b.resize(width)
		run(b, chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
			_, err := cdp.Call(ctx, t, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			return err
		}))
		for _, name := range slices.Sorted(maps.Keys(pages)) {
			b.open(pages[name])
			b.shoot(name)
			require.Equal(b.t, name == "missing", strings.Contains(b.text("h1"), "Not found"), name)
		}
		backgrounds[run(b, chromedp.Evaluate[string]("getComputedStyle(document.body).backgroundColor"))] = true
	}
	require.Len(b.t, backgrounds, 2)
	b.resize(before)
}

const networkProgram = `name: network
runtime: yaml
resources:
  vpc: {type: testcloud:File, properties: {name: vpc, content: 10.0.0.0/16}}
  subnet-a: {type: testcloud:File, properties: {name: %s, content: "${vpc.content} a"}}
  subnet-b: {type: testcloud:File, properties: {name: subnet-b, content: "${vpc.content} %s"}}
  routes: {type: testcloud:File, properties: {name: routes, content: "${subnet-b.name} ${vpc.name}"}}
  %s: {type: testcloud:File, properties: {name: %[3]s, content: rules}}
outputs:
  vpc: ${vpc.content}
  password: {fn::secret: hunter2-hunter2}
`

func TestEveryPageFitsADesktopAndAPhone(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	b := newTab(t, l.Info.URL)
	b.tour(map[string]string{"signin": "/signin"})
	b.signIn(l.Info.Token)
	b.tour(map[string]string{"empty-stacks": "/", "empty-runs": "/runs", "empty-waiting": "/waiting", "empty-graph": "/graph", "empty-deliveries": "/deliveries"})
	b.open("/")
	require.Contains(t, b.text(".empty"), "No repository yet")

	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: network, stack: prod, approval: destructive, drift: {schedule: '0 6 * * *'}", "dir: app, stack: staging, inputs: {image: 'v[0-9]+'}",
		"dir: app, stack: prod, promoteFrom: app/staging, dependsOn: [network/prod]", "dir: db, stack: prod, dependsOn: [network/prod], policy: {neverDelete: ['*']}",
		"dir: dns, stack: prod"))
	repo.Write("network/Pulumi.yaml", fmt.Sprintf(networkProgram, "subnet-a", "b", "firewall"))
	for _, name := range []string{"app", "db", "dns"} {
		repo.Write(name+"/Pulumi.yaml", harness.Program(name, "name: "+name+", content: one"))
	}
	repo.Ship()
	l.Wait()
	require.NoError(t, os.WriteFile(l.Cloud.Paths("dns")[0], []byte("changed by hand"), 0o600))
	l.Stackrun("run", "dns/prod", "drift")
	repo.Write("db/Pulumi.yaml", harness.Program("db", "name: renamed, content: one"))
	repo.Ship()
	stopped := l.Ended("db/prod", lifecycle.Failed)
	repo.Write("network/Pulumi.yaml", fmt.Sprintf(networkProgram, "subnet-c", "c", "gateway"))
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: app, content: two, fail: 'quota exceeded for instances in eu-central-1'"))
	repo.Git("commit", "--all", "--message", "Move the first subnet and replace the firewall with a gateway")
	repo.Push()
	repo.Push("HEAD:refs/heads/experiment")
	awaiting, failed := l.Ended("network/prod", lifecycle.AwaitingApproval), l.Ended("app/staging", lifecycle.Failed)
	l.Stackrun("token", "create", "--person", "ci", "--role", "operator", "--stacks", "app/*", "--note", "the nightly job")
	l.SetSecret("old-token", "no longer needed")
	l.Stackrun("freeze", "dns/*", "--reason", "the registrar is moving our zones", "--until", "3d")

	b.tour(map[string]string{
		"stacks": "/", "waiting": "/waiting", "freezes": "/freezes", "secrets": "/secrets", "stack-inputs": "/stack?stack=app/staging",
		"stack": "/stack?stack=network/prod", "stack-drifted": "/stack?stack=dns/prod", "resources": "/resources?stack=network/prod",
		"runs": "/runs", "run-awaiting": protocol.RunPage(awaiting.ID), "run-failed": protocol.RunPage(failed.ID), "run-policy": protocol.RunPage(stopped.ID),
		"run-held": protocol.RunPage(l.Runs("app/prod")[0].ID), "log": protocol.RunPage(failed.ID) + "/log", "graph": "/graph", "deliveries": "/deliveries",
		"audit": "/audit", "tokens": "/tokens", "commit": protocol.CommitPage("local/infra", repo.Head()), "missing": "/stack?stack=network/pord",
	})

	b.open("/")
	require.Equal(t, strings.Fields("network/prod app/staging db/prod dns/prod app/prod"), strings.Fields(b.text("[data-row]")), "what needs a person comes first")
	run(b, chromedp.KeyEvent("jj"))
	require.Equal(t, "app/staging", b.text(":focus"))
	run(b, chromedp.KeyEvent("/"))
	require.Equal(t, 1, b.count("input[type=search]:focus"))
	run(b, chromedp.SetValue(chromedp.CSS(":focus"), "prod DB"))
	_, err := chromedp.RunResponse(b.ctx, chromedp.KeyEvent(kb.Enter))
	require.NoError(t, err)
	require.Equal(t, "db/prod", b.text("[data-row]"))
	b.open("/?show=drifted")
	require.Equal(t, "dns/prod", b.text("[data-row]"))

	b.open(protocol.RunPage(awaiting.ID))
	require.Equal(t, strings.Fields("delete replace update create"), slices.Compact(strings.Fields(b.text(".op"))))
	b.open(protocol.RunPage(failed.ID))
	require.Regexp(t, `(?s)Failed while applying.*quota exceeded.*Push a fix`, b.text("#verdict"))
	b.open(protocol.RunPage(stopped.ID))
	require.Regexp(t, `(?s)neverDelete.*mandatory`, b.text("#findings"))
	require.Contains(t, b.text("#verdict"), "Nothing was changed")

	b.open("/stack?stack=network/prod")
	require.Regexp(t, `(?s)password.*\[secret\].*vpc.*10\.0\.0\.0/16`, b.text(".outputs"))
	require.Contains(t, b.text(".columns"), "Next drift")
	require.Equal(t, []int{5, 4}, []int{b.count(".node"), b.count(".edge")})
	b.open("/graph")
	require.Equal(t, []int{4, 3, 1}, []int{b.count(".node"), b.count(".edge"), b.count(".edge.dashed")})
	b.open("/deliveries")
	require.Regexp(t, `(?s)push to branch experiment.*No stack is at branch experiment; stackrun follows branch main.*`+
		`started 3 runs.*network/prod.*db/prod.*still failing.*1 other stack did not run.*dns/prod.*nothing that the stack watches changed`, b.text("tbody"))

	b.open("/runs")
	run(b, chromedp.SetValue(chromedp.CSS("select[name=state]"), "failed"))
	run(b, chromedp.SendKeys(chromedp.CSS("input[name=commit]"), failed.Commit[:7]))
	b.follow(".search button")
	require.Equal(t, strings.Fields("up of app/staging"), strings.Fields(b.text("[data-row]")))
	b.open("/runs?operation=drift")
	require.Equal(t, "drifted", b.text("tbody .badge"))

	b.follow("header a[href='/waiting']")
	require.Equal(t, strings.Fields("app/staging db/prod dns/prod"), strings.Fields(b.text("#stacks [data-row]")))
	require.Regexp(t, `(?s)up of network/prod.*Plan 1.*Move the first subnet.*delete.*firewall`, b.text(".plan"))
	run(b, chromedp.Click(chromedp.CSS(".plan label")))
	// Enter sends nothing, so the button is still there to be pressed.
	run(b, chromedp.KeyEvent(kb.Enter))
	require.Equal(t, http.StatusOK, b.follow("#reject"))
	require.Contains(t, b.text("#answered"), "You rejected plan 1 of network/prod")
	require.Zero(t, b.count(".plan"))

	l.Stackrun("run", "network/prod", "up")
	l.Ended("network/prod", lifecycle.AwaitingApproval)
	b.open("/waiting")
	run(b, chromedp.Click(chromedp.CSS(".plan label")))
	require.Equal(t, http.StatusOK, b.follow("#approve"))
	l.Ended("network/prod", lifecycle.Succeeded)

	// An incident, from the pages alone.
	fill := func(selector, text string) { run(b, chromedp.SendKeys(chromedp.CSS(selector), text)) }
	b.follow("#frozen a")
	fill("form[action='/freezes'] input[name=pattern][required]", "app/*")
	fill("form[action='/freezes'] input[name=reason]", "checkout is down")
	b.follow("#freeze")
	b.open("/stack?stack=app/staging")
	fill("#inputs input[name=value]", "v2")
	b.follow("#inputs button")
	require.Regexp(t, `(?s)with image=v2 +is queued.*checkout is down`, b.text("#changed"))

	b.open("/freezes")
	fill("#pauses input[name=pattern]", "app/*")
	b.follow("#pause")
	require.Contains(t, b.text("#changed"), "Paused app/prod, app/staging")
	b.open("/stack?stack=app/prod")
	run(b, chromedp.Click(chromedp.CSS("#hotfix summary")))
	fill("#hotfix input[name=commit]", "experiment")
	b.follow("#hotfix button")
	b.await("#verdict", "Move the first subnet")
	require.Contains(t, b.text(".unpromoted"), "1 commit that app/staging has not deployed")
	b.tour(map[string]string{"run-hotfix": protocol.RunPage(l.Runs("app/prod")[0].ID), "stack-held": "/stack?stack=app/prod"})
	b.open("/stack?stack=app/prod")
	b.follow("#resume")
	require.Regexp(t, `(?s)hotfix of app/prod.*froze app/\*`, b.text("#changed"))
	b.follow("#unpin")
	b.open("/freezes")
	b.follow("tr:last-child .thaw")
	require.Regexp(t, `(?s)app/\* is over.*up of app/staging.*paused the stack`, b.text("#changed"))

	b.follow("header a[href='/secrets']")
	run(b, chromedp.Click(chromedp.CSS("tbody summary")))
	fill("input[name=confirm]", "old-token")
	b.follow("tbody button")
	require.Contains(t, b.text(".empty"), "No secrets")
}

func TestMarkupShowsAsText(t *testing.T) {
	t.Parallel()
	markup := func(place string) string {
		return `"'></title></pre><img/src=x/onerror=alert(1)><em>` + place + `</em>`
	}
	branch := "<em>branch</em>&amp;"
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	wait := fmt.Sprintf("until [ -f %s/go ]; do sleep 0.1; done; cat log.txt", l.Cloud.Dir)
	repo.Write("stackrun.yaml", l.Cloud.Settings(fmt.Sprintf("dir: app, branch: %q, hooks: {beforeApply: %q}", branch, wait)))
	repo.Write("app/log.txt", markup("log")+"\u202e\n")
	repo.Write("app/Pulumi.yaml", fmt.Sprintf("name: app\nruntime: yaml\nresources:\n  %q: {type: testcloud:File, properties: {name: a, content: %q}}\noutputs:\n  %q: %q\n",
		markup("resource"), markup("property"), markup("key"), markup("output")))
	repo.Git("add", "--all")
	repo.Git("commit", "--message", markup("message"))
	repo.Push()
	repo.Push("HEAD:refs/heads/" + branch)
	id := l.Runs()[0].ID

	b := newTab(t, l.Info.URL)
	shows := func(page string, places ...string) {
		t.Helper()
		if page != "" {
			b.open(page)
		}
		for _, place := range places {
			require.Contains(t, b.text("main"), "<em>"+place+"</em>", page)
		}
		require.Zero(t, b.count("main em, main img"), page)
		require.NotContains(t, b.text("main"), "\u202e")
	}
	b.open(printedLink(l) + "&next=" + protocol.RunPage(id))
	b.await("#verdict", "Running a hook")
	l.Cloud.Release("go")
	b.await("#verdict", "Deployed")
	// First as the script has put it there, and then as the server does.
	for _, page := range []string{"", protocol.RunPage(id)} {
		shows(page, "message", "branch", "resource", "property", "log")
	}
	l.Stackrun("pause", "app/dev", "--reason", markup("reason"))
	l.Stackrun("freeze", "**", "--reason", markup("freeze"))
	shows("/freezes", "freeze")
	shows(protocol.RunPage(id)+"/log", "log", "freeze")
	shows("/", "branch", "reason")
	shows("/waiting", "reason")
	shows("/runs", "message", "branch")
	shows("/stack?stack=app/dev", "message", "branch", "resource", "key", "output", "reason")
	shows("/resources?stack=app/dev", "resource")
	b.follow("[data-row]")
	shows("", "resource")
	shows("/deliveries", "branch")
	shows("/audit", "reason")
	shows("/stack?stack=<em>name</em>", "name")
}

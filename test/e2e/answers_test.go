package e2e

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

// conversation is stackrun with a person at its keyboard.
type conversation struct {
	*harness.Process
	keyboard io.Writer
	asked    int
}

func converse(s harness.Shell, args ...string) *conversation {
	keyboard, input, err := pty.Open()
	require.NoError(s.T, err)
	s.T.Cleanup(func() { _, _ = keyboard.Close(), input.Close() })
	cmd := exec.Command("stackrun", args...)
	cmd.Env, cmd.Stdin = s.Env, input
	return &conversation{Process: harness.Start(s.T, cmd), keyboard: keyboard}
}

// question waits for the next one, and returns what was printed since the last.
func (c *conversation) question() string {
	const prompt = "Type yes to continue:"
	c.asked++
	c.Await("it asks", func() bool { return strings.Count(c.Output(), prompt) == c.asked })
	return strings.Split(c.Output(), prompt)[c.asked-1]
}

func (c *conversation) say(line string) { _, _ = io.WriteString(c.keyboard, line+"\n") }

func TestSeveralPlansAreShownAndAnsweredTogether(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings(
		"dir: base, stack: prod, approval: always", "dir: dns, stack: prod, approval: always", "dir: tip, stack: prod, approval: always, dependsOn: [base/prod]"))
	for _, name := range []string{"base", "dns", "tip"} {
		repo.Write(name+"/Pulumi.yaml", harness.Program(name, "name: "+name+", content: one"))
	}
	commit := repo.Ship()
	base, dns := l.Ended("base/prod", lifecycle.AwaitingApproval), l.Ended("dns/prod", lifecycle.AwaitingApproval)
	listed := func(filters ...string) (stacks []string) {
		for _, run := range l.Runs(filters...) {
			stacks = append(stacks, run.Stack)
		}
		return stacks
	}
	require.ElementsMatch(t, []string{"base/prod", "dns/prod"}, listed("--state", "awaiting_approval"))
	require.Equal(t, []string{"tip/prod"}, listed("--state", "queued,failed", "--operation", "up", "--commit", commit[:7]))
	require.Contains(t, l.Stackrun("explain", "base/prod"), ") awaits approval: ")

	slip := l.Try("stackrun", "approve", "base/prod", "dns/pord", "--yes")
	require.Equal(t, harness.Result{Code: 2, Stderr: "stackrun: there is no stack \"dns/pord\"; did you mean \"dns/prod\"?\n"}, slip)
	require.JSONEq(t, "{\"error\": \"there is no run \\\"nope\\\"; `stackrun runs` lists them\", \"exitCode\": 2, \"status\": 404}", l.Try("stackrun", "show", "nope", "--json").Stdout)

	declined := converse(l.Shell, "approve", "*/prod")
	require.Regexp(t, `(?s)base/prod: plan 1 of up .*Asks because.*create file0.*dns/prod: plan 1 .*create file0.*This approves 2 plan`, declined.question())
	declined.say("no")
	require.Equal(t, 1, declined.Wait())

	// While the person reads, a push replaces one of the plans.
	reading := converse(l.Shell, "approve", "base/prod", dns.ID, "tip/*")
	reading.question()
	repo.Write("base/Pulumi.yaml", harness.Program("base", "name: base, content: two"))
	repo.Ship()
	l.Wait()
	reading.say("yes")
	require.Equal(t, 1, reading.Wait())
	require.Regexp(t, `(?s)base/prod: cannot approve: run `+base.ID+` has already ended: it was superseded.*dns/prod: approved plan 1.*no plan yet\n  tip/prod: .*depends on base/prod.*--wait`, reading.Output())
	l.Ended("dns/prod", lifecycle.Succeeded)
	require.Empty(t, l.Cloud.Contents("base"))

	staying := converse(l.Shell, "approve", "*/prod", "--wait", "--detailed-exit-code")
	require.Regexp(t, `(?s)tip/prod: run \w+ has no plan yet.*base/prod: plan 1.*"two".*This approves 1 plan`, staying.question())
	staying.say("yes")
	require.Contains(t, staying.question(), "tip/prod: plan 1")
	staying.say("yes")
	require.Equal(t, 3, staying.Wait())
	require.Equal(t, []string{"two", "one"}, append(l.Cloud.Contents("base"), l.Cloud.Contents("tip")...))
	require.Equal(t, 3, strings.Count(l.Stackrun("audit"), "approve "))

	require.Contains(t, l.Stackrun("run", "dns/prod", "drift", "--detailed-exit-code"), ") succeeded: no drift")
	l.Cloud.Edit("dns", "by hand")
	drift := l.Try("stackrun", "run", "dns/prod", "drift", "--detailed-exit-code")
	require.Equal(t, 3, drift.Code)
	require.Contains(t, drift.Stdout, ") found drift: 1 resource has drifted")
	require.Contains(t, l.Stackrun("explain", "dns/prod"), "dns/prod has drifted.")

	l.Stackrun("run", "tip/prod", "destroy", "--yes", "--target", "**::file0")
	targeted := l.Ended("tip/prod", lifecycle.AwaitingApproval)
	require.Equal(t, []string{"**::file0"}, l.Show(targeted.ID).InForce.Targets)
	asking := converse(l.Shell, "approve", "tip/prod")
	for _, text := range []string{asking.question(), l.Stackrun("show", targeted.ID)} {
		require.Regexp(t, `Targeted +it leaves out every resource but \*\*::file0`, text)
	}
	rejection := l.Try("stackrun", "reject", "dns/prod", "tip/prod", "--yes", "--json")
	answers := harness.Decode[struct {
		Answered []protocol.Run
		Refused  []struct{ Stack string }
	}](t, rejection.Stdout)
	require.Equal(t, []any{1, lifecycle.Rejected, "dns/prod"}, []any{rejection.Code, answers.Answered[0].State, answers.Refused[0].Stack})
}

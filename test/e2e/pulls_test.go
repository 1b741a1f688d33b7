package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/test/harness"
)

func TestARequestFromItsOpeningToItsApproval(t *testing.T) {
	t.Parallel()
	for kind, saltCommitted := range map[config.HostType]bool{config.GitHub: true, config.GitLab: false} {
		t.Run(string(kind), func(t *testing.T) {
			s := startSite(t, kind, "people: {writer: {logins: {code: writer}}, alice: {logins: {code: alice}}, bob: {logins: {code: bob}}}")
			s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, approval: destructive, approvers: {count: 2, notAuthor: true}"))
			program(s.repo, "name: a, content: one", "name: b")
			s.ship()
			s.Ended(app, lifecycle.Succeeded)

			s.branch("feature")
			if saltCommitted {
				s.repo.Write("app/Pulumi.dev.yaml", "encryptionsalt: "+export(t, s.Local, s.repo).Deployment.Secrets.State.Salt)
			}
			program(s.repo, "name: a, content: two", "name: b")
			number := s.open(false)
			require.Contains(t, s.report(number), `~ content: "one" => "two"`)
			require.Contains(t, s.say(number, "alice", "/stackrun approve"), "once the pull request is merged")

			program(s.repo, "name: a, content: {fn::secret: three}")
			head := s.ship()
			require.Regexp(t, `(?s)\| previewed \| \*\*1\*\* \| 0 \| 1 \| 0 \|.*- delete file1.*~ update file0`, s.report(number))
			require.Len(t, s.ours(number), 2, "the report and the one reply")
			require.Equal(t, "success: Previewed 1 stack", s.summary(head))
			require.Equal(t, []string{"one"}, s.Cloud.Contents("a"))

			early := s.host.SayLate(number, "alice", "/stackrun approve")
			merged := s.host.Merge(number)
			run := s.Ended(app, lifecycle.AwaitingApproval)
			require.Equal(t, merged, run.Commit)
			require.Contains(t, s.report(number), "**awaiting approval**")
			require.Contains(t, s.replyTo(number, early), "is newer than that comment")
			require.Contains(t, s.say(number, "stranger", "/stackrun approve"), "stranger may not approve")
			require.Contains(t, s.say(number, "writer", "/stackrun approve"), "its authors may not approve")
			require.Contains(t, s.say(number, "alice", "/stackrun approve app/deb"), `did you mean "app/dev"?`)
			require.Contains(t, s.say(number, "alice", "/stackrun deploy"), "that is no command")
			require.Empty(t, s.replyTo(number, early), "a command that is delivered again does nothing")
			for range 2 {
				require.Empty(t, s.say(number, "alice", "/stackrun approve"))
			}
			require.Contains(t, s.Ended(app, lifecycle.AwaitingApproval).Waiting, "1 more approval")

			require.Empty(t, s.say(number, "bob", "/stackrun approve `app/dev`\nLooks good."))
			require.Equal(t, run.ID, s.Ended(app, lifecycle.Succeeded).ID)
			require.Contains(t, s.Stackrun("logs", run.ID), "so that plan is applied")
			require.Equal(t, []string{"three"}, s.Cloud.Contents("a"))
			require.Empty(t, s.Cloud.Contents("b"))
			require.Contains(t, s.report(number), "| deployed |")
		})
	}
}

const twoProfiles = `profiles:
  default: {stacks: ["*/dev"], previewSecrets: [shared], newStacks: true}
  production: {stacks: ["*/prod"]}
`

func TestARequestCannotTakeMoreThanItsStackHas(t *testing.T) {
	requireProc(t)
	s := startSite(t, config.GitHub, twoProfiles)
	for _, name := range []string{"shared", "private", "other"} {
		s.SetSecret(name, name+"-value")
	}
	pack(t, s.repo, "policy/words")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings(
		"dir: app, approval: destructive, plan: compare, policy: {packs: [policy/words]}, config: {word: fine}, env: {SHARED: {secret: shared}, PRIVATE: {secret: private}}"))
	s.repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '${word}'", "name: e, content: "+environ)+"config: {word: {type: string}}\n")
	s.ship()
	s.Ended(app, lifecycle.Succeeded)

	s.branch("grab")
	s.repo.Write("policy/words", "#!/bin/sh\nexit 0\n")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings(
		"dir: app, profile: production, backend: 's3://elsewhere', config: {word: forbidden, key: {secret: other}}, env: {OTHER: {secret: other}}",
		"dir: new, profile: production, stack: prod, env: {OTHER: {secret: other}, SHARED: {secret: shared}}"))
	s.repo.Write("new/Pulumi.yaml", harness.Program("new", "name: n, content: "+environ))
	number := s.open(false)
	report := s.report(number)
	require.Contains(t, report, "without this pull request's changes to its backend, env, profile, secret config key")
	require.Contains(t, report, "**Weakens a guard:** `approval` (`from destructive to never`)")
	require.Contains(t, report, "words/forbidden (mandatory) on file0: it says forbidden", "its plain config is previewed, under the default branch's pack")
	require.Contains(t, report, "profile production does not allow stack app/dev", "its copy is validated")
	require.Contains(t, report, "goes without 1 secret (private)")
	require.Contains(t, s.summary(s.repo.Head()), "failure")

	listed, added := s.Stackrun("show", s.Runs(app)[0].ID), ""
	for _, run := range s.Runs() {
		if run.Stack == "new/prod" {
			require.Equal(t, lifecycle.Succeeded, run.State, run.Error)
			added = s.Stackrun("show", run.ID)
		}
	}
	require.Contains(t, listed, "SHARED=[secret]")
	require.Contains(t, listed, "PULUMI_BACKEND_URL=file://", "a copy of its state")
	require.NotRegexp(t, "PRIVATE=|OTHER=|-value", listed+report, "nor does the old value show, which the state has in the clear")
	require.Contains(t, added, "STACKRUN_STACK=new/prod")
	require.Contains(t, added, "its profile may not read the state")
	require.NotRegexp(t, "SHARED=|OTHER=", added)
	require.Equal(t, lifecycle.HealthOK, s.Stacks()[app].State, "a preview never alters the stack")
	require.Len(t, s.Stacks(), 1)
}

func TestAForkRunsOnlyWhatSomeoneHasAllowed(t *testing.T) {
	s := startSite(t, config.GitLab, "profiles: {default: {newStacks: true}}")
	s.repo.Write("README.md", "Nothing yet")
	s.ship()
	s.branch("theirs")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app"))
	program(s.repo, "name: a, content: one")
	number := s.open(true)
	require.Contains(t, s.report(number), "is from a fork")
	require.Contains(t, s.summary(s.repo.Head()), "pending: From a fork")
	require.Contains(t, s.say(number, "stranger", "/stackrun preview"), "takes write access")
	require.Empty(t, s.Runs())

	require.Empty(t, s.say(number, "alice", "/stackrun preview"))
	require.Contains(t, s.report(number), `+ content: "one"`)

	late := s.host.SayLate(number, "alice", "/stackrun preview")
	program(s.repo, "name: a, content: swapped")
	head := s.ship()
	require.Contains(t, s.summary(head), "pending: From a fork")
	require.Contains(t, s.replyTo(number, late), "came after that comment")
	require.Len(t, s.Runs(), 1)
	require.Empty(t, s.say(number, "alice", "/stackrun preview"))
	require.Contains(t, s.report(number), `+ content: "swapped"`)
	require.Empty(t, s.Cloud.Journal())
}

func TestARequestIsPreviewedAsMerged(t *testing.T) {
	s := startSite(t, config.GitHub, "profiles: {default: {newStacks: true}}")
	const later = "dir: later, branch: later, dependsOn: [app]"
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app", later)+"\n\n\npresets: {}\n")
	s.repo.Write("later/Pulumi.yaml", "name: later")
	program(s.repo, "name: a, content: one", "name: b")
	first := s.ship()
	s.Ended(app, lifecycle.Succeeded)
	program(s.repo, "name: a, content: one", "name: b", "name: c")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: later, stack: newer, branch: later, onRemove: destroy", "dir: app", later)+"\n\n\npresets: {}\n")
	s.ship()
	s.Ended(app, lifecycle.Succeeded)
	behind := func(name string) { s.repo.Git("switch", "--quiet", "--create", name, first) }

	behind("docs")
	s.repo.Write("README.md", "Words")
	number := s.open(false)
	require.Equal(t, "success: No stack is touched", s.summary(s.repo.Head()))
	require.Empty(t, s.ours(number))

	behind("behind")
	program(s.repo, "name: a, content: two", "name: b")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app", later, "dir: new")+"\n\n\npresets: {}\n")
	s.repo.Write("new/Pulumi.yaml", refers("new", "app"))
	report := s.report(s.open(false))
	require.Equal(t, change.Counts{Update: 1, Same: 3}, s.Runs(app)[0].Changes, "c is not deleted")
	require.Contains(t, report, `+ content: "one"`, "a new stack reads the state that it refers to")
	require.NotContains(t, report, "later/newer", "nor is a stack that main has added since")
	require.Regexp(t, "wait for the ones above.*`later/dev`", report)

	behind("conflict")
	program(s.repo, "name: a, content: one", "name: b", "name: other")
	require.Contains(t, s.report(s.open(false)), "the pull request conflicts with main in app/Pulumi.yaml")
	conflicting := s.repo.Head()
	require.Contains(t, s.summary(conflicting), "failure: 1 of 1 preview failed")

	// Main takes its c back, which ends the conflict, and nobody has to ask for a preview.
	s.repo.Git("switch", "--quiet", "main")
	program(s.repo, "name: a, content: one", "name: b")
	s.ship()
	require.Equal(t, "success: Previewed 1 stack", s.summary(conflicting))
}

func TestSettingsArePreviewedOnTheCodeThatAStackFollows(t *testing.T) {
	s := startSite(t, config.GitHub, "profiles: {default: {tags: ['v*']}}")
	write := func(code, word string) {
		s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, tag: 'v*', config: {word: "+word+"}"))
		s.repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: '"+code+" ${word}'")+"config: {word: {type: string}}\n")
	}
	write("tagged", "one")
	s.repo.Commit()
	s.repo.Git("tag", "v1.0.0")
	s.repo.Push("--tags")
	s.ship()
	s.Ended(app, lifecycle.Succeeded)
	s.branch("feature")
	write("untagged", "two")
	require.Contains(t, s.report(s.open(false)), `"tagged one" => "tagged two"`)
}

// refers returns a program whose one file holds the output of each of the other projects' dev stacks.
func refers(project string, others ...string) string {
	text, content := "name: "+project+"\nruntime: yaml\nresources:\n", ""
	for _, other := range others {
		text += fmt.Sprintf("  %s: {type: pulumi:pulumi:StackReference, properties: {name: organization/%[1]s/dev}}\n", other)
		content += fmt.Sprintf(`${%s.outputs["content"]}`, other)
	}
	return text + fmt.Sprintf("  file: {type: testcloud:File, properties: {name: %s, content: '%s'}}\noutputs: {content: '${file.content}'}\n", project, content)
}

func TestANewCommitAndAClosingCancelPreviews(t *testing.T) {
	s := startSite(t, config.GitHub, "")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app"))
	program(s.repo, "name: a, waitFor: go")
	s.ship()
	s.Cloud.Await("begin create a")

	// The previews wait for the deploy, which keeps them open.
	s.branch("feature")
	program(s.repo, "name: a, content: one")
	first := s.ship()
	number := s.host.Open("writer", "feature", "main", false)
	await := func(runs int, state lifecycle.RunState) {
		harness.Eventually(t, fmt.Sprint("run ", runs, " is ", state), func() bool { all := s.Runs(); return len(all) == runs && all[0].State == state })
	}
	await(2, lifecycle.Queued)
	program(s.repo, "name: a, content: two")
	second := s.ship()
	await(3, lifecycle.Queued)
	require.Contains(t, s.Runs()[1].Error, "cancelled by a newer commit")
	s.host.Say(number, "alice", "/stackrun cancel")
	await(3, lifecycle.Cancelled)
	s.host.Say(number, "alice", "/stackrun preview app/dev")
	await(4, lifecycle.Queued)
	s.host.Close(number)
	await(4, lifecycle.Cancelled)
	require.Contains(t, s.wanted(first), "A newer commit took its place")
	require.Contains(t, s.wanted(second), "cancelled")

	// What happens while the host is refusing is posted once it has stopped, and not before.
	const pause = 3 * time.Second
	harness.Eventually(t, "all is posted", func() bool {
		return !strings.Contains(s.Try("stackrun", "wait", "--timeout", "0s").Stderr, "being sent")
	})
	s.host.Fail(http.StatusForbidden, "Retry-After", "3")
	requests, began := s.host.Requests(), time.Now()
	s.Cloud.Release("go")
	harness.Eventually(t, "the host has refused", func() bool { return s.host.Requests() > requests })
	s.host.Fail(0)
	harness.Eventually(t, "the result is posted", func() bool {
		statuses := s.host.Statuses()
		return strings.HasPrefix(statuses[len(statuses)-1].Description, "Deployed")
	})
	require.GreaterOrEqual(t, time.Since(began), pause)
}

// wanted is the request's status of a commit as stackrun has it, without waiting.
func (s site) wanted(commit string) string {
	return s.Statuses("acme/infra", commit)[pull.Context].Description
}

func TestCheckRunsAndTheMergeQueue(t *testing.T) {
	s := startSite(t, githubApp, "")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, approval: always"))
	program(s.repo, "name: a, content: one")
	commit, name := s.ship(), "stackrun/app/dev"
	click := func(commit, name, label, user string) {
		t.Helper()
		s.Wait()
		check := s.check(commit, name)
		require.Contains(t, check.Buttons, label, check)
		s.host.Click(commit, name, check.Buttons[label], user)
		s.Wait()
	}
	click(commit, name, "Approve", "stranger")
	require.Contains(t, s.check(commit, name).Title, "Refused: stranger may not approve")
	click(commit, name, "Reject", "alice")
	s.Ended(app, lifecycle.Rejected)
	click(commit, name, "Re-run", "alice")
	click(commit, name, "Approve", "alice")
	s.Ended(app, lifecycle.Succeeded)
	require.Equal(t, "success", s.check(commit, name).Conclusion)

	s.branch("feature")
	program(s.repo, "name: a, content: two")
	number := s.open(false)
	click(s.repo.Head(), pull.Context, "Re-run", "alice")
	require.Len(t, s.Runs(), 4)
	queued := s.host.Enqueue(number)
	require.Equal(t, "success: Previewed 1 stack", s.summary(queued))
	run := s.Runs()[0]
	require.Equal(t, []any{lifecycle.Preview, queued, 1}, []any{run.Operation, run.Commit, run.Changes.Update})
}

func TestAHugeAndHostilePreview(t *testing.T) {
	const oldSecret, newSecret, hostile = "old-5ecret-value", "new-5ecret-value", "```` <img src=x> @alice #1 | x"
	s := startSite(t, config.GitHub, `profiles: {default: {previewSecrets: ["*"]}}`)
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, config: {password: {secret: password}}"))
	write := func(more string) {
		s.repo.Write("app/Pulumi.yaml", "name: app\nruntime: yaml\nconfig: {password: {type: string, secret: true}}\nresources:\n"+
			"  a: {type: testcloud:File, properties: {name: a, content: '${password}'}}\n"+more+"outputs: {password: '${password}'}\n")
	}
	write(fmt.Sprintf("  h: {type: testcloud:File, name: %q, properties: {name: h}}\n", hostile))
	s.SetSecret("password", oldSecret)
	s.ship()
	s.Ended(app, lifecycle.Succeeded)

	s.SetSecret("password", newSecret)
	s.branch("huge")
	var many strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&many, "  many%04d: {type: testcloud:File, properties: {name: m%[1]d}}\n", i)
	}
	write(many.String())
	report := s.report(s.open(false))
	require.Equal(t, change.Counts{Create: 2000, Update: 1, Delete: 1, Same: 1}, s.Runs()[0].Changes)
	require.InDelta(t, 64_000, len(report), 1536, "it uses the room that there is")
	require.Regexp(t, "(?s)`````diff\n.*- delete "+regexp.QuoteMeta(hostile)+".*\n`````\n", report)
	require.Equal(t, 1, strings.Count(report, "@alice"))

	link := regexp.MustCompile(`\[all of it\]\((.*?)\)`).FindStringSubmatch(report)[1]
	require.Equal(t, s.Info.URL+"/runs/"+s.Runs()[0].ID, link)
	all := s.Stackrun("show", s.Runs()[0].ID)
	require.Contains(t, all, `+ name: "m1999"`)
	require.Contains(t, all, `~ content: "[secret]" => "[secret]"`)
	require.Contains(t, all, `~ password: "[secret]" => "[secret]"`)
	require.NotContains(t, report+all+s.Stackrun("logs", s.Runs()[0].ID)+fmt.Sprint(s.host.Statuses()), "5ecret")
}

func TestACommentsLinkNeedsSignInUnlessDiffsArePublic(t *testing.T) {
	s := startSite(t, config.GitHub, "publicDiffs: true\nprofiles: {default: {newStacks: true}}")
	s.ship()
	s.branch("feature")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app"))
	program(s.repo, "name: a, content: proposed")
	link := regexp.MustCompile(`\[preview\]\((.*?)\)`).FindStringSubmatch(s.report(s.open(false)))[1]
	get := func(link string, header ...string) string {
		status, text := harness.Request(t, http.MethodGet, link, nil, header...)
		return fmt.Sprint(status, " ", text)
	}
	require.Regexp(t, `(?s)^200 .*"proposed"`, get(link))
	require.Regexp(t, `^404 `, get(link[:len(link)-1]))

	stop(t, s.Local)
	installation, err := os.ReadFile(s.Installation())
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.Installation(), bytes.Replace(installation, []byte("publicDiffs: true"), nil, 1), 0o600))
	s.Start()
	require.Regexp(t, `^401 .*sign in to the dashboard and open /runs/`, get(link))
	require.Regexp(t, `(?s)^200 .*"proposed"`, get(link, "Authorization", "Bearer "+s.Info.Token))
}

func TestAReviewStackComesAndGoesWithItsRequest(t *testing.T) {
	s := startSite(t, config.GitHub, "profiles:\n  default: {stacks: ['*/dev']}\n  review: {stacks: ['*/*-pr-*'], reviews: true}\n")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, review: true"))
	s.repo.Write("app/Pulumi.dev.yaml", "config: {app:word: template}")
	write := func(version string) {
		s.repo.Write("app/Pulumi.yaml", harness.Program("app", "name: '${pulumi.stack}', content: '${word}-"+version+"'")+"config: {word: {type: string}}\n")
	}
	write("one")
	s.ship()
	s.Ended(app, lifecycle.Succeeded)

	s.branch("feature")
	write("two")
	number := s.open(false)
	const review = "app/dev-pr-1"
	require.Contains(t, s.report(number), `output content: "template-two"`)
	require.Equal(t, []string{"template-two"}, s.Cloud.Contents("dev-pr-1"))
	require.Equal(t, []string{"template-one"}, s.Cloud.Contents("dev"))
	stack := s.Stacks()[review]
	require.Equal(t, "review", stack.Profile)
	require.WithinDuration(t, time.Now().Add(config.DefaultReviewTTL), *stack.Expires, time.Hour)

	s.Cloud.Release(".undeletable")
	s.repo.Push(":feature")
	s.host.Close(number)
	harness.Eventually(t, "the comment shows the failure", func() bool { return strings.Contains(s.ours(number)[0], "**destroy failed**") })
	require.Equal(t, lifecycle.HealthFailed, s.Stacks()[review].State)
	s.Cloud.Remove(".undeletable")
	harness.Eventually(t, "it has been tried again", func() bool { return len(s.Stacks()) == 1 })
	require.Contains(t, s.report(number), "| destroyed |")
	require.Empty(t, s.Cloud.Contents("dev-pr-1"))
	require.NotContains(t, pulumi(s.Local, s.repo).Run("pulumi", "stack", "ls").Stdout, "dev-pr-1")
}

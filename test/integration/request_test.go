//go:build integration

package integration

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/test/harness"
)

// takeEvents stands in for EventBridge, and refuses the first entry in the way that
// it does: with a 200.
func (j journey) takeEvents() (topics func(run string) map[int]string) {
	var details []lifecycle.Announcement
	refused := false
	j.aws.handle("PutEvents", func(w http.ResponseWriter, request object) {
		j.aws.mu.Lock()
		defer j.aws.mu.Unlock()
		if !refused {
			refused = true
			answer(w, http.StatusOK, object{"FailedEntryCount": 1, "Entries": []any{object{"ErrorCode": "ThrottlingException"}}})
			return
		}
		details = append(details, harness.Decode[lifecycle.Announcement](j.t, text(request, "Entries", 0, "Detail")))
		answer(w, http.StatusOK, object{"FailedEntryCount": 0})
	})
	return func(run string) map[int]string {
		j.aws.mu.Lock()
		defer j.aws.mu.Unlock()
		found := map[int]string{}
		for _, detail := range details {
			if detail.Run == run {
				found[detail.Sequence] = detail.Topic
			}
		}
		return found
	}
}

func (j journey) requestToApproval(t *testing.T) {
	const shop = "shop/prod"
	j.ticking.Store(true)
	defer j.ticking.Store(false)
	topics := j.takeEvents()
	j.gitea.addUser("approver", true)
	j.gitea.addUser("reader", false)
	write := func(content string) {
		j.repo.Write("shop/Pulumi.yaml", "name: shop\nruntime: yaml\nresources:\n  file: {type: testcloud:File, properties: {name: shop, content: "+content+"}}\n")
	}
	awaitComment := func(number, index int, words string) {
		t.Helper()
		harness.Eventually(t, "a comment says "+words, func() bool {
			comments := j.gitea.comments(number)
			return t.Failed() || (len(comments) > index && strings.Contains(comments[index], words))
		})
	}

	j.repo.Git("switch", "--quiet", "--create", "feature")
	j.repo.Write("stackrun.yaml", strings.Replace(read(t, j.repo.Dir, "stackrun.yaml"), "profile: production",
		"profile: production, approval: always, approvers: {users: [dev, approver], notAuthor: true}", 1))
	write("first")
	j.repo.Ship()
	number := j.gitea.open("dev", "feature")
	awaitComment(number, 0, `"shared" => "first"`)
	write("second")
	head := j.repo.Ship()
	awaitComment(number, 0, `"shared" => "second"`)
	require.Len(t, j.gitea.comments(number), 1)
	require.Equal(t, "success: Changes approval, approvers. Previewed 1 stack", j.gitea.final(head, pull.Context))
	require.Equal(t, j.role("production", "preview"), text(j.ecs.started(j.cli.Runs(shop)[0].ID)[0], "overrides", "taskRoleArn"))

	merged := j.gitea.merge(number)
	awaitComment(number, 0, "**awaiting approval**")
	j.cli.Wait()
	// Gitea keeps whole seconds, and an answer has to be later than what it answers.
	shown := time.Now().Unix()
	harness.Eventually(t, "the next second has begun", func() bool { return time.Now().Unix() > shown })
	j.gitea.say(number, "reader", "/stackrun approve")
	awaitComment(number, 2, "reader may not approve")
	j.gitea.say(number, "dev", "/stackrun approve")
	awaitComment(number, 4, "its authors may not approve")
	j.gitea.say(number, "approver", "/stackrun approve")
	require.Contains(t, j.gitea.final(merged, "stackrun/"+shop), "success")
	awaitComment(number, 0, "| deployed |")
	require.Equal(t, []string{"second"}, j.cloud.Contents("shop"))
	run := j.cli.Ended(shop, lifecycle.Succeeded)
	require.Contains(t, j.cli.Stackrun("logs", run.ID), "so that plan is applied")
	require.Equal(t, map[int]string{
		1: "queued", 2: "starting", 3: "running", 4: "awaiting_approval", 5: "starting", 6: "running", 7: "succeeded",
	}, topics(run.ID))
	j.repo.Git("switch", "--quiet", "main")
	j.repo.Git("pull", "--quiet", "origin", "main")
}

// ownRule plays a user's rule, which finds drift under the role that cannot write.
func (j journey) ownRule(t *testing.T) {
	require.NoError(t, os.WriteFile(j.cloud.Paths("shop")[0], []byte("by hand"), 0o600))
	for range 2 {
		j.invoke("clock", object{"id": "one", "detail-type": "theirs", "detail": object{"stack": "shop/prod", "operation": "drift"}})
		j.cli.Wait()
	}
	runs := j.cli.Runs("shop/prod")
	require.Equal(t, []lifecycle.Operation{lifecycle.Drift, lifecycle.Up}, []lifecycle.Operation{runs[0].Operation, runs[1].Operation})
	require.Equal(t, j.role("production", "preview"), text(j.ecs.started(runs[0].ID)[0], "overrides", "taskRoleArn"))
	require.Equal(t, lifecycle.HealthDrifted, j.cli.Stacks()["shop/prod"].State)

	j.invoke("clock", object{"stack": "shop/prod", "operation": "refresh"})
	require.Equal(t, lifecycle.Refresh, j.cli.Ended("shop/prod", lifecycle.Succeeded).Operation)
	require.Equal(t, lifecycle.HealthOK, j.cli.Stacks()["shop/prod"].State)
}

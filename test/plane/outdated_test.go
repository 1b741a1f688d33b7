package plane_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

const (
	green     = "success: Previewed 1 stack"
	outOfDate = "pending: Out of date: stackrun will preview it again, or at once if you comment /stackrun preview"
)

var nothing change.Diff

func TestAPushWithFiftyOpenRequests(t *testing.T) {
	s := startSite(t, 3)
	// Every tenth request changes app1, and the others app0.
	branches, of := map[string]map[string]string{}, map[string][]string{}
	for n := 1; n <= 50; n++ {
		dir := fmt.Sprint("app", min(1, n%10)^1)
		branches[fmt.Sprint("b", n)], of[dir] = map[string]string{fmt.Sprint(dir, "/file", n): "new"}, append(of[dir], fmt.Sprint(dir, "/dev ", n))
	}
	s.commit(branches)
	for n := 1; n <= 50; n++ {
		s.host.Open("writer", fmt.Sprint("b", n), "main", false)
	}
	s.pass(time.Minute)
	require.Len(t, s.previewed(), 50)
	count := func(status string) (n int) {
		for number := 1; number <= 50; number++ {
			if s.check(number) == status {
				n++
			}
		}
		return n
	}
	s.calls = nil

	s.push("main", map[string]string{"README.md": "Words", "app2/file": "new"})
	s.pass(2 * time.Minute)
	require.Empty(t, s.previewed(), "no request changes that stack")
	all, _ := s.busiest(time.Hour)
	require.Less(t, all, 10, "the host hears only of the deploy")

	s.push("main", map[string]string{"app1/file": "new"})
	s.pass(2 * time.Minute)
	require.ElementsMatch(t, of["app1"], s.previewed())

	// Three pushes in a row, of which each finds the one before it still deploying.
	edits := s.report(1).Edits
	s.push("main", map[string]string{"app0/file": "one"})
	deploy := s.serve()
	require.Len(t, deploy, 1, "the deploy waits for no preview")
	for _, content := range []string{"two", "three"} {
		s.push("main", map[string]string{"app0/file": content})
		s.tick()
		require.Empty(t, s.serve())
	}
	require.Equal(t, []int{45, 5}, []int{count(outOfDate), count(green)})
	s.work(deploy...)
	s.pass(5 * time.Minute)
	require.ElementsMatch(t, of["app0"], s.previewed(), "each once")
	require.Equal(t, 50, count(green))
	require.Equal(t, edits+2, s.report(1).Edits)
	require.Contains(t, s.report(1).Body, "(at `"+lifecycle.Short(s.repo.Head())+"`)")

	// The hour's previews are used up, so these wait, and say so.
	s.push("main", map[string]string{"app0/file": "four", "app1/file": "four"})
	s.pass(5 * time.Minute)
	require.Empty(t, s.previewed())
	require.Equal(t, 50, count(outOfDate))
	s.host.Say(7, "writer", "/stackrun preview")
	s.work()
	require.Equal(t, []string{"app0/dev 7"}, s.previewed(), "a person does not wait")

	_, aMinute := s.busiest(time.Minute)
	all, anHour := s.busiest(time.Hour)
	t.Logf("at most %d calls that write in a minute; %d in the hour, and %d in all", aMinute, anHour, all)
	require.LessOrEqual(t, aMinute, 80, "GitHub's limit")
	require.LessOrEqual(t, anHour, 500, "GitHub's limit")
	require.LessOrEqual(t, all, 1000, "Bitbucket's limit")

	s.advance(time.Hour)
	s.pass(time.Minute)
	require.NotEmpty(t, s.previewed(), "the next hour has room")
}

func TestADeployAlonePutsAPreviewOutOfDate(t *testing.T) {
	s := startSite(t, 2)
	s.commit(map[string]map[string]string{"both": {"app0/file": "new", "app1/file": "new"}})
	number := s.host.Open("writer", "both", "main", false)
	s.work()
	s.previewed()

	_, err := s.Store.UpdateStack(t.Context(), "app1/dev", func(state *lifecycle.State) error {
		_, err := state.Start(lifecycle.Up, lifecycle.RunRequest{By: "someone"})
		return err
	})
	require.NoError(t, err)
	require.NoError(t, s.Change(t.Context(), s.serve()[0], nothing))
	preview := s.serve()
	require.Equal(t, outOfDate, s.check(number))
	require.Regexp(t, `(?s)\*\*This is out of date.*app0/dev. \| preview \| previewed.*app1/dev. \| preview \| \*\*out of date`, s.report(number).Body)

	// Main moves while that preview runs, so its result must not turn the check green.
	s.push("main", map[string]string{"app1/other": "new"})
	deploy := s.serve()
	require.NoError(t, s.Change(t.Context(), preview[0], nothing))
	require.Empty(t, s.serve())
	require.Equal(t, outOfDate, s.check(number))

	s.failing = "1"
	s.work(deploy...)
	s.pass(time.Minute)
	require.Equal(t, []string{"app1/dev 1"}, s.previewed())
	require.Contains(t, s.check(number), "failure: 1 of 2 previews failed")
	require.NotContains(t, s.report(number).Body, "out of date")
}

func TestAPreviewDoesNotWaitForADeployBehindOneThatNeedsAPerson(t *testing.T) {
	s := startSite(t, 2, "dir: app0", "dir: app1, dependsOn: [app0/dev]")
	number := s.open("feature", "app1/file", false)
	s.previewed()
	s.push("main", map[string]string{"app0/other": "one", "app1/other": "one"})
	deploy := s.serve()
	s.pass(2 * time.Minute)
	require.Equal(t, outOfDate, s.check(number), "its stack is about to deploy")
	s.work(deploy...)
	s.pass(time.Minute)
	require.Equal(t, []string{"app1/dev 1"}, s.previewed())

	_, err := s.Store.UpdateStack(t.Context(), "app0/dev", func(state *lifecycle.State) error {
		state.Pause("someone", "for a week")
		return nil
	})
	require.NoError(t, err)
	s.push("main", map[string]string{"app0/other": "two", "app1/other": "two"})
	s.pass(2 * time.Minute)
	require.Equal(t, []string{"app1/dev 1"}, s.previewed())
	require.Equal(t, green, s.check(number))
}

func TestWhatIsNotPreviewedAgain(t *testing.T) {
	s := startSite(t, 1, "dir: app0, review: true")
	barred, allowed := s.open("barred", "app0/barred", true), s.open("allowed", "app0/allowed", true)
	s.host.Say(allowed, "writer", "/stackrun preview")
	s.work()
	reviewed, merged := s.open("reviewed", "app0/reviewed", false), s.open("merged", "app0/merged", false)
	s.commit(map[string]map[string]string{"cancelled": {"app0/cancelled": "new"}})
	cancelled := s.host.Open("writer", "cancelled", "main", true)
	s.work()
	s.host.Say(cancelled, "writer", "/stackrun preview")
	require.Len(t, s.serve(), 1)
	s.host.Say(cancelled, "writer", "/stackrun cancel")
	s.work()
	s.previewed()

	s.host.Merge(merged)
	s.pass(2 * time.Minute)
	require.ElementsMatch(t, []string{"app0/dev 2", "app0/dev 3"}, s.previewed())
	require.Contains(t, s.check(barred), "pending: From a fork")
	require.Contains(t, s.check(cancelled), "1 preview was cancelled")
	require.Equal(t, green, s.check(merged))
	runs, err := s.Store.Runs(t.Context(), fmt.Sprint("app0/dev-pr-", reviewed), "", 10)
	require.NoError(t, err)
	require.Len(t, runs, 1, "a review stack is deployed only for its own commits")
	require.Contains(t, s.report(reviewed).Body, "| review stack | deployed |")

	// The fork moves on, and stackrun first hears of that when it is about to preview it again.
	s.repo.Git("fetch", "--quiet", "--update-head-ok", "origin", "main:main")
	s.push("main", map[string]string{"app0/file": "new"})
	s.work()
	s.host.Subscribe("", "")
	s.push("allowed", map[string]string{"app0/allowed": "swapped"})
	s.pass(2 * time.Minute)
	require.Equal(t, []string{"app0/dev 3"}, s.previewed())
	require.Contains(t, s.check(allowed), "pending: From a fork")
}

func TestAPushCanChangeWhichFilesMatterToARequest(t *testing.T) {
	s := startSite(t, 2)
	shared, other := s.open("shared", "lib/file", false), s.open("other", "app1/file", false)
	require.Equal(t, "success: No stack is touched", s.check(shared))
	s.previewed()
	edits := s.report(other).Edits

	s.push("main", map[string]string{"stackrun.yaml": s.cloud.Settings("dir: app0, watch: [lib]", "dir: app1")})
	s.pass(2 * time.Minute)
	require.Equal(t, []string{"app0/dev 1"}, s.previewed(), "a stack has begun to watch its file")
	require.Equal(t, green, s.check(shared))
	require.Equal(t, edits, s.report(other).Edits)

	s.push("main", map[string]string{"stackrun.yaml": s.cloud.Settings("dir: app0", "dir: app1, policy: {neverDelete: ['*']}")})
	s.pass(2 * time.Minute)
	require.Equal(t, []string{"app1/dev 2"}, s.previewed(), "its stack has a new policy")
	require.Equal(t, "success: No stack is touched", s.check(shared))
	require.Contains(t, s.report(shared).Body, "has no stack to preview")

	s.push("other", map[string]string{"stackrun.yaml": s.cloud.Settings("dir: app0", "dir: app1, watch: [tools]")})
	s.work()
	s.previewed()
	s.push("main", map[string]string{"tools/file": "new"})
	s.pass(2 * time.Minute)
	require.Equal(t, []string{"app1/dev 2"}, s.previewed(), "only the request makes its stack watch that file")
	s.push("main", map[string]string{"README.md": "Words"})
	s.pass(2 * time.Minute)
	require.Empty(t, s.previewed())
}

func TestTheCommentNamesRequestsThatChangeTheSameResources(t *testing.T) {
	s := startSite(t, 2)
	s.resources = map[string][]string{"1": {"db", "queue"}, "2": {"db", "cache"}, "3": {"bucket"}, "4": {"db"}}
	first, second := s.open("first", "app0/first", false), s.open("second", "app0/second", false)
	apart, elsewhere := s.open("apart", "app0/apart", false), s.open("elsewhere", "app1/elsewhere", false)
	const heading = "These open pull requests change some of the same resources:\n\n"
	require.Contains(t, s.report(first).Body, heading+"- #2: `db` in `app0/dev`\n\n")
	require.Contains(t, s.report(second).Body, heading+"- #1: `db` in `app0/dev`\n\n")
	require.NotContains(t, s.report(apart).Body+s.report(elsewhere).Body, heading)

	s.resources["2"] = []string{"bucket"}
	s.push("second", map[string]string{"app0/second": "again"})
	s.work()
	require.NotContains(t, s.report(first).Body, heading)
	require.Contains(t, s.report(apart).Body, "- #2: `bucket`")

	s.host.Close(second)
	s.work()
	require.NotContains(t, s.report(apart).Body+s.report(second).Body, heading)
}

func TestRequestsThatWereOpenBeforeAnUpgrade(t *testing.T) {
	s := startSite(t, 2)
	s.push("elsewhere", map[string]string{"README.md": "No stack follows this branch"})
	s.resources, s.failing = map[string][]string{"2": {"db"}, "3": {"db"}}, "4"
	touched, spared := s.open("touched", "app0/file", false), s.open("spared", "app1/spared", false)
	s.open("rival", "app1/rival", false)
	failed := s.open("failed", "app1/failed", false)
	s.previewed()
	s.storeAsFormat1(4)

	s.host.Open("writer", "failed", "elsewhere", false)
	s.work()
	require.Contains(t, s.check(failed), "failure")
	for _, posted := range s.host.Statuses() {
		require.NotEqual(t, "No stack is touched", posted.Description, "not even for a moment")
	}

	s.storeAsFormat1(4)
	s.push("main", map[string]string{"app0/other": "new"})
	deploy := s.serve()
	require.Equal(t, []string{outOfDate, green}, []string{s.check(touched), s.check(spared)})
	s.work(deploy...)
	s.pass(3 * time.Minute)
	require.Equal(t, []string{"app0/dev 1"}, s.previewed())
	require.Equal(t, green, s.check(touched))
	require.Contains(t, s.report(spared).Body, "- #3: `db`")
}

// storeAsFormat1 takes out of the table what the first release did not store of some requests.
func (s *site) storeAsFormat1(requests int) {
	ctx := s.t.Context()
	added := regexp.MustCompile(`,"since":\d+|,"basis":\{.*?\}|,"overlaps":\{.*?\]\}\]\}`)
	partitions := []string{"open#" + repository, "heads#" + repository}
	for n := 1; n <= requests; n++ {
		partitions = append(partitions, fmt.Sprint("pull#", repository, "#", n))
	}
	for _, partition := range partitions {
		records, err := s.Store.Table.List(ctx, table.Query{Partition: partition})
		require.NoError(s.t, err)
		require.NotEmpty(s.t, records, partition)
		for _, record := range records {
			record.Data = added.ReplaceAll(record.Data, nil)
			require.NoError(s.t, s.Store.Table.Commit(ctx, table.Write{Record: record, Delete: !strings.HasPrefix(partition, "pull#")}))
		}
	}
}

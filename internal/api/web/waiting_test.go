package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *site) update(stack string, event func(*lifecycle.State)) {
	_, err := s.store.UpdateStack(s.t.Context(), stack, func(state *lifecycle.State) error {
		event(state)
		return nil
	})
	require.NoError(s.t, err)
}

func (b browser) tick(action string, tickets ...string) page {
	return b.send(http.MethodPost, "/waiting", url.Values{"csrf": {b.get("/").find(`name="csrf" value="(\w+)"`)}, "action": {action}, "plan": tickets})
}

func TestEachPersonSeesWhatWaitsForThem(t *testing.T) {
	s := newSite(t)
	s.store.Limits = &config.Installation{People: map[string]config.Person{"first": {}, "second": {}}, Concurrency: config.DefaultConcurrency}
	approvers := func(count int, users ...string) config.Stack {
		return config.Stack{Approval: config.Approval{Approvers: config.Approvers{Users: users, Count: count}}}
	}
	s.run("open/prod", config.Stack{}, planned)
	pair, _ := s.run("pair/prod", approvers(2, "first", "second"), planned)
	s.run("listed/prod", approvers(1, "second"), planned)
	s.update("listed/prod", func(state *lifecycle.State) { state.Stack.Drift = &lifecycle.Drifted{Keys: []string{"a"}} })
	s.run("broken/dev", config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictFailed, Message: "no quota"})
	s.run("fine/dev", config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
	s.run("crashed/dev", config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded})
	s.update("crashed/dev", func(state *lifecycle.State) {
		state.Pause("someone", "")
		state.Stack.Interrupted = append(state.Stack.Interrupted, lifecycle.Create{URN: "urn"})
	})
	waiting := func(name string, role config.Rank, stacks ...string) (all []string) {
		items, err := protocol.Get[[]protocol.Waiting](t.Context(), s.client(s.token(name, role, stacks...)), "/waiting")
		require.NoError(t, err)
		for _, item := range items {
			all = append(all, item.Stack+":"+string(item.Need.Kind))
		}
		return all
	}
	others := strings.Fields("broken/dev:fix listed/prod:reconciling crashed/dev:resuming")
	require.Empty(t, waiting("second", config.Viewer))
	require.Equal(t, others, waiting("second", config.Operator))
	require.Equal(t, append(strings.Fields("listed/prod:approval open/prod:approval pair/prod:approval"), others...), waiting("second", config.Approver))
	require.Equal(t, []string{"crashed/dev:recovery", "open/prod:approval", others[0], others[1]}, waiting("root", config.Admin))
	require.Equal(t, []string{"pair/prod:approval"}, waiting("first", config.Approver, "pair/*"))

	require.Contains(t, s.signedIn(s.token("first", config.Approver)).tick("approve", pair+":1").html, "You approved plan 1 of pair/prod. It needs further approvals.")
	require.Empty(t, waiting("first", config.Approver, "pair/*"))
	for name, says := range map[string]string{"first": "It needs 1 more approval from second. You have approved it.", "root": "is not among the approvers"} {
		html := s.signedIn(s.token(name, config.Admin)).get("/runs/" + pair).html
		require.Contains(t, html, says)
		require.NotContains(t, html, `id="approve"`)
		require.Equal(t, name == "first", strings.Contains(html, `id="reject"`))
	}
	require.Equal(t, []string{"pair/prod:approval"}, waiting("second", config.Approver, "pair/*"))
	acts, err := s.store.ReadActs([]string{"open/prod", "pair/prod"}, "").Next(t.Context(), 10)
	require.NoError(t, err)
	require.Len(t, acts, 1, "looking approves nothing")
	require.Equal(t, []string{"first", "approve", pair}, []string{acts[0].By, acts[0].Action, acts[0].Run})
}

func TestAPlanSaysThatItsPropertiesAreLeftOut(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		s := newSite(t)
		id, attempt := s.run("app/prod", config.Stack{}, planned)
		bucket := change.Resource{URN: "urn:pulumi:prod::app::aws:s3:Bucket::logs", Type: "aws:s3:Bucket", Op: change.Update}
		s.put(objects.DiffKey(attempt), change.Diff{Resources: []change.Resource{bucket}, Trimmed: trimmed})
		b := s.signedIn(s.token("root", config.Approver))
		for _, path := range []string{protocol.RunPage(id), "/waiting"} {
			html := b.get(path).html
			require.Contains(t, html, ">logs<", path)
			require.Equal(t, trimmed, strings.Contains(html, "properties were too large to store"), path)
		}
	}
}

func TestTheFormAnswersOnlyTheTickedPlansAsTheyWereShown(t *testing.T) {
	s := newSite(t)
	var ids []string
	for _, name := range strings.Fields("a b c d") {
		id, _ := s.run(name+"/prod", config.Stack{Options: config.Options{Targets: []string{"**::web"}}}, planned)
		ids = append(ids, id)
	}
	b := s.signedIn(s.token("root", config.Approver))
	tickets := func(p page) (all []string) {
		for _, match := range regexp.MustCompile(`name="plan" value="([\w:]+)"`).FindAllStringSubmatch(p.html, -1) {
			all = append(all, match[1])
		}
		return all
	}
	shown := tickets(b.get("/waiting"))
	require.Len(t, shown, 4)
	for _, path := range []string{"/waiting", "/runs/" + ids[0]} {
		require.Contains(t, b.get(path).html, "it leaves out every resource but <code>**::web</code>")
	}
	for _, wrong := range [][]string{nil, {shown[1], ids[0]}, {ids[0] + ":0"}, {":1"}} {
		require.Equal(t, http.StatusBadRequest, b.tick("approve", wrong...).StatusCode, wrong)
	}
	require.Equal(t, http.StatusBadRequest, b.tick("cancel", shown[0]).StatusCode)

	s.update("a/prod", func(state *lifecycle.State) { state.Runs[0].Plans, state.Runs[0].Approval.Plan = 2, 2 })
	answer := b.tick("approve", shown[0], shown[1])
	require.Equal(t, http.StatusConflict, answer.StatusCode)
	require.Regexp(t, `(?s)is waiting with plan 2, not plan 1.*You approved plan 1 of b/prod`, answer.html)
	require.Equal(t, []string{ids[0] + ":2", shown[2], shown[3]}, tickets(answer))
	require.Equal(t, []string{ids[0] + ":2", shown[3]}, tickets(b.tick("reject", shown[2])))
	run, err := s.store.Run(t.Context(), ids[2])
	require.NoError(t, err)
	require.Equal(t, lifecycle.Rejected, run.State)
}

func TestManyLargePlansComeInPagesAndSayWhatIsLeftOut(t *testing.T) {
	s := newSite(t)
	value, _ := json.Marshal(strings.Repeat(`'`, 2000))
	diff := change.Diff{}
	for i := range 120 {
		diff.Resources = append(diff.Resources, change.Resource{URN: fmt.Sprint("urn::thing", i), Op: change.Update, Properties: []change.Property{{Path: "text", New: value}}})
	}
	diff.Resources[119].Op = change.Delete
	for i := range waitingRows + 2 {
		_, attempt := s.run(fmt.Sprintf("app%d/prod", i), config.Stack{}, planned)
		s.put(objects.DiffKey(attempt), diff)
	}
	b := s.signedIn(s.token("root", config.Approver))
	for _, text := range []string{`type="checkbox"`, `class="op delete"`, "This is not the whole plan"} {
		require.Equal(t, waitingRows+2, b.count("/waiting", text), text)
	}
}

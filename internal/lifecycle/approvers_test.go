package lifecycle

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestAPlanFromBeforeThereWerePeopleKeepsItsApprovals(t *testing.T) {
	b := newBench(t)
	r := b.pushWith("a", func(s *config.Stack) { s.Approval.Approvers = config.Approvers{Count: 2, NotAuthor: true} })
	b.finish(b.claim(r), VerdictPlanned)
	r.State, r.Approval = AwaitingApproval, nil
	require.NoError(t, json.Unmarshal([]byte(`{"reason":"r","digest":"d","plan":1,"grants":[{"by":"jdoe","at":"2026-01-01T00:00:00Z"}]}`), &r.Approval))
	b.Advance()
	require.Equal(t, AwaitingApproval, r.State)

	b.Env.Installation = &config.Installation{People: map[string]config.Person{"jane": {Names: []string{"jdoe"}}, "bob": {}}}
	require.NoError(t, b.Approve(r.ID, Approver{Name: "jane"}))
	require.NoError(t, b.Approve(r.ID, Approver{Name: "bob"}))
	require.Equal(t, AwaitingApproval, r.State, "he may be an author")
	b.Found(b.Inquiries()[0], Findings{Authors: &Authors{Names: []string{"ann"}}})
	require.Equal(t, Starting, r.State)
	require.Len(t, r.Approval.Grants, 2)
}

func TestAnApprovalStandsForThePreviewThatWasShownAtItsTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	var shown Showings
	for second, runs := range []map[string]string{{"a": "first"}, {"a": "first", "b": "other"}, nil, {"a": "second"}} {
		shown = shown.Then(runs, at(10+10*int64(second)))
	}
	for second, run := range map[int64]string{9: "", 10: "", 11: "first", 20: "first", 31: "", 40: "", 41: "second"} {
		require.Equal(t, run, shown.Seen("a", at(second)), second)
	}
}

func TestARefusalPointsToPeopleIfTwoNamesLookLikeOnePersons(t *testing.T) {
	b := newBench(t)
	r := b.pushWith("a", func(s *config.Stack) { s.Approval.Approvers = config.Approvers{Users: []string{"ann", "bob"}} })
	b.finish(b.claim(r), VerdictPlanned)
	bob := Approver{Name: "bob@example.com"}
	refusal := bob.Name + " is not among the approvers of " + r.Stack + ": ann, bob"
	hinted := refusal + "; if bob@example.com and bob are one person, the operator can say so under `people` in the installation file"
	require.EqualError(t, b.Approve(r.ID, bob), hinted)
	require.EqualError(t, b.Reject(r.ID, bob), hinted)
	require.EqualError(t, b.Approve(r.ID, Approver{Name: "cat@example.com"}), "cat@example.com is not among the approvers of "+r.Stack+": ann, bob")

	b.Env.Installation = &config.Installation{People: map[string]config.Person{"bob": {}, "robert": {Names: []string{bob.Name}}}}
	require.EqualError(t, b.Approve(r.ID, bob), refusal, "they are known to be two")
	b.Env.Installation.People = map[string]config.Person{"bob": {Names: []string{bob.Name}}}
	require.NoError(t, b.Approve(r.ID, bob))
}

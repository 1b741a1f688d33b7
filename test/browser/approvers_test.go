package browser

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestOnlyThoseWhoCanApproveAreAskedAndTheTrailKeepsIt(t *testing.T) {
	t.Parallel()
	const shop = "shop/prod"
	s := newScene(t)
	s.Installation().People = map[string]config.Person{"bob": {Names: []string{"bob@example.test"}}, "cat": {}}
	entry := "dir: shop, stack: prod, onRemove: destroy, approval: always, approvers: {users: [bob, cat], count: 2}"
	s.list(entry, "dir: payments, stack: prod")
	commit := s.push("Open the shop")
	s.work()
	id := s.last(shop).ID
	page := protocol.RunPage(id)

	reads := func(role config.Rank) int {
		client := s.client(s.token("cat", role))
		s.Meter.Take()
		_, err := protocol.Get[protocol.RunDetail](t.Context(), client, page)
		require.NoError(t, err)
		return s.Meter.Take()[""].Reads
	}
	own := reads(config.Viewer)
	require.Equal(t, 2, own, "a viewer's call reads the token and the run, and no stack")
	require.NoError(t, s.Store.Rehearse(t.Context(), shop, func(state *lifecycle.State) error {
		require.Empty(t, state.HoldOn(state.Run(id)))
		return nil
	}))
	load := s.Meter.Take()[""].Reads
	require.Equal(t, own+load, reads(config.Approver), "an approver's loads the stack once")

	admin := s.phoneOf("admin", config.Admin)
	admin.open(page)
	require.Equal(t, "Cancel", admin.words("#verdict button"))
	require.Contains(t, admin.text("#verdict"), "admin is not among the approvers of shop/prod: bob, cat")
	admin.open("/waiting")
	require.Zero(t, admin.count(".plan"))
	_, err := protocol.Send[protocol.Run](t.Context(), s.client(s.token("admin", config.Admin)), http.MethodPost, page+"/approve", protocol.None{})
	require.ErrorContains(t, err, "not among the approvers")

	bob := s.phoneOf("bob@example.test", config.Approver)
	bob.open(page)
	bob.follow("#approve")
	require.Equal(t, "Reject", bob.words("#verdict button"))
	require.Contains(t, bob.text("#verdict"), "It needs 1 more approval from cat. You have approved it.")
	bob.shoot("run-half-approved")
	approve := func(person string) {
		_, err := protocol.Send[protocol.Run](t.Context(), s.client(s.token(person, config.Approver)), http.MethodPost, protocol.RunPage(s.last(shop).ID)+"/approve", protocol.None{})
		require.NoError(t, err)
		s.work()
	}
	approve("cat")

	s.list("dir: payments, stack: prod")
	s.push("Close the shop")
	s.work()
	destroy := s.last(shop).ID
	approve("bob")
	approve("cat")
	admin.open("/")
	require.NotContains(t, admin.text("tbody"), shop)

	viewer := s.phoneOf("vera", config.Viewer, "shop/*")
	viewer.follow("header a[href='/audit']")
	require.Regexp(t, `destroy succeeded.*approve ?shop/prod ?cat.*`+destroy, viewer.words("tbody"))
	require.NotContains(t, viewer.text("main"), "payments")
	viewer.shoot("audit-destroyed")
	search := func(field, value string) []string {
		t.Helper()
		viewer.open("/audit")
		viewer.fill("input[name="+field+"]", value)
		require.Equal(t, http.StatusOK, viewer.follow("form[role=search] button"), value)
		require.Equal(t, 1, viewer.count("input[name=q]"))
		return strings.Fields(viewer.text("tbody .name"))
	}
	all := search("q", "prod")
	require.Equal(t, strings.Fields("stackrun cat bob stackrun cat bob@example.test admin"), all)
	require.Equal(t, all, search("q", "shop "))
	require.Equal(t, all[3:], search("q", id))
	require.Equal(t, all[3:], search("q", commit[:7]+" "+id))
	require.Regexp(t, `refused.*admin.*not among the approvers.*`+id+` of `+commit[:7], viewer.words("tbody tr:last-child"))
	require.Equal(t, []string{"bob", "bob@example.test"}, search("person", "bob"))
	require.Empty(t, search("q", "payments"))
	require.Empty(t, search("until", "2020-01-01"))

	search("person", "cat")
	exported := run(viewer, chromedp.Evaluate[string](`{
		const request = new XMLHttpRequest();
		request.open("GET", document.getElementById("export").href, false);
		request.send();
		request.responseText;
	}`))
	var runs []string
	for line := range strings.Lines(exported) {
		runs = append(runs, harness.Decode[lifecycle.Act](t, line).Run)
	}
	require.Equal(t, []string{destroy, id}, runs)
}

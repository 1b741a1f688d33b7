package browser

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestALargeRunIsFollowedAndSearchedWithinLambdasLimit(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.list("dir: app")
	s.push("List the stack")
	r := s.claim("app/dev")
	b := s.phoneOf("vera", config.Viewer)
	b.open(r.page())

	t.Log("The page adds each line once, and goes to the end of a log that outruns it.")
	r.report(lifecycle.Progress{Phase: lifecycle.PhasePlan})
	r.log("first line\n")
	b.await("#verdict", "Planning")
	r.log("second line\n")
	b.await("#log", "second line")
	require.Equal(t, "first line\nsecond line\n", b.text("#log"))
	// Escaping makes the most of these, first for the page and then for Lambda's JSON.
	line := strings.Repeat(`"<`, 63) + "\n"
	for i := range 32 {
		r.log(fmt.Sprintf("part %d\n%s", i, strings.Repeat(line, 2000)))
	}
	r.log("last line\n")

	value, err := json.Marshal(strings.Repeat(`"`, 480))
	require.NoError(t, err)
	changes := []change.Resource{step(change.Delete, "old-database")}
	for i := range 3000 {
		changes = append(changes, step(change.Update, fmt.Sprintf("queue%04d", i), change.Property{Path: "policy", Op: change.Create, New: value}))
	}
	r.finish(changes...)
	b.await("#verdict", "Deployed: 1 delete, 3000 update")
	b.await("#log", "last line")
	require.Less(t, len(b.text("#log")), 1<<20)
	require.Equal(t, 1, b.count("#skipped:not([hidden])"))

	t.Log("The search, the pager and the way to the log are above the changes.")
	b.open(r.page())
	require.Equal(t, []bool{true, true, true, false}, []bool{b.inView("#changes input"), b.inView("#changes .pager"), b.inView("#to-log"), b.inView("#log")})
	run(b, chromedp.Click(chromedp.CSS("#to-log")))
	require.True(t, b.inView("#log"))
	b.follow("#changes a[rel=next]")
	require.Equal(t, "queue0099", b.text(".change:first-of-type strong"))
	b.fill("#changes input", "QUEUE2999")
	b.follow("#changes button")
	require.Equal(t, "queue2999", b.text(".change strong"))
	require.Contains(t, b.text("#filtered"), "1 of 3001")

	t.Log("The log is read in parts, and End shows its last line.")
	b.follow("#output h2 a")
	require.True(t, strings.HasPrefix(b.text(".log"), "first line\nsecond line\npart 0\n"))
	require.True(t, run(b, chromedp.Evaluate[bool](`performance.getEntriesByType("navigation").every(page => page.encodedBodySize < page.decodedBodySize)`)), "it is compressed")
	b.follow("a[rel=next]")
	require.True(t, strings.HasPrefix(b.text(".log"), "part 3\n"))
	b.follow("nav.actions a:last-child")
	require.True(t, run(b, chromedp.Evaluate[bool](`{
		const text = document.querySelector(".log").lastChild, end = new Range();
		end.setStart(text, text.length - "last line\n".length);
		end.setEnd(text, text.length - 1);
		const box = end.getBoundingClientRect();
		end.toString() === "last line" && document.elementFromPoint(box.x + 1, box.bottom - 1) === text.parentNode;
	}`)))
	b.shoot("log-end")

	t.Log("The API's own answer would be over the limit, were it not compressed.")
	detail, err := protocol.Get[protocol.RunDetail](t.Context(), s.client(s.token("vera", config.Viewer)), r.page())
	require.NoError(t, err)
	require.Len(t, detail.Diff.Resources, len(changes))
	client := s.client(s.token("vera", config.Viewer))
	transport := s.server.Client().Transport.(*http.Transport).Clone()
	transport.DisableCompression, client.Transport = true, transport
	_, err = protocol.Get[protocol.RunDetail](t.Context(), client, r.page())
	require.ErrorContains(t, err, "over Lambda's 6 MB")
}

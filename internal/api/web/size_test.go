package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
)

// small gets a page, which has to fit in a function's response with room to spare.
func (b browser) small(path string) page {
	b.t.Helper()
	p := b.get(path)
	require.Equal(b.t, http.StatusOK, p.StatusCode, "%s: %.2000s", path, p.html)
	require.Less(b.t, len(p.html), 4<<20, path)
	return p
}

// count adds up how often some text is on a page and on all that follow it.
func (b browser) count(path, text string) (n int) {
	for path != "" {
		p := b.small(path)
		n, path = n+strings.Count(p.html, text), p.link("next")
	}
	return n
}

func TestTwoThousandResourcesComeInPages(t *testing.T) {
	s := newSite(t)
	id, attempt := s.run("big/prod", config.Stack{}, lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Diff: true, Outputs: true})
	var diff change.Diff
	var nodes []change.Node
	value, _ := json.Marshal(strings.Repeat(`"<`, 200))
	for i := range 2000 {
		kind := fmt.Sprint("cloud:index:Kind", i%7)
		urn := fmt.Sprintf("urn:pulumi:prod::big::%s::thing%d", kind, i)
		diff.Resources = append(diff.Resources, change.Resource{URN: urn, Type: kind, Op: change.Update, Properties: []change.Property{{Path: "text", New: value}}})
		nodes = append(nodes, change.Node{URN: urn, Type: kind, Needs: []int{0, i / 2, -1, 5000}})
	}
	diff.Resources[1999].Op = change.Delete
	diff.Resources[7].Properties = slices.Repeat(diff.Resources[7].Properties, 500)
	s.put(objects.DiffKey(attempt), diff)
	s.put(objects.ResourcesKey(attempt), nodes)
	s.put(objects.OutputsKey(attempt), map[string]string{"huge": strings.Repeat(`'`, 3<<20)})

	b := s.signedIn(s.token("viewer", config.Viewer))
	require.Equal(t, "thing1999", b.small("/runs/"+id).find(`(?s)class="op delete">.*?<strong>(\w+)`))
	require.Equal(t, 2000, b.count("/runs/"+id, `<details class="change`))
	require.Equal(t, 1, b.count("/runs/"+id, "do not fit on a page"))
	stack := b.small("/stack?stack=big/prod").html
	require.Equal(t, 7, strings.Count(stack, `<a class="node`))
	require.Contains(t, stack, "This is not all of it")
	require.Equal(t, 286, b.count("/resources?stack=big/prod&type=cloud:index:Kind0", "data-row"))
	require.Equal(t, 1, b.count("/resources?stack=big/prod&q=THING1234", "data-row"))
	require.Equal(t, nearResources, strings.Count(b.small(resourceLink("big/prod", nodes[0].URN)).html, `<a class="node`))
}

func TestAHundredMegabytesOfLogAreReadAPageAtATime(t *testing.T) {
	s := newSite(t)
	id, attempt := s.run("app/dev", config.Stack{})
	const chunks = 400
	for i := range chunks {
		s.artifacts.objects.Store(objects.LogKey(attempt, i), append(fmt.Appendf(nil, "chunk %d\n", i), bytes.Repeat([]byte(`"`), 255<<10)...))
	}
	b := s.signedIn(s.token("viewer", config.Viewer))
	first := func(p page) string { return p.find(`chunk (\d+)`) }
	require.Equal(t, "399", first(b.small("/runs/"+id)))
	require.Less(t, s.artifacts.read.Load(), int64(1<<20))

	end := b.small("/runs/" + id + "/log")
	require.Empty(t, end.link("next"))
	earlier := b.small(end.link("prev"))
	require.Equal(t, []string{"398", "399"}, []string{first(earlier), first(b.small(earlier.link("next")))})
	start := b.small("/runs/" + id + "/log?cursor=0.0")
	later := b.small(start.link("next"))
	require.Equal(t, []string{"0", "3", "2", ""}, []string{first(start), first(later), first(b.small(later.link("prev"))), start.link("prev")})

	for cursor, replaces := range map[string]bool{"1.0": true, "1.399": false} {
		var got runUpdate
		require.NoError(t, json.Unmarshal([]byte(b.small("/runs/"+id+"/live?cursor="+cursor).html), &got))
		require.Equal(t, []any{"chunk 399", "1.400", replaces}, []any{got.Text[:9], got.Cursor, got.Replaces})
	}
}

func TestListsOfStacksAndRunsComeInPages(t *testing.T) {
	s := newSite(t)
	for i := range 70 {
		s.run(fmt.Sprintf("app%d/%s", i, []string{"dev", "prod"}[i%2]), config.Stack{DependsOn: []string{"base/prod"}})
	}
	all, some := s.signedIn(s.token("all", config.Viewer)), s.signedIn(s.token("some", config.Viewer, "*/dev"))
	for _, path := range []string{"/", "/runs"} {
		require.NotEmpty(t, all.small(path).link("next"))
		require.Equal(t, []int{70, 35}, []int{all.count(path, "data-row"), some.count(path, "data-row")}, path)
	}
	require.Equal(t, maxNodes, all.count("/graph", `<a class="node`))
}

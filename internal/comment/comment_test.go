package comment

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
	"pgregory.net/rapid"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func entry(stack string, run lifecycle.Run, ops map[change.Op]int, name string) *Entry {
	diff := change.Diff{Findings: []change.Finding{{Policy: name, Message: name}}}
	for op, n := range ops {
		for i := range n {
			value, _ := json.Marshal(name)
			run.Changes.Add(change.Resource{Op: op})
			diff.Resources = append(diff.Resources, change.Resource{
				URN: fmt.Sprint("a::b::c::", name, i), Type: name, Op: op, Properties: []change.Property{{Path: name, Op: op, New: value}},
			})
		}
	}
	diff.Sort()
	e := &Entry{Stack: stack, Kind: Preview, Run: &run, Link: "https://api.example.test/" + strings.Repeat("k", 100)}
	e.Describe(&diff, map[string]json.RawMessage{name: json.RawMessage("1")})
	return e
}

// prose returns what a Markdown parser finds outside code.
func prose(body string) string {
	var found strings.Builder
	source := []byte(body)
	_ = ast.Walk(goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source)), func(n ast.Node, _ bool) (ast.WalkStatus, error) {
		switch n := n.(type) {
		case *ast.CodeSpan, *ast.FencedCodeBlock:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			found.Write(n.Value(source))
		case *ast.RawHTML:
			found.Write(n.Segments.Value(source))
		case *ast.HTMLBlock:
			found.Write(n.Lines().Value(source))
		}
		return ast.WalkContinue, nil
	})
	return found.String()
}

func TestUsersTextStaysInCode(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"`", "```", "\n", "\r", "\n\n", " ", "|", "@EVIL", "<b>EVIL", "</details>EVIL", "\n/EVIL", "[EVIL](x)", "\\", "~~~", `"`, "word", ".", ":", " :EVIL: ", " www.EVIL.test ", " EVIL-1 "})
	rapid.Check(t, func(t *rapid.T) {
		hostile := strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "text"), "")
		p := pull.Pull{Reading: pull.Reading{Open: true, Branch: hostile, Notes: []string{hostile}, Problems: config.Problems{{File: hostile, Message: hostile}}}}
		p.Settings = []pull.SettingChange{{Key: "replace", Detail: hostile, Stacks: []string{hostile}, Warning: "It replaces " + hostile + ". Really."}}
		run := lifecycle.Run{State: lifecycle.Failed, Report: lifecycle.Report{Error: hostile, Warnings: []string{hostile}}}
		for _, body := range []string{Render("<!-- m -->", p, []*Entry{entry("a/b", run, map[change.Op]int{change.Update: 1}, hostile)}, 65_000).Body, Reply("<!-- m -->", hostile)} {
			require.Contains(t, prose(body), "stackrun")
			require.NotContains(t, prose(body), "EVIL", body)
			require.NotContains(t, body, "\n/")
		}
	})
}

func TestASentenceIsProseAndWhatItQuotesIsCode(t *testing.T) {
	for text, want := range map[string]string{
		"The stack no longer asks for approval, even to delete.": "The stack no longer asks for approval, even to delete.",
		"More people can approve: @all, a@example.test.":         "More people can approve: `@all, a@example.test`.",
		"A plan no longer needs 2 approvals, but only 1.":        "A plan no longer needs `2` approvals, but only `1`.",
		`It is destroyed on the schedule "0 3 * * sun" in UTC.`:  "It is destroyed on the schedule `\"0 3 * * sun\"` in UTC.",
		"app/dev: give its profile `newStacks: true`.":           "`app/dev`: give its profile `newStacks: true`.",
		"Each deploy replaces **::db...":                         "Each deploy replaces `**::db...`",
		"It replaces a`b and\n/close":                            "It replaces `` a`b `` and `/close`",
	} {
		require.Equal(t, want, sentence(text))
	}
}

func TestOnlyAMergedPullRequestIsCalledMerged(t *testing.T) {
	p := pull.Pull{Reading: pull.Reading{Open: true, Head: "aaaaaaa", Base: "bbbbbbb", Branch: "main"}}
	entries := []*Entry{{Stack: "a/b", Kind: Preview}}
	require.Contains(t, Render("m", p, entries, 65_000).Body, "what would change if you merged commit `aaaaaaa` into `main` (at `bbbbbbb`).")
	p.Open, p.Merged = false, "ccccccc"
	require.Contains(t, Render("m", p, entries, 65_000).Body, "This pull request was merged as commit `ccccccc`.")
}

func TestTheLeastImportantGoesFirst(t *testing.T) {
	succeeded := lifecycle.Run{State: lifecycle.Succeeded}
	entries := func() []*Entry {
		return []*Entry{
			entry("a/big", succeeded, map[change.Op]int{change.Create: 3000, change.Update: 5}, "r"),
			entry("b/deletes", succeeded, map[change.Op]int{change.Delete: 1, change.Replace: 1}, "r"),
			entry("c/fails", lifecycle.Run{State: lifecycle.Failed, Report: lifecycle.Report{Error: "no quota"}}, nil, "r"),
		}
	}
	last := 0
	for _, limit := range []int{3000, 10_000, 80_000, 1_000_000} {
		body := Render("m", pull.Pull{}, entries(), limit).Body
		require.LessOrEqual(t, len(body), limit)
		require.Greater(t, len(body), last)
		require.Regexp(t, `(?s)c/fails.*b/deletes.*a/big.*no quota.*- delete r0.*± replace r0.*~ update r4`, body)
		require.Equal(t, limit < 1_000_000, strings.Contains(body, "more lines: [all of it]"))
		require.Equal(t, limit >= 80_000, strings.Contains(body, `~ r:  => "r"`), "properties go before resources")
		last = len(body)
	}
}

func TestOnlyThePlansThatFitAreShown(t *testing.T) {
	var entries []*Entry
	for i := range pull.MaxRows {
		run := lifecycle.Run{ID: fmt.Sprint(i), State: lifecycle.AwaitingApproval, Gating: lifecycle.Gating{Approval: &lifecycle.Approval{Plan: 1}}}
		entries = append(entries, entry(fmt.Sprintf("app/%0150d", i), run, map[change.Op]int{change.Delete: 3}, "r"))
	}
	c := Render("m", pull.Pull{}, entries, 65_000)
	rows := strings.Count(c.Body, "**awaiting approval**")
	require.LessOrEqual(t, len(c.Body), 65_000)
	require.Contains(t, c.Body, fmt.Sprintf("%d more do not fit", pull.MaxRows-rows))
	require.Len(t, c.Shows, 1+rows)
}

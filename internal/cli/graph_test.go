package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
)

func drawn(draw func(*app, graph), g graph) string {
	var out strings.Builder
	draw(&app{out: &out}, g)
	return "\n" + out.String()
}

func TestADiamondAPromotionAndACycle(t *testing.T) {
	g := newGraph([]protocol.Stack{
		{Name: "base", State: "ok"},
		{Name: "left", State: "ok", DependsOn: []string{"base"}},
		{Name: "right", State: "failed", DependsOn: []string{"base", "gone"}},
		{Name: "tip", State: "ok", DependsOn: []string{"left", "right"}},
		{Name: "prod", State: "new", DependsOn: []string{"tip"}, PromoteFrom: "tip"},
		{Name: "x", State: "new", DependsOn: []string{"y"}},
		{Name: "y", State: "new", DependsOn: []string{"x"}},
	})
	require.Equal(t, `
base              ok
├── left          ok       depends on base
│   └── tip       ok       depends on left
│       └── prod  new      depends on tip; promoted from tip
└── right         failed   depends on base
    └── tip       ok       depends on right; continued above
gone              missing
└── right         failed   depends on gone; continued above
x                 new
└── y             new      depends on x
    └── x         new      depends on y; continued above
`, drawn((*app).printTree, g))
	is := func(name, state string) vertex { return vertex{Name: name, State: state, States: []string{state}} }
	require.Equal(t, []vertex{is("base", "ok"), is("left", "ok"), is("prod", "new"), is("tip", "ok")}, g.around("left").Stacks)
	require.Len(t, g.around("left").Edges, 4)
}

func TestNamesStayNamesInOtherFormats(t *testing.T) {
	g := newGraph([]protocol.Stack{{Name: `a"<b>\`, State: "ok"}, {Name: "end", State: "new", PromoteFrom: `a"<b>\`}})
	require.Equal(t, `
digraph stacks {
  rankdir=LR;
  node [shape=box];
  "a\"<b>\\" [label="a\"<b>\\\nok"];
  "end" [label="end\nnew"];
  "a\"<b>\\" -> "end" [style=dashed, label="promotes"];
}
`, drawn((*app).printDot, g))
	require.Equal(t, `
flowchart LR
  s0["a#34;#60;b#62;\ (ok)"]
  s1["end (new)"]
  s0 -. promotes .-> s1
`, drawn((*app).printMermaid, g))
}

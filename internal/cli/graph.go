package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// graph is the order among stacks.
type graph struct {
	Stacks []vertex `json:"stacks"`
	Edges  []edge   `json:"edges"`
}

type vertex struct {
	Name string `json:"name"`
	// State is "missing" for a stack that another names and that does not exist.
	State  string   `json:"state"`
	States []string `json:"states"`
	HeldBy string   `json:"heldBy,omitempty"`
}

func (v vertex) words() string { return protocol.SpellStates(v.States, v.HeldBy) }

// edge says that To waits for From.
type edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Kind is the setting of To that names From.
	Kind string `json:"kind"`
}

const (
	dependsOn   = "dependsOn"
	promoteFrom = "promoteFrom"
	missing     = "missing"
)

func (a *app) graphCommand() *cobra.Command {
	var format string
	formats := map[string]func(graph){"text": a.printTree, "dot": a.printDot, "mermaid": a.printMermaid}
	command := &cobra.Command{
		Use: "graph [STACK]", Short: "Show which stacks wait for which", Args: arguments(0, 1),
		Long: "Show the order that the dependsOn and promoteFrom settings give the stacks, as a tree with each\n" +
			"stack under those that it waits for. With STACK, show only the stacks that it waits for and\n" +
			"those that wait for it. A stack that cannot go on by itself names the one that holds it.",
		Example: "  stackrun graph\n  stackrun graph app/prod --format mermaid\n  stackrun graph --format dot | dot -Tsvg > stacks.svg",
		RunE: func(command *cobra.Command, args []string) error {
			if formats[format] == nil {
				return usage("%q is not a format; choose text, dot or mermaid", format)
			} else if a.json && command.Flags().Changed("format") {
				return usage("give --json or --format, not both")
			}
			stacks, err := get[[]protocol.Stack](command.Context(), a, "/stacks")
			if err != nil {
				return err
			}
			g := newGraph(stacks)
			if len(args) > 0 {
				g = g.around(args[0])
				if len(g.Stacks) == 0 {
					if err := a.checkStack(command.Context(), args[0]); err != nil {
						return err
					}
					return usage("stack %s has been removed; `stackrun stacks` lists the others", args[0])
				}
			}
			return show(a, g, func() { formats[format](g) })
		},
	}
	command.Flags().StringVar(&format, "format", "text", "the output `FORMAT`: text, dot (for Graphviz) or mermaid")
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(slices.Sorted(maps.Keys(formats)), cobra.ShellCompDirectiveNoFileComp))
	return command
}

func newGraph(stacks []protocol.Stack) graph {
	g := graph{Stacks: []vertex{}, Edges: []edge{}}
	vertices := map[string]vertex{}
	for _, stack := range stacks {
		vertices[stack.Name] = vertex{stack.Name, string(stack.State), protocol.StatesOf(stack), stack.HeldBy}
		for _, name := range stack.DependsOn {
			g.Edges = append(g.Edges, edge{name, stack.Name, dependsOn})
		}
		if stack.PromoteFrom != "" {
			g.Edges = append(g.Edges, edge{stack.PromoteFrom, stack.Name, promoteFrom})
		}
	}
	for _, e := range g.Edges {
		if _, exists := vertices[e.From]; !exists {
			vertices[e.From] = vertex{Name: e.From, State: missing, States: []string{missing}}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(vertices)) {
		g.Stacks = append(g.Stacks, vertices[name])
	}
	slices.SortStableFunc(g.Edges, func(a, b edge) int { return strings.Compare(a.To, b.To) })
	return g
}

// around returns a stack with all that are above or below it.
func (g graph) around(name string) graph {
	above, below := map[string][]string{}, map[string][]string{}
	for _, e := range g.Edges {
		above[e.To] = append(above[e.To], e.From)
		below[e.From] = append(below[e.From], e.To)
	}
	kept := reach(above, name)
	maps.Copy(kept, reach(below, name))
	return graph{
		Stacks: slices.DeleteFunc(slices.Clone(g.Stacks), func(v vertex) bool { return !kept[v.Name] }),
		Edges:  slices.DeleteFunc(slices.Clone(g.Edges), func(e edge) bool { return !kept[e.From] || !kept[e.To] }),
	}
}

func reach(next map[string][]string, start string) map[string]bool {
	reached := map[string]bool{}
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !reached[name] {
			reached[name] = true
			queue = append(queue, next[name]...)
		}
	}
	return reached
}

func (a *app) printTree(g graph) {
	if len(g.Stacks) == 0 {
		a.printStacks(nil)
		return
	}
	states, below, waits := map[string]string{}, map[string][]string{}, map[string]bool{}
	for _, v := range g.Stacks {
		states[v.Name] = v.words()
	}
	for _, e := range g.Edges {
		waits[e.To] = true
		if !slices.Contains(below[e.From], e.To) {
			below[e.From] = append(below[e.From], e.To)
		}
	}
	var rows [][]terminal.Span
	drawn := map[string]bool{}
	var draw func(parent, name, branch, stem string)
	draw = func(parent, name, branch, stem string) {
		var notes []string
		if slices.Contains(g.Edges, edge{parent, name, dependsOn}) {
			notes = append(notes, "depends on "+parent)
		}
		if slices.Contains(g.Edges, edge{parent, name, promoteFrom}) {
			notes = append(notes, "promoted from "+parent)
		}
		children := below[name]
		if drawn[name] && len(children) > 0 {
			children = nil
			notes = append(notes, "continued above")
		}
		drawn[name] = true
		rows = append(rows, []terminal.Span{terminal.Plain.Of(branch + name), state(states[name]), terminal.Faint.Of(strings.Join(notes, "; "))})
		for i, child := range children {
			if i < len(children)-1 {
				draw(name, child, stem+"├── ", stem+"│   ")
			} else {
				draw(name, child, stem+"└── ", stem+"    ")
			}
		}
	}
	// The second round is for a cycle, which two repositories can close unseen.
	for _, rootsOnly := range []bool{true, false} {
		for _, v := range g.Stacks {
			if !drawn[v.Name] && (!rootsOnly || !waits[v.Name]) {
				draw("", v.Name, "", "")
			}
		}
	}
	terminal.Open(a.out).Table(rows)
}

func (a *app) printDot(g graph) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace
	a.printf("digraph stacks {\n  rankdir=LR;\n  node [shape=box];")
	for _, v := range g.Stacks {
		a.printf(`  "%s" [label="%[1]s\n%s"];`, escape(v.Name), escape(v.words()))
	}
	for _, e := range g.Edges {
		style := ""
		if e.Kind == promoteFrom {
			style = ` [style=dashed, label="promotes"]`
		}
		a.printf(`  "%s" -> "%s"%s;`, escape(e.From), escape(e.To), style)
	}
	a.printf("}")
}

func (a *app) printMermaid(g graph) {
	escape := strings.NewReplacer("#", "#35;", `"`, "#34;", "&", "#38;", "<", "#60;", ">", "#62;", "`", "#96;", "\n", " ").Replace
	a.printf("flowchart LR")
	// A name could be a word of Mermaid's own, such as end.
	ids := map[string]string{}
	for i, v := range g.Stacks {
		ids[v.Name] = fmt.Sprintf("s%d", i)
		a.printf(`  %s["%s (%s)"]`, ids[v.Name], escape(v.Name), escape(v.words()))
	}
	arrows := map[string]string{dependsOn: "-->", promoteFrom: "-. promotes .->"}
	for _, e := range g.Edges {
		a.printf("  %s %s %s", ids[e.From], arrows[e.Kind], ids[e.To])
	}
}

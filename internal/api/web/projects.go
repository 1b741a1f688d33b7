package web

import (
	"cmp"
	"slices"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// others heads the column of review stacks, and of environments that have none of their own.
const others = "Others"

// grid is a page of stacks as projects against environments.
type grid struct {
	columns []string
	rows    []projectRow
}

type projectRow struct {
	name string
	// cells has the stacks of each column.
	cells [][]gridCell
}

type gridCell struct {
	protocol.PlacedStack
	// against is the stack to compare it with, if there is one.
	against string
}

func gridOf(o protocol.Overview) grid {
	g := grid{columns: o.Environments}
	columnOf := func(s protocol.PlacedStack) int {
		if i := slices.Index(o.Environments, s.Environment); i >= 0 && s.Pull == "" {
			return i
		}
		return len(o.Environments)
	}
	if slices.ContainsFunc(o.Stacks, func(s protocol.PlacedStack) bool { return columnOf(s) == len(o.Environments) }) {
		g.columns = append(slices.Clip(g.columns), others)
	}
	for _, s := range o.Stacks {
		if len(g.rows) == 0 || g.rows[len(g.rows)-1].name != s.Project {
			g.rows = append(g.rows, projectRow{s.Project, make([][]gridCell, len(g.columns))})
		}
		cell := &g.rows[len(g.rows)-1].cells[columnOf(s)]
		*cell = append(*cell, gridCell{PlacedStack: s})
	}
	for _, row := range g.rows {
		row.link()
	}
	return g
}

// link has each stack compared with its yardstick, or else with the nearest to its left.
func (r projectRow) link() {
	left := ""
	for _, cell := range r.cells {
		for i := range cell {
			if cell[i].against = left; cell[i].Gap != nil {
				cell[i].against = cmp.Or(cell[i].Gap.Stack, left)
			}
		}
		if len(cell) > 0 {
			left = cell[0].Name
		}
	}
}

// inputs returns the values that the stack is deployed with, in a line.
func (c gridCell) inputs() string {
	values := map[string]string{}
	for _, input := range c.Inputs {
		if input.Deployed != "" {
			values[input.Key] = input.Deployed
		}
	}
	return shorten(lifecycle.SpellValues(values), 80)
}

func gapTone(g compare.Gap) tone {
	switch {
	case g.State == compare.Counting, g.State == compare.Level && len(g.Also) == 0:
		return plain
	default:
		return warning
	}
}

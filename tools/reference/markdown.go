package main

import (
	"fmt"
	"regexp"
	"strings"
)

// page is a Markdown page that is being written.
type page struct{ strings.Builder }

// newPage begins a page, and tells whoever opens its file which code to edit instead.
func newPage(title, source, introduction string) *page {
	p := &page{}
	fmt.Fprintf(p, "<!-- Generated from %s by `make reference`. Edit that code, and not this page. -->\n", source)
	p.block("# " + title)
	p.block(introduction)
	return p
}

func (p *page) block(text string) { fmt.Fprintf(p, "\n%s\n", text) }

func (p *page) table(columns []string, rows [][]string) {
	fmt.Fprintf(p, "\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
	for _, row := range rows {
		for _, cell := range row {
			// A bar ends a cell even inside a code span.
			fmt.Fprintf(p, "| %s ", strings.NewReplacer("|", `\|`, "\n", " ").Replace(cell))
		}
		p.WriteString("|\n")
	}
}

func code(text string) string { return "`" + text + "`" }

var notInAnchors = regexp.MustCompile(`[^a-z0-9_ -]`)

// link leads to a heading of the same page, by the anchor that GitHub gives it.
func link(text, heading string) string {
	return fmt.Sprintf("[%s](#%s)", text, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
}

// prose turns a help text into Markdown. Such a text marks code with backticks, and
// means every other character literally.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`, "~", `\~`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}

// sentence makes one of a help text's phrase.
func sentence(phrase string) string {
	return prose(strings.ToUpper(phrase[:1]) + strings.TrimSuffix(phrase[1:], ".") + ".")
}

// alternatives joins words as in "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

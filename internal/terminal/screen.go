package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Style is how text looks. The colours are the terminal's own, so they suit its theme.
type Style int

// The styles, by their SGR parameters.
const (
	Plain   Style = 0
	Bold    Style = 1
	Faint   Style = 2
	Red     Style = 31
	Green   Style = 32
	Yellow  Style = 33
	Magenta Style = 35
	Cyan    Style = 36
)

// Span is text in one style. The text is not trusted: it is made safe when it is printed.
type Span struct {
	Style Style
	Text  string
}

// Of returns text in the style.
func (s Style) Of(text string) Span { return Span{s, text} }

// Screen is where output goes: a terminal, or else something that gets plain text.
type Screen struct {
	w io.Writer
	// tty is nil unless escape codes may be written.
	tty *os.File
	// drawn holds the width of each line that [Screen.Redraw] has left on the screen.
	drawn []int
}

// Open returns the screen behind a writer. A terminal is treated as a pipe if
// NO_COLOR is set or TERM is dumb.
func Open(w io.Writer) *Screen {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(file.Fd())) || !enableEscapes(file) {
		file = nil
	}
	return &Screen{w: w, tty: file}
}

// Live reports whether the screen takes colour and can be redrawn.
func (s *Screen) Live() bool { return s.tty != nil }

// Print prints spans, and ends the line.
func (s *Screen) Print(spans ...Span) {
	var line strings.Builder
	for _, span := range spans {
		line.WriteString(s.paint(span.Style, Text(span.Text)))
	}
	_, _ = fmt.Fprintln(s.w, line.String())
}

func (s *Screen) paint(style Style, safe string) string {
	if !s.Live() || style == Plain || safe == "" {
		return safe
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", style, safe)
}

// Table prints rows in columns that are aligned by display width.
func (s *Screen) Table(rows [][]Span) {
	for _, line := range s.align(rows) {
		_, _ = fmt.Fprintln(s.w, line)
	}
}

// align returns a line for each row. A row's last cell widens no column, so a row of
// one cell can be a heading.
func (s *Screen) align(rows [][]Span) []string {
	const gap = 2
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:max(0, len(row)-1)] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], ansi.StringWidth(Line(cell.Text)))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			text := Line(cell.Text)
			line.WriteString(s.paint(cell.Style, text))
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-ansi.StringWidth(text)+gap))
			}
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

// Redraw puts a table in the place of the one that it drew last; no rows only erase
// that. The table is cut to the window, as the cursor cannot return to what has
// scrolled away. A screen that is not live gets nothing.
func (s *Screen) Redraw(rows [][]Span) {
	if !s.Live() {
		return
	}
	width, height, err := term.GetSize(int(s.tty.Fd()))
	if err != nil || width < 2 || height < 3 {
		width, height = 80, 24
	}
	lines := s.align(rows)
	if room := height - 1; len(lines) > room {
		lines = append(lines[:room-1], fmt.Sprintf("and %d more", len(lines)-room+1))
	}
	var frame strings.Builder
	up := 0
	for _, drawn := range s.drawn {
		// A window that has become narrower has wrapped the line.
		up += max(1, (drawn+width-1)/width)
	}
	s.drawn = nil
	if up > 0 {
		frame.WriteString("\r" + ansi.CursorUp(up) + ansi.EraseScreenBelow)
	}
	for _, line := range lines {
		line = ansi.Truncate(line, width-1, "…")
		s.drawn = append(s.drawn, ansi.StringWidth(line))
		frame.WriteString(line + "\n")
	}
	// One write, so that it does not flicker.
	_, _ = io.WriteString(s.w, frame.String())
}

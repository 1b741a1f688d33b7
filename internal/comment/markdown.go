package comment

import (
	"strings"

	"github.com/stackrun/stackrun/internal/terminal"
)

// Nothing from a repository or a run is ever written outside a code span or a fence.
// Escaping would not do: each host has its own mentions, references and commands.

// ticks returns a run of backticks that is longer than any in the text.
func ticks(text string, least int) string {
	run := 0
	for _, b := range []byte(text) {
		run++
		if b != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// span returns text as code on one line.
func span(text string) string {
	text = terminal.Line(text)
	if strings.Contains(text, "`") || text == "" {
		text = " " + text + " "
	}
	return ticks(text, 1) + text + ticks(text, 1)
}

// fence returns lines as a block. None may begin with a slash, which GitLab has been
// known to take for a command even there.
func fence(lines []string) string {
	text := strings.ReplaceAll("\n"+strings.Join(lines, "\n"), "\n/", "\n /")
	return ticks(text, 3) + "diff" + text + "\n" + ticks(text, 3) + "\n"
}

// Reply returns the comment that tells someone why their command was refused.
func Reply(marker, reason string) string {
	text := marker + "\n**stackrun did not do that.**\n"
	for line := range strings.Lines(reason) {
		text += "\n- " + span(strings.TrimSpace(line))
	}
	return text
}

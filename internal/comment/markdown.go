package comment

import (
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/terminal"
)

// Text from a repository or a run goes in a code span or a fence, except for the plain
// words of a [sentence]. Escaping would not do: each host has its own mentions, references
// and commands.

// punctuation means nothing to any host at the end of a word.
const punctuation = ".,:;"

var (
	// A quotation counts as one word, whatever spaces it has.
	word       = regexp.MustCompile("(?:`[^`]*`|\"[^\"]*\"|\\S)+")
	plainWord  = regexp.MustCompile(`^[A-Za-z]+(?:'s|\(s\))?[` + punctuation + `]?$`)
	backquoted = regexp.MustCompile("^`([^`]+)`$")
)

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

// sentence returns a message of stackrun's, which may quote a repository, as prose on one
// line. Only words of letters are left bare, since no markup can be made of those. Each
// stretch of other words, such as a name, a path or a value, becomes code.
func sentence(text string) string {
	var parts []string
	for words := word.FindAllString(terminal.Line(text), -1); len(words) > 0; {
		n := 0
		for n < len(words) && !plainWord.MatchString(words[n]) {
			n++
		}
		if n == 0 {
			parts, words = append(parts, words[0]), words[1:]
		} else {
			parts, words = append(parts, phrase(strings.Join(words[:n], " "))), words[n:]
		}
	}
	return strings.Join(parts, " ")
}

// phrase returns text as code, followed by the punctuation mark that it ends with, if any.
func phrase(text string) string {
	mark := ""
	if last := len(text) - 1; last > 0 && strings.Contains(punctuation, text[last:]) && !strings.HasSuffix(text, "..") {
		text, mark = text[:last], text[last:]
	}
	return span(backquoted.ReplaceAllString(text, "$1")) + mark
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

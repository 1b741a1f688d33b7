// Package terminal makes text from a repository or a run safe to print: control
// characters could otherwise rewrite the screen or pose as stackrun's own output.
package terminal

import (
	"regexp"
	"strings"
	"unicode"
)

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// Text drops colour codes and shows every other control character, but for
// newline and tab, as U+FFFD.
func Text(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(colours.ReplaceAllString(text, ""))
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Line is [Text] on one line.
func Line(text string) string {
	return strings.NewReplacer("\n", " ", "\t", " ").Replace(Text(text))
}

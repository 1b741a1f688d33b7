package forge

import (
	"strings"
	"unicode"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Describe returns a commit status's description as one line of at most limit
// characters, ending with its run's ID. GitHub refuses characters outside the
// Basic Multilingual Plane, so no host gets them.
func Describe(commitStatus lifecycle.CommitStatus, limit int) string {
	suffix := ""
	if commitStatus.Run != "" {
		suffix = " (run " + commitStatus.Run + ")"
	}
	text := []rune(strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		switch {
		case r > 0xFFFF:
			return '?'
		case unicode.IsControl(r):
			return ' '
		default:
			return r
		}
	}, commitStatus.Description)), " "))
	if room := limit - len(suffix); len(text) > room {
		text = append(text[:room-1], '…')
	}
	return string(text) + suffix
}

// Link returns a commit status's link, or nil if it has none or one that GitLab would refuse
// the whole status for.
func Link(commitStatus lifecycle.CommitStatus) *string {
	if commitStatus.Link == "" || len(commitStatus.Link) > 255 {
		return nil
	}
	return &commitStatus.Link
}

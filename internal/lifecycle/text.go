package lifecycle

import (
	"strings"
	"time"
)

// Bounds on what a record may hold, which keep it far below DynamoDB's 400 KB.
const (
	maxEvents    = 100
	maxEventText = 400
	maxErrorText = 4000
	maxAttempts  = 20
	maxCommits   = 8
	maxOpenRuns  = 8
)

// Clip shortens text to at most limit bytes, without splitting a character.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-3], "") + "..."
}

// FirstLine returns the first line of text.
func FirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// Short abbreviates a commit for people.
func Short(commit string) string { return commit[:min(len(commit), 7)] }

func clipAll(texts []string, most, limit int) (clipped []string) {
	for _, text := range texts[:min(len(texts), most)] {
		clipped = append(clipped, Clip(text, limit))
	}
	return clipped
}

// Moment writes a time for people.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

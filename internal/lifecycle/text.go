package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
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

// Short abbreviates a commit, or an artifact's ID, for people.
func Short(commit string) string {
	switch a := config.ArtifactOf(commit); {
	case !config.IsArtifactID(commit):
		return commit[:min(len(commit), 7)]
	case a.InS3():
		return "s3:" + a.Version[:min(len(a.Version), 12)]
	default:
		return a.Digest[:min(len(a.Digest), len("sha256:")+7)]
	}
}

// Named is [Short] with the word for what it is, as in "commit 1a2b3c4".
func Named(commit string) string {
	if config.IsArtifactID(commit) {
		return "artifact " + Short(commit)
	}
	return "commit " + Short(commit)
}

func clipAll(texts []string, most, limit int) (clipped []string) {
	for _, text := range texts[:min(len(texts), most)] {
		clipped = append(clipped, Clip(text, limit))
	}
	return clipped
}

// Moment writes a time for people.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Count writes a number with the singular or the plural of a thing.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Counted is [Count] with words that have to agree with it, as in "1 run is" and "2 runs are".
func Counted(n int, thing, singular, plural string) string {
	if n == 1 {
		return Count(n, thing) + " " + singular
	}
	return Count(n, thing) + " " + plural
}

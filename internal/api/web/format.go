package web

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// tone is a colour with a meaning. Each has a sign too, for those who do not see colour.
type tone string

const (
	good    tone = "good"
	bad     tone = "bad"
	warning tone = "warning"
	busy    tone = "busy"
	plain   tone = "plain"
)

var tones = map[string]tone{
	string(lifecycle.Succeeded): good, string(lifecycle.HealthOK): good, string(lifecycle.StatusSuccess): good, string(protocol.ResultStarted): good,
	string(lifecycle.Failed): bad, string(lifecycle.Crashed): bad, string(lifecycle.HealthNeedsAttention): bad,
	string(lifecycle.StatusFailure): bad, string(protocol.ResultProblem): bad,
	string(lifecycle.AwaitingApproval): warning, string(lifecycle.HealthDrifted): warning, string(lifecycle.HealthPaused): warning, protocol.Held: warning,
	protocol.Pinned:          warning,
	string(lifecycle.Queued): busy, string(lifecycle.Starting): busy, string(lifecycle.Running): busy, string(protocol.ResultPending): busy,
}

func toneOf[S ~string](state S) tone { return cmp.Or(tones[string(state)], plain) }

func words[S ~string](state S) string { return strings.ReplaceAll(string(state), "_", " ") }

// shorten cuts text in its middle, as names differ at both ends.
func shorten(text string, most int) string {
	runes := []rune(text)
	if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxLatin1 }) {
		most /= 2
	}
	if len(runes) <= most {
		return text
	}
	return string(runes[:most/2]) + "…" + string(runes[len(runes)-(most-1)/2:])
}

func span(d time.Duration) string {
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	default:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
}

func relative(t, now time.Time) string {
	var text string
	switch d := now.Sub(t).Abs(); {
	case d < time.Minute && t.After(now):
		return "within a minute"
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		text = fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		text = fmt.Sprintf("%d h", d.Round(time.Hour)/time.Hour)
	case d < 60*24*time.Hour:
		text = fmt.Sprintf("%d days", d.Round(24*time.Hour)/(24*time.Hour))
	default:
		return t.UTC().Format("2 Jan 2006")
	}
	if t.After(now) {
		return "in " + text
	}
	return text + " ago"
}

func exact(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

var count = lifecycle.Count

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

func stackLink(name string) string { return link("/stack", "stack", name) }

// source names where a run's code is from.
func source(run protocol.Run) string {
	if run.Pull != "" {
		return "request " + run.Pull
	}
	return strings.TrimPrefix(strings.TrimPrefix(run.Ref, "refs/heads/"), "refs/tags/")
}

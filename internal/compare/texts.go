package compare

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/stackrun/stackrun/internal/redact"
)

const (
	// shortText is the most bytes of a text that is shown whole, and margin what is shown around a difference in a longer one.
	shortText = 200
	margin    = 40
	// furthest bounds the lines, of both texts together, that are passed over in search of one that they share.
	furthest = 200
)

func (d differ) texts(path, first, second string) []Difference {
	kind := Different
	switch secretA, secretB := strings.Contains(first, redact.Mask), strings.Contains(second, redact.Mask); {
	// A whole secret may be just what the other text spells out around its own.
	case secretA && secretB && (first == redact.Mask || second == redact.Mask || d.swaps.explain(first, second)):
		kind = Secret
	case first == second:
		return nil
	case d.swaps.explain(first, second):
		kind = Expected
	case isDocument(first) && isDocument(second):
		// A policy or a task's definition is JSON within a text.
		if found := d.values(path, bytes.TrimSpace([]byte(first)), bytes.TrimSpace([]byte(second))); worst(found).Real() {
			return found
		}
	case max(len(first), len(second)) > shortText && strings.Contains(first, "\n") && strings.Contains(second, "\n"):
		if found := d.lines(path, strings.Split(first, "\n"), strings.Split(second, "\n")); len(found) > 0 {
			return found
		}
	}
	a, b := d.excerpts(first, second)
	return difference(path, kind, a, b)
}

func isDocument(text string) bool {
	text = strings.TrimSpace(text)
	return (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && json.Valid([]byte(text))
}

// lines returns a difference for each run of lines that really differ. It has the first text's
// number for them, unless only the second has them.
func (d differ) lines(path string, first, second []string) (found []Difference) {
	at := func(i int) string { return fmt.Sprintf("%s (line %d)", path, i+1) }
	for i, j := 0, 0; i < len(first) || j < len(second); {
		if i < len(first) && j < len(second) && d.swaps.explain(first[i], second[j]) {
			i, j = i+1, j+1
			continue
		}
		m, n := untilShared(first[i:], second[j:])
		a, b := d.excerpts(strings.Join(first[i:i+m], "\n"), strings.Join(second[j:j+n], "\n"))
		switch {
		case m == 0:
			found = append(found, difference(at(j), OnlySecond, nil, b)...)
		case n == 0:
			found = append(found, difference(at(i), OnlyFirst, a, nil)...)
		default:
			found = append(found, difference(at(i), Different, a, b)...)
		}
		i, j = i+m, j+n
	}
	return found
}

// untilShared returns how many lines of each text come before the nearest that both have.
func untilShared(first, second []string) (m, n int) {
	for sum := 1; sum <= furthest; sum++ {
		for m := max(0, sum-len(second)+1); m <= min(sum, len(first)-1); m++ {
			if first[m] == second[sum-m] {
				return m, sum - m
			}
		}
	}
	return len(first), len(second)
}

// excerpts returns two texts, or of long ones the part from the first real difference, if there is one, to the last.
func (d differ) excerpts(first, second string) (a, b json.RawMessage) {
	if max(len(first), len(second)) <= shortText || first == second {
		return quote(first), quote(second)
	}
	restA, restB := d.swaps.unexplained(first, second)
	if restA == restB {
		restA, restB = first, second
	}
	start, end := sharedStart(restA, restB), 0
	for end < min(len(restA), len(restB))-start && restA[len(restA)-1-end] == restB[len(restB)-1-end] {
		end++
	}
	return excerpt(first, len(first)-len(restA)+start, len(first)-end), excerpt(second, len(second)-len(restB)+start, len(second)-end)
}

// excerpt returns a part of a text with a margin, and with dots for what it leaves out.
func excerpt(text string, from, to int) json.RawMessage {
	from = max(0, from-margin)
	to = min(len(text), to+margin, from+maxValueSize/2)
	for from > 0 && !utf8.RuneStart(text[from]) {
		from--
	}
	for to < len(text) && !utf8.RuneStart(text[to]) {
		to++
	}
	part := text[from:to]
	if from > 0 {
		part = "..." + part
	}
	if to < len(text) {
		part += "..."
	}
	return quote(part)
}

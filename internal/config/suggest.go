package config

import (
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns `did you mean "x"?` with the candidates that word may stand for,
// or otherwise if it is like none. Unlike [Nearest], it makes no wild guess.
func Suggest(word string, candidates []string, otherwise string) string {
	const most = 4
	var quoted []string
	for _, candidate := range similar(word, candidates) {
		quoted = append(quoted, strconv.Quote(candidate))
	}
	switch n := len(quoted); {
	case n == 0:
		return otherwise
	case n == 1:
		return "did you mean " + quoted[0] + "?"
	case n > most:
		return "did you mean " + strings.Join(quoted[:most-1], ", ") + " or one of " + strconv.Itoa(n-most+1) + " more like them?"
	default:
		return "did you mean " + strings.Join(quoted[:n-1], ", ") + " or " + quoted[n-1] + "?"
	}
}

// similar returns the candidates that are most like word, in order.
func similar(word string, candidates []string) (best []string) {
	word = strings.ToLower(clip(word))
	least := 0
	for _, candidate := range slices.Compact(slices.Sorted(slices.Values(candidates))) {
		switch distance, alike := unlikeness(word, strings.ToLower(candidate)); {
		case !alike:
		case best == nil || distance < least:
			best, least = []string{candidate}, distance
		case distance == least:
			best = append(best, candidate)
		}
	}
	return best
}

// unlikeness ranks a candidate: the word itself comes first, then a name of which it
// is a part or an extension, then a slip in either, and last a name that it begins.
func unlikeness(word, candidate string) (rank int, alike bool) {
	parts := strings.Split(candidate, "/")
	switch {
	case word == candidate:
		return 0, true
	case slices.Contains(parts, word), strings.HasSuffix(word, "/"+candidate):
		return 1, true
	}
	// Swapping two letters is two edits, and has to pass in a short word too.
	allowed := min(3, max(1, len(word)/3))
	for _, form := range append([]string{candidate}, parts...) {
		edits := levenshtein.ComputeDistance(word, form)
		if edits == 2 && slices.Equal(slices.Sorted(slices.Values([]rune(word))), slices.Sorted(slices.Values([]rune(form)))) {
			edits = 1
		}
		if edits <= allowed && edits < len(word) && (!alike || 1+edits < rank) {
			rank, alike = 1+edits, true
		}
	}
	if !alike && len(word) >= 3 && (strings.HasPrefix(candidate, word) || strings.HasPrefix(word, candidate)) {
		return 5, true
	}
	return rank, alike
}

// Nearest returns the candidate that is the fewest edits away from word, or ""
// when there are no candidates.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(clip(word))
	best, bestDistance := "", 0
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		lower := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(word, lower)
		// "directory" is many edits from "dir", yet clearly means it.
		if len(word) >= 3 && (strings.HasPrefix(word, lower) || strings.HasPrefix(lower, word)) {
			distance = min(distance, 2)
		}
		if best == "" || distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

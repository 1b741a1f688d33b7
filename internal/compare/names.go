package compare

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/redact"
)

// words are the pairs of what the first stack and the second are called, the longest first.
type words [][2]string

// telling matches a name that a value is unlikely to hold by chance, as it could "1" or "a".
var telling = regexp.MustCompile(`^[a-zA-Z].|.[a-zA-Z]`)

func stackWords(first, second Side) (w words) {
	title := func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
	snake := strings.NewReplacer("-", "_").Replace
	for _, pair := range [][2]string{{first.Stack, second.Stack}, {first.Environment, second.Environment}, {first.Project, second.Project}} {
		if pair[0] == pair[1] || !telling.MatchString(pair[0]) || !telling.MatchString(pair[1]) {
			continue
		}
		for _, spell := range []func(string) string{strings.Clone, strings.ToLower, strings.ToUpper, title} {
			a, b := spell(pair[0]), spell(pair[1])
			w = append(w, [2]string{a, b}, [2]string{snake(a), snake(b)})
		}
	}
	slices.SortFunc(w, func(a, b [2]string) int {
		return cmp.Or(len(b[0]+b[1])-len(a[0]+a[1]), slices.Compare(a[:], b[:]))
	})
	return slices.Compact(w)
}

// blank returns a name of one side with a mark in place of each of that side's words.
func (w words) blank(side int, name string) string {
	var blanked strings.Builder
	for i := 0; i < len(name); i++ {
		found := slices.IndexFunc(w, func(pair [2]string) bool { return wordAt(name, i, pair[side]) })
		if found < 0 {
			blanked.WriteByte(name[i])
			continue
		}
		blanked.WriteByte(0)
		i += len(w[found][side]) - 1
	}
	return blanked.String()
}

// wordAt reports whether a text has a word at a place, and not just as a part of a longer one.
func wordAt(text string, i int, word string) bool {
	return strings.HasPrefix(text[i:], word) && parts(text, i) && parts(text, i+len(word))
}

// parts reports whether one word ends and another begins at a place, as twice in webProd1.
func parts(text string, i int) bool {
	if i == 0 || i == len(text) {
		return true
	}
	before, after := classOf(text[i-1]), classOf(text[i])
	return before == 0 || after == 0 || (before != after && (before != 'A' || after != 'a'))
}

func classOf(c byte) byte {
	switch {
	case c >= 'A' && c <= 'Z':
		return 'A'
	case c >= '0' && c <= '9':
		return '0'
	case c >= 'a' && c <= 'z', c >= 0x80:
		return 'a'
	default:
		return 0
	}
}

// swaps holds what the second stack may be expected to have where the first has some text.
// The zero value holds nothing.
type swaps struct {
	to map[string][]string
	// lengths are those of the keys, the longest first, and reach that of the longest text on either side.
	lengths []int
	reach   int
}

// with returns the swaps with some more.
func (s swaps) with(pairs ...[2]string) swaps {
	more := swaps{map[string][]string{}, slices.Clone(s.lengths), s.reach}
	maps.Copy(more.to, s.to)
	for _, pair := range pairs {
		from, to := pair[0], pair[1]
		if from == "" || to == "" || from == to || strings.Contains(from+to, redact.Mask) || slices.Contains(more.to[from], to) {
			continue
		}
		more.to[from] = append(slices.Clip(more.to[from]), to)
		more.lengths, more.reach = append(more.lengths, len(from)), max(more.reach, len(from), len(to))
	}
	slices.SortFunc(more.lengths, func(a, b int) int { return b - a })
	more.lengths = slices.Compact(more.lengths)
	return more
}

// explain reports whether swaps turn the first text into the second. They go in one direction
// only, so two stacks that each name the other do not pass for alike.
func (s swaps) explain(first, second string) bool {
	first, second = s.unexplained(first, second)
	return first == second
}

// unexplained returns what follows the last of the swaps that two texts begin with.
func (s swaps) unexplained(first, second string) (restA, restB string) {
	for first != second {
		a, b, ok := s.skip(first, second)
		if !ok {
			break
		}
		first, second = a, b
	}
	return first, second
}

// sharedStart counts the bytes that two texts both begin with.
func sharedStart(first, second string) (n int) {
	for n < min(len(first), len(second)) && first[n] == second[n] {
		n++
	}
	return n
}

// skip returns what follows the swap that covers the first place in which two texts differ.
func (s swaps) skip(first, second string) (restA, restB string, ok bool) {
	at := sharedStart(first, second)
	for start := max(0, at-s.reach); start <= at; start++ {
		if !parts(first, start) {
			continue
		}
		for _, n := range s.lengths {
			if start+n > len(first) || !parts(first, start+n) {
				continue
			}
			for _, to := range s.to[first[start:start+n]] {
				if start+max(n, len(to)) >= at && wordAt(second, start, to) {
					return first[start+n:], second[start+len(to):], true
				}
			}
		}
	}
	return "", "", false
}

// stackSwaps returns those of the stacks' names, and of their AWS accounts if each has just one.
func stackSwaps(first, second Side) swaps {
	return swaps{}.with(append(stackWords(first, second), [2]string{first.account(), second.account()})...)
}

func (s Side) account() (only string) {
	if s.Inventory == nil {
		return ""
	}
	for _, r := range s.Inventory.Resources {
		switch account, _ := inventory.AccountOf(r.ARN); {
		case account == "" || r.Read:
		case only != "" && account != only:
			return ""
		default:
			only = account
		}
	}
	return only
}

var randomEnd = regexp.MustCompile(`^[-_]?[0-9a-f]{7,8}$`)

// autoName returns the name that Pulumi has made up for a resource, or "". It is taken from
// what the cloud calls the resource, since an image's tag can look just the same.
func autoName(r inventory.Resource) string {
	for _, id := range []string{r.CloudName, r.ID, r.ARN} {
		// AWS wants this after the name of a FIFO queue or topic.
		id = strings.TrimSuffix(id, ".fifo")
		for _, name := range []string{r.Name(), strings.ToLower(r.Name())} {
			for n := len(name) + 7; n <= min(len(id), len(name)+9); n++ {
				if end, named := strings.CutPrefix(id[len(id)-n:], name); named && randomEnd.MatchString(end) {
					return name + end
				}
			}
		}
	}
	return ""
}

// match returns, for each of the first side's things, the place of its counterpart or -1. It tries
// each way to make keys on what the earlier ways have left. After the first way, which pairs things
// of one key in their order, a key counts only if each side has it once.
func match(firsts, seconds int, ways ...func(side, i int) string) []int {
	counterparts, taken := slices.Repeat([]int{-1}, firsts), make([]bool, seconds)
	for way, keyOf := range ways {
		groups := map[string][2][]int{}
		for side, n := range []int{firsts, seconds} {
			for i := range n {
				if (side == 0 && counterparts[i] < 0) || (side == 1 && !taken[i]) {
					key := keyOf(side, i)
					group := groups[key]
					group[side] = append(group[side], i)
					groups[key] = group
				}
			}
		}
		for _, group := range groups {
			if way == 0 || len(group[0])*len(group[1]) == 1 {
				for n := range min(len(group[0]), len(group[1])) {
					counterparts[group[0][n]], taken[group[1][n]] = group[1][n], true
				}
			}
		}
	}
	return counterparts
}

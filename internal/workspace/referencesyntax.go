package workspace

import (
	"slices"
	"strings"
)

// split cuts text at each separator that is outside strings and brackets. It stops at the
// first closing bracket that it has not seen opened.
func split(text string, separators ...string) (parts []string) {
	depth, start, i := 0, 0, 0
	for i < len(text) && depth >= 0 {
		step := 1
		at := slices.IndexFunc(separators, func(separator string) bool { return strings.HasPrefix(text[i:], separator) })
		switch c := text[i]; {
		case strings.IndexByte("\"'`", c) >= 0:
			step = max(1, len(leadingString.FindString(text[i:])))
		case strings.IndexByte("([{", c) >= 0:
			depth++
		case strings.IndexByte(")]}", c) >= 0:
			depth--
			step = min(depth+1, 1)
		case depth == 0 && at >= 0:
			step = len(separators[at])
			parts = append(parts, strings.TrimSpace(text[start:i]))
			start = i + step
		}
		i += step
	}
	return append(parts, strings.TrimSpace(text[start:i]))
}

// arguments returns those of a call, given the text after its parenthesis.
func arguments(text string) []string {
	return slices.DeleteFunc(split(text, ","), func(argument string) bool { return argument == "" })
}

func firstArgument(text string) string { return split(text, ",")[0] }

// statement returns the expression with which text begins, or "" if that goes on in the next line.
func statement(text string) string {
	lines := split(strings.TrimSpace(text[:min(len(text), 2000)]), "\n")
	first := split(lines[0], ";")
	if len(first) == 1 && len(lines) > 1 && strings.IndexAny(lines[1], "+?|.") == 0 {
		return ""
	}
	return first[0]
}

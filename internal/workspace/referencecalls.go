package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// The search stops at these bounds, and what lies beyond them counts as not worked out.
const (
	// maxDepth is how many calls or assignments in a row are followed.
	maxDepth = 12
	// maxWork bounds the work on one reference, whatever calls what.
	maxWork = 5000
)

// source is a file of a program, without its comments.
type source struct {
	file, text string
	// sites are where the arguments of its StackReferences begin.
	sites        []int
	declarations []declaration
}

// declaration is a function or a class at the top of a file.
type declaration struct {
	name       string
	parameters []string
	start, end int
}

var (
	referenceCall = regexp.MustCompile(`\b(?:New)?StackReference\s*\(`)
	// A top-level statement runs on through the lines that are indented or close a bracket.
	statementStart = regexp.MustCompile(`(?m)^[^\s)\]{}]`)
	header         = regexp.MustCompile(`^(?:(?:export|default|async|public|internal|static|final|abstract)\s+)*` +
		`(?:class\s+(\w+)|(?:function|def|func)\s+(?:\([^)]*\)\s*)?(\w+)\s*\(|(?:const|let|var)\s+(\w+)\s*=\s*(?:async\s*)?(?:function\s*)?\((?:[^()]*\)[^=\n]*=>|[^()]*\)\s*\{))`)
)

func newSource(file, text string) *source {
	s := &source{file: file, text: withoutComments(text, path.Ext(file) == ".py")}
	starts := append(statementStart.FindAllStringIndex(s.text, -1), []int{len(s.text)})
	for i, start := range starts[:len(starts)-1] {
		statement := s.text[start[0]:starts[i+1][0]]
		match := header.FindStringSubmatch(statement)
		if match == nil {
			continue
		}
		d := declaration{name: match[1] + match[2] + match[3], start: start[0], end: starts[i+1][0]}
		if match[1] == "" {
			open := strings.LastIndex(match[0], "(")
			for _, parameter := range arguments(statement[open+1:]) {
				d.parameters = append(d.parameters, word.FindString(parameter))
			}
		}
		s.declarations = append(s.declarations, d)
	}
	for _, match := range referenceCall.FindAllStringIndex(s.text, -1) {
		if !s.declares(match[1]) {
			s.sites = append(s.sites, match[1])
		}
	}
	return s
}

// withoutComments keeps the lines where they are. Python's long strings go too, as they are its documentation.
func withoutComments(text string, python bool) string {
	pattern := otherComments
	if python {
		pattern = pythonComments
	}
	return pattern.ReplaceAllStringFunc(text, func(match string) string {
		if strings.ContainsAny(match[:1], "/#") || strings.HasPrefix(match, `"""`) {
			return strings.Repeat("\n", strings.Count(match, "\n"))
		}
		return match
	})
}

// Both match strings too, so that what looks like a comment inside one is left alone.
var (
	otherComments  = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|` + quoted)
	pythonComments = regexp.MustCompile(`#.*|"""(?s:.*?)"""|` + quoted)
)

// around returns the declaration that holds an offset, or nil.
func (s *source) around(offset int) *declaration {
	for i, d := range s.declarations {
		if d.start <= offset && offset < d.end {
			return &s.declarations[i]
		}
	}
	return nil
}

// declares reports whether the parenthesis before an offset opens a declaration's parameters, and no call.
func (s *source) declares(offset int) bool {
	d := s.around(offset)
	return d != nil && offset <= d.start+len(header.FindString(s.text[d.start:d.end]))
}

// program is the sources of one project.
type program struct {
	sources []*source
	// own is true for those that are not a library's.
	own     map[*source]bool
	callers memo[string, []place]
}

// place is a point in a program, as one chain of calls reaches it.
type place struct {
	*source
	offset int
	// given are the arguments of the call that is made here.
	given []string
	// caller is at the call that leads here, if one is known.
	caller *place
}

func (p *program) references(stack *stackFacts) (found []Reference) {
	for _, s := range p.sources {
		for _, site := range s.sites {
			e := &evaluation{program: p, stack: stack}
			for _, at := range e.waysTo(place{source: s, offset: site}, 0) {
				e.steps = 0
				name := stack.resolve(e.referenced(at))
				// People know a reference by the line of their program that asks for it.
				for at.caller != nil && (!p.own[at.source] || len(at.around(at.offset).parameters) > 0) {
					at = *at.caller
				}
				found = append(found, Reference{at.file, 1 + strings.Count(at.text[:at.offset], "\n"), name})
			}
		}
	}
	return found
}

// waysTo returns a place once for each chain of calls that leads to it. A library's
// function that the program never calls has none: its reference is another stack's.
func (e *evaluation) waysTo(at place, depth int) (ways []place) {
	e.steps++
	d := at.around(at.offset)
	if d == nil || depth > maxDepth || e.steps > maxWork {
		return []place{at}
	}
	for _, call := range e.calls(d.name) {
		if call.around(call.offset) == d {
			continue
		}
		for _, caller := range e.waysTo(call, depth+1) {
			at.caller = &caller
			ways = append(ways, at)
		}
	}
	if len(ways) == 0 && (e.own[at.source] || e.mentions(d.name)) {
		return []place{at}
	}
	return ways
}

// calls returns the calls of a name.
func (p *program) calls(name string) []place {
	return p.callers.get(name, func() (places []place) {
		call := regexp.MustCompile(`\b` + name + `\s*\(`)
		for _, s := range p.sources {
			for _, match := range call.FindAllStringIndex(s.text, -1) {
				if !s.declares(match[1]) {
					places = append(places, place{source: s, offset: match[1], given: arguments(s.text[match[1]:])})
				}
			}
		}
		return places
	})
}

// mentions reports whether the program's own files have a name, as they do where they
// pass a function on, import it under another name or extend a class.
func (p *program) mentions(name string) bool {
	mention := regexp.MustCompile(`\b` + name + `\s+as\s|\bextends\s+(?:\w+\.)?` + name + `\b|[(,]\s*(?:\w+\.)?` + name + `\s*\)`)
	return slices.ContainsFunc(p.sources, func(s *source) bool { return p.own[s] && mention.MatchString(s.text) })
}

// nameArgument finds, in a StackReference's later arguments, the stack's name as each SDK takes it.
var nameArgument = regexp.MustCompile(`^stack_name\s*=\s*|[{,]\s*(?:name|Name)\s*[:=]\s*|\.name\(|[{,]\s*name\s*[,}]`)

// referenced returns the name that the StackReference at a place reads.
func (e *evaluation) referenced(at place) string {
	given := arguments(at.text[at.offset:])
	if path.Ext(at.file) == ".go" && len(given) > 0 {
		given = given[1:]
	}
	if len(given) == 0 {
		return unknown
	}
	for _, argument := range given {
		match := nameArgument.FindString(argument)
		if match != "" && strings.ContainsAny(match[len(match)-1:], ",}") {
			return e.value(at, "name")
		} else if match != "" {
			_, rest, _ := strings.Cut(argument, match)
			return e.value(at, firstArgument(rest))
		}
	}
	if len(given) == 1 || noName.MatchString(given[1]) {
		return e.value(at, strings.TrimPrefix(given[0], "name="))
	}
	if path.Ext(at.file) == ".py" {
		return e.value(at, given[1])
	}
	// The arguments are made elsewhere, and may well have a name.
	return unknown
}

var noName = regexp.MustCompile(`^(nil|null|undefined|None|\{\s*\}|&[\w.]+\{\s*\})$|^opts\s*=`)

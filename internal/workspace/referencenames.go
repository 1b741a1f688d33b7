package workspace

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
)

// anyOrganization stands for the stack's organization, which stackrun's names leave out.
const anyOrganization = "organization"

// quoted matches a string of any of the languages.
const quoted = `"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`]*`"

var (
	leadingString = regexp.MustCompile(`^(?:` + quoted + `)`)
	literal       = regexp.MustCompile(`^(f|\$|(?:pulumi\.)?interpolate\s*)?(` + quoted + `)$`)
	dotted        = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)
	braces        = regexp.MustCompile(`\{[^{}]*\}`)
	verb          = regexp.MustCompile(`%[sv]|\{\}`)
	keyword       = regexp.MustCompile(`^(\w+)\s*=\s*([^=>].*)`)
	configObject  = regexp.MustCompile(`^(?:new\s+)?(?:\w+\.)?(?:Config|config\.New|config)\(`)
	returned      = regexp.MustCompile(`\breturn\s+|=>\s*[^\s{]`)
)

// evaluation works out the text of the expressions with which programs usually name a stack.
type evaluation struct {
	*program
	stack        *stackFacts
	steps, depth int
}

// value returns an expression's text, with [unknown] for each part that it cannot tell.
func (e *evaluation) value(at place, expression string) string {
	e.steps++
	e.depth++
	defer func() { e.depth-- }()
	expression = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(expression), " as const"), "!")
	if expression == "" || e.depth > 2*maxDepth || e.steps > maxSteps || len(split(expression, " ? ", " if ")) > 1 {
		return unknown
	}
	if choices := split(expression, "??", "||", " or "); len(choices) > 1 {
		return cmp.Or(e.values(at, choices)...)
	}
	if terms := split(expression, "+"); len(terms) > 1 {
		return strings.Join(e.values(at, terms), "")
	}
	if operands := split(expression, " % "); len(operands) == 2 {
		return fill(e.values(at, append(operands[:1:1], arguments(strings.TrimPrefix(operands[1], "("))...)))
	}
	if match := literal.FindStringSubmatch(expression); match != nil {
		return e.literal(at, match[1], match[2])
	}
	if dotted.MatchString(expression) {
		return e.variable(at, expression)
	}
	// A call is cut into what it is called on, its name, and its arguments.
	chain := split(expression, ".")
	last := chain[len(chain)-1]
	function, rest, isCall := strings.Cut(last, "(")
	if !isCall || len(split(rest, "\x00")[0]) != len(strings.TrimSpace(strings.TrimSuffix(rest, ")"))) {
		return unknown
	}
	return e.call(at, strings.Join(chain[:len(chain)-1], "."), strings.TrimSpace(function), rest)
}

func (e *evaluation) values(at place, expressions []string) []string {
	values := make([]string, len(expressions))
	for i, expression := range expressions {
		values[i] = e.value(at, expression)
	}
	return values
}

func (e *evaluation) literal(at place, prefix, text string) string {
	inner := text[1 : len(text)-1]
	pattern := braces
	if text[0] == '`' && path.Ext(at.file) != ".go" {
		pattern = interpolation
	} else if prefix == "" {
		return inner
	}
	return pattern.ReplaceAllStringFunc(inner, func(match string) string { return e.value(at, strings.Trim(match, "${}")) })
}

// fill puts values in the places of a format, which is the first.
func fill(values []string) string {
	if len(values) == 0 {
		return unknown
	}
	next := 0
	filled := verb.ReplaceAllStringFunc(values[0], func(string) string {
		next++
		return slices.Concat(values, []string{unknown})[min(next, len(values))]
	})
	if strings.ContainsAny(filled, "%{") {
		return unknown
	}
	return filled
}

// call evaluates a call, given the text after its parenthesis.
func (e *evaluation) call(at place, receiver, function, rest string) string {
	given := arguments(rest)
	switch strings.ToLower(strings.ReplaceAll(function, "_", "")) {
	case "getstack", "stack", "stackname":
		if len(given) == 0 && e.declared(function) == nil {
			return e.stack.stack
		}
	case "getproject", "project", "projectname":
		if len(given) == 0 && e.declared(function) == nil {
			return e.stack.project
		}
	case "getorganization", "organization", "organizationname":
		return anyOrganization
	case "", "string", "stringptr", "str", "concat":
		return cmp.Or(strings.Join(e.values(at, given), ""), unknown)
	case "sprintf", "format":
		if literal.MatchString(receiver) {
			given = append([]string{receiver}, given...)
		}
		return fill(e.values(at, given))
	case "get", "require":
		return e.setting(at, receiver, given)
	}
	return e.result(at, function, rest)
}

// setting evaluates a read of config, and nothing else that has a method of that name.
func (e *evaluation) setting(at place, receiver string, given []string) string {
	if len(given) == 2 && receiver == "config" && path.Ext(at.file) == ".go" {
		return e.lookUp(e.value(at, given[1]))
	}
	made := at
	if dotted.MatchString(receiver) {
		made, receiver = e.definition(at, receiver)
	}
	constructor := configObject.FindString(receiver)
	if constructor == "" || len(given) == 0 {
		return unknown
	}
	namespace := ""
	if names := arguments(receiver[len(constructor):]); len(names) > 0 {
		namespace = e.value(made, names[len(names)-1])
	}
	value := e.lookUp(cmp.Or(namespace, e.stack.project) + ":" + e.value(at, given[0]))
	if value == "" && len(given) > 1 {
		return e.value(at, strings.TrimPrefix(given[1], "default="))
	}
	return value
}

func (e *evaluation) lookUp(key string) string {
	if strings.Contains(key, unknown) {
		return unknown
	}
	return e.stack.setting(key)
}

// declared returns the one function of a name that the program has, or nil.
func (p *program) declared(function string) (found *place) {
	for _, s := range p.sources {
		for _, d := range s.declarations {
			if d.name == function && found != nil {
				return nil
			} else if d.name == function {
				found = &place{source: s, offset: d.start}
			}
		}
	}
	return found
}

// result evaluates a call of one of the program's functions, if that returns in one place.
func (e *evaluation) result(at place, function, rest string) string {
	inside := e.declared(function)
	if inside == nil {
		return unknown
	}
	d := inside.around(inside.offset)
	body := inside.text[d.start:d.end]
	returns := returned.FindAllStringIndex(body, -1)
	if len(returns) != 1 {
		return unknown
	}
	start := returns[0][1]
	if body[returns[0][0]] == '=' {
		start--
	}
	caller := at
	caller.given = arguments(rest)
	inside.offset = d.start + start
	inside.caller = &caller
	return e.value(*inside, statement(body[start:]))
}

func (e *evaluation) variable(at place, variable string) string {
	switch {
	case strings.HasSuffix(variable, "Instance.StackName"):
		return e.stack.stack
	case strings.HasSuffix(variable, "Instance.ProjectName"):
		return e.stack.project
	case strings.HasSuffix(variable, "Instance.OrganizationName"):
		return anyOrganization
	}
	return e.value(e.definition(at, variable))
}

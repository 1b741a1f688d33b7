package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize is the most that a file of settings may hold.
const MaxFileSize = 1 << 20

// readDocument returns the root of the one YAML document in data, or nil for a
// file that holds only comments and blank lines.
func readDocument(file string, data []byte) (*yaml.Node, *Problem) {
	if len(data) > MaxFileSize {
		return nil, &Problem{file, 0, "the file is larger than 1 MiB; move repeated settings to defaults or presets"}
	}
	documents, problem := ReadDocuments(file, data)
	switch {
	case problem != nil || len(documents) == 0:
		return nil, problem
	case len(documents) > 1:
		return nil, &Problem{file, documents[1].Line, "a second YAML document starts here; remove the --- before it"}
	}
	return documents[0], nil
}

// ReadDocuments returns the root of each YAML document in data that is not empty.
// Their aliases are safe to follow, and they are safe to decode.
func ReadDocuments(file string, data []byte) ([]*yaml.Node, *Problem) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, &Problem{file, 0, "the file is not text; save it as UTF-8"}
	}
	if problem := checkDirectives(file, text); problem != nil {
		return nil, problem
	}
	text = withoutJSONEscapes(text)
	documents, err := parseYAML(text)
	if err != nil {
		return nil, syntaxProblem(file, text, err)
	}
	expanded := expansion{file: file}
	for _, document := range documents {
		if problem := expanded.check(document, nil, 0); problem != nil {
			return nil, problem
		}
	}
	return documents, nil
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// withoutJSONEscapes spells out, in a JSON file, the escapes that YAML parsers
// refuse: \/ and the surrogate pair of a character such as an emoji.
func withoutJSONEscapes(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		character := escape
		if escape == `\/` || len(escape) > 2 {
			_ = json.Unmarshal([]byte(`"`+escape+`"`), &character)
		}
		return character
	})
}

func parseYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) == 1 && !isNull(document.Content[0]) {
			documents = append(documents, document.Content[0])
		}
	}
}

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxProblem locates a parser error. The parser names the line where the
// enclosing block began, or none, so the real one is found as the shortest
// beginning of the file that fails in the same way.
func syntaxProblem(file, text string, err error) *Problem {
	lines := strings.SplitAfter(text, "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return !utf8.ValidString(line) || strings.ContainsRune(line, 0) }); i >= 0 {
		return &Problem{file, i + 1, "this line is not valid UTF-8; save the file as UTF-8"}
	}
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, partErr := parseYAML(strings.Join(lines[:i+1], ""))
		return partErr != nil && partErr.Error() == err.Error()
	})
	cause := clip(parserPrefix.ReplaceAllString(err.Error(), ""))
	return &Problem{file, index + 1, fmt.Sprintf("invalid YAML (%s); %s", cause, syntaxRemedy(cause, text, lines[index]))}
}

func syntaxRemedy(cause, text, line string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(indent, "\t"):
		return "indent with spaces, not tabs"
	case strings.ContainsRune(text, '\u00A0'):
		return "the file has non-breaking spaces, as text copied from a web page does; type plain ones in their place"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence"
	case strings.HasPrefix(line, "<<<<<<<"), strings.HasPrefix(line, "======="), strings.HasPrefix(line, ">>>>>>>"):
		return "resolve the merge conflict"
	case strings.Contains(cause, "unknown anchor"):
		return "define the anchor above its use, or quote a value that starts with *"
	case strings.Contains(cause, "alphabetic or numeric") && strings.Contains(line, "*"):
		return "put quotes around a value that starts with *"
	default:
		return "check the indentation, quotes and brackets here"
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	n = resolve(n)
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

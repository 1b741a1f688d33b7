// Package manual checks the project's Markdown pages: that stackrun accepts their YAML
// examples, and that their links lead somewhere. It only reads files.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/stackrun/stackrun/internal/config"
)

const root = "../.."

// page is what the tests need of a Markdown file.
type page struct {
	examples, links, spans []string
	anchors                map[string]bool
}

var notInAnchors = regexp.MustCompile(`[^\pL\pN_ -]`)

// addAnchor notes the anchor that GitHub gives a heading.
func (p *page) addAnchor(heading string) {
	first := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := first
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", first, n)
	}
	p.anchors[anchor] = true
}

func readPage(t *testing.T, path string) *page {
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	p := &page{anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	require.NoError(t, ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			p.addAnchor(string(node.Lines().Value(source)))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			if content, ok := node.FirstChild().(*ast.Text); ok {
				p.spans = append(p.spans, string(content.Value(source)))
			}
		case *ast.FencedCodeBlock:
			if language := string(node.Language(source)); language == "yaml" || language == "yml" {
				p.examples = append(p.examples, string(node.Lines().Value(source)))
			}
		}
		return ast.WalkContinue, nil
	}))
	return p
}

// readPages returns every page, by its path.
func readPages(t *testing.T) map[string]*page {
	pages := map[string]*page{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			pages[path] = readPage(t, path)
		}
	}
	return pages
}

// parse reads an example with the parser of the file that its first line names.
func parse(example string) (err error) {
	switch first, _, _ := strings.Cut(example, "\n"); first {
	case "# stackrun.yaml":
		_, err = config.ParseStacks("stackrun.yaml", []byte(example))
	case "# installation.yaml":
		_, err = config.ParseInstallation("installation.yaml", []byte(example))
	case "# Pulumi.yaml":
		_, err = config.ParseProject("Pulumi.yaml", []byte(example))
	default:
		err = fmt.Errorf("it starts with %q; start it with # stackrun.yaml, # installation.yaml or # Pulumi.yaml", first)
	}
	return err
}

func TestStackrunAcceptsEveryYAMLExample(t *testing.T) {
	count := 0
	for path, p := range readPages(t) {
		for _, example := range p.examples {
			count++
			assert.NoError(t, parse(example), "%s:\n%s", path, example)
		}
	}
	require.Greater(t, count, 10)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages, linked := readPages(t), map[string]bool{}
	for path, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
				linked[target] = true
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, "%s links to %s", path, link)
			if anchor != "" {
				assert.True(t, pages[target] != nil && pages[target].anchors[anchor], "%s links to %s, and there is no such heading", path, link)
			}
		}
	}
	for path := range pages {
		assert.True(t, linked[path] || filepath.Base(path) == "README.md", "no page links to %s", path)
	}
}

var sourcePath = regexp.MustCompile(`^(cmd|docs|events|examples|functions|internal|schemas|test|tools)/[a-z0-9_./*-]*$`)

// A page that sends its reader to a file has to follow when the file moves.
func TestEveryPathInTheSourceExists(t *testing.T) {
	for path, p := range readPages(t) {
		for _, span := range p.spans {
			if sourcePath.MatchString(span) {
				found, _ := filepath.Glob(filepath.Join(root, strings.TrimSuffix(span, "/")))
				assert.NotEmpty(t, found, "%s names %s", path, span)
			}
		}
	}
}

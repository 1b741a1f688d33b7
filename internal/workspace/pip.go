package workspace

import (
	"encoding/hex"
	"path"
	"regexp"
	"strings"
)

// requirement is a line of a requirements file that names a local path.
type requirement struct {
	path string
	// included is true for another requirements file.
	included bool
}

var (
	pipComment = regexp.MustCompile(`(^|\s)#.*`)
	pipInclude = regexp.MustCompile(`^(?:--requirement|--constraint|-r|-c)[\s=]*(.+)`)
	pipEdit    = regexp.MustCompile(`^(?:--editable|-e)[\s=]*`)
	pipName    = regexp.MustCompile(`^[\w.-]+\s*(\[[^\]]*\])?\s*@\s*`)
	urlEscape  = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	// pipTail is what follows a path: extras, a marker, a fragment or an option.
	pipTail = regexp.MustCompile(`\s*([\[;#]|\s--).*`)
	// pipHere is how PDM, Hatch and shells spell the project's folder in a URL.
	pipHere = regexp.MustCompile(`^(file:/*\$\{(PROJECT_ROOT|PWD)\}|\{root:uri\})`)
)

// localRequirement returns the path that a requirement names, if it names one.
func localRequirement(line string) (string, bool) {
	line = pipName.ReplaceAllString(pipEdit.ReplaceAllString(strings.TrimSpace(line), ""), "")
	line = pipHere.ReplaceAllString(strings.Trim(pipTail.ReplaceAllString(line, ""), `"'`), ".")
	if rest, isURL := strings.CutPrefix(line, "file:"); isURL {
		return urlEscape.ReplaceAllStringFunc(strings.TrimPrefix(rest, "//"), func(escaped string) string {
			decoded, _ := hex.DecodeString(escaped[1:])
			return string(decoded)
		}), true
	}
	return line, !strings.Contains(line, ":") && !strings.HasPrefix(line, "-") && (strings.HasPrefix(line, ".") || strings.ContainsAny(line, `/\`))
}

func parseRequirements(text string, found *[]requirement) error {
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		line = strings.TrimSpace(pipComment.ReplaceAllString(line, ""))
		if match := pipInclude.FindStringSubmatch(line); match != nil && !strings.Contains(line, "://") {
			*found = append(*found, requirement{strings.Trim(match[1], `"'`), true})
		} else if local, ok := localRequirement(line); ok {
			*found = append(*found, requirement{path: local})
		}
	}
	return nil
}

// requirements follows a file that pip reads while it runs in dir. Pip looks for an
// included file beside the one that names it, but for a package from dir.
func (w *walk) requirements(file, dir string) {
	lines := load(w.Repo, &w.pipFiles, file, parseRequirements)
	if lines == nil || !w.first("pip", file, dir) {
		return
	}
	for _, line := range *lines {
		if !line.included {
			w.pythonPath(file, dir, line.path)
		} else if included, ok := w.use(file, path.Dir(file), line.path); ok {
			w.requirements(included, dir)
		}
	}
}

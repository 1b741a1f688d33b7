package reads

import (
	"path"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/selection"
)

var lacksFile = regexp.MustCompile(`(?i)no such file|ENOENT|cannot (find|open)|can't open|not found|could not find|does not exist|no module named|no required module|no matching files`)

// LacksFile reports whether an error's text says that a file is not there.
func LacksFile(text string) bool { return lacksFile.MatchString(text) }

var pathInText = regexp.MustCompile(`(?:\.\.?)?(?:/[\w.@+-]+)+`)

// missingPaths returns the files of the repository that an error says are not there. No
// event tells of those, and adding one has to run the stack again.
func missingPaths(root, project, message string) (paths []selection.Path) {
	const most = 10
	for line := range strings.Lines(message) {
		if !lacksFile.MatchString(line) {
			continue
		}
		for _, word := range pathInText.FindAllString(line, most) {
			if strings.HasPrefix(word, ".") {
				word = path.Join(root, project, word)
			}
			name, inside := strings.CutPrefix(path.Clean(word), root+"/")
			switch {
			case !inside || source.Exists(root, name) || strings.Contains("/"+name, "/node_modules"):
			case path.Ext(name) != "":
				paths = append(paths, selection.Path(name))
			case path.Dir(name) == ".":
				paths = append(paths, selection.Whole(name))
			default:
				// An import leaves out the extension.
				paths = append(paths, selection.Listing(path.Dir(name)))
			}
		}
	}
	return paths[:min(len(paths), most)]
}

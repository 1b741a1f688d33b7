package reads

import (
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/selection"
)

// tracked is what a checkout has from Git, as opposed to what a run has made in it.
type tracked struct {
	files map[string]bool
	// dirs counts, for each folder, the files anywhere under it.
	dirs              map[string]int
	links, submodules []string
}

func (t *tracked) load(root string, index []source.Entry) {
	t.files, t.dirs = map[string]bool{}, map[string]int{}
	for _, entry := range index {
		switch entry.Mode {
		case "120000":
			t.links = append(t.links, entry.Path)
		case "160000":
			t.addSubmodule(root, entry.Path)
		default:
			t.add(entry.Path)
		}
	}
}

func (t *tracked) add(file string) {
	t.files[file] = true
	for _, dir := range foldersAbove(file) {
		t.dirs[dir]++
	}
}

// addSubmodule takes all that is in one for tracked, as nothing has run yet.
func (t *tracked) addSubmodule(root, submodule string) {
	t.submodules = append(t.submodules, submodule)
	_ = fs.WalkDir(os.DirFS(root), submodule, func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil:
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case !entry.IsDir():
			t.add(name)
		}
		return nil
	})
}

// allPresent reports whether a checkout has every file under a folder.
func (t *tracked) allPresent(root, dir string) bool {
	for name := range t.files {
		if source.IsUnder(dir, name) && !source.Exists(root, name) {
			return false
		}
	}
	return true
}

// judge turns what was seen into what the stack depends on. work is what hooks and the
// program did, and setup what the runner and the install did.
func (t *tracked) judge(root string, own []string, work, setup map[access]bool) []selection.Path {
	spaces := findWorkspaces(root, t, work, setup)
	opened, listed := map[string]bool{}, map[string]bool{}
	for a := range setup {
		if a.listed {
			listed[a.name] = true
		} else if !soughtByInstall(a.name) {
			opened[a.name] = true
		}
	}
	for a := range work {
		if a.listed {
			listed[a.name] = true
		} else {
			opened[a.name] = true
		}
	}
	var files []string
	for name := range opened {
		if t.files[name] && !slices.Contains(gitFiles, path.Base(name)) {
			files = append(files, name)
		}
	}
	files = spaces.withoutCrawl(files)

	// direct and below count the files that were opened in each folder, and anywhere under it.
	direct, below := map[string]int{}, map[string]int{}
	var paths []selection.Path
	for _, name := range files {
		paths = append(paths, selection.Path(name))
		direct[path.Dir(name)]++
		for _, dir := range foldersAbove(name) {
			below[dir]++
		}
	}
	for dir := range listed {
		// Tools look upwards from a project for their settings.
		above := slices.ContainsFunc(own, func(folder string) bool { return source.IsUnder(dir, folder) })
		switch all := below[dir] == t.dirs[dir]; {
		case above:
		case all:
			paths = append(paths, selection.Whole(dir))
		case direct[dir] > 0, work[access{dir, true}] && !spaces.crawls(dir):
			paths = append(paths, selection.Listing(dir))
		}
	}
	return t.asInGit(root, paths)
}

// asInGit puts each submodule in the place of what is in it, and adds the links that lead
// to a path: an event names only where a link ends.
func (t *tracked) asInGit(root string, paths []selection.Path) []selection.Path {
	reached := map[string]bool{}
	for i, p := range paths {
		reached[p.Name()] = true
		for _, dir := range foldersAbove(p.Name()) {
			reached[dir] = dir != "."
			if slices.Contains(t.submodules, dir) {
				paths[i] = selection.Path(dir)
			}
		}
		if slices.Contains(t.submodules, p.Name()) {
			paths[i] = selection.Path(p.Name())
		}
	}
	for _, link := range t.links {
		if target, inside := source.Resolve(root, link); inside && reached[target] {
			paths = append(paths, selection.Path(link))
		}
	}
	return paths
}

func foldersAbove(name string) (dirs []string) {
	for name != "." {
		name = path.Dir(name)
		dirs = append(dirs, name)
	}
	return dirs
}

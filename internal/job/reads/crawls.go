package reads

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// gitFiles are read by Git, and by tools that walk a tree as Git does.
var gitFiles = []string{".gitignore", ".gitattributes", ".gitmodules"}

// installFiles are looked for in every folder above a program, whether or not they apply to
// it. Dispatch derives those that do from the manifests.
var installFiles = strings.Fields(`package.json package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml pnpm-workspace.yaml
	bun.lock bun.lockb go.mod go.sum go.work go.work.sum requirements.txt pyproject.toml uv.lock poetry.lock`)

func soughtByInstall(file string) bool { return slices.Contains(installFiles, path.Base(file)) }

// workspaceKinds holds the files that make a folder a workspace if they have some text, with
// the files that tools then read in every member, its manifest first. Each go.mod of a
// go.work has a say in the versions that all are built with, so it is not among them.
var workspaceKinds = []struct{ file, text, crawled string }{
	{"package.json", `"workspaces"`, nodeCrawled},
	{"pnpm-workspace.yaml", "packages", nodeCrawled},
	{"pyproject.toml", "tool.uv.workspace", "pyproject.toml"},
	{"go.work", "use", "go.sum"},
}

const nodeCrawled = "package.json .npmrc binding.gyp pnpm-workspace.yaml"

// crawl is what the tools of the workspaces that a run has met read in any case. Counting
// it would make each stack of a workspace watch all the others.
type crawl struct {
	// files holds each such file's member, and members and their parents each such folder.
	files            map[string]string
	members, parents map[string]bool
	// searched are the workspaces whose members may be at any depth.
	searched []string
}

func findWorkspaces(root string, t *tracked, seen ...map[access]bool) crawl {
	c := crawl{files: map[string]string{}, members: map[string]bool{}, parents: map[string]bool{}}
	for _, kind := range workspaceKinds {
		tops, crawled := map[string]bool{}, strings.Fields(kind.crawled)
		for _, accesses := range seen {
			for a := range accesses {
				if a.listed || path.Base(a.name) != kind.file || !t.files[a.name] {
					continue
				}
				data, _ := os.ReadFile(filepath.Join(root, a.name))
				_, rest, isWorkspace := strings.Cut(string(data), kind.text)
				if !isWorkspace {
					continue
				}
				tops[path.Dir(a.name)] = true
				if globs, _, _ := strings.Cut(rest, "]"); strings.Contains(globs, "**") {
					c.searched = append(c.searched, path.Dir(a.name))
				}
			}
		}
		for dir := range t.dirs {
			if len(tops) > 0 && t.files[path.Join(dir, crawled[0])] && slices.ContainsFunc(foldersAbove(dir), func(above string) bool { return tops[above] }) {
				c.addMember(dir, crawled)
			}
		}
	}
	return c
}

func (c crawl) addMember(dir string, crawled []string) {
	c.members[dir] = true
	for _, name := range crawled {
		c.files[path.Join(dir, name)] = dir
	}
	for _, above := range foldersAbove(dir) {
		c.parents[above] = true
	}
}

// withoutCrawl drops the manifests of the members of which nothing else was opened.
func (c crawl) withoutCrawl(files []string) []string {
	used := map[string]bool{}
	for _, name := range files {
		if c.files[name] == "" {
			for _, dir := range foldersAbove(name) {
				used[dir] = true
			}
		}
	}
	return slices.DeleteFunc(files, func(name string) bool { return c.files[name] != "" && !used[c.files[name]] })
}

// crawls reports whether a folder is listed in any case.
func (c crawl) crawls(dir string) bool {
	return c.parents[dir] || c.members[dir] ||
		slices.ContainsFunc(foldersAbove(dir), func(above string) bool { return c.members[above] || slices.Contains(c.searched, above) })
}

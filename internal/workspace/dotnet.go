package workspace

import (
	"encoding/xml"
	"io"
	"path"
	"slices"
	"strings"
)

// msbuildInherited apply to every project below them, without being named.
var msbuildInherited = []string{"Directory.Build.props", "Directory.Build.targets", "Directory.Packages.props", "global.json"}

type msbuildProject struct {
	References []struct {
		Include string `xml:",attr"`
	} `xml:"ItemGroup>ProjectReference"`
}

func parseMSBuild(text string, p *msbuildProject) error {
	decoder := xml.NewDecoder(strings.NewReader(text))
	// The text is UTF-8 by now, whatever its first line declares.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder.Decode(p)
}

func (w *walk) dotnetProgram(dir string) {
	for _, e := range w.tree.Under(dir) {
		if path.Dir(e.Path) == dir && slices.Contains([]string{".csproj", ".fsproj", ".vbproj"}, path.Ext(e.Path)) {
			w.dotnetProject(e.Path)
		}
	}
}

func (w *walk) dotnetProject(file string) {
	dir := path.Dir(file)
	w.watch(dir)
	p := load(w.Repo, &w.msbuild, file, parseMSBuild)
	if p == nil || !w.first("dotnet", file) {
		return
	}
	for _, name := range msbuildInherited {
		if above, ok := w.nearest(dir, name); ok {
			w.watchIn(above, name)
		}
	}
	for _, reference := range p.References {
		relative := strings.ReplaceAll(reference.Include, "$(MSBuildThisFileDirectory)", "./")
		if strings.ContainsAny(relative, "$*;") {
			w.warn(file, 0, "only MSBuild can work out the reference %q, so the stack watches it only once a run has read it", reference.Include)
		} else if target, ok := w.use(file, dir, relative); ok && w.isFile(target) {
			w.dotnetProject(target)
		}
	}
}

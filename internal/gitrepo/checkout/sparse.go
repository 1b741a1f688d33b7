package checkout

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Sparse is the part of a repository that is wanted. Its paths are from the root.
type Sparse struct {
	// Paths are files and folders, and Globs patterns for them as in a stack's watch.
	Paths, Globs []string
	// More returns further paths, and names of files that are wanted in any folder, once
	// the others are there to be read.
	More  func() (paths, names []string)
	names []string
}

var literal = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")

// patterns writes the part as Git wants it.
func (s Sparse) patterns() string {
	// Git would fetch the attributes that it lacks one by one.
	lines := append([]string{".gitattributes", "/.gitmodules", "/.lfsconfig"}, s.names...)
	for _, name := range s.Paths {
		if name == "." {
			return "/*\n"
		}
		lines = append(lines, "/"+literal.Replace(name))
	}
	for _, glob := range s.Globs {
		for _, plain := range withoutBraces(glob) {
			lines = append(lines, "/"+strings.ReplaceAll(plain, "\n", "?"))
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// withoutBraces spells out the alternatives of a pattern, which Git does not know.
func withoutBraces(glob string) []string {
	todo := []string{glob}
	var done []string
	for len(todo) > 0 {
		if len(todo)+len(done) > 1000 {
			return []string{"*"}
		}
		next := todo[0]
		todo = todo[1:]
		end := strings.Index(next, "}")
		start := strings.LastIndex(next[:max(end, 0)], "{")
		if start < 0 || strings.HasSuffix(next[:start], `\`) {
			done = append(done, next)
			continue
		}
		for choice := range strings.SplitSeq(next[start+1:end], ",") {
			todo = append(todo, next[:start]+choice+next[end+1:])
		}
	}
	return done
}

func (c clone) limit(s Sparse) error {
	info := filepath.Join(c.dir, ".git", "info")
	return errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "sparse-checkout"), []byte(s.patterns()), 0o600))
}

// widen adds what only the files could tell: the further paths, and all that symbolic
// links lead to.
func (c clone) widen(ctx context.Context, s Sparse) error {
	links, err := c.entries(ctx, "120000")
	if err != nil {
		return err
	}
	s.Paths = slices.Clone(s.Paths)
	for {
		var wanted []string
		known := len(s.Paths) + len(s.names)
		if s.More != nil {
			wanted, s.names = s.More()
		}
		for _, link := range links {
			if target, err := os.Readlink(filepath.Join(c.dir, link.Path)); err == nil && !path.IsAbs(target) {
				wanted = append(wanted, path.Join(path.Dir(link.Path), target))
			} else if slices.ContainsFunc(slices.Concat(s.Paths, wanted), func(name string) bool { return strings.HasPrefix(name, link.Path+"/") }) {
				wanted = append(wanted, link.Path)
			}
		}
		for _, name := range wanted {
			if filepath.IsLocal(name) && !slices.ContainsFunc(s.Paths, func(has string) bool { return strings.HasPrefix(name+"/", has+"/") }) {
				s.Paths = append(s.Paths, name)
			}
		}
		if len(s.Paths)+len(s.names) == known {
			return nil
		}
		if err := c.limit(s); err != nil {
			return err
		}
		if _, err := c.git(ctx, "sparse-checkout", "reapply"); err != nil {
			return err
		}
	}
}

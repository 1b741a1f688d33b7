package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/internal/forge"
)

const maxNesting = 10

// Link is a submodule's place in a repository, and the commit that it is pinned at.
type Link struct{ Path, Commit string }

// Links lists the submodules of the checkout in dir. It reads the index, because a
// merge is never committed.
func Links(ctx context.Context, dir string, env []string) ([]Link, error) {
	return clone{dir: dir, env: gitEnv(env, source{})}.entries(ctx, "160000")
}

// entries lists what the index has with one of Git's modes.
func (c clone) entries(ctx context.Context, mode string) ([]Link, error) {
	listing, err := c.git(ctx, "ls-files", "--stage", "-z")
	var links []Link
	for entry := range strings.SplitSeq(listing, "\x00") {
		if rest, ok := strings.CutPrefix(entry, mode+" "); ok {
			commit, _, _ := strings.Cut(rest, " ")
			_, path, _ := strings.Cut(rest, "\t")
			links = append(links, Link{path, commit})
		}
	}
	return links, err
}

// Submodules checks out the submodules of the checkout in dir, and theirs. Each is a
// clone of its own: `git submodule` would offer one credential to every address.
func Submodules(ctx context.Context, dir string, env []string, remote forge.Remote) error {
	return modules{remote, env}.fill(ctx, dir, remote, 0)
}

// modules fetches the submodules of the repository home.
type modules struct {
	home forge.Remote
	env  []string
}

func (m modules) fill(ctx context.Context, dir string, parent forge.Remote, depth int) error {
	links, err := Links(ctx, dir, m.env)
	if err != nil || len(links) == 0 {
		return err
	}
	if depth == maxNesting {
		return fmt.Errorf("submodules are nested more than %d deep; flatten them", maxNesting)
	}
	declared, err := m.declarations(ctx, dir)
	if err != nil {
		return err
	}
	for _, link := range links {
		if d := declared[link.Path]; !d.skipped {
			if err := m.fillOne(ctx, dir, parent, link, d.url, depth); err != nil {
				return fmt.Errorf("submodule %q: %w", link.Path, err)
			}
		}
	}
	return nil
}

func (m modules) fillOne(ctx context.Context, dir string, parent forge.Remote, link Link, url string, depth int) error {
	if url == "" {
		return errors.New(".gitmodules has no URL for it; add one, or remove it with `git rm --cached`")
	}
	remote, err := locate(m.home, parent, url)
	if err != nil {
		return err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	// Where file names ignore case, a symbolic link can take a submodule's place.
	dir = filepath.Join(dir, link.Path)
	resolved, _ := filepath.EvalSymlinks(dir)
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 || resolved != dir {
		return errors.New("something else is in its place; rename one of the two")
	}
	err = withClone(ctx, dir, m.env, source{Remote: remote, submodule: true}, func(c clone) error { return c.merge(ctx, Merge{Head: link.Commit}) })
	if err != nil {
		who := "the host's credential may read it"
		if remote.Secret() == "" {
			who = "it can be read without a credential"
		}
		return fmt.Errorf("%w; check that %.7s has been pushed to %s, and that %s", err, link.Commit, remote.URL, who)
	}
	return m.fill(ctx, dir, remote, depth+1)
}

// declaration is what .gitmodules says of a submodule.
type declaration struct {
	url     string
	skipped bool
}

// declarations reads .gitmodules, and returns its entries by path.
func (m modules) declarations(ctx context.Context, dir string) (map[string]declaration, error) {
	listing, err := clone{dir: dir, env: gitEnv(m.env, source{})}.git(ctx, "config", "--no-includes", "--blob", ":.gitmodules", "--list", "-z")
	if err != nil {
		return nil, fmt.Errorf("there are submodules, but .gitmodules cannot be read: %w; commit one that lists them", err)
	}
	values := map[string]string{}
	var names []string
	for entry := range strings.SplitSeq(listing, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		values[key] = value
		if name, ok := strings.CutSuffix(key, ".path"); ok && strings.HasPrefix(name, "submodule.") {
			names = append(names, name)
		}
	}
	declared := map[string]declaration{}
	for _, name := range names {
		declared[values[name+".path"]] = declaration{values[name+".url"], values[name+".update"] == "none"}
	}
	return declared, nil
}

package selection

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestWhichPathsAreValid(t *testing.T) {
	for p, valid := range map[Path]bool{
		"a": true, "a/b": true, "a/": true, "a/**": true, "**": true, "a/[b]*": true,
		"": false, ".": false, "/": false, "/a": false, "/**": false, "../a": false, "../**": false, "a/../b": false, "a//b": false,
	} {
		require.Equal(t, valid, p.Valid(), p)
	}
}

func TestCollapse(t *testing.T) {
	many := func(format string, n int) (paths []Path) {
		for i := range n {
			paths = append(paths, Path(fmt.Sprintf(format, i)))
		}
		return paths
	}
	for name, c := range map[string]struct{ paths, want []Path }{
		"few stay as they are":      {[]Path{"b/c", "a", "b/", "a"}, []Path{"a", "b/", "b/c"}},
		"a folder covers its own":   {[]Path{"a/**", "a/", "a/b/**", "a/c", "ab"}, []Path{"a/**", "ab"}},
		"the fullest folder goes":   {slices.Concat(many("a/full/%d", 400), many("a/few/%d", 2)), []Path{"a/few/0", "a/few/1", "a/full/**"}},
		"many folders make one":     {append(many("a/%d/file", 400), "b/file"), []Path{"a/**", "b/file"}},
		"too many at the root":      {many("%d", 400), []Path{Everything}},
		"names that cannot be kept": {[]Path{"a/\xff/b", Path("c/" + strings.Repeat("x", longest))}, []Path{"a/**", "c/**"}},
	} {
		require.Equal(t, c.want, Collapse(c.paths), name)
	}
}

func TestWhichFilesAStackUses(t *testing.T) {
	before := map[string]string{
		"lib/a.js": "a", "lib/link": "-> ../linked", "linked/a": "a", "data/ip.json": "a", "data/[x].json": "a",
		"pages/a.html": "a", "pages/sub/b.html": "b", "whole/a": "a", "notes.md": "a",
	}
	uses := Uses{
		Derived: []string{"lib/**", "go/*.go", "yarn.lock"},
		Learned: []Path{"data/ip.json", "data/[x].json", "data/missing.json", "pages/", "whole/**", "notes.md"},
	}
	take := func(files map[string]string) string {
		sum, err := TakeUses(tree(files), uses, []string{"**/*.md"})
		require.NoError(t, err)
		return sum
	}
	for path, used := range map[string]bool{
		"lib/a.js": true, "lib/deep/new.js": true, "linked/a": true, "go/a.go": true, "yarn.lock": true,
		"data/ip.json": true, "data/[x].json": true, "data/missing.json": true,
		"pages/new.html": true, "pages/new/a.html": true, "whole/a": true, "whole/deep/new": true,
		"library/a.js": false, "go/sub/a.go": false, "data/x.json": false, "pages/a.html": false, "pages/sub/new.html": false,
		"notes.md": false, "lib/README.md": false, "pages/new.md": false, "whole/Pulumi.prod.yaml": false,
	} {
		after := maps.Clone(before)
		after[path] = "changed"
		require.Equal(t, used, take(before) != take(after), path)
	}
	for _, path := range []string{"lib/a.js", "data/ip.json", "pages/a.html", "whole/a"} {
		after := maps.Clone(before)
		delete(after, path)
		require.NotEqual(t, take(before), take(after), "without %s", path)
	}
	require.Empty(t, take(map[string]string{"other": "a", "notes.md": "a"}), "a fingerprint from before there were uses stays equal")
}

func TestDifferences(t *testing.T) {
	a := tree(map[string]string{"same": "1", "edited": "1", "gone": "1", "mode": "1"})
	b := tree(map[string]string{"same": "1", "edited": "2", "new": "1", "mode": "-> 1"})
	require.Equal(t, []Path{"edited", "gone", "mode", "new"}, Differences(a, b))
}

func TestWhichTagsArePassedOver(t *testing.T) {
	refs := Refs{Tags: map[string]string{}}
	for tag := range strings.FieldsSeq("v1.0.0-rc.1 v1.0.0 v2.0.0-rc.2 v2.0.0-rc.10 vnext other-3.0.0-rc.1") {
		refs.Tags[tag] = "commit"
	}
	prereleases, unnumbered := refs.PassedOver(config.Source{Tag: "v*"}, "v1.0.0")
	require.Equal(t, []string{"v2.0.0-rc.10", "v2.0.0-rc.2"}, prereleases)
	require.Equal(t, []string{"vnext"}, unnumbered)
	prereleases, _ = refs.PassedOver(config.Source{Tag: "v*{,-*}"}, "v2.0.0-rc.10")
	require.Empty(t, prereleases)
}

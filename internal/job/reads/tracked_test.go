package reads

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/selection"
)

func TestWhatWasOpenedBecomesWhatIsWatched(t *testing.T) {
	root, files := t.TempDir(), fstest.MapFS{}
	var index []source.Entry
	for name := range strings.FieldsSeq("package.json .gitignore app/index.js data/a data/b libs/used/package.json libs/used/index.js libs/other/package.json libs/other/index.js") {
		files[name] = &fstest.MapFile{}
		index = append(index, source.Entry{Mode: "100644", Path: name})
	}
	files["package.json"].Data = []byte(`{"workspaces": ["libs/*"]}`)
	require.NoError(t, os.CopyFS(root, files))
	checkout := &tracked{}
	checkout.load(root, index)
	// A final slash stands for a listing.
	accesses := func(names string) map[access]bool {
		seen := map[access]bool{}
		for name := range strings.FieldsSeq(names) {
			seen[access{strings.TrimSuffix(name, "/"), strings.HasSuffix(name, "/")}] = true
		}
		return seen
	}
	const crawl = "package.json ./ libs/ libs/other/ libs/used/package.json libs/other/package.json "
	for name, c := range map[string]struct{ setup, work, want string }{
		"a file":                  {work: "data/a .gitignore data/generated", want: "data/a"},
		"a listing":               {work: "data/", want: "data/"},
		"a whole folder":          {work: "data/ data/a data/b", want: "data/** data/a data/b"},
		"a search by the install": {setup: "data/ package.json"},
		"a workspace's crawl":     {work: crawl, want: "package.json"},
		"a member that is used":   {work: crawl + "libs/used/index.js", want: "libs/used/index.js libs/used/package.json package.json"},
	} {
		got := checkout.judge(root, []string{"app"}, accesses(c.work), accesses(c.setup))
		var want []selection.Path
		for path := range strings.FieldsSeq(c.want) {
			want = append(want, selection.Path(path))
		}
		slices.Sort(got)
		assert.Equal(t, want, got, name)
	}
}

func TestAMissingFileThatAnErrorNamesIsWatched(t *testing.T) {
	root := t.TempDir()
	message := "open " + root + "/shared/a.json: no such file or directory\nCannot find module '../lib/naming'\n/etc/hosts not found\nread ../b.json"
	assert.Equal(t, []selection.Path{"shared/a.json", "lib/"}, missingPaths(root, "app", message))
}

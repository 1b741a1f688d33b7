package selection

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

// tree makes a tree of paths and contents. Content that starts with "-> " is a symlink.
func tree(files map[string]string) *Tree {
	var entries []Entry
	for path, content := range files {
		e := Entry{Path: path, Mode: File, Hash: content}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			e.Mode, e.Hash = Symlink, target
		}
		entries = append(entries, e)
	}
	return NewTree(entries, func(e Entry) ([]byte, error) { return []byte(e.Hash), nil })
}

var files = map[string]string{
	"app/Pulumi.yaml":         "name: app\nmain: ../src/main.py\nstackConfigDir: ../config",
	"app/shared":              "-> ../linked",
	"config/Pulumi.dev.yaml":  "dev",
	"config/Pulumi.prod.yaml": "prod",
	"src/main.py":             "main",
	"linked/a":                "a",
}

func fingerprint(t *testing.T, files map[string]string, settings string) Fingerprint {
	t.Helper()
	stacks, err := config.ParseStacks("f", []byte("stacks: [{"+settings+"}]"))
	require.NoError(t, err)
	project, err := Locate(tree(files), stacks[0].Dir)
	require.NoError(t, err)
	target, err := NewTarget(stacks[0], project)
	require.NoError(t, err)
	f, _, err := Take(tree(files), project, target)
	require.NoError(t, err)
	return f
}

func TestWhichFilesAStackWatches(t *testing.T) {
	const settings = `dir: app, watch: [lib, "proto/**/*.proto", /go.sum], ignore: ["**/*.md", app/tests/]`
	for path, watched := range map[string]bool{
		"app/new.ts": true, "app/deep/er/file": true, "src/helper.py": true, "config/Pulumi.dev.yaml": true,
		"linked/b": true, "lib/x/y.go": true, "proto/a/b.proto": true, "go.sum": true,
		"config/Pulumi.prod.yaml": false, "app/README.md": false, "lib/README.md": false, "app/tests/a_test.py": false,
		"app-other/file": false, "app.txt": false, "library/x": false, "proto/a/b.txt": false, "stackrun.yaml": false,
	} {
		changed := maps.Clone(files)
		changed[path] = "changed"
		require.Equal(t, watched, fingerprint(t, files, settings) != fingerprint(t, changed, settings), path)
	}
	root := map[string]string{"Pulumi.yaml": "name: a", "stackrun.yaml": "one"}
	before := fingerprint(t, root, "")
	root["stackrun.yaml"], root["stackrun.schema.json"] = "two", "{}"
	require.Equal(t, before, fingerprint(t, root, ""))
}

func TestWhichSettingsCount(t *testing.T) {
	const base = "dir: app, env: {A: 1, B: 2}"
	for settings, want := range map[string][]string{
		"dir: ./app/, env: {B: '2', A: 1}":                   nil,
		base + ", timeout: 5m, parallel: 3, refresh: true":   nil,
		base + ", branch: other, watch: [nothing], name: hi": nil,
		base + ", config: {a: b}":                            {"config"},
		"dir: app, env: {A: 1, B: {secret: '2'}}":            {"env or setup"},
		base + ", profile: other":                            {"backend or profile"},
		base + ", backend: 's3://other'":                     {"backend or profile"},
	} {
		require.Equal(t, want, fingerprint(t, files, settings).Changes(fingerprint(t, files, base)), settings)
	}
}

// Fingerprints are stored, so a change here would run every stack after an upgrade.
func TestFingerprintsAreStable(t *testing.T) {
	want := Fingerprint{
		Files: "5df84908c6bc7f5d4915fe30fa5e11ae", Config: "ca58168570b842bcf271e084dfa12536",
		Env: "e3f79eb6a4d941ea2d6198c1c4277c6d", Place: "95cce80a8d2f0dcdd7e6a2965ad17220",
	}
	require.Equal(t, want, fingerprint(t, files, "dir: app, config: {a: {b: [1]}}, env: {A: {secret: a}}"))
}

func TestLocate(t *testing.T) {
	repository := tree(map[string]string{
		"real/Pulumi.yml": "name: real", "alias": "-> real", "deep/up": "-> ..", "out": "-> ../x", "abs": "-> /etc", "loop": "-> loop",
		"sneaky": "-> deep/up/..", "lower/pulumi.yaml": "name: x", "main/Pulumi.yaml": "name: m\nmain: ../../x",
		"linked/Pulumi.yaml": "-> /etc/passwd", "broken/Pulumi.yaml": "name: [",
	})
	for _, dir := range []string{"real", "alias", "deep/up/alias"} {
		project, err := Locate(repository, dir)
		require.NoError(t, err)
		require.Equal(t, Project{Name: "real", Dir: "real", ConfigDir: "real", ProgramDir: "real"}, project)
	}
	for dir, want := range map[string]string{
		"out/sub": `dir "out/sub" leaves the repository through the symlink "out"`,
		"abs":     "leaves the repository", "loop": "leaves the repository", "sneaky": "leaves the repository",
		"linked": `the file "linked/Pulumi.yaml" leaves the repository`,
		"main":   `main "../../x" leaves the repository`,
		"lower":  `rename "pulumi.yaml"`,
		"reel":   `did you mean "real"?`,
		"broken": "broken/Pulumi.yaml:1: invalid YAML",
	} {
		_, err := Locate(repository, dir)
		require.ErrorContains(t, err, want)
		require.IsType(t, &Fault{}, err)
	}
}

func TestNames(t *testing.T) {
	project := Project{Name: "net"}
	target, err := NewTarget(config.Stack{Stack: "acme/net/prod"}, project)
	require.NoError(t, err)
	require.Equal(t, "net/prod", target.Name())
	require.Equal(t, "prod", target.PulumiName())
	target.Backend = "https://api.pulumi.com"
	require.Equal(t, "acme/net/prod", target.PulumiName())
	_, err = NewTarget(config.Stack{Stack: "acme/other/prod"}, project)
	require.ErrorContains(t, err, "names project other")
}

func TestTheHighestTagWins(t *testing.T) {
	for _, c := range []struct{ pattern, tags, want string }{
		{"v*", "v1.9.0 v1.10.0 v1.2.0 vnext", "v1.10.0"},
		{"v*", "v2.0.0-rc.1 v2.0.0", "v2.0.0"},
		{"zone-2-v*", "zone-2-v1.9.0 zone-2-v1.10.0 zone-3-v9.0.0", "zone-2-v1.10.0"},
		{"ec2/*", "ec2/0.9.0 ec2/0.10.0", "ec2/0.10.0"},
		{"release-*", "release-9 release-10", "release-10"},
		{"stable", "stable v1.0.0", "stable"},
		{"v*", "vnext", ""},
		{"v*", "v1.0.0 v2.0.0-rc.1 v3-beta v1.1.0-2", "v1.0.0"},
		{"v*", "v2.0.0-rc.1", ""},
		{"api-v[0-9]*", "api-v1.0.0+build-7 api-v2.0.0-rc.1", "api-v1.0.0+build-7"},
		{"release-*", "release-2026-10-15 release-2026-11-02", "release-2026-11-02"},
		{"v*-rc*", "v1.0.0-rc.1 v2.0.0-rc.1 v3.0.0", "v2.0.0-rc.1"},
		{"v*rc*", "v2.0.0-rc.1 v3.0.0", "v2.0.0-rc.1"},
		{"v*-prod", "v1.0.0-prod v2.0.0-dev", "v1.0.0-prod"},
		{"v*{,-*}", "v1.0.0 v2.0.0-rc.1", "v2.0.0-rc.1"},
		{"v*{,-*}", "v2.0.0 v2.0.0-rc.1", "v2.0.0"},
		{"v2.0.0-rc.1", "v2.0.0-rc.1", "v2.0.0-rc.1"},
	} {
		refs := Refs{Tags: map[string]string{}}
		for _, tag := range strings.Fields(c.tags) {
			refs.Tags[tag] = "commit of " + tag
		}
		head, found := refs.Head(config.Source{Tag: c.pattern})
		require.Equal(t, c.want, head.At.Tag)
		require.Equal(t, c.want != "", found)
	}
}

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/registry"
)

var small = registry.Size{Packages: 2, Files: 2}

// cached returns the addresses of the entries of an instance's cache under a prefix.
func cached(l *harness.Local, prefix string) (entries []string) {
	_, listing := harness.Request(l.T, http.MethodGet, l.S3()+"/artifacts?list-type=2&prefix=cache/"+prefix, nil)
	for _, key := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1) {
		entries = append(entries, l.S3()+"/artifacts/"+key[1])
	}
	return entries
}

// rerun deploys a stack again, and returns the log.
func rerun(l *harness.Local, stack string) string {
	l.Stackrun("run", stack, "up")
	return lastLog(l, stack)
}

func lastLog(l *harness.Local, stack string) string {
	return l.Stackrun("logs", l.Ended(stack, lifecycle.Succeeded).ID)
}

func TestNodeModulesAreCachedForTheirStackAndLockFile(t *testing.T) {
	harness.Tool(t, "npm")
	s, packages := startSite(t, config.GitHub, "profiles: {default: {previewSecrets: [npm]}}", registry.Hosts(t)), registry.Start(t)
	s.SetSecret("npm", registry.Token)
	settings := packages.Settings() + ", hooks: {afterInstall: 'node_modules/.bin/p0 > version; echo echo by-a-hook >> node_modules/p0/run'}"
	write := func(dir string) {
		s.repo.Write(dir+"/Pulumi.yaml", registry.Program("nodejs", dir, "name: "+dir+", content: {fn::readFile: version}"))
	}
	packages.NPM(s.repo, "app", "1.0.0", small)
	s.repo.Run("cp", "-r", "app", "twin")
	write("app")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, "+settings))
	s.ship()
	require.Contains(t, lastLog(s.Local, app), "dependencies were saved")
	entries := cached(s.Local, "default/")
	require.Len(t, entries, 1)
	_, packed := harness.Request(t, http.MethodGet, entries[0], nil)
	reader, err := zstd.NewReader(strings.NewReader(packed))
	require.NoError(t, err)
	defer reader.Close()
	archive, err := io.ReadAll(reader)
	require.NoError(t, err)
	require.Contains(t, string(archive), "node_modules/p0/run")
	require.NotRegexp(t, `\.npmrc|_authToken|by-a-hook|`+registry.Token, string(archive))

	// Another stack of the profile does not get it, though its key is the same.
	write("twin")
	s.repo.Write("stackrun.yaml", s.Cloud.Settings("dir: app, "+settings, "dir: twin, "+settings))
	s.ship()
	key := regexp.MustCompile(`dependencies-(.{12})`).FindStringSubmatch(entries[0])[1]
	require.Regexp(t, "(?s)dependencies are not in the cache ."+key+".*added 2 packages", lastLog(s.Local, "twin/dev"))

	harness.Request(t, http.MethodPut, entries[0], []byte(packed[:len(packed)-1]+string([]byte{^packed[len(packed)-1]})))
	require.Regexp(t, "(?s)cannot be used.*checksum is wrong.*added 2 packages.*were saved", rerun(s.Local, app))

	entries = cached(s.Local, "default/")
	s.branch("feature")
	s.repo.Write("app/README", "A request reads the cache")
	number := s.open(false)
	require.Contains(t, lastLog(s.Local, app), "dependencies were restored")
	packages.NPM(s.repo, "app", "2.0.0", small)
	s.ship()
	require.Contains(t, s.report(number), "2.0.0")
	require.Equal(t, entries, cached(s.Local, "default/"), "and does not write it")

	s.host.Merge(number)
	require.Regexp(t, "(?s)not in the cache.*were saved", lastLog(s.Local, app))
	require.Equal(t, []string{"2.0.0\n"}, s.Cloud.Contents("app"))
	require.Len(t, cached(s.Local, "default/"), 3)
}

func TestGoModulesAndBuildsAreCachedUnlessTheUserHasTheirOwn(t *testing.T) {
	t.Parallel()
	home, modules := t.TempDir(), registry.Start(t)
	l := harness.StartLocal(t, registry.Hosts(t), "HOME="+home, "XDG_CACHE_HOME="+home+"/cache")
	l.SetSecret("npm", registry.Token)
	repo := l.Repo("infra")
	modules.Go(repo, "app", "1.0.0", small)
	repo.Write("app/Pulumi.yaml", registry.Program("go", "app", "name: a"))
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, hooks: {beforeApply: go build -v .}, "+modules.Settings()))
	repo.Ship()
	require.Contains(t, lastLog(l, app), "example.test/m0/p0\n")
	require.Len(t, cached(l, ""), 2)

	log := rerun(l, app)
	require.Regexp(t, "(?s)dependencies were restored.*builds were restored", log)
	require.NotContains(t, log, "example.test/m0/p0\n", "nothing is compiled again")
	require.EqualValues(t, 2, modules.Downloads.Load())
	left, err := os.ReadDir(filepath.Join(l.Data, "work"))
	require.NoError(t, err)
	require.Empty(t, left)

	repo.Run("sh", "-ec", `cd "$0"; for d in go/pkg/mod/own cache/go-build/00 Library/Caches/go-build/00; do mkdir -p $d; touch $d/file; done`, home)
	require.NotContains(t, rerun(l, app), "the cache")
	require.DirExists(t, filepath.Join(home, "go/pkg/mod/example.test"))

	repo.Run("chmod", "-R", "u+w", home)
	l.Process.Signal(os.Interrupt)
	l.Process.Wait()
	l.Start("--clock=" + time.Now().AddDate(0, 0, 15).Format(time.RFC3339))
	harness.Eventually(t, "old entries are pruned", func() bool { return len(cached(l, "")) == 0 })
}

func TestAWarmTaskKeepsItsDependenciesWhileTheyAreAsInstalled(t *testing.T) {
	requireProc(t)
	harness.Tool(t, "npm")
	t.Parallel()
	l, packages := harness.StartLocal(t, registry.Hosts(t)), registry.Start(t)
	l.SetSecret("npm", registry.Token)
	l.SetSecret("key", "a-secret-file")
	repo := l.Repo("infra")
	packages.NPM(repo, "app", "1.0.0", small)
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, keepWarm: 10m, sparse: true, files: {key: {secret: key}}, hooks: {afterApply: sh hook}, "+packages.Settings()))
	ship := func(content, hook string) string {
		repo.Write("app/Pulumi.yaml", registry.Program("nodejs", "app", "name: a, content: "+content))
		repo.Write("app/hook", "node_modules/.bin/p0 && "+hook)
		repo.Ship()
		log := lastLog(l, app)
		require.Equal(t, []string{content}, l.Cloud.Contents("a"))
		require.Empty(t, repo.Try("grep", "-rlE", "a-secret-file|encryptionsalt", filepath.Join(l.Data, "work")).Stdout)
		return log
	}
	require.Contains(t, ship("one", "true"), "added 2 packages")
	log := ship("two", "cp key node_modules")
	require.Contains(t, log, "dependencies were kept from the last run")
	require.NotRegexp(t, "added 2 packages|made anew|is full", log)
	require.Contains(t, ship("three", "true"), "dependencies were restored from the cache")
	packages.NPM(repo, "app", "2.0.0", small)
	require.Regexp(t, `(?s)added 2 packages.*\n2\.0\.0\n`, ship("four", "true"))
}

func TestASparseCheckoutHasWhatTheStackWatches(t *testing.T) {
	l, repo := project(t, "sparse: true, watch: ['shared/*.{txt,md}'], hooks: {afterInstall: sh probe}", "name: a, content: {fn::readFile: found}")
	const files = "README other/big package-lock.json shared/a.txt shared/b.bin"
	for file := range strings.FieldsSeq(files) {
		repo.Write(file, file)
	}
	// Listing a folder would make the runner start again on a full checkout.
	repo.Write("app/probe", "for file in "+files+"; do test ! -e ../$file || echo $file; done > found")
	repo.Ship()
	require.NotContains(t, lastLog(l, app), "cache")
	require.Equal(t, []string{"package-lock.json\nshared/a.txt\n"}, l.Cloud.Contents("a"))

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, sparse: true, submodules: true, hooks: {afterInstall: cp ../other/big found}"))
	repo.Ship()
	require.Contains(t, lastLog(l, app), "so this one is full")
	require.Equal(t, []string{"other/big"}, l.Cloud.Contents("a"))
}

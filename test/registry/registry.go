// Package registry serves generated npm packages, Go modules and Python wheels on loopback,
// and writes the manifests of programs that depend on them.
package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/dirhash"

	"github.com/stackrun/stackrun/test/harness"
)

// Token is what npm has to send.
const Token = "token-of-the-registry"

// Registry is an npm registry, a Go module proxy and a Python index.
type Registry struct {
	URL string
	// Downloads counts the archives that have been served.
	Downloads atomic.Int64

	t     testing.TB
	files sync.Map
}

// Size is how many packages a program depends on, and how many files each has.
type Size struct{ Packages, Files int }

// Start starts an empty registry.
func Start(t testing.TB) *Registry {
	r := &Registry{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		content, found := r.files.Load(request.URL.Path)
		switch kind := filepath.Ext(request.URL.Path); {
		case !found:
			http.NotFound(w, request)
		case kind == ".tgz" && request.Header.Get("Authorization") != "Bearer "+Token:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			if kind == ".tgz" || kind == ".zip" || kind == ".whl" {
				r.Downloads.Add(1)
			}
			_, _ = w.Write(content.([]byte))
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// Hosts returns a PATH on which Pulumi's YAML host stands in for those of Node and Go.
// Such a program is installed as its runtime says, and declares its resources in YAML.
func Hosts(t testing.TB) string {
	dir := t.TempDir()
	for _, runtime := range []string{"nodejs", "go"} {
		require.NoError(t, os.Symlink(harness.Tool(t, "pulumi-language-yaml"), filepath.Join(dir, "pulumi-language-"+runtime)))
	}
	return "PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH")
}

// Program is [harness.Program] for one of the runtimes of [Hosts].
func Program(runtime, project string, resources ...string) string {
	return strings.Replace(harness.Program(project, resources...), "runtime: yaml", "runtime: "+runtime, 1)
}

// source returns about 5 kB of declarations, which compress about as well as code does.
func source(format string, file int) string {
	var text strings.Builder
	for line := range 100 {
		fmt.Fprintf(&text, format, file, line, rand.Uint32(), rand.N(1000)) //nolint:gosec // It is only filler.
	}
	return text.String()
}

// NPM publishes a version of the packages p0, p1 and so on, and makes dir depend on it.
// Each has a command of its own name, and a stray .npmrc. npm needs [Token] as NPM_TOKEN.
func (r *Registry) NPM(repo *harness.Repo, dir, version string, size Size) {
	type locked struct {
		Version      string            `json:"version,omitempty"`
		Resolved     string            `json:"resolved,omitempty"`
		Integrity    string            `json:"integrity,omitempty"`
		Bin          map[string]string `json:"bin,omitempty"`
		Dependencies map[string]string `json:"dependencies,omitempty"`
	}
	wanted := map[string]string{}
	lock := map[string]locked{"": {Dependencies: wanted}}
	for i := range size.Packages {
		name := fmt.Sprint("p", i)
		files := map[string]string{
			"package.json": fmt.Sprintf(`{"name": %q, "version": %q, "bin": {%[1]q: "run"}}`, name, version),
			"run":          "#!/bin/sh\necho " + version + "\n", ".npmrc": "_authToken=stray\n",
		}
		for f := range size.Files {
			files[fmt.Sprintf("lib/%d/%d.js", f/10, f)] = source("exports.value%d_%d = (x) => x * %d + %d;\n", f)
		}
		var packed bytes.Buffer
		zipped := gzip.NewWriter(&packed)
		archive := tar.NewWriter(zipped)
		for _, file := range slices.Sorted(maps.Keys(files)) {
			require.NoError(r.t, archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(files[file]))}))
			_, _ = io.WriteString(archive, files[file])
		}
		require.NoError(r.t, archive.Close())
		require.NoError(r.t, zipped.Close())
		path, sum := fmt.Sprintf("/%s/-/%[1]s-%s.tgz", name, version), sha512.Sum512(packed.Bytes())
		r.files.Store(path, packed.Bytes())
		wanted[name] = version
		lock["node_modules/"+name] = locked{
			Version: version, Resolved: r.URL + path, Integrity: "sha512-" + base64.StdEncoding.EncodeToString(sum[:]), Bin: map[string]string{name: "run"},
		}
	}
	dependencies, _ := json.Marshal(wanted)
	packages, _ := json.Marshal(lock)
	repo.Write(dir+"/package.json", fmt.Sprintf(`{"name": "program", "dependencies": %s}`, dependencies))
	repo.Write(dir+"/package-lock.json", fmt.Sprintf(`{"name": "program", "lockfileVersion": 3, "packages": %s}`, packages))
	repo.Write(dir+"/.npmrc", fmt.Sprintf("registry=%s/\n%s/:_authToken=${NPM_TOKEN}\naudit=false\nfund=false\nupdate-notifier=false\n",
		r.URL, strings.TrimPrefix(r.URL, "http:")))
}

// Go publishes a version of some modules, and writes in dir a package that imports a
// tenth of each. None imports the standard library. Go needs the registry as GOPROXY.
func (r *Registry) Go(repo *harness.Repo, dir, version string, size Size) {
	manifest, sums, program := "module example.test/program\n\ngo 1.21\n\n", "", "package program\n\n"
	hash := func(files map[string]string) string {
		sum, err := dirhash.Hash1(slices.Collect(maps.Keys(files)), func(name string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(files[name])), nil })
		require.NoError(r.t, err)
		return sum
	}
	for i := range size.Packages {
		module := fmt.Sprint("example.test/m", i)
		prefix, own := module+"@v"+version+"/", "module "+module+"\n\ngo 1.21\n"
		files := map[string]string{prefix + "go.mod": own}
		for f := range size.Files {
			files[fmt.Sprintf("%sp%d/f%d.go", prefix, f%10, f)] = "package p\n\n" + source("const Value%d_%d int64 = %d*1000 + %d\n", f)
		}
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		for _, name := range slices.Sorted(maps.Keys(files)) {
			file, err := archive.Create(name)
			require.NoError(r.t, err)
			_, _ = io.WriteString(file, files[name])
		}
		require.NoError(r.t, archive.Close())
		for kind, content := range map[string][]byte{".zip": packed.Bytes(), ".mod": []byte(own), ".info": fmt.Appendf(nil, `{"Version": "v%s"}`, version)} {
			r.files.Store("/"+module+"/@v/v"+version+kind, content)
		}
		manifest += fmt.Sprintf("require %s v%s\n", module, version)
		sums += fmt.Sprintf("%s v%s %s\n%[1]s v%[2]s/go.mod %[4]s\n", module, version, hash(files), hash(map[string]string{"go.mod": own}))
		program += fmt.Sprintf("import _ %q\n", module+"/p0")
	}
	repo.Write(dir+"/go.mod", manifest)
	repo.Write(dir+"/go.sum", sums)
	repo.Write(dir+"/program.go", program)
}

// Settings returns what a stack needs to install from the registry, if the secret npm is [Token].
func (r *Registry) Settings() string {
	return fmt.Sprintf("installEnv: {NPM_TOKEN: {secret: npm}}, env: {GOPROXY: %q, GOSUMDB: 'off', GOTOOLCHAIN: local}", r.URL)
}

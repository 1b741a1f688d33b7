package registry

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
)

// Wheel publishes the one version of a Python package.
func (r *Registry) Wheel(name, version string, files map[string]string) {
	info := name + "-" + version + ".dist-info/"
	all := map[string]string{
		info + "METADATA": fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version),
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	}
	maps.Copy(all, files)
	names := slices.Sorted(maps.Keys(all))
	all[info+"RECORD"] = strings.Join(names, ",,\n") + ",,\n"
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range names {
		file, err := archive.Create(name)
		require.NoError(r.t, err)
		_, _ = io.WriteString(file, all[name])
	}
	require.NoError(r.t, archive.Close())
	wheel := name + "-" + version + "-py3-none-any.whl"
	r.files.Store("/"+wheel, packed.Bytes())
	r.files.Store("/simple/"+name+"/", fmt.Appendf(nil, `<!DOCTYPE html><html><a href="/%s">%[1]s</a></html>`, wheel))
}

// Python publishes Pulumi's Python SDK, whose source comes with its Go module. It returns
// the variables with which Pulumi finds Python and its host, and pip and uv the registry.
func (r *Registry) Python() []string {
	prefix := filepath.Join(harness.Root(), "bin", "python-env")
	harness.Tool(r.t, filepath.Join(prefix, "bin", "pulumi-language-python"))
	// The environment's own Pulumi is too old to be found first.
	bin := r.t.TempDir()
	for program := range strings.FieldsSeq("python3 uv pulumi-language-python") {
		require.NoError(r.t, os.WriteFile(filepath.Join(bin, program), fmt.Appendf(nil, "#!/bin/sh\nexec %q \"$@\"\n", filepath.Join(prefix, "bin", program)), 0o700))
	}

	module := harness.Shell{T: r.t, Dir: harness.Root()}.Run("go", "list", "-m", "-f", "{{.Dir}} {{.Version}}", "github.com/pulumi/pulumi/sdk/v3").Stdout
	dir, version, _ := strings.Cut(strings.TrimSpace(module), " v")
	libraries, err := filepath.Glob(filepath.Join(prefix, "lib", "python3.??", "site-packages"))
	require.NoError(r.t, err)
	// What the SDK needs is partly compiled, so the wheel only says where conda has put that.
	files, source := map[string]string{"libraries.pth": strings.Join(libraries, "\n")}, os.DirFS(filepath.Join(dir, "python", "lib"))
	require.NoError(r.t, fs.WalkDir(source, "pulumi", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(name) != ".py" {
			return err
		}
		content, err := fs.ReadFile(source, name)
		files[name] = string(content)
		return err
	}))
	r.Wheel("pulumi", version, files)
	// The host asks pip for these two, though nothing here is built with them.
	r.Wheel("setuptools", "0.1", nil)
	r.Wheel("wheel", "0.1", nil)
	return []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"),
		"PIP_INDEX_URL=" + r.URL + "/simple", "PIP_CONFIG_FILE=" + os.DevNull, "PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_COMPILE=0",
		"UV_DEFAULT_INDEX=" + r.URL + "/simple", "UV_PYTHON_DOWNLOADS=never",
	}
}

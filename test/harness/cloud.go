package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cloud is the test provider's folder.
type Cloud struct {
	T   testing.TB
	Dir string
}

// NewCloud returns an empty cloud.
func NewCloud(t testing.TB) Cloud { return Cloud{t, t.TempDir()} }

// Program returns a YAML program with one File for each of resources, which are
// the properties of each, as in "name: a, content: one". Its output is the
// content of the first.
func Program(project string, resources ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "name: %s\nruntime: yaml\nresources:\n", project)
	for i, properties := range resources {
		fmt.Fprintf(&text, "  file%d:\n    type: testcloud:File\n    properties: {%s}\n", i, properties)
	}
	return text.String() + "outputs:\n  content: ${file0.content}\n"
}

// Settings returns a stackrun.yaml whose stacks use this cloud. Each entry is the
// settings of one, as in "dir: app, stack: prod".
func (c Cloud) Settings(entries ...string) string {
	text := fmt.Sprintf("version: 1\ndefaults:\n  env: {TESTCLOUD_DIR: %q}\nstacks:\n", c.Dir)
	for _, entry := range entries {
		text += "  - {" + entry + "}\n"
	}
	return text
}

// Paths returns the files of the resources with the given name.
func (c Cloud) Paths(name string) []string {
	paths, _ := filepath.Glob(filepath.Join(c.Dir, name, "*"))
	return paths
}

// Contents returns the content of each resource with the given name. More than
// one means that it was created twice.
func (c Cloud) Contents(name string) []string {
	var contents []string
	for _, path := range c.Paths(name) {
		content, err := os.ReadFile(path)
		require.NoError(c.T, err)
		contents = append(contents, string(content))
	}
	return contents
}

// Edit changes a resource behind Pulumi's back.
func (c Cloud) Edit(name, content string) {
	c.T.Helper()
	require.NoError(c.T, os.WriteFile(c.Paths(name)[0], []byte(content), 0o600))
}

// Read returns a file that a hook has left in the cloud's folder, or "".
func (c Cloud) Read(name string) string {
	content, _ := os.ReadFile(filepath.Join(c.Dir, name))
	return string(content)
}

// Journal returns a line for the beginning and the end of each operation so far.
func (c Cloud) Journal() string { return c.Read(".journal") }

// Await waits for a line of the journal, such as "begin create a".
func (c Cloud) Await(line string) {
	c.T.Helper()
	Eventually(c.T, "the provider notes "+line, func() bool { return strings.Contains(c.Journal(), line+"\n") })
}

// Release lets the operations go on that wait for the given name.
func (c Cloud) Release(name string) {
	require.NoError(c.T, os.WriteFile(filepath.Join(c.Dir, name), nil, 0o600))
}

// Remove undoes [Cloud.Release].
func (c Cloud) Remove(name string) { require.NoError(c.T, os.Remove(filepath.Join(c.Dir, name))) }

package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Repo is a Git repository with a work tree.
type Repo struct{ Shell }

// NewRepo returns an empty repository on the branch main, whose origin is remote.
func NewRepo(t testing.TB, remote string) *Repo {
	t.Helper()
	r := &Repo{Shell{T: t, Dir: t.TempDir(), Env: Env(t.TempDir())}}
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Git("remote", "add", "origin", remote)
	return r
}

// Git runs git, and returns its output without the final newline.
func (r *Repo) Git(args ...string) string {
	r.T.Helper()
	return strings.TrimSpace(r.Run("git", args...).Stdout)
}

// Write writes a file of the work tree.
func (r *Repo) Write(path, content string) {
	r.T.Helper()
	path = filepath.Join(r.Dir, path)
	require.NoError(r.T, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r.T, os.WriteFile(path, []byte(content), 0o644))
}

// Read returns a file of the work tree.
func (r *Repo) Read(path string) string {
	r.T.Helper()
	content, err := os.ReadFile(filepath.Join(r.Dir, path))
	require.NoError(r.T, err)
	return string(content)
}

// Commit commits everything, and returns the commit.
func (r *Repo) Commit() string {
	r.T.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", "A change")
	return r.Head()
}

// Head returns the commit that is checked out.
func (r *Repo) Head() string { return r.Git("rev-parse", "HEAD") }

// Push pushes the current branch, or whatever args say, and returns what Git printed.
func (r *Repo) Push(args ...string) string {
	r.T.Helper()
	if len(args) == 0 {
		args = []string{"HEAD"}
	}
	return r.Run("git", append([]string{"push", "origin"}, args...)...).Stderr
}

// Ship commits and pushes, and returns the commit.
func (r *Repo) Ship() string {
	r.T.Helper()
	commit := r.Commit()
	r.Push()
	return commit
}

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// The page's examples are carried out in order: a program is written, and commands are run.
func TestTheManualsRecipesImportAndMoveAResource(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, stack: prod", "dir: storage, stack: prod"))
	for _, name := range []string{"app", "storage"} {
		repo.Write(name+"/Pulumi.yaml", "name: "+name+"\nruntime: yaml\n")
	}
	repo.Ship()
	repo.Git("config", "push.default", "current")
	l.Ended("storage/prod", lifecycle.Succeeded)
	for _, name := range []string{"acme-logs", "acme-assets"} {
		require.NoError(t, os.WriteFile(filepath.Join(l.Cloud.Dir, name), nil, 0o600))
	}

	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "resources.md"))
	require.NoError(t, err)
	inTestCloud := strings.NewReplacer("aws:s3/bucket:Bucket", "testcloud:index:File", "{bucket: ", "{name: ")
	shell := l.Shell
	shell.Dir = repo.Dir
	var printed string
	for _, example := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(inTestCloud.Replace(string(page)), -1) {
		if language, text := example[1], example[2]; language == "yaml" {
			project, err := config.ParseProject("Pulumi.yaml", []byte(text))
			require.NoError(t, err)
			repo.Write(project.Name+"/Pulumi.yaml", text)
		} else {
			for command := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
				printed += shell.Run("sh", "-c", command).Stdout
			}
		}
	}
	require.Regexp(t, `(?s)assets:\s+type: testcloud:\w*:?File\s+properties:\s+name: acme-assets\s+options:\s+protect: true`, printed, "Pulumi writes the code")

	for stack, id := range map[string]string{"app/prod": "acme-assets", "storage/prod": "acme-logs"} {
		l.Wait()
		require.Equal(t, lifecycle.HealthOK, l.Stacks()[stack].State)
		require.Equal(t, repo.Head(), l.Stacks()[stack].Commit)
		state := harness.Decode[exportedState](t, shell.Run("stackrun", "pulumi", stack, "--", "stack", "export").Stdout)
		var files []string
		for _, resource := range state.Deployment.Resources {
			if strings.Contains(resource.URN, ":File::") {
				files = append(files, resource.ID)
			}
		}
		require.Equal(t, []string{id}, files, stack)
	}
	require.Empty(t, l.Cloud.Journal(), "nothing was created, changed or deleted")
}

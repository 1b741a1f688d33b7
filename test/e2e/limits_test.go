package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

var loadStacks = flag.Int("stacks", 3, "how many stacks TestAFloodOfDeliveries deploys")

func TestAFloodOfDeliveries(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	write := func(i int, content string) {
		name := fmt.Sprint("s", i)
		repo.Write(name+"/Pulumi.yaml", harness.Program(name, fmt.Sprintf("name: %s, content: %s", name, content)))
	}
	var entries []string
	want := map[int]string{}
	for i := range *loadStacks {
		write(i, "v0")
		entries, want[i] = append(entries, fmt.Sprint("dir: s", i)), "v0"
	}
	repo.Write("stackrun.yaml", l.Cloud.Settings(entries...))
	repo.Ship()

	// The later commits reach the repository unannounced, so only the flood can tell of them.
	body := []byte(`{"ref": "refs/heads/main", "repository": {"full_name": "local/infra"}}`)
	for wave := 1; wave <= 20; wave++ {
		for i := wave % 20; i < *loadStacks; i += 20 {
			want[i] = fmt.Sprint("v", wave)
			write(i, want[i])
		}
		repo.Commit()
		repo.Git("push", "--quiet", filepath.Join(l.Data, "git", "infra.git"), "main")
		statuses := make([]int, 50)
		var senders sync.WaitGroup
		for i := range statuses {
			senders.Go(func() {
				statuses[i], _ = harness.Request(t, http.MethodPost, l.Info.WebhookURL, body,
					"X-GitHub-Event", "push", "X-Hub-Signature-256", hook.Sign(l.Info.WebhookSecret, body))
			})
		}
		senders.Wait()
		require.Subset(t, []int{http.StatusAccepted}, statuses)
	}
	l.Stackrun("wait", "--timeout", "30m")
	for i, content := range want {
		require.Equal(t, []string{content}, l.Cloud.Contents(fmt.Sprint("s", i)))
	}
	for _, run := range l.Runs() {
		require.Contains(t, []lifecycle.RunState{lifecycle.Succeeded, lifecycle.Superseded}, run.State, run.Error)
	}
	require.NotContains(t, l.Process.Output(), "level=")
}

// Pulumi itself would keep a program's gigabyte in memory, so a wrapper prints it.
func TestAGigabyteOfOutputCostsTheRunnerLittle(t *testing.T) {
	requireProc(t)
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pulumi"), fmt.Appendf(nil, `#!/bin/sh
if [ "$1" = up ]; then
  yes 'a line of output, of the kind that a provider prints when it is asked for debug logs' | head -c 1073741824
  grep VmHWM /proc/$PPID/status
fi
exec %q "$@"
`, harness.Tool(t, "pulumi")), 0o700))
	l := harness.StartLocal(t, "PATH="+dir+":"+os.Getenv("PATH"))
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	program(repo, "name: a")
	repo.Ship()

	log := l.Stackrun("logs", l.Ended(app, lifecycle.Succeeded).ID)
	require.Less(t, len(log), 105<<20)
	end := log[len(log)-3000:]
	require.Contains(t, end, "file0 created")
	kilobytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(end)[1])
	require.NoError(t, err)
	t.Logf("the runner's peak was %d MB, and %d MB of log were kept", kilobytes>>10, len(log)>>20)
	require.Less(t, kilobytes, 200_000)
}

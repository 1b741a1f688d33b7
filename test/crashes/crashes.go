// Package crashes holds the kill test that every backend has to pass.
package crashes

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

const app = "app/dev"

// Stack is app/dev, in a repository whose stackrun.yaml is written.
type Stack struct {
	*harness.Local
	Repo *harness.Repo
	// Stock is a shell in the project's folder, in which a person's pulumi reaches the backend.
	Stock harness.Shell
	// Locks counts the locks on the backend.
	Locks func() int
}

// names are those of the resources after round n.
func names(n int) []string { return []string{"kept", fmt.Sprint("replaced", n), fmt.Sprint("new", n)} }

func (s Stack) ship(n int) (commit string) {
	resources := make([]string, 3)
	for i, name := range names(n) {
		resources[i] = fmt.Sprintf("name: %s, content: v%d, seconds: 0.%d", name, n, 2*i+1)
	}
	s.Repo.Write("app/Pulumi.yaml", strings.Replace(harness.Program("app", resources...), "file2", names(n)[2], 1))
	return s.Repo.Ship()
}

// KillAtRandom deploys the stack, and goes through the rounds after first, up to last.
//
// Each round updates one resource, replaces one, creates one and deletes one, and
// kills some of the run after a random line of the provider's journal. It then does
// what stackrun asks of a person, and no more.
func (s Stack) KillAtRandom(first, last int) {
	s.ship(first)
	s.Ended(app, lifecycle.Succeeded)
	for n := first + 1; n <= last; n++ {
		commit := s.shipAndKill(n)
		require.Zero(s.T, s.Locks(), "a stranded lock")
		s.answer(n)
		require.Equal(s.T, commit, s.Stacks()[app].Commit, s.Stackrun("runs", "--limit", "5"))
		s.RequireWhole()
		require.Contains(s.T, s.Stock.Run("pulumi", "stack", "history", "--stack", "dev").Stdout, commit)
		for _, name := range names(n) {
			require.Equal(s.T, []string{fmt.Sprint("v", n)}, s.Cloud.Contents(name), "%s exists once", name)
		}
	}
}

func (s Stack) shipAndKill(n int) (commit string) {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	who, lines := []string{harness.Everything, harness.TheRunner, harness.ThePulumi, harness.TheProvider}[n%4], random.IntN(8)
	before := strings.Count(s.Cloud.Journal(), "\n")
	commit = s.ship(n)
	harness.Eventually(s.T, "there is a run", func() bool { return s.Runs()[0].Commit == commit })
	run := s.Runs()[0].ID
	harness.Eventually(s.T, "the moment has come", func() bool { return strings.Count(s.Cloud.Journal(), "\n") >= before+lines })
	time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
	// At the start of a run, its victim may be yet to appear.
	harness.Eventually(s.T, "there is something to kill", func() bool { return harness.Kill(s.T, run, who) > 0 || s.Show(run).State.Final() })
	// This is before, during or after the recovery. The command checks that the state is valid.
	s.Stock.Run("pulumi", "stack", "--stack", "dev")
	s.Wait()
	s.T.Logf("round %d: killed %q after %d lines; the run %s, and the creates named were %d", n, who, lines, s.Show(run).State, len(s.Stacks()[app].Interrupted))
	return commit
}

// answer says of each interrupted create whether the cloud has it.
func (s Stack) answer(n int) {
	for _, create := range s.Stacks()[app].Interrupted {
		name := strings.Replace(create.URN[strings.LastIndex(create.URN, ":")+1:], "file1", names(n)[1], 1)
		if paths := s.Cloud.Paths(name); len(paths) > 0 {
			s.Stackrun("recover", app, "--import", create.URN+"="+s.ID(paths[0]))
		} else {
			s.Stackrun("recover", app, "--forget", create.URN)
		}
	}
	s.Wait()
}

// ID returns the ID of the resource that has a file.
func (s Stack) ID(path string) string { return strings.TrimPrefix(path, s.Cloud.Dir+"/") }

// RequireWhole checks that nothing is locked or pending, and that the state, the cloud and the
// program agree.
func (s Stack) RequireWhole() {
	s.T.Helper()
	require.Zero(s.T, s.Locks(), "locks")
	state := harness.Decode[struct {
		Deployment struct {
			Resources []struct{ URN, ID string }
			Pending   []json.RawMessage `json:"pending_operations"`
		}
	}](s.T, s.Stock.Run("pulumi", "stack", "export", "--stack", "dev").Stdout).Deployment
	require.Empty(s.T, state.Pending, "pending operations")

	var inCloud, inState []string
	files, _ := filepath.Glob(filepath.Join(s.Cloud.Dir, "*", "*"))
	for _, file := range files {
		inCloud = append(inCloud, s.ID(file))
	}
	for _, resource := range state.Resources {
		if strings.Contains(resource.URN, "testcloud:index:File") {
			inState = append(inState, resource.ID)
		}
	}
	require.ElementsMatch(s.T, inState, inCloud, "every resource is tracked")
	stock := s.Stock
	stock.Env = append(slices.Clip(stock.Env), "PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER=true")
	stock.Run("pulumi", "preview", "--expect-no-changes", "--stack", "dev")
}

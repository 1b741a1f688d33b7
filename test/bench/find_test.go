//go:build bench

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/plane"
)

func groupID(stack, n int) string {
	return fmt.Sprintf("sg-%017x", uint64(stack*100+n+1)*0x9e3779b97f4a7c15)
}

// groups returns the deployment of a stack with 100 security groups, as the AWS provider stores them.
func groups(stack int, at time.Time) string {
	urn := func(kind, name string) string { return fmt.Sprintf("urn:pulumi:dev::app%d::%s::%s", stack, kind, name) }
	root, provider := urn("pulumi:pulumi:Stack", fmt.Sprintf("app%d-dev", stack)), urn("pulumi:providers:aws", "default")
	resources := []map[string]any{
		{"urn": root, "type": "pulumi:pulumi:Stack"},
		{"urn": provider, "type": "pulumi:providers:aws", "custom": true, "id": "p", "inputs": map[string]any{"region": "eu-west-1"}},
	}
	for n := range 100 {
		const kind = "aws:ec2/securityGroup:SecurityGroup"
		id, name := groupID(stack, n), fmt.Sprint("group", n)
		tags := map[string]string{"Name": name, "env": "dev", "team": fmt.Sprint("team", stack%20), "project": fmt.Sprint("app", stack)}
		rules := []map[string]any{{"fromPort": 443, "toPort": 443, "protocol": "tcp", "cidrBlocks": []string{"10.0.0.0/16"}}}
		resources = append(resources, map[string]any{
			"urn": urn(kind, name), "type": kind, "custom": true, "id": id, "parent": root, "provider": provider + "::p", "created": at, "modified": at,
			"inputs":  map[string]any{"tags": tags, "ingress": rules},
			"outputs": map[string]any{"arn": "arn:aws:ec2:eu-west-1:111111111111:security-group/" + id, "name": name + "-" + id[13:], "tags": tags, "tagsAll": tags, "ingress": rules},
		})
	}
	deployment, _ := json.Marshal(map[string]any{"manifest": map[string]any{"time": at}, "resources": resources})
	return string(deployment)
}

// deployGroups ends each stack's first run as if it had created them, and returns the objects that this leaves.
func deployGroups(t *testing.T, table, url string) map[string][]byte {
	p, err := plane.Open(table, "local/infra", url)
	require.NoError(t, err)
	defer p.Close()
	p.Store.Limits = nil
	require.NoError(t, p.Deliver())
	tasks, err := p.Settle(t.Context())
	require.NoError(t, err)
	stored := map[string][]byte{"state/.pulumi/meta.yaml": []byte("version: 1\n")}
	for _, task := range tasks {
		run, err := p.Store.Run(t.Context(), lifecycle.RunOf(task.Attempt))
		require.NoError(t, err)
		project := run.Revision.Target.Project
		stack, _ := strconv.Atoi(strings.TrimPrefix(project, "app"))
		var deployment string
		_, err = p.Store.UpdateStack(t.Context(), run.Stack, func(s *lifecycle.State) error {
			deployment = groups(stack, s.Env.Now)
			_, claimErr := s.Claim(task.Attempt, task.Code, "token", task.Attempt)
			_, beatErr := s.Heartbeat(task.Attempt, "token", lifecycle.Progress{Writing: true})
			result := lifecycle.Result{Verdict: lifecycle.VerdictSucceeded, Changes: change.Counts{Create: 100}, Diff: true, Inventory: true, Configured: true, Unlocked: true}
			return errors.Join(claimErr, beatErr, s.Finish(task.Attempt, "token", result))
		})
		require.NoError(t, err)
		state, err := pulumi.ParseState([]byte(`{"deployment":` + deployment + `}`))
		require.NoError(t, err)
		inv, _ := state.Inventory(redact.New(), redact.New(), nil)
		stored["artifacts/"+objects.InventoryKey(task.Attempt)] = inv.Encode()
		stored["artifacts/"+objects.DiffKey(task.Attempt)], _ = json.Marshal(state.Since(pulumi.State{}))
		stored["state/.pulumi/stacks/"+project+"/dev.json"] = fmt.Appendf(nil, `{"version":3,"checkpoint":{"stack":"organization/%s/dev","latest":%s}}`, project, deployment)
	}
	_, err = p.Settle(t.Context())
	require.NoError(t, err)
	return stored
}

func TestFindAmongAThousandStacks(t *testing.T) {
	const stacks = 1000
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Import(map[string]string{"README.md": "No stack yet."})
	repo.Push()
	restart := func(meanwhile func()) {
		l.Wait()
		l.Process.Signal(syscall.SIGTERM)
		require.Zero(t, l.Process.Wait())
		meanwhile()
		l.Start()
	}
	var stored map[string][]byte
	restart(func() {
		url := harness.ServeGit(t, filepath.Join(l.Data, "git")) + "/infra.git"
		repo.Import(l.Cloud.Monorepo("app", stacks, 1))
		repo.Git("push", "--quiet", url, "main")
		stored = deployGroups(t, filepath.Join(l.Data, "table.db"), url)
	})
	for key, data := range stored {
		status, answer := harness.Request(t, http.MethodPut, l.S3()+"/"+key, data)
		require.Equal(t, http.StatusOK, status, answer)
	}
	// So that the uploads count for nothing in its memory.
	restart(func() {})
	l.Wait()

	var ours, baseline, broad samples
	for round := range rounds(7) {
		var found protocol.Found
		stack := round * 137 % stacks
		ours.time(func() { found = harness.Decode[protocol.Found](t, l.Stackrun("find", groupID(stack, 42), "--json")) })
		require.Equal(t, []int{1, stacks}, []int{found.Total, found.Stacks})
		require.Equal(t, l.Runs(fmt.Sprintf("app%d/dev", stack))[0].ID, found.Resources[0].Changed.Run)
		broad.time(func() { found = harness.Decode[protocol.Found](t, l.Stackrun("find", "env=dev", "--json")) })
		require.Equal(t, 100*stacks, found.Total)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", l.Process.PID()))
	require.NoError(t, err)
	kilobytes, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(t, err)

	// Once, since it takes minutes. It has every core too.
	var holders atomic.Int64
	baseline.time(func() {
		stock := l.Pulumi(t.TempDir())
		var exports errgroup.Group
		exports.SetLimit(runtime.NumCPU())
		for stack := range stacks {
			exports.Go(func() error {
				export := stock.Try("pulumi", "stack", "export", "--stack", fmt.Sprintf("organization/app%d/dev", stack))
				if strings.Contains(export.Stdout, groupID(137, 42)) {
					holders.Add(1)
				}
				if export.Code != 0 {
					return errors.New(export.Stderr)
				}
				return nil
			})
		}
		require.NoError(t, exports.Wait())
	})
	require.EqualValues(t, 1, holders.Load())
	record(row{work: "Find one ID among 1,000 stacks of 100 resources", unit: seconds, ours: ours, baseline: baseline, ratio: 0.01})
	record(row{work: "The same, for a tag that all of them have", unit: seconds, ours: broad})
	record(row{work: "The same, peak of memory of all of `stackrun local`", unit: megabytes, ours: samples{kilobytes * 1024}, limit: 256e6})
}

package browser

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// runner has claimed a task of a [scene], and tells the API what the test wants it to.
type runner struct {
	s       *scene
	attempt string
	job     protocol.Job
	chunks  int
}

func tell[Out, In any](r *runner, route string, in In) Out {
	r.s.t.Helper()
	out, err := protocol.Send[Out](r.s.t.Context(), r.s.client(r.job.Token), http.MethodPost, "/attempts/"+r.attempt+"/"+route, in)
	require.NoError(r.s.t, err, route)
	return out
}

// claim returns the runner of a stack's oldest task, or with "" of any stack's.
func (s *scene) claim(stack string) *runner {
	s.t.Helper()
	r := s.nextRunner(stack)
	require.NotNil(s.t, r, "no task of %s has been started", stack)
	return r
}

func (s *scene) nextRunner(stack string) *runner {
	s.settle()
	i := slices.IndexFunc(s.tasks, func(task launch.Task) bool {
		run, err := s.Store.Run(s.t.Context(), lifecycle.RunOf(task.Attempt))
		require.NoError(s.t, err)
		return !run.State.Final() && (stack == "" || run.Record().Stack == stack)
	})
	if i < 0 {
		return nil
	}
	task := s.tasks[i]
	s.tasks = slices.Delete(s.tasks, i, i+1)
	r := &runner{s: s, attempt: task.Attempt}
	r.job = tell[protocol.Job](r, "claim", protocol.Claim{Code: task.Code, Nonce: rand.Text(), Task: task.Attempt})
	return r
}

// work lets every task, and all that follow from them, [runner.finish] with an update of one resource.
func (s *scene) work() {
	for r := s.nextRunner(""); r != nil; r = s.nextRunner("") {
		r.finish(step(change.Update, "bucket"))
	}
}

// step returns the change of a resource.
func step(op change.Op, name string, properties ...change.Property) change.Resource {
	const kind = "testcloud:index:File"
	return change.Resource{URN: "urn:pulumi:dev::app::" + kind + "::" + name, Type: kind, Op: op, Properties: properties}
}

// page is the path of its run's.
func (r *runner) page() string { return protocol.RunPage(lifecycle.RunOf(r.attempt)) }

func (r *runner) report(progress lifecycle.Progress) {
	tell[protocol.Directive](r, "heartbeat", progress)
}

func (r *runner) upload(kind protocol.ArtifactKind, chunk int, data []byte) {
	target := tell[protocol.UploadTarget](r, "uploads", protocol.Upload{Kind: kind, Chunk: chunk, Size: int64(len(data))})
	require.NoError(r.s.t, protocol.Put(r.s.t.Context(), target.URL, data))
}

// log stores the log's next chunk.
func (r *runner) log(text string) {
	r.upload(protocol.ArtifactLog, r.chunks, []byte(text))
	r.chunks++
}

func storeJSON[T any](r *runner, kind protocol.ArtifactKind, value T) {
	data, err := json.Marshal(value)
	require.NoError(r.s.t, err)
	r.upload(kind, 0, data)
}

// finish ends the task well, with some changes. A drift check has found them, a run that needs
// approval has planned them, and another that writes has made them.
func (r *runner) finish(changes ...change.Resource) {
	r.finishWith(lifecycle.Result{Verdict: lifecycle.VerdictSucceeded}, changes...)
}

// finishWith is [runner.finish] for a result that says more, or that the changes ended in a failure.
func (r *runner) finishWith(result lifecycle.Result, changes ...change.Resource) {
	result.Diff, result.Before = true, strconv.Itoa(r.s.writes[r.job.Stack])
	for _, resource := range changes {
		result.Changes.Add(resource)
	}
	switch {
	case r.job.Operation == lifecycle.Preview:
	case r.job.Operation == lifecycle.Drift:
		for _, resource := range changes {
			result.Drift = append(result.Drift, change.Drift{Key: resource.Name(), What: resource.Name()})
		}
	case r.job.Rule.When == config.Always && r.job.Approved == "":
		result.Verdict, result.Digest, result.Message = lifecycle.VerdictPlanned, "digest", "every deploy of the stack needs approval"
		result.Previewed = true
	default:
		r.report(lifecycle.Progress{Phase: lifecycle.PhaseApply, Writing: true, Checked: true})
		r.s.writes[r.job.Stack]++
		result.After = strconv.Itoa(r.s.writes[r.job.Stack])
	}
	storeJSON(r, protocol.ArtifactDiff, change.Diff{Resources: changes})
	r.end(result)
}

// fail ends the task before it has changed anything.
func (r *runner) fail(message string) {
	r.end(lifecycle.Result{Verdict: lifecycle.VerdictFailed, Message: message})
}

func (r *runner) end(result lifecycle.Result) {
	result.Unlocked = true
	tell[protocol.None](r, "result", result)
	r.s.settle()
}

package attempt

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Client is one attempt's side of the API. Every call can safely be repeated.
type Client struct {
	HTTP    protocol.Client
	Attempt string
}

// Patience is how long the runner waits for an API that does not answer.
const Patience = 30 * time.Minute

// Post makes one of the attempt's calls.
func Post[Out, In any](ctx context.Context, c *Client, call string, in In) (Out, error) {
	return protocol.Send[Out](ctx, c.HTTP, http.MethodPost, "/attempts/"+url.PathEscape(c.Attempt)+"/"+call, in)
}

// Pause waits, and reports whether the context is still live.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Retry repeats a call until it succeeds or is refused, or the context ends.
func Retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 3*time.Second) {
		value, err := call()
		if err == nil || protocol.Refused(err) || !Pause(ctx, wait) {
			return value, err
		}
		slog.Warn("trying again", "error", err)
	}
}

// Claim takes the attempt for a task, and returns its job. Later calls carry the job's token.
func (c *Client) Claim(ctx context.Context, code, task string) (protocol.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	nonce := rand.Text()
	job, err := Retry(ctx, func() (protocol.Job, error) {
		claim := protocol.Claim{Code: code, Nonce: nonce, Task: task}
		if err := identify(ctx, c.Attempt, &claim); err != nil {
			return protocol.Job{}, err
		}
		// A claim that is on its way is seen through: abandoning it could leave an
		// attempt claimed by a runner that never reports.
		return Post[protocol.Job](context.WithoutCancel(ctx), c, "claim", claim)
	})
	c.HTTP.Token = job.Token
	return job, err
}

// TryProgress sends a heartbeat once.
func (c *Client) TryProgress(ctx context.Context, p lifecycle.Progress) (protocol.Directive, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return Post[protocol.Directive](ctx, c, "heartbeat", p)
}

// Progress sends a heartbeat until it is answered.
func (c *Client) Progress(ctx context.Context, p lifecycle.Progress) (protocol.Directive, error) {
	return Retry(ctx, func() (protocol.Directive, error) { return c.TryProgress(ctx, p) })
}

// signedURL asks where an artifact is, until the API answers.
func signedURL[In any](ctx context.Context, c *Client, call string, in In) (string, error) {
	target, err := Retry(ctx, func() (protocol.UploadTarget, error) { return Post[protocol.UploadTarget](ctx, c, call, in) })
	return target.URL, err
}

// upload stores an artifact. It waits out an API that is away, but gives the bucket only
// a few tries, so that trouble there cannot hold a result back.
func (c *Client) upload(ctx context.Context, kind protocol.ArtifactKind, chunk int, data []byte) error {
	for try := 1; ; try++ {
		target, err := signedURL(ctx, c, "uploads", protocol.Upload{Kind: kind, Chunk: chunk, Size: int64(len(data))})
		if err == nil {
			err = protocol.Put(ctx, target, data)
		}
		if err == nil || try == 3 || !Pause(ctx, 300*time.Millisecond) {
			return withoutURL(err)
		}
	}
}

// withoutURL keeps a signed URL out of the error of a request to it.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// Download gets what an earlier attempt has stored: the "plan" that was approved, or the
// diff of what has been "applied".
func (c *Client) Download(ctx context.Context, what string) ([]byte, error) {
	target, err := signedURL(ctx, c, what, protocol.None{})
	if err != nil {
		return nil, err
	}
	data, err := protocol.Download(ctx, target)
	return data, withoutURL(err)
}

// Finish sends the result, which frees the stack's slot.
func (c *Client) Finish(ctx context.Context, result lifecycle.Result) error {
	_, err := Retry(ctx, func() (protocol.None, error) { return Post[protocol.None](ctx, c, "result", result) })
	return err
}

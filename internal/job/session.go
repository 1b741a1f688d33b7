package job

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

// session is one attempt's side of the API. Every call can safely be repeated.
type session struct {
	client  protocol.Client
	attempt string
}

func post[Out, In any](ctx context.Context, s *session, call string, in In) (Out, error) {
	return protocol.Send[Out](ctx, s.client, http.MethodPost, "/attempts/"+url.PathEscape(s.attempt)+"/"+call, in)
}

// pause waits, and reports whether the context is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// retry repeats a call until it succeeds or is refused, or the context ends.
func retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 3*time.Second) {
		value, err := call()
		if err == nil || protocol.Refused(err) || !pause(ctx, wait) {
			return value, err
		}
		slog.Warn("trying again", "error", err)
	}
}

func (s *session) claim(ctx context.Context, code, task string) (protocol.Job, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	nonce := rand.Text()
	job, err := retry(ctx, func() (protocol.Job, error) {
		claim := protocol.Claim{Code: code, Nonce: nonce, Task: task}
		if err := identify(ctx, s.attempt, &claim); err != nil {
			return protocol.Job{}, err
		}
		// A claim that is on its way is seen through: abandoning it could leave an
		// attempt claimed by a runner that never reports.
		return post[protocol.Job](context.WithoutCancel(ctx), s, "claim", claim)
	})
	s.client.Token = job.Token
	return job, err
}

func (s *session) tryProgress(ctx context.Context, p lifecycle.Progress) (protocol.Directive, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return post[protocol.Directive](ctx, s, "heartbeat", p)
}

func (s *session) progress(ctx context.Context, p lifecycle.Progress) (protocol.Directive, error) {
	return retry(ctx, func() (protocol.Directive, error) { return s.tryProgress(ctx, p) })
}

// upload stores an artifact, with a new URL for each of a few tries.
func (s *session) upload(ctx context.Context, kind protocol.ArtifactKind, chunk int, data []byte) error {
	for try := 1; ; try++ {
		target, err := post[protocol.UploadTarget](ctx, s, "uploads", protocol.Upload{Kind: kind, Chunk: chunk, Size: int64(len(data))})
		if err == nil {
			err = protocol.Put(ctx, target.URL, data)
		}
		if err == nil || try == 3 || !pause(ctx, 300*time.Millisecond) {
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

// download gets what an earlier attempt has stored: the "plan" that was approved, or the
// diff of what has been "applied".
func (s *session) download(ctx context.Context, what string) ([]byte, error) {
	source, err := post[protocol.UploadTarget](ctx, s, what, protocol.None{})
	if err != nil {
		return nil, err
	}
	data, err := protocol.Download(ctx, source.URL)
	return data, withoutURL(err)
}

func (s *session) finish(ctx context.Context, result lifecycle.Result) error {
	_, err := retry(ctx, func() (protocol.None, error) { return post[protocol.None](ctx, s, "result", result) })
	return err
}

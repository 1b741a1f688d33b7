package attempt

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/stackrun/stackrun/internal/redact"
)

// A log is stored up to logHead, and after that only its last logTail: the end is
// where the error is. logTail also bounds what waits in memory.
const (
	logChunk = 256 << 10
	logHead  = 96 << 20
	logTail  = 4 << 20
)

// Log collects an attempt's output and uploads it in numbered chunks. Writing
// never blocks or fails, so that trouble with the log cannot stall Pulumi.
type Log struct {
	upload   func(ctx context.Context, chunk int, data []byte) error
	redactor *redact.Redactor

	mu      sync.Mutex
	pending bytes.Buffer
	dropped int

	// sending guards what follows, and is held for the length of an upload.
	sending sync.Mutex
	// next is the chunk being sent. It is kept after a failure, as readers stop at a gap.
	next         []byte
	chunks, sent int
}

// Write adds output whose secrets are already masked.
func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending.Write(p)
	if excess := l.pending.Len() - logTail; excess > 0 {
		l.dropped += len(l.pending.Next(excess))
	}
	return len(p), nil
}

// Say adds a line of the runner's own.
func (l *Log) Say(format string, args ...any) {
	_, _ = fmt.Fprintf(l, "stackrun: %s\n", l.redactor.String(fmt.Sprintf(format, args...)))
}

// take returns the next chunk, which ends on a whole character.
func (l *Log) take() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	var chunk []byte
	if l.dropped > 0 {
		chunk = fmt.Appendf(nil, "\nstackrun: %d bytes of output are left out here.\n", l.dropped)
		l.dropped = 0
	}
	text := l.pending.Bytes()
	n := min(len(text), logChunk)
	for start := n - 1; start >= max(0, n-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) {
			if !utf8.FullRune(text[start:n]) {
				n = start
			}
			break
		}
	}
	return append(chunk, l.pending.Next(n)...)
}

// flush uploads what is waiting, until limit bytes have been sent in all.
func (l *Log) flush(ctx context.Context, limit int) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	for l.sent < limit {
		if len(l.next) == 0 {
			l.next = l.take()
		}
		size := len(l.next)
		if size == 0 {
			break
		}
		if err := l.upload(ctx, l.chunks, l.next); err != nil {
			return err
		}
		l.chunks, l.sent, l.next = l.chunks+1, l.sent+size, nil
		if size < logChunk/2 && limit == logHead {
			// Caught up. Going on would make a chunk of every line.
			break
		}
	}
	return nil
}

// Stream uploads at intervals until the context ends.
func (l *Log) Stream(ctx context.Context, interval time.Duration) {
	for Pause(ctx, interval) {
		// Close has to wait for a round, so none may last as long as an outage.
		round, cancel := context.WithTimeout(ctx, 2*time.Minute)
		if err := l.flush(round, logHead); err != nil && ctx.Err() == nil {
			slog.Warn("uploading the log", "error", err)
		}
		cancel()
	}
}

// Close uploads the rest.
func (l *Log) Close(ctx context.Context) {
	if err := l.flush(ctx, logHead+2*logTail); err != nil {
		slog.Error("the end of the log is lost", "error", err)
	}
}

package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/redact"
)

// Shell runs a command in a folder. Its output goes to the log, and its error ends
// with the last of that.
func (w *Workspace) Shell(ctx context.Context, dir string, env []string, command string) error {
	output := w.newOutput()
	if err := run(ctx, dir, env, command, output); err != nil {
		return fmt.Errorf("%w\n%s", err, output.end())
	}
	return nil
}

func run(ctx context.Context, dir string, env []string, command string, output *output) error {
	// A pipe of exec's own would be closed under what the command leaves running, such
	// as a tunnel, which has to last until the attempt ends.
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		defer from.Close()
		_, _ = io.Copy(output, from)
		output.flush()
	}()
	cmd := exec.CommandContext(ctx, "sh", "-e", "-c", command)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, to, to
	err = errors.Join(cmd.Run(), to.Close())
	select {
	case <-drained:
	case <-time.After(time.Second):
	}
	if err != nil {
		// It is not wrapped, as a process that a signal ended would pass for a crash of Pulumi.
		return errors.New(err.Error())
	}
	return nil
}

// output masks what commands print, logs it and keeps its end. It is safe for concurrent
// use, since a command may leave something running that goes on printing.
type output struct {
	mu     sync.Mutex
	masked *redact.Writer
	tail   redact.Tail
	// beforeWrite can add secrets to mask.
	beforeWrite func()
	// held is a file with no name that takes all output until it is released, or nil.
	// The last command's part of it starts at last.
	held *os.File
	last int64
}

func (w *Workspace) newOutput() *output {
	o := &output{beforeWrite: func() {}}
	o.masked = w.Redactor.Writer(io.MultiWriter(w.Log, &o.tail))
	return o
}

// hold keeps all output back until [output.release].
func (o *output) hold(dir string) (err error) {
	o.held, err = os.CreateTemp(dir, "output")
	if err != nil {
		return err
	}
	return os.Remove(o.held.Name())
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.held != nil {
		// A full disk costs output, and must not break the command's pipe.
		_, _ = o.held.Write(p)
		return len(p), nil
	}
	o.beforeWrite()
	return o.masked.Write(p)
}

// mark says that another command begins, and that what came before is no part of its error.
func (o *output) mark() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = nil
	if o.held != nil {
		o.last, _ = o.held.Seek(0, io.SeekCurrent)
	}
}

// release passes on what has been held, and all that follows at once.
func (o *output) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.held == nil {
		return
	}
	_, _ = o.held.Seek(0, io.SeekStart)
	_, _ = io.CopyN(o.masked, o.held, o.last)
	o.tail = nil
	_, _ = io.Copy(o.masked, o.held)
	_, _ = o.masked.Flush(), o.held.Close()
	o.held = nil
}

func (o *output) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.masked.Flush()
}

func (o *output) end() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(string(o.tail))
}

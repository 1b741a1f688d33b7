package pulumi

import (
	"context"
	"encoding/json"
	"path"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/stackrun/stackrun/internal/backend"
)

// origin is the backend that a workspace has left for a scratch one.
type origin struct {
	url   string
	files *backend.Stack
}

// UseScratch makes a folder the backend of all that follows.
func (w *Workspace) UseScratch(scratch backend.Scratch) {
	w.origin = origin{w.command.getenv("PULUMI_BACKEND_URL"), w.options.Files}
	// A folder knows no organization but its own.
	w.options.Files, w.options.Compress, w.options.Stack = nil, false, path.Base(w.options.Stack)
	w.Setenv("PULUMI_BACKEND_URL", scratch.URL())
}

// CreateScratch creates the stack in the scratch backend. It is encrypted with the
// passphrase, as a role that can only read may not be able to make a key.
func (w *Workspace) CreateScratch(ctx context.Context) (err error) {
	w.workspace, err = auto.NewLocalWorkspace(ctx, auto.WorkDir(w.options.Dir), auto.Pulumi(w.command))
	if err != nil {
		return err
	}
	return w.Create(ctx)
}

// Referenced returns the state of another stack of the backend that the workspace has left.
func (w *Workspace) Referenced(ctx context.Context, project, stack string) (state State, exists bool, err error) {
	name := "organization/" + project + "/" + stack
	if files := w.origin.files; files != nil {
		file, err := files.Sibling(project, stack).Checkpoint(ctx)
		if err != nil || files.Untouched() {
			return state, false, err
		}
		if state, err := ParseState(export(file.Data)); err == nil {
			return state, true, nil
		}
		if files.Flat() {
			name = stack
		}
	}
	exported, _, _, err := w.command.Run(ctx, w.options.Dir, nil, nil, nil, []string{"PULUMI_BACKEND_URL=" + w.origin.url}, "stack", "export", "--stack", name)
	if err != nil && noSuchStack.MatchString(Unmasked(err)) {
		return state, false, nil
	} else if err != nil {
		return state, false, plain(err)
	}
	state, err = ParseState([]byte(exported))
	return state, err == nil, err
}

// Store puts the copy into a scratch backend, as the state of a project's stack.
func (c *Copy) Store(scratch backend.Scratch, project, stack string) error {
	checkpoint, err := c.checkpoint(project, stack)
	if err != nil {
		return err
	}
	data, err := json.Marshal(checkpoint)
	if err != nil {
		return err
	}
	return scratch.Put(project, stack, data)
}

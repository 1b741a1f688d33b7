package pulumi

import (
	"context"
)

// Install installs the dependencies of the project, the package or the policy pack in a
// folder, with further variables. Plugins are left to the engine, which fetches the ones
// that it lacks.
func (w *Workspace) Install(ctx context.Context, dir string, env []string) error {
	_, _, _, err := w.command.Run(ctx, dir, nil, nil, nil, env, "install", "--no-plugins")
	return plain(err)
}

// InstallWithPlugins is [Workspace.Install] for a language whose providers only this
// command resolves.
func (w *Workspace) InstallWithPlugins(ctx context.Context, dir string, env []string) error {
	_, _, _, err := w.command.Run(ctx, dir, nil, nil, nil, env, "install")
	return plain(err)
}

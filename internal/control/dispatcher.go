// Package control connects the lifecycle to the world. Its folders are the way that a push takes:
//
//   - pushes reads the repository, through source, and tells each stack what Git asks of it;
//   - pulls does the same for a pull request, keeps its previews up to date, and serves the commands in its comments;
//   - tasks launches a task for each run that the gates let go;
//   - runners gives the task its job, and takes its heartbeats and its result;
//   - approvals finds out who wrote a plan's changes, and who approved them on a pull request;
//   - activity says what has come of all this, and what is still going on.
//
// Beside them, setup connects repositories and checks the installation, rotation says which
// stacks have an old version of a secret, gaps lists the commits that a stack is behind by, and
// estate finds resources and their changes.
//
// None of them decides anything about a stack: they gather facts, and carry out what is
// stored. Any call may be repeated, run beside itself, or be cut off at any point.
package control

import (
	"context"
	"fmt"

	// Schedules and windows name time zones, and Lambda has none of its own.
	_ "time/tzdata"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/approvals"
	"github.com/stackrun/stackrun/internal/control/gaps"
	"github.com/stackrun/stackrun/internal/control/pulls"
	"github.com/stackrun/stackrun/internal/control/pushes"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/control/tasks"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

// Dispatcher takes each record that is due to the package that serves it.
type Dispatcher struct {
	Store        *store.Store
	Installation config.Provider
	Hosts        forge.Directory
	Git          source.Git
	Sources      source.Artifacts
	Launcher     launch.Launcher
	Artifacts    objects.Reader
	// LastingDisk is true where a file:// backend outlives the task that wrote it.
	LastingDisk bool
	// SlowTick is true where the tick comes too seldom to notice that an offer has lapsed.
	SlowTick bool
}

// Pushes returns the reader of repositories.
func (d *Dispatcher) Pushes() *pushes.Reader {
	return &pushes.Reader{Store: d.Store, Installation: d.Installation, Hosts: d.Hosts, Git: d.Git, Sources: d.Sources, LastingDisk: d.LastingDisk}
}

// Tasks returns the supervisor of tasks.
func (d *Dispatcher) Tasks() *tasks.Supervisor {
	inquirer := approvals.Inquirer{Store: d.Store, Hosts: d.Hosts, Git: d.Git, Artifacts: d.Artifacts}
	return &tasks.Supervisor{Store: d.Store, Launcher: d.Launcher, SlowTick: d.SlowTick, Inquire: inquirer.Serve}
}

func (d *Dispatcher) pulls() *pulls.Reader {
	return &pulls.Reader{Store: d.Store, Installation: d.Installation, Hosts: d.Hosts, Git: d.Git, Sources: d.Sources, LastingDisk: d.LastingDisk}
}

// Serve does what is due on any record but a message to the outside.
func (d *Dispatcher) Serve(ctx context.Context, key table.Key) error {
	switch kind, name := store.Parse(key); kind {
	case store.KindRequest:
		// Folding makes the repository due, and its own wake-up follows.
		return d.Store.FoldRequests(ctx, name)
	case store.KindRepository:
		return d.Pushes().Serve(ctx, name)
	case store.KindPull:
		repository, pull := store.ParsePull(key)
		return d.pulls().Serve(ctx, repository, pull)
	case store.KindOpen:
		return d.pulls().Sweep(ctx, name)
	case store.KindCommand:
		return pulls.Commands{Store: d.Store, Installation: d.Installation, Hosts: d.Hosts}.Serve(ctx, key)
	case store.KindStack:
		return d.Tasks().Serve(ctx, name)
	case store.KindCapacity:
		return d.Store.FillPlaces(ctx)
	case store.KindLinks:
		return d.Store.ServeSignal(ctx, name)
	case store.KindFreezes:
		return d.Store.ServeFreezes(ctx)
	case store.KindGaps:
		return gaps.Counter{Store: d.Store, Hosts: d.Hosts, Git: d.Git}.Serve(ctx, name)
	default:
		return fmt.Errorf("nothing serves a record of the kind %q", kind)
	}
}

// Resume looks at every task and repository now, rather than when it is next
// due. It is for a control plane that knows that it has been away.
func (d *Dispatcher) Resume(ctx context.Context) error {
	// An idle task has the address and the settings of the control plane that it knew.
	if err := d.Store.EvictAll(ctx, "stackrun was restarted"); err != nil {
		return err
	}
	if err := d.Pushes().RequestAll(ctx); err != nil {
		return err
	}
	return d.Tasks().CheckAll(ctx)
}

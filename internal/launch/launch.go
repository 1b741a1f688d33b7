// Package launch is the contract for starting runners: as Fargate tasks on AWS,
// and as processes in local mode.
//
// A launcher starts, describes and stops tasks, and knows nothing of stacks or the table.
// Its word that a task has stopped frees a stack for the next writer, so it says so only
// with proof.
package launch

import "context"

// Task is what a runner is started with. All of it is visible in ECS, so it
// holds no secret but the code, which is good for one claim.
type Task struct {
	Attempt string
	Code    string
	Profile string
	// Writes chooses the profile's apply role over its preview role.
	Writes bool
}

// Phase is how far a task has come.
type Phase int

// The phases.
const (
	// Alive covers everything from provisioning to stopping.
	Alive Phase = iota
	// Stopped is proof that nothing of the task runs any more.
	Stopped
	// Missing means that the task is too new or too old to be known.
	Missing
)

// Status describes a task.
type Status struct {
	Phase Phase
	// Reason says why a stopped task stopped.
	Reason string
}

// Refused is the error of a launch that certainly started nothing. After any
// other error from Start, a task may exist.
type Refused struct {
	Reason string
	// Capacity is true when waiting will help.
	Capacity bool
}

func (e *Refused) Error() string { return e.Reason }

// Launcher starts and stops tasks.
type Launcher interface {
	// Start returns the ID of the task for an attempt. Starting an attempt again
	// soon after returns the same task.
	Start(ctx context.Context, task Task) (string, error)
	Describe(ctx context.Context, id string) (Status, error)
	// Stop sends SIGTERM, and SIGKILL two minutes later. It does not wait.
	Stop(ctx context.Context, id, reason string) error
}

package lifecycle

// Kind is how runs of one operation and purpose are treated. It is never stored. Code asks
// a column, and compares an operation or a purpose only for what is true of that one alone,
// so that a new kind is one row of the table below.
type Kind struct {
	// Writes is true if it changes the state, and so needs the slot. Deploys is true if
	// it changes resources too.
	Writes, Deploys bool
	// RunsProgram is true if it runs the stack's program whatever its options say.
	RunsProgram bool
	// Delivers is true if it is a deploy that someone wants for its code, and so starts the TTL anew.
	Delivers bool
	// TakesOutputs is true if it counts as the deploy that an upstream's new outputs call for.
	TakesOutputs bool
	// Pins is true if it deploys a revision that a person chose, and the stack then stays
	// there. Keeps is true if it deploys again whatever is deployed.
	Pins, Keeps bool
	// TearsDown is true if it destroys a stack that has to go, with or without its code.
	TearsDown bool
	// FindsDrift is true if it compares the state with the cloud.
	FindsDrift bool
	// Repairs is true if it is for mending the state, which even `mode: preview` allows.
	Repairs bool
	// ByHand is true if a person's own Pulumi does the work, on their machine. It has no task,
	// code or cache, and what it writes is as much from outside as any hotfix.
	ByHand bool
	// Unasked is true if other stacks do not wait for it before it has begun.
	Unasked bool
	// Repeats is true if Re-run may start it again. Other kinds take a command of their own.
	Repeats bool
	// Gates can hold it, besides approval, retry, slot and capacity, which hold any run.
	Gates []Gate
	// Options are those that it can be given, and Inherits those that it takes from its stack.
	Options, Inherits OptionSet

	again func(*Run) string
}

// The options that kinds have in common. A stack's targets, replace and expectNoChanges
// shape a deploy of its code, and so apply to nothing that leaves the code out.
const (
	anyOptions     = optionTargetDependents | optionRunProgram | optionVerbosity | optionRetries
	programOptions = anyOptions | optionTargets | optionReplace | optionExpectNoChanges
	upOptions      = programOptions | optionContinueOnError
	keepOptions    = upOptions &^ (optionReplace | optionExpectNoChanges)
	destroyOptions = anyOptions | optionContinueOnError
)

type kindKey struct {
	operation Operation
	purpose   Purpose
}

var kinds = map[kindKey]Kind{
	{Preview, ""}: {
		RunsProgram: true, Repeats: true,
		Options: programOptions, Inherits: programOptions, again: runAgain,
	},
	{Drift, ""}: {
		FindsDrift: true, Repeats: true,
		Options: anyOptions | optionTargets, Inherits: anyOptions, again: runAgain,
	},
	{Inventory, ""}: {Repeats: true, again: runAgain},
	{Refresh, ""}: {
		Writes: true, FindsDrift: true, Repeats: true, Gates: []Gate{GateAttention},
		Options: anyOptions | optionTargets, Inherits: anyOptions, again: runAgain,
	},
	{Up, ""}: {
		Writes: true, Deploys: true, RunsProgram: true, Delivers: true, TakesOutputs: true, Repeats: true,
		Gates:   []Gate{GateUnpromoted, GatePaused, GateFreeze, GateAttention, GateWindow, GateUpstream, GatePromotion},
		Options: upOptions, Inherits: upOptions, again: runAgain,
	},
	{Up, Rollback}: {
		Writes: true, Deploys: true, RunsProgram: true, Delivers: true, TakesOutputs: true, Pins: true,
		Gates:    []Gate{GateAttention, GateWindow},
		Inherits: upOptions, again: rollBackAgain,
	},
	{Up, Hotfix}: {
		Writes: true, Deploys: true, RunsProgram: true, Delivers: true, TakesOutputs: true, Pins: true,
		Gates:   []Gate{GateCommit, GateUnpromoted, GatePaused, GateFreeze, GateAttention, GateWindow},
		Options: upOptions, Inherits: upOptions, again: hotfixAgain,
	},
	{Up, Rotation}: {
		Writes: true, Deploys: true, RunsProgram: true, TakesOutputs: true, Keeps: true,
		Gates:    []Gate{GatePaused, GateFreeze, GateAttention, GateWindow, GateRotation},
		Inherits: keepOptions, again: redeployAgain,
	},
	{Up, Revert}: {
		Writes: true, Deploys: true, RunsProgram: true, Keeps: true, Unasked: true,
		Gates:    []Gate{GatePaused, GateFreeze, GateAttention, GateWindow, GateUpstream},
		Inherits: keepOptions, again: revertAgain,
	},
	{Destroy, ""}: {
		Writes: true, Deploys: true, Gates: []Gate{GatePaused, GateFreeze, GateAttention, GateWindow},
		Options: destroyOptions | optionTargets, Inherits: destroyOptions, again: runAgain,
	},
	{Destroy, Expiry}:  teardown,
	{Destroy, Removal}: teardown,
	{Mend, ""}:         {Writes: true, Repairs: true, Gates: []Gate{GateAttention}, again: mendAgain},
	{Mend, Session}:    {Writes: true, Repairs: true, ByHand: true, again: enterAgain},
}

var teardown = Kind{
	Writes: true, Deploys: true, TearsDown: true, Unasked: true, Gates: []Gate{GatePaused, GateFreeze, GateAttention, GateWindow},
	Options: destroyOptions, Inherits: destroyOptions, again: runAgain,
}

// Apart reports whether the kind deploys a revision of its own, and not the one that Git asks for.
func (k Kind) Apart() bool { return k.Pins || k.Keeps }

// KindOf returns the kind of a run. A purpose that has no row, such as [Scheduled],
// changes nothing about its operation.
func KindOf(operation Operation, purpose Purpose) Kind {
	if kind, found := kinds[kindKey{operation, purpose}]; found {
		return kind
	}
	return kinds[kindKey{operation, ""}]
}

// Kind returns the run's kind.
func (r *Run) Kind() Kind { return KindOf(r.Operation, r.Purpose) }

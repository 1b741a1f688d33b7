package simulation

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

// seenStack and seenRun are the parts of a record that the world keeps an eye on.
type seenStack struct {
	Desired struct {
		Commit string
		Values map[string]string
	}
	Pause, Pin *struct{}
}

type seenRun struct {
	ID, Stack, Error string
	Operation        lifecycle.Operation
	Purpose          lifecycle.Purpose
	State            lifecycle.RunState
	Cause            lifecycle.Cause
	Revision         struct{ Commit string }
	Wait             struct{ Gate lifecycle.Gate }
	lifecycle.Instructions
	Attempts []seenAttempt
	// asked is when it was first stored, or else the run that it is a retry of.
	asked time.Time
}

type seenAttempt struct {
	Number int
	Wrote  bool
}

func (r *seenRun) attempt() seenAttempt {
	if len(r.Attempts) == 0 {
		return seenAttempt{}
	}
	return r.Attempts[len(r.Attempts)-1]
}

func valueOf[T any](w *world, write table.Write) T {
	var record struct{ Value T }
	if err := json.Unmarshal(write.Data, &record); err != nil {
		w.fail("%v", err)
	}
	return record.Value
}

// committed feeds the stream, and holds what an actor has written to the promises.
func (w *world) committed(by *actor, writes []table.Write) {
	if by.deed != nil {
		by.deed()
	}
	var started []*seenRun
	for _, write := range writes {
		if write.Wake != "" {
			w.wake(write.Key)
		}
		switch kind, name := store.Parse(write.Key); {
		case kind == store.KindStack && write.Sort == "stack":
			w.stackWritten(name, write)
		case kind == store.KindFreezes:
			w.checkFreezes(valueOf[struct{ Freezes lifecycle.Freezes }](w, write).Freezes)
		case kind == "runs":
			if run, starts := w.runWritten(write); starts {
				started = append(started, run)
			}
		case kind == "audit" && bytes.Contains(write.Data, []byte(`"action":"unpromoted"`)):
			w.announced[valueOf[lifecycle.Act](w, write).Run] = true
		}
	}
	// The commit that lifts a pin may also start a run.
	for _, run := range started {
		w.checkStart(run, by.read[run.Stack])
	}
	by.deed, w.lifting = nil, ""
}

func (w *world) stackWritten(name string, write table.Write) {
	if bytes.Contains(write.Data, []byte(`"offer"`)) {
		w.rouse()
	}
	if !slices.Contains(w.stacks, name) {
		return
	}
	stack := valueOf[seenStack](w, write)
	w.checkHolds(name, w.seen[name], stack)
	if w.seen[name] = stack; stack.Desired.Commit == "" {
		return
	}
	ahead := slices.Index(w.heads[w.heard[name]:], stack.Desired.Commit)
	if ahead < 0 {
		w.fail("an older observation after a newer: %s went from %s back to %s", name, lifecycle.Short(w.heads[w.heard[name]]), lifecycle.Short(stack.Desired.Commit))
	}
	w.heard[name] += max(0, ahead)
}

// runWritten reports whether the run has a new attempt.
func (w *world) runWritten(write table.Write) (run *seenRun, starts bool) {
	run = valueOf[*seenRun](w, write)
	before := w.runs[run.ID]
	if before == nil {
		before = &seenRun{asked: w.now}
		if crashed := w.runs[run.Cause.Run]; run.Cause.Kind == lifecycle.CauseCrash && crashed.Operation == run.Operation {
			before.asked, w.announced[run.ID] = crashed.asked, w.announced[crashed.ID]
		}
	}
	run.asked, w.runs[run.ID] = before.asked, run
	// Nobody asks for a hotfix before they have pushed it, and its branch is deleted only by a merge.
	if strings.Contains(run.Error, "has no branch") && w.branches[run.Rev] != "" {
		w.fail("a hotfix of %s was looked up in refs from before its push", run.Rev)
	}
	if gate := run.Wait.Gate; gate != before.Wait.Gate && slices.Contains([]lifecycle.Gate{lifecycle.GateFreeze, lifecycle.GatePaused, lifecycle.GatePromotion}, gate) {
		count("a run waits at the gate " + string(gate))
	}
	if deployed, found := w.finished[run.ID]; found && run.State == lifecycle.Succeeded && before.State != run.State {
		w.kept[run.Stack] = deployed
	}
	switch pins := run.Purpose == lifecycle.Rollback || run.Purpose == lifecycle.Hotfix; {
	case pins && run.attempt().Wrote && run.attempt() != before.attempt():
		w.notePin(run)
	case run.Purpose == lifecycle.Rotation && run.State.Final() && run.State != lifecycle.Succeeded && run.State != lifecycle.Superseded:
		// Whoever asked for it has been told that it did not happen.
		w.owed[run.Stack] = 0
	}
	return run, run.attempt().Number > before.attempt().Number
}

package web

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// runPath is the run's path in the API, and in the dashboard.
func (v *visit) runPath() string { return protocol.RunPage(v.r.PathValue("run")) }

// runPage takes the plan's number and its diff from one answer, so that the button
// approves what the page shows.
func runPage(v *visit) error {
	run, err := get[protocol.RunDetail](v, v.runPath())
	if err != nil {
		return err
	}
	log, err := get[protocol.LogPage](v, v.runPath()+"/log", "before", "end")
	if err != nil {
		return err
	}
	return v.show(runView(v, run, log))
}

// stamp changes with whatever a run's page shows, but for its log and the time.
func stamp(run protocol.RunDetail) string {
	phases := len(run.Phases)
	run.Phases, run.Diff, run.Unknowns = nil, nil, nil
	encoded, _ := json.Marshal(run)
	return fmt.Sprintf("%d-%.8x", phases, sha256.Sum256(encoded))
}

// runUpdate is what a run's page asks for until the run has ended.
type runUpdate struct {
	protocol.LogPage
	Stamp string `json:"stamp"`
	Ended bool   `json:"ended"`
	// Replaces is true if the text is the log's end, and not what follows the cursor.
	Replaces bool `json:"replaces"`
}

func serveRunUpdate(v *visit) error {
	run, err := get[protocol.RunDetail](v, v.runPath(), "brief", "true")
	if err != nil {
		return err
	}
	log, err := get[protocol.LogPage](v, v.runPath()+"/log", "cursor", v.query("cursor"))
	behind := err == nil && log.More
	if behind {
		// The log grows faster than a page should, so the page goes to its end.
		log, err = get[protocol.LogPage](v, v.runPath()+"/log", "before", "end")
	}
	if err != nil {
		return err
	}
	log.Text = terminal.Text(log.Text)
	v.w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(v.w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(runUpdate{log, stamp(run), run.State.Final(), behind})
}

func logPage(v *visit) error {
	run, err := get[protocol.RunDetail](v, v.runPath(), "brief", "true")
	if err != nil {
		return err
	}
	direction, at := "cursor", v.query("cursor")
	if at == "" {
		direction, at = "before", cmp.Or(v.query("before"), "end")
	}
	log, err := get[protocol.LogPage](v, v.runPath()+"/log", direction, at)
	if err != nil {
		return err
	}
	if direction == "cursor" && at != logStart {
		log.Earlier = at
	}
	return v.show(logView(v, run.Run, log))
}

const logStart = "0.0"

var errNoPlan = problem(http.StatusBadRequest, "the form does not say which plan it answers; reload the page")

func actOnRun(v *visit) error {
	action := protocol.Action(v.r.PathValue("action"))
	id := v.r.PathValue("run")
	path := v.runPath() + "/" + string(action)
	switch action {
	case protocol.Approve, protocol.Reject:
		// The API takes a missing number for whichever plan there is.
		plan := v.r.PostFormValue("plan")
		if plan == "" {
			return errNoPlan
		}
		path = link(path, "plan", plan)
	case protocol.Override:
		return override(v, path)
	case protocol.Cancel:
	case protocol.Rerun:
		return rerun(v, path)
	case protocol.Revert:
		return revert(v)
	default:
		return problem(http.StatusNotFound, "there is no such page")
	}
	if _, err := post[protocol.Run](v, path, protocol.None{}); err != nil {
		return err
	}
	return v.redirect(protocol.RunPage(id))
}

func override(v *visit, path string) error {
	plan, err := strconv.Atoi(v.r.PostFormValue("plan"))
	if err != nil {
		return errNoPlan
	}
	if _, err := post[protocol.Run](v, path, protocol.NewOverride{Reason: v.r.PostFormValue("reason"), Plan: plan}); err != nil {
		return err
	}
	return v.redirect(v.runPath())
}

func revert(v *visit) error {
	check, err := get[protocol.RunDetail](v, v.runPath(), "brief", "true")
	if err != nil {
		return err
	} else if check.Unable != "" {
		// The stack's drift may no longer be what the page showed.
		return problem(http.StatusConflict, check.Unable)
	}
	run, err := post[protocol.Run](v, "/reversions", protocol.Reversion{Stack: check.Stack})
	if err != nil {
		return err
	}
	return v.redirect(protocol.RunPage(run.ID))
}

func rerun(v *visit, path string) error {
	repeat, err := post[protocol.Repeat](v, path, protocol.None{})
	if err != nil {
		return err
	} else if repeat.Run != nil {
		return v.redirect(protocol.RunPage(repeat.Run.ID))
	}
	old, err := get[protocol.RunDetail](v, v.runPath(), "brief", "true")
	if err != nil {
		return err
	}
	if old.NewStack {
		return v.redirect(link("/runs", "commit", old.Commit, "queued", old.Pull))
	}
	return v.redirect(link("/runs", "stack", old.Stack, "queued", old.Pull))
}

// bar is a phase on the timeline, with its place in hundredths of the whole.
type bar struct {
	phase       lifecycle.Phase
	took        time.Duration
	left, width float64
}

func bars(phases []protocol.Timing) (all []bar, total time.Duration) {
	var seconds float64
	for _, p := range phases {
		all = append(all, bar{p.Phase, time.Duration(p.Seconds * float64(time.Second)), seconds, p.Seconds})
		seconds += p.Seconds
	}
	scale := 99.5 / max(seconds, 0.001)
	for i := range all {
		all[i].left *= scale
		all[i].width = max(all[i].width*scale, 0.5)
	}
	return all, time.Duration(seconds * float64(time.Second))
}

// waits reports whether nothing is at work in the phase.
func (b bar) waits() bool {
	return slices.Contains([]lifecycle.Phase{lifecycle.PhaseQueued, lifecycle.PhaseStarting, lifecycle.PhaseApproval}, b.phase)
}

func percent(hundredths float64) string { return fmt.Sprintf("%.2f%%", hundredths) }

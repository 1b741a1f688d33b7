// Package pull holds every decision about a pull or merge request: which of its
// runs count, what its one status says, and what its comments ask for. Like
// lifecycle, it does no I/O.
package pull

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Context names the one status that sums up a request's previews.
const Context = lifecycle.SettingsContext + "/" + config.PreviewName

// MaxRows bounds the stacks of a request that are previewed.
const MaxRows = 400

// MaxFailures is how often a request is read, or a command tried, while its host does not
// answer. That takes about a day.
const MaxFailures = 300

// Pull is what stackrun knows about a request, or about an entry of a merge queue.
type Pull struct {
	Repository string `json:"repository"`
	// Key is the request's number, or the queue entry's branch.
	Key string `json:"key"`

	// These order its readings as those of the same names order a repository's.
	Requested   int64     `json:"requested"`
	Served      int64     `json:"served"`
	Observation int64     `json:"observation"`
	Heard       string    `json:"heard,omitempty"`
	Busy        time.Time `json:"busy,omitzero"`
	Next        time.Time `json:"next,omitzero"`
	Failures    int       `json:"failures,omitempty"`
	Error       string    `json:"error,omitempty"`

	Deliveries lifecycle.Deliveries `json:"deliveries,omitempty"`

	Reading
	// Allowed is the commit of a fork that someone with write access has let run.
	Allowed string `json:"allowed,omitempty"`
	// Rounds counts how often each stack has been asked for again; "" stands for all.
	Rounds map[string]int `json:"rounds,omitempty"`
	// Asked is the last command that changed Rounds, which makes repeating it harmless.
	Asked string `json:"asked,omitempty"`
	// Refreshed is the last of the requests for a reading that was a [Pull.Refresh].
	Refreshed int64    `json:"refreshed,omitempty"`
	Overlaps  Overlaps `json:"overlaps,omitzero"`
}

// Reading is what the host and Git said about a request.
type Reading struct {
	Open bool   `json:"open,omitempty"`
	Fork bool   `json:"fork,omitempty"`
	Head string `json:"head,omitempty"`
	// Base is the tip of the target Branch, and Merged the commit that merging put there.
	Branch string `json:"branch,omitempty"`
	Base   string `json:"base,omitempty"`
	Merged string `json:"merged,omitempty"`
	// Since numbers a reading of the repository that has no newer commits than this one.
	Since int64 `json:"since,omitempty"`
	// Widens is true if its result depends on files that no stack watches without it.
	Widens bool `json:"widens,omitempty"`

	Rows []Row `json:"rows,omitempty"`
	// More counts the stacks that it changes beyond [MaxRows].
	More int `json:"more,omitempty"`
	// Problems are the faults that merging would bring, and Notes what else to know.
	Problems   config.Problems `json:"problems,omitempty"`
	Notes      []string        `json:"notes,omitempty"`
	Downstream []string        `json:"downstream,omitempty"`
	// Settings are the changes that merging makes to stackrun.yaml, the most harmful first.
	Settings []SettingChange `json:"settings,omitempty"`
}

// Row is a stack's preview, or a review stack.
type Row struct {
	Stack  string `json:"stack"`
	Review bool   `json:"review,omitempty"`
	Round  int    `json:"round,omitempty"`
	// Dropped is true once the request no longer calls for it.
	Dropped bool               `json:"dropped,omitempty"`
	Run     string             `json:"run,omitempty"`
	State   lifecycle.RunState `json:"state,omitempty"`

	Basis Basis `json:"basis,omitzero"`
	// Outdated is true once the run's basis has changed, and Renewed if the round is one
	// that stackrun has begun by itself.
	Outdated bool `json:"outdated,omitempty"`
	Renewed  bool `json:"renewed,omitempty"`
}

// Number returns the request's number, or 0 for an entry of a merge queue.
func (p *Pull) Number() int {
	number, _ := strconv.Atoi(p.Key)
	return number
}

// Record returns the name of the record that holds a row's runs.
func (p *Pull) Record(row Row) string {
	if row.Review {
		return row.Stack
	}
	return lifecycle.RecordID{Stack: row.Stack, Repository: p.Repository, Pull: p.Key}.String()
}

// Request asks for a reading at once, even if the last one failed.
func (p *Pull) Request() { p.Requested, p.Failures = p.Requested+1, 0 }

// Behind reports whether a reading is wanted or under way.
func (p *Pull) Behind() bool { return p.Requested > p.Served || !p.Busy.IsZero() }

// Due returns when the request should be read, or zero for never.
func (p *Pull) Due(now time.Time) time.Time {
	switch {
	case !p.Busy.IsZero():
		return p.Busy
	case p.Behind() && p.Failures == 0:
		return now
	default:
		return p.Next
	}
}

// Barred reports whether the head is a fork's commit that nobody has let run.
func (p *Pull) Barred() bool { return p.Fork && p.Allowed != p.Head }

// HoldOf says why a row's record should run nothing, or returns nil if it should run.
func (p *Pull) HoldOf(row Row) *lifecycle.Hold {
	switch {
	case !row.Dropped && !p.Barred():
		return nil
	case row.Review && p.Open:
		return &lifecycle.Hold{Kind: lifecycle.Removed, Reason: fmt.Sprintf("request %d no longer changes it", p.Number())}
	case row.Review:
		return &lifecycle.Hold{Kind: lifecycle.Removed, Reason: fmt.Sprintf("request %d was closed", p.Number())}
	// These reasons follow "cancelled by" in the preview that they end.
	case p.Open:
		return &lifecycle.Hold{Kind: lifecycle.NoRef, Reason: "a newer commit"}
	default:
		return &lifecycle.Hold{Kind: lifecycle.NoRef, Reason: "the closing of its pull request"}
	}
}

// Repeatable is [lifecycle.Stack.Repeatable] for one of the request's previews.
func (p *Pull) Repeatable(preview *lifecycle.Run) error {
	switch {
	case !preview.State.Final():
		return lifecycle.Refuse("run %s cannot be repeated: it has not ended; wait for it, or run `stackrun cancel %[1]s`", preview.ID)
	case !p.Open || p.Barred() || p.Head != preview.Revision.Commit:
		return lifecycle.Refuse("run %s cannot be repeated: its pull request has been closed, or has a newer commit; "+
			"to preview an open request's head, comment /stackrun preview", preview.ID)
	default:
		return nil
	}
}

// Round returns how often a stack has been asked for again.
func (p *Pull) Round(stack string) int { return p.Rounds[""] + p.Rounds[stack] }

// Again asks for a stack, or for all if it is "", to be previewed once more.
func (p *Pull) Again(stack, command string) {
	if p.Asked != command {
		p.NextRound(stack)
	}
	p.Asked = command
	p.Request()
}

// NextRound counts another round for each of some stacks.
func (p *Pull) NextRound(stacks ...string) {
	for _, stack := range stacks {
		if p.Rounds == nil {
			p.Rounds = map[string]int{}
		}
		p.Rounds[stack]++
	}
}

// Take puts a new reading in the old one's place. No row is lost by that: one that
// is no longer called for stays as dropped, so that its runs can be ended even if
// the handler dies here.
func (p *Pull) Take(next Reading) {
	for _, old := range p.Rows {
		switch i := slices.IndexFunc(next.Rows, func(r Row) bool { return r.Stack == old.Stack && r.Review == old.Review }); {
		case i < 0:
			old.Dropped = true
			next.Rows = append(next.Rows, old)
		case old.Review || p.samePreview(old, next, next.Rows[i]):
			row := &next.Rows[i]
			row.Run, row.State, row.Outdated, row.Renewed, row.Basis.Writes = old.Run, old.State, old.Outdated, old.Renewed, old.Basis.Writes
		}
	}
	p.Reading = next
}

// Settle forgets the dropped previews, whose runs have been told to end. A closed
// request keeps them as its history.
func (p *Pull) Settle() {
	p.Rows = slices.DeleteFunc(p.Rows, func(r Row) bool { return r.Dropped && !r.Review && p.Open })
}

// Note records where one of the request's runs stands.
func (p *Pull) Note(run *lifecycle.Run) {
	for i := range p.Rows {
		row := &p.Rows[i]
		current := row.Review || (run.Revision.Commit == p.Head && run.Revision.Merge.Round == row.Round && run.Revision.Merge.Into == p.Branch)
		if p.Record(*row) == run.Stack && current && run.ID >= row.Run {
			row.Run, row.State, row.Basis.Writes = run.ID, run.State, max(row.Basis.Writes, writesSeen(run))
		}
	}
}

// HasReviews reports whether a review stack would outlive a close that went unheard.
func (p *Pull) HasReviews() bool {
	return slices.ContainsFunc(p.Rows, func(r Row) bool { return r.Review && !r.Dropped })
}

// Summary returns the request's status. It is green when no stack is touched, so
// that it can be a required check.
func (p *Pull) Summary() lifecycle.CommitStatus {
	var all, open, outdated, cancelled int
	var failed []string
	for _, row := range p.Rows {
		if row.Review || (row.Dropped && p.Open) {
			continue
		}
		all++
		switch {
		case p.IsOutOfDate(row):
			outdated++
		case !row.ended():
			open++
		case row.State == lifecycle.Failed || row.State == lifecycle.Crashed:
			failed = append(failed, row.Stack)
		case row.State != lifecycle.Succeeded:
			cancelled++
		}
	}
	summary := func(status lifecycle.Status, format string, args ...any) lifecycle.CommitStatus {
		own, settings := []string{fmt.Sprintf(format, args...)}, p.settingSentences()
		// Hosts show only the first words, and a green status is the one that gets merged.
		sentences := slices.Concat(own, settings)
		if status == lifecycle.StatusSuccess {
			sentences = slices.Concat(settings, own)
		}
		return lifecycle.CommitStatus{Commit: p.Head, Context: Context, Status: status, Description: strings.Join(sentences, ". "), Pull: p.Number()}
	}
	switch {
	case len(p.Problems) > 0:
		return summary(lifecycle.StatusFailure, "%v", p.Problems[0])
	case !p.Open && open > 0:
		return summary(lifecycle.StatusCancelled, "The pull request was closed")
	case p.Barred() && all > 0:
		return summary(lifecycle.StatusPending, "From a fork: someone with write access has to comment /stackrun preview")
	case open > 0:
		return summary(lifecycle.StatusRunning, "Previewing %s", lifecycle.Count(all, "stack"))
	case outdated > 0:
		// The same words until the new result, which spares the host a call.
		return summary(lifecycle.StatusPending, "Out of date: stackrun will preview it again, or at once if you comment /stackrun preview")
	case len(failed) > 0:
		return summary(lifecycle.StatusFailure, "%d of %s failed, first that of %s", len(failed), lifecycle.Count(all, "preview"), failed[0])
	case cancelled > 0:
		return summary(lifecycle.StatusCancelled, "%s cancelled; comment /stackrun preview", lifecycle.Counted(cancelled, "preview", "was", "were"))
	case p.More > 0:
		return summary(lifecycle.StatusSuccess, "Previewed %d stacks; %d more were left out", all, p.More)
	case all > 0:
		return summary(lifecycle.StatusSuccess, "Previewed %s", lifecycle.Count(all, "stack"))
	case len(p.Notes) > 0:
		return summary(lifecycle.StatusSuccess, "Nothing was previewed. %s", p.Notes[0])
	case len(p.Settings) > 0:
		return summary(lifecycle.StatusSuccess, "Nothing was previewed")
	default:
		return summary(lifecycle.StatusSuccess, "No stack is touched")
	}
}

// HeadKey and PlanKey name what a comment can show, and a command can answer.

// HeadKey names a commit of the request.
func HeadKey(commit string) string { return "head " + commit }

// PlanKey names the plan with which a run awaits approval.
func PlanKey(run *lifecycle.Run) string { return fmt.Sprintf("plan %s %d", run.ID, run.Approval.Plan) }

package protocol

import "github.com/stackrun/stackrun/internal/config"

// Progress is what has come of a commit so far. Its parts are not read at one
// instant, so only two equal answers in a row show that nothing more will.
type Progress struct {
	Account
	Verdicts  []Verdict `json:"verdicts" doc:"Each run with why it exists, and then each other stack with why it did not run."`
	Held      bool      `json:"held,omitempty" doc:"True while something waits for a person, a date or another stack, whatever the outcome."`
	Notes     []string  `json:"notes" doc:"Why nothing ran, or what is waited for besides runs."`
	Delivered bool      `json:"delivered,omitempty" doc:"True if the list of deliveries can be narrowed to the commit."`

	Repository Repository     `json:"repository"`
	Stacks     []Follower     `json:"stacks" doc:"The repository's stacks."`
	Statuses   []CommitStatus `json:"statuses"`
	Runs       []CommitRun    `json:"runs" doc:"The runs that the commit started or shows, and those that followed from them."`
	Pending    []string       `json:"pending" doc:"What else is going on that may start a run, or let one go on."`
}

// Follower is a stack, with how far it has followed Git.
type Follower struct {
	Name       string        `json:"name"`
	Source     config.Source `json:"source"`
	Heard      string        `json:"heard" doc:"The last commit that it heard of."`
	Reason     string        `json:"reason,omitempty" doc:"Why the commit that was asked about did or did not run it."`
	Broken     bool          `json:"broken,omitempty" doc:"True when it cannot run the commit that it heard of."`
	TagDeleted bool          `json:"tagDeleted,omitempty" doc:"True when it stays at a tag that has been deleted."`
}

// CommitRun is a run, with what it has to do with a commit.
type CommitRun struct {
	Run
	Outcome   Standing `json:"outcome" enum:"running,failed,waiting,succeeded,replaced"`
	Why       string   `json:"why" doc:"Why the commit has the run. It differs from reason for one that the commit has joined."`
	Held      bool     `json:"held,omitempty" doc:"True while it waits for a person, a date or another stack."`
	Earlier   bool     `json:"earlier,omitempty" doc:"True when it had ended before the commit, which repeats its result."`
	Upstream  string   `json:"upstream,omitempty" doc:"The run whose new outputs started it."`
	Successor string   `json:"successor,omitempty" doc:"The run that took its place, that tries again after it crashed, or that repeats it."`
	Again     string   `json:"again,omitempty" doc:"How to start it anew, in words, if it is earlier."`
}

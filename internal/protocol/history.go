package protocol

import (
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Delivery is a webhook, or a poll that found what no webhook had announced.
type Delivery struct {
	ID         string    `json:"id"`
	HostID     string    `json:"hostId,omitempty" doc:"The ID that the Git host gave it."`
	Repository string    `json:"repository,omitempty" doc:"Empty if it named none of the installation's."`
	Received   time.Time `json:"received"`
	Subject    string    `json:"subject" doc:"What it was about, as in \"push to branch main\"."`
	Result     Result    `json:"result" enum:"pending,started,idle,ignored,problem"`
	Reason     string    `json:"reason" doc:"Why it did or did not start a run."`
	Stacks     []Verdict `json:"stacks,omitempty" doc:"Up to 50, those with runs first. Its commit's progress has them all."`
	Runs       int       `json:"runs,omitempty" doc:"How many runs there are, listed or not."`
	Idle       int       `json:"idle,omitempty" doc:"How many stacks did not run, listed or not."`
	Notes      []string  `json:"notes,omitempty"`
	Account
}

// Result sums up what a delivery did. Its outcome is what has come of that.
type Result string

// The results.
const (
	ResultPending Result = "pending"
	ResultStarted Result = "started"
	ResultIdle    Result = "idle"
	ResultIgnored Result = "ignored"
	ResultProblem Result = "problem"
)

// Timing is a stretch of a run.
type Timing struct {
	Phase   lifecycle.Phase `json:"phase" enum:"queued,starting,checkout,open,install,hooks,plan,approval,apply,finish"`
	Began   time.Time       `json:"began"`
	Seconds float64         `json:"seconds" doc:"So far, if the run is still in it."`
}

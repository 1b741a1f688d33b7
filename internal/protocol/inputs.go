package protocol

import "github.com/stackrun/stackrun/internal/lifecycle"

// InputChange sets and unsets some of a stack's inputs, all or none.
type InputChange struct {
	Stack  string            `json:"stack" minLength:"1" maxLength:"300"`
	Values map[string]string `json:"values,omitempty" maxProperties:"100" doc:"The values to set, by config key."`
	Unset  []string          `json:"unset,omitempty" maxItems:"100" doc:"The keys whose values to remove."`
}

// Release is the answer to an [InputChange]. A releaser gets it, so it says nothing else of the stack.
type Release struct {
	Stack  string   `json:"stack"`
	Live   bool     `json:"live" doc:"True if no deploy is needed, because the stack is deployed with what was asked for."`
	Reason string   `json:"reason,omitempty" doc:"Why there is no deploy."`
	Deploy *Outcome `json:"deploy,omitempty"`
}

// Outcome is what a releaser may know of a deploy.
type Outcome struct {
	Run       string              `json:"run" doc:"The deploy, or the last run to supersede or retry it."`
	Operation lifecycle.Operation `json:"operation" doc:"It is preview for a stack that is never written."`
	State     lifecycle.RunState  `json:"state"`
	Commit    string              `json:"commit"`
	Gate      lifecycle.Gate      `json:"gate,omitempty" doc:"What it waits for, such as approval or window."`
	Held      bool                `json:"held" doc:"True if it waits for a person or a later date."`
	Replaced  []string            `json:"replaced,omitempty" doc:"The inputs for which that run has other values than the deploy had."`
	Path      string              `json:"path" doc:"The run's page, to be put after the installation's address."`
}

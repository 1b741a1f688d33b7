package protocol

// Waiting is something that waits for the caller.
type Waiting struct {
	Stack string `json:"stack"`
	Need  Need   `json:"need"`
}

// Plans is how far some stacks' runs have come towards an approval.
type Plans struct {
	Awaiting  []Run    `json:"awaiting" doc:"The runs whose plans await approval."`
	Unplanned []Run    `json:"unplanned" doc:"The deploys and destroys that have no plan yet."`
	Pending   []string `json:"pending,omitempty" doc:"What can still lead to a plan without a person or a later date. It is listed only on request."`
}

package protocol

import "time"

// TrailTerms are what a runner needs to look up who has caused the drift that it has found.
type TrailTerms struct {
	Since time.Time `json:"since,omitzero" doc:"When the stack was last known to have no drift, if it ever was."`
	Known []string  `json:"known,omitempty" doc:"The keys of the drifts whose calls have been announced. Their resources come last."`
	// The rest of what a run does is told from other people's calls by these.
	Roles    []string  `json:"roles,omitempty" doc:"The ARNs of stackrun's roles. One that ends in a slash stands for all under that path."`
	Deploys  []Span    `json:"deploys,omitempty" doc:"When stackrun has deployed the stack since."`
	Borrowed []AWSKeys `json:"borrowed,omitempty" doc:"Credentials that may look up events in their roles' accounts, and do nothing else."`
}

// Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// AWSKeys are the credentials of a role's session.
type AWSKeys struct {
	Role   string `json:"role"`
	ID     string `json:"id"`
	Secret string `json:"secret"`
	Token  string `json:"token"`
}

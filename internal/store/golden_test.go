package store

import (
	"testing"
	"time"

	"github.com/stackrun/stackrun/internal/capacity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/test/golden"
)

func TestEachRecordKeepsItsFormat(t *testing.T) {
	golden.Format[envelope[lifecycle.Stack]](t, "stack")
	golden.Format[envelope[lifecycle.Run]](t, "run")
	golden.Format[envelope[lifecycle.Act]](t, "act")
	golden.Format[envelope[pull.Pull]](t, "pull")
	golden.Format[envelope[Request]](t, "request")
	golden.Format[envelope[Repository]](t, "repository")
	golden.Format[envelope[Status]](t, "status")
	golden.Format[envelope[Command]](t, "command")
	golden.Format[envelope[CatalogEntry]](t, "catalog")
	golden.Format[envelope[Delivery]](t, "delivery")
	golden.Format[envelope[Outcome]](t, "outcome")
	golden.Format[envelope[Token]](t, "token")
	golden.Format[envelope[listedToken]](t, "listed-token")
	golden.Format[envelope[capacity.Pool]](t, "pool")
	golden.Format[envelope[capacity.Ticket]](t, "ticket")
	golden.Format[envelope[signal]](t, "signal")
	golden.Unreleased[envelope[freezeList]](t, "freezes")
	golden.Unreleased[envelope[Account]](t, "account")
	golden.Unreleased[envelope[Identity]](t, "identity")
	golden.Unreleased[envelope[OpenPulls]](t, "open-pulls")
	golden.Unreleased[envelope[pull.Changes]](t, "changes")
	golden.Unreleased[envelope[pull.Head]](t, "head")
	golden.Unreleased[envelope[pull.Pace]](t, "pace")
	golden.Unreleased[envelope[questionList]](t, "questions")
	golden.Unreleased[envelope[gapAnswer]](t, "gap")
	golden.Format[envelope[time.Time]](t, "quiet")
	golden.Format[envelope[string]](t, "name")
}

package web

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// historyLink returns the path of a resource's own page.
func historyLink(stack, urn string) string { return link("/resource", "stack", stack, "urn", urn) }

// finding is a search with its answer, which is nil before there is one, or with what is wrong with it.
type finding struct {
	found   *protocol.Found
	mistake string
}

func findPage(v *visit) error {
	if strings.TrimSpace(v.query("q")) == "" && v.query("duplicates") == "" {
		return v.show(findView(v, finding{}))
	}
	found, err := get[protocol.Found](v, "/found", "q", v.query("q"), "stack", v.query("stack"), "duplicates", v.query("duplicates"), "limit", v.query("limit"))
	if answer, ok := errors.AsType[*protocol.Error](err); ok && !answer.Temporary() {
		return v.render(answer.Status, findView(v, finding{mistake: answer.Detail}))
	} else if err != nil {
		return err
	}
	return v.show(findView(v, finding{found: &found}))
}

func (v *visit) mayBackfill(found *protocol.Found) bool {
	return slices.ContainsFunc(found.Lacking, func(stack string) bool { return v.person.On(config.Operator, stack) })
}

// backfillTime keeps a press of the button within a function's time. The next press goes on with the rest.
const backfillTime = 20 * time.Second

func backfill(v *visit) error {
	began := time.Now()
	done, err := protocol.BackfillAll(v.r.PostFormValue("stack"), func(request protocol.NewBackfill) (protocol.Backfill, error) {
		if time.Since(began) > backfillTime {
			return protocol.Backfill{}, nil
		}
		return post[protocol.Backfill](v, "/backfills", request)
	})
	if err != nil {
		return err
	} else if len(done.Runs) == 0 && len(done.Refused) > 0 {
		return problem(http.StatusConflict, lifecycle.Clip(strings.Join(done.Refused, "; "), 2000))
	}
	return v.redirect(link("/runs", "operation", string(lifecycle.Inventory)))
}

func resourcePage(v *visit) error {
	history, err := get[protocol.ResourceHistory](v, "/resource-history", "stack", v.query("stack"), "resource", v.query("urn"), "before", v.query("before"))
	if err != nil {
		return err
	}
	return v.show(resourceView(v, history))
}

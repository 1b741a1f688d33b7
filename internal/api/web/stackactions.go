package web

import (
	"net/http"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// actOnStack carries out a form of a stack's page. It leads to the run that it has started,
// or else back to the stack, whose page then says what will deploy.
func actOnStack(v *visit) (err error) {
	field := func(name string) string { return strings.TrimSpace(v.r.PostFormValue(name)) }
	name, emergency := field("stack"), field("emergency")
	var run protocol.Run
	switch action := field("action"); {
	case action == "pause":
		_, err = post[protocol.Stack](v, "/pauses", protocol.Pause{Stack: name, Reason: field("reason")})
	case action == "resume":
		_, err = post[protocol.Stack](v, "/resumptions", protocol.Pause{Stack: name, KeepPin: true})
	case action == "unpin":
		_, err = post[protocol.Stack](v, "/unpinnings", protocol.Pause{Stack: name})
	case action == "set":
		_, err = post[protocol.Release](v, "/inputs", protocol.InputChange{Stack: name, Values: map[string]string{field("key"): field("value")}})
	case action == "redeploy":
		run, err = redeploy(v, protocol.Redeployment{Stacks: []string{name}, Emergency: emergency})
	case action == "rollback":
		run, err = post[protocol.Run](v, "/rollbacks", protocol.Rollback{Stack: name, Run: field("run"), Emergency: emergency})
	// Without a commit it would be a deploy of the whole branch.
	case action == "hotfix" && field("commit") != "":
		run, err = post[protocol.Run](v, "/runs", protocol.NewRun{Stack: name, Operation: lifecycle.Up, Commit: field("commit"), Emergency: emergency})
	case action == string(lifecycle.Preview), action == string(lifecycle.Drift):
		run, err = post[protocol.Run](v, "/runs", protocol.NewRun{Stack: name, Operation: lifecycle.Operation(action)})
	default:
		err = problem(http.StatusBadRequest, "the form is incomplete, or asks for nothing that can be done to a stack; reload the page")
	}
	switch {
	case err != nil:
		return err
	case run.ID != "":
		return v.redirect(protocol.RunPage(run.ID))
	default:
		return v.redirect(link("/stack", "stack", name, "changed", "1"))
	}
}

func redeploy(v *visit, request protocol.Redeployment) (protocol.Run, error) {
	done, err := post[protocol.Redeployed](v, "/redeployments", request)
	switch {
	case err != nil:
		return protocol.Run{}, err
	case len(done.Runs) == 0:
		return protocol.Run{}, problem(http.StatusConflict, strings.Join(done.Refused, "; "))
	default:
		return done.Runs[0], nil
	}
}

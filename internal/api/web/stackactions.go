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
	switch action := field("action"); action {
	case "pause":
		_, err = post[protocol.Stack](v, "/pauses", protocol.Pause{Stack: name, Reason: field("reason")})
	case "resume":
		_, err = post[protocol.Stack](v, "/resumptions", protocol.Pause{Stack: name, KeepPin: true})
	case "unpin":
		_, err = post[protocol.Stack](v, "/unpinnings", protocol.Pause{Stack: name})
	case "set":
		_, err = post[protocol.Release](v, "/inputs", protocol.InputChange{Stack: name, Values: map[string]string{field("key"): field("value")}})
	case "unset":
		_, err = post[protocol.Release](v, "/inputs", protocol.InputChange{Stack: name, Unset: []string{field("key")}})
	case "redeploy":
		run, err = redeploy(v, protocol.Redeployment{Stacks: []string{name}, Emergency: emergency})
	case "rollback":
		run, err = post[protocol.Run](v, "/rollbacks", protocol.Rollback{Stack: name, Run: field("run"), Emergency: emergency})
	case "hotfix":
		run, err = hotfix(v, protocol.NewRun{Stack: name, Operation: lifecycle.Up, Commit: field("commit"), Emergency: emergency})
	case string(lifecycle.Preview), string(lifecycle.Drift):
		run, err = post[protocol.Run](v, "/runs", protocol.NewRun{Stack: name, Operation: lifecycle.Operation(action)})
	default:
		err = problem(http.StatusBadRequest, "the form asks for nothing that can be done to a stack; reload the page")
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

// inputField begins the name of a hotfix's field for an input.
const inputField = "input:"

func hotfix(v *visit, request protocol.NewRun) (protocol.Run, error) {
	request.Set = map[string]string{}
	for field := range v.r.PostForm {
		key, isInput := strings.CutPrefix(field, inputField)
		if value := strings.TrimSpace(v.r.PostFormValue(field)); isInput && value != "" {
			request.Set[key] = value
		}
	}
	// It would otherwise be a deploy of the whole branch.
	if request.Commit == "" && len(request.Set) == 0 {
		return protocol.Run{}, problem(http.StatusBadRequest, "a hotfix needs a commit or the value of an input; go back and fill one in")
	}
	return post[protocol.Run](v, "/runs", request)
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

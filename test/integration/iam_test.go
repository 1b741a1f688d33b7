//go:build integration

package integration

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

// request is one thing that a role asks of IAM.
type request struct {
	Role     string `json:"role"`
	Action   string `json:"action"`
	Resource string `json:"resource"`
	Context  object `json:"context,omitempty"`
}

const (
	allowed = "Allowed"
	denied  = "ExplicitlyDenied"
	// notGranted is a denial that a further policy could overturn.
	notGranted = "ImplicitlyDenied"
)

// policies returns the documents that the template gives a role. Those that the
// installation file attaches by name are not among them. Given a boundary, it returns that
// alone, which decides as it would over a role with AdministratorAccess.
func (tp *template) policies(role string) []any {
	name := path.Base(role)
	if strings.Contains(role, ":policy/") {
		return []any{tp.props(name)["PolicyDocument"]}
	}
	var attached, documents []any
	if tp.resources[name] != nil {
		attached = list(tp.props(name), "ManagedPolicyArns")
	}
	for _, id := range append(tp.ids("IAM::Policy"), tp.ids("IAM::ManagedPolicy")...) {
		policy := tp.props(id)
		if slices.Contains(list(policy, "Roles"), any(name)) || slices.ContainsFunc(attached, func(arn any) bool { return path.Base(text(arn)) == id }) {
			documents = append(documents, policy["PolicyDocument"])
		}
	}
	return documents
}

// simulate returns IAM's decision on each request. With administrator, each role
// also has AdministratorAccess.
func (tp *template) simulate(administrator bool, requests []request) []string {
	policies := map[string][]any{}
	for _, r := range requests {
		if policies[r.Role] == nil {
			policies[r.Role] = tp.policies(r.Role)
			require.NotEmpty(tp.t, policies[r.Role], r.Role)
			if administrator {
				policies[r.Role] = append(policies[r.Role], document(allowAll))
			}
		}
	}
	return tp.evaluate(policies, requests)
}

var allowAll = object{"Effect": "Allow", "Action": "*", "Resource": "*"}

func document(statements ...any) object {
	return object{"Version": "2012-10-17", "Statement": statements}
}

// evaluate returns IAM's decision on each request, given the documents of each role.
func (tp *template) evaluate(policies map[string][]any, requests []request) []string {
	input, err := json.Marshal(object{"account": standin.Account, "policies": policies, "requests": requests})
	require.NoError(tp.t, err)
	shell := tp.shell
	shell.Stdin = string(input)
	output := shell.Run("node", filepath.Join(harness.Root(), "tools", "iam", "simulate.js"), filepath.Join(harness.Root(), "bin", "iam-modules"))
	return harness.Decode[[]string](tp.t, output.Stdout)
}

// requireDecision checks that IAM decides each of the requests in one way.
func (tp *template) requireDecision(want string, administrator bool, requests ...request) {
	tp.t.Helper()
	require.NotEmpty(tp.t, requests)
	for i, decision := range tp.simulate(administrator, requests) {
		if decision != want {
			tp.t.Errorf("%s, want %s: %+v", decision, want, requests[i])
		}
	}
}

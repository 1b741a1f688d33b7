//go:build integration

package integration

import (
	"path"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
)

// requireOnlyTheAPILendsCloudTrail checks that no task's own role reads the account's events, as pull requests would.
func (tp *template) requireOnlyTheAPILendsCloudTrail() {
	api, r := tp.props(tp.function("api")), tp.defaultRoles()
	trail := text(api, "Environment", "Variables", protocol.EnvTrailRole)
	require.Equal(tp.t, path.Dir(r.apply), path.Dir(trail), "its path tells which roles are stackrun's")
	require.Equal(tp.t, []any{object{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": object{"AWS": api["Role"]}}},
		list(tp.props(path.Base(trail)), "AssumeRolePolicyDocument", "Statement"))
	lookUp, assume := func() []request { return calls("cloudtrail", "LookupEvents", "*", nil) }, func() []request { return calls("sts", "AssumeRole", trail, nil) }
	tp.requireDecision(allowed, false, slices.Concat(by(trail, lookUp()), by(text(api, "Role"), assume()))...)
	tp.requireDecision(notGranted, false, slices.Concat(by(r.preview, lookUp()), by(r.apply, lookUp()), by(r.boundary, lookUp()))...)
	theirs := func() []request {
		return calls("sts", "AssumeRole", "arn:aws:iam::222222222222:role/stackrun-trail", nil)
	}
	tp.requireDecision(allowed, false, by(text(api, "Role"), theirs())...)
	tp.requireDecision(denied, true, slices.Concat(by(r.preview, assume()), by(r.apply, assume()))...)
}

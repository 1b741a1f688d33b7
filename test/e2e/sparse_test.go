package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestASparseCheckoutCausesNoDeleteAndNoFailure(t *testing.T) {
	// The resource is named after what a listing finds, so finding less replaces it.
	const lists = "sparse: true, hooks: {afterInstall: 'printf \"site-$(ls ../pages 2>/dev/null)\" > found'}"
	l, repo := project(t, lists, "name: site-home, content: one")
	repo.Write("pages/home", "")
	repo.Write("elsewhere/text", "far")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	program(repo, "name: {fn::readFile: found}, content: two")
	repo.Ship()
	run := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, change.Counts{Update: 1, Same: 1}, run.Changes)
	require.Equal(t, []string{"two"}, l.Cloud.Contents("site-home"))
	require.Contains(t, l.Stackrun("logs", run.ID), "starting again on a full checkout, as the plan deletes")

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, sparse: true, hooks: {afterInstall: cp ../elsewhere/text found}"))
	program(repo, "name: site-home, content: {fn::readFile: found}")
	repo.Ship()
	require.Contains(t, l.Stackrun("logs", l.Ended(app, lifecycle.Succeeded).ID), "starting again on a full checkout, as a file is missing")
	require.Equal(t, []string{"far"}, l.Cloud.Contents("site-home"))

	repo.Write("elsewhere/more", "")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, sparse: true, hooks: {afterInstall: ls ../elsewhere > found}"))
	repo.Ship()
	require.Contains(t, lastLog(l, app), "as a folder that the program lists is not whole")
	require.Equal(t, []string{"more\ntext\n"}, l.Cloud.Contents("site-home"))
}

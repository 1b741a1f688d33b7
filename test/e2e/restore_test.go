package e2e

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestADamagedOrMissingStateIsRestored(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	bucket := l.S3() + "/state/"
	file := bucket + ".pulumi/stacks/app/dev.json.gz"
	_, whole := harness.Request(t, http.MethodGet, file, nil)
	harness.Request(t, http.MethodPut, file, []byte(whole[:len(whole)/2]))

	program(repo, "name: a, content: two", "name: b")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "is damaged, and nothing was changed; `stackrun restore app/dev`")
	require.Regexp(t, `(?s)the state is damaged.*has 1 resource.*track file0`, l.Try("stackrun", "restore", app).Stderr, "though its only run saved no restore point")
	l.Stackrun("restore", app, "--yes")
	kept := regexp.MustCompile(`kept as (\S+)\.\n`).FindStringSubmatch(l.Stackrun("logs", l.Runs()[0].ID))
	require.NotNil(t, kept)
	_, damaged := harness.Request(t, http.MethodGet, bucket+kept[1], nil)
	require.Equal(t, whole[:len(whole)/2], damaged)
	l.Stackrun("run", app, "up")
	second := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, change.Counts{Create: 1, Update: 1, Same: 1}, second.Changes)

	harness.Request(t, http.MethodDelete, file, nil)
	l.Stackrun("run", app, "up")
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "`stackrun restore app/dev`")
	l.Stackrun("restore", app, "--yes")
	require.JSONEq(t, `{"content": "two"}`, l.Stackrun("outputs", app), "the newest copy, which orphans nothing")
	require.Len(t, requireSettled(t, l, repo).Deployment.Resources, 4)

	harness.Request(t, http.MethodPut, file, []byte("{}"))
	l.Stackrun("restore", app, second.ID, "--yes")
	require.JSONEq(t, `{"content": "one"}`, l.Stackrun("outputs", app), "the state from before the run that is named")
	require.Len(t, l.Cloud.Contents("a"), 1)
}

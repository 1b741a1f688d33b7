package browser

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestAChecksPageSaysWhoChangedEachResource(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.list("dir: app, stack: prod")
	s.push("first", "app")
	s.work()
	_, err := s.Store.UpdateStack(t.Context(), "app/prod", func(state *lifecycle.State) error {
		_, err := state.Trigger(lifecycle.Drift, "")
		return err
	})
	require.NoError(t, err)

	at := time.Date(2026, 3, 1, 9, 30, 0, 0, time.UTC)
	const role = "arn:aws:sts::111111111111:assumed-role/AWSReservedSSO_AdministratorAccess_0123456789abcdef/"
	edit := change.Property{Path: "versioning", Op: change.Update, Old: []byte(`"Enabled"`), New: []byte(`"Suspended"`)}
	logs, gone, quiet, denied := step(change.Update, "logs", edit), step(change.Delete, "uploads"), step(change.Update, "quiet", edit), step(change.Update, "denied", edit)
	logs.Trail = &change.Trail{More: 2, Calls: []change.Call{
		{Who: role + "ann@example.test", At: at, Action: "s3:PutBucketVersioning", Event: "3f9a1c00-0000-4000-8000-000000000001"},
		{Who: role + "<img src=x>", At: at, Action: "s3:PutBucketTagging", Through: "cloudformation.amazonaws.com", Event: "3f9a1c00-0000-4000-8000-000000000002"},
	}}
	gone.Trail = &change.Trail{Calls: []change.Call{{Who: role + "bob", At: at, Action: "s3:DeleteBucket", Event: "3f9a1c00-0000-4000-8000-000000000003"}}}
	quiet.Trail, denied.Trail = &change.Trail{Since: at}, &change.Trail{Gap: "not looked up: AWS denied cloudtrail:LookupEvents"}
	check := s.claim("app/prod")
	check.finish(logs, gone, quiet, denied, step(change.Update, "elsewhere", edit))

	b := s.phoneOf("dev", config.Viewer, "app/*")
	b.open(check.page())
	require.Equal(t, 4, b.count(".trail"))
	require.Zero(t, b.count(".trail img"))
	shown := run(b, chromedp.Evaluate[string](`document.querySelector("#changes").innerText`))
	for _, text := range []string{
		"s3:PutBucketVersioning by " + role + "ann@example.test", "2026-03-01 09:30 UTC", "<img src=x> through cloudformation.amazonaws.com", "2 more not listed",
		"s3:DeleteBucket by", "No write call names it since 2026-03-01 09:30:00 UTC", "Not looked up: AWS denied",
	} {
		require.Contains(t, shown, text)
	}
	b.open(check.page() + "?q=bob")
	require.Equal(t, "uploads", b.text(".change summary strong"))
	b.tour(map[string]string{"run-trail": check.page()})
}

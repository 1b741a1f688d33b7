package accounts

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/test/fakecloudtrail"
)

const trailRole = "arn:aws:iam::" + fakecloudtrail.Account + ":role/stackrun/trail"

// check runs an operation on app/dev, and returns what its diff has of CloudTrail by resource.
func (in *installation) check(operation lifecycle.Operation) map[string]string {
	t := in.t
	_, err := in.Store.UpdateStack(t.Context(), "app/dev", func(s *lifecycle.State) error {
		_, err := s.Trigger(operation, "")
		return err
	})
	require.NoError(t, err)
	run := in.work()
	require.Equal(t, lifecycle.Succeeded, run.State)
	stored, err := in.artifacts.Get(t.Context(), objects.DiffKey(run.Diff))
	require.NoError(t, err)
	require.NotContains(t, string(stored), "a-parameter")
	var diff change.Diff
	require.NoError(t, json.Unmarshal(stored, &diff))
	trails := map[string]string{}
	for _, resource := range diff.Resources {
		if resource.Trail != nil {
			trails[resource.Name()] = strings.Join(resource.Trail.Lines(), "\n")
		}
	}
	return trails
}

func TestACheckNamesWhoChangedEachResourceInItsOwnAccountAndRegion(t *testing.T) {
	in := install(t)
	in.setRegions("eu-west-1", "ap-south-1")
	profile := in.Store.Limits.Profiles[config.DefaultProfile]
	profile.Task.Allow = []string{"s3"}
	in.Store.Limits.Profiles[config.DefaultProfile] = profile
	in.program("app", bucket("home"), bucket("quiet"), bucket("same"), bucket("ignored"),
		"dev: {type: pulumi:providers:aws, properties: {profile: dev}}", "away: {type: aws:Bucket, properties: {name: away}, options: {provider: '${dev}'}}",
		"prod: {type: pulumi:providers:aws, properties: {profile: {fn::secret: prod}}}", "locked: {type: aws:Bucket, properties: {name: locked}, options: {provider: '${prod}'}}")
	in.ship("dir: app, drift: {schedule: '@yearly', ignore: [ignored.versioning]}")
	call := func(bucket, action, account, region, role, session string) {
		in.aws.trail.Add(fakecloudtrail.Event{
			Account: account, Region: region, At: time.Now(), Action: "s3:" + action, Identity: fakecloudtrail.Session(account, role, session),
			Parameters: fmt.Sprintf(`{"bucketName": %q, "note": "a-parameter"}`, bucket),
		})
	}
	require.Empty(t, in.check(lifecycle.Drift))
	lookups, _ := in.aws.trail.Take()
	require.Empty(t, lookups)

	in.aws.mu.Lock()
	in.aws.versioning = map[string]string{"home": "Enabled", "quiet": "Enabled", "ignored": "Enabled", "away": "gone", "locked": "Enabled"}
	in.aws.mu.Unlock()
	call("home", "PutBucketVersioning", fakecloudtrail.Account, taskRegion, "Admin", "my-passphrase")
	call("quiet", "PutBucketTagging", fakecloudtrail.Account, taskRegion, "stackrun/apply", "task")
	call("away", "DeleteBucket", "222222222222", "eu-west-1", "Admin", "ann")
	call("away", "PutBucketTagging", "222222222222", "eu-west-1", "apply", "stackrun-1")
	call("locked", "PutBucketVersioning", "333333333333", "ap-south-1", "Admin", "bob")
	in.aws.trail.Deny(taskKey, "333333333333-preview")

	trails := in.check(lifecycle.Drift)
	require.Len(t, trails, 4)
	require.Regexp(t, `^s3:PutBucketVersioning by arn:aws:sts::111111111111:assumed-role/Admin/my-\[secret\] at [^\n]+$`, trails["home"])
	require.Regexp(t, `^s3:DeleteBucket by arn:aws:sts::222222222222:assumed-role/Admin/ann at [^\n]+$`, trails["away"])
	require.Regexp(t, `^no write call names it since `, trails["quiet"])
	require.Regexp(t, `^not looked up: AWS denied cloudtrail:LookupEvents in ap-south-1 to arn:aws:sts::333333333333:assumed-role/preview; allow`, trails["locked"])
	lookups, _ = in.aws.trail.Take()
	require.ElementsMatch(t, []string{"111111111111-trail us-east-1 ReadOnly=false", "222222222222-preview eu-west-1 ReadOnly=false"}, lookups)
	stack, err := in.Store.Stack(t.Context(), "app/dev")
	require.NoError(t, err)
	require.Len(t, stack.Drift.Explained, 2)

	prod := profile.Task.AWSProfiles["prod"]
	prod.Trail = "arn:aws:iam::333333333333:role/trail"
	profile.Task.AWSProfiles["prod"] = prod

	// A refresh has the apply roles, and takes what is gone out of the state.
	refreshed := in.check(lifecycle.Refresh)
	require.Len(t, refreshed, 4)
	require.Equal(t, trails["away"], refreshed["away"])
	require.Contains(t, refreshed["locked"], "Admin/bob")
	lookups, _ = in.aws.trail.Take()
	require.Contains(t, lookups, "333333333333-trail ap-south-1 ReadOnly=false")
}

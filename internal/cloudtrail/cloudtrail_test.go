package cloudtrail

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/protocol"
	fake "github.com/stackrun/stackrun/test/fakecloudtrail"
)

const (
	region   = "eu-west-1"
	loopback = "127.0.0.1:1"
)

var ann = fake.Session(fake.Account, "Admin", "ann")

// world hands the SDK's requests to the fake within the process, so that the clock can be synctest's.
type world struct {
	fake.AWS
	t *testing.T
}

func (w *world) Do(r *http.Request) (*http.Response, error) {
	if r.URL.Host != loopback {
		w.t.Errorf("a call was addressed to %s", r.URL.Host)
	}
	answer := httptest.NewRecorder()
	w.ServeHTTP(answer, r)
	return answer.Result(), nil
}

func inWorld(t *testing.T, test func(*testing.T, *world)) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://" + loopback, "AWS_ACCESS_KEY_ID": "task", "AWS_SECRET_ACCESS_KEY": "s",
	} {
		t.Setenv(name, value)
	}
	synctest.Test(t, func(t *testing.T) { test(t, &world{t: t}) })
}

func (w *world) look(provider Provider, terms protocol.TrailTerms, resources ...Resource) []change.Trail {
	return Look(w.t.Context(), Request{Resources: resources, Providers: map[string]Provider{"": provider}, Terms: terms, Session: "stackrun-1"}, awsconfig.WithHTTPClient(w))
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d).UTC() }

func bucket(name string) Resource {
	return Resource{Type: "aws:s3/bucket:Bucket", ID: name, Texts: map[string]string{"arn": "arn:aws:s3:::" + name}}
}

func onBucket(name, call string, at time.Time, identity string) fake.Event {
	return fake.Event{
		Region: region, At: at, Action: "s3:" + call, Identity: identity, Resources: map[string]string{name: "AWS::S3::Bucket"},
		Parameters: fmt.Sprintf(`{"bucketName": %q, "Tagging": {"TagSet": [{"Key": "password", "Value": "hunter2"}]}}`, name),
	}
}

func actions(trail change.Trail) string {
	var all []string
	for _, call := range trail.Calls {
		all = append(all, call.Action)
	}
	return strings.Join(all, " ")
}

func TestOnlyOtherPeoplesWritesSinceTheCleanCheckCount(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		with := func(e fake.Event, change func(*fake.Event)) fake.Event { change(&e); return e }
		const given = "arn:aws:iam::" + fake.Account + ":role/deploy"
		shared := fake.Session(fake.Account, "task", "someone")
		w.Add(
			onBucket("logs", "PutBucketTagging", ago(3*time.Hour), ann), onBucket("logs", "PutBucketTagging", ago(2*time.Hour), ann),
			onBucket("logs", "PutBucketPolicy", ago(time.Hour), `{"type": "AWSService", "invokedBy": "config.amazonaws.com"}`),
			onBucket("logs", "PutBucketCors", ago(4*time.Hour), shared),
			onBucket("logs", "PutBucketAcl", ago(5*time.Hour), `{"arn": "arn:aws:iam::1:user/bob", "invokedBy": "cloudformation.amazonaws.com", "sessionContext": {"sourceIdentity": "b\nob"}}`),
			onBucket("logs", "BeforeTheCheck", ago(25*time.Hour), ann), onBucket("logs-2", "OfAnother", ago(time.Hour), ann),
			onBucket("logs", "ByARoleThatStackrunMade", ago(time.Hour), fake.Session(fake.Account, "stackrun/apply", "1")),
			onBucket("logs", "ByARoleThatItWasGiven", ago(time.Hour), fake.Session(fake.Account, "deploy", "1")),
			onBucket("logs", "ByADeploy", ago(10*time.Hour), shared),
			with(onBucket("logs", "ThatFailed", ago(time.Hour), ann), func(e *fake.Event) { e.ErrorCode = "AccessDenied" }),
			with(onBucket("logs", "GetBucketAcl", ago(time.Hour), ann), func(e *fake.Event) { e.ReadOnly = true }),
			with(onBucket("logs", "", ago(time.Hour), ann), func(e *fake.Event) { e.Action = "cloudtrail:UpdateTrail" }),
			with(onBucket("logs", "Elsewhere", ago(time.Hour), ann), func(e *fake.Event) { e.Region = "us-east-1" }),
			with(onBucket("late", "DeleteBucket", ago(time.Minute), ann), func(e *fake.Event) { e.Delay = 5 * time.Minute }),
		)
		terms := protocol.TrailTerms{
			Since: ago(24 * time.Hour), Roles: []string{"arn:aws:iam::" + fake.Account + ":role/stackrun/", given},
			Deploys: []protocol.Span{{From: ago(11 * time.Hour), To: ago(9 * time.Hour)}, {From: ago(150 * time.Minute), To: ago(time.Hour)}},
		}
		trails := w.look(Provider{Region: region}, terms, bucket("logs"), bucket("late"))
		require.Equal(t, []string{
			"s3:PutBucketPolicy by config.amazonaws.com at 1999-12-31 23:00:00 UTC",
			"s3:PutBucketTagging by arn:aws:sts::111111111111:assumed-role/Admin/ann at 1999-12-31 22:00:00 UTC",
			"s3:PutBucketCors by arn:aws:sts::111111111111:assumed-role/task/someone at 1999-12-31 20:00:00 UTC",
		}, trails[0].Lines()[:3])
		require.Len(t, trails[0].Lines(), 4)
		require.Regexp(t, `^s3:PutBucketAcl by arn:aws:iam::1:user/bob \(source identity b[^\n]+ob\) through cloudformation`, trails[0].Lines()[3])
		require.Equal(t, []string{"no write call names it since 1999-12-31 00:00:00 UTC, besides stackrun's own; a call takes some minutes to appear"}, trails[1].Lines())
		stored, err := json.Marshal(trails)
		require.NoError(t, err)
		require.NotContains(t, string(stored), "hunter2")
		lookups, _ := w.Take()
		require.Equal(t, []string{"task eu-west-1 ReadOnly=false"}, lookups)

		time.Sleep(5 * time.Minute)
		require.Equal(t, "s3:DeleteBucket", actions(w.look(Provider{Region: region}, terms, bucket("late"))[0]))

		young := bucket("logs")
		young.Created = ago(90 * time.Minute)
		terms.Since = time.Time{}
		oldest := ago(retention).Truncate(time.Second)
		trails = w.look(Provider{Region: region}, terms, bucket("logs"), young)
		require.Contains(t, actions(trails[0]), "BeforeTheCheck")
		require.Equal(t, oldest, trails[0].Since)
		require.Equal(t, "s3:PutBucketPolicy", actions(trails[1]))
	})
}

func TestEachServiceNamesAResourceItsOwnWay(t *testing.T) {
	const prefix = "eu-west-1:" + fake.Account + ":"
	for _, c := range []struct {
		kind, id, outputs, region string
		// Each is a call with its parameters.
		changes, others []string
	}{
		{"aws:iam/role:Role", "app", `{"arn": "arn:aws:iam::111111111111:role/app", "name": "app"}`, "us-east-1",
			[]string{`iam:UpdateAssumeRolePolicy {"roleName": "app"}`},
			[]string{`iam:TagUser {"userName": "app"}`, `iam:TagRole {"roleName": "b", "tags": [{"key": "name", "value": "app"}]}`, `lambda:UpdateFunctionConfiguration {"roleArn": "arn:aws:iam::111111111111:role/app"}`}},
		{"aws:iam/rolePolicy:RolePolicy", "app:inline", `{"name": "inline", "role": "app"}`, "us-east-1",
			[]string{`iam:PutRolePolicy {"roleName": "app", "policyName": "inline"}`}, []string{`iam:DeleteRolePolicy {"roleName": "b", "policyName": "inline"}`}},
		{"aws:iam/rolePolicyAttachment:RolePolicyAttachment", "app-2026", `{"role": "app", "policyArn": "arn:aws:iam::aws:policy/P"}`, "us-east-1",
			[]string{`iam:DetachRolePolicy {"roleName": "app", "policyArn": "arn:aws:iam::aws:policy/P"}`}, []string{`iam:AttachRolePolicy {"roleName": "b", "policyArn": "arn:aws:iam::aws:policy/P"}`}},
		{"aws:ec2/securityGroup:SecurityGroup", "sg-0123456789abcdef0", `{"name": "web", "region": "ap-south-1"}`, "ap-south-1",
			[]string{`ec2:AuthorizeSecurityGroupIngress {"groupId": "sg-0123456789abcdef0"}`, `ec2:CreateTags {"resourcesSet": {"items": [{"resourceId": "sg-0123456789abcdef0"}]}}`},
			[]string{`ec2:RunInstances {"groupSet": {"items": [{"groupId": "sg-0123456789abcdef0"}]}}`, `ec2:RevokeSecurityGroupIngress {"groupId": "sg-0ther", "ipPermissions": {"items": [{"groups": {"items": [{"groupId": "sg-0123456789abcdef0"}]}}]}}`}},
		{"aws:ecs/service:Service", "arn:aws:ecs:" + prefix + "service/main/web", `{"name": "web", "cluster": "arn:aws:ecs:` + prefix + `cluster/main"}`, region,
			[]string{`ecs:UpdateService {"cluster": "main", "service": "web"}`}, []string{`ecs:DeleteService {"cluster": "test", "service": "web"}`, `ecs:UpdateCluster {"cluster": "web"}`}},
		{"aws:lambda/function:Function", "api", `{"arn": "arn:aws:lambda:` + prefix + `function:api", "name": "api"}`, region,
			[]string{`lambda:UpdateFunctionConfiguration20150331v2 {"functionName": "api"}`, `lambda:TagResource20170331v2 {"resource": "arn:aws:lambda:` + prefix + `function:api"}`},
			[]string{`lambda:UpdateFunctionCode20150331v2 {"functionName": "b", "environment": {"variables": {"functionName": "api"}}}`}},
		{"aws:cloudwatch/logGroup:LogGroup", "/app", `{"arn": "arn:aws:logs:` + prefix + `log-group:/app:*"}`, region,
			[]string{`logs:PutRetentionPolicy {"logGroupName": "/app"}`}, []string{`logs:CreateLogStream {"logGroupName": "/app"}`}},
		{"aws:cloudwatch/metricAlarm:MetricAlarm", "slow", `{"arn": "arn:aws:cloudwatch:` + prefix + `alarm:slow"}`, region,
			[]string{`monitoring:DeleteAlarms {"alarmNames": ["other", "slow"]}`}, []string{`monitoring:PutDashboard {"dashboardName": "slow"}`}},
		{"aws:route53/record:Record", "Z1_www_A", `{"fqdn": "www.shop.test", "zoneId": "Z1"}`, "us-east-1",
			[]string{`route53:ChangeResourceRecordSets {"hostedZoneId": "Z1", "changeBatch": {"changes": [{"resourceRecordSet": {"name": "www.shop.test."}}]}}`}, nil},
		{"aws:globalaccelerator/accelerator:Accelerator", "arn:aws:globalaccelerator::111111111111:accelerator/1", `{}`, "us-west-2",
			[]string{`globalaccelerator:UpdateAccelerator {"acceleratorArn": "arn:aws:globalaccelerator::111111111111:accelerator/1"}`}, nil},
		{"aws:ec2/securityGroupRule:SecurityGroupRule", "sgrule-1234567890", `{"securityGroupId": "sg-1"}`, region,
			[]string{`ec2:RevokeSecurityGroupIngress {"groupId": "sg-1"}`}, []string{`ec2:AuthorizeSecurityGroupIngress {"groupId": "sg-2"}`, `ec2:CreateTags {"resourceId": "sg-1"}`}},
		{"aws:ec2/route:Route", "r-rtb-11080289494", `{"routeTableId": "rtb-1", "destinationCidrBlock": "0.0.0.0/0", "destinationIpv6CidrBlock": ""}`, region,
			[]string{`ec2:DeleteRoute {"routeTableId": "rtb-1", "destinationCidrBlock": "0.0.0.0/0"}`}, []string{`ec2:ReplaceRoute {"routeTableId": "rtb-1", "destinationCidrBlock": "10.0.0.0/8"}`}},
		{"aws:lambda/permission:Permission", "s3", `{"function": "api", "statementId": "s3"}`, region,
			[]string{`lambda:RemovePermission20150331v2 {"functionName": "arn:aws:lambda:` + prefix + `function:api", "statementId": "s3"}`}, []string{`lambda:AddPermission20150331v2 {"functionName": "b", "statementId": "s3"}`}},
		{"aws:rds/clusterInstance:ClusterInstance", "db", `{"arn": "arn:aws:rds:` + prefix + `db:db"}`, region,
			[]string{`rds:ModifyDBInstance {"dBInstanceIdentifier": "db"}`}, []string{`rds:ModifyDBCluster {"dBClusterIdentifier": "db"}`}},
		{"aws:ssm/parameter:Parameter", "/app/url", `{"name": "/app/url"}`, region, []string{`ssm:AddTagsToResource {"resourceId": "/app/url"}`}, nil},
		{"aws:appautoscaling/target:Target", "service/main/web", `{"resourceId": "service/main/web"}`, region,
			[]string{`autoscaling:RegisterScalableTarget {"resourceId": "service/main/web"}`}, []string{`autoscaling:DeregisterScalableTarget {"resourceId": "service/test/web"}`}},
		{"aws:apigateway/stage:Stage", "ags-a-prod", `{"restApi": "a", "stageName": "prod"}`, region,
			[]string{`apigateway:UpdateStage {"restApiId": "a", "stageName": "prod"}`}, []string{`apigateway:DeleteStage {"restApiId": "b", "stageName": "prod"}`}},
		{"aws:cloudwatch/logMetricFilter:LogMetricFilter", "errors", `{"logGroupName": "/a/app"}`, region,
			[]string{`logs:DeleteMetricFilter {"logGroupName": "/a/app", "filterName": "errors"}`}, []string{`logs:PutMetricFilter {"logGroupName": "/b/app", "filterName": "errors"}`}},
		{"aws:glue/catalogTable:CatalogTable", "1:shop:orders", `{"databaseName": "shop", "name": "orders"}`, region,
			[]string{`glue:DeleteTable {"databaseName": "shop", "name": "orders"}`}, []string{`glue:UpdateTable {"databaseName": "test", "tableInput": {"name": "orders"}}`}},
		{"aws:cloudwatch/eventRule:EventRule", "nightly", `{"name": "nightly", "eventBusName": "default"}`, region,
			[]string{`events:DisableRule {"name": "nightly"}`}, []string{`events:DeleteRule {"name": "nightly", "eventBusName": "shop"}`}},
		{"aws:cloudwatch/eventTarget:EventTarget", "nightly-t", `{"arn": "arn:aws:lambda:` + prefix + `function:api", "rule": "nightly", "targetId": "t"}`, region,
			[]string{`events:RemoveTargets {"rule": "nightly", "ids": ["t"]}`}, []string{`lambda:TagResource20170331v2 {"resource": "arn:aws:lambda:` + prefix + `function:api"}`}},
		{"aws-native:sqs:Queue", "https://queues.test/1/jobs", `{"arn": "arn:aws:sqs:` + prefix + `jobs", "queueName": "jobs"}`, region,
			[]string{`sqs:SetQueueAttributes {"queueUrl": "https://queues.test/1/jobs"}`}, []string{`sns:SetTopicAttributes {"name": "jobs"}`}},
		{"aws-native:rds:DbInstance", "db", `{"dbInstanceArn": "arn:aws:rds:us-east-2:111111111111:db:db"}`, "us-east-2",
			[]string{`rds:ModifyDBInstance {"dBInstanceIdentifier": "db"}`}, []string{`rds:ModifyDBCluster {"dBClusterIdentifier": "db"}`, `rds:CreateDBSnapshot {"dBInstanceIdentifier": "db"}`}},
	} {
		t.Run(c.kind, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				resource := Resource{Type: c.kind, ID: c.id}
				require.NoError(t, json.Unmarshal([]byte(c.outputs), &resource.Texts))
				if strings.HasSuffix(c.kind, ":EventTarget") {
					resource.Inputs = []string{"arn"}
				}
				var want []string
				for i, call := range append(c.changes, c.others...) {
					action, parameters, _ := strings.Cut(call, " ")
					w.Add(fake.Event{Region: c.region, At: ago(time.Hour), Action: action, Identity: ann, Parameters: parameters})
					if i < len(c.changes) {
						want = append(want, action)
					}
				}
				require.Equal(t, strings.Join(want, " "), actions(w.look(Provider{Region: region}, protocol.TrailTerms{}, resource)[0]))
			})
		})
	}
}

func TestALookupSaysWhenCallsMayNotNameTheResourceItself(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.Add(fake.Event{Region: region, At: ago(time.Hour), Action: "ec2:RevokeSecurityGroupIngress", Identity: ann, Parameters: `{"groupId": "sg-1"}`})
		trails := w.look(Provider{Region: region}, protocol.TrailTerms{},
			Resource{Type: "aws:ec2/securityGroupRule:SecurityGroupRule", ID: "sgrule-1", Texts: map[string]string{"securityGroupId": "sg-1"}},
			Resource{Type: "aws:ec2/volumeAttachment:VolumeAttachment", ID: "vai-1", Texts: map[string]string{"id": "vai-1", "volumeId": "vol-1"}},
			Resource{Type: "aws:s3/bucketPolicy:BucketPolicy", ID: "logs", Texts: map[string]string{"bucket": "logs"}})
		require.Contains(t, trails[0].Gap, "any rule of its security group")
		require.Contains(t, trails[1].Gap, "does not know how calls name a resource of this type")
		require.Empty(t, trails[2].Gap)
	})
}

func TestALookupHasItsProvidersAccountAndAddresses(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		file := filepath.Join(t.TempDir(), "config")
		require.NoError(t, os.WriteFile(file, []byte("[profile shop]\nrole_arn = arn:aws:iam::222222222222:role/preview\ncredential_source = Environment\nregion = ap-south-1\n"), 0o600))
		borrowed := protocol.TrailTerms{Borrowed: []protocol.AWSKeys{{Role: "arn:aws:iam::" + fake.Account + ":role/stackrun/trail", ID: fake.Account + "-trail", Secret: "s"}}}
		asks := func(settings string, resource Resource) string {
			time.Sleep(time.Second)
			var provider Provider
			require.NoError(t, json.Unmarshal([]byte(settings), &provider))
			trail := w.look(provider, borrowed, resource)[0]
			lookups, _ := w.Take()
			return strings.TrimSuffix(strings.Join(lookups, ""), " ReadOnly=false") + trail.Gap
		}
		shop := fmt.Sprintf(`"profile": "shop", "sharedConfigFiles": [%q]`, file)
		for settings, want := range map[string]string{
			`{"region": "eu-west-1"}`: "111111111111-trail eu-west-1",
			`{` + shop + `}`:          "222222222222-preview ap-south-1",
			`{"region": "eu-west-1", "assumeRole": {"roleArn": "arn:aws:iam::333333333333:role/a"}}`:                                                     "333333333333-a eu-west-1",
			`{"region": "eu-west-1", "assumeRoles": [{"roleArn": "arn:aws:iam::333333333333:role/a"}, {"roleArn": "arn:aws:iam::444444444444:role/b"}]}`: "444444444444-b eu-west-1",
			`{"region": "eu-west-1", "accessKey": "555555555555-c", "secretKey": "s"}`:                                                                   "555555555555-c eu-west-1",
		} {
			require.Equal(t, want, asks(settings, bucket("a")), settings)
		}
		require.Equal(t, "not looked up: it belongs to account 999999999999, and its provider works in 111111111111",
			asks(`{"region": "eu-west-1"}`, Resource{Type: "aws:sns/topic:Topic", ID: "arn:aws:sns:eu-west-1:999999999999:a"}))
		require.Regexp(t, "^not looked up: its provider's AWS settings cannot be read: .*nowhere", asks(`{"profile": "nowhere"}`, bucket("a")))
		w.Deny("222222222222-preview")
		require.Contains(t, asks(`{`+shop+`}`, bucket("a")),
			"not looked up: AWS denied cloudtrail:LookupEvents in ap-south-1 to arn:aws:sts::222222222222:assumed-role/preview; allow that action")
		w.Deny()

		// A stack that deploys to an imitation of AWS does not call the real one.
		require.NoError(t, os.Unsetenv("AWS_ENDPOINT_URL"))
		const own = `"http://` + loopback + `"`
		require.Equal(t, "222222222222-preview ap-south-1", asks(`{`+shop+`, "endpoints": [{"sts": `+own+`}, {"cloudtrail": `+own+`}]}`, bucket("a")))
		require.Equal(t, "222222222222-preview ap-south-1", asks(`{`+shop+`, "endpoints": {"sts": `+own+`, "cloudtrail": `+own+`}}`, bucket("a")))
		require.Contains(t, asks(`{"region": "eu-west-1", "endpoints": [{"s3": `+own+`, "sts": `+own+`}]}`, bucket("a")), "set AWS_ENDPOINT_URL_CLOUDTRAIL")
		t.Setenv("AWS_ENDPOINT_URL_S3", "http://"+loopback)
		require.Contains(t, asks(`{"region": "eu-west-1"}`, bucket("a")), "set AWS_ENDPOINT_URL_CLOUDTRAIL")
	})
}

// manyBuckets returns buckets that someone has changed a day ago, after which the account has had more calls.
func (w *world) manyBuckets(count, calls int) (buckets []Resource) {
	for i := range count {
		buckets = append(buckets, bucket(fmt.Sprint("b", i)))
		w.Add(onBucket(buckets[i].ID, "PutBucketTagging", ago(24*time.Hour), ann))
	}
	for i := range calls {
		w.Add(fake.Event{Region: region, At: ago(time.Duration(i) * time.Second), Action: "logs:CreateLogStream", Identity: ann})
	}
	return buckets
}

func TestFiveHundredResourcesKeepToTheLimitsAndSayWhichWereLeftOut(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		buckets := w.manyBuckets(500, 0)
		for _, trail := range w.look(Provider{Region: region}, protocol.TrailTerms{}, buckets...) {
			require.Equal(t, []string{"s3:PutBucketTagging", ""}, []string{actions(trail), trail.Gap})
		}
		lookups, throttled := w.Take()
		require.Equal(t, []int{10, 0}, []int{len(lookups), throttled})

		time.Sleep(time.Second)
		w.manyBuckets(0, 2000)
		began := time.Now()
		trails := w.look(Provider{Region: region}, protocol.TrailTerms{}, buckets...)
		require.Equal(t, TimeLimit, time.Since(began))
		_, throttled = w.Take()
		require.Zero(t, throttled)
		require.Equal(t, "s3:PutBucketTagging", actions(trails[40]))
		require.Regexp(t, "^before 1999-12-31 23:4. UTC looked up only by name", trails[40].Gap)
		require.Regexp(t, "^not looked up in full before 1999-12-31 23:4. UTC: the time ran out$", trails[499].Remark())

		// One that CloudTrail files under no name is found with the time that is left.
		time.Sleep(time.Second)
		unfiled := onBucket("unfiled", "PutBucketAcl", ago(2*time.Hour), ann)
		unfiled.Resources = nil
		w.Add(unfiled)
		require.Equal(t, "s3:PutBucketAcl", actions(w.look(Provider{Region: region}, protocol.TrailTerms{}, bucket("unfiled"))[0]))
	})
}

func TestChecksThatRunAtOnceOutlastThrottling(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		t.Setenv(stsVariable, "http://"+loopback)
		buckets := w.manyBuckets(20, 0)
		trails := make([]change.Trail, len(buckets))
		var checks sync.WaitGroup
		for i := range buckets {
			checks.Go(func() { trails[i] = w.look(Provider{Region: region}, protocol.TrailTerms{}, buckets[i])[0] })
		}
		checks.Wait()
		for _, trail := range trails {
			require.Equal(t, "s3:PutBucketTagging", actions(trail), trail.Gap)
		}
		_, throttled := w.Take()
		require.Positive(t, throttled)
	})
}

func TestOnlyTheNewestCallsAreKept(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i := range 7 {
			w.Add(onBucket("a", fmt.Sprint("Put", i), ago(time.Duration(i+1)*time.Hour), ann))
		}
		trail := w.look(Provider{Region: region}, protocol.TrailTerms{}, bucket("a"))[0]
		require.Equal(t, "s3:Put0 s3:Put1 s3:Put2 s3:Put3 s3:Put4", actions(trail))
		require.Equal(t, "2 more not listed", trail.Remark())
	})
}

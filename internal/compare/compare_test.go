package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
)

func side(stack string) *Side {
	return &Side{Project: "web", Stack: stack, Environment: stack, Inventory: &inventory.Inventory{}, Details: &inventory.Details{Inputs: map[string]json.RawMessage{}}}
}

// add gives the side a resource that depends on those at some places.
func (s *Side) add(kind, name, id, inputs string, needs ...int) *inventory.Resource {
	urn := fmt.Sprintf("urn:pulumi:%s::%s::%s::%s", s.Stack, s.Project, kind, name)
	node := change.Node{URN: urn, Type: kind[strings.LastIndex(kind, "$")+1:], ID: id, Needs: needs}
	s.Inventory.Resources, s.Details.Inputs[urn] = append(s.Inventory.Resources, inventory.Resource{Node: node}), json.RawMessage(cmp.Or(inputs, "{}"))
	return &s.Inventory.Resources[len(s.Inventory.Resources)-1]
}

func lines(found []Difference) (lines []string) {
	for _, d := range found {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s", d.Kind, d.Path, d.First, d.Second)), " "))
	}
	return lines
}

// realLines returns a line for each resource with real differences, and for each of those.
func realLines(first, second *Side) (all []string) {
	_, listed := Resources(*first, *second, false)
	for _, r := range listed {
		all = append(append(all, fmt.Sprint(r.Kind, " ", r.Name())), lines(r.Properties)...)
	}
	return all
}

func TestOnlyWhatTheStacksNamesExplainInFullIsExpected(t *testing.T) {
	for want, pairs := range map[Kind][][2]string{
		same: {{"prod", "prod"}, {"web-staging", "web-staging"}},
		Expected: {
			{"staging", "prod"}, {"web-staging-db.staging.internal", "web-prod-db.prod.internal"}, {"STAGING_URL", "PROD_URL"},
			{"webStagingDb", "webProdDb"}, {"staging2", "prod2"}, {"staging reads staging-logs", "prod reads staging-logs"},
		},
		Different: {
			{"prod", "staging"}, {"staging-small", "prod-large"}, {"staging", "production"}, {"restaging", "reprod"}, {"staging", "prod "},
			{"staging", ""}, {"api-1a2b3c4", "api-9f8e7d6"}, {"plain", "[secret]"}, {"db://[secret]@small", "db://[secret]@large"},
			{`{"a": 1}`, `{"a":1}`},
		},
		Secret: {{"[secret]", "[secret]"}, {"db://[secret]@staging", "db://[secret]@prod"}, {"[secret]", "Bearer [secret]"}, {"a [secret]", "a [secret]"}},
	} {
		for _, pair := range pairs {
			d := differ{swaps: stackSwaps(*side("staging"), *side("prod"))}
			require.Equal(t, want, worst(d.values("key", quote(pair[0]), quote(pair[1]))), pair)
		}
	}
	require.True(t, stackSwaps(*side("prod"), *side("prod-eu")).explain("prod-db", "prod-eu-db"))
	require.True(t, stackSwaps(*side("prod-eu"), *side("prod")).explain("PROD_EU_DB", "PROD_DB"))
	require.False(t, stackSwaps(*side("1"), *side("2")).explain("replicas=1", "replicas=2"), "such a name says nothing")
	require.False(t, stackSwaps(*side("a"), *side("b")).explain("eu-west-1a", "eu-west-1b"))
}

func TestAValueIsComparedDownToWhatDiffers(t *testing.T) {
	policy := func(action string) string {
		return string(quote(`{"Statement": [{"Action": ["s3:GetObject"` + action + `], "Effect": "Allow"}]}`))
	}
	first := `{"ports": [80, 443, 8080], "order": [1, 2], "tags": {"a.b": "x", "team": "web"}, "size": 3, "empty": {}, "policy": ` + policy("") + `}`
	second := `{"ports": [22, 80, 443, 8080], "order": [2, 1], "tags": {"team": "web"}, "size": "3", "policy": ` + policy(`, "s3:*"`) + `}`
	require.Equal(t, []string{
		`only_first empty {}`, `different order[0] 1 2`, `different order[1] 2 1`, `only_second policy.Statement[0].Action[1] "s3:*"`,
		`only_second ports[0] 22`, `different size 3 "3"`, `only_first tags["a.b"] "x"`,
	}, lines(differ{}.values("", json.RawMessage(first), json.RawMessage(second))))
}

func TestConfigAndProvidersAreMatchedAcrossProjects(t *testing.T) {
	first, second := side("staging"), side("prod")
	require.Nil(t, Config(*first, *second), "what is not known is not the same")
	second.Project = "web2"
	require.NoError(t, json.Unmarshal([]byte(`{"web:host":"staging.example.com","web:password":"[secret]","web:db":{"size":1,"key":"[secret]"},"aws:region":"eu-west-1","web:debug":true}`), &first.Details.Config))
	require.NoError(t, json.Unmarshal([]byte(`{"web2:host":"prod.example.com","web2:password":"[secret]","web2:db":{"size":9,"key":"[secret]"},"aws:region":"eu-west-1"}`), &second.Details.Config))
	config := Config(*first, *second)
	require.Equal(t, []string{
		`different db.size 1 9`, `only_first debug true`, `secret db.key "[secret]" "[secret]"`, `secret password "[secret]" "[secret]"`,
		`expected host "staging.example.com" "prod.example.com"`,
	}, lines(config.Differences))
	require.Equal(t, "1 different, 1 only in a, 1 with secrets, 1 different only in names and IDs, 1 the same", config.Tally.Describe("a", "b"))

	first.Details.Providers = []inventory.Provider{{Package: "aws", Version: "7.1.0"}, {Package: "aws", Version: "6.0.0"}, {Package: "k8s", Name: "staging-cluster", Version: "4.0.0"}}
	second.Details.Providers = []inventory.Provider{{Package: "aws", Version: "6.0.0"}, {Package: "k8s", Name: "prod-cluster", Version: "4.0.0"}, {Package: "tls"}}
	require.Equal(t, []string{`different aws "6.0.0, 7.1.0" "6.0.0"`, `only_second tls "no version"`}, lines(Providers(*first, *second).Differences))
}

// service returns a stack as one program makes it in any environment.
func service(stack, random, account string) *Side {
	s := side(stack)
	s.add("aws:ec2/vpc:Vpc", "main", "vpc-"+random, `{"tags": {"env": "`+stack+`"}}`)
	s.add("aws:ec2/subnet:Subnet", "a", "subnet-a"+random, `{"vpcId": "vpc-`+random+`"}`, 0)
	s.add("aws:ec2/subnet:Subnet", "b", "subnet-b"+random, `{"vpcId": "vpc-`+random+`"}`, 0)
	role := "web-" + stack + "-role-" + random
	s.add("aws:iam/role:Role", "web-"+stack+"-role", role, `{"name": "`+role+`", "trusts": "arn:aws:iam::`+account+`:root"}`).ARN = "arn:aws:iam::" + account + ":role/" + role
	s.add("aws:lambda/function:Function", "api", "api-0"+random[1:],
		`{"name": "api-0`+random[1:]+`", "role": "arn:aws:iam::`+account+`:role/`+role+`", "subnets": ["subnet-a`+random+`"], "image": "api-1111111"}`, 1, 2, 3)
	s.add("aws:rds/instance:Instance", "db", "db-"+random, `{"password": "[secret]"}`)
	s.add("web:index:Site", "site", "", "")
	return s
}

func TestOneProgramInTwoEnvironmentsHasNoRealDifference(t *testing.T) {
	first, second := service("staging", "1a2b3c4", "111111111111"), service("prod", "9f8e7d6", "222222222222")
	tally, listed := Resources(*first, *second, false)
	require.Empty(t, listed)
	require.Equal(t, Tally{Expected: 5, Secret: 1, Same: 1}, tally)
	_, listed = Resources(*first, *second, true)
	require.Len(t, listed, 6, "none is dropped")

	first.Details = nil
	tally, _ = Resources(*first, *second, true)
	require.Equal(t, Tally{Unknown: 7}, tally, "nothing passes for the same unseen")
}

func TestNoRealDifferenceHidesBehindANameOrAnID(t *testing.T) {
	first, second := service("staging", "1a2b3c4", "111111111111"), service("prod", "9f8e7d6", "222222222222")
	api := second.Inventory.Resources[4].URN
	second.Details.Inputs[api] = json.RawMessage(strings.NewReplacer("subnet-a", "subnet-b", "api-1111111", "api-2222222").Replace(string(second.Details.Inputs[api])))
	second.Inventory.Resources[5].Protected = true
	for s, name := range map[*Side]string{first: "old-logs", second: "new-logs"} {
		s.add("aws:s3/bucket:Bucket", "logs", name, `{"bucket": "`+name+`"}`)
		s.add("aws:s3/bucketPolicy:BucketPolicy", "logs", name, `{"bucket": "`+name+`"}`, 7, -1, 99)
		s.add("aws:ec2/ami:Ami", "base", "ami-"+name, "").Read = true
	}
	first.add("aws:sqs/queue:Queue", "staging-jobs", "", "")
	second.add("web:index:Site$aws:sqs/queue:Queue", "prod-jobs", "", "").Parent = new(6)
	first.add("aws:sqs/queue:Queue", "debug", "", "")
	second.add("aws:sns/topic:Topic", "debug", "", "")
	require.Equal(t, []string{
		"only_first debug", "only_second debug",
		"different base", `different (id) "ami-old-logs" "ami-new-logs"`,
		"different api", `different image "api-1111111" "api-2222222"`, `different subnets[0] "subnet-a1a2b3c4" "subnet-b9f8e7d6"`,
		"different db", "different (protect) false true",
		"different logs", `different bucket "old-logs" "new-logs"`,
		"different staging-jobs / prod-jobs", `different (parent) "the stack" "web:index:Site site"`,
	}, realLines(first, second))
}

func TestANameThatBothStacksHaveIsMatchedAsItIs(t *testing.T) {
	first, second := side("test"), side("prod")
	for _, s := range []*Side{first, second} {
		for _, name := range []string{"zone-test", "zone-prod", "test-runner", "[secret]", "[secret]"} {
			s.add("a:b:C", name, "", fmt.Sprintf(`{"is": %q}`, name))
		}
	}
	tally, _ := Resources(*first, *second, true)
	require.Equal(t, Tally{Same: 3, Unknown: 2}, tally)
}

func TestKeysAndAutoNamesWithAnEndingAreMatchedAcrossStacks(t *testing.T) {
	first, second := side("staging"), side("prod")
	for s, random := range map[*Side]string{first: "1a2b3c4", second: "9f8e7d6"} {
		s.add("aws:ec2/subnet:Subnet", "a", "", `{"tags": {"kubernetes.io/cluster/`+s.Stack+`": "shared"}}`)
		s.add("aws:ec2/subnet:Subnet", "b", "", `{"tags": {"cluster/`+s.Stack+`": "`+random+`"}}`)
		s.add("aws:sqs/queue:Queue", "jobs", "https://sqs/jobs-"+random+".fifo", `{"name": "jobs-`+random+`.fifo"}`)
		s.Details.Config = map[string]json.RawMessage{"web:" + s.Stack + "Zone": quote("a")}
	}
	require.Equal(t, []string{"different b", `different tags["cluster/staging"] "1a2b3c4" "9f8e7d6"`}, realLines(first, second))
	require.Equal(t, []string{`expected stagingZone (key) "stagingZone" "prodZone"`}, lines(Config(*first, *second).Differences))

	both := `{"staging": 1, "prod": 2}`
	d := differ{swaps: stackSwaps(*first, *second)}
	require.Equal(t, []string{"only_first staging 1"}, lines(d.values("", json.RawMessage(both), json.RawMessage(`{"prod": 2}`))), "a key that both have is its own match")
}

func TestALongTextIsShownWhereItDiffers(t *testing.T) {
	found := func(first, second string) []string {
		return lines(differ{swaps: stackSwaps(*side("staging"), *side("prod"))}.values("data", quote(first), quote(second)))
	}
	var steps strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&steps, "run step %d\n", i)
	}
	script := steps.String()
	require.Equal(t, []string{
		`only_second data (line 1002) "set -x"`, `different data (line 1501) "run step 1499" "skip it"`, `only_first data (line 2002) "reboot"`,
	}, found("join staging\n"+script+"reboot", "join prod\n"+strings.NewReplacer("run step 1000\n", "set -x\nrun step 1000\n", "run step 1499", "skip it").Replace(strings.TrimSpace(script))))

	filler, near := strings.Repeat("é", 15_000), strings.Repeat("é", 20)
	require.Equal(t, []string{fmt.Sprintf(`different data "...%sone%[1]s..." "...%[1]stwo%[1]s..."`, near)},
		found("staging "+filler+"one"+filler, "prod "+filler+"two"+filler))
	require.Contains(t, found(filler+" staging", filler+" prod")[0], `é staging" "...`)

	policy := func(action string) string {
		return `{"Statement": [` + strings.Repeat(`{"Action": "s3:GetObject", "Resource": "staging"},`, 1000) + `{"Action": "` + action + `"}]}`
	}
	require.Equal(t, []string{`different data.Statement[1000].Action "s3:List" "s3:*"`}, found(policy("s3:List"), policy("s3:*")))
	require.Len(t, found(script, script+"\n"), 1)
}

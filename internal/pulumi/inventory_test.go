package pulumi

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/standin"
)

// inventoryOf takes that of a state with some resources, in which SECRET(JSON) is encrypted.
func inventoryOf(t *testing.T, known *redact.Redactor, resources ...string) (map[string]inventory.Resource, inventory.Details) {
	key, err := standin.DataKey(make([]byte, 32))
	require.NoError(t, err)
	text := regexp.MustCompile(`SECRET\((.*?)\)`).ReplaceAllStringFunc(strings.Join(resources, ","), func(call string) string {
		return `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "` + key.Encrypt(call[7:len(call)-1]) + `"}`
	})
	state, err := ParseState([]byte(`{"deployment": {"resources": [` + text + `]}}`))
	require.NoError(t, err)
	secrets, err := (&Workspace{}).OpenSecrets(t.Context(), state, key)
	require.NoError(t, err)
	inv, details := state.Inventory(known, redact.New(), secrets)
	byName := map[string]inventory.Resource{}
	for _, r := range inv.Resources {
		byName[r.Name()] = r
	}
	return byName, details
}

func stored(kind, name, rest string) string {
	return `{"urn": "urn:pulumi:prod::web::` + kind + `::` + name + `", "type": "` + kind + `", "custom": true, ` + rest + `}`
}

func TestNoSecretReachesAnInventory(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("user:from-a-variable"))
	resources, details := inventoryOf(t, redact.New("from-a-variable", "918273645"),
		stored("random:index/randomPassword:RandomPassword", "password", `"id": "none", "outputs": {"result": SECRET("generated-in-the-run")}`),
		stored("aws:sqs/queue:Queue", "queue", `"id": "https://sqs/1/hidden-name", "inputs": {"name": SECRET("hidden-name"), "tags": {"owner": SECRET("zq"), "env": "prod"}},
			"outputs": {"name": SECRET("hidden-name"), "arn": "arn:aws:sqs:eu-west-1:1:hidden-name", "tags": {"owner": "zq", "copy": "zq"}, "tagsAll": SECRET({"env": "production"})}`),
		stored("aws:iam/user:User", "user-from-a-variable", `"id": "xyz", "inputs": {"name": SECRET("xyz"), "pin": 918273645, "header": "Basic `+basic+`", "from-a-variable": 1},
			"outputs": {"arn": "arn:aws:iam::1:user/xyz", "tags": {"from-a-variable": "a", "stage": "production", "b": "x generated-in-the-run"}}`),
		stored("aws:s3/bucketObject:BucketObject", "file-generated-in-the-run", `"id": "inside-an-object", "inputs": {"settings": SECRET({"a": ["inside-an-object"]}),
			"source": {"4dabf18193072939515e22adb298388d": "c44067f5952c0a294b673a41bacd8c17", "text": "key=from-a-variable", "hash": "guessable"}}`),
		stored("aws:autoscaling/group:Group", "group", `"id": "g", "inputs": {"tags": [{"key": "token", "value": SECRET("in-a-list")}, {"key": "team", "value": "web"}]},
			"outputs": {"name": "group-in-a-list", "password": "an output that nobody marked"}`),
		stored("pulumi:providers:kubernetes", "cluster", `"id": "p", "inputs": {"kubeconfig": "token: unmarked", "version": "4.1.0"}`),
		stored("kubernetes:core/v1:Secret", "applied", `"id": "default/a", "inputs": {"metadata": {"annotations": {"copy": "{\"kind\":\"Secret\",\"metadata\":{},\"data\":\"by-kubectl\"}"}}}`),
	)
	all, err := json.Marshal([]any{resources, details})
	require.NoError(t, err)
	for secret := range strings.FieldsSeq("from-a-variable 918273645 generated-in-the-run hidden-name zq xyz inside-an-object guessable in-a-list unmarked nobody by-kubectl ciphertext " + basic[8:20]) {
		require.NotContains(t, string(all), secret)
	}
	queue := resources["queue"]
	require.Equal(t, "arn:aws:sqs:eu-west-1:1:[secret]", queue.ARN)
	require.Equal(t, map[string]string{"owner": "[secret]", "copy": "[secret]", "env": "prod"}, queue.Tags)
	require.Zero(t, queue.Claim, "a hash of the ID would let it be guessed")
	require.Equal(t, "production", resources["user-[secret]"].Tags["stage"], "a provider's secret copy of all tags masks none")
	require.Equal(t, map[string]string{"token": "[secret]", "team": "web"}, resources["group"].Tags)
	require.JSONEq(t, `{"name": "[secret]", "tags": {"owner": "[secret]", "env": "prod"}}`, string(details.Inputs[queue.URN]))
	require.Equal(t, []inventory.Provider{{Package: "kubernetes", Name: "cluster", Version: "4.1.0"}}, details.Providers)
}

func TestAResourceWithoutAnARNIsInItsProvidersAccount(t *testing.T) {
	claims := func(account, target string) [2]uint64 {
		const provider = `"provider": "urn:pulumi:prod::web::pulumi:providers:aws::default::p", `
		resources, _ := inventoryOf(t, redact.New(),
			stored("pulumi:providers:aws", "default", `"id": "p", "inputs": {"region": "eu-west-1"}`),
			stored("aws:iam/role:Role", "theirs", provider+`"id": "theirs", "external": true, "outputs": {"arn": "arn:aws:iam::9:role/theirs"}`),
			stored("aws:cloudwatch/eventTarget:EventTarget", "target", provider+`"id": "`+target+`", "inputs": {"arn": "arn:aws:sqs:us-east-1:9:q"}, "outputs": {"arn": "arn:aws:sqs:us-east-1:9:q"}`),
			stored("aws:iam/rolePolicy:RolePolicy", "policy", provider+`"id": "app:policy"`),
			stored("aws:iam/role:Role", "role", provider+`"id": "app", "outputs": {"arn": "arn:aws:iam::`+account+`:role/app"}`),
		)
		require.True(t, resources["theirs"].Read && resources["theirs"].Claim == 0)
		return [2]uint64{resources["policy"].Claim, resources["target"].Claim}
	}
	one := claims("1", "rule-a")
	require.NotContains(t, one, uint64(0))
	require.Equal(t, one, claims("1", "rule-a"))
	require.NotEqual(t, one[1], claims("1", "rule-b")[1])
	for i, other := range claims("2", "rule-a") {
		require.NotEqual(t, one[i], other)
	}
}

func TestWhatIsOnlyCopiedIntoASecretStaysSearchable(t *testing.T) {
	resources, details := inventoryOf(t, redact.New(),
		`{"urn": "urn:pulumi:production::web::pulumi:pulumi:Stack::web-production", "type": "pulumi:pulumi:Stack"}`,
		stored("aws:ec2/vpc:Vpc", "vpc", `"id": "vpc-0123456789abcdef0", "outputs": {"tags": {"env": "production", "team": "payments", "app": "checkout", "zone": "internal"}}`),
		stored("aws:ssm/parameter:Parameter", "published", `"id": "/zone", "inputs": {"type": "String", "value": SECRET("internal")}, "outputs": {"value": SECRET("internal")}`),
		stored("gcp:storage/bucket:Bucket", "bucket", `"id": "b", "outputs": {"pulumiLabels": SECRET({"team": "payments"}), "effectiveLabels": SECRET({"team": "payments"})}`),
		stored("kubernetes:core/v1:Secret", "settings", `"id": "default/s", "inputs": {"stringData": SECRET({"vpc": "vpc-0123456789abcdef0", "env": "production"})}`),
		stored("kubernetes:apps/v1:Deployment", "app", `"id": "default/checkout", "inputs": {"spec": {"containers": [{"name": "checkout", "env": SECRET("the-password")}]}},
			"outputs": {"spec": {"containers": SECRET([{"name": "checkout", "env": "the-password"}]), "token": SECRET("generated")}}`),
		stored("random:index/randomPet:RandomPet", "pet", `"id": "the-password", "inputs": {"prefix": "generated"}`),
	)
	require.Equal(t, map[string]string{"env": "production", "team": "payments", "app": "checkout", "zone": "internal"}, resources["vpc"].Tags)
	require.Equal(t, []string{"vpc-0123456789abcdef0", "default/checkout", "[secret]"}, []string{resources["vpc"].ID, resources["app"].ID, resources["pet"].ID})
	require.JSONEq(t, `{"prefix": "[secret]"}`, string(details.Inputs[resources["pet"].URN]))
}

func TestAnIDThatIsUniqueOnlyWithinItsOwnerIsNoDuplicate(t *testing.T) {
	claims := func(owner string) map[string]inventory.Resource {
		const aws, postgres, github = `"provider": "urn:pulumi:prod::web::pulumi:providers:aws::default::p", `,
			`"provider": "urn:pulumi:prod::web::pulumi:providers:postgresql::default::p", `, `"provider": "urn:pulumi:prod::web::pulumi:providers:github::default::p", `
		resources, _ := inventoryOf(t, redact.New(),
			stored("pulumi:providers:aws", "default", `"id": "p"`),
			stored("pulumi:providers:postgresql", "default", `"id": "p", "inputs": {"host": SECRET("`+owner+`")}`),
			stored("pulumi:providers:github", "default", `"id": "p", "inputs": {"owner": "`+owner+`", "token": SECRET("a-token")}`),
			stored("aws:autoscaling/policy:Policy", "policy", aws+`"id": "up", "outputs": {"arn": "arn:aws:autoscaling:eu-west-1:1:policy/`+owner+`/up"}`),
			stored("aws:s3/bucketObject:BucketObject", "page", aws+`"id": "index.html", "inputs": {"bucket": "`+owner+`"}`),
			stored("aws:lambda/permission:Permission", "permission", aws+`"id": "AllowEvents", "inputs": {"function": "`+owner+`"}`),
			stored("github:index/repository:Repository", "repository", github+`"id": "web"`),
			stored("postgresql:index/role:Role", "role", postgres+`"id": "app"`),
		)
		return resources
	}
	one, other := claims("one"), claims("two")
	for _, name := range strings.Fields("policy page permission repository") {
		require.NotZero(t, one[name].Claim, name)
		require.NotEqual(t, one[name].Claim, other[name].Claim, name)
	}
	require.Zero(t, one["role"].Claim)
}

func TestInputsKeepWhatCanDiffer(t *testing.T) {
	policy, script := strings.Repeat("p", 10_000), strings.Repeat("s", maxInputSize)+"from-a-variable"
	resources, details := inventoryOf(t, redact.New("from-a-variable"),
		stored("a:b:C", "c", `"inputs": {"__defaults": [], "policy": "`+policy+`", "script": "`+script+`", "values": {"__defaults": [], "__path__": "/var/log"}}`))
	var inputs struct {
		Policy, Script string
		Values         map[string]string
	}
	require.NoError(t, json.Unmarshal(details.Inputs[resources["c"].URN], &inputs))
	require.Equal(t, policy, inputs.Policy)
	require.Regexp(t, `hash \w+\) \[secret\]$`, inputs.Script)
	require.Equal(t, map[string]string{"__path__": "/var/log"}, inputs.Values)
}

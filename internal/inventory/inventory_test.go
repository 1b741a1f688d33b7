package inventory

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
)

func resource(kind, name, id string) Resource {
	return Resource{Node: change.Node{URN: "urn:pulumi:prod::web::" + kind + "::" + name, Type: kind, ID: id}}
}

func estate() Inventory {
	bucket := resource("aws:s3/bucket:Bucket", "assets", "assets-4f2a9c1")
	bucket.ARN, bucket.Tags = "arn:aws:s3:::assets-4f2a9c1", map[string]string{"env": "prod", "Cost Center": "R&D <Zürich>", "aws:team": "web"}
	group := resource("aws:ec2/securityGroup:SecurityGroup", "edge", "sg-0a1b2c3d4e5f67890")
	group.CloudName, group.Tags = "Frontdoor", map[string]string{"env": "production"}
	logs := resource("aws:cloudwatch/logGroup:LogGroup", "logs", "/app/api")
	logs.ARN = "arn:aws:logs:eu-west-1:111111111111:log-group:/app/api"
	return Inventory{Resources: []Resource{bucket, group, logs, resource("aws:iam/role:Role", "runner", "runner-77")}}
}

func found(t *testing.T, inv Inventory, text string) (names []string) {
	sifted, err := Sift(inv.Encode(), ParseQuery(text))
	require.NoError(t, err)
	for _, r := range sifted.Resources {
		names = append(names, r.Name())
	}
	return names
}

func TestAResourceIsFoundByWhatPeopleKnowOfIt(t *testing.T) {
	for text, want := range map[string]string{
		"assets": "assets", "  SG-0A1B2C3D4E5F67890\r\n": "edge", "frontdoor": "edge", "aws:s3:Bucket": "assets", "aws:s3/bucket:Bucket": "assets",
		"arn:aws:s3:::assets-4f2a9c1": "assets", "arn:aws:logs:eu-west-1:111111111111:log-group:/app/api:*": "logs", "111111111111": "logs",
		"env=prod": "assets", "env=": "assets edge", "env": "assets edge", `"cost center=r&d <zÜrich>"`: "assets", "aws:team=web": "assets",
		"securitygroup env=production": "edge", "bucket env=production": "", "urn:pulumi:prod::web::aws:iam/role:Role::runner": "runner",
		// Their own ARNs are not known.
		"arn:aws:iam::111111111111:role/ci/runner-77": "runner", "arn:aws:ec2:eu-west-1:111111111111:security-group/sg-0a1b2c3d4e5f67890": "edge",
		"arn:aws:sqs:eu-west-1:111111111111:runner-77": "", "arn:aws:iam::111111111111:role/other-runner-77": "",
		// Every URN has these.
		"pulumi": "", "urn": "",
	} {
		require.Equal(t, want, strings.Join(found(t, estate(), text), " "), text)
	}
	require.True(t, ParseQuery(` "" " " `).Empty())
}

func TestSkippingLinesLosesNoMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	letters := []string{"a", "B", "İ", "ß", "Σ", "<", "&", `\`, ":", "=", "/", " ", "\u2028", "\n", "arn:aws:s3:::"}
	text := func(most int) string {
		var b strings.Builder
		for range 1 + random.IntN(most) {
			b.WriteString(letters[random.IntN(len(letters))])
		}
		return b.String()
	}
	var inv Inventory
	for range 60 {
		r := resource("aws:s3/"+text(2)+":"+text(3), text(5), text(3))
		r.Tags = map[string]string{text(2): text(2)}
		inv.Resources = append(inv.Resources, r)
	}
	stored, matches := inv.Encode(), 0
	for range 1000 {
		words := `"` + text(4) + `"`
		sifted, err := Sift(stored, ParseQuery(words))
		require.NoError(t, err)
		require.ElementsMatch(t, inv.Only(ParseQuery(words)).Resources, sifted.Resources, words)
		matches += len(sifted.Resources)
	}
	require.Greater(t, matches, 1000)
}

func TestWhatIsNoInventoryIsRefused(t *testing.T) {
	for _, data := range [][]byte{[]byte("[]"), pack([]byte(`{"format":2}`)), pack([]byte("{\"format\":1}\n{")), packer().EncodeAll(make([]byte, MaxSize+1), nil)} {
		_, err := Sift(data, Query{})
		require.Error(t, err)
	}
	_, err := DecodeDetails(pack([]byte(`{"format":2}`)))
	require.ErrorContains(t, err, "format 2")
}

func TestAClaimIsSharedOnlyForOneThing(t *testing.T) {
	one, other, elsewhere := Place{Account: "1", Region: "eu-west-1"}, Place{Account: "2", Region: "eu-west-1"}, Place{Account: "1", Region: "us-east-1"}
	claim := func(kind, id string, place Place) uint64 { return resource(kind, "any", id).ClaimAt(place) }
	same := func(a, b uint64) bool { return a != 0 && a == b }
	const role, table, deployment = "aws:iam/role:Role", "aws:dynamodb/table:Table", "kubernetes:apps/v1:Deployment"

	require.True(t, same(claim(role, "app", one), claim(role, "app", elsewhere)))
	require.True(t, same(claim(role, "app", one), claim("aws-native:iam:Role", "app", one)))
	require.True(t, same(claim("aws:s3/bucket:Bucket", "logs", Place{}), claim("aws:s3/bucketV2:BucketV2", "logs", other)))
	require.True(t, same(claim("aws:ec2/vpc:Vpc", "vpc-0123456789abcdef0", Place{}), claim("aws:ec2/vpc:Vpc", "vpc-0123456789abcdef0", one)))
	require.True(t, same(claim(deployment, "default/web", Place{UID: "a"}), claim(deployment, "default/web", Place{UID: "a", Settings: "another kubeconfig"})))
	require.True(t, same(claim("github:index/team:Team", "7", Place{Settings: "acme"}), claim("github:index/team:Team", "7", Place{Settings: "acme"})))

	require.False(t, same(claim(role, "app", one), claim(role, "app", other)))
	require.False(t, same(claim(role, "app", Place{}), claim(role, "app", Place{})))
	require.False(t, same(claim(table, "users", one), claim(table, "users", elsewhere)))
	require.False(t, same(claim("aws:s3/bucket:Bucket", "logs", one), claim("aws:s3/bucketPolicy:BucketPolicy", "logs", one)))
	require.False(t, same(claim(deployment, "default/web", Place{UID: "a"}), claim(deployment, "default/web", Place{UID: "b"})))
	require.False(t, same(claim("github:index/repository:Repository", "web", Place{Settings: "acme"}), claim("github:index/repository:Repository", "web", Place{Settings: "other"})))
	require.Zero(t, claim(deployment+"Patch", "default/web", Place{UID: "a"}))
	require.Zero(t, claim("random:index/randomPassword:RandomPassword", "none", Place{}))
	require.Zero(t, claim(role, "app-[secret]", one))
}

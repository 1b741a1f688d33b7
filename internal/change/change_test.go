package change

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func changed(name string, op Op, path, value string) Resource {
	return Resource{URN: "urn:pulumi:dev::app::aws:s3:Bucket::" + name, Type: "aws:s3:Bucket", Op: op, Properties: []Property{{Path: path, Op: op, New: json.RawMessage(value)}}}
}

func TestDigestsIgnoreOnlyTheRandomPartOfAutoNames(t *testing.T) {
	digest := func(own, other string) string {
		return Diff{Resources: []Resource{changed("Cache", Create, "name", own), changed("policy", Update, "arn", other)}}.Digest()
	}
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`"Cache-1a2b3c4"`, `"Cache-9f8e7d6"`, true}, {`"cache1a2b3c4d"`, `"cache9f8e7d6c"`, true},
		{`"arn:aws:s3:::cache-1a2b3c4/*"`, `"arn:aws:s3:::cache-9f8e7d6/*"`, true},
		{`"image:1a2b3c4"`, `"image:9f8e7d6"`, false}, {`"t3.micro"`, `"t3.large"`, false},
		{`"cache-1a2b3c4d5e6f"`, `"cache-1a2b3c4d5e60"`, false}, {`"policy-1a2b3c4"`, `"policy-9f8e7d6"`, false},
	} {
		require.Equal(t, c.same, digest(c.a, "1") == digest(c.b, "1"), "created with %s", c.a)
		require.Equal(t, c.same, digest("1", c.a) == digest("1", c.b), "updated to %s", c.a)
	}
}

func TestDriftsFollowValuesAndIgnoreWhatTheyAreTold(t *testing.T) {
	diff := Diff{Resources: []Resource{
		{URN: "a::b::c::old", Op: Delete}, changed("a", Update, "tags.seen", "1"), changed("a2", Update, "size", "1"),
		changed("b", Update, "size", "1"), changed("c", Update, "tagsAll", "1"),
	}}
	what := func(patterns ...string) (names []string) {
		for _, drift := range diff.Ignoring(patterns).Drifts() {
			names = append(names, drift.What)
		}
		return names
	}
	require.Equal(t, []string{"old (gone)", "b.size", "c.tagsAll"}, what("tags", "a2.size"))
	require.Equal(t, []string{"old (gone)"}, what("aws:s3:*.size", "tags*"))

	key := func(value string) string {
		return Diff{Resources: []Resource{changed("a", Update, "size", value)}}.Drifts()[0].Key
	}
	require.NotEqual(t, key("1"), key("2"))
	var many Diff
	for i := range 2 * MaxDrifts {
		many.Resources = append(many.Resources, changed(fmt.Sprint(i), Update, "size", "1"))
	}
	before := many.Drifts()
	many.Resources[2*MaxDrifts-1].Properties[0].New = json.RawMessage("2")
	require.Len(t, before, MaxDrifts)
	require.NotEqual(t, before, many.Drifts(), "a change beyond the limit still shows")
}

func TestPeopleAreNotToldOfTheRootAsAResource(t *testing.T) {
	for op, want := range map[Op]string{Create: "3 create", Delete: "3 delete", Same: "no resource changes"} {
		var c Counts
		for _, kind := range []string{"pulumi:pulumi:Stack", "a:b:C", "a:b:C", "a:b:C"} {
			c.Add(Resource{Type: kind, Op: op})
		}
		shown := c.Resources()
		require.Equal(t, []int{4, 3}, []int{c.Create + c.Delete + c.Same, shown.Create + shown.Delete + shown.Same}, op)
		require.Equal(t, []string{want, want}, []string{c.String(), shown.String()})
	}
}

package pulumi

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/standin"
)

// These have the shapes of the Kubernetes provider's events. test/real/kubernetes runs the provider itself.

const secretInEvent = `{"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "[secret]"}`

// updateOf returns the diff of one update, from its two states and the paths that the provider reports.
func updateOf(t *testing.T, kind string, refreshing bool, before, after string, reported ...string) change.Diff {
	step := apitype.StepEventMetadata{Op: apitype.OpUpdate, Type: kind, URN: "urn:pulumi:dev::app::" + kind + "::web", DetailedDiff: map[string]apitype.PropertyDiff{}}
	require.NoError(t, json.Unmarshal([]byte(before), &step.Old))
	require.NoError(t, json.Unmarshal([]byte(after), &step.New))
	for _, path := range reported {
		step.DetailedDiff[path] = apitype.PropertyDiff{Kind: apitype.DiffUpdate}
	}
	r := newRecorder(redact.New())
	r.refreshing = refreshing
	r.step(step)
	return r.report().Diff
}

func lines(diff change.Diff) (all []string) {
	for _, r := range diff.Resources {
		for _, p := range r.Properties {
			all = append(all, p.Line())
		}
	}
	return all
}

func TestOnlyTheFieldsOfAProgramDrift(t *testing.T) {
	state := func(external bool, replicas, version int) string {
		return fmt.Sprintf(`{"external": %t, "inputs": {"spec": {"replicas": %d}}, "outputs": {"spec": {"replicas": %[2]d}, "status": {"observedGeneration": %d},
			"metadata": {"resourceVersion": "%[3]d", "generation": %[3]d, "managedFields": [{"time": "%[3]d"}], "annotations": {%q: "%[3]d"}}}}`, external, replicas, version, lastApplied)
	}
	const kind = "kubernetes:apps/v1:Deployment"
	for _, external := range []bool{false, true} {
		assert.Equal(t, []string{"~ spec.replicas: 2 => 5"}, lines(updateOf(t, kind, true, state(external, 2, 1), state(external, 5, 2))))
	}
	assert.Empty(t, updateOf(t, kind, true, state(true, 2, 1), state(true, 2, 2)).Drifts())
}

func TestAChangedSecretShowsBesideOtherChanges(t *testing.T) {
	state := func(tier string) string {
		return fmt.Sprintf(`{"inputs": {"data": %s, "spec": {"key": %[1]s, "same": %[1]s}, "metadata": {"labels": {"tier": %q}}}}`, secretInEvent, tier)
	}
	const kind = "kubernetes:core/v1:Secret"
	diff := updateOf(t, kind, false, state("one"), state("two"), "data.password", `data["tls.key"]`, "spec.key[0].value", "metadata.labels.tier")
	assert.Equal(t, []string{`~ metadata.labels.tier: "one" => "two"`, `~ data: "[secret]" => "[secret]"`, `~ spec.key: "[secret]" => "[secret]"`}, lines(diff))
}

func TestKubectlsCopyOfASecretIsMasked(t *testing.T) {
	const copied = `{"apiVersion":"v1","data":{"password":"aHVzaA=="},"kind":"Secret","metadata":{"annotations":{},"name":"login"}}` + "\n"
	with := fmt.Sprintf(`{"inputs": {"metadata": {"annotations": {%q: %q}}}}`, lastApplied, copied)
	diff := updateOf(t, "kubernetes:core/v1:Secret", false, with, `{"inputs": {"metadata": {}}}`)
	assert.Equal(t, []string{`- metadata.annotations: {"` + lastApplied + `":"[secret]"}`}, lines(diff))

	r, step := newRecorder(redact.New()), apitype.StepEventMetadata{Op: apitype.OpRefresh, URN: "login"}
	require.NoError(t, json.Unmarshal([]byte(strings.Replace(with, "inputs", "outputs", 1)), &step.New))
	r.record(apitype.EngineEvent{ResOutputsEvent: &apitype.ResOutputsEvent{Metadata: step}})
	assert.Equal(t, []string{"login"}, r.report().Exposed)
}

func TestListsOfNamedItemsAreComparedByName(t *testing.T) {
	const kind, a, b = "kubernetes:core/v1:Pod", `{"name":"a","image":"a:1"}`, `{"name":"b","image":"b:1"}`
	compare := func(kind string, after ...string) change.Diff {
		const pod = `{"inputs": {"containers": [%s]}}`
		return updateOf(t, kind, false, fmt.Sprintf(pod, a+","+b), fmt.Sprintf(pod, strings.Join(after, ",")))
	}
	newer := strings.Replace(b, "b:1", "b:2", 1)
	diff := compare(kind, newer)
	assert.Equal(t, []string{`- containers[a]: {"image":"a:1","name":"a"}`, `~ containers[b].image: "b:1" => "b:2"`}, lines(diff))
	assert.Empty(t, diff.Ignoring([]string{"containers"}).Resources)
	assert.Len(t, lines(diff.Ignoring([]string{"containers[*].image"})), 1)
	for _, after := range [][]string{{b, a}, {a, a}, {a, "1"}} {
		assert.Equal(t, "containers", compare(kind, after...).Resources[0].Properties[0].Path, after)
	}

	stored := compare("other:index:Pod", newer)
	stored.Resources[0].URN = diff.Resources[0].URN
	assert.Equal(t, "containers", stored.Resources[0].Properties[0].Path)
	assert.Equal(t, stored.Digest(), diff.Digest(), "an approval of the list as a whole still holds")
}

func TestAClusterThatWasNotSeenIsNotFreeOfDrift(t *testing.T) {
	for _, c := range []struct {
		op                       apitype.OpType
		refreshing, writes, fail bool
	}{{apitype.OpSame, true, false, true}, {apitype.OpDelete, true, false, true}, {apitype.OpSame, true, true, true}, {apitype.OpDelete, true, true, false}, {apitype.OpDelete, false, true, false}} {
		r := newRecorder(redact.New())
		r.refreshing = c.refreshing
		r.diagnostic(apitype.DiagnosticEvent{Severity: "warning", URN: "web", Message: "configured Kubernetes cluster is unreachable: unable to load schema information from the API server\n"})
		r.step(apitype.StepEventMetadata{Op: c.op, URN: "web", Type: "kubernetes:apps/v1:Deployment"})
		assert.Equal(t, c.fail, r.checkReached(c.writes) != nil, "%+v", c)
		assert.Contains(t, r.report().Unreached, "1 resource, such as web")
	}
}

func TestAHelmReleaseKeepsItsPlainInputsAmongStandIns(t *testing.T) {
	key, err := standin.NewKey("passphrase")
	require.NoError(t, err)
	secret := func(plaintext string) string {
		return strings.Replace(secretInEvent, "[secret]", key.Encrypt(plaintext), 1)
	}
	copied, err := State{Exported: fmt.Appendf(nil, `{"deployment": {"resources": [{"inputs": {"name": "shop", "values": {"password": %s}}, "outputs": {"__inputs": %s}}]}}`,
		secret(`"standin1"`), secret(`{"name": "standin2", "values": {"password": "standin1"}}`))}.Copy()
	require.NoError(t, err)
	copied.EchoInputs(key)
	assert.JSONEq(t, `{"__inputs": {"name": "shop", "values": {"password": "standin1"}}}`, (&adoption{key: key}).plaintext(copied.resources()[0]["outputs"]))
}

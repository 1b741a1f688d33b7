//go:build real

package kubernetes

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

const (
	app      = "app/dev"
	password = "the-real-password"
	// reach has both kubeconfigs, and the password.
	reach = "kubernetes: {kubeconfig: {secret: cluster-edit}, previewKubeconfig: {secret: cluster-view}}, config: {password: {secret: password}}"
)

// program is a small application. Its Deployment is never ready, as the cluster has no nodes.
func program(namespace string, replacements ...string) string {
	return strings.NewReplacer(append(replacements, "NAMESPACE", namespace)...).Replace(`name: app
runtime: yaml
config:
  password: {type: string, secret: true}
resources:
  login:
    type: kubernetes:core/v1:Secret
    properties:
      metadata: {name: login, namespace: NAMESPACE, labels: {tier: one}}
      stringData: {password: "${password}", key2048: written-in-the-program}
  web:
    type: kubernetes:apps/v1:Deployment
    properties:
      metadata: {name: web, namespace: NAMESPACE, annotations: {pulumi.com/skipAwait: "true"}}
      spec:
        replicas: 2
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers:
              - {name: web, image: "web:1", env: [{name: MODE, value: calm}]}
  settings:
    type: kubernetes:core/v1:ConfigMap
    properties:
      metadata: {namespace: NAMESPACE}
      data: {manifest: "apiVersion: v1"}
`)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// requireNoLeak looks at all that people can see of each run, and at some more texts.
func (s *site) requireNoLeak(seen ...string) {
	seen = append(seen, s.Stackrun("explain", app))
	for _, run := range s.Runs() {
		seen = append(seen, s.Stackrun("show", run.ID), s.Stackrun("show", run.ID, "--json"), s.Stackrun("logs", run.ID))
	}
	for _, secret := range []string{password, "written-in-the-program", "typed-by-hand", tokenOf(editor), tokenOf(viewer)} {
		for _, text := range seen {
			require.NotContains(s.T, text, secret)
			require.NotContains(s.T, text, encoded(secret))
		}
	}
}

// applyByHand changes a Secret as `kubectl apply` does, which leaves a copy in an annotation.
func (c *cluster) applyByHand(t *testing.T, path string) {
	const applied = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"login"},"stringData":{"password":"typed-by-hand"}}`
	c.edit(t, "kubectl-client-side-apply", path,
		fmt.Sprintf(`{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": %q}}, "stringData": {"password": "typed-by-hand"}}`, applied))
}

func drift(t *testing.T, c *cluster) {
	const maps, login, web = "/api/v1/namespaces/drift/configmaps", "/api/v1/namespaces/drift/secrets/login", "/apis/apps/v1/namespaces/drift/deployments/web"
	c.namespace(t, "drift")
	c.create(t, maps, "{metadata: {name: theirs}, data: {a: one}}")
	s := startSite(t, c)
	s.repo.Write("stackrun.yaml", "stacks: [{"+reach+", approval: destructive, onRemove: destroy, drift: {schedule: '0 6 * * *', action: revert}}]")
	s.repo.Write("Pulumi.yaml", program("drift"))
	s.ship()
	require.Contains(t, s.Stackrun("show", s.Ended(app, lifecycle.Succeeded).ID), `{"manifest":"apiVersion: v1"}`, "a kubeconfig's lines are no secret")
	require.Contains(t, c.get(t, login), encoded(password))

	c.do(t, http.MethodPatch, web+"/status", "application/merge-patch+json", `{"status": {"collisionCount": 7}}`)
	c.edit(t, "operator", web, `{"metadata": {"annotations": {"operator.example.test/seen": "yes"}}}`)
	s.nextMorning()
	run := s.Ended(app, lifecycle.Succeeded)
	require.Equal(t, lifecycle.Drift, run.Operation)
	require.Empty(t, s.diff(run), "what controllers write is no drift")

	c.edit(t, "a-console", web, `{"spec": {"replicas": 5, "template": {"spec": {"containers": [{"name": "web", "image": "web:hotfix"}]}}}}`)
	s.nextMorning()
	require.Equal(t, lifecycle.Revert, s.Ended(app, lifecycle.Succeeded).Purpose)
	require.Equal(t, `~ update web (kubernetes:apps/v1:Deployment)
    ~ spec.replicas: 2 => 5
    ~ spec.template.spec.containers[web].image: "web:1" => "web:hotfix"
`, s.diff(s.Runs(app)[1]))
	require.Regexp(t, `"spec":\{"replicas":2,.*"image":"web:1"`, c.get(t, web), "the revert wins over the other manager")
	require.Contains(t, c.get(t, web), "operator.example.test/seen", "and leaves the fields that the program does not set")

	c.applyByHand(t, login)
	s.nextMorning()
	run = s.Ended(app, lifecycle.AwaitingApproval)
	require.Equal(t, `~ update login (kubernetes:core/v1:Secret)
    ~ data: "[secret]" => "[secret]"
`, s.diff(s.Runs(app)[1]))
	s.Stackrun("approve", run.ID)
	s.Ended(app, lifecycle.Succeeded)
	require.Contains(t, c.get(t, login), encoded(password))
	require.Equal(t, lifecycle.HealthOK, s.Stacks()[app].State)

	// A deploy does not take fields by force.
	c.edit(t, "a-console", web, `{"spec": {"replicas": 6}}`)
	s.repo.Write("Pulumi.yaml", program("drift", "web:1", "web:2"))
	s.ship()
	require.Regexp(t, `(?s)conflict with "a-console".*pulumi.com/patchForce`, s.Ended(app, lifecycle.Failed).Error)

	s.repo.Write("stackrun.yaml", "stacks: []")
	s.ship()
	s.Stackrun("approve", s.Ended(app, lifecycle.AwaitingApproval).ID)
	s.Wait()
	require.Equal(t, []string{"theirs"}, c.names(t, maps), s.Stackrun("runs"))
	require.Empty(t, c.names(t, "/api/v1/namespaces/drift/secrets"))
	require.Empty(t, c.names(t, "/apis/apps/v1/namespaces/drift/deployments"))
	s.requireNoLeak()
}

func anObjectThatIsOnlyRead(t *testing.T, c *cluster) {
	const kind, theirs = `"type": "kubernetes:core/v1:ConfigMap"`, "/api/v1/namespaces/read/configmaps/theirs"
	c.namespace(t, "read")
	s := startSite(t, c)
	s.repo.Write("stackrun.yaml", "stacks: [{kubernetes: {kubeconfig: {secret: cluster-edit}}}]")
	s.repo.Write("Pulumi.yaml", "{name: app, runtime: yaml, resources: {theirs: {"+kind+", properties: {metadata: {name: theirs, namespace: read}, data: {a: one}}}}}")
	s.ship()
	s.Ended(app, lifecycle.Succeeded)
	// Pulumi's YAML host cannot get a Kubernetes object, so the state is given the mark that a get leaves.
	stock := s.Pulumi(s.repo.Dir)
	stock.Stdin = strings.Replace(s.state(), kind, kind+`, "external": true`, 1)
	stock.Run("pulumi", "stack", "import", "--stack", "dev")
	require.Contains(t, s.state(), `"external": true`)

	c.edit(t, "kubectl-client-side-apply", theirs, `{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}}`)
	require.Empty(t, s.diff(s.run(app, "drift", lifecycle.Succeeded)))
	c.edit(t, "kubectl-edit", theirs, `{"data": {"b": "two"}}`)
	require.Equal(t, "~ update theirs (kubernetes:core/v1:ConfigMap)\n    + data.b: \"two\"\n", s.diff(s.run(app, "drift", lifecycle.Succeeded)))
}

func anotherCluster(t *testing.T, c *cluster) {
	const secrets = "/api/v1/namespaces/moved/secrets"
	other := startCluster(t)
	s := startSite(t, c)
	s.repo.Write("Pulumi.yaml", program("moved"))
	for i, target := range []*cluster{c, other} {
		target.namespace(t, "moved")
		s.SetSecret(fmt.Sprint("cluster", i), target.kubeconfig(editor))
		s.repo.Write("stackrun.yaml", fmt.Sprintf("stacks: [{kubernetes: {kubeconfig: {secret: cluster%d}}, config: {password: {secret: password}}}]", i))
		s.ship()
		s.Ended(app, lifecycle.Succeeded)
		require.Equal(t, []string{"login"}, target.names(t, secrets))
	}
	require.Equal(t, []string{"login"}, c.names(t, secrets))
}

func pullRequests(t *testing.T, c *cluster) {
	const login, web = "/api/v1/namespaces/pulls/secrets/login", "/apis/apps/v1/namespaces/pulls/deployments/web"
	c.namespace(t, "pulls")
	s := startSite(t, c)
	s.repo.Write("stackrun.yaml", "stacks: [{"+reach+`, approval: destructive, hooks: {afterInstall: 'cat "$KUBECONFIG"; grep -o "of-the-[a-z]*" "$KUBECONFIG"'}}]`)
	s.repo.Write("Pulumi.yaml", program("pulls"))
	s.ship()
	require.Contains(t, s.Stackrun("logs", s.Ended(app, lifecycle.Succeeded).ID), "[secret]of-the-editor")

	changes := []string{"web:1", "web:2", "value: calm}", "value: calm}, {name: DEBUG, value: 'on'}"}
	const added = "  account: {type: 'kubernetes:core/v1:ServiceAccount', properties: {metadata: {name: web, namespace: pulls}}}\n"
	s.repo.Write("Pulumi.yaml", program("pulls", changes...)+added)
	number := s.propose()
	run := s.Ended(app, lifecycle.Succeeded)
	require.Contains(t, s.Stackrun("logs", run.ID), "[secret]of-the-viewer")
	require.Empty(t, run.Warnings)
	require.Equal(t, change.Counts{Create: 1, Update: 1, Same: 3}, run.Changes, s.diff(run))
	first := s.comment(number)
	require.Contains(t, first, `~ spec.template.spec.containers[web].image: "web:1" => "web:2"`)
	require.Contains(t, first, `+ spec.template.spec.containers[web].env[DEBUG]: {"name":"DEBUG","value":"on"}`)

	s.repo.Write("Pulumi.yaml", program("pulls", append(changes, "tier: one", "tier: two", `"${password}"`, `"${password}!"`)...)+added)
	s.ship()
	s.Ended(app, lifecycle.Succeeded)
	require.Regexp(t, `(?s)replace login.*labels.tier: "one" => "two".*~ data: "\[secret\]" => "\[secret\]"`, s.comment(number))
	require.Contains(t, c.get(t, web), "web:1")

	s.host.Merge(number)
	s.Stackrun("approve", s.Ended(app, lifecycle.AwaitingApproval).ID)
	s.Ended(app, lifecycle.Succeeded)
	require.Contains(t, c.get(t, web), "web:2")
	require.Contains(t, c.get(t, login), encoded(password+"!"))
	s.requireNoLeak(first, s.comment(number), s.state())

	c.applyByHand(t, login)
	run = s.run(app, "refresh", lifecycle.Succeeded)
	require.Equal(t, "~ update login (kubernetes:core/v1:Secret)\n    ~ data: \"[secret]\" => \"[secret]\"\n", s.diff(run))
	require.Regexp(t, "stores it in the state in the clear.*: login$", strings.Join(run.Warnings, "\n"))
	s.requireNoLeak()

	inRepository := s.Shell
	inRepository.Dir = s.repo.Dir
	inRepository.Run("stackrun", "pulumi", app, "--", "refresh", "--yes", "--expect-no-changes")
	require.Contains(t, inRepository.Try("stackrun", "pulumi", app, "--", "up", "--yes").Stderr, "use `stackrun run app/dev")
}

func aHelmRelease(t *testing.T, c *cluster) {
	c.namespace(t, "helm")
	s := startSite(t, c)
	s.repo.Write("stackrun.yaml", "stacks: [{"+reach+"}]")
	s.repo.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	s.repo.Write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\ndata:\n  colour: {{ .Values.colour }}\n")
	const release = `name: app
runtime: yaml
config:
  password: {type: string, secret: true}
resources:
  shop:
    type: kubernetes:helm.sh/v3:Release
    properties: {chart: ./chart, name: shop, namespace: helm, values: {colour: %s, password: "${password}"}}
outputs: {note: %s}
`
	s.repo.Write("Pulumi.yaml", fmt.Sprintf(release, "red", "one"))
	s.ship()
	s.Ended(app, lifecycle.Succeeded)
	require.Contains(t, c.get(t, "/api/v1/namespaces/helm/configmaps/shop"), `"colour":"red"`)
	require.Empty(t, s.diff(s.run(app, "drift", lifecycle.Succeeded)))

	s.repo.Write("Pulumi.yaml", fmt.Sprintf(release, "red", "two"))
	number := s.propose()
	require.Equal(t, "outputs\n    ~ note: \"one\" => \"two\"\n", s.diff(s.Ended(app, lifecycle.Succeeded)), "stand-ins change no release")
	s.repo.Write("Pulumi.yaml", fmt.Sprintf(release, "blue", "one"))
	s.ship()
	require.Equal(t, "~ update shop (kubernetes:helm.sh/v3:Release)\n    ~ values.colour: \"red\" => \"blue\"\n", s.diff(s.Ended(app, lifecycle.Succeeded)))
	s.requireNoLeak(s.comment(number))
}

func anUnreachableCluster(t *testing.T, c *cluster) {
	c.namespace(t, "away")
	s := startSite(t, c)
	settings := func(env string) {
		s.repo.Write("stackrun.yaml", "stacks: [{kubernetes: {kubeconfig: {secret: deploy}}, config: {password: {secret: password}}, env: {"+env+"}}]")
		s.SetSecret("deploy", c.kubeconfig(editor))
		s.ship()
		s.Ended(app, lifecycle.Succeeded)
		s.SetSecret("deploy", c.kubeconfig("revoked"))
	}
	requireKept := func() {
		for _, name := range []string{"login", "web", "settings"} {
			require.Contains(t, s.state(), "::"+name+`"`)
		}
	}
	s.repo.Write("Pulumi.yaml", program("away"))
	settings("")
	for _, operation := range []string{"drift", "refresh", "destroy"} {
		require.Contains(t, s.run(app, operation, lifecycle.Failed).Error, "did not accept the run's credentials", operation)
	}
	requireKept()

	settings("PULUMI_K8S_SKIP_UPDATE_UNREACHABLE: 'true'")
	for _, operation := range []string{"drift", "refresh"} {
		require.Contains(t, s.run(app, operation, lifecycle.Failed).Error, "it is unknown whether anything has drifted", operation)
	}

	settings("PULUMI_K8S_DELETE_UNREACHABLE: 'true'")
	require.Contains(t, s.run(app, "drift", lifecycle.Failed).Error, "it is unknown whether anything has drifted")
	requireKept()

	// A pull request gets no kubeconfig here, and is compared with the state alone.
	s.repo.Write("Pulumi.yaml", program("away", "web:1", "web:2"))
	comment := s.comment(s.propose())
	require.Contains(t, comment, `image: "web:1" => "web:2"`)
	require.Contains(t, comment, "goes without 1 secret (deploy)")

	destroy := s.run(app, "destroy", lifecycle.Succeeded)
	require.Contains(t, strings.Join(destroy.Warnings, "\n"), "could not reach the cluster of 3 resources")
}

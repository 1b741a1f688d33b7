package migrate

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func program(metadata, body string) string {
	return "---\n{apiVersion: pulumi.com/v1, kind: Program, metadata: {" + metadata + "}, program: {" + body + "}}\n"
}

const fromProgram = "stack: dev, backend: 's3://b', programRef: {name: p}, "

func deployed(body string) string { return stack("a", fromProgram) + program("name: p", body) }

func resource(properties string) string {
	return deployed("resources: {r: {type: 'x:y:Z', properties: {" + properties + "}}}")
}

func TestPrograms(t *testing.T) {
	inTwoSpaces := func(other string) string {
		return stack("a, namespace: x", fromProgram) + program("name: p, namespace: x", "outputs: {o: 1}") +
			stack("a, namespace: z", "stack: dev, programRef: {name: p}, backend: "+other) + program("name: p, namespace: z", "outputs: {o: 2}")
	}
	check(t, map[string]example{
		"only outputs":               {deployed("outputs: {o: '${size}'}"), `dir: programs/default/p\n(?s:.*)# programs/default/p/Pulumi.yaml\nname: p\nruntime: yaml\noutputs:\n  o: \$\{size\}\n\n$`},
		"a Program of any namespace": {stack("a, namespace: x", fromProgram) + program("name: p", "outputs: {o: 1}"), `dir: programs/default/p\n`},
		"two stacks, one file":       {deployed("outputs: {o: 1}") + stack("b", "stack: prod, backend: 's3://b', programRef: {name: p}"), `^[^#]*(# From[^#]*){2}# programs[^#]*$`},
		"a preview of the next":      {deployed("outputs: {o: 1}") + stack("b", fromProgram+"preview: true, prerequisites: [{name: a}]"), `Stack b: left out: it previews`},
		"one name, two backends":     {inTwoSpaces("'s3://c'"), `name: x/a\n +dir: programs/x/p(?s:.*)name: z/a\n +dir: programs/z/p`},
		"one name, one backend":      {inTwoSpaces("'s3://b'"), `^error: .*has the project, stack and backend`},
		"beside a stack in Git":      {deployed("outputs: {o: 1}") + stack("b", "stack: dev, projectRepo: git.test/a"), `dir: programs/default/p(?s:.*)dir: \.\n`},
		"no Program":                 {stack("a", fromProgram), `^error: no stack(?s:.*)Program p is not among the files`},
		"no Stack":                   {program("name: p", ""), `^error: no stack(?s:.*)Program p: left out: no Stack`},
		"spec for program":           {strings.Replace(deployed("outputs: {o: 1}"), "program: {", "spec: {", 1), `^error: .*has no program`},
		"two that differ":            {deployed("outputs: {o: 1}") + program("name: p", "outputs: {o: 2}"), `^error: .*differs`},
		"a list of resources":        {deployed("resources: [a]"), `^error: (?s:.*)program.resources must hold keys`},
		"a field that was dropped":   {deployed("resources: {r: {type: 'x:y:Z', options: {protect: true, retainOnDelete: true}}}"), `protect: true\n\n.*options.retainOnDelete: not carried`},
		"values as Kubernetes reads": {resource("a: yes, b: 'yes', c: 0644, d: '0644', e: 2026-01-02, f: 1.50"), `a: true\n +b: "?yes"?\n +c: 420\n +d: "0644"\n +e: "2026-01-02"\n +f: 1.5\n`},
		"a password":                 {resource("password: hush"), `(p-password-\w+): \{secret: p-password(?s:.*)password: \$\{p-password-\w+\}`},
		"a marked secret":            {resource("x: {'fn::secret': hush}"), `fn::secret: \$\{p-x-`},
		"an encoded password":        {resource("password: {'fn::toBase64': hush}"), `fn::toBase64: \$\{p-password-`},
		"a container's variable":     {resource("env: [{name: DB_PASSWORD, value: hush}]"), `name: DB_PASSWORD\n +value: \$\{p-value-`},
		"a Secret's data":            {deployed("resources: {r: {type: 'kubernetes:core/v1:Secret', properties: {metadata: {name: db}, stringData: {k: hush}}}}"), `name: db\n +stringData:\n +k: \$\{p-k-`},
		"a default":                  {deployed("configuration: {apiToken: {default: hush}}"), `apiToken: \{secret(?s:.*)apiToken:\n +type: String\n`},
		"a default that is set":      {stack("a", fromProgram+"secretsRef: {'p:apiToken': {type: Secret, secret: {name: m, key: k}}}") + program("name: p", "configuration: {apiToken: {default: hush}}"), `config:\n +p:apiToken: \{secret: default.m.k\}\n\n`},
		"a login in a package":       {deployed("packages: {x: 'https://u:hush@git.test/x'}"), `^error: .*packages.x holds a credential`},
		"what only points to one": {
			deployed(`variables: {dbPassword: {'fn::invoke': {function: 'aws:secretsmanager/getSecret:getSecret', arguments: {name: db}}}},
				resources: {password: {type: 'aws:secretsmanager/secret:Secret', properties: {token: '${a.b}', url: 'pg://u:${a.b}@db', secretKeyRef: {name: db, key: k}}}}`),
			`onRemove: keep\n\n# programs(?s:.*)url: pg://u:\$\{a.b\}@db\n\n$`,
		},
	})
}

// Filling in what the listed commands print has to give the Program's text again.
func TestAProgramKeepsItsValues(t *testing.T) {
	for _, original := range []string{"hush", "pg://u:hush@${db.host}/é", "é pg://${user}:hush@db", "hush$$hush", "${a} --token hush ${b} password=hush\n"} {
		quoted, err := yaml.Marshal(&yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: original})
		require.NoError(t, err)
		manifest := program("name: p", "variables: {password: "+string(quoted)+"}")
		transcript(t, stack("a", fromProgram)+manifest)
		result, err := Import([]File{{"in.yaml", []byte(stack("a", fromProgram) + manifest)}}, nil)
		require.NoError(t, err)

		var project struct{ Variables map[string]string }
		var inCluster map[string]any
		require.NoError(t, yaml.Unmarshal([]byte(result.Programs[0].YAML), &project))
		require.NoError(t, yaml.Unmarshal([]byte(manifest), &inCluster))
		got := project.Variables["password"]
		for _, secret := range result.Secrets {
			var printed strings.Builder
			pick := regexp.MustCompile(`^kubectl get program.pulumi.com p -o go-template='(.*)' \| `).FindStringSubmatch(secret.Command)[1]
			require.NoError(t, template.Must(template.New("").Parse(pick)).Execute(&printed, inCluster))
			got = strings.ReplaceAll(got, "${"+secret.Name+"}", strings.TrimSuffix(printed.String(), "\n"))
		}
		require.Equal(t, original, got)
	}
}

func TestEveryFieldOfAProgramIsWritten(t *testing.T) {
	manifest, err := os.ReadFile("testdata/program.yaml")
	require.NoError(t, err)
	result, err := Import([]File{{"program.yaml", manifest}, {"stack.yaml", []byte(stack("a", fromProgram))}}, nil)
	require.NoError(t, err)
	require.Empty(t, result.Notes)

	var given struct{ Program map[string]any }
	require.NoError(t, yaml.Unmarshal(manifest, &given))
	given.Program["name"], given.Program["runtime"] = "p", "yaml"
	want, err := yaml.Marshal(given.Program)
	require.NoError(t, err)
	require.YAMLEq(t, string(want), result.Programs[0].YAML)
}

func TestStacksOutsideGitGoToOneImport(t *testing.T) {
	manifests := deployed("outputs: {o: 1}") + stack("b", "stack: dev, projectRepo: git.test/b") + stack("c", "stack: dev, projectRepo: git.test/c")
	require.Regexp(t, `name 2; choose(?s:.*)none: 1 stack whose source is not in Git`, transcript(t, manifests))
	require.NotContains(t, transcript(t, manifests, "b"), "programs/")
	require.Contains(t, transcript(t, manifests, "b"), "Stack a: left out: its source is not in Git; add --repository none")
	require.Regexp(t, `"Stack a"(?s:.*)"Stack b"`, transcript(t, manifests, "b", "none"))
}

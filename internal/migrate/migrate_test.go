package migrate

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stackrun/stackrun/internal/config"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// transcript returns all that an import says. Each secret in these tests starts with hush.
func transcript(t *testing.T, manifests string, repositories ...string) string {
	t.Helper()
	result, err := Import([]File{{"in.yaml", []byte(manifests)}}, repositories)
	encoded, _ := json.Marshal(result)
	require.NotRegexp(t, "hush|aHVzaC", fmt.Sprint(string(encoded), err))
	if err != nil {
		return "error: " + err.Error()
	}
	_, err = config.ParseStacks("out", []byte(result.YAML))
	require.NoError(t, err)
	lines := []string{result.YAML}
	for _, program := range result.Programs {
		lines = append(lines, "# "+program.Path+"\n"+program.YAML)
	}
	for _, note := range result.Notes {
		lines = append(lines, note.String())
	}
	for _, secret := range result.Secrets {
		lines = append(lines, secret.Command)
	}
	return strings.Join(lines, "\n") + "\n"
}

// example is manifests, and a pattern that their transcript has to match.
type example struct{ manifests, want string }

func check(t *testing.T, examples map[string]example) {
	t.Helper()
	for name, c := range examples {
		t.Run(name, func(t *testing.T) { require.Regexp(t, c.want, transcript(t, c.manifests)) })
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	return string(data)
}

func stack(name, spec string) string {
	return "---\n{apiVersion: pulumi.com/v1, kind: Stack, metadata: {name: " + name + "}, spec: {" + spec + "}}\n"
}

func operator(spec string) string {
	return stack("a", "stack: dev, projectRepo: 'https://git.test/acme/a', "+spec)
}

func plural(spec string) string {
	return "{apiVersion: deployments.plural.sh/v1alpha1, kind: InfrastructureStack, metadata: {name: a}, spec: " +
		"{type: PULUMI, git: {url: 'https://git.test/a', ref: main, folder: a}, " + spec + "}}\n"
}

func data(kind, members string) string {
	return "---\n{apiVersion: v1, kind: " + kind + ", metadata: {name: m}, data: {" + members + "}}\n"
}

func TestGolden(t *testing.T) {
	for _, peer := range []string{"operator", "plural"} {
		manifests := read(t, "testdata/"+peer+".yaml")
		got := transcript(t, manifests)
		if *update {
			require.NoError(t, os.WriteFile("testdata/"+peer+".golden", []byte(got), 0o644))
		}
		require.Equal(t, read(t, "testdata/"+peer+".golden"), got)

		windows, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(manifests, "\n", "\r\n"))
		require.NoError(t, err)
		require.Equal(t, got, transcript(t, windows))
	}
}

func TestImport(t *testing.T) {
	const backendFrom = "envRefs: {PULUMI_BACKEND_URL: "
	check(t, map[string]example{
		"no backend is the cloud":   {operator(""), `backend: https://api.pulumi.com(?s:.*)PULUMI_ACCESS_TOKEN: \{secret`},
		"the operator keeps":        {operator(""), `onRemove: keep`},
		"Plural destroys":           {plural(""), `onRemove: destroy`},
		"backend in a variable":     {operator(backendFrom + "{type: Literal, literal: {value: 's3://b'}}}"), `backend: s3://b\n`},
		"backend in a Secret":       {operator(backendFrom + "{type: Secret, secret: {name: m, key: k}}}"), `stack: dev\n +create: false`},
		"login in a backend":        {operator("backend: 'postgres://u:hush/x@db/state'"), `create: false`},
		"? in a backend's login":    {operator("backend: 'postgres://u:1?hush@db/state'"), `create: false`},
		"token in a backend":        {plural("configuration: {pulumi: {backendUrl: 'azblob://c?sig=hush'}}"), `create: false`},
		"token in a provider":       {operator("secretsProvider: 'hashivault://k?token=hush'"), `secretsProvider: not carried`},
		"login in a value":          {plural("environment: [{name: DB, value: 'mysql://u:hush@db'}]"), `DB: \{secret`},
		"a Secret's value again":    {plural("variables: {x: hush-data}") + data("Secret", "k: aHVzaC1kYXRh"), `x: \{secret`},
		"a named value":             {operator("config: {x: [{name: DB_PASSWORD, value: hush}]}"), `value: \{secret`},
		"a secret's name is plain":  {operator("config: {secretName: db}"), `secretName: db`},
		"an object like ours":       {operator("config: {volume: {secret: true}}"), `volume: '\{"secret":true\}'`},
		"a credential like ours":    {operator("config: {x: {secret: hush}}"), `config.x: not carried`},
		"credential in a ConfigMap": {operator("configRef: {x: {name: m, key: k, json: true}}") + data("ConfigMap", `k: '{"pass": "hush"}'`), `get configmap m`},
		"a missing ConfigMap":       {operator("configRef: {x: {name: m, key: k}}"), `x: \{secret`},
		"a missing Secret":          {operator("envSecrets: [m]"), `keys of secret m are unknown`},
		"an empty passphrase":       {operator("envSecrets: [m]") + data("Secret", "PULUMI_CONFIG_PASSPHRASE: ''"), `PASSPHRASE: ""`},
		"a reserved variable":       {plural("environment: [{name: PULUMI_HOME, value: /x}]"), `not carried: env cannot set PULUMI_HOME`},
		"a missing Flux source":     {stack("a", "stack: dev, fluxSource: {sourceRef: {kind: GitRepository, name: r}}"), `approval: always\n`},
		"a retained workspace":      {operator("workspaceReclaimPolicy: Retain"), `keepWarm: 10m`},
		"a template has last word":  {operator("targets: ['**::a'], updateTemplate: {spec: {target: ['**::b']}}"), `targets:\n +- '\*\*::b'\n[^-]*env`},
		"a preview beside a deploy": {operator("preview: true") + stack("b", "stack: dev, projectRepo: git.test/acme/a"), `Stack a: left out`},
		"the same twice":            {operator("") + operator(""), `^version`},
		"two that differ":           {operator("") + operator("refresh: true"), `^error: .*differs`},
		"a short commit":            {operator("commit: abc123"), `^error: .*not a full SHA`},
		"a bad target":              {operator("targets: [web]"), `^error: .*not a URN`},
		"a wrong shape":             {operator("secretsRef: {x: hush}"), `^error: .*spec.secretsRef.x must hold keys`},
		"a password like an alias":  {operator("secrets: {x: *hush}"), `^error: in.yaml:2: .*unknown anchor`},
		"a name that cannot exist":  {stack("'a b'", ""), `^error: .*Kubernetes would refuse`},
		"a number with a point":     {plural("configuration: {pulumi: {parallel: 8.0}}"), `parallel: 8\n`},
		"JSON's own escapes": {`{"apiVersion": "pulumi.com\/v1", "kind": "Stack", "metadata": {"name": "a"},
			"spec": {"stack": "dev", "projectRepo": "git.test/a", "config": {"x": "\ud83d\ude00", "y": "\\/"}}}`, `x: ("\\U0001F600"|😀)\n +"?y"?: \\/\n`},
		"not a manifest": {"hush", `^error: .*not a Kubernetes manifest`},
	})
}

func TestRepositories(t *testing.T) {
	manifests := operator("") + stack("b", "stack: prod, projectRepo: 'https://u:hush/x@git.test/other/a.git?token=hush'")
	require.Contains(t, transcript(t, manifests), "--repository:\n  git.test/acme/a: 1 stack\n  git.test/other/a: 1 stack")
	require.Contains(t, transcript(t, manifests, "a"), "matches 2")
	require.NotContains(t, transcript(t, manifests, "git@git.test:acme/a.git"), "prod")
	require.Contains(t, transcript(t, manifests, "other/a"), "stack: prod")
}

func TestSecretsNeverShareAName(t *testing.T) {
	im, long := &importer{secrets: map[string]Secret{}}, strings.Repeat("k", 200)
	count := 0
	for _, a := range []address{{secretKind, "", "a"}, {secretKind, "x", "a"}, {secretKind, "", "a.b"}, {secretKind, "", "a-b"}, {configMapKind, "", "a"}} {
		for _, key := range []string{"c", "b.c", "b-c", "b:c", long, long + "2"} {
			_, err := config.CheckSecretName(im.dataSecret(a, key))
			require.NoError(t, err)
			count++
		}
	}
	require.Len(t, im.secrets, count)
}

// A path counts as named if one row of its kind's table has all of its parts as code.
func TestManualNamesEveryField(t *testing.T) {
	for heading, table := range map[string]fieldTable{
		"Stack": operatorFields, "Program": programFields, "Plural": pluralFields,
		"GitRepository": fluxFields[fluxRepositoryKind], "OCIRepository": fluxFields[fluxOCIKind], "Bucket": fluxFields[fluxBucketKind],
	} {
		_, part, _ := strings.Cut(read(t, "../../docs/migrate.md"), "# "+heading+"\n")
		part, _, _ = strings.Cut(part, "\n#")
		var rows []map[string]bool
		for line := range strings.Lines(part) {
			if cells := strings.Split(line, "|"); len(cells) > 2 {
				row := map[string]bool{"*": true}
				for i, code := range strings.Split(cells[1], "`") {
					for word := range strings.SplitSeq(code, ".") {
						row[word] = row[word] || i%2 == 1
					}
				}
				rows = append(rows, row)
			}
		}
		for path := range table {
			named := false
			for _, row := range rows {
				all := true
				for word := range strings.SplitSeq(path, ".") {
					all = all && row[word]
				}
				named = named || all
			}
			require.True(t, named, "docs/migrate.md does not name %s under %s", path, heading)
		}
	}
}

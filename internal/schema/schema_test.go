package schema

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/internal/config"
)

const root = "../.."

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// validator compiles a schema, which also checks it against its dialect.
func validator(t *testing.T, s *Schema) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(s.JSON()))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	compiled, err := compiler.Compile("schema.json")
	require.NoError(t, err)
	return func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value), text)
		return compiled.Validate(value)
	}
}

func TestTheCommittedFilesAreCurrent(t *testing.T) {
	for name, s := range map[string]*Schema{config.SchemaFile: Stacks(), "installation.schema.json": Installation()} {
		assert.True(t, string(s.JSON()) == read(t, root, "schemas", name), "schemas/%s is out of date; run `make schemas`", name)
	}
}

func TestTheExamplesAreValid(t *testing.T) {
	validators := map[string]func(string) error{"stackrun.yaml": validator(t, Stacks()), "installation.yaml": validator(t, Installation())}
	found := map[string]bool{}
	for _, folder := range []string{"examples", "events"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(root, folder), func(path string, _ fs.DirEntry, err error) error {
			if validate, ok := validators[filepath.Base(path)]; ok {
				found[filepath.Base(path)] = true
				assert.NoError(t, validate(read(t, path)), path)
			}
			return err
		}))
	}
	require.Len(t, found, len(validators))

	line, _, _ := strings.Cut(read(t, root, "examples", "installation.yaml"), "\n")
	require.Equal(t, string(Installation().JSON()), read(t, root, "examples", strings.TrimPrefix(line, "# yaml-language-server: $schema=")))
}

var yamlBlock = regexp.MustCompile("(?ms)^ *```yaml\n *# (stackrun|installation)\\.yaml\n(.*?)^ *```")

// An editor must not mark what someone has copied from the manual. The tests in
// test/manual give the same examples to the parser, and see that each names its file.
func TestTheDocsBlocksAreValid(t *testing.T) {
	validators := map[string]func(string) error{"stackrun": validator(t, Stacks()), "installation": validator(t, Installation())}
	pages, _ := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	examples, _ := filepath.Glob(filepath.Join(root, "examples", "*", "*.md"))
	blocks := 0
	for _, page := range append(append(pages, examples...), filepath.Join(root, "README.md")) {
		for _, match := range yamlBlock.FindAllStringSubmatch(read(t, page), -1) {
			blocks++
			assert.NoError(t, validators[match[1]](match[2]), "%s:\n%s", page, match[0])
		}
	}
	require.Greater(t, blocks, 10)
}

func TestTheSchemaAndTheParserAgreeOnStacks(t *testing.T) {
	agree(t, validator(t, Stacks()), func(text []byte) error { _, err := config.ParseStacks("", text); return err }, []string{
		"stacks: []",
		"stacks: {dir: app, stack: 1.10, watch: lib, timeout: 1d 12h}",
		"x-shared: &shared {refresh: true}\nstacks: [{<<: *shared, x-note: hello}]",
		"defaults: {drift: {schedule: '@daily'}, promoteFrom: dev}\nstacks: [{drift: ~, promoteFrom: ~, watch: ~, env: ~}]",
		"stacks: [{env: {A: 1, B: true, C: {secret: c}, D: {secretFile: d}}, config: {a: [1, {secret: b}], c: {secret: c}, d: {e: f}}}]",
		"presets: {prod: {approvers: ann, policy: {packs: [a, {path: b, config: {c: d}}]}}}\nstacks: [{approvers: {users: [a, b], count: 2}}]",
	}, []string{
		"version: 1", "version: 2\nstacks: []", "stack: []", "stacks: [app]", "stacks: [{directory: app}]",
		"stacks: [{approval: sometimes}]", "stacks: [{parallel: 0}]", "stacks: [{timeout: 90}]", "stacks: [{timeout: soon}]",
		"stacks: [{refresh: maybe}]", "stacks: [{dir: [a]}]", "stacks: [{passphrase: hunter2}]", "stacks: [{env: {A: {value: b}}}]",
		"stacks: [{env: {A: [b]}}]", "stacks: [{drift: {action: revert}}]", "stacks: [{schedules: [{schedule: '@daily'}]}]",
		"stacks: [{hooks: {before: make}}]", "stacks: [{policy: {packs: [{path: a, repository: b/c}]}}]",
		"presets: {prod: {stack: dev}}\nstacks: []", "presets: {prod: {retries: 6}}\nstacks: []", "defaults: {mode: x}\nstacks: []",
	})
}

func TestTheSchemaAndTheParserAgreeOnInstallations(t *testing.T) {
	const host = "hosts: {git: {url: 'https://git.example.com'}}\n"
	agree(t, validator(t, Installation()), func(text []byte) error { _, err := config.ParseInstallation("", text); return err }, []string{
		"name: acme",
		host + "repositories: [infra, {name: tools, poll: 1m}]\npolicy: {packs: [{path: aws, repository: tools, ref: v1}]}",
		"profiles: {default: ~}\nlogDays: 365\ncloudWatch: {dashboard: false}",
	}, []string{
		"stacks: []", "logDays: 31", "concurrency: 0", "profiles: {a: {cpu: 1000}}", "profiles: [a]", "profiles: {a: {apply: {arn: b}}}",
		"hosts: {github: {token: literal}}", "hosts: {a: {type: svn}}", host + "repositories: [{poll: 1m}]",
		"notifications: {slack: {url: {secret: a}, on: [exploded]}}", "state: {bucket: old, layout: deep}", "cloudWatch: false",
	})
}

func agree(t *testing.T, validate func(string) error, parse func([]byte) error, good, bad []string) {
	for _, text := range good {
		assert.NoError(t, parse([]byte(text)), text)
		assert.NoError(t, validate(text), text)
	}
	for _, text := range bad {
		assert.Error(t, parse([]byte(text)), text)
		assert.Error(t, validate(text), text)
	}
}

package workspace

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// referencesOf returns what app/prod reads, with ? for a name that is not worked out. In
// the files, ~ stands for a backtick.
func referencesOf(t *testing.T, runtime string, given files) string {
	all := files{"app/Pulumi.prod.yaml": "config: {app:up: acme/held/blue, other:env: green, app:hidden: {secure: x}}"}
	for name, content := range given {
		all[name] = strings.ReplaceAll(content, "~", "`")
	}
	repo, project := open(t, runtime, all)
	var names []string
	for _, reference := range NewReferences(repo).Of(project, config.Stack{Stack: "prod", Config: map[string]config.Value{"set": {Text: "red"}}}) {
		names = append(names, cmp.Or(reference.Stack, "?"))
	}
	return strings.Join(names, " ")
}

func TestTheNameOfAReference(t *testing.T) {
	const ts, py, golang = "index.ts", "__main__.py", "main.go"
	runtimes := map[string]string{ts: "nodejs", py: "python", golang: "go", "Program.cs": "dotnet", "App.java": "java", "Main.yaml": "yaml"}
	for _, c := range []struct{ file, text, want string }{
		{ts, `new pulumi.StackReference("acme/net/dev")`, "net/dev"},
		{ts, `new StackReference("base"); new StackReference('acme/shared')`, "app/base app/shared"},
		{ts, `new pulumi.StackReference(~${pulumi.getOrganization()}/net/${pulumi.getStack()}~)`, "net/prod"},
		{ts, "const env: string = getStack();\nconst net = new pulumi.StackReference('n', {\n  name: 'acme/net/' + env, // a comment\n});", "net/prod"},
		{ts, "const name = ~acme/${pulumi.getProject()}-db/dev~\nnew pulumi.StackReference('n', { name }, { parent })", "app-db/dev"},
		{ts, "const c = new pulumi.Config();\nnew pulumi.StackReference(c.require('up'))", "held/blue"},
		{ts, `new pulumi.StackReference(~o/net/${new pulumi.Config("other").get("env") ?? "dev"}~)`, "net/green"},
		{ts, "const c = new pulumi.Config()\nnew pulumi.StackReference(c.get('none') || ~o/net/${c.require('set')}~)", "net/red"},
		{ts, `new pulumi.StackReference(~${process.env.ORG}/net/dev~)`, "net/dev"},
		{ts, "function ref(project: string) {\n  return new pulumi.StackReference(~o/${project}/${getStack()}~);\n}\nref('a');\nref('b');", "a/prod b/prod"},
		{ts, "const full = (p: string): string => ~o/${p}/dev~;\nnew pulumi.StackReference(full('net'))", "net/dev"},
		{ts, "export = async () => {\n  const s = getStack();\n  new pulumi.StackReference(~o/net/${s}~);\n};", "net/prod"},
		{ts, "// new pulumi.StackReference('o/a/b')\n/* new pulumi.StackReference('o/a/b') */ let r: pulumi.StackReference", ""},
		// Each of these could be more than one stack.
		{ts, `new pulumi.StackReference(~${process.env.PROJECT}/dev~)`, "?"},
		{ts, "let env = 'dev';\nif (x) { env = 'prod' }\nnew pulumi.StackReference(~o/net/${env}~)", "?"},
		{ts, "const p = 'x'\nfor (const p of all) {\n  new pulumi.StackReference(~o/${p}/dev~)\n}", "?"},
		{ts, `new pulumi.StackReference(big ? "o/a/dev" : "o/b/dev")`, "?"},
		{ts, "const s = 'o/a/dev'\n  + suffix\nnew pulumi.StackReference(s)", "?"},
		{ts, `new pulumi.StackReference(~o/net/${pulumi.getStack().split("-")[0]}~)`, "?"},
		{ts, `new pulumi.StackReference("o/a/dev", args)`, "?"},
		{ts, "const env = 'dev'\nnew pulumi.StackReference(~o/a/${args.env}~)", "?"},
		{ts, "const c = new pulumi.Config()\nnew pulumi.StackReference(c.get('hidden') ?? 'o/a/dev')", "?"},
		{ts, "const c = new Map()\nnew pulumi.StackReference(c.get('up'))", "?"},
		{ts, "const a = b\nconst b = a + a\nnew pulumi.StackReference(a); new pulumi.StackReference(", "?"},
		{py, `pulumi.StackReference(f"{pulumi.get_organization()}/net/{pulumi.get_stack()}")`, "net/prod"},
		{py, "cfg = pulumi.Config()\nref = StackReference(\n    'n',\n    stack_name=cfg.require('up'),  # a comment\n)", "held/blue"},
		{py, `StackReference("n", "o/{}/{}".format("net", get_stack()))`, "net/prod"},
		{py, `StackReference("o/%s/%s" % ("net", pulumi.Config().get("none", "dev")), opts=o)`, "net/dev"},
		{py, "def ref(project, env):\n    \"\"\"Like StackReference('a/b/c').\"\"\"\n    return StackReference(f'o/{project}/{env}')\n\nref(env='dev', project='net')", "net/dev"},
		{py, "for p in names:\n    StackReference(f'o/{p}/dev')", "?"},
		{golang, "func main() {\n\tpulumi.Run(func(ctx *pulumi.Context) error {\n\t\tslug := fmt.Sprintf(\"%s/net/%v\", ctx.Organization(), ctx.Stack())\n\t\tpulumi.NewStackReference(ctx, slug, nil)\n\t})\n}", "net/prod"},
		{golang, "func main() {\n\tc := config.New(ctx, \"\")\n\tpulumi.NewStackReference(ctx, \"n\", &pulumi.StackReferenceArgs{\n\t\tName: pulumi.String(c.Require(\"up\")),\n\t})\n}", "held/blue"},
		{golang, "const (\n\tproject = \"net\"\n)\n\nfunc main() {\n\tpulumi.NewStackReference(ctx, \"o/\"+project+\"/\"+config.Get(ctx, \"other:env\"), nil)\n}", "net/green"},
		{"Program.cs", `var net = new StackReference($"acme/net/{Deployment.Instance.StackName}");`, "net/prod"},
		{"App.java", "public class App {\n  void f() {\n    new StackReference(String.format(\"o/net/%s\", ctx.stackName()));\n  }\n}", "net/prod"},
		{"Main.yaml", "variables: {v: 'o/net/${pulumi.stack}'}\nresources:\n  a: {type: pulumi:pulumi:StackReference, properties: {name: '${v}'}}\n" +
			"  b: {type: pulumi:pulumi:StackReference, properties: {name: '${up}'}}\n  o/key/dev: {type: pulumi:pulumi:StackReference}\n" +
			"  d: {type: pulumi:pulumi:StackReference, properties: {name: '${a.outputs.next}'}}", "net/prod held/blue key/dev ?"},
	} {
		require.Equal(t, c.want, referencesOf(t, runtimes[c.file], files{"app/" + c.file: c.text}), c.text)
	}
}

func TestALibrarysReferenceCountsForThoseWhoCallIt(t *testing.T) {
	for program, want := range map[string]string{
		"import { network } from 'lib'\nnetwork()":                                    "net/prod",
		"import * as lib from 'lib'\nlib.ref('db')":                                   "db/prod",
		"import { Service } from 'lib'\nnew Service('a')":                             "net/prod",
		"import { tags } from 'lib'\ntags()":                                          "",
		"import { network as n } from 'lib'\nn()":                                     "net/prod",
		"import { ref } from 'lib'\nnames.map(ref)":                                   "?",
		"import { DNS } from 'lib'\nnew pulumi.StackReference(DNS)":                   "dns/global",
		"import * as lib from 'lib'\nnew pulumi.StackReference('x', {name: lib.DNS})": "dns/global",
	} {
		require.Equal(t, want, referencesOf(t, "nodejs", files{
			"package.json": `{"workspaces": ["*"]}`, "app/package.json": `{"dependencies": {"lib": "*"}}`, "lib/package.json": `{"name": "lib"}`,
			"app/index.ts": program, "app/index.test.ts": "new pulumi.StackReference('o/test/dev')",
			"app/inner/Pulumi.yaml": "name: inner", "app/inner/index.ts": "new pulumi.StackReference('o/inner/dev')",
			"lib/index.ts": `export const DNS = "o/dns/global";
export function ref(project: string) {
  return new pulumi.StackReference(~o/${project}/${pulumi.getStack()}~);
}
export const network = () => ref("net");
export class Service {
  constructor() { network(); }
}
export function tags() {}`,
		}), program)
	}
}

func TestOrderAddsOnlyWhatAPushWouldTake(t *testing.T) {
	reads := map[string][]string{"app": {"a", "app", "gone", "far"}, "a": {"b"}, "b": {"app"}, "far": nil}
	for i := range maxUpstreams + 1 {
		reads["wide"], reads[fmt.Sprint("w", i)] = append(reads["wide"], fmt.Sprint("w", i)), nil
	}
	given := files{}
	for name, others := range reads {
		given[name+"/Pulumi.yaml"] = "name: " + name + "\nruntime: yaml\nresources:\n"
		for _, other := range others {
			given[name+"/Pulumi.yaml"] += "  o/" + other + "/dev: {type: pulumi:pulumi:StackReference}\n"
		}
	}
	given["far/Pulumi.yaml"] += "backend: {url: 's3://elsewhere'}"
	repo, _ := open(t, "yaml", given)
	stacks := map[string]Listed{}
	for name := range reads {
		project, err := selection.Locate(repo.tree, name)
		require.NoError(t, err)
		stacks[name+"/dev"] = Listed{project, config.Stack{Stack: "dev"}}
	}
	missing, doubts := NewReferences(repo).Order(stacks)
	require.Equal(t, []Dependency{
		{Reference{"a/Pulumi.yaml", 4, "b/dev"}, "a/dev", "b/dev"}, {Reference{"app/Pulumi.yaml", 4, "a/dev"}, "app/dev", "a/dev"},
	}, missing[:2])
	require.Len(t, doubts, 4)
	for i, doubt := range []string{"reads gone/dev, which is no stack", "reads far/dev, which is no stack", "b/dev reads app/dev, which reads it in turn", "takes only 20"} {
		require.Contains(t, doubts[i].Message, doubt)
	}

	var wide []string
	for _, dependency := range missing[2:] {
		wide = append(wide, dependency.On)
	}
	parse := func(names []string) error {
		_, err := config.ParseStacks("", fmt.Appendf(nil, "stacks: [{dependsOn: [%s]}]", strings.Join(names, ", ")))
		return err
	}
	require.NoError(t, parse(wide))
	require.Error(t, parse(append(wide, "one/more")))
}

package workspace

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// files are contents by path. The content "submodule" stands for one.
type files map[string]string

// open returns a repository whose project is in app.
func open(t *testing.T, runtime string, given files) (*Repo, selection.Project) {
	t.Helper()
	all := files{"app/Pulumi.yaml": "name: app\nruntime: " + runtime}
	maps.Copy(all, given)
	var entries []selection.Entry
	for name, content := range all {
		e := selection.Entry{Path: name, Mode: selection.File}
		if content == "submodule" {
			e.Mode = selection.Submodule
		}
		entries = append(entries, e)
	}
	tree := selection.NewTree(entries, func(e selection.Entry) ([]byte, error) { return []byte(all[e.Path]), nil })
	project, err := selection.Locate(tree, "app")
	require.NoError(t, err)
	return New(tree), project
}

func TestNeeds(t *testing.T) {
	for _, c := range []struct {
		name, runtime string
		files         files
		want, warning string
	}{
		{"npm, with a cycle, a BOM and a published version", "nodejs", files{
			"package.json": "\uFEFF{\r\n\"workspaces\": [\"app\", \"./l/*\", \"!l/out\"]}", "package-lock.json": "",
			"app/package.json": `{"dependencies": {"a": "^1.0.0", "old": "^1", "out": "*"}}`,
			"l/a/package.json": `{"name": "a", "version": "1.2.0", "devDependencies": {"b": "*"}}`,
			"l/b/package.json": `{"name": "b", "dependencies": {"a": "*"}}`, "l/out/package.json": `{"name": "out"}`,
			"l/old/package.json": `{"name": "old", "version": "2.0.0"}`,
		}, "l/a/** l/b/** package-lock.json package.json", ""},
		{"yarn's long form", "{name: nodejs}", files{
			"package.json": `{"workspaces": {"packages": ["*"]}}`, "yarn.lock": "",
			"app/package.json": `{"dependencies": {"a": "workspace:^"}}`, "a/package.json": `{"name": "a"}`,
		}, "a/** package.json yarn.lock", ""},
		{"pnpm aliases and links", "nodejs", files{
			"pnpm-workspace.yaml": "packages: ['**']", "pnpm-lock.yaml": "", "a/package.json": `{"name": "@x/a"}`, "[b]/x": "",
			"app/package.json": `{"dependencies": {"z": "workspace:@x/a@*", "b": "link:../[b]", "sdk": "file:sdks/x"}}`,
		}, "[[]b]/** a/** pnpm-lock.yaml pnpm-workspace.yaml", ""},
		{"outside the workspace", "nodejs", files{"package.json": `{"workspaces": ["l/*"]}`, "app/package.json": "{}"}, "", ""},
		{"another runtime's manifests", "yaml", files{"package.json": "{}", "go.mod": "module m"}, "", ""},
		{"a submodule", "nodejs", files{"app/package.json": `{"dependencies": {"a": "file:../sub/a"}}`, "sub": "submodule"}, "sub/**", ""},
		{"a path that leaves", "nodejs", files{"app/package.json": `{"dependencies": {"a": "file:../../a"}}`}, "", "leaves the repository"},
		{"a broken manifest", "nodejs", files{"app/package.json": "{"}, "", "cannot be parsed"},
		{"an enclosing Go module", "go", files{
			"go.mod": "module x.io/m\r\n", "go.sum": "", "app/main.go": `package main; import ("fmt"; "x.io/m/a")`,
			"app/main_test.go": `package main; import "x.io/m/a/sub"`, "a/sub/s.go": "package sub", "b/b.go": "package b",
			"a/a.go": "package a\nimport \"x.io/m/b\"\n//go:embed all:files\nvar f string",
		}, "a/*.go a/files b/** go.mod go.sum", ""},
		{"replace", "go", files{
			"app/go.mod": "module app\nreplace x.io/l => ../l\nreplace x.io/u => ../../u", "app/main.go": `package main; import "x.io/l"`,
			"l/go.mod": "module x.io/l", "l/l.go": "package l",
		}, "l/**", ""},
		{"go.work", "go", files{
			"go.work": "use (\n./app\n./l\n./u\n)", "app/go.mod": "module app", "app/main.go": `package main; import "x.io/l/p"`,
			"l/go.mod": "module x.io/l", "l/p/p.go": "package p", "u/go.mod": "module x.io/u",
		}, "go.work l/go.mod l/p/**", ""},
		{"pip", "python", files{
			"app/requirements.txt": "pulumi>=3\r\n-e ../a[x] # ours\r\n-r ../r/base.txt\r\n# -e ../u\r\ng @ git+https://x.io/g",
			"r/base.txt":           "-r base.txt\nb @ file:../%62", "a/setup.py": "", "b/x.py": "", "u/x.py": "",
		}, "a/** b/** r/base.txt", ""},
		{"uv", "python", files{
			"pyproject.toml": "[tool.uv.workspace]\nmembers = ['*']\n[tool.uv.sources]\nmy-a = {workspace = true}\nu = {workspace = true}", "uv.lock": "",
			"app/pyproject.toml": "[project]\nname = 'app'\n[dependency-groups]\ndev = ['My_A>=1', {include-group = 'x'}]",
			"a/pyproject.toml":   "[project]\nname = 'my.a'\ndependencies = ['b']\n[dependency-groups]\ndev = ['u']\n[tool.uv.sources]\nb = [{path = '../b'}]",
			"u/pyproject.toml":   "[project]\nname = 'u'", "b/x.py": "",
		}, "a/** b/** pyproject.toml uv.lock", ""},
		{"Poetry at the root", "python", files{
			"pyproject.toml": "[tool.poetry.dependencies]\npython = '^3'\na = {path = 'a', develop = true}", "poetry.lock": "", "a/x.py": "",
		}, "a/** poetry.lock pyproject.toml", ""},
		{"packages and plugins", "yaml\npackages: {c: ../c, aws: aws@7}\nplugins: {providers: [{name: p, path: ../p}]}", files{
			"c/PulumiPlugin.yaml": "runtime: python", "c/requirements.txt": "../l", "l/x.py": "", "p/x": "",
		}, "c/** l/** p/**", ""},
		{"ProjectReference", "dotnet", files{
			"app/a.csproj": `<Project><ItemGroup><ProjectReference Include="..\l\l.csproj"/></ItemGroup></Project>`,
			"l/l.csproj":   "<Project/>", "Directory.Build.props": "",
		}, "Directory.Build.props l/**", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			repo, project := open(t, c.runtime, c.files)
			var patterns []string
			for _, need := range repo.Needs(project) {
				patterns = append(patterns, need.Pattern)
			}
			require.Equal(t, c.want, strings.Join(patterns, " "))
			if c.warning == "" {
				require.Empty(t, repo.Warnings())
			} else {
				require.ErrorContains(t, config.Problems(repo.Warnings()), c.warning)
			}
		})
	}
}

func TestHazards(t *testing.T) {
	const arn, aws = `"arn:aws:iam::111111111111:role/x"`, "import * as aws from '@pulumi/aws'\n"
	for _, c := range []struct {
		file, text string
		line       int
		message    string
	}{
		{"Pulumi.dev.yaml", "config:\n  aws:assumeRoles:\n    - roleArn: " + arn, 3, fixedRole},
		{"Main.yaml", "resources:\n  p:\n    type: pulumi:providers:aws\n    properties: {assumeRole: {roleArn: " + arn + "}}", 4, fixedRole},
		{"a.ts", aws + "new aws.Provider('p', {assumeRoles: [{\nroleArn: " + arn + "}]})", 3, fixedRole},
		{"a.py", "import pulumi_aws\nROLE = " + arn + "\nProvider(assume_role=Args(role_arn=ROLE))", 3, fixedRole},
		{"a.go", "x{ AssumeRole: &aws.Args{RoleArn: pulumi.String(" + arn + ")}}", 1, fixedRole},
		{"Main.yaml", "resources:\n  i:\n    type: docker-build:Image", 3, imageBuild},
		{"a.ts", "import * as x from '@pulumi/awsx'\nnew x.ecr.Image('i')", 2, imageBuild},
		{"a.js", "const {Image} = require('@pulumi/docker')\nnew Image('i')", 2, imageBuild},
		{"a.py", "from pulumi_docker_build import Image as Build\nBuild('i')", 2, imageBuild},
		{"a.go", "import \"github.com/pulumi/pulumi-docker/sdk/v4/go/docker\"\ndocker.NewImage(ctx)", 2, imageBuild},
		{"Pulumi.dev.yaml", "config:\n  app:role: " + arn, 0, ""},
		{"a.ts", aws + "({assumeRolePolicy: {Action: 'sts:AssumeRole'}, roleArn: " + arn + "})", 0, ""},
		{"a.ts", aws + "// assumeRole: {roleArn: " + arn + "}", 0, ""},
		{"a.ts", "import * as docker from '@pulumi/docker'\nnew docker.RemoteImage('i'); new gcp.compute.Image('i')", 0, ""},
		{"a.test.ts", "import * as d from '@pulumi/docker'\nnew d.Image('i')", 0, ""},
	} {
		t.Run(fmt.Sprintf("%s:%d", c.file, c.line), func(t *testing.T) {
			repo, project := open(t, "yaml", files{"app/" + c.file: c.text})
			repo.Inspect(project, config.Stack{Stack: "dev"}, "stackrun.yaml")
			if c.line == 0 {
				require.Empty(t, repo.Warnings())
			} else {
				require.Equal(t, []config.Problem{{File: "app/" + c.file, Line: c.line, Message: c.message}}, repo.Warnings())
			}
		})
	}
}

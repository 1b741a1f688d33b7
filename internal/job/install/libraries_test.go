package install

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

func TestLibrariesAreBuiltWhereTheProgramLacksThem(t *testing.T) {
	const (
		builds  = `"scripts": {"build": "tsc"}`
		install = ".: pnpm install --frozen-lockfile"
		both    = install + "; ./libs/b: pnpm run build; ./libs/a: pnpm run build"
		onlyB   = install + "; ./libs/b: pnpm run build"
	)
	type files = map[string]string
	a := func(entry string) files {
		return files{"libs/a/package.json": `{` + entry + builds + `, "devDependencies": {"b": "*"}}`, "libs/a/src/index.ts": ""}
	}
	for name, c := range map[string]struct {
		files       files
		setup       config.Setup
		want, error string
	}{
		"in order, though they form a cycle": {want: both},
		"by exports":                         {files: a(`"exports": {".": {"import": ["./dist/index.js"]}, "./hidden": null},`), want: both},
		"by a pattern":                       {files: a(`"exports": {"./*": "./dist/*.js"},`), want: both},
		"by types":                           {files: a(`"main": "src/index.ts", "types": "dist/index.d.ts",`), want: both},
		"with no entry":                      {files: a(""), want: both},
		"not from sources":                   {files: a(`"main": "src", "exports": {"./*": "./src/*.ts"},`), want: onlyB},
		"not if committed":                   {files: files{"libs/a/dist/index.js": ""}, want: onlyB},
		"not without a script":               {files: files{"libs/a/package.json": `{"main": "dist", "dependencies": {"b": "*"}}`}, want: onlyB},
		"not after a hook": {
			setup: config.Setup{Hooks: map[config.Stage][]string{config.AfterInstall: {"cd ../libs/a; mkdir dist; touch dist/index.js"}}}, want: onlyB,
		},
		"not without an install": {setup: config.Setup{Install: config.InstallNone}},
		"after Pulumi's install": {setup: config.Setup{Install: config.InstallUnlocked}, want: "./app: pulumi install --no-plugins" + both[len(install):]},
		"a compiled program":     {files: files{"app/package.json": `{"main": "dist/index.js", ` + builds + `}`}, want: install + "; ./app: pnpm run build"},
		"one that is Pulumi's main": {
			files: files{"app/Pulumi.yaml": "name: app\nruntime: nodejs\nmain: dist/", "app/package.json": `{` + builds + `}`}, want: install + "; ./app: pnpm run build",
		},
		"not one that Pulumi compiles": {files: files{"app/package.json": `{"main": "bin/index.js", ` + builds + `}`, "app/index.ts": ""}, want: install},
		"a failure":                    {files: files{"libs/b/broken": ""}, want: onlyB, error: "building libs/b, which the program needs: exit status 1"},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{
				"pnpm-lock.yaml": "importers:\n  app:\n", "app/Pulumi.yaml": "name: app\nruntime: nodejs",
				"app/package.json":    `{"dependencies": {"@x/a": "*", "published": "*"}, ` + builds + `}`,
				"libs/a/package.json": a(`"main": "dist/index.js",`)["libs/a/package.json"],
				"libs/b/package.json": `{"main": "dist", "peerDependencies": {"@x/a": "*"}, ` + builds + `}`,
				"libs/c/package.json": `{"main": "dist", ` + builds + `}`, "node_modules/published/package.json": `{"main": "dist", ` + builds + `}`,
				"node_modules/@x/a": "->libs/a", "libs/a/node_modules/b": "->libs/b", "node_modules/c": "->libs/c",
			}
			maps.Copy(all, c.files)
			started, err := installed(t, c.setup, all)
			require.Equal(t, c.want, started)
			if c.error == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.error)
			}
		})
	}
}

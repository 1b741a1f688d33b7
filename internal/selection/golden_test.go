package selection

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/test/golden"
)

// everyInput sets all that a fingerprint covers.
const everyInput = `
stacks:
  - dir: app
    stack: acme/prod
    profile: production
    backend: https://api.pulumi.com
    watch: [lib, "proto/*.proto"]
    ignore: ["**/*.md"]
    config: {text: a, "aws:region": b, worker.release: r2, hidden: {secret: s}, tree: {list: [1, true, {secret: n}]}}
    env: {PLAIN: 1, HIDDEN: {secret: e}, FILE: {secretFile: f}}
    passphrase: {secret: p}
    targets: ["**::a"]
    replace: ["**::b"]
    targetDependents: true
    pulumiVersion: 3.277.0
    submodules: true
    install: unlocked
    installEnv: {TOKEN: {secret: t}}
    hooks: {afterInstall: make, beforeApply: [one, two]}
    files: {key.txt: {secret: k}}
    environments: [team/shared]
    tags: {owner: platform}
  - dir: app
`

// A fingerprint that comes out differently after an upgrade would redeploy its stack.
func TestFingerprintsAreThoseOfEachRelease(t *testing.T) {
	files := tree(map[string]string{
		"app/Pulumi.yaml": "name: app\nmain: ../src\nstackConfigDir: ../config", "app/shared": "-> ../linked", "app/README.md": "words",
		"config/Pulumi.dev.yaml": "dev", "config/Pulumi.prod.yaml": "prod", "src/main.py": "main", "linked/a": "a",
		"lib/b": "b", "proto/c.proto": "c", "proto/d.txt": "d", "stackrun.yaml": everyInput,
	})
	stacks, err := config.ParseStacks("stackrun.yaml", []byte(everyInput))
	require.NoError(t, err)
	type taken struct {
		Fingerprint Fingerprint `json:"fingerprint"`
		Code        string      `json:"code"`
		State       string      `json:"state"`
	}
	var all []taken
	for _, s := range stacks {
		project, err := Locate(files, s.Dir)
		require.NoError(t, err)
		target, err := NewTarget(s, project)
		require.NoError(t, err)
		fingerprint, code, err := Take(files, project, target)
		require.NoError(t, err)
		all = append(all, taken{fingerprint, code, string(target.State())})
	}
	encoded, err := json.Marshal(all)
	require.NoError(t, err)
	golden.Current(t, "fingerprints.json", encoded)
	for path, released := range golden.Released(t, "fingerprints.json") {
		require.JSONEq(t, string(released), string(encoded), path)
	}
}

// Package internal holds all of stackrun's logic. This test keeps it in shape.
package internal

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/stackrun/stackrun/"

// order lists the packages from the bottom up. Each may import those before it. A subpackage
// that is not listed has its parent's place, so those of one parent may import each other.
var order = strings.Fields(`
	safefile terminal proc config schema change redact inventory standin lfs
	selection workspace lifecycle capacity pull comment migrate compare telemetry
	table forge protocol overview
	store gitrepo artifact launch identity objects cache secrets backend cloudtrail pulumi
	control/repos control/source control/gaps control/approvals control/pushes control/pulls control/tasks control/runners control/activity control/estate control/setup
	ingest control report wake api job
	cloud account local cli
`)

// pure lists the packages that decide, and so do no I/O.
var pure = strings.Fields("selection workspace lifecycle capacity pull comment migrate compare overview")

// list returns, for each package, what the template's field of it holds.
func list(t *testing.T, field string) map[string][]string {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join ."+field+` " "}}`, module+"...").Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		names := strings.Fields(line)
		packages[strings.TrimPrefix(names[0], module)] = names[1:]
	}
	return packages
}

// rank returns a package's place in the order, or -1.
func rank(pkg string) int {
	for name := strings.TrimPrefix(pkg, "internal/"); name != "."; name = path.Dir(name) {
		if i := slices.Index(order, name); i >= 0 {
			return i
		}
	}
	return -1
}

func TestImportsPointDown(t *testing.T) {
	for pkg, imports := range list(t, "Imports") {
		if !strings.HasPrefix(pkg, "internal/") {
			continue
		}
		require.NotEqual(t, -1, rank(pkg), "give %s a place in the order", pkg)
		for _, imported := range imports {
			if own, ok := strings.CutPrefix(imported, module); ok {
				require.True(t, strings.HasPrefix(own, "internal/") && rank(own) <= rank(pkg), "%s imports %s", pkg, own)
			}
			require.False(t, strings.HasPrefix(imported, "github.com/pulumi/") && !strings.HasPrefix(pkg, "internal/pulumi"), "%s imports Pulumi's SDK", pkg)
			if slices.Contains(pure, strings.TrimPrefix(pkg, "internal/")) {
				require.NotRegexp(t, `^(os|net|context|crypto/rand|math/rand)\b`, imported, "%s has to stay pure", pkg)
			}
		}
	}
}

func TestBinariesLinkOnlyWhatTheyNeed(t *testing.T) {
	dependencies := list(t, "Deps")
	for _, ban := range []struct{ binaries, imports, reason string }{
		{"functions/", `aws-cdk-go|pulumi/pulumi|bbolt|cobra`, "every megabyte is paid for in each cold start"},
		{"functions/", `gocloud\.dev|cloud\.google\.com|/Azure/|lib/pq`, "only a runner reaches a backend"},
		{"functions/", `service/cloudtrail`, "only a runner has a stack's credentials to look up events with"},
		{"internal/", `internal/pulumi/courier`, "each test would have to link its libraries"},
		{"functions/", `internal/schema|jsonschema`, "the schemas are for editors"},
		{"functions/webhook", `go-github|gitlab-org|gitea|forge/bitbucket|go-git|huma|service/(ecs|s3)$`, "a Git host waits only five seconds"},
		{"functions/webhook", `internal/artifact|go-containerregistry|service/ecr`, "word of a new artifact is only stored"},
		{"runner", `go-containerregistry`, "a runner gets signed addresses, and no registry's login"},
		{"runner", `service/dynamodb|internal/store`, "a runner reaches stackrun through the API alone"},
		{"cmd/stackrun", `aws-cdk-go`, "the CLI must work without Node"},
	} {
		checked := 0
		for pkg, imports := range dependencies {
			if strings.HasPrefix(pkg, ban.binaries) {
				checked++
				for _, imported := range imports {
					require.NotRegexp(t, ban.imports, imported, "%s: %s", pkg, ban.reason)
				}
			}
		}
		require.NotZero(t, checked, ban.binaries)
	}
}

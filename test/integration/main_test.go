//go:build integration

// Package integration tests the AWS side against stand-ins on loopback: moto,
// Lambda's runtime interface emulator, Gitea and an IAM evaluator. Nothing here
// reaches AWS.
package integration

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

func TestMain(m *testing.M) {
	harness.Main(m, "./functions/...", "./runner", "./infra/app", "./infra/stackrun-install", "./test/sandbox", "./test/pulumi-language-content")
}

func startMoto(t *testing.T) *standin.Moto {
	t.Helper()
	harness.Tool(t, "moto_server")
	moto, err := standin.StartMoto()
	require.NoError(t, err)
	t.Cleanup(moto.Close)
	return moto
}

func serveMoto(t *testing.T) string {
	server := httptest.NewServer(startMoto(t))
	t.Cleanup(server.Close)
	return server.URL
}

// object is JSON of any shape.
type object = map[string]any

// at follows keys and indexes into JSON, and returns nil where there is nothing.
func at(value any, path ...any) any {
	for _, step := range path {
		switch step := step.(type) {
		case string:
			members, _ := value.(object)
			value = members[step]
		case int:
			if items := list(value); step < len(items) {
				value = items[step]
			} else {
				return nil
			}
		}
	}
	return value
}

func text(value any, path ...any) string {
	s, _ := at(value, path...).(string)
	return s
}

func list(value any, path ...any) []any {
	items, _ := at(value, path...).([]any)
	return items
}

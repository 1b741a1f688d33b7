package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/golden"
)

// names collects what a generated client is built on: each route with its ID and
// parameters, and each schema with the types of its properties.
func names(at string, node any, found map[string]bool) {
	switch node := node.(type) {
	case map[string]any:
		for key, member := range node {
			if text, isText := member.(string); !isText {
				names(at+"/"+key, member, found)
			} else if key == "operationId" || key == "$ref" || key == "type" || key == "name" {
				found[fmt.Sprint(at, "/", key, "=", text)] = true
			}
		}
	case []any:
		for _, item := range node {
			if text, isText := item.(string); isText {
				found[at+"="+text] = true
			}
			names(at, item, found)
		}
	}
}

func TestTheAPIKeepsEveryNameThatAReleaseHad(t *testing.T) {
	answer := httptest.NewRecorder()
	(&Server{}).Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, protocol.Prefix+"/openapi.json", nil))
	golden.Current(t, "openapi.json", answer.Body.Bytes())
	namesIn := func(document []byte) map[string]bool {
		var root any
		require.NoError(t, json.Unmarshal(document, &root))
		found := map[string]bool{}
		names("", root, found)
		return found
	}
	now := namesIn(answer.Body.Bytes())
	for path, document := range golden.Released(t, "openapi.json") {
		had := namesIn(document)
		require.Contains(t, had, "/components/schemas/Run/properties/id/type=string")
		for name := range had {
			assert.True(t, now[name], "%s has %s", path, name)
		}
	}
}

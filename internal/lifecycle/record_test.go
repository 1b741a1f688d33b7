package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARecordsNameIsReadAsItWasWritten(t *testing.T) {
	for name, id := range map[string]RecordID{
		"app/dev":                       {Stack: "app/dev"},
		"app/dev@host/acme/infra#7":     {"app/dev", "host/acme/infra", "7"},
		"app/dev@a/b#queue/fix#1@v2/pr": {"app/dev", "a/b", "queue/fix#1@v2/pr"},
	} {
		require.Equal(t, id, ParseRecordID(name))
		require.Equal(t, name, id.String())
		require.Equal(t, name != "app/dev", id.Previews())
	}
}

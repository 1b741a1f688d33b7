package cloud

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/table"
)

func TestStreamServesEachKeyOnceAndReportsTheFirstFailure(t *testing.T) {
	var event events.DynamoDBEvent
	require.NoError(t, json.Unmarshal([]byte(`{"Records": [
		{"eventName": "INSERT", "dynamodb": {"SequenceNumber": "1", "Keys": {"pk": {"S": "good"}, "sk": {"S": "s"}}}},
		{"eventName": "MODIFY", "dynamodb": {"SequenceNumber": "2", "Keys": {"pk": {"S": "good"}, "sk": {"S": "s"}}}},
		{"eventName": "REMOVE", "dynamodb": {"SequenceNumber": "3", "Keys": {"pk": {"S": "gone"}, "sk": {"S": "s"}}}},
		{"eventName": "INSERT", "dynamodb": {"SequenceNumber": "4", "Keys": {"pk": {"N": "1"}}}},
		{"eventName": "INSERT", "dynamodb": {"SequenceNumber": "5", "Keys": {"pk": {"S": "bad"}, "sk": {"S": "1"}}}},
		{"eventName": "INSERT", "dynamodb": {"SequenceNumber": "6", "Keys": {"pk": {"S": "bad"}, "sk": {"S": "2"}}}}
	]}`), &event))
	var mu sync.Mutex
	var served []string
	response, err := Stream(func(_ context.Context, key table.Key) error {
		mu.Lock()
		defer mu.Unlock()
		if served = append(served, key.String()); key.Partition == "bad" {
			return errors.New("the table is down")
		}
		return nil
	})(t.Context(), event)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"good s", "bad 1", "bad 2"}, served)
	require.Equal(t, []events.DynamoDBBatchItemFailure{{ItemIdentifier: "5"}}, response.BatchItemFailures)
}

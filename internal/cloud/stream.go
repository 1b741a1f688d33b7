package cloud

import (
	"context"
	"log/slog"

	"github.com/aws/aws-lambda-go/events"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/table"
)

// StreamHandler is the handler of a function that reads the table's stream.
type StreamHandler = func(context.Context, events.DynamoDBEvent) (events.DynamoDBEventResponse, error)

// Stream serves a batch of the table's stream. A stream record is only a wake-up,
// so nothing but its key is read, and each key is served once.
//
// Lambda replays everything from the first record that is reported as failed.
func Stream(serve func(context.Context, table.Key) error) StreamHandler {
	return func(ctx context.Context, event events.DynamoDBEvent) (events.DynamoDBEventResponse, error) {
		ctx, cancel := WithMargin(ctx)
		defer cancel()
		failed := make([]bool, len(event.Records))
		seen := map[table.Key]bool{}
		var group errgroup.Group
		group.SetLimit(8)
		for i, record := range event.Records {
			key := table.Key{Partition: text(record, table.AttrPartition), Sort: text(record, table.AttrSort)}
			// A record without our keys would not get better by being retried.
			if seen[key] || key.Partition == "" || key.Sort == "" || record.EventName == string(events.DynamoDBOperationTypeRemove) {
				continue
			}
			seen[key] = true
			group.Go(func() error {
				if err := serve(ctx, key); err != nil {
					slog.ErrorContext(ctx, "serving a stream record", "record", key.String(), "error", err)
					failed[i] = true
				}
				return nil
			})
		}
		_ = group.Wait()
		response := events.DynamoDBEventResponse{BatchItemFailures: []events.DynamoDBBatchItemFailure{}}
		for i, record := range event.Records {
			if failed[i] {
				response.BatchItemFailures = append(response.BatchItemFailures, events.DynamoDBBatchItemFailure{ItemIdentifier: record.Change.SequenceNumber})
				break
			}
		}
		return response, nil
	}
}

// text checks a key's type first, since the accessor panics on any other.
func text(record events.DynamoDBEventRecord, name string) string {
	if value, ok := record.Change.Keys[name]; ok && value.DataType() == events.DataTypeString {
		return value.String()
	}
	return ""
}

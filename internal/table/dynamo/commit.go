package dynamo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stackrun/stackrun/internal/table"
)

// Commit implements [table.Table].
//
// The SDK resends a request whose reply was lost, and a write that did commit
// then fails its own condition. Each item therefore carries the ID of the commit
// that wrote it, and a failed condition on one's own item counts as success.
func (t *Table) Commit(ctx context.Context, writes ...table.Write) error {
	if err := table.Check(writes); err != nil || len(writes) == 0 {
		return err
	}
	writer := rand.Text()
	var err error
	if len(writes) == 1 && !writes[0].Check {
		// A transaction costs twice as much, and one write is atomic anyway.
		err = t.writeOne(ctx, writes[0], writer)
	} else {
		err = t.transact(ctx, writes, writer)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", writes[0].Key, err)
	}
	return nil
}

// condition is the expression that holds while a record is at a version.
type condition struct {
	expression *string
	names      map[string]string
	values     item
}

func atVersion(version int64) condition {
	names := map[string]string{"#v": table.AttrVersion}
	if version == 0 {
		return condition{new("attribute_not_exists(#v)"), names, nil}
	}
	return condition{new("#v = :v"), names, item{":v": number(version)}}
}

const returnOld = types.ReturnValuesOnConditionCheckFailureAllOld

func (t *Table) writeOne(ctx context.Context, w table.Write, writer string) error {
	var err error
	if c := atVersion(w.Version); w.Delete {
		_, err = t.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: &t.name, Key: encodeKey(w.Key),
			ConditionExpression: c.expression, ExpressionAttributeNames: c.names, ExpressionAttributeValues: c.values,
		})
	} else {
		_, err = t.client.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: &t.name, Item: encode(w, writer), ReturnValuesOnConditionCheckFailure: returnOld,
			ConditionExpression: c.expression, ExpressionAttributeNames: c.names, ExpressionAttributeValues: c.values,
		})
	}
	if failed, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		if textOf(failed.Item[table.AttrWriter]) == writer {
			return nil
		}
		return table.ErrConflict
	}
	if _, ok := errors.AsType[*types.TransactionConflictException](err); ok {
		return table.ErrConflict
	}
	return err
}

func (t *Table) transact(ctx context.Context, writes []table.Write, writer string) error {
	actions := make([]types.TransactWriteItem, len(writes))
	for i, w := range writes {
		switch c := atVersion(w.Version); {
		case w.Check:
			actions[i].ConditionCheck = &types.ConditionCheck{
				TableName: &t.name, Key: encodeKey(w.Key),
				ConditionExpression: c.expression, ExpressionAttributeNames: c.names, ExpressionAttributeValues: c.values,
			}
		case w.Delete:
			actions[i].Delete = &types.Delete{
				TableName: &t.name, Key: encodeKey(w.Key),
				ConditionExpression: c.expression, ExpressionAttributeNames: c.names, ExpressionAttributeValues: c.values,
			}
		default:
			actions[i].Put = &types.Put{
				TableName: &t.name, Item: encode(w, writer), ReturnValuesOnConditionCheckFailure: returnOld,
				ConditionExpression: c.expression, ExpressionAttributeNames: c.names, ExpressionAttributeValues: c.values,
			}
		}
	}
	_, err := t.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: actions, ClientRequestToken: &writer})
	cancelled, ok := errors.AsType[*types.TransactionCanceledException](err)
	if !ok {
		return err
	}
	for _, reason := range cancelled.CancellationReasons {
		switch aws.ToString(reason.Code) {
		case "ConditionalCheckFailed", "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded":
			if textOf(reason.Item[table.AttrWriter]) == writer {
				return nil
			}
			// The SDK retries none of these. The caller's loop does, with a pause.
			err = table.ErrConflict
		}
	}
	return err
}

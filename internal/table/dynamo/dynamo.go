// Package dynamo keeps the table in DynamoDB. Reads are strongly consistent,
// except for the due index, and nothing scans.
package dynamo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stackrun/stackrun/internal/table"
)

// Table is a [table.Table] in DynamoDB.
type Table struct {
	client *dynamodb.Client
	name   string
}

// New returns the table of the given name.
func New(client *dynamodb.Client, name string) *Table { return &Table{client, name} }

// Get implements [table.Table].
func (t *Table) Get(ctx context.Context, key table.Key) (table.Record, error) {
	out, err := t.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.name, Key: encodeKey(key), ConsistentRead: new(true)})
	if err != nil {
		return table.Record{}, fmt.Errorf("reading %s: %w", key, err)
	}
	if len(out.Item) == 0 {
		return table.Record{}, table.ErrNotFound
	}
	return decode(out.Item), nil
}

// List implements [table.Table].
func (t *Table) List(ctx context.Context, q table.Query) ([]table.Record, error) {
	in := &dynamodb.QueryInput{
		TableName:                 &t.name,
		ConsistentRead:            new(true),
		ScanIndexForward:          new(!q.Descending),
		KeyConditionExpression:    new("#p = :p"),
		ExpressionAttributeNames:  map[string]string{"#p": table.AttrPartition},
		ExpressionAttributeValues: item{":p": text(q.Partition)},
	}
	if q.Prefix != "" {
		in.KeyConditionExpression = new("#p = :p AND begins_with(#s, :s)")
		in.ExpressionAttributeNames["#s"], in.ExpressionAttributeValues[":s"] = table.AttrSort, text(q.Prefix)
	}
	if q.After != "" {
		in.ExclusiveStartKey = encodeKey(table.Key{Partition: q.Partition, Sort: q.After})
	}
	records, err := t.query(ctx, in, q.Limit)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", q.Partition, err)
	}
	return records, nil
}

// query reads pages until DynamoDB says that there are no more: a page can be
// short, or even empty, before the end.
func (t *Table) query(ctx context.Context, in *dynamodb.QueryInput, limit int) ([]table.Record, error) {
	var records []table.Record
	for {
		if limit > 0 {
			in.Limit = new(int32(min(limit-len(records), 1000)))
		}
		out, err := t.client.Query(ctx, in)
		if err != nil {
			return nil, err
		}
		for _, found := range out.Items {
			records = append(records, decode(found))
		}
		if len(out.LastEvaluatedKey) == 0 || (limit > 0 && len(records) >= limit) {
			return records, nil
		}
		in.ExclusiveStartKey = out.LastEvaluatedKey
	}
}

// Due implements [table.Table].
func (t *Table) Due(ctx context.Context, now time.Time) ([]table.Key, error) {
	var due []table.Record
	for shard := range table.DueShards {
		records, err := t.query(ctx, &dynamodb.QueryInput{
			TableName:                &t.name,
			IndexName:                new(table.DueIndex),
			KeyConditionExpression:   new("#shard = :shard AND #due <= :now"),
			ExpressionAttributeNames: map[string]string{"#shard": table.AttrDueShard, "#due": table.AttrDue},
			ExpressionAttributeValues: map[string]types.AttributeValue{
				":shard": text(strconv.Itoa(shard)), ":now": number(now.UnixMilli()),
			},
		}, 0)
		if err != nil {
			return nil, fmt.Errorf("listing what is due: %w", err)
		}
		due = append(due, records...)
	}
	slices.SortFunc(due, func(a, b table.Record) int {
		return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.String(), b.String()))
	})
	keys := make([]table.Key, len(due))
	for i, record := range due {
		keys[i] = record.Key
	}
	return keys, nil
}

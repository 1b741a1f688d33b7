package dynamo

import (
	"hash/crc32"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/stackrun/stackrun/internal/table"
)

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func textOf(value types.AttributeValue) string {
	if s, ok := value.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func numberOf(value types.AttributeValue) int64 {
	var n int64
	if member, ok := value.(*types.AttributeValueMemberN); ok {
		n, _ = strconv.ParseInt(member.Value, 10, 64)
	}
	return n
}

func encodeKey(key table.Key) item {
	return item{table.AttrPartition: text(key.Partition), table.AttrSort: text(key.Sort)}
}

// encode stores the data as text rather than binary, so that an operator can
// read a record in the console.
func encode(w table.Write, writer string) item {
	encoded := encodeKey(w.Key)
	encoded[table.AttrVersion] = number(w.Version + 1)
	encoded[table.AttrData] = text(string(w.Data))
	encoded[table.AttrWriter] = text(writer)
	if !w.Due.IsZero() {
		shard := crc32.ChecksumIEEE([]byte(w.String())) % table.DueShards
		encoded[table.AttrDueShard] = text(strconv.Itoa(int(shard)))
		encoded[table.AttrDue] = number(w.Due.UnixMilli())
	}
	if !w.Expires.IsZero() {
		encoded[table.AttrExpires] = number(w.Expires.Unix())
	}
	if w.Wake != "" {
		encoded[table.AttrWake] = text(w.Wake)
	}
	return encoded
}

func decode(found item) table.Record {
	record := table.Record{
		Key:     table.Key{Partition: textOf(found[table.AttrPartition]), Sort: textOf(found[table.AttrSort])},
		Version: numberOf(found[table.AttrVersion]),
		Data:    []byte(textOf(found[table.AttrData])),
	}
	if due := numberOf(found[table.AttrDue]); due != 0 {
		record.Due = time.UnixMilli(due)
	}
	if expires := numberOf(found[table.AttrExpires]); expires != 0 {
		record.Expires = time.Unix(expires, 0)
	}
	return record
}

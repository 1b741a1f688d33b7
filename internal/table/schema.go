package table

// The DynamoDB table's layout. It is here, away from the SDK, because the
// infrastructure and the stream handlers need it too.
const (
	AttrPartition = "pk"
	AttrSort      = "sk"
	AttrVersion   = "version"
	AttrData      = "data"
	// AttrExpires is the TTL attribute, in seconds.
	AttrExpires = "expires"
	// AttrWake is what the event source mappings filter on.
	AttrWake = "wake"
	// AttrWriter identifies the commit that wrote an item.
	AttrWriter = "writer"

	// DueIndex is a sparse, keys-only index on AttrDueShard (text) and AttrDue
	// (milliseconds). Sharding spreads its writes over partitions.
	DueIndex     = "due"
	AttrDueShard = "dueShard"
	AttrDue      = "due"
	DueShards    = 4
)

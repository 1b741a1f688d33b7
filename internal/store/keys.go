package store

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

// Kind is the type of a record that can be due.
type Kind string

// The kinds. Each is the first part of its records' partition keys.
const (
	KindRequest    Kind = "request"
	KindRepository Kind = "repository"
	KindStack      Kind = "stack"
	KindStatus     Kind = "status"
	KindCapacity   Kind = "capacity"
	KindPull       Kind = "pull"
	KindCommand    Kind = "command"
	KindLinks      Kind = "links"
	KindFreezes    Kind = "freezes"
	KindOpen       Kind = "open"
)

// The stream handlers, as the event source mappings' filters name them.
const (
	HandlerDispatch = "dispatch"
	HandlerStatus   = "status"
)

// Parse returns the kind of a record and the name of what it belongs to.
func Parse(key table.Key) (Kind, string) {
	kind, name, _ := strings.Cut(key.Partition, "#")
	return Kind(kind), name
}

// Handler returns the stream handler that serves a record.
func Handler(key table.Key) string {
	if kind, _ := Parse(key); kind == KindStatus {
		return HandlerStatus
	}
	return HandlerDispatch
}

func partition(kind Kind, name string) string { return string(kind) + "#" + name }

// Patterns of partitions, for IAM to keep each function to its own.
const (
	RequestPartitions  = string(KindRequest) + "#*"
	StatusPartitions   = string(KindStatus) + "#*"
	PullPartitions     = string(KindPull) + "#*"
	OpenPartitions     = string(KindOpen) + "#*"
	RunPartitions      = "runs#*"
	DeliveryPartitions = "deliveries#*"
	TokenPartitions    = "token#*"
)

func requestKey(repository, id string) table.Key {
	return table.Key{Partition: partition(KindRequest, repository), Sort: id}
}

func repositoryKey(name string) table.Key {
	return table.Key{Partition: partition(KindRepository, name), Sort: "repository"}
}

func stackKey(name string) table.Key {
	return table.Key{Partition: partition(KindStack, name), Sort: "stack"}
}

// catalogPartition lists the stacks by repository. Each has an entry of its own, which is
// written only when its summary changes, so that there is no hot key.
const catalogPartition = "catalog"

func catalogKey(repository, stack string) table.Key {
	return table.Key{Partition: catalogPartition, Sort: repository + "#" + stack}
}

// Runs and the audit trail are spread over a few partitions each, which together
// list them newest first.
const (
	shards       = 4
	runKind Kind = "runs"
	actKind Kind = "audit"
)

func shardsOf(kind Kind) []table.Key {
	keys := make([]table.Key, shards)
	for shard := range keys {
		keys[shard].Partition = partition(kind, strconv.Itoa(shard))
	}
	return keys
}

func shardedKey(kind Kind, id string) table.Key {
	return table.Key{Partition: partition(kind, strconv.Itoa(int(crc32.ChecksumIEEE([]byte(id))%shards))), Sort: id}
}

func runKey(id string) table.Key { return shardedKey(runKind, id) }
func actKey(id string) table.Key { return shardedKey(actKind, id) }

func adminActKey(id string) table.Key {
	return table.Key{Partition: partition(actKind, "admin"), Sort: id}
}

func stackActKey(stack, id string) table.Key {
	return table.Key{Partition: partition(KindStack, stack), Sort: "act#" + id}
}

func deliveryKey(repository, id string) table.Key {
	return table.Key{Partition: "deliveries#" + repository, Sort: id}
}

func outcomePrefix(pull string) string { return pull + ":" }

func outcomeKey(repository, pull string, served int64) table.Key {
	return table.Key{Partition: "outcomes#" + repository, Sort: fmt.Sprintf("%s%019d", outcomePrefix(pull), served)}
}

// historyKey lists a run under its stack.
func historyKey(stack, run string) table.Key {
	return table.Key{Partition: partition(KindStack, stack), Sort: "run#" + run}
}

func statusKey(repository, commit, context string) table.Key {
	return table.Key{Partition: partition(KindStatus, repository+"#"+commit), Sort: context}
}

// Whatever the status handler reads or writes for itself is under its partitions.

// commentKey names a request's report or, with a command, the reply to that.
func commentKey(repository string, pull int, command string) table.Key {
	return table.Key{Partition: partition(KindStatus, repository+"#pull-"+strconv.Itoa(pull)), Sort: "comment#" + command}
}

func eventKey(subject string, sequence int) table.Key {
	return table.Key{Partition: partition(KindStatus, "event#"+subject), Sort: strconv.Itoa(sequence)}
}

// mergeKey leads from a commit to the request that it merged.
func mergeKey(repository, commit string) table.Key {
	return table.Key{Partition: partition(KindStatus, repository+"#merged"), Sort: commit}
}

func quietKey(host string) table.Key {
	return table.Key{Partition: partition(KindStatus, "quiet#"+host), Sort: "until"}
}

func pullKey(repository, pull string) table.Key {
	return table.Key{Partition: partition(KindPull, repository+"#"+pull), Sort: "pull"}
}

func openKey(repository string) table.Key {
	return table.Key{Partition: partition(KindOpen, repository), Sort: "pulls"}
}

func changesKey(repository, pull string) table.Key {
	return table.Key{Partition: partition(KindOpen, repository), Sort: "changes#" + pull}
}

func headKey(repository, commit string) table.Key {
	return table.Key{Partition: "heads#" + repository, Sort: commit}
}

func paceKey(host string) table.Key { return table.Key{Partition: "pace", Sort: host} }

func commandKey(repository, id string) table.Key {
	return table.Key{Partition: partition(KindCommand, repository), Sort: id}
}

func linkKey(stack, watcher string) table.Key {
	return table.Key{Partition: partition(KindLinks, stack), Sort: "stack#" + watcher}
}

func signalKey(stack string) table.Key {
	return table.Key{Partition: partition(KindLinks, stack), Sort: "signal"}
}

var freezesKey = table.Key{Partition: string(KindFreezes), Sort: "freezes"}

func tokenKey(hash string) table.Key { return table.Key{Partition: "token#" + hash, Sort: "token"} }

func tokenListKey(id string) table.Key { return table.Key{Partition: "token#list", Sort: id} }

// idResolution is the least time by which IDs are told apart.
const idResolution = time.Microsecond

// newID returns 16 lower-case letters and digits that sort by time.
func newID(now time.Time) string { return IDsFrom(now) + strings.ToLower(rand.Text()[:5]) }

// nextID is [newID] for the runs and entries of one commit, which keep their order.
func (t *tx) nextID() string {
	id := newID(t.now.Add(t.ids))
	t.ids += idResolution
	return id
}

// IDsFrom returns a text that sorts before the IDs of a time and after all earlier ones.
func IDsFrom(t time.Time) string {
	stamp := strconv.FormatInt(max(0, t.UnixMicro()), 32)
	return strings.Repeat("0", max(0, 11-len(stamp))) + stamp
}

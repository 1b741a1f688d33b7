// Package tabletest is the suite that every [table.Table] has to pass. It is why
// what local mode shows can be trusted on AWS.
package tabletest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/table"
)

// Subject is an empty table.
type Subject struct {
	table.Table
	// Woken returns the keys that its change feed has given to stream handlers.
	Woken func() []table.Key
}

// Run runs the suite.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*testing.T, Subject){
		"versions": versions, "atomicity": atomicity, "listing": listing, "large listing": largeListing,
		"due": due, "limits": limits, "races": races, "feed": feed,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func key(sort string) table.Key { return table.Key{Partition: "p", Sort: sort} }

func put(sort string, version int64, data string) table.Write {
	return table.Write{Record: table.Record{Key: key(sort), Version: version, Data: []byte(data)}}
}

func remove(sort string, version int64) table.Write {
	return table.Write{Record: table.Record{Key: key(sort), Version: version}, Delete: true}
}

func check(sort string, version int64) table.Write {
	return table.Write{Record: table.Record{Key: key(sort), Version: version}, Check: true}
}

// content returns a record as "data@version", or "".
func content(t *testing.T, s Subject, sort string) string {
	t.Helper()
	record, err := s.Get(t.Context(), key(sort))
	if errors.Is(err, table.ErrNotFound) {
		return ""
	}
	require.NoError(t, err)
	return fmt.Sprintf("%s@%d", record.Data, record.Version)
}

func versions(t *testing.T, s Subject) {
	ctx := t.Context()
	require.NoError(t, s.Commit(ctx))
	require.ErrorIs(t, s.Commit(ctx, put("a", 1, "x")), table.ErrConflict)
	require.NoError(t, s.Commit(ctx, put("a", 0, "Zürich")))
	require.ErrorIs(t, s.Commit(ctx, put("a", 0, "Zürich")), table.ErrConflict)
	require.Equal(t, "Zürich@1", content(t, s, "a"))

	w := put("a", 1, "two")
	w.Due, w.Expires = time.UnixMilli(1_800_000_000_123), time.Unix(4_000_000_000, 0)
	require.NoError(t, s.Commit(ctx, w))
	record, err := s.Get(ctx, key("a"))
	require.NoError(t, err)
	w.Version++
	require.Equal(t, w.Record, record)

	require.ErrorIs(t, s.Commit(ctx, remove("a", 1)), table.ErrConflict)
	require.NoError(t, s.Commit(ctx, remove("a", 2)))
	require.Empty(t, content(t, s, "a"))
}

func atomicity(t *testing.T, s Subject) {
	ctx := t.Context()
	require.NoError(t, s.Commit(ctx, put("a", 0, "a"), put("b", 0, "b"), put("c", 0, "c")))
	for _, stale := range []table.Write{put("c", 2, "x"), remove("c", 2), check("c", 2), check("c", 0), check("none", 1)} {
		require.ErrorIs(t, s.Commit(ctx, put("a", 1, "x"), remove("b", 1), put("new", 0, "x"), stale), table.ErrConflict)
		require.Equal(t, "a@1 b@1 ", content(t, s, "a")+" "+content(t, s, "b")+" "+content(t, s, "new"))
	}
	require.NoError(t, s.Commit(ctx, put("a", 1, "x"), remove("b", 1), check("c", 1), check("none", 0)))
	require.Equal(t, "x@2  c@1", content(t, s, "a")+" "+content(t, s, "b")+" "+content(t, s, "c"))
}

func listing(t *testing.T, s Subject) {
	writes := []table.Write{put("a", 0, "."), put("run#1", 0, "."), put("run#2", 0, "."), put("run#3", 0, "."), put("z", 0, ".")}
	for _, partition := range []string{"o", "p2", "q"} {
		writes = append(writes, table.Write{Record: table.Record{Key: table.Key{Partition: partition, Sort: "run#9"}, Data: []byte(".")}})
	}
	require.NoError(t, s.Commit(t.Context(), writes...))
	for query, want := range map[table.Query]string{
		{Partition: "p"}:                                                    "a run#1 run#2 run#3 z",
		{Partition: "p", Descending: true}:                                  "z run#3 run#2 run#1 a",
		{Partition: "p", Prefix: "run#", Limit: 2}:                          "run#1 run#2",
		{Partition: "p", Prefix: "run#", After: "run#1"}:                    "run#2 run#3",
		{Partition: "p", Prefix: "run#", After: "run#15"}:                   "run#2 run#3",
		{Partition: "p", Prefix: "run#", Descending: true, Limit: 1}:        "run#3",
		{Partition: "p", Prefix: "run#", Descending: true, After: "run#3"}:  "run#2 run#1",
		{Partition: "p", Prefix: "run#", Descending: true, After: "run#25"}: "run#2 run#1",
		{Partition: "p", Prefix: "run#", Descending: true, After: "run#1"}:  "",
		{Partition: "q", Descending: true}:                                  "run#9",
		{Partition: "nothing"}:                                              "",
	} {
		records, err := s.List(t.Context(), query)
		require.NoError(t, err)
		var sorts []string
		for _, record := range records {
			sorts = append(sorts, record.Sort)
		}
		require.Equal(t, want, strings.Join(sorts, " "), "%+v", query)
	}
}

// largeListing goes past DynamoDB's page of 1 MB.
func largeListing(t *testing.T, s Subject) {
	for i := range 8 {
		require.NoError(t, s.Commit(t.Context(), put(strconv.Itoa(i), 0, strings.Repeat("x", 300_000))))
	}
	for limit, want := range map[int]int{0: 8, 7: 7} {
		records, err := s.List(t.Context(), table.Query{Partition: "p", Limit: limit})
		require.NoError(t, err)
		require.Equal(t, want, len(records))
	}
}

func due(t *testing.T, s Subject) {
	ctx, now := t.Context(), time.UnixMilli(1_800_000_000_000)
	at := func(sort string, version int64, offset time.Duration) table.Write {
		w := put(sort, version, ".")
		w.Due = now.Add(offset)
		return w
	}
	var want []table.Key
	for i := range 12 {
		require.NoError(t, s.Commit(ctx, at(strconv.Itoa(i), 0, -time.Duration(i)*time.Second)))
		want = append([]table.Key{key(strconv.Itoa(i))}, want...)
	}
	require.NoError(t, s.Commit(ctx, at("later", 0, time.Millisecond), put("never", 0, ".")))
	keys, err := s.Due(ctx, now)
	require.NoError(t, err)
	require.Equal(t, want, keys)

	require.NoError(t, s.Commit(ctx, at("11", 1, time.Hour), put("10", 1, "."), remove("9", 1)))
	keys, err = s.Due(ctx, now)
	require.NoError(t, err)
	require.Equal(t, want[3:], keys)
}

func limits(t *testing.T, s Subject) {
	var many []table.Write
	for i := range table.MaxWrites + 1 {
		many = append(many, put(strconv.Itoa(i), 0, "."))
	}
	for _, writes := range [][]table.Write{
		many, {put("a", 0, strings.Repeat("x", 400_000))}, {put("a", 0, "."), check("a", 0)}, {put("", 0, ".")},
	} {
		err := s.Commit(t.Context(), writes...)
		require.Error(t, err)
		require.NotErrorIs(t, err, table.ErrConflict)
	}
	require.NoError(t, s.Commit(t.Context(), many[:table.MaxWrites]...))
	require.NoError(t, s.Commit(t.Context(), put("a", 0, strings.Repeat("x", table.MaxRecordSize-2))))
}

func races(t *testing.T, s Subject) {
	for version := range int64(4) {
		var winners, losers atomic.Int32
		var racers sync.WaitGroup
		for racer := range 12 {
			writes := []table.Write{put("slot", version, strconv.Itoa(racer))}
			if racer%2 == int(version%2) {
				writes = append(writes, put(fmt.Sprint("run", version, racer), 0, "."))
			}
			racers.Go(func() {
				if err := s.Commit(t.Context(), writes...); err == nil {
					winners.Add(1)
				} else if errors.Is(err, table.ErrConflict) {
					losers.Add(1)
				}
			})
		}
		racers.Wait()
		require.Equal(t, []int32{1, 11}, []int32{winners.Load(), losers.Load()})
	}
}

func feed(t *testing.T, s Subject) {
	waking := func(sort string) table.Write {
		w := put(sort, 0, ".")
		w.Wake = "dispatch"
		return w
	}
	require.NoError(t, s.Commit(t.Context(), waking("a")))
	require.NoError(t, s.Commit(t.Context(), put("quiet", 0, "."), waking("b")))
	require.NoError(t, s.Commit(t.Context(), put("a", 1, "done")))
	require.Error(t, s.Commit(t.Context(), waking("c"), check("a", 9)))
	require.Subset(t, []table.Key{key("a"), key("b")}, s.Woken())
	require.Subset(t, s.Woken(), []table.Key{key("a"), key("b")})
}

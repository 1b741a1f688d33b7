package capacity

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

var limits = &config.Installation{Concurrency: 4, Profiles: map[string]config.Profile{"narrow": {Concurrency: 1}}}

func writer(run, profile string) Ticket { return Ticket{Place: Place{run, profile, true}} }
func reader(run string) Ticket          { return Ticket{Place: Place{Run: run}} }

func holding(tickets ...Ticket) *Pool {
	p := &Pool{}
	for _, t := range tickets {
		p.Holders = append(p.Holders, t.Place)
	}
	return p
}

func TestWhoGetsAPlace(t *testing.T) {
	threeReaders := []Ticket{reader("1"), reader("2"), reader("3")}
	for name, c := range map[string]struct {
		holders, queue []Ticket
		wanted         Ticket
		refusal        string
	}{
		"an empty pool":                      {wanted: reader("9")},
		"a full pool":                        {holders: append(slices.Clone(threeReaders), writer("4", "")), wanted: writer("9", ""), refusal: "the installation runs 4"},
		"a full profile":                     {holders: []Ticket{writer("1", "narrow")}, wanted: writer("9", "narrow"), refusal: "profile narrow runs 1"},
		"the last place, for a reader":       {holders: threeReaders, wanted: reader("9"), refusal: "kept for runs that write"},
		"the last place, for a writer":       {holders: threeReaders, wanted: writer("9", "")},
		"behind an older writer":             {holders: threeReaders, queue: []Ticket{writer("8", "")}, wanted: writer("9", ""), refusal: "taken or promised"},
		"before a newer writer":              {holders: threeReaders, queue: []Ticket{writer("8", ""), writer("9", "")}, wanted: writer("8", "")},
		"behind one that its profile blocks": {holders: []Ticket{reader("1"), reader("2"), writer("3", "narrow")}, queue: []Ticket{writer("8", "narrow")}, wanted: writer("9", "")},
	} {
		got := holding(c.holders...).Refusal(limits, c.wanted, c.queue)
		require.Equal(t, c.refusal == "", got == "", "%s: %s", name, got)
		require.Contains(t, got, c.refusal, name)
	}
}

func TestEmergenciesGoFirstAndThenWriters(t *testing.T) {
	urgent := reader("4")
	urgent.Emergency = true
	queue := []Ticket{reader("1"), writer("3", ""), urgent, writer("2", "")}
	slices.SortFunc(queue, func(a, b Ticket) int { return strings.Compare(a.Rank(), b.Rank()) })
	require.Equal(t, []Ticket{urgent, writer("2", ""), writer("3", ""), reader("1")}, queue)
	require.Equal(t, queue[:2], holding(writer("a", ""), writer("b", "")).Promised(limits, queue))
}

func TestTheOldestIdleTasksMakeRoom(t *testing.T) {
	old, recent := Spare{Stack: "a", Task: "old"}, Spare{Stack: "b", Task: "recent"}
	p := holding(reader("1"), reader("2"))
	p.SetSpares("a", []Spare{old})
	p.SetSpares("b", []Spare{recent})
	p.SetSpares("a", []Spare{old})
	require.False(t, p.Due(limits))

	require.Empty(t, p.Refusal(limits, reader("3"), nil), "idle tasks hold up no run")
	p.Holders = append(p.Holders, reader("3").Place)
	require.True(t, p.Due(limits))
	require.Equal(t, []Spare{old}, p.Surplus(limits))
}

func TestOnlyRunsThatHaveTasksHoldPlaces(t *testing.T) {
	p := holding(writer("ended", ""), writer("another stack's", ""))
	p.Track(&lifecycle.State{Runs: []*lifecycle.Run{
		{ID: "ended", Operation: lifecycle.Up, State: lifecycle.Succeeded},
		{ID: "starting", Operation: lifecycle.Preview, State: lifecycle.Starting},
		{ID: "queued", Operation: lifecycle.Up, State: lifecycle.Queued},
		{ID: "session", Operation: lifecycle.Mend, Purpose: lifecycle.Session, State: lifecycle.Running},
	}})
	require.Equal(t, holding(writer("another stack's", ""), reader("starting")), p)
}

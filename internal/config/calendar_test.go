package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSchedulesAcrossChangesOfTheClocks(t *testing.T) {
	for _, c := range []struct {
		cron Cron
		from string
		want []string
	}{
		{Cron{"0 6 * * *", "America/New_York"}, "2030-03-09 00:00", []string{"03-09 11:00", "03-10 10:00", "03-11 10:00"}},
		{Cron{"30 2 * * *", "America/New_York"}, "2030-03-09 12:00", []string{"03-10 07:30", "03-11 06:30"}},
		{Cron{"0,30 1 * * *", "America/New_York"}, "2030-11-03 00:00", []string{"11-03 05:00", "11-03 05:30", "11-04 06:00"}},
		{Cron{"0 * * * *", "America/New_York"}, "2030-11-03 04:30", []string{"11-03 05:00", "11-03 06:00", "11-03 07:00"}},
		{Cron{"0 0 * * 7", ""}, "2030-01-01 00:00", []string{"01-06 00:00"}},
	} {
		at, err := time.Parse("2006-01-02 15:04", c.from)
		require.NoError(t, err)
		for _, want := range c.want {
			at = c.cron.Next(at)
			require.Equal(t, want, at.Format("01-02 15:04"), c.cron)
		}
	}
}

func TestAWindowIsOpenFromItsStartUntilBeforeItsEnd(t *testing.T) {
	window := Window{Cron{Expression: "0 22 * * *"}, 4 * time.Hour}
	start := time.Date(2030, 1, 1, 22, 0, 0, 0, time.UTC)
	for offset, opens := range map[time.Duration]time.Duration{-time.Second: 0, 0: 0, 3 * time.Hour: 3 * time.Hour, 4 * time.Hour: 24 * time.Hour} {
		require.Equal(t, start.Add(opens), window.Opens(start.Add(offset)), offset)
	}
}

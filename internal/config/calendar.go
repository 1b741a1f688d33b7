package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Cron is a cron expression in a time zone.
type Cron struct {
	Expression string `json:"expression"`
	// Zone is an IANA name. Empty means UTC.
	Zone string `json:"zone,omitempty"`
}

func (c Cron) String() string { return fmt.Sprintf("%q in %s", c.Expression, cmp.Or(c.Zone, "UTC")) }

// Next returns the first time after the given one, or zero if there is none. A time
// that a change of the clocks skips comes right after the change, and one that it
// repeats comes once, unless the expression covers every hour.
func (c Cron) Next(after time.Time) time.Time {
	zone, zoneErr := time.LoadLocation(c.Zone)
	schedule, err := cron.ParseStandard(c.Expression)
	if zoneErr != nil || err != nil {
		return time.Time{}
	}
	parts := strings.Fields(c.Expression)
	hourly := parts[0] == "@every" || parts[0] == "@hourly" || (len(parts) > 1 && parts[1] == "*")
	next := schedule.Next(after.In(zone))
	for !hourly && !next.IsZero() && repeated(next) {
		next = schedule.Next(next)
	}
	return next.UTC()
}

// repeated reports whether the clocks have shown the time once before.
func repeated(t time.Time) bool {
	change, _ := t.ZoneBounds()
	_, before := change.Add(-time.Second).Zone()
	_, after := t.Zone()
	return !change.IsZero() && t.Sub(change) < time.Duration(before-after)*time.Second
}

// Schedule starts an operation at set times.
type Schedule struct {
	Cron
	Operation string `json:"operation"`
}

// DriftAction is what is done about drift.
type DriftAction string

// The actions.
const (
	DriftDetect  DriftAction = "detect"
	DriftRefresh DriftAction = "refresh"
	DriftRevert  DriftAction = "revert"
)

// Drift says when to look for drift, and what to do about it.
type Drift struct {
	Cron
	Action DriftAction `json:"action"`
	// Ignore holds patterns of property paths, each alone or after a resource's name or type.
	Ignore []string `json:"ignore,omitempty"`
}

// Window is a time in which deploys may begin.
type Window struct {
	Cron
	Duration time.Duration `json:"duration"`
}

// Opens returns now if the window is open, and otherwise when it will be.
func (w Window) Opens(now time.Time) time.Time {
	if start := w.Next(now.Add(-w.Duration)); start.IsZero() || start.After(now) {
		return start
	}
	return now
}

// ScheduledOperations are those that a schedule or an event can start.
var ScheduledOperations = []string{"preview", "up", "refresh", "destroy", "drift"}

const maxSchedules = 10

func checkCron(expression string) (string, error) {
	const remedy = `write minute, hour, day, month and weekday, as in "0 6 * * 1-5"`
	expression = strings.Join(strings.Fields(expression), " ")
	if strings.Contains(expression, "TZ=") {
		return "", fmt.Errorf("schedule %q names a time zone; give that as timezone", clip(expression))
	}
	if _, err := cron.ParseStandard(expression); err != nil {
		return "", fmt.Errorf("schedule %q is not a cron expression (%s); %s", clip(expression), clip(err.Error()), remedy)
	}
	if (Cron{Expression: expression}).Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return "", fmt.Errorf("schedule %q names a day that never comes; %s", clip(expression), remedy)
	}
	return expression, nil
}

func checkZone(name string) (string, error) {
	if _, err := time.LoadLocation(name); err != nil || name == "Local" {
		return "", fmt.Errorf("%q is not a time zone; write an IANA name, such as Europe/Berlin or UTC", clip(name))
	}
	return name, nil
}

// withSchedule reads a mapping that has a schedule, a time zone and the given keys.
func (r *reader) withSchedule(f field, c *Cron, known fields) (ok bool) {
	before := len(r.problems)
	seen := false
	known["schedule"] = func(f field) { c.Expression, seen = r.checked(f, checkCron), true }
	known["timezone"] = func(f field) { c.Zone = r.checked(f, checkZone) }
	r.object(f, known)
	if !seen && len(r.problems) == before {
		r.fail(f.line, `%s needs a schedule, such as "0 6 * * *"`, f.key)
	}
	return len(r.problems) == before
}

// drift returns nil for an empty value, with which a stack opts out of a default.
func (r *reader) drift(f field) *Drift {
	if isNull(f.value) {
		return nil
	}
	d := &Drift{Action: DriftDetect}
	r.withSchedule(f, &d.Cron, fields{
		"action": func(f field) {
			d.Action = DriftAction(r.oneOf(f, string(DriftDetect), string(DriftRefresh), string(DriftRevert)))
		},
		"ignore": func(f field) { d.Ignore = r.list(f, anyText) },
	})
	return d
}

func (r *reader) schedules(f field) (schedules []Schedule) {
	for _, item := range r.itemsUpTo(f, maxSchedules) {
		var s Schedule
		ok := r.withSchedule(item, &s.Cron, fields{"operation": func(f field) { s.Operation = r.oneOf(f, ScheduledOperations...) }})
		if ok && s.Operation == "" {
			r.fail(item.line, "this schedule needs an operation: %s", strings.Join(ScheduledOperations, ", "))
		}
		schedules = append(schedules, s)
	}
	return schedules
}

func (r *reader) windows(f field) (windows []Window) {
	for _, item := range r.itemsUpTo(f, maxSchedules) {
		var w Window
		ok := r.withSchedule(item, &w.Cron, fields{"duration": func(f field) { w.Duration = r.duration(f, time.Minute, 31*24*time.Hour) }})
		if ok && (w.Duration == 0 || strings.HasPrefix(w.Expression, "@every")) {
			r.fail(item.line, `a window needs the times at which it opens and a duration, as in {schedule: "0 9 * * 1-5", duration: 8h}`)
		}
		windows = append(windows, w)
	}
	return windows
}

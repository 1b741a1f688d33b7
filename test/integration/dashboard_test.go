//go:build integration

package integration

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/telemetry"
	"github.com/stackrun/stackrun/test/harness"
)

func (tp *template) widgets() []any {
	return list(harness.Decode[object](tp.t, text(tp.all("CloudWatch::Dashboard")[0], "DashboardBody")), "widgets")
}

// dashboardSeries returns what the dashboard shows of a namespace, each as its
// namespace, name, dimension and value.
func (tp *template) dashboardSeries(namespace string) (all []string) {
	for _, widget := range tp.widgets() {
		for _, metric := range list(widget, "properties", "metrics") {
			var words []string
			for _, part := range metric.([]any) {
				if word, ok := part.(string); ok {
					words = append(words, word)
				}
			}
			if words[0] == namespace {
				all = append(all, strings.Join(words, " "))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// emittedSeries returns what CloudWatch would take from the lines of runs of every
// operation and outcome.
func (tp *template) emittedSeries(namespace string) (all []string) {
	var out strings.Builder
	now := time.Now()
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(telemetry.JSON(&out, telemetry.Options{Namespace: namespace}))
	for _, operation := range append([]lifecycle.Operation{lifecycle.Mend}, lifecycle.Operations...) {
		for _, state := range strings.Fields("succeeded failed cancelled crashed rejected superseded") {
			telemetry.RunChanged(context.Background(), &lifecycle.Run{}, &lifecycle.Run{
				ID: "r", Operation: operation, State: lifecycle.RunState(state), Timeline: lifecycle.Timeline{Created: now},
				Tries: lifecycle.Tries{Attempts: []lifecycle.Attempt{{ID: "r-1", State: lifecycle.Over, Created: now, Claimed: now}}},
			}, now)
		}
	}
	for encoded := range strings.Lines(out.String()) {
		line := harness.Decode[object](tp.t, encoded)
		for _, directive := range list(line, "_aws", "CloudWatchMetrics") {
			name := text(directive, "Metrics", 0, "Name")
			require.IsType(tp.t, 0.0, line[name])
			series := text(directive, "Namespace") + " " + name
			for _, dimension := range list(directive, "Dimensions", 0) {
				series += " " + text(dimension) + " " + text(line, text(dimension))
			}
			all = append(all, series)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (tp *template) requireDashboardShowsWhatIsEmitted() {
	t := tp.t
	emitted := tp.emittedSeries("stackrun")
	require.Len(t, emitted, 15, "the cost in docs/monitoring.md")
	require.ElementsMatch(t, append(emitted, "stackrun LoggedErrors"), tp.dashboardSeries("stackrun"))
	require.True(t, slices.ContainsFunc(tp.all("Logs::MetricFilter"), func(filter object) bool {
		return text(filter, "MetricTransformations", 0, "MetricName") == "LoggedErrors"
	}))

	lambdas := []string{"AWS/Lambda IteratorAge FunctionName stackrun-dispatch", "AWS/Lambda IteratorAge FunctionName stackrun-status"}
	for _, name := range release.Functions {
		lambdas = append(lambdas, "AWS/Lambda Errors FunctionName stackrun-"+name)
	}
	require.ElementsMatch(t, lambdas, tp.dashboardSeries("AWS/Lambda"))
	require.Len(t, list(tp.widgets()[0], "properties", "alarms"), len(tp.ids("CloudWatch::Alarm")))
}

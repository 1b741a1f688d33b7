package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/jsii-runtime-go"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// dashboardWidth is the number of columns that CloudWatch gives a row.
const dashboardWidth = 24

func (b *builder) addDashboard(all functions, watched watched) {
	// A dashboard's name is shared by all of an account's regions.
	dashboard := awscloudwatch.NewDashboard(b.Construct, new("Dashboard"), &awscloudwatch.DashboardProps{
		DashboardName: new(b.name(region())), DefaultInterval: days(1),
	})
	// A dashboard's tags are newer than cfn-lint's copy of CloudFormation's schemas, so a region may refuse them.
	for key := range b.in.Hosting.Tags {
		awscdk.Tags_Of(dashboard).Remove(&key, nil)
	}
	dashboard.AddWidgets(awscloudwatch.NewAlarmStatusWidget(&awscloudwatch.AlarmStatusWidgetProps{
		Title: new("Alarms"), Alarms: &watched.alarms, Width: jsii.Number(dashboardWidth), Height: jsii.Number(2),
	}))
	if b.in.CloudWatch.Metrics {
		dashboard.AddWidgets(
			graph("Runs that ended, by outcome", b.series(telemetry.Runs, "Sum")),
			graph("Duration of attempts, p90, by operation", b.series(telemetry.Duration, "p90")))
		dashboard.AddWidgets(
			graph("Queue wait", b.series(telemetry.QueueWait, "p50", "p90", "Maximum")),
			graph("Start time of tasks", b.series(telemetry.StartTime, "p50", "p90", "Maximum")))
	}

	failures := []awscloudwatch.IMetric{watched.loggedErrors}
	for _, name := range release.Functions {
		failures = append(failures, all[name].MetricErrors(&awscloudwatch.MetricOptions{Label: &name}))
	}
	var ages []awscloudwatch.IMetric
	for _, name := range []string{store.HandlerDispatch, store.HandlerStatus} {
		ages = append(ages, all[name].Metric(new("IteratorAge"), &awscloudwatch.MetricOptions{Label: &name, Statistic: new("Maximum")}))
	}
	dashboard.AddWidgets(graph("Logged errors, and crashes and timeouts by function", failures), graph("Age of the stream's records", ages))
}

func graph(title string, metrics []awscloudwatch.IMetric) awscloudwatch.IWidget {
	return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{
		Title: &title, Left: &metrics, LeftYAxis: &awscloudwatch.YAxisProps{Min: jsii.Number(0)}, Width: jsii.Number(dashboardWidth / 2),
	})
}

// series returns a line for each statistic, and for each value of the metric's dimension.
func (b *builder) series(m telemetry.Metric, statistics ...string) (lines []awscloudwatch.IMetric) {
	for _, statistic := range statistics {
		line := func(label string, dimensions map[string]*string) {
			lines = append(lines, awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
				Namespace: &b.in.Name, MetricName: &m.Name, DimensionsMap: &dimensions, Statistic: &statistic, Label: &label,
			}))
		}
		if m.Dimension == "" {
			line(statistic, map[string]*string{})
		}
		for _, value := range m.Values {
			line(value, map[string]*string{m.Dimension: &value})
		}
	}
	return lines
}

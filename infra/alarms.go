package infra

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssnssubscriptions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/aws-cdk-go/awscdk/v2/interfaces/interfacesawscloudwatch"
	"github.com/aws/jsii-runtime-go"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/protocol"
)

// watched is what the dashboard shows of the alarms.
type watched struct {
	alarms       []interfacesawscloudwatch.IAlarmRef
	loggedErrors awscloudwatch.IMetric
}

func (b *builder) addAlarms(all functions, deadLetters awssqs.Queue) (w watched) {
	topic := awssns.NewTopic(b.Construct, new("Alarms"), &awssns.TopicProps{EnforceSSL: new(true)})
	// The policy that demands TLS replaces the default one, which let CloudWatch publish.
	publish := (*build(allow("sns:Publish", *topic.TopicArn()).when("StringEquals", "aws:SourceAccount", account())))[0]
	publish.AddPrincipals(awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil))
	topic.AddToResourcePolicy(publish)
	if b.in.AlarmEmail != "" {
		topic.AddSubscription(awssnssubscriptions.NewEmailSubscription(&b.in.AlarmEmail, nil))
	}
	b.Alarms = topic

	alarm := func(id, description string, metric awscloudwatch.IMetric) {
		a := awscloudwatch.NewAlarm(b.Construct, &id, &awscloudwatch.AlarmProps{
			AlarmDescription: &description, Metric: metric, Threshold: jsii.Number(1), EvaluationPeriods: jsii.Number(1),
			TreatMissingData: awscloudwatch.TreatMissingData_NOT_BREACHING,
		})
		a.AddAlarmAction(awscloudwatchactions.NewSnsAction(topic))
		w.alarms = append(w.alarms, a)
	}
	logs := "the log group /" + b.in.Name + "/functions"
	alarm("DeadLettersAlarm", "A stream record or an event was given up on. The tick makes up for it; read "+logs+" for the cause, then purge the queue.",
		deadLetters.MetricApproximateNumberOfMessagesVisible(nil))
	alarm("StuckRunsAlarm", "A run cannot get a task, or its task is silent or had to be stopped. `stackrun runs` says which and why.",
		b.countLines("StuckRuns", "$.msg", protocol.StuckMessage))

	// Handlers log most errors and go on, so Lambda's own count sees only crashes and timeouts.
	w.loggedErrors = b.countLines("LoggedErrors", "$.level", "ERROR")
	metrics := map[string]awscloudwatch.IMetric{"logged": w.loggedErrors}
	for name, function := range all {
		metrics[name] = function.MetricErrors(nil)
	}
	alarm("ErrorsAlarm", "A function crashed, timed out or logged an error. Read "+logs+".",
		awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
			Expression: new("SUM([logged, " + strings.Join(release.Functions, ", ") + "])"), UsingMetrics: &metrics, Label: new("errors"),
		}))
	throttles := map[string]awscloudwatch.IMetric{}
	for name, function := range all {
		throttles[name] = function.MetricThrottles(nil)
	}
	alarm("ThrottlesAlarm", "Lambda turned a call away, so a webhook or a heartbeat may have been lost. `stackrun doctor` checks the account's quota.",
		awscloudwatch.NewMathExpression(&awscloudwatch.MathExpressionProps{
			Expression: new("SUM([" + strings.Join(release.Functions, ", ") + "])"), UsingMetrics: &throttles, Label: new("throttles"),
		}))
	return w
}

// countLines returns a metric of the log lines with a given field. It has no
// default value, so it costs nothing while there are none.
func (b *builder) countLines(name, field, value string) awscloudwatch.IMetric {
	return awslogs.NewMetricFilter(b.Construct, &name, &awslogs.MetricFilterProps{
		LogGroup: b.logs, FilterPattern: awslogs.FilterPattern_StringValue(&field, new("="), &value),
		MetricNamespace: &b.in.Name, MetricName: &name,
	}).Metric(&awscloudwatch.MetricOptions{Statistic: new("Sum")})
}

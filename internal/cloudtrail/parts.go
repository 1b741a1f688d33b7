package cloudtrail

import (
	"regexp"
	"slices"
	"strings"
)

// part is a type of resource that has no name of its own in AWS. Calls describe it by other things.
type part struct {
	calls *regexp.Regexp
	// outputs are those that a call has to name, as far as the resource has them.
	outputs []string
	// doubt is set if they do not tell it from its neighbours.
	doubt string
}

var groupRule = part{
	regexp.MustCompile(`SecurityGroup(Ingress|Egress|Rule)`), []string{"securityGroupId", "groupId"},
	"these are the calls on any rule of its security group, as they need not name the rule",
}

// parts holds them by service and noun.
var parts = map[string]part{
	"ec2:securitygrouprule": groupRule, "ec2:securitygroupingressrule": groupRule, "ec2:securitygroupegressrule": groupRule,
	"ec2:securitygroupingress": groupRule, "ec2:securitygroupegress": groupRule,
	"ec2:route": {
		calls:   regexp.MustCompile(`^(Create|Delete|Replace)Route$`),
		outputs: []string{"routeTableId", "destinationCidrBlock", "destinationIpv6CidrBlock", "destinationPrefixListId"},
	},
	"lambda:permission":  {calls: regexp.MustCompile(`^(Add|Remove)Permission`), outputs: []string{"function", "statementId"}},
	"events:eventtarget": {calls: regexp.MustCompile(`^(Put|Remove)Targets$`), outputs: []string{"rule", "targetId"}},
	"autoscaling:target": {calls: regexp.MustCompile(`ScalableTarget$`), outputs: []string{"resourceId"}},
}

// owners holds, by service, the outputs that name what a resource's name is unique within.
var owners = map[string][]string{
	"apigateway": {"restApi", "restApiId", "apiId"}, "autoscaling": {"autoscalingGroupName"}, "cognito-idp": {"userPoolId"},
	"ecs": {"cluster"}, "eks": {"clusterName"}, "events": {"eventBusName"}, "glue": {"databaseName"},
	"iam":    {"role", "roleName", "user", "userName", "group", "groupName"},
	"lambda": {"functionName", "function"}, "logs": {"logGroupName", "logGroup"}, "route53": {"zoneId"},
}

// names reports whether an event has a text, or the ARN or the path that ends in it, or the reverse.
func (e event) names(text string) bool {
	endsIn := func(whole, end string) bool {
		return strings.HasSuffix(whole, ":"+end) || ((strings.HasPrefix(whole, "arn:") || strings.HasPrefix(whole, "/hostedzone/")) && strings.HasSuffix(whole, "/"+end))
	}
	return slices.ContainsFunc(e.mentions, func(m mention) bool { return m.value == text || endsIn(m.value, text) || endsIn(text, m.value) })
}

// isWithin reports whether an event is about something of an owner's. A call can leave out a default cluster or bus.
func (e event) isWithin(owner string) bool {
	chooses := slices.ContainsFunc(e.mentions, func(m mention) bool { return m.noun == "cluster" || m.noun == "eventbus" })
	return owner == "" || e.names(owner) || (lastPart(owner) == "default" && !chooses)
}

package cloudtrail

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackrun/stackrun/internal/change"
)

// Resource is one of the aws or the aws-native provider, as the state has it.
type Resource struct {
	Type, ID string
	// Texts are those of its outputs that are strings.
	Texts map[string]string
	// Inputs names the properties that its program sets.
	Inputs   []string
	Created  time.Time
	Provider string
}

// Covers reports whether resources of a type are AWS's.
func Covers(kind string) bool {
	return strings.HasPrefix(kind, "aws:") || strings.HasPrefix(kind, "aws-native:")
}

// subject is a resource as events would name it.
type subject struct {
	// service is the first part of its events' source, and noun its type's last, in lower case.
	service, noun string
	// account and region are empty if the resource does not say.
	account, region string
	// ids can be nothing else's, whereas another thing of the service may have one of the names.
	ids, names []string
	// owner is what its names are unique within, if that is less than the service.
	owner string
	// part is its type's, if that is one, and description the values of that one's outputs.
	part        part
	description []string
	// obscure is true if all that is known of it is an ID which its provider may have made up.
	obscure bool
	// deployer is the principal as which its provider makes calls.
	deployer string

	trail *change.Trail
	// byName is true once the events that CloudTrail itself files under the resource have all been read.
	byName bool
}

// services holds the events' sources of the modules and of the services in ARNs that go by another name.
var services = map[string]string{
	"alb": "elasticloadbalancing", "elb": "elasticloadbalancing", "lb": "elasticloadbalancing", "elasticloadbalancingv2": "elasticloadbalancing",
	"apigatewayv2": "apigateway", "appautoscaling": "autoscaling", "application-autoscaling": "autoscaling", "applicationautoscaling": "autoscaling",
	"cfg": "config", "cloudwatch": "monitoring", "cognito": "cognito-idp", "ebs": "ec2", "ec2transitgateway": "ec2", "vpc": "ec2",
	"efs": "elasticfilesystem", "opensearch": "es", "sesv2": "ses", "sfn": "states", "stepfunctions": "states",
}

// unmistakable matches the IDs that AWS makes up: EC2's, UUIDs and queues' URLs.
var unmistakable = regexp.MustCompile(`^([a-z-]+-[0-9a-f]{17}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|https?://.*)$`)

func newSubject(r Resource, trail *change.Trail) *subject {
	// A type is aws:iam/role:Role, or aws-native:iam:Role.
	_, rest, _ := strings.Cut(r.Type, ":")
	module, name, _ := strings.Cut(rest, ":")
	module, _, _ = strings.Cut(module, "/")
	s := &subject{service: module, noun: strings.TrimSuffix(strings.ToLower(name), "v2"), region: r.Texts["region"], trail: trail}
	if module == "cloudwatch" && strings.HasPrefix(s.noun, "log") {
		s.service = "logs"
	} else if module == "cloudwatch" && strings.HasPrefix(s.noun, "event") {
		s.service = "events"
	}
	// An output that is called after the type, as a Queue's queueName, is the resource's own. An ARN
	// that the program sets is another's, as that of an event's target.
	own := map[string]string{}
	for key, text := range r.Texts {
		if name := strings.TrimPrefix(strings.ToLower(key), s.noun); text != "" && (name != "arn" || !slices.Contains(r.Inputs, key)) && (own[name] == "" || key == name) {
			own[name] = text
		}
	}
	if parsed, err := arn.Parse(cmp.Or(own["arn"], r.ID)); err == nil {
		s.service, s.account, s.region = parsed.Service, parsed.AccountID, cmp.Or(parsed.Region, s.region)
		s.ids = append(s.ids, plain(parsed.String()))
	}
	s.service = cmp.Or(services[s.service], s.service)
	if unmistakable.MatchString(r.ID) || arn.IsARN(r.ID) || (s.service == "ec2" && ec2ID.MatchString(r.ID)) {
		s.ids = append(s.ids, plain(r.ID))
	} else {
		s.names = append(s.names, r.ID)
	}
	s.names = append(s.names, cmp.Or(r.Texts["fqdn"], own["name"]), own["identifier"])
	for _, key := range owners[s.service] {
		s.owner = cmp.Or(s.owner, r.Texts[key])
	}
	if s.owner != "" {
		// An attachment is known by the two things that it joins.
		s.names = append(s.names, r.Texts["policyArn"])
	}
	s.ids, s.names = distinct(s.ids), distinct(s.names)
	s.describe(r)
	return s
}

// describe sees to the types that calls do not name in the usual way.
func (s *subject) describe(r Resource) {
	if s.service == "rds" && s.noun == "clusterinstance" {
		s.noun = "dbinstance"
	}
	s.part = parts[s.service+":"+s.noun]
	for _, key := range s.part.outputs {
		s.description = append(s.description, r.Texts[key])
	}
	s.description = distinct(s.description)
	// An ID that is also a property, as a bucket policy's is its bucket, is one that AWS knows.
	s.obscure = len(s.ids)+len(s.description) == 0 && len(s.names) <= 1
	for key, text := range r.Texts {
		s.obscure = s.obscure && (key == "id" || text != r.ID)
	}
}

// doubt says why a search that is complete may still have too many calls or too few, or returns "".
func (s *subject) doubt() string {
	switch found := len(s.trail.Calls) > 0; {
	case found:
		return s.part.doubt
	case s.obscure:
		return "no write call has its ID, but stackrun does not know how calls name a resource of this type"
	default:
		return ""
	}
}

// ec2ID matches EC2's older and shorter IDs too.
var ec2ID = regexp.MustCompile(`^[a-z-]+-[0-9a-f]{8}$`)

// plain takes off the endings that a log group's ARN and a DNS name may or may not have.
func plain(name string) string { return strings.TrimSuffix(strings.TrimSuffix(name, ":*"), ".") }

func distinct(texts []string) (kept []string) {
	for _, text := range texts {
		if text = plain(text); text != "" && !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}

// homes holds the regions in which global services log, by partition.
var homes = map[string]map[string]string{
	"aws": {
		"budgets": "us-east-1", "ce": "us-east-1", "cloudfront": "us-east-1", "iam": "us-east-1", "organizations": "us-east-1",
		"route53": "us-east-1", "route53domains": "us-east-1", "shield": "us-east-1", "waf": "us-east-1", "ecr-public": "us-east-1",
		"globalaccelerator": "us-west-2", "networkmanager": "us-west-2", "route53-recovery-control": "us-west-2", "route53-recovery-readiness": "us-west-2",
	},
	"aws-us-gov": {"iam": "us-gov-west-1", "organizations": "us-gov-west-1", "route53": "us-gov-west-1"},
	"aws-cn":     {"iam": "cn-north-1", "cloudfront": "cn-northwest-1", "organizations": "cn-northwest-1", "route53": "cn-northwest-1"},
}

// loggedIn returns the region that has the resource's events.
func (s *subject) loggedIn(partition, providersRegion string) string {
	return cmp.Or(homes[partition][s.service], s.region, providersRegion)
}

// agrees reports whether a noun is about resources of the subject's type, as dbinstance is about an instance.
func (s *subject) agrees(noun string) bool {
	return noun != "" && (strings.Contains(noun, s.noun) || strings.Contains(s.noun, noun))
}

// uses matches the calls that name a resource in order to make or run something else, as
// RunInstances does a subnet, unless they are about its own type.
var uses = regexp.MustCompile(`^(Create|Run|Start(Execution|Query|Session|Build|Task)|StopTask|(Update|Delete)Service|DeleteLogStream|RetireGrant|` +
	`UpdateInstance(Information|AssociationStatus)|Submit\w+StateChange|PutImage$|\w+Layer(Upload|Part)$)`)

// isChangedBy reports whether an event is a call of the resource's service that names it, other than to use it.
func (s *subject) isChangedBy(e event) bool {
	if cmp.Or(services[e.service], e.service) != s.service || (uses.MatchString(e.name) && !s.agrees(e.noun) && !strings.HasSuffix(e.noun, "tag")) {
		return false
	}
	if slices.ContainsFunc(e.mentions, func(m mention) bool { return slices.Contains(s.ids, m.value) }) {
		return true
	}
	if len(s.description) > 0 {
		return s.part.calls.MatchString(e.name) && !slices.ContainsFunc(s.description, func(text string) bool { return !e.names(text) })
	}
	return e.isWithin(s.owner) && slices.ContainsFunc(e.mentions, func(m mention) bool {
		return slices.Contains(s.names, m.value) && (m.noun == "resource" || s.agrees(cmp.Or(m.noun, e.noun)))
	})
}

// lastPart returns the name that an ARN or a path ends in.
func lastPart(text string) string { return text[strings.LastIndexAny(text, ":/")+1:] }

// add puts a call in the trail, which keeps the last of those that are alike.
func (s *subject) add(call change.Call) {
	calls := s.trail.Calls
	switch i := slices.IndexFunc(calls, func(c change.Call) bool { return c.Action == call.Action && c.Caller() == call.Caller() }); {
	case i < 0:
		s.trail.Calls = append(s.trail.Calls, call)
	case call.At.After(calls[i].At):
		calls[i] = call
	}
}

// close puts the trail's calls in order, and leaves out those that are too many.
func (s *subject) close() {
	t := s.trail
	slices.SortStableFunc(t.Calls, func(a, b change.Call) int { return b.At.Compare(a.At) })
	t.More = max(0, len(t.Calls)-change.MaxCalls)
	t.Calls = t.Calls[:len(t.Calls)-t.More]
}

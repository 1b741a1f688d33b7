// Package fakecloudtrail plays CloudTrail's LookupEvents with its limits, and the two calls of STS
// that say who asks. It tells callers apart by their access keys: that of a role's session is
// its account and its name, as in 222222222222-preview, and any other is the task's.
package fakecloudtrail

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Account is the task's.
const Account = "111111111111"

// Event is a call that someone has made.
type Event struct {
	// Account is the task's unless it is set.
	Account, Region string
	At              time.Time
	// Action is as in s3:PutBucketTagging.
	Action string
	// Identity and Parameters are JSON.
	Identity, Parameters string
	// Resources holds the types of those that CloudTrail files it under, by their names.
	Resources map[string]string
	ReadOnly  bool
	ErrorCode string
	// Delay is how long it takes to appear.
	Delay time.Duration
}

// Session returns the identity of a role's session. The role's name may have a path.
func Session(account, role, name string) string {
	return fmt.Sprintf(`{"type": "AssumedRole", "arn": %q, "accountId": %q, "sessionContext": {"sessionIssuer": {"type": "Role", "arn": %q}}}`,
		"arn:aws:sts::"+account+":assumed-role/"+path.Base(role)+"/"+name, account, "arn:aws:iam::"+account+":role/"+role)
}

// AWS is the two services. Its zero value has no events.
type AWS struct {
	mu        sync.Mutex
	events    []Event
	denied    []string
	lookups   []string
	throttled int
	// served holds the times of the calls that were let through, by account and region.
	served map[string][]time.Time
}

// Add records events.
func (a *AWS) Add(events ...Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, events...)
}

// Deny refuses lookups to some access keys, and to no others.
func (a *AWS) Deny(keys ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.denied = keys
}

// Take returns the key, the region and the attribute of each lookup since it was last called, and how many more were throttled.
func (a *AWS) Take() (lookups []string, throttled int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	lookups, throttled, a.lookups, a.throttled = a.lookups, a.throttled, nil, 0
	return lookups, throttled
}

var (
	signer     = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	sessionKey = regexp.MustCompile(`^(\d{12})-(.+)$`)
	roleARN    = regexp.MustCompile(`(\d{12}):role/(?:.*/)?(.+)`)
)

// Serves reports whether a request is for one of the two services.
func Serves(r *http.Request) bool {
	signed := signer.FindStringSubmatch(r.Header.Get("Authorization"))
	return signed != nil && (signed[3] == "sts" || signed[3] == "cloudtrail")
}

func (a *AWS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !Serves(r) {
		refuse(w, "MissingAuthenticationTokenException")
		return
	}
	signed := signer.FindStringSubmatch(r.Header.Get("Authorization"))
	key, region, account, role := signed[1], signed[2], Account, signed[1]
	if session := sessionKey.FindStringSubmatch(key); session != nil {
		account, role = session[1], session[2]
	}
	switch {
	case r.Header.Get("X-Amz-Target") == "CloudTrail_20131101.LookupEvents":
		a.lookUp(w, r, key, account, region)
	case r.FormValue("Action") == "GetCallerIdentity":
		_, _ = fmt.Fprintf(w, "<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>arn:aws:sts::%s:assumed-role/%s/session</Arn>"+
			"<Account>%[1]s</Account></GetCallerIdentityResult></GetCallerIdentityResponse>", account, role)
	case r.FormValue("Action") == "AssumeRole":
		assumed := roleARN.FindStringSubmatch(r.FormValue("RoleArn"))
		_, _ = fmt.Fprintf(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s-%s</AccessKeyId><SecretAccessKey>assumed-secret</SecretAccessKey>"+
			"<SessionToken>assumed-token</SessionToken><Expiration>%s</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
			assumed[1], assumed[2], time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	default:
		refuse(w, "UnknownOperationException")
	}
}

func refuse(w http.ResponseWriter, code string) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(http.StatusBadRequest)
	_, _ = fmt.Fprintf(w, `{"__type": %q, "message": "refused"}`, code)
}

// question is what has to stay the same from page to page.
type question struct {
	LookupAttributes   []struct{ AttributeKey, AttributeValue string }
	StartTime, EndTime float64
}

func (q question) takes(e Event) bool {
	at := float64(e.At.Unix())
	if at < q.StartTime || (q.EndTime != 0 && at > q.EndTime) || time.Since(e.At) < e.Delay || time.Since(e.At) > 90*24*time.Hour {
		return false
	}
	switch attribute := q.LookupAttributes[0]; attribute.AttributeKey {
	case "ReadOnly":
		return strconv.FormatBool(e.ReadOnly) == attribute.AttributeValue
	default:
		_, filed := e.Resources[attribute.AttributeValue]
		return filed
	}
}

// admits lets two calls a second through in each account and region.
func (a *AWS) admits(place string) bool {
	if a.served == nil {
		a.served = map[string][]time.Time{}
	}
	a.served[place] = slices.DeleteFunc(a.served[place], func(at time.Time) bool { return time.Since(at) >= time.Second })
	if len(a.served[place]) == 2 {
		a.throttled++
		return false
	}
	a.served[place] = append(a.served[place], time.Now())
	return true
}

func (a *AWS) lookUp(w http.ResponseWriter, r *http.Request, key, account, region string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var in struct {
		question
		NextToken string
	}
	err := json.NewDecoder(r.Body).Decode(&in)
	offset, asked, _ := strings.Cut(in.NextToken, " ")
	switch attributes := in.LookupAttributes; {
	case slices.Contains(a.denied, key):
		refuse(w, "AccessDeniedException")
	case !a.admits(account + region):
		refuse(w, "ThrottlingException")
	case err != nil || len(attributes) != 1 || len(attributes[0].AttributeValue) > 2000 || !slices.Contains([]string{"ReadOnly", "ResourceName"}, attributes[0].AttributeKey):
		refuse(w, "InvalidLookupAttributesException")
	case in.EndTime != 0 && in.EndTime < in.StartTime:
		refuse(w, "InvalidTimeRangeException")
	case in.NextToken != "" && asked != fmt.Sprint(in.question):
		refuse(w, "InvalidNextTokenException")
	default:
		a.lookups = append(a.lookups, fmt.Sprintf("%s %s %s=%s", key, region, attributes[0].AttributeKey, attributes[0].AttributeValue))
		skipped, _ := strconv.Atoi(offset)
		w.Header().Set("Content-Type", "application/x-amz-json-1.1")
		_ = json.NewEncoder(w).Encode(a.page(in.question, account, region, skipped))
	}
}

type page struct {
	Events    []listed
	NextToken string `json:",omitempty"`
}

type listed struct {
	ID        string `json:"EventId"`
	Name      string `json:"EventName"`
	Source    string `json:"EventSource"`
	Time      int64  `json:"EventTime"`
	Record    string `json:"CloudTrailEvent"`
	ReadOnly  string
	Resources []resource
}

type resource struct{ ResourceName, ResourceType string }

func (a *AWS) page(q question, account, region string, skipped int) (p page) {
	const size = 50
	var found []int
	for i, e := range a.events {
		if cmp.Or(e.Account, Account) == account && e.Region == region && q.takes(e) {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(i, j int) int { return a.events[j].At.Compare(a.events[i].At) })
	if found = found[skipped:]; len(found) > size {
		found, p.NextToken = found[:size], fmt.Sprintf("%d %v", skipped+size, q)
	}
	for _, i := range found {
		p.Events = append(p.Events, a.events[i].listed(fmt.Sprintf("00000000-0000-4000-8000-%012d", i)))
	}
	return p
}

func (e Event) listed(id string) listed {
	service, name, _ := strings.Cut(e.Action, ":")
	l := listed{ID: id, Name: name, Source: service + ".amazonaws.com", Time: e.At.Unix(), ReadOnly: strconv.FormatBool(e.ReadOnly), Resources: []resource{}}
	failure := ""
	if e.ErrorCode != "" {
		failure = fmt.Sprintf(`"errorCode": %q, `, e.ErrorCode)
	}
	l.Record = fmt.Sprintf(`{"eventVersion": "1.10", "userIdentity": %s, "eventTime": %q, "eventSource": %q, "eventName": %q, "awsRegion": %q, %s"requestParameters": %s, "eventID": %q, "readOnly": %t}`,
		e.Identity, e.At.UTC().Format(time.RFC3339), l.Source, name, e.Region, failure, cmp.Or(e.Parameters, "null"), id, e.ReadOnly)
	for name, kind := range e.Resources {
		l.Resources = append(l.Resources, resource{name, kind})
	}
	return l
}

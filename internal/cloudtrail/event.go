package cloudtrail

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudtrail/types"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
)

// event is a write call that has succeeded.
type event struct {
	call change.Call
	// noun is what the call's name says after its verb, in lower case and in the singular.
	service, name, noun string
	// role is the ARN of the caller's role, with its path, if it has one.
	role     string
	mentions []mention
}

// mention is a text by which an event names something. Its noun says what kind of thing, if the event does.
type mention struct{ noun, value string }

// record is the part of an event's JSON that is read.
type record struct {
	ErrorCode    string
	UserIdentity struct {
		ARN, AccountID, PrincipalID, InvokedBy string

		OnBehalfOf     struct{ UserID string }
		SessionContext struct {
			SourceIdentity string
			SessionIssuer  struct{ ARN string }
		}
	}
	RequestParameters json.RawMessage
}

var (
	// A call's name can end in the version of its API, as in UpdateFunctionCode20150331v2.
	callName = regexp.MustCompile(`^[A-Z][a-z]*(.*?)s?(\d{4}[\d_]*(v\d)?)?$`)
	// naming matches the parameters whose values name things, in lower case.
	naming = regexp.MustCompile(`^(.*?)(name|identifier|id|arn|url|arnlist|idlist|cidrblock)s?$|^(resource|cluster|service|bucket|rule)s?$`)
	// aside matches those under which people write what they like, or refer to other resources than the call's.
	aside = regexp.MustCompile(`^(tag(s|set|ging|list|keys|specification.*)?|environment|variables|dimensions|filters?(set)?|ippermissions|groupset)$`)
)

// parse reports false for an event that has changed nothing, or cannot be read.
func parse(found types.Event) (e event, changes bool) {
	var r record
	e.name = aws.ToString(found.EventName)
	reads := aws.ToString(found.ReadOnly) == "true" || (found.ReadOnly == nil && config.Reads(":"+e.name))
	if reads || json.Unmarshal([]byte(aws.ToString(found.CloudTrailEvent)), &r) != nil || r.ErrorCode != "" {
		return e, false
	}
	e.service, _, _ = strings.Cut(aws.ToString(found.EventSource), ".")
	e.noun = strings.ToLower(callName.ReplaceAllString(e.name, "$1"))
	identity := r.UserIdentity
	e.role = identity.SessionContext.SessionIssuer.ARN
	e.call = change.Call{
		Who: cmp.Or(identity.ARN, identity.InvokedBy, identity.OnBehalfOf.UserID, strings.TrimSpace(identity.AccountID+" "+identity.PrincipalID), "an unnamed caller"),
		At:  aws.ToTime(found.EventTime).UTC(), Action: e.service + ":" + e.name, Source: identity.SessionContext.SourceIdentity, Event: aws.ToString(found.EventId),
	}
	if identity.ARN != "" {
		e.call.Through = identity.InvokedBy
	}
	for _, resource := range found.Resources {
		e.mentions = append(e.mentions, mention{strings.ToLower(lastPart(aws.ToString(resource.ResourceType))), plain(aws.ToString(resource.ResourceName))})
	}
	// Many services list no resources for their events.
	e.collect("", r.RequestParameters)
	return e, true
}

// collect adds the mentions in a parameter's value.
func (e *event) collect(key string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var text string
	switch {
	case aside.MatchString(key):
	case json.Unmarshal(value, &object) == nil:
		for name, member := range object {
			e.collect(strings.ToLower(name), member)
		}
	case json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			e.collect(key, item)
		}
	case json.Unmarshal(value, &text) == nil && naming.MatchString(key):
		e.mentions = append(e.mentions, mention{naming.ReplaceAllString(key, "$1$3"), plain(text)})
	}
}

package inventory

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Query is a search. A resource has to answer to each of its words, in any case.
type Query struct {
	words []string
	// traces are texts that the stored form of each such resource has.
	traces [][]byte
	none   bool
}

// Nothing is the query that takes no resource.
var Nothing = Query{none: true}

var word = regexp.MustCompile(`(?:[^\s"]|"[^"]*"?)+`)

// ParseQuery splits a text into words. Double quotes keep spaces in one.
func ParseQuery(text string) (q Query) {
	for _, w := range word.FindAllString(strings.ToLower(text), -1) {
		if w = strings.ReplaceAll(w, `"`, ""); strings.TrimSpace(w) == "" {
			continue
		}
		// CloudWatch Logs gives a group's ARN with this ending in some places, and without in others.
		if isARN(w) {
			w = strings.TrimSuffix(w, ":*")
		}
		q.words = append(q.words, w)
		pieces := strings.FieldsFunc(w, func(r rune) bool { return r == ':' || r == '=' })
		if isARN(w) {
			pieces = []string{lastOf(w)}
		}
		for _, piece := range pieces {
			quoted, _ := json.Marshal(piece)
			q.traces = append(q.traces, quoted[1:len(quoted)-1])
		}
	}
	return q
}

// Empty reports whether the query has no word.
func (q Query) Empty() bool { return len(q.words) == 0 }

func (q Query) mayBeIn(stored []byte) bool {
	if len(q.traces) == 0 {
		return !q.none
	}
	stored = bytes.ToLower(stored)
	return !slices.ContainsFunc(q.traces, func(trace []byte) bool { return !bytes.Contains(stored, trace) })
}

// Takes reports whether a resource answers to the query.
func (q Query) Takes(r Resource) bool {
	return !q.none && !slices.ContainsFunc(q.words, func(w string) bool { return !r.answersTo(w) })
}

// Only returns the part of an inventory that a query takes.
func (inv Inventory) Only(q Query) Inventory {
	inv.Resources = slices.DeleteFunc(slices.Clone(inv.Resources), func(r Resource) bool { return !q.Takes(r) })
	return inv
}

// Names reports whether one of the words is the whole of a resource's name, ID, ARN or URN.
func (q Query) Names(r Resource) bool {
	return slices.ContainsFunc([]string{r.Name(), r.CloudName, r.ID, r.ARN, r.URN}, func(name string) bool {
		return slices.Contains(q.words, strings.ToLower(name))
	})
}

func (r Resource) answersTo(w string) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), w) }
	if slices.ContainsFunc([]string{r.Name(), r.CloudName, r.ID, r.ARN, r.Type, ShortType(r.Type)}, has) || strings.ToLower(r.URN) == w {
		return true
	}
	if isARN(w) && r.mayHaveARN(w) {
		return true
	}
	for key, value := range r.Tags {
		// With a value, so that env=prod does not find env=production.
		if tag := strings.ToLower(key + "=" + value); has(key) || has(value) || tag == w || strings.ToLower(key)+"=" == w {
			return true
		}
	}
	return false
}

// mayHaveARN goes by the service and the ID, for a resource whose own ARN is not known.
func (r Resource) mayHaveARN(arn string) bool {
	id := strings.ToLower(r.ID)
	_, service, _ := partsOf(r.Type)
	named := lastOf(arn) != "" && (strings.HasSuffix(arn, ":"+id) || strings.HasSuffix(arn, "/"+id))
	return r.ARN == "" && id != "" && named && strings.Contains(arn, ":"+service+":")
}

func isARN(text string) bool { return strings.HasPrefix(text, "arn:") && strings.Count(text, ":") >= 5 }

func lastOf(arn string) string { return arn[strings.LastIndexAny(arn, ":/=")+1:] }

// partsOf splits aws:s3/bucket:Bucket into aws, s3 and Bucket.
func partsOf(token string) (pkg, service, kind string) {
	pkg, rest, _ := strings.Cut(token, ":")
	service, kind, _ = strings.Cut(rest, ":")
	service, _, _ = strings.Cut(service, "/")
	return pkg, service, kind
}

// ShortType turns aws:s3/bucket:Bucket into aws:s3:Bucket.
func ShortType(token string) string {
	if strings.Count(token, ":") != 2 {
		return token
	}
	pkg, service, kind := partsOf(token)
	return pkg + ":" + service + ":" + kind
}

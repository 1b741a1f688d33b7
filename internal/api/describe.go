package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

const problemType = "application/problem+json"

// describe returns the parts of the OpenAPI document that belong to no route.
func describe() huma.Config {
	settings := huma.DefaultConfig("stackrun", "1")
	settings.Info.Description = "Turns Git pushes into Pulumi runs. Every error is a problem document (RFC 9457) whose `detail` " +
		"says what is wrong and what to do. A stack or run outside the caller's patterns answers 404, as if it did not exist."
	// The document's own route is registered like any other, so that it is described too.
	settings.OpenAPIPath, settings.DocsPath, settings.SchemasPath = "", "", ""
	settings.CreateHooks = nil
	settings.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	// The two have the same JSON, and generated clients have one type for both.
	settings.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[config.RunOptions](), reflect.TypeFor[config.Options]())
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"person": {Type: "http", Scheme: "bearer", Description: "A token that stackrun made, or a CI job's OpenID Connect token from one of the installation's issuers."},
		"runner": {Type: "http", Scheme: "bearer", Description: "The token that a claim returned."},
		"warm":   {Type: "http", Scheme: "bearer", Description: "The secret whose hash a runner sent with its result."},
	}
	return settings
}

// schemaName puts the package before the names of types from outside protocol,
// some of which are the same as its own.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, pkg := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	switch {
	case t == reflect.TypeFor[huma.ErrorModel]():
		return "Problem"
	case pkg == "protocol" || t.PkgPath() == "" || name == "ErrorDetail":
		return name
	default:
		return strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
}

var meanings = map[int]string{
	http.StatusBadRequest:          "The request cannot be read, or asks for something that makes no sense.",
	http.StatusUnauthorized:        "The token is missing or no longer good.",
	http.StatusForbidden:           "The caller's role does not allow it.",
	http.StatusNotFound:            "What it names does not exist, or the caller may not see it.",
	http.StatusConflict:            "The state of things does not allow it. Repeating it will not help.",
	http.StatusUnprocessableEntity: "A parameter or the body does not fit its schema; `errors` says where.",
	http.StatusServiceUnavailable:  "Something that stackrun depends on failed. Try again.",
}

// operation describes a route, with who may call it and how it can fail.
func (r route) operation(api huma.API, tag string) huma.Operation {
	method, pattern, _ := strings.Cut(r.pattern, " ")
	o := huma.Operation{OperationID: r.id, Method: method, Path: protocol.Prefix + pattern, Summary: r.summary, Tags: []string{tag}}
	switch a := r.access; {
	case a.open:
		o.Description, o.Security = "It needs no token.", []map[string][]string{{}}
	case a.runner:
		o.Description, o.Security = "It is for the runner that claimed the attempt.", []map[string][]string{{"runner": {}}}
	case a.waiter:
		o.Description, o.Security = "It is for the runner that ended the attempt, while its task is kept warm. After a 401 or a 409 it leaves.", []map[string][]string{{"warm": {}}}
	case a.linked:
		o.Description, o.Security = fmt.Sprintf("It needs the role %s on the run's stack, unless the installation has publicDiffs.", a.role), []map[string][]string{{"person": {string(a.role)}}}
	case a == releasers:
		o.Description, o.Security = "It needs the role releaser on the stack, which operator includes.", []map[string][]string{{"person": {string(a.role)}}}
	case a.everywhere:
		o.Description, o.Security = fmt.Sprintf("It needs the role %s on all stacks.", a.role), []map[string][]string{{"person": {string(a.role)}}}
	default:
		o.Description, o.Security = fmt.Sprintf("It needs the role %s on the stacks concerned.", a.role), []map[string][]string{{"person": {string(a.role)}}}
	}
	problem := map[string]*huma.MediaType{problemType: {
		Schema: api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[huma.ErrorModel](), true, ""),
	}}
	o.Responses = map[string]*huma.Response{"default": {Description: "Any other error.", Content: problem}}
	for status, meaning := range meanings {
		impossible := (status == http.StatusUnauthorized && r.access.open) || (status == http.StatusForbidden && r.access.role == "") ||
			(status == http.StatusConflict && method == http.MethodGet)
		if !impossible {
			o.Responses[strconv.Itoa(status)] = &huma.Response{Description: meaning, Content: problem}
		}
	}
	return o
}

// serveStray answers what no route takes, in the shape of every other error.
func serveStray(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: r.URL}); strings.HasPrefix(pattern, method) {
				allowed = append(allowed, method)
			}
		}
		problem := huma.Error404NotFound("the stackrun API has no such route; " + protocol.Prefix + "/openapi.json lists them")
		if len(allowed) > 0 {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			problem = huma.Error405MethodNotAllowed("this route takes " + strings.Join(allowed, " and "))
		}
		w.Header().Set("Content-Type", problemType)
		w.WriteHeader(problem.GetStatus())
		_ = json.NewEncoder(w).Encode(problem)
	}
}

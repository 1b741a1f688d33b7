package web

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/stackrun/stackrun/internal/protocol"
)

// inProcess hands a request to the API with its context, and so with its person.
type inProcess struct{ api http.Handler }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := &answer{header: http.Header{}}
	p.api.ServeHTTP(w, r.WithContext(r.Context()))
	status := cmp.Or(w.status, http.StatusOK)
	return &http.Response{StatusCode: status, Status: http.StatusText(status), Header: w.header, Body: io.NopCloser(&w.Buffer)}, nil
}

type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = cmp.Or(a.status, status) }

// link returns a path with a query of names and values. Empty values are left out.
func link(path string, query ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(query, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	if len(values) == 0 {
		return path
	}
	return path + "?" + values.Encode()
}

func get[T any](v *visit, path string, query ...string) (T, error) {
	return protocol.Get[T](v.r.Context(), v.api, link(path, query...))
}

func post[Out, In any](v *visit, path string, in In) (Out, error) {
	return protocol.Send[Out](v.r.Context(), v.api, http.MethodPost, path, in)
}

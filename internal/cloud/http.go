package cloud

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-lambda-go/events"
)

// HTTPHandler is the handler of a function with a URL.
type HTTPHandler = func(context.Context, events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error)

// HTTP serves a Function URL's events with a handler. aws-lambda-go's own adapter
// needs response streaming, which `sam local invoke` and API Gateway do not do.
func HTTP(handler http.Handler) HTTPHandler {
	return func(ctx context.Context, event events.LambdaFunctionURLRequest) (events.LambdaFunctionURLResponse, error) {
		ctx, cancel := WithMargin(ctx)
		defer cancel()
		w := &response{header: http.Header{}}
		if request, err := toRequest(ctx, event); err != nil {
			http.Error(w, "the request is malformed: "+err.Error(), http.StatusBadRequest)
		} else {
			handler.ServeHTTP(w, request)
		}
		return w.event(), nil
	}
}

func toRequest(ctx context.Context, event events.LambdaFunctionURLRequest) (*http.Request, error) {
	body := []byte(event.Body)
	if event.IsBase64Encoded {
		// A signature is over the bytes that were sent, not over their encoding here.
		var err error
		if body, err = base64.StdEncoding.DecodeString(event.Body); err != nil {
			return nil, err
		}
	}
	address := "https://" + event.RequestContext.DomainName + cmp.Or(event.RawPath, "/")
	request, err := http.NewRequestWithContext(ctx, event.RequestContext.HTTP.Method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery, request.RemoteAddr = event.RawQueryString, event.RequestContext.HTTP.SourceIP
	for name, value := range event.Headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

// response is an [http.ResponseWriter] that keeps what it is given.
type response struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

func (r *response) event() events.LambdaFunctionURLResponse {
	event := events.LambdaFunctionURLResponse{StatusCode: cmp.Or(r.status, http.StatusOK), Headers: map[string]string{}, Body: r.String()}
	for name, values := range r.header {
		event.Headers[name] = strings.Join(values, ",")
	}
	if !utf8.Valid(r.Bytes()) {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(r.Bytes()), true
	}
	return event
}

package browser

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/stretchr/testify/assert"

	"github.com/stackrun/stackrun/internal/cloud"
)

// lambdaLimit bounds the JSON with which a function answers.
const lambdaLimit = 6 << 20

// startFunctionURL serves a handler over TLS as Lambda does: each request becomes an event, and
// the answer comes back whole, as JSON. One that is over Lambda's limit fails the test.
func startFunctionURL(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		event, err := eventOf(r)
		if err != nil {
			// The browser has left the page.
			return
		}
		// Each request has an instance of its own, as on Lambda. One would write the next answer over this one.
		answer, err := lambda.NewHandler(cloud.HTTP(handler)).Invoke(r.Context(), event)
		if !assert.NoError(t, err) || !assert.LessOrEqual(t, len(answer), lambdaLimit, r.URL) || !assert.NoError(t, relay(w, answer)) {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

// eventOf returns a request in the payload format 2.0.
func eventOf(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	event := events.LambdaFunctionURLRequest{
		Version: "2.0", RawPath: r.URL.EscapedPath(), RawQueryString: r.URL.RawQuery, Headers: map[string]string{"host": r.Host}, Body: string(body),
		RequestContext: events.LambdaFunctionURLRequestContext{
			DomainName: r.Host, HTTP: events.LambdaFunctionURLRequestContextHTTPDescription{Method: r.Method, Path: r.URL.Path, SourceIP: "127.0.0.1"},
		},
	}
	for name, values := range r.Header {
		if name == "Cookie" {
			event.Cookies = strings.Split(strings.Join(values, "; "), "; ")
		} else {
			event.Headers[strings.ToLower(name)] = strings.Join(values, ",")
		}
	}
	// A form counts as binary.
	if len(body) > 0 && r.Header.Get("Content-Type") != "application/json" {
		event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return json.Marshal(event)
}

func relay(w http.ResponseWriter, encoded []byte) error {
	var answer events.LambdaFunctionURLResponse
	err := json.Unmarshal(encoded, &answer)
	body := []byte(answer.Body)
	if answer.IsBase64Encoded {
		body, err = base64.StdEncoding.DecodeString(answer.Body)
	}
	if err != nil {
		return err
	}
	for name, value := range answer.Headers {
		w.Header().Set(name, value)
	}
	w.Header()["Set-Cookie"] = answer.Cookies
	w.WriteHeader(answer.StatusCode)
	_, _ = w.Write(body)
	return nil
}

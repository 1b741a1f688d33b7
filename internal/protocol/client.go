package protocol

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
)

// TokenSource hands out tokens that may expire while a command runs.
type TokenSource interface {
	// Token returns one other than refused, which is empty unless the API has turned one away.
	Token(ctx context.Context, refused string) (string, error)
}

// Client calls the API. It repeats no request that may have had an effect: only its
// caller knows whether it may.
type Client struct {
	URL   string
	Token string
	// Source, if set, takes the place of Token.
	Source TokenSource
	// Transport, if set, takes the place of the network.
	Transport http.RoundTripper
}

// Error is an answer other than success.
type Error struct {
	Status int
	Detail string
	// Foreign is true if something else has answered in stackrun's place, as Lambda does while
	// a URL lacks its permission, or a company's proxy. Its status says nothing about the request.
	Foreign bool
}

func (e *Error) Error() string { return e.Detail }

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool {
	return e.Foreign || e.Status >= http.StatusInternalServerError || e.Status == http.StatusTooManyRequests
}

// None is the body of a request or a response that has none.
type None struct{}

// Get reads from a path under [Prefix].
func Get[Out any](ctx context.Context, c Client, path string) (Out, error) {
	return do[Out](ctx, c, http.MethodGet, path, nil)
}

// Send sends a body to a path under [Prefix].
func Send[Out, In any](ctx context.Context, c Client, method, path string, in In) (Out, error) {
	body, err := json.Marshal(in)
	if err != nil {
		var zero Out
		return zero, err
	}
	return do[Out](ctx, c, method, path, body)
}

func do[Out any](ctx context.Context, c Client, method, path string, body []byte) (out Out, err error) {
	answer, err := c.call(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	// Every route answers with JSON, so not even an empty answer may pass for stackrun's.
	if err := json.Unmarshal(answer, &out); err != nil {
		return out, fmt.Errorf("%s does not answer like stackrun: %w", c.URL, err)
	}
	return out, nil
}

// call asks the source for a token, and for one more if the API turns that away.
func (c Client) call(ctx context.Context, method, path string, body []byte) (answer []byte, err error) {
	if c.Source == nil {
		return c.callWith(ctx, c.Token, method, path, body)
	}
	token := ""
	for range 2 {
		token, err = c.Source.Token(ctx, token)
		if err != nil {
			return nil, err
		}
		answer, err = c.callWith(ctx, token, method, path, body)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Status != http.StatusUnauthorized {
			break
		}
	}
	return answer, err
}

func (c Client) callWith(ctx context.Context, token, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(c.URL, "/")+Prefix+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := c.roundTrip(request)
	if failed, ok := errors.AsType[*Error](err); ok && failed.Foreign {
		failed.Detail += " in stackrun's place; check the address " + c.URL + ", and any proxy on the way"
	}
	return answer, err
}

// Put uploads an artifact to the URL of an [UploadTarget].
func Put(ctx context.Context, url string, data []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	_, err = Client{}.roundTrip(request)
	return err
}

// Download reads an artifact from the URL of an [UploadTarget].
func Download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return Client{}.roundTrip(request)
}

func (c Client) roundTrip(request *http.Request) ([]byte, error) {
	response, err := (&http.Client{Timeout: time.Minute, Transport: c.Transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, errorOf(response, answer)
	case response.Request != nil && response.Request.Method != request.Method:
		// A redirect has turned the request into a GET, so its body has reached nobody.
		return nil, &Error{Status: http.StatusFound, Detail: "the server answered with a redirect", Foreign: true}
	default:
		return answer, nil
	}
}

// errorOf reads an answer other than success. stackrun's own is a problem document that
// repeats its status, has a detail and names no type.
func errorOf(response *http.Response, body []byte) *Error {
	var problem struct {
		Type, Detail string
		Status       int
		Errors       []struct{ Message, Location string }
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	isProblem := mediaType == "application/problem+json" && json.Unmarshal(body, &problem) == nil
	if !isProblem || problem.Status != response.StatusCode || problem.Detail == "" || problem.Type != "" {
		return &Error{Status: response.StatusCode, Detail: "the server answered " + response.Status, Foreign: true}
	}
	detail := problem.Detail
	for _, e := range problem.Errors {
		detail += fmt.Sprintf("; %s: %s", e.Location, e.Message)
	}
	return &Error{Status: response.StatusCode, Detail: detail}
}

// Refused reports whether the API has given an answer that a repeat would not change.
func Refused(err error) bool {
	answer, ok := errors.AsType[*Error](err)
	return ok && !answer.Temporary()
}

package protocol

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
}

func (e *Error) Error() string { return e.Detail }

// Temporary reports whether the same request may succeed later.
func (e *Error) Temporary() bool {
	return e.Status >= http.StatusInternalServerError || e.Status == http.StatusTooManyRequests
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
	if err != nil || len(answer) == 0 {
		return out, err
	}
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
	return c.roundTrip(request)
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
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	var problem struct {
		Detail string `json:"detail"`
		Errors []struct{ Message, Location string }
	}
	_ = json.Unmarshal(answer, &problem)
	detail := cmp.Or(problem.Detail, "the server answered "+response.Status)
	for _, e := range problem.Errors {
		detail += fmt.Sprintf("; %s: %s", e.Location, e.Message)
	}
	return nil, &Error{response.StatusCode, detail}
}

// Refused reports whether the API has given an answer that a repeat would not change.
func Refused(err error) bool {
	answer, ok := errors.AsType[*Error](err)
	return ok && !answer.Temporary()
}

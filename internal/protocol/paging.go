package protocol

import "net/http"

// NextHeader is the header of a page of runs that holds the next page's `before`. A filter
// can leave a page short or empty, so only the lack of this header marks the last.
const NextHeader = "Next-Before"

// NotingNext returns a client that stores each answer's [NextHeader] in next.
func (c Client) NotingNext(next *string) Client {
	transport := c.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	c.Transport = nextNoter{transport, next}
	return c
}

type nextNoter struct {
	transport http.RoundTripper
	next      *string
}

func (n nextNoter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := n.transport.RoundTrip(request)
	if err == nil {
		*n.next = response.Header.Get(NextHeader)
	}
	return response, err
}

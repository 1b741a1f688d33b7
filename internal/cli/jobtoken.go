package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

// actionsTokens gets a job's OpenID Connect tokens from GitHub Actions. Each lasts only minutes.
type actionsTokens struct {
	address, secret, audience string

	mu    sync.Mutex
	token string
}

// actionsJob returns nil outside a job that may ask for tokens. The installation has no say
// in the audience, or it could ask for a token that opens the job's cloud account.
func actionsJob(installation string) *actionsTokens {
	job := &actionsTokens{
		address: os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"), secret: os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
		audience: cmp.Or(strings.TrimSpace(os.Getenv("STACKRUN_AUDIENCE")), strings.TrimRight(installation, "/")),
	}
	if job.address == "" || job.secret == "" {
		return nil
	}
	return job
}

// Token implements [protocol.TokenSource].
func (t *actionsTokens) Token(ctx context.Context, refused string) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token != "" && t.token != refused {
		return t.token, nil
	}
	for try := 1; ; try++ {
		token, err := t.fetch(ctx)
		if err == nil {
			t.token = token
			return token, nil
		}
		if try == 3 || ctx.Err() != nil {
			// Or it would be reported as a failure to reach stackrun.
			if failed, ok := errors.AsType[*url.Error](err); ok {
				err = failed.Err
			}
			return "", fmt.Errorf("GitHub Actions gave this job no OpenID Connect token: %w; run the job again, or set STACKRUN_TOKEN", err)
		}
		time.Sleep(time.Duration(try) * 300 * time.Millisecond)
	}
}

func (t *actionsTokens) fetch(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.address, nil)
	if err != nil {
		return "", err
	}
	query := request.URL.Query()
	query.Set("audience", t.audience)
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+t.secret)
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Value string `json:"value"`
	}
	if response.StatusCode != http.StatusOK || json.NewDecoder(response.Body).Decode(&answer) != nil || answer.Value == "" {
		return "", fmt.Errorf("it answered %s without one", response.Status)
	}
	return answer.Value, nil
}

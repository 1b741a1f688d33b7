// Package identity lets a task prove its IAM role without giving its credentials
// away. The task signs a GetCallerIdentity request and hands over the signature;
// the verifier makes the request, and STS says who signed it.
//
// A proof is only a query string. The address always comes from the verifier's own
// configuration, so no caller can make it ask anyone else. The attempt's ID is a
// signed header, so a proof is of no use for another attempt or another service.
package identity

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

const attemptHeader = "x-stackrun-attempt"

func presign(ctx context.Context, cfg aws.Config, attempt string) (*url.URL, error) {
	client := sts.NewFromConfig(cfg, sts.WithAPIOptions(smithyhttp.SetHeaderValue(attemptHeader, attempt)))
	request, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("signing a request to STS: %w", err)
	}
	return url.Parse(request.URL)
}

// Prove returns proof, for one attempt, of the role that cfg's credentials are of.
func Prove(ctx context.Context, cfg aws.Config, attempt string) (string, error) {
	signed, err := presign(ctx, cfg, attempt)
	if err != nil {
		return "", err
	}
	return signed.RawQuery, nil
}

// Verifier checks proofs against the roles that tasks are launched with.
type Verifier struct {
	AWS       aws.Config
	Placement func(ctx context.Context, profile string) (launch.Placement, error)
}

var client = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func refuse(format string, args ...any) error {
	return &lifecycle.Refusal{Reason: "the claim does not prove the task's role: " + fmt.Sprintf(format, args...)}
}

// Check returns a [*lifecycle.Refusal] unless the task's own role made the proof.
func (v *Verifier) Check(ctx context.Context, task launch.Task, proof string) error {
	query, err := url.ParseQuery(proof)
	if err != nil || !wellFormed(query) {
		return refuse("it holds no GetCallerIdentity request that is signed for this attempt")
	}
	placement, err := v.Placement(ctx, task.Profile)
	if err != nil {
		return err
	}
	signer, err := v.ask(ctx, task.Attempt, query)
	if err != nil {
		return err
	}
	if role := placement.Role(task.Writes); !isSessionOf(signer, role) {
		return refuse("it was signed by %s", signer)
	}
	return nil
}

var parameters = []string{
	"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires",
	"X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
}

func wellFormed(query url.Values) bool {
	for name, values := range query {
		if !slices.Contains(parameters, name) || len(values) != 1 {
			return false
		}
	}
	return query.Get("Action") == "GetCallerIdentity" && slices.Contains(strings.Split(query.Get("X-Amz-SignedHeaders"), ";"), attemptHeader)
}

// ask returns the ARN of whoever signed a query.
func (v *Verifier) ask(ctx context.Context, attempt string, query url.Values) (string, error) {
	// Signing a request of its own is how the verifier learns its STS's address.
	address, err := presign(ctx, v.AWS, attempt)
	if err != nil {
		return "", err
	}
	address.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set(attemptHeader, attempt)
	response, err := client.Do(request)
	if err != nil {
		// The error itself would repeat the signed URL.
		return "", fmt.Errorf("STS at %s did not answer", address.Host)
	}
	defer response.Body.Close()
	var answer struct {
		ARN  string `xml:"GetCallerIdentityResult>Arn"`
		Code string `xml:"Error>Code"`
	}
	err = xml.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&answer)
	switch {
	case response.StatusCode == http.StatusOK && err == nil:
		return answer.ARN, nil
	case response.StatusCode == http.StatusForbidden:
		return "", refuse("STS answered %s", answer.Code)
	default:
		return "", fmt.Errorf("STS answered %s %s", response.Status, answer.Code)
	}
}

// isSessionOf compares a session's ARN with a role's. The former leaves out the
// role's path, but a role's name is unique in its account.
func isSessionOf(session, role string) bool {
	s, sessionErr := arn.Parse(session)
	r, roleErr := arn.Parse(role)
	return sessionErr == nil && roleErr == nil && s.Service == "sts" && s.Partition == r.Partition && s.AccountID == r.AccountID &&
		strings.HasPrefix(s.Resource, "assumed-role/"+path.Base(r.Resource)+"/")
}

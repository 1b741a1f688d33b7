package attempt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/stackrun/stackrun/internal/identity"
	"github.com/stackrun/stackrun/internal/protocol"
)

// identify adds the task's ARN and the proof of its role to a claim, if the
// runner is on ECS.
func identify(ctx context.Context, attempt string, claim *protocol.Claim) (err error) {
	metadata := os.Getenv("ECS_CONTAINER_METADATA_URI_V4")
	if metadata == "" {
		return nil
	}
	claim.Task, err = taskARN(ctx, metadata)
	if err != nil {
		return fmt.Errorf("reading the task's metadata: %w", err)
	}
	cfg, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	claim.Proof, err = identity.Prove(ctx, cfg, attempt)
	return err
}

func taskARN(ctx context.Context, metadata string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, metadata+"/task", nil)
	if err != nil {
		return "", err
	}
	// The address is the task's own, so no proxy applies.
	response, err := (&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var task struct{ TaskARN string }
	if err := json.NewDecoder(response.Body).Decode(&task); err != nil || task.TaskARN == "" {
		return "", cmp.Or(err, errors.New("it has no ARN"))
	}
	return task.TaskARN, nil
}

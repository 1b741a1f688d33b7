package services

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// publisher returns the way to put an announcement on the account's default bus.
func publisher(f *cloud.Function) func(context.Context, lifecycle.Announcement) error {
	client := eventbridge.NewFromConfig(f.AWS)
	return func(ctx context.Context, a lifecycle.Announcement) error {
		detail, _ := json.Marshal(struct {
			lifecycle.Announcement
			Installation string `json:"installation"`
		}{a, f.Installation.Name})
		out, err := client.PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
			Source: new(protocol.EventSource), DetailType: new(protocol.EventType), Detail: new(string(detail)), Time: &a.At,
		}}})
		// A refused entry comes in an answer that says 200.
		if err == nil && out.FailedEntryCount > 0 {
			err = fmt.Errorf("%s: %s", aws.ToString(out.Entries[0].ErrorCode), aws.ToString(out.Entries[0].ErrorMessage))
		}
		return err
	}
}

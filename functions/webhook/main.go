// Command webhook is the Lambda function that verifies and stores Git hosts' deliveries.
package main

import (
	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/ingest"
)

func main() {
	cloud.Start(func(f *cloud.Function) cloud.HTTPHandler {
		return cloud.HTTP(&ingest.Handler{Store: f.Store, Installation: f.Installation, Secret: f.HostSecret})
	})
}

// Command clock is the Lambda function that serves what is due each minute, and
// hears of tasks that have stopped.
package main

import (
	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/cloud/services"
)

func main() { cloud.Start(services.Clock) }

// Command api is the Lambda function that serves people and runners.
package main

import (
	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/cloud/services"
)

func main() {
	cloud.Start(func(f *cloud.Function) cloud.HTTPHandler { return cloud.HTTP(services.API(f)) })
}

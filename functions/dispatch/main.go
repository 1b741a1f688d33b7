// Command dispatch is the stream handler that turns requests into runs, and runs into tasks.
package main

import (
	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/cloud/services"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/wake"
)

func main() {
	cloud.Start(func(f *cloud.Function) cloud.StreamHandler {
		router := &wake.Router{Store: f.Store, Handlers: map[string]wake.Handler{store.HandlerDispatch: services.Dispatcher(f)}}
		return cloud.Stream(router.Serve)
	})
}

package services

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-lambda-go/events"

	"github.com/stackrun/stackrun/internal/cloud"
	"github.com/stackrun/stackrun/internal/launch/ecs"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/wake"
)

// Clock returns the handler of EventBridge's events: the tick of each minute, and
// tasks that have stopped.
func Clock(f *cloud.Function) func(context.Context, events.EventBridgeEvent) (protocol.None, error) {
	dispatcher := Dispatcher(f)
	router := &wake.Router{Store: f.Store, Handlers: map[string]wake.Handler{
		store.HandlerDispatch: dispatcher, store.HandlerStatus: Reporter(f),
	}}
	// A new installation file comes with a new process, so once is enough.
	enrolled := false
	return func(ctx context.Context, event events.EventBridgeEvent) (none protocol.None, err error) {
		ctx, cancel := cloud.WithMargin(ctx)
		defer cancel()
		switch event.DetailType {
		case "Scheduled Event":
			if !enrolled {
				err = dispatcher.Enrol(ctx)
				enrolled = err == nil
			}
			return none, errors.Join(err, router.Tick(ctx))
		case "ECS Task State Change":
			task, stopped, err := ecs.ParseStateChange(event.Detail)
			if !stopped {
				return none, err
			}
			return none, dispatcher.TaskStopped(ctx, task.Attempt, task.ID, task.Reason)
		default:
			return none, fmt.Errorf("the clock function does not know events of the type %.100q", event.DetailType)
		}
	}
}

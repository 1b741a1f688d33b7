// Command hello-go keeps a message in Pulumi's built-in Stash, which needs no cloud and no plugin.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		stash, err := pulumi.NewStash(ctx, "message", &pulumi.StashArgs{Input: pulumi.String(config.Require(ctx, "greeting") + ", world")})
		if err == nil {
			ctx.Export("message", stash.Input)
		}
		return err
	})
}

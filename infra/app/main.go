// Command app writes an installation's template to cdk.out, for `make synth` and for cdk.json.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/stackrun/stackrun/infra"
	"github.com/stackrun/stackrun/infra/release"
)

func main() {
	r, err := release.FromEnv()
	if err == nil {
		err = infra.Synth(r, cmp.Or(os.Getenv("CDK_OUTDIR"), "cdk.out"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

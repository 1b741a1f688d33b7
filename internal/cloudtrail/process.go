package cloudtrail

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

// The AWS SDK takes credentials, addresses and proxies from its process's variables, and those of a
// stack are not the runner's. So the runner starts its own program again, as it does for a courier.

const argument = "cloudtrail-lookup"

// Ask is [Look] in a process that starts where a stack's providers do, and has their variables.
func Ask(ctx context.Context, dir string, env []string, request Request) (trails []change.Trail, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, TimeLimit+15*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, self, argument)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = dir, append([]string{}, env...), bytes.NewReader(input), time.Second
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &trails)
	}
	if err != nil {
		return nil, fmt.Errorf("the process that asks CloudTrail has ended: %w", err)
	}
	return trails, nil
}

// ServeIfCalled returns at once, unless [Ask] has started the program. It then answers, and exits.
func ServeIfCalled() {
	if len(os.Args) != 2 || os.Args[1] != argument {
		return
	}
	var request Request
	if json.NewDecoder(os.Stdin).Decode(&request) != nil || json.NewEncoder(os.Stdout).Encode(Look(context.Background(), request)) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// Command pulumi-language-content is a language host for a Pulumi too old for the
// pinned YAML host. Its one program makes a testcloud:File of the file "content".
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

type host struct {
	rpc.UnimplementedLanguageRuntimeServer
}

func (host) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "1.0.0"}, nil
}

func (host) Run(ctx context.Context, r *rpc.RunRequest) (*rpc.RunResponse, error) {
	content, err := os.ReadFile(filepath.Join(r.GetPwd(), "content"))
	if err != nil {
		return nil, err
	}
	program, err := pulumi.NewContext(ctx, pulumi.RunInfo{Project: r.GetProject(), Stack: r.GetStack(), DryRun: r.GetDryRun(), MonitorAddr: r.GetMonitorAddress()})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return &rpc.RunResponse{}, pulumi.RunWithContext(program, func(c *pulumi.Context) error {
		return c.RegisterResource("testcloud:index:File", "a", pulumi.Map{"name": pulumi.String("a"), "content": pulumi.String(content)}, &pulumi.CustomResourceState{})
	})
}

func main() {
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		rpc.RegisterLanguageRuntimeServer(s, host{})
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Port)
	log.Fatal(<-server.Done)
}

// Command pulumi-resource-testcloud is a Pulumi provider for tests. Its cloud is
// the folder named by TESTCLOUD_DIR, and its one resource, testcloud:index:File,
// is the file <name>/<id> there:
//
//   - two files under one name mean that a resource was created twice;
//   - editing or deleting a file is drift;
//   - any file can be imported, with its path as its ID;
//   - deletes fail while .undeletable exists;
//   - .journal gets a line when each operation begins and ends.
//
// A resource's seconds, waitFor and fail make it slow, hold it until a file
// exists, and make it fail.
package main

import (
	"fmt"
	"log"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
)

func main() {
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(s *grpc.Server) error {
		pulumirpc.RegisterResourceProviderServer(s, &provider{})
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Port)
	if err := <-server.Done; err != nil {
		log.Fatal(err)
	}
}

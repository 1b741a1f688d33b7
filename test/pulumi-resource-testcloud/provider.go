package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

//go:embed schema.json
var schema string

type provider struct {
	pulumirpc.UnimplementedResourceProviderServer
}

func cloud(parts ...string) string {
	return filepath.Join(append([]string{os.Getenv("TESTCLOUD_DIR")}, parts...)...)
}

func text(properties *structpb.Struct, name string) string {
	return properties.GetFields()[name].GetStringValue()
}

// nameOf returns the name in an ID. That of a file which was made by hand may be all of it.
func nameOf(id string) string {
	if dir := filepath.Dir(id); dir != "." {
		return dir
	}
	return id
}

func journal(stage, operation, id string) error {
	f, err := os.OpenFile(cloud(".journal"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, stage, operation, nameOf(id))
	return errors.Join(err, f.Close())
}

// write makes the file first and is slow afterwards, like a cloud in which a
// resource exists long before it is ready.
func write(ctx context.Context, operation, id string, properties *structpb.Struct) error {
	if os.Getenv("TESTCLOUD_DIR") == "" {
		return errors.New("TESTCLOUD_DIR is not set")
	}
	if message := text(properties, "fail"); message != "" {
		return errors.New(message)
	}
	err := errors.Join(
		os.MkdirAll(filepath.Dir(cloud(id)), 0o700),
		os.WriteFile(cloud(id), []byte(text(properties, "content")), 0o600),
		journal("begin", operation, id),
	)
	if err != nil {
		return err
	}
	ready := time.Now().Add(time.Duration(properties.GetFields()["seconds"].GetNumberValue() * float64(time.Second)))
	for {
		if _, err := os.Stat(cloud(text(properties, "waitFor"))); err == nil && !time.Now().Before(ready) {
			return journal("end", operation, id)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (*provider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "0.1.0"}, nil
}

func (*provider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: schema}, nil
}

func (*provider) Configure(context.Context, *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	return &pulumirpc.ConfigureResponse{}, nil
}

// Cancel does nothing, as with the many real providers that finish what they began.
func (*provider) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (*provider) Check(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return &pulumirpc.CheckResponse{Inputs: req.GetNews()}, nil
}

func (*provider) Diff(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	res := &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}
	for _, name := range []string{"name", "content", "fail"} {
		if !proto.Equal(req.GetOlds().GetFields()[name], req.GetNews().GetFields()[name]) {
			res.Changes, res.Diffs = pulumirpc.DiffResponse_DIFF_SOME, append(res.Diffs, name)
			if name == "name" {
				res.Replaces = []string{name}
			}
		}
	}
	return res, nil
}

func (*provider) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	id := text(req.GetProperties(), "name") + "/" + strings.ToLower(rand.Text()[:8])
	if err := write(ctx, "create", id, req.GetProperties()); err != nil {
		return nil, err
	}
	return &pulumirpc.CreateResponse{Id: id, Properties: req.GetProperties()}, nil
}

func (*provider) Update(ctx context.Context, req *pulumirpc.UpdateRequest) (*pulumirpc.UpdateResponse, error) {
	if err := write(ctx, "update", req.GetId(), req.GetNews()); err != nil {
		return nil, err
	}
	return &pulumirpc.UpdateResponse{Properties: req.GetNews()}, nil
}

// Read needs only an ID, as in an import.
func (*provider) Read(_ context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	content, err := os.ReadFile(cloud(req.GetId()))
	if errors.Is(err, fs.ErrNotExist) {
		return &pulumirpc.ReadResponse{}, nil
	} else if err != nil {
		return nil, err
	}
	actual := func(known *structpb.Struct) *structpb.Struct {
		properties := &structpb.Struct{Fields: map[string]*structpb.Value{}}
		proto.Merge(properties, known)
		properties.Fields["name"] = structpb.NewStringValue(nameOf(req.GetId()))
		if text(known, "content") != string(content) {
			properties.Fields["content"] = structpb.NewStringValue(string(content))
		}
		return properties
	}
	return &pulumirpc.ReadResponse{Id: req.GetId(), Properties: actual(req.GetProperties()), Inputs: actual(req.GetInputs())}, nil
}

func (*provider) Delete(_ context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	if _, err := os.Stat(cloud(".undeletable")); err == nil {
		return nil, errors.New("the cloud refuses to delete")
	}
	return &emptypb.Empty{}, errors.Join(
		journal("begin", "delete", req.GetId()),
		os.RemoveAll(cloud(req.GetId())),
		journal("end", "delete", req.GetId()),
	)
}

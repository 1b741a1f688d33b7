// Command pulumi-resource-aws stands in for Pulumi's AWS provider in tests. Like that, it leaves
// credentials and the default region to the AWS SDK, records its region in the state, and has
// its resources replaced when that changes. Its one resource is a bucket, whose versioning can drift.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const schema = `{
  "name": "aws", "version": "0.1.0",
  "provider": {"inputProperties": {"profile": {"type": "string"}, "region": {"type": "string"}}},
  "resources": {"aws:index:Bucket": {"inputProperties": {"name": {"type": "string"}}, "properties": {"name": {"type": "string"}}}}
}`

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

type provider struct {
	pulumirpc.UnimplementedResourceProviderServer
	client *s3.Client
}

func text(properties *structpb.Struct, name string) string {
	return properties.GetFields()[name].GetStringValue()
}

func load(ctx context.Context, settings *structpb.Struct) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(text(settings, "profile")), config.WithRegion(text(settings, "region")))
}

func (*provider) GetPluginInfo(context.Context, *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return &pulumirpc.PluginInfo{Version: "0.1.0"}, nil
}

func (*provider) GetSchema(context.Context, *pulumirpc.GetSchemaRequest) (*pulumirpc.GetSchemaResponse, error) {
	return &pulumirpc.GetSchemaResponse{Schema: schema}, nil
}

func (*provider) CheckConfig(ctx context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	cfg, err := load(ctx, req.GetNews())
	inputs := &structpb.Struct{Fields: map[string]*structpb.Value{"region": structpb.NewStringValue(cfg.Region)}}
	for name, value := range req.GetNews().GetFields() {
		inputs.Fields[name] = value
	}
	return &pulumirpc.CheckResponse{Inputs: inputs}, err
}

func (*provider) DiffConfig(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if text(req.GetOlds(), "region") == text(req.GetNews(), "region") {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}, nil
	}
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Replaces: []string{"region"}}, nil
}

func (p *provider) Configure(ctx context.Context, req *pulumirpc.ConfigureRequest) (*pulumirpc.ConfigureResponse, error) {
	cfg, err := load(context.WithoutCancel(ctx), req.GetArgs())
	p.client = s3.NewFromConfig(cfg)
	return &pulumirpc.ConfigureResponse{}, err
}

func (*provider) Check(_ context.Context, req *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	return &pulumirpc.CheckResponse{Inputs: req.GetNews()}, nil
}

func (*provider) Diff(_ context.Context, req *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	if text(req.GetOlds(), "versioning") != text(req.GetNews(), "versioning") {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Diffs: []string{"versioning"}}, nil
	}
	return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_NONE}, nil
}

func (p *provider) Create(ctx context.Context, req *pulumirpc.CreateRequest) (*pulumirpc.CreateResponse, error) {
	name := text(req.GetProperties(), "name")
	_, err := p.client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &name})
	return &pulumirpc.CreateResponse{Id: name, Properties: outputs(name, "")}, err
}

func outputs(name, versioning string) *structpb.Struct {
	return &structpb.Struct{Fields: map[string]*structpb.Value{
		"name": structpb.NewStringValue(name), "arn": structpb.NewStringValue("arn:aws:s3:::" + name), "versioning": structpb.NewStringValue(versioning),
	}}
}

func (p *provider) Read(ctx context.Context, req *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	found, err := p.client.GetBucketVersioning(ctx, &s3.GetBucketVersioningInput{Bucket: new(req.GetId())})
	if refusal, refused := errors.AsType[smithy.APIError](err); refused && refusal.ErrorCode() == "NoSuchBucket" {
		return &pulumirpc.ReadResponse{}, nil
	} else if err != nil {
		return nil, err
	}
	return &pulumirpc.ReadResponse{Id: req.GetId(), Properties: outputs(req.GetId(), string(found.Status)), Inputs: req.GetInputs()}, nil
}

func (p *provider) Delete(ctx context.Context, req *pulumirpc.DeleteRequest) (*emptypb.Empty, error) {
	_, err := p.client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: new(req.GetId())})
	return &emptypb.Empty{}, err
}

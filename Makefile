export PATH := $(CURDIR)/bin:$(PATH)

.PHONY: build tools pulumi demo test lint integration clean

build:
	go build -o bin/stackrun ./cmd/stackrun

# The pinned Pulumi and its YAML language host.
tools:
	@tools/install pulumi

# Any Pulumi on PATH will do for the demo and the tests.
pulumi:
	@command -v pulumi >/dev/null || tools/install pulumi

demo: build pulumi
	@examples/demo

test: pulumi
	go test -count=1 -timeout 20m ./...

lint:
	@tools/install golangci-lint
	go vet -tags integration ./...
	bin/golangci-lint run

# Tests that need a server: moto for AWS, Gitea, and Lambda's runtime emulator.
integration: pulumi
	@tools/install moto gitea rie
	go test -count=1 -timeout 30m -tags integration ./test/integration/...

clean:
	rm -rf bin dist cdk.out

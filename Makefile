export PATH := $(CURDIR)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
INSTALLATION ?= installation.yaml
# Without -buildvcs=false every commit would make new functions and images.
RELEASE_BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -tags lambda.norpc
SAM_TARGETS := build-Webhook build-Dispatch build-Status build-Clock build-Api

.PHONY: build schemas reference tools pulumi demo test journeys browser pages screenshot soak bench fuzz lint integration test-real binaries synth deploy dist invoke sandbox clean $(SAM_TARGETS)

build:
	go build -o bin/stackrun ./cmd/stackrun

schemas: build
	bin/stackrun schema > schemas/stackrun.schema.json
	bin/stackrun schema --installation > schemas/installation.schema.json

# After a change to a setting, a command or a flag.
reference:
	go run ./tools/reference

# The pinned Pulumi and its YAML language host.
tools:
	@tools/install pulumi

# Any Pulumi on PATH will do for the demo and the tests.
pulumi:
	@command -v pulumi >/dev/null || tools/install pulumi

demo: build pulumi
	@examples/demo

# One end-to-end test of each part. The others are the journeys.
QUICK := ^Test(Demo|PushDeploys|EveryDoorNeedsItsKey|AFolderOfTheFirstFormatOpensWhole|AnInterruptedCreateWaitsForAPerson|FailureShowsTheDiagnosticAndNoSecret|WhatWasApprovedIsWhatRuns|AForkRunsOnlyWhatSomeoneHasAllowed|RollbackAndResume)$$
E2E := go test -count=1 -timeout 45m -parallel 4 ./test/e2e

test: pulumi
	@tools/install ssh git-lfs
	go test -count=1 $$(go list ./... | grep -vE '/test/(e2e|browser)')
	$(E2E) -run '$(QUICK)'

journeys: pulumi
	@tools/install ssh git-lfs python
	$(E2E) -skip '$(QUICK)'

# The dashboard in Chromium. SHOTS=FOLDER saves a picture of each page.
browser: pulumi
	@tools/install chromium node oidc
	go test -count=1 -timeout 20m -parallel 2 ./test/browser $(if $(SHOTS),-shots $(abspath $(SHOTS)))

# After a change to a .templ file.
pages:
	@tools/install templ
	bin/templ generate -path internal/api/web

# The README's two pictures.
screenshot: build pulumi
	@tools/install chromium
	examples/demo $(CURDIR)/tools/screenshot $(CURDIR)/docs/dashboard.png
	go test -count=1 -tags integration ./test/picture -picture $(CURDIR)/docs/comment.png

# What takes too long for every change. HISTORIES and KILLS can be lowered.
HISTORIES ?= 100000
KILLS ?= 50
soak: pulumi
	test/simulation/mutants
	go test -count=1 -timeout 0 -v ./test/simulation -rapid.checks=$(HISTORIES) -rapid.seed=0
	go test -count=1 -timeout 0 -v ./test/e2e -run 'TestRandomKills|TestErrorsAndTimeoutsOfS3|TestTheGatewayLeaves|TestAFloodOfDeliveries' -kills=$(KILLS) -histories=20 -stacks=100

# The figures of docs/performance.md. ROW=Push runs only the tests with that in their names.
ROUNDS ?= 0
bench: pulumi
	go test -count=1 -timeout 0 -tags bench -v ./test/bench -run '$(ROW)' -rounds=$(ROUNDS)

FUZZTIME ?= 30s
fuzz:
	go test ./internal/config -run '^$$' -fuzz FuzzParseStacks -fuzztime $(FUZZTIME) -fuzzminimizetime 1s
	go test ./internal/forge/hook -run '^$$' -fuzz FuzzDelivery -fuzztime $(FUZZTIME) -fuzzminimizetime 1s
	go test ./internal/pull -run '^$$' -fuzz FuzzParseCommand -fuzztime $(FUZZTIME) -fuzzminimizetime 1s
	go test ./internal/redact -run '^$$' -fuzz FuzzWriter -fuzztime $(FUZZTIME) -fuzzminimizetime 1s

lint:
	@tools/install golangci-lint templ
	bin/templ generate -check -path internal/api/web
	go vet -tags integration,bench,real ./...
	bin/golangci-lint run

# Tests that need Node or a server: the CDK, moto, Gitea and Lambda's runtime emulator.
integration: pulumi
	@tools/install moto gitea rie node iam old-pulumi git-lfs cfn-lint openapi oidc
	go test -count=1 -timeout 30m -tags integration ./test/integration/...

# Tests with servers that are too heavy for every change.
test-real: pulumi
	@tools/install kubernetes
	@tools/install oci moto
	@tools/install postgres fake-gcs-server node azurite
	go test -count=1 -timeout 60m -p 1 -parallel 3 -tags real ./test/real/...

binaries:
	GOOS=linux GOARCH=arm64 $(RELEASE_BUILD) -ldflags '-s -w' -o dist/linux-arm64/ ./functions/... ./runner
	GOOS=linux GOARCH=amd64 $(RELEASE_BUILD) -ldflags '-s -w' -o dist/linux-amd64/ ./runner

# Before there is an installation.yaml, this shows what the example would make.
synth: export STACKRUN_INSTALLATION = $(if $(wildcard $(INSTALLATION))$(filter-out file,$(origin INSTALLATION)),$(INSTALLATION),examples/installation.yaml)
synth: binaries
	@tools/install node
	rm -rf cdk.out
	go run ./infra/app
	@echo "Synthesised $$STACKRUN_INSTALLATION into" cdk.out/*.template.json

deploy: build
	bin/stackrun validate --installation $(INSTALLATION)
	$(MAKE) binaries
	@tools/install node cdk
	go build -o bin/stackrun-install ./infra/stackrun-install
	STACKRUN_BINARIES=dist bin/stackrun-install deploy --installation $(INSTALLATION) --cdk bin/cdk -- $(CDK_ARGS)

dist: binaries
	go run ./tools/dist $(VERSION)

# What `sam build` calls for each function of template.yaml.
$(SAM_TARGETS): build-%:
	GOOS=linux GOARCH=arm64 $(RELEASE_BUILD) -o "$(ARTIFACTS_DIR)/bootstrap" ./functions/$$(echo $* | tr A-Z a-z)
	cp events/installation.yaml "$(ARTIFACTS_DIR)/"

# make invoke FUNCTION=webhook EVENT=events/webhook-github-push.json
invoke:
	@tools/install moto rie
	@go run ./test/sandbox "$(FUNCTION)" "$(EVENT)"

# The stand-ins that `sam local invoke` needs behind it, until interrupted.
sandbox:
	@tools/install moto
	@go run ./test/sandbox

clean:
	rm -rf bin dist cdk.out

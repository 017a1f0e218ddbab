.DEFAULT_GOAL := help

# Developer tools are built on first use, outside the module's dependencies.
TOOLS          ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/regatta/tools
BUF            := $(TOOLS)/github.com/bufbuild/buf/cmd/buf/v1.75.0/buf
CONTROLLER_GEN := $(TOOLS)/sigs.k8s.io/controller-tools/cmd/controller-gen/v0.23.0/controller-gen
GOLANGCI_LINT  := $(TOOLS)/github.com/golangci/golangci-lint/v2/cmd/golangci-lint/v2.15.0/golangci-lint
PROTOC_PLUGINS := \
	$(TOOLS)/google.golang.org/protobuf/cmd/protoc-gen-go/v1.36.12/protoc-gen-go \
	$(TOOLS)/google.golang.org/grpc/cmd/protoc-gen-go-grpc/v1.6.2/protoc-gen-go-grpc \
	$(TOOLS)/github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway/v2.34.0/protoc-gen-grpc-gateway

.PHONY: help build test lint generate generate-api generate-proto

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/regatta, bin/regatta-sidecar and bin/regatta-example-game
	go build -o bin/ ./cmd/regatta
	CGO_ENABLED=0 go build -o bin/ ./cmd/regatta-sidecar ./cmd/regatta-example-game

test: ## Run every test that needs no root
	go test ./...

lint: $(GOLANGCI_LINT) ## Run golangci-lint and go vet
	$(GOLANGCI_LINT) run
	go vet ./...

generate: generate-api generate-proto ## Regenerate CRDs, deep copies, the policy schema and protobuf code

generate-api: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd:generateEmbeddedObjectMeta=true paths=./agent/api/... output:crd:dir=deploy/crds
	go generate ./policies

generate-proto: $(BUF) $(PROTOC_PLUGINS)
	cd proto && PATH="$(subst / ,/:,$(dir $(PROTOC_PLUGINS))):$$PATH" $(BUF) generate

# A tool's path is <package>/<version>/<program>.
$(TOOLS)/%:
	GOBIN=$(@D) go install $(patsubst %/,%,$(dir $(*D)))@$(notdir $(*D))

.DEFAULT_GOAL := help

# Every program is static. One setting throughout also means that builds, tests,
# linters and images share one compilation of the libraries.
export CGO_ENABLED := 0

# Programs name no path of the machine that built them, and checkouts share one build cache.
export GOFLAGS += -trimpath

# Property tests try the same cases in every run, unless this is 0.
export RAPID_SEED ?= 1

# Developer tools are built on first use, outside the module's dependencies.
TOOLS          ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/regatta/tools
FOUND_CONDA    := $(shell command -v micromamba || command -v mamba || command -v conda)
BUF            := $(TOOLS)/github.com/bufbuild/buf/cmd/buf/v1.66.0/buf
CONTROLLER_GEN := $(TOOLS)/sigs.k8s.io/controller-tools/cmd/controller-gen/v0.23.0/controller-gen
GOLANGCI_LINT  := $(TOOLS)/github.com/golangci/golangci-lint/v2/cmd/golangci-lint/v2.12.2/golangci-lint
PROTOC_PLUGINS := \
	$(TOOLS)/google.golang.org/protobuf/cmd/protoc-gen-go/v1.36.12/protoc-gen-go \
	$(TOOLS)/google.golang.org/grpc/cmd/protoc-gen-go-grpc/v1.6.2/protoc-gen-go-grpc \
	$(TOOLS)/github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway/v2.34.0/protoc-gen-grpc-gateway

.PHONY: help demo build test test-unit test-integration test-node-sdk lint generate generate-api generate-proto generate-rules

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-17s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: build ## Start the sandbox, place a fleet on three clusters, and play a round
	@go run ./internal/sandbox/demo bin/regatta policies/examples/demo.yaml

build: ## Build bin/regatta, bin/regatta-sidecar and bin/regatta-example-game
	@test -x bin/regatta || echo "The first build fetches and compiles Kubernetes's and etcd's libraries, which takes a few minutes."
	go build -o bin/ $(PROGRAMS:%=./cmd/%)

test: test-unit test-integration ## Run every test that needs no root

# The race detector needs cgo, and would compile Kubernetes's and etcd's
# libraries a second time, so it takes the packages that use neither.
GO_RACE    = $(if $(shell command -v $$(go env CC)),CGO_ENABLED=1 go test -race,go test)
UNIT_TESTS = go list -test -f '{{.ImportPath}} {{join .Deps " "}}' ./... | \
	awk '$$1 !~ /\/regatta\/test\// && sub(/\.test$$/, "", $$1) && / (k8s|go\.etcd)\.io\// == $(1) {print $$1}'

test-unit: ## Run the tests that need no cluster
	$(GO_RACE) $$($(call UNIT_TESTS,0))
	go test $$($(call UNIT_TESTS,1))

# Each suite runs sandboxes of its own, and two at a time fill two cores. Tests
# mostly wait, so many of a suite's run at once.
SUITES_AT_ONCE ?= 2

test-integration: build ## Run the suites under test/ on real control planes
	REGATTA_TEST_BIN="$(CURDIR)/bin" go test -count=1 -p $(SUITES_AT_ONCE) -parallel 8 -timeout 15m ./test/...

.PHONY: soak

FAULTS      ?= 200
ALLOCATIONS ?= 20000
SEED        ?= 0

soak: build ## Check the guarantees under FAULTS faults and ALLOCATIONS allocations; SEED repeats a schedule
	REGATTA_TEST_BIN="$(CURDIR)/bin" go test -count=1 -v -timeout 0 -run Guarantees ./test/faults \
		-faults $(FAULTS) -allocations $(ALLOCATIONS) -seed $(SEED) -rate 70 -joins 70 -lease 8s

test-node-sdk: ## Run a game on Agones's own Node.js SDK (needs Node.js and npm)
	cd test/sdk/testdata/node && npm ci --no-audit --no-fund
	go test -count=1 -tags node -run AgonesNodeSDK ./test/sdk

.PHONY: bench

bench: build ## Measure speed, API load and memory (BENCHFLAGS go to 'regatta bench')
	go test -run '^$$' -bench . ./agent/internal/allocator/index ./hub/internal/dispatch ./hub/internal/placement
	bin/regatta bench --json-file bin/bench.json $(BENCHFLAGS)

.PHONY: bench-replicas

bench-replicas: build ## Measure what the loss of a hub or agent replica costs callers
	REGATTA_TEST_BIN="$(CURDIR)/bin" go test -run '^$$' -bench Loss -benchtime 3x -timeout 30m ./test/replicas

.PHONY: test-web
test-web: ## Drive the hub's page in headless Chromium (needs chromium on PATH, or CHROMIUM)
	go test -count=1 -tags browser -run 'InABrowser' ./hub

.PHONY: test-prometheus

# conda-forge's Prometheus has no promtool, so without both on PATH, Debian's are unpacked. That needs no root.
PROMETHEUS := $(if $(shell command -v prometheus >/dev/null && command -v promtool),,$(TOOLS)-prometheus/usr/bin/promtool)

test-prometheus: build $(PROMETHEUS) ## Test the rules, dashboards and federation on a real Prometheus
	PATH="$(TOOLS)-prometheus/usr/bin:$$PATH" REGATTA_TEST_BIN="$(CURDIR)/bin" go test -count=1 -tags prometheus -run TestPrometheus $(TESTFLAGS) ./test/monitoring

$(TOOLS)-prometheus/usr/bin/promtool:
	@command -v apt-get >/dev/null || { echo "Put prometheus and promtool on PATH." >&2; exit 1; }
	mkdir -p $(TOOLS)-prometheus && cd $(TOOLS)-prometheus && apt-get download prometheus $$(apt-cache pkgnames promtool) && \
		for package in *.deb; do dpkg --extract $$package . && rm $$package; done

.PHONY: images dist test-node

VERSION   ?= $(shell sed -n 's/^appVersion: //p' deploy/charts/regatta-agent/Chart.yaml)
PLATFORMS ?= linux/amd64 linux/arm64
PROGRAMS  := regatta regatta-sidecar regatta-example-game
TARBALL   ?= dist/regatta-images-$(VERSION).tar
HOST       = $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH)
RELEASE   := github.com/regatta-dev/regatta/internal/cli.release
TARGETS    = $(subst /,-,$(PLATFORMS))

# Static programs, in bin/OS-ARCH. Each new platform compiles every library again.
static-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) go build -ldflags='-s -w -X $(RELEASE)=$(VERSION)' -o bin/$*/ $(PROGRAMS:%=./cmd/%)

images: $(TARGETS:%=static-%) ## Build the images for PLATFORMS into a tarball in dist/, or push them to REGISTRY
	go run ./deploy/images -platforms '$(PLATFORMS)' -tag '$(VERSION)' -registry '$(REGISTRY)' -tarball '$(TARBALL)' $(PROGRAMS)

dist: $(TARGETS:%=static-%) ## Build an archive for each of PLATFORMS, and their checksums, in dist/
	deploy/dist.sh '$(VERSION)' $(TARGETS)

NODE_KUBERNETES := 1.34.3
NODE_HELM       := 4.2.0
NODE_COREDNS    := 1.8.4
NODE_TOOLS      := $(TOOLS)-node-$(NODE_KUBERNETES)-$(NODE_HELM)-$(NODE_COREDNS)
CONDA           ?= $(or $(FOUND_CONDA),$(error Install micromamba to fetch Kubernetes and Helm))

test-node: $(NODE_TOOLS)/bin/helm ## Install both charts on a real kubelet, and play there (needs root)
	$(MAKE) images PLATFORMS=$(HOST) REGISTRY= TARBALL=bin/node/regatta.tar
	go build -o bin/$(subst /,-,$(HOST))/ ./test/node/idle
	go run ./deploy/images -platforms $(HOST) -tag test -tarball bin/node/idle.tar idle
	PATH="$(NODE_TOOLS)/bin:$(CURDIR)/bin/$(subst /,-,$(HOST)):$$PATH" go test -tags kubelet -count=1 -parallel 10 -timeout 15m $(TESTFLAGS) ./test/node

$(NODE_TOOLS)/bin/helm:
	$(CONDA) create --yes --quiet --prefix $(NODE_TOOLS) --override-channels --channel conda-forge \
		$(foreach part,server node client,kubernetes-$(part)=$(NODE_KUBERNETES)) kubernetes-helm=$(NODE_HELM) coredns=$(NODE_COREDNS)

# The linter's cache names files by their full paths. Shared with a checkout
# that has since been removed, it reports findings in generated code.
lint: $(GOLANGCI_LINT) ## Run golangci-lint and go vet
	GOLANGCI_LINT_CACHE="$(CURDIR)/bin/lint-cache" $(GOLANGCI_LINT) run
	go vet -tags browser,kubelet,node,prometheus ./...

generate: generate-api generate-proto generate-rules ## Regenerate CRDs, deep copies, the policy schema, protobuf code and the charts' rules

generate-api: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object crd:generateEmbeddedObjectMeta=true paths=./agent/api/... output:crd:dir=deploy/charts/regatta-agent/manifests/crds
	go generate ./policies

# Helm reads no file outside a chart.
generate-rules:
	for part in hub agent; do \
		{ echo "# Copied from observability/prometheus/rules by 'make generate'. Do not edit."; cat observability/prometheus/rules/$$part.yaml; } \
			> deploy/charts/regatta-$$part/rules.yaml; \
	done

generate-proto: $(BUF) $(PROTOC_PLUGINS)
	cd proto && PATH="$(subst / ,/:,$(dir $(PROTOC_PLUGINS))):$$PATH" $(BUF) generate

# A tool's path is <package>/<version>/<program>.
$(TOOLS)/%:
	GOBIN=$(@D) go install $(patsubst %/,%,$(dir $(*D)))@$(notdir $(*D))

# These two take minutes to build, so they come from conda-forge where they can.
ifneq ($(FOUND_CONDA),)
$(BUF) $(GOLANGCI_LINT):
	$(CONDA) create --yes --quiet --prefix $(@D)/conda --override-channels --channel conda-forge $(@F)=$(patsubst v%,%,$(notdir $(@D)))
	ln -s conda/bin/$(@F) $@
endif

# Every build has the same settings as the Dockerfile's, so that nothing is compiled twice.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath

TOOLS := bin/tools
CHART := charts/millrace
IMAGE ?= millrace:dev
CONTAINER_TOOL ?= docker

.DEFAULT_GOAL := help
.PHONY: help demo test e2e bench soak chaos full-size build dist image e2e-image generate check-generated lint vulncheck

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: build ## Run a whole engine and a real workflow on this machine
	@hack/ensure-postgres.sh
	@hack/demo.sh

test: ## Run the tests, against real PostgreSQL, NATS, Kubernetes API servers and Chromium
	@hack/ensure-postgres.sh
	@hack/ensure-envtest.sh
	@hack/ensure-pgbouncer.sh
	@hack/ensure-python.sh
	@hack/ensure-chromium.sh
	go test -count 1 -timeout 20m ./...

e2e: build ## Run the tests that need a cluster: E2E_KUBECONFIG=FILE names it, and it has IMAGE from e2e-image
	@hack/ensure-chromium.sh
	E2E_IMAGE=$(IMAGE) E2E_KUBECONFIG=$(abspath $(E2E_KUBECONFIG)) go test -tags e2e -count 1 -timeout 20m -v ./test/e2e

bench: ## Run every benchmark beside the peers; BENCH passes the flags of bench/README.md
	@hack/ensure-postgres.sh
	@hack/ensure-chromium.sh
	@go run ./bench/compare $(BENCH)

SEED ?= $(shell date +%s)
SEEDS ?= 10000
soak: ## Simulate SEEDS seeds, from SEED on; a failure prints its seed and the command that replays it
	go test -count 1 -timeout 0 -v ./worker/internal/sim -run Promises -seed $(SEED) -seeds $(SEEDS)

chaos: ## Break real processes and servers for 30 minutes, under more than a million runs
	@hack/ensure-postgres.sh
	@hack/ensure-pgbouncer.sh
	go test -count 1 -timeout 0 -v ./test/chaos -chaos.duration 30m -chaos.rate 480

full-size: ## Play the scenarios of growth and outage at their real size and length
	@hack/ensure-postgres.sh
	go test -count 1 -timeout 0 -v ./test/system -full-size -run 'Trimming|TimersDue|RetentionLowered|LongOutage|OpenSnapshot'

build: ## Build bin/millrace and bin/millrace-operator
	go build -o bin/ ./cmd/...

dist: ## Build a release into dist/, as docs/releasing.md describes
	hack/dist.sh

image: ## Build IMAGE, with both binaries; BUILD_IMAGE and BASE_IMAGE replace its base images
e2e-image: ## Build IMAGE with the load generator of the e2e tests as well
e2e-image: EXTRA_PACKAGES := ./test/e2e/e2e-load
image e2e-image:
	$(CONTAINER_TOOL) build --tag $(IMAGE) $(foreach a,BUILD_IMAGE BASE_IMAGE EXTRA_PACKAGES,$(if $($a),--build-arg $a=$($a))) .

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-go $(TOOLS)/protoc-gen-go-vtproto $(TOOLS)/controller-gen ## Regenerate protobuf code, CRDs, RBAC rules and schemas
	$(TOOLS)/buf generate
	$(TOOLS)/controller-gen object crd paths=./api/... paths=./definition output:crd:dir=config/crd
	$(TOOLS)/controller-gen rbac:roleName=millrace-operator paths=./controllers output:rbac:dir=$(CHART)/generated
	cp config/crd/*.yaml $(CHART)/generated/
	go generate ./...

check-generated: ## Fail if `make generate` changes anything
	@hack/check-unchanged.sh $(MAKE) generate

lint: $(TOOLS)/golangci-lint ## Run the linters on all code, tests included
	$(TOOLS)/golangci-lint run
	cd bench/floor && ../../$(TOOLS)/golangci-lint run
	cd bench/peers && ../../$(TOOLS)/golangci-lint run
	go vet -tags e2e ./...

vulncheck: $(TOOLS)/govulncheck ## Look for known vulnerabilities in what the programs and the SDK call; needs vuln.go.dev
	$(TOOLS)/govulncheck ./cmd/... ./sdk/...

$(TOOLS)/%: hack/tools/go.mod
	go -C hack/tools build -o $(abspath $@) $$(go -C hack/tools list tool | grep '/$*$$')
	@touch $@

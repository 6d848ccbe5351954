# Everything but the race detector builds with one set of flags, so one cache serves.
export CGO_ENABLED := 0

MODULES := . sandbox examples
PROGRAMS := ./services/... ./cmd/... ./examples/...
# kubectl renders the shipped roles, which every test and benchmark of a service runs under.
PARTS := bin/kube-apiserver bin/etcd bin/kube-controller-manager bin/nats-server bin/kubectl
# Real programs that judge ours in the tests.
JUDGES := bin/kubeadm bin/helm bin/docker-compose
# What else runs in the Nodes of make cluster.
NODE_PARTS := $(addprefix bin/,kubelet kube-proxy kube-scheduler containerd containerd-shim-runc-v2 ctr coredns flanneld)
CONTROLLER_GEN := sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
GENERATE_CRDS := bin/controller-gen crd paths=./services/machine-actuator/internal/api output:crd:dir=
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
NATS_CLI := github.com/nats-io/natscli/nats@v0.5.0
SOPS := github.com/getsops/sops/v3/cmd/sops@v3.13.3
APIDIFF := github.com/joelanford/go-apidiff@v0.8.3
GOTESTSUM := gotest.tools/gotestsum@v1.13.0

# The release that the tests upgrade from, and whose API is kept.
RELEASED := ee47a2a

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS := -s -w -X github.com/switchyard-k8s/switchyard/internal/app.version=$(VERSION)

# Go's race detector needs a C compiler. Without one the tests still run.
RACE := $(if $(shell command -v $$(go env CC)),-race)
RACE_ENV := $(if $(RACE),CGO_ENABLED=1)

# The compiler, the linker and the linters trade memory for time.
build test e2e lint bin/%: export GOGC ?= 400

.PHONY: help build programs demo test e2e race-programs bench bench-programs conformance simulate chaos mutants soak chaos-programs lint generate tidy clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: $(PARTS) ## Put every program in bin/
	@echo "Building Switchyard"
	@go build -ldflags '$(LDFLAGS)' -o bin/ $(PROGRAMS) ./sandbox/cmd/...
	@ln -sf switchyard bin/kubectl-switchyard

programs: ## Put only the services and the CLI in BIN, by default bin/
	@go build -ldflags '$(LDFLAGS)' -o $(or $(BIN),bin)/ ./services/... ./cmd/...

demo: build ## Run everything on a local cluster and show it working
	@bin/sandbox demo

SIMULATION := ./reconcile/internal/simulation

# make e2e has the suites that run whole programs, but for the quick ones. make test has every other package.
SUITES := ./sandbox/chaos ./sandbox/e2e/... ./sandbox/bench ./sandbox/cmd/... $(SIMULATION)
QUICK_SUITES := $(addprefix ./sandbox/e2e/,annotator calico cli replay)
packages = $(shell go list -e -find $(1))
E2E_PACKAGES = $(filter-out $(call packages,$(QUICK_SUITES)),$(call packages,$(SUITES)))
TEST_PACKAGES = $(filter-out $(E2E_PACKAGES),$(call packages,work))

# Tests mostly wait, so 2 cores carry 2 packages of 4 tests each. Many more would starve the leases.
TESTFLAGS ?= -p 2 -parallel 4
# The race detector would hold each program for a second at its exit, and make lint runs vet.
GOTEST = $(RACE_ENV) GORACE="atexit_sleep_ms=0 $$GORACE" bin/gotestsum --format standard-quiet --jsonfile bin/$@.json -- \
	$(RACE) -vet=off -count=1 -timeout 30m $(TESTFLAGS)

test: race-programs bin/gotestsum bin/nats bin/sops ## Run the quick tests
	@$(GOTEST) $(TEST_PACKAGES)

e2e: race-programs bench-programs chaos-programs bin/gotestsum bin/nats bin/released $(JUDGES) ## Run all other tests
	@$(GOTEST) $(E2E_PACKAGES)

race-programs: build
	@echo "$(if $(RACE),Building Switchyard with the race detector,No C compiler found: testing without the race detector)"
	@$(if $(RACE),$(RACE_ENV) go build -race -ldflags '$(LDFLAGS)' -o bin/race/ $(PROGRAMS))

bench: build bench-programs ## Measure against the peers; takes ONLY, RUNS and KATAFYGIO
	go test -run '^$$' -bench '/($(or $(ONLY),.))' -benchtime 1x -timeout 2h ./sandbox/bench \
		-runs $(or $(RUNS),3) -katafygio '$(abspath $(KATAFYGIO))' -out $(CURDIR)/bin/bench

conformance: build ## Run Gateway API's conformance suite against the Avi simulator, and write bin/conformance.yaml
	go test ./sandbox/e2e/avi -count=1 -timeout 30m -run TestGatewayConformance -report $(CURDIR)/bin/conformance.yaml -report-version '$(VERSION)'

bench-programs:
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./sandbox/bench/bench-peer ./sandbox/bench/bench-probe ./sandbox/bench/bench-floor

.PHONY: fuzz dist

fuzz: ## Fuzz each decoder for FUZZTIME, by default 20s; ONLY picks some by name
	@set -e; found=$$(git grep --untracked -oE '^func Fuzz[A-Za-z]+' -- '*_test.go' | grep -E '$(or $(ONLY),.)') || { echo "No fuzzer matches $(ONLY)"; exit 1; }; \
	echo "$$found" | while IFS=': ' read -r file _ name; do \
		echo "Fuzzing $$name in $${file%/*}"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(or $(FUZZTIME),20s) -fuzzminimizetime 2s ./$${file%/*}; \
	done

dist: ## Pack the programs, the manual and the manifests into dist/; takes VERSION, GOOS and GOARCH
	@VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' hack/dist.sh

.PHONY: images cluster cluster-test cluster-parts compose-test

images: ## Push amd64 and arm64 images to REGISTRY, and print what pins them; takes VERSION, FORMAT, BASE_IMAGE and GIT_BASE_IMAGE
	@go run ./sandbox/cmd/images --registry '$(REGISTRY)' --version '$(VERSION)' $(if $(FORMAT),--format '$(FORMAT)') \
		$(if $(BASE_IMAGE),--base '$(BASE_IMAGE)') $(if $(GIT_BASE_IMAGE),--git-base '$(GIT_BASE_IMAGE)')

CLUSTER_DIR = $(abspath $(or $(DIR),bin/cluster))

cluster: cluster-parts ## Run a kubeadm cluster in containers, until Ctrl-C; takes DIR
	@bin/sandbox cluster --dir '$(CLUSTER_DIR)'

cluster-test: cluster-parts bin/released ## Run the shipped install on such a cluster; takes DIR
	go test ./sandbox/e2e/cluster -v -count=1 -timeout 1h -dir '$(CLUSTER_DIR)'

compose-test: build bin/docker-compose ## Run the compose stack from images that the Dockerfile compiles
	go test ./sandbox/e2e/compose -v -count=1 -timeout 1h -compile

cluster-parts: bin/node-root.tar bin/proxy-root.tar build bin/kubeadm bin/helm $(NODE_PARTS)

bin/node-root.tar: DEBIAN := --variant=essential --include=systemd,cloud-init,passwd,runc,containernetworking-plugins,iptables,iproute2,conntrack,mount
bin/proxy-root.tar: DEBIAN := --variant=extract --include=iptables,conntrack
bin/node-root.tar bin/proxy-root.tar:
	@command -v mmdebstrap >/dev/null || { echo "A cluster's Nodes are built with mmdebstrap: install it"; exit 1; }
	@echo "Building $(@F) from Debian's packages"
	@mkdir -p bin && mmdebstrap --quiet $(DEBIAN) --format=tar bookworm $@.partial && mv $@.partial $@

# The source and the programs of that release.
bin/released:
	@rm -rf $@.partial && mkdir -p $@.partial && git archive $(RELEASED) | tar -xC $@.partial
	@$(MAKE) --no-print-directory -C $@.partial programs VERSION=v0.1.0 && mv $@.partial $@

simulate: ## Check the guarantees on a virtual clock, where a seed replays its run; takes FAULTS and SEED
	@mkdir -p bin/simulation
	go test $(SIMULATION) -v -count=1 -timeout 0 -run TestSimulation -seed $(or $(SEED),1) -faults $(or $(FAULTS),10000) -out $(CURDIR)/bin/simulation

CHAOS = go test ./sandbox/chaos -v -count=1 -timeout 0 -seed $(or $(SEED),0) -out $(CURDIR)/bin/chaos

chaos: build chaos-programs bin/released ## Check the guarantees under random faults; takes FAULTS, ROUND and SEED
	$(CHAOS) -run TestCampaign -faults $(or $(FAULTS),500) -round $(or $(ROUND),25)

mutants: build chaos-programs ## Break each guarantee, and see the checker catch it; takes ONLY
	$(if $(ONLY),,go test $(SIMULATION) -v -count=1 -timeout 0 -run TestMutantIsCaught -mutants)
	$(CHAOS) -run 'TestMutantIsCaught/$(ONLY)' -mutants

soak: build chaos-programs ## Check that memory, goroutines and streams stay flat; takes FOR and SEED
	$(CHAOS) -run TestSoak -soak $(or $(FOR),30m)

chaos-programs:
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./sandbox/chaos/chaos-witness

lint: bin/golangci-lint bin/controller-gen bin/helm bin/go-apidiff ## Check formatting, types, lints, go.mod files, the public API and what is generated
	@$(GENERATE_CRDS)bin/crds && diff -r -x kustomization.yaml bin/crds deploy/crds || { echo "Run make generate"; exit 1; }
	@rm -rf bin/deploy && cp -R deploy bin/deploy && deploy/generate.sh $(CURDIR)/bin/helm bin/deploy && diff -r bin/deploy deploy || { echo "Run make generate"; exit 1; }
	@unformatted=$$(gofmt -l $$(git ls-files --cached --others --exclude-standard '*.go')); \
		test -z "$$unformatted" || { echo "Run gofmt on: $$unformatted"; exit 1; }
	@set -e; export GOWORK=off; for module in $(MODULES); do \
		echo "Checking $$module"; \
		(cd $$module && go mod tidy -diff && go build -o /dev/null ./... && go vet ./... && $(CURDIR)/bin/golangci-lint run ./...); \
	done
	@cd sandbox/parts && GOWORK=off go mod tidy -diff
	@hack/apidiff.sh $(CURDIR)/bin/go-apidiff $(RELEASED)

generate: programs bin/controller-gen bin/helm ## Update the CRDs, the PrometheusRule, deploy/base and the manual's page of flags from their sources
	@$(GENERATE_CRDS)deploy/crds
	@deploy/monitoring/prometheusrule.sh > deploy/monitoring/prometheusrule.yaml
	@deploy/generate.sh $(CURDIR)/bin/helm deploy
	@go test ./sandbox/e2e/release -count=1 -run TestFlagsPageIsGenerated -update

tidy: ## Update the go.mod files
	@set -e; for module in $(MODULES) sandbox/parts; do (cd $$module && GOWORK=off go mod tidy); done

clean: ## Remove what was built
	rm -rf bin

bin/controller-gen:
	GOBIN=$(CURDIR)/bin go install $(CONTROLLER_GEN)

bin/nats:
	GOBIN=$(CURDIR)/bin go install $(NATS_CLI)

bin/sops:
	GOBIN=$(CURDIR)/bin go install $(SOPS)

bin/go-apidiff:
	GOBIN=$(CURDIR)/bin go install $(APIDIFF)

bin/gotestsum:
	GOBIN=$(CURDIR)/bin go install $(GOTESTSUM)

bin/golangci-lint:
	GOBIN=$(CURDIR)/bin go install $(GOLANGCI_LINT)

# The API server reports version 0.0.0 unless the linker sets it.
KUBE_VERSION = $(shell cd sandbox/parts && GOWORK=off go list -m -f '{{.Version}}' k8s.io/kubernetes)
KUBE_LDFLAGS = $(addprefix -X k8s.io/component-base/version., \
	gitVersion=$(KUBE_VERSION) gitMajor=1 gitMinor=$(word 2,$(subst ., ,$(KUBE_VERSION))))

bin/etcd: PACKAGE := go.etcd.io/etcd/server/v3
bin/kube%: PACKAGE = k8s.io/kubernetes/cmd/$(@F)
bin/kube-apiserver: NOTE := . A first build of everything takes about 13 minutes on 2 cores, later ones seconds.
bin/nats-server: PACKAGE := github.com/nats-io/nats-server/v2
bin/helm: PACKAGE := helm.sh/helm/v4/cmd/helm
bin/docker-compose: PACKAGE := github.com/docker/compose/v5/cmd
bin/containerd bin/containerd-shim-runc-v2 bin/ctr: PACKAGE = github.com/containerd/containerd/v2/cmd/$(@F)
bin/coredns bin/flanneld: PACKAGE = ./$(@F)
bin/coredns: sandbox/parts/coredns/main.go
bin/flanneld: sandbox/parts/flanneld/main.go

$(PARTS) $(JUDGES) $(NODE_PARTS): sandbox/parts/go.mod
	@echo "Building $(@F) from source$(NOTE)"
	@cd sandbox/parts && { GOWORK=off go build -v -ldflags '-s -w $(KUBE_LDFLAGS)' -o $(CURDIR)/$@ $(PACKAGE) 2>&1 || echo FAILED; } | awk ' \
		/^FAILED$$/ { exit 1 } \
		/^go: downloading / { if (++modules % 25 == 0) print "  " modules " modules downloaded"; fflush(); next } \
		/^[^ :]+$$/ { if (++packages % 100 == 0) print "  " packages " packages compiled"; fflush(); next } \
		{ print }'
	@touch $@

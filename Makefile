PACKAGES := ./... ./test/...
# Property tests draw the same cases on every run, unless given another seed.
export RAPID_SEED ?= 1
export TENDER_TEST_BINARY := $(CURDIR)/bin/tender

# What `make dist` builds, and where.
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION = $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-g$$(git describe --always --exclude '*' --dirty))
DIST := dist
# Tender loads no plug-in of Kustomize's, and Go's support for them keeps the linker from dropping unused code.
DIST_BUILD := CGO_ENABLED=0 go build -trimpath -tags kustomize_disable_go_plugin_support

.PHONY: alerts build test simulate chaos fuzz lint vet bench demo dist

build:
	go build -o bin/tender ./cmd/tender

# The second module goes one package at a time: several start control planes. They run a binary that Go's test cache cannot see.
test: build
	go test -count 1 ./...
	go test -p 1 -count 1 -timeout 20m ./test/...

simulate:
	go test ./services/planner/internal/simulation -count 1 -timeout 2h -v -histories $(or $(HISTORIES),100000) -rapid.seed $(or $(SEED),0)

chaos: build
	go test ./test/chaos -count 1 -timeout 2h -v -faults $(or $(FAULTS),200) -seed $(or $(SEED),0)
	go test ./test/fault -count 1 -run NATSOutage -outage 1m

# Go fuzzes one target at a time.
fuzz:
	grep -r --include '*_test.go' -o '^func Fuzz[A-Za-z]*' internal services | while IFS=': ' read -r file _ target; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(or $(FUZZTIME),20s) -fuzzminimizetime 2s $(FUZZFLAGS) || exit; \
	done

# The linter's cache holds absolute paths, so another checkout's entries would give false findings.
lint:
	linter="$$(go run ./test/cmd/tool golangci-lint)" && GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' "$$linter" run $(PACKAGES)

vet:
	go vet $(PACKAGES)

alerts:
	promtool check rules deploy/monitoring/alerts.yaml
	promtool test rules deploy/monitoring/alerts_test.yaml

bench: build
	go build -o bin/bench ./test/bench
	bin/bench $(BENCHFLAGS)

demo: build
	go build -o bin/demo ./test/cmd/demo
	exec bin/demo $(if $(filter-out 0,$(ONCE)),-once) examples/demo

dist:
	BUILD='$(DIST_BUILD)' deploy/dist '$(DIST)' '$(VERSION)' $(PLATFORMS)

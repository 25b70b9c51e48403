export CGO_ENABLED := 0

# A tag, else what follows the last one, else the commit.
VERSION = $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-$$(git describe --always --dirty))
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build images dist test race bench chaos drift lint generate clean

build: ## Build bin/runner.
	go build -trimpath -ldflags '-s -w' -o bin/runner ./runner

images: ## Build lighter.local/NAME for the runner and each connector, or for IMAGES.
	go run -trimpath ./tools/images $(IMAGES)

dist: ## Build an archive of VERSION for each of PLATFORMS in dist/, with SHA256SUMS.
	rm -rf dist
	go run -trimpath ./tools/dist -version '$(VERSION)' $(PLATFORMS)

test: ## Run all tests, or those of PACKAGES, and say which were skipped and why.
	go run -trimpath ./tools/testreport -trimpath -vet=off -timeout 30m $(or $(PACKAGES),./...)

race: ## Run the tests, or those of PACKAGES, and the runner that they start, under the race detector. It needs a C compiler.
	CGO_ENABLED=1 go test -trimpath -vet=off -race -timeout 1h $(or $(PACKAGES),-p 1 ./...)

bench: ## Measure speed and memory against baselines; BENCH=regexp chooses some. It needs an idle machine.
	go test -trimpath ./integration/bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 2h

chaos: ## Crash syncs 1,000 times, and compare source and destination.
	CHAOS_CRASHES=$(or $(CRASHES),1000) go test -trimpath ./integration -run TestChaos -v -count 1 -timeout 3h

drift: ## Play 2,000 SEQUENCES of changes and runs from a SEED, or ONLY some, or REPLAY one, and compare each copy with a model.
	DRIFT_SEQUENCES=$(or $(SEQUENCES),2000) DRIFT_SKIP='$(SKIP)' DRIFT_SEED='$(SEED)' DRIFT_ONLY='$(ONLY)' DRIFT_REPLAY='$(REPLAY)' \
		go test -trimpath ./integration/drift -run TestDrift -v -count 1 -timeout 3h

lint:
	golangci-lint run ./...

generate: ## Rewrite the generated files.
	go generate ./...

clean: ## Remove built programs, and the images that tests made.
	rm -rf bin dist
	-docker image ls --format '{{.Repository}}:{{.Tag}}' 'lighter.local/test/*' | xargs -r docker image rm

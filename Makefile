# Builds and downloads are kept outside the checkout, so that a fresh clone finds them.
export WEIR_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weir
export CARGO_TARGET_DIR ?= $(WEIR_CACHE)/target
export WEIR_GUEST_TARGET ?= wasm32-wasip2

RELEASE := $(CARGO_TARGET_DIR)/release/weir
# The last release, from which `make soak` upgrades, and with which `make bench` compares.
RELEASE_COMMIT := 4430950c68f169c00a896777bb70038703551b4a
BUILT_RELEASE_COMMIT := $(WEIR_CACHE)/releases/$(RELEASE_COMMIT)/weir
export WEIR_RELEASE_BINARY ?= $(BUILT_RELEASE_COMMIT)
# The tests mostly wait, so more of them than there are cores can run at once.
TEST_OPTIONS ?= --test-threads 4

.PHONY: demo test test-real test-toolchains test-install soak bench fuzz lint audit dist build release services services-fetch services-stop

demo: build
	$(CARGO_TARGET_DIR)/debug/weir dev

test:
	cargo test --locked --no-fail-fast -- $(TEST_OPTIONS)

test-real: build services node_modules
	cargo test --locked --test real -- $(TEST_OPTIONS)

test-toolchains: build node_modules
	cargo test --locked --test toolchains -- --test-threads 2
	go test -C tests/grafana -count=1 -v .

test-install:
	scripts/test-install.sh --debug

# SOAK picks tests by a piece of their name, such as chaos, upgrade, memory or neighbours.
soak: release services $(if $(filter upgrade%,$(or $(SOAK),upgrade)),$(WEIR_RELEASE_BINARY))
	WEIR_SOAK=1 WEIR_BINARY=$(RELEASE) cargo test --locked --test real -- \
		--include-ignored --show-output $(TEST_OPTIONS) $(SOAK)

$(BUILT_RELEASE_COMMIT):
	scripts/build-commit.sh $(RELEASE_COMMIT) $@

bench: release services $(if $(filter converter idle,$(or $(BENCH),idle)),$(WEIR_RELEASE_BINARY))
	cargo build --locked --release --example limit
	WEIR_PATIENCE=1800 WEIR_BINARY=$(RELEASE) cargo test --locked --test bench -- $(BENCH)

fuzz:
	tests/fuzz/run.sh

lint: node_modules
	scripts/lint.sh

audit:
	scripts/audit.sh

dist: release
	GZIP_LEVEL=9 scripts/pack.sh $(RELEASE) dist

# The host's build script adds the guest target if it is missing.
build:
	cargo build --locked

release:
	cargo build --locked --release

services:
	tests/services/services.sh start

services-fetch:
	tests/services/services.sh fetch

services-stop:
	tests/services/services.sh stop

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

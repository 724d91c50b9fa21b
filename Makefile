# Builds and downloads are kept outside the checkout, so that a fresh clone finds them.
export WEIR_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/weir
export CARGO_TARGET_DIR ?= $(WEIR_CACHE)/target
export WEIR_GUEST_TARGET ?= wasm32-wasip2

RELEASE := $(CARGO_TARGET_DIR)/release/weir
# The tests mostly wait, so more of them than there are cores can run at once.
TEST_OPTIONS ?= --test-threads 4

.PHONY: demo test test-real test-toolchains test-install soak bench fuzz lint dist build release services services-stop

demo: build
	$(CARGO_TARGET_DIR)/debug/weir dev

test:
	cargo test --locked --no-fail-fast -- $(TEST_OPTIONS)

test-real: build services
	cargo test --locked --test real -- $(TEST_OPTIONS)

test-toolchains: build node_modules
	cargo test --locked --test toolchains -- --test-threads 2
	go test -C tests/grafana -count=1 -v .

test-install:
	scripts/test-install.sh --debug

soak: release services
	WEIR_SOAK=1 WEIR_BINARY=$(RELEASE) cargo test --locked --test real -- --show-output $(TEST_OPTIONS)

bench: release services
	cargo build --locked --release --example limit
	WEIR_PATIENCE=1800 WEIR_BINARY=$(RELEASE) cargo test --locked --test bench -- $(BENCH)

fuzz:
	tests/fuzz/run.sh

lint: node_modules
	scripts/lint.sh

dist: release
	GZIP_LEVEL=9 scripts/pack.sh $(RELEASE) dist

# The host's build script adds the guest target if it is missing.
build:
	cargo build --locked

release:
	cargo build --locked --release

services:
	tests/services/services.sh start

services-stop:
	tests/services/services.sh stop

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

# Mesa prints an error at every start where this is unset, as it is outside a login session.
export XDG_RUNTIME_DIR ?= /tmp
export PATH := $(PATH):$(HOME)/.cargo/bin
# Cargo must not inherit the jobserver of make.
CARGO := env -u MAKEFLAGS -u MFLAGS cargo
LOW_PRIORITY := nice -n 19
VENV := $(CURDIR)/target/venv

.PHONY: demo build setup test lint suites bench deb install

demo: build
	target/release/cave demo $(ARGS)

build:
	deploy/setup.sh build
	$(CARGO) build --release --locked --package cave-node

setup:
	deploy/setup.sh build test peer

# Many tests wait for other processes, so the linters run in parallel at low priority.
test:
	deploy/setup.sh build test
	$(CARGO) test --locked --no-run
	$(MAKE) --jobs=2 suites lint

lint: target/venv/installed
	$(CARGO) fmt --check
	shellcheck .ci/run tests/*.sh deploy/*.sh deploy/debian/* deploy/ansible/roles/cave/files/*
	cd web && npm ci --silent && npm run --silent check
	cd deploy/ansible && $(LOW_PRIORITY) ansible-lint -q --offline site.yml
	$(LOW_PRIORITY) cppcheck --quiet --error-exitcode=1 --enable=warning,performance --std=c++17 benches/osg
	cd benches/vtk_bench && $(VENV)/bin/ruff format --check && $(VENV)/bin/ruff check && $(LOW_PRIORITY) $(VENV)/bin/mypy .
	$(LOW_PRIORITY) $(CARGO) clippy --locked --all-targets --test corpus -- -D warnings
	$(LOW_PRIORITY) $(CARGO) clippy --locked --package cave-node --no-default-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(LOW_PRIORITY) $(CARGO) doc --locked --no-deps --lib --document-private-items

suites:
	$(CARGO) test --locked
ifdef CAVE_CORPUS
	$(CARGO) test --locked --test corpus
else
	@echo 'CAVE_CORPUS is not set, so the checks against outside data did not run.'
endif

bench: target/osg_bench target/venv/installed
	deploy/setup.sh build peer
	$(CARGO) build --release --locked --examples
	$(CARGO) bench --locked --bench benchmarks -- $(ARGS)

target/osg_bench: benches/osg/osg_bench.cpp $(wildcard benches/osg/*.h)
	deploy/setup.sh peer
	mkdir -p target
	$(CXX) -O2 -std=c++17 -Wall -Wextra -Werror $< -o $@ -losgUtil -losg -lOpenThreads -lmeshoptimizer -lEGL -lGL

# VTK, and the linters of the script that runs it.
target/venv/installed: benches/vtk_bench/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

deb: build
	command -v cargo-deb >/dev/null || $(CARGO) install --locked cargo-deb
	target/release/cave man target/release/manual
	for shell in bash zsh fish; do target/release/cave completions $$shell > target/release/manual/$$shell; done
	$(CARGO) deb --no-build --output target/debian/cave.deb

install: build
	deploy/install.sh $(NODES)

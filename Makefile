PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
BUILT := $(TARGET)/$(PROFILE:dev=debug)
PROGRAMS := $(BUILT)/programs

# Make's own default is f77, which cannot build the module.
ifeq ($(origin FC),default)
FC := gfortran
endif
export CARGO CC FC

# A C compiler that was asked for also links the Rust code. Cargo takes no arguments with it.
ifeq ($(filter cc $(shell command -v cc),$(CC)),)
TRIPLE := $(or $(CARGO_BUILD_TARGET),$(shell $(CARGO) -vV | sed -n 's/^host: //p'))
export CARGO_TARGET_$(shell echo $(TRIPLE) | tr a-z- A-Z_)_LINKER ?= $(if $(word 2,$(CC)),cc,$(CC))
endif

# The tools that tests/packages.txt asks pip for.
VENV := $(TARGET)/venv

.PHONY: all library demo check test lint bench install dist dist-source generate clean

all:
	$(CARGO) build --profile $(PROFILE) -p pmlib-ffi -p pmlib-cli

install:
	@$(CARGO) run --quiet -p xtask -- "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))" $(PROFILE)

# A binary tarball, which works wherever it is unpacked, on glibc 2.28 and later.
DIST ?= $(TARGET)/dist
dist:
	@packaging/dist "$(abspath $(DIST))" $(PROFILE)

# A source tarball, which builds with no network.
dist-source:
	@packaging/dist-source "$(abspath $(DIST))"

# Rewrites include/pm_lib.h and fortran/pm_lib_c*.f90 from pmlib-ffi/src.
generate:
	$(CARGO) run --quiet -p pmlib-ffi --features generate --bin pmlib-generate

check test lint test-packaging: export PATH := $(VENV)/bin:$(PATH)

# Lints and the quick tests. It installs no package, and shares `cargo test`'s unoptimised build:
# without `--workspace --lib`, Cargo would compile the core again for the second line.
check: export PMLIB_TEST_PROFILE := dev
check:
	@tests/lint
	$(CARGO) test --workspace --no-fail-fast --lib --test sensors --test exports --test studies -- --quiet --skip cases:: --skip gpu::
	$(CARGO) test --workspace --lib --test installed -- --quiet abi:: reading:: regions:: --skip the_committed_header --skip the_demo

# Most tests wait for a sensor, so twice as many as there are cores can run at once.
check test: export RUST_TEST_THREADS ?= $(shell expr 2 \* $$(nproc))
test: lint
	@PMLIB_TEST_PROFILE=$(PROFILE) tests/run $(CARGO) test --workspace --no-fail-fast

.PHONY: test-accuracy test-drivers test-gpu

# The trials of tests/trials, in real time. TRIALS chooses among them; they also read SEED and JOBS.
test-accuracy:
	@tests/trials/run $(PROFILE) $(TRIALS)

# The installed library and command on Linux's own sensor drivers, under QEMU.
test-drivers:
	PMLIB_TEST_PROFILE=$(PROFILE) $(CARGO) test --test sensors -- --ignored --test-threads=1 drivers::

# Where there is an NVIDIA GPU: how its counter behaves under load, and what reading it costs.
test-gpu:
	CUDA_DEVICE_ORDER=PCI_BUS_ID PMLIB_BACKENDS=nvml PMLIB_OUTPUT=$(TARGET)/gpu-recording \
		$(CARGO) test --profile $(PROFILE) --test sensors -- --ignored --nocapture gpu::

.PHONY: test-ports test-packaging

# Other processors under qemu-user, the oldest Rust, and flang. PORTS chooses among them.
test-ports:
	@tests/ports/run $(PORTS)

# Every way to install pmlib elsewhere, including those that build it afresh.
test-packaging:
	@tests/install-packages "$(VENV)" tests/packages.txt tests/installed/packaging/packages.txt
	PMLIB_TEST_PROFILE=$(PROFILE) $(CARGO) test --test installed -- --include-ignored packaging::

.PHONY: test-hostile fuzz

# The lock-free code under loom, the programs under valgrind, and the soaks.
test-hostile:
	@tests/install-packages "$(VENV)"
	$(CARGO) test --manifest-path tests/loom/Cargo.toml --target-dir $(TARGET)/loom
	$(CARGO) test --profile $(PROFILE) -p pmlib-core --lib -- --ignored --nocapture soak::
	$(CARGO) test --test heap -- --ignored --nocapture
	PMLIB_TEST_PROFILE=$(PROFILE) $(CARGO) test --test installed -- --ignored --nocapture hostile::

# Each parser for FUZZ_SECONDS, side by side. FUZZ chooses among them.
FUZZ_SECONDS ?= 600
fuzz:
	@fuzz/run $(FUZZ_SECONDS) $(FUZZ)

lint:
	@tests/install-packages "$(VENV)"
	@tests/lint

# The C programs in benches/ call the shared library as users' programs do.
bench: $(patsubst %.c,$(PROGRAMS)/%,$(wildcard benches/*.c))
	@$(MAKE) --no-print-directory install PREFIX=$(PROGRAMS)/installed DESTDIR= >/dev/null
	@for program in $^; do PMLIB_PREFIX=$(PROGRAMS)/installed $$program && echo || exit; done
	@LD_LIBRARY_PATH=$(PROGRAMS)/installed/lib PYTHONPATH=python python3 -B benches/python.py && echo
	$(if $(wildcard benches/*.rs */benches/*.rs),@$(CARGO) bench --quiet --workspace --bench '*')

demo: $(PROGRAMS)/examples/demo
	@$<

$(PROGRAMS)/%: %.c library
	@mkdir -p $(@D)
	@$(CC) -O2 -Wall -Iinclude $< -o $@ $(PROGRAMS)/libpmlib.so.0 -Wl,-rpath,$(PROGRAMS) -pthread -rdynamic -ldl

library:
	$(CARGO) build --profile $(PROFILE) -p pmlib-ffi
	@mkdir -p $(PROGRAMS)
	@cp -f $(BUILT)/libpmlib.so $(PROGRAMS)/libpmlib.so.0

clean:
	$(CARGO) clean

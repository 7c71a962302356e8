# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Lint and tests. The Makefile includes this.

TEST_PACKAGES := clang-format clang-tidy shellcheck flake8 mypy python3-pytest python3-pytest-xdist \
	libcmocka-dev iproute2 tmux tcpdump util-linux nftables libclang-rt-dev zstd lz4 \
	xz-utils chromium tshark
MPI_PACKAGES := libfabric-bin libopenmpi-dev openmpi-bin netpipe-openmpi
PACKAGE_TEST_PACKAGES := $(DEB_PACKAGES) $(shell cat tests/package/packages.txt)

C_FILES = $(shell find bpf cmd dashboards examples include lib tests -name '*.[ch]')
SHELL_FILES = .ci/run scripts/install-packages $(wildcard tests/fabric/fabric/*.sh) \
	packaging/rdmascope.bash debian/rdmascope.postrm tests/package/unpack-prometheus \
	tests/package/service-guest.sh tests/fabric/enter-host
TYPED_PYTHON = tests/fabric/fabric tests/fabric/demo.py tests/fabric/mpi.py \
	tests/fabric/namespace_hosts.py $(wildcard tests/bench/*.py)

SANITIZE := -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED := $(BUILD)/sanitized
PROMETHEUS := build/prometheus
SUBMAKE = $(MAKE) --no-print-directory -j$$(nproc)

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_RUNS := $(UNIT_TESTS:=.run)
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,\
	$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))
TEST_TOOLS := $(patsubst tests/bpf/%.c,$(BUILD)/tests/%,$(wildcard tests/bpf/*.c)) \
	$(BUILD)/tests/misuse $(BUILD)/tests/qp-lives $(BUILD)/tests/key-reference $(BUILD)/tests/export \
	$(BUILD)/tests/qp-load $(BUILD)/tests/hook-cost $(BUILD)/tests/marks $(BUILD)/tests/finding-kinds \
	$(BUILD)/tests/control-cost $(BUILD)/tests/indirect-peer $(BUILD)/tests/group-probe \
	$(BUILD)/examples/indirect $(BUILD)/examples/replicated-log $(BUILD)/examples/store

MPI_PROGRAMS := $(patsubst tests/dgram/mpi/%.c,$(BUILD)/tests/%,$(wildcard tests/dgram/mpi/*.c))

# The longest come first, so that the last ones end together.
LANES := $(addprefix lane-,6.1 6.12 bpf installed cli package libraries)

.PHONY: $(LANES) $(UNIT_RUNS) guest-kernels
.PHONY: test quick stress bench lint reference format style tidy unit unit-run test-programs verbs-tools

# Commands are tested under the sanitizers. The guests, which are slow enough, get the real build.
PYTEST = $(AS_ROOT) CI="$$CI" BOTH_KERNELS="$(BOTH_KERNELS)" \
	PATH="$(abspath $(PROMETHEUS)):$$PATH:/usr/sbin:/sbin" \
	RDMASCOPE=$(SANITIZED)/rdmascope $(PYTHON) -m pytest

test:
	scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES) $(FABRIC_PACKAGES) \
		$(MPI_PACKAGES) $(PACKAGE_TEST_PACKAGES)
	$(SUBMAKE) $(MPI_PROGRAMS) lint test-programs fuzzers guest-kernels
	$(SUBMAKE) unit
	$(MAKE) --no-print-directory -j3 --keep-going --output-sync=target $(LANES)

# No one of these keeps two cores busy, but more than three at once starve each other.
lane-6.1:
	$(PYTEST) tests/fabric -k "not 6.12"
lane-6.12:
	$(PYTEST) tests/fabric -k 6.12
lane-bpf lane-cli: lane-%:
	$(PYTEST) tests/$*
lane-libraries:
	$(PYTEST) tests/verbs tests/dgram tests/fuzz
lane-installed:
	$(PYTEST) tests/package/test_installed.py
lane-package:
	$(PYTEST) tests/package --ignore tests/package/test_installed.py

# Ahead of the lanes, which would race for apt's lock. If it fails, the tests say why.
guest-kernels:
	-$(AS_ROOT) PYTHONPATH=tests/fabric $(PYTHON) -m fabric prepare --siw

quick:
	scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(SUBMAKE) style test-programs
	$(SUBMAKE) unit
	$(PYTEST) -q --numprocesses=$$(($$(nproc) + 1)) --dist=loadfile -m "not slow" \
		tests/cli tests/verbs tests/bpf tests/dgram/test_dgram_library.py

stress:
	scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(SUBMAKE) all $(TEST_TOOLS)
	tests/package/unpack-prometheus $(PROMETHEUS)
	$(subst $(SANITIZED)/rdmascope,$(BUILD)/rdmascope STRESS=full,$(PYTEST)) -qs tests/bpf/test_stress.py

# ONLY names benchmarks or kernels: make bench ONLY="limits 6.12"
bench:
	scripts/install-packages $(BUILD_PACKAGES) $(FABRIC_PACKAGES) $(MPI_PACKAGES) hpcc time
	$(SUBMAKE) all $(TEST_TOOLS) $(MPI_PROGRAMS) verbs-tools
	$(AS_ROOT) PYTHONPATH=tests/fabric $(PYTHON) tests/bench/bench.py $(ONLY)

test-programs: all $(TEST_TOOLS) verbs-tools
	tests/package/unpack-prometheus $(PROMETHEUS)
	$(MAKE) --no-print-directory BUILD=$(SANITIZED) CFLAGS="$(SANITIZE)" all verbs-tools

unit:
	$(MAKE) --no-print-directory BUILD=$(SANITIZED) CFLAGS="$(SANITIZE)" unit-run

unit-run: $(UNIT_RUNS)

$(UNIT_RUNS): %.run: %
	$< > $<.log 2>&1 || { cat $<.log; exit 1; }
	$(call say,PASSED,"$(<F): $$(grep -c '^\[ *OK \]' $<.log) tests")

# It holds the tables of fields against the structs themselves.
$(BUILD)/tests/unit/test_schema.o: COMPILE += -gbtf -fno-eliminate-unused-debug-types

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

$(BUILD)/tests/%: $(BUILD)/tests/bpf/%.o $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/key-reference $(BUILD)/tests/export $(BUILD)/tests/marks $(BUILD)/tests/finding-kinds: \
		$(BUILD)/tests/%: $(BUILD)/tests/cli/%.o $(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/control-cost: $(BUILD)/tests/bench/control-cost.o $(BUILD)/tests/unit/frame.o \
		$(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/bench/hook-cost.o $(BUILD)/tidy/tests/bench/hook-cost.ok: \
	$(BUILD)/bpf/baselines.skel.h
$(BUILD)/tests/hook-cost: $(call objects,tests/bench/hook-cost.c tests/load/load.c) \
		$(BUILD)/internal.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/qp-load: $(call objects,tests/load/*.c)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpcap

$(BUILD)/tests/misuse $(BUILD)/tests/qp-lives: $(BUILD)/tests/%: $(BUILD)/tests/fabric/%.o
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -lrdmacm

$(BUILD)/examples/indirect $(BUILD)/examples/replicated-log $(BUILD)/examples/store: %: %.o $(LIBRDMASCOPE)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -lrdmacm -Wl,-rpath,'$$ORIGIN/..'

include tests/fuzz/fuzz.mk
include tests/fabric/indirect_peer/peer.mk
include tests/fabric/group_probe/probe.mk
include tests/verbs/tools.mk

FAKE_VERBS := $(BUILD)/tests/fake-verbs/libibverbs.so.1
verbs-tools: $(BUILD)/tests/puppet $(FAKE_VERBS) $(BUILD)/tests/indirect-cases \
	$(BUILD)/tests/multicast-cases $(BUILD)/tests/dgram-cases $(BUILD)/examples/dgram

$(BUILD)/tests/dgram-cases: $(call objects,tests/dgram/*.c lib/util/pattern.c) $(DGRAM_OBJECTS) \
		$(RDM_OBJECTS)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka -lisal -lfabric -pthread

$(BUILD)/examples/dgram: %: %.o $(LIBDGRAM)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,-rpath,'$$ORIGIN/..'

$(MPI_PROGRAMS): $(BUILD)/tests/%: tests/dgram/mpi/%.c
	$(call say,MPICC,$<)
	mkdir -p $(@D)
	mpicc.openmpi $(LANGUAGE) $(WARNINGS) $(CFLAGS) -o $@ $<

$(BUILD)/tests/multicast-cases: $(call objects,tests/verbs/multicast/*.c) $(MULTICAST_OBJECTS) \
		$(VERBS_OBJECTS)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka -pthread

$(BUILD)/tests/indirect-cases: $(call objects,tests/verbs/indirect/*.c) $(INDIRECT_OBJECTS) \
		$(call pic_objects,$(addprefix lib/verbs/,blob.c identify.c last_error.c post.c))
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka -pthread

$(BUILD)/tests/puppet: $(BUILD)/tests/verbs/puppet.o $(LIBRDMASCOPE)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -pthread -Wl,-rpath,'$$ORIGIN/..'

# The real one would need all of libibverbs. Nothing that runs on the fake calls it.
$(dir $(FAKE_VERBS))librdmacm.so.1: tests/verbs/fake_cm.map
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(LINK_SHARED) $(foreach name,$(shell grep -o 'rdma_[a-z_]*' $<),-Wl,--defsym,$(name)=1) -x c /dev/null

$(FAKE_VERBS): $(BUILD)/pic/tests/verbs/fake_verbs.o tests/verbs/fake_verbs.map \
		| $(dir $(FAKE_VERBS))librdmacm.so.1
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(LINK_SHARED)

.PRECIOUS: $(BUILD)/tests/bpf/%.o

lint: style tidy

reference: $(BUILD)/tests/key-reference
	$< > docs/reference/keys.md

format:
	clang-format -i $(C_FILES)

style:
	$(call say,LINT,"clang-format shellcheck flake8 mypy")
	clang-format --dry-run -Werror $(C_FILES)
	shellcheck $(SHELL_FILES)
	$(PYTHON) scripts/check-includes
	$(PYTHON) -m flake8 tests scripts/check-includes
	MYPYPATH=tests/fabric $(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy $(TYPED_PYTHON)

tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))

# The analyzer gives up on a function after this many states. Its own limit takes four times as long.
TIDY_STATES = 50000
$(BUILD)/tidy/tests/%.ok: TIDY_STATES = 10000
TIDY_EFFORT = -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)
TIDY_FLAGS = $(LANGUAGE) $(INCLUDES)
$(BUILD)/tidy/%.bpf.ok: TIDY_FLAGS = $(BPF_FLAGS)
$(BUILD)/tidy/tests/dgram/mpi/%.ok: TIDY_FLAGS += \
	$(patsubst -I%,-isystem %,$(shell mpicc.openmpi --showme:compile))
$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES)) $(SKELETON)
	$(call say,TIDY,$<)
	mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_EFFORT) > $@.log 2>&1 || { cat $@.log; exit 1; }
	touch $@

# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The libFuzzer targets, which have a build of their own. tests.mk includes this.

FUZZED := $(BUILD)/fuzz
FUZZ_SECONDS ?= 300
FUZZ_TARGETS := $(patsubst tests/fuzz/%.c,$(BUILD)/targets/%,$(wildcard tests/fuzz/*.c))

.PHONY: fuzz fuzzers fuzz-targets

# ONLY names targets: make fuzz ONLY="frames or mpa" FUZZ_SECONDS=3600
fuzz:
	scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
	$(SUBMAKE) all fuzzers
	$(AS_ROOT) FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON) -m pytest -qs tests/fuzz -k "$(ONLY)"

fuzzers:
	$(MAKE) --no-print-directory BUILD=$(FUZZED) CC=$(CLANG) \
		CFLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link -Wno-missing-field-initializers" fuzz-targets

fuzz-targets: $(FUZZ_TARGETS)

$(BUILD)/fuzz-support.a: $(call objects,tests/fuzz/support/*.c tests/unit/frame.c tests/unit/twin.c lib/dgram/*.c \
		lib/dgram/reliable/*.c cmd/options/*.c cmd/rdmascope/settings/*.c)
	rm -f $@
	$(AR) rcs $@ $^

$(FUZZ_TARGETS): $(BUILD)/targets/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/fuzz-support.a $(BUILD)/internal.a
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARIES) -lisal

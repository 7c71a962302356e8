# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# rdmascope-perf. The Makefile includes this, after the library's rules.

PERF := $(BUILD)/rdmascope-perf
PERF_OBJECTS := $(call objects,cmd/rdmascope-perf/*.c cmd/options/*.c \
	$(patsubst %,cmd/rdmascope-perf/%/*.c,common carc indirect multicast)) $(DGRAM_PERF_OBJECTS)

all: $(PERF)
INSTALLED_PROGRAMS += $(PERF):$(BINDIR)/rdmascope-perf

# Names the setting that it was built with, so that changing that builds it again.
$(BUILD)/cmd/rdmascope-perf/main.o: $(BUILD)/dgram-$(DGRAM).setting
$(BUILD)/dgram-%.setting:
	mkdir -p $(@D)
	rm -f $(@D)/dgram-*.setting
	touch $@

# The library is beside it in the build, and in PREFIX/lib or the loader's own path once installed.
$(PERF): $(PERF_OBJECTS) $(BUILD)/internal.a $(LIBRDMASCOPE) $(LIBDGRAM)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-rpath,'$$ORIGIN:$$ORIGIN/../lib' -o $@ $^ \
		-libverbs -ljansson -lpfm -lm

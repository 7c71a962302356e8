# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#
#   make          build/rdmascope and its libraries
#   make demo     real traffic between Soft-RoCE guests, in top
#   make test     lint and every test; 'make quick' leaves out clang-tidy and the guests
#   make bench    speeds, as ratios to baselines in the same run
#   make fuzz     a long run of each fuzz target
#   make stress   the stress tests at full size
#   make install  under PREFIX (/usr/local) and DESTDIR; 'make uninstall' undoes it
#   make deb      a Debian package, in build/deb
#   make format   reformat the C sources; 'make reference' rewrites the page of JSON keys

BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool || echo bpftool)
# Debian's own, which is the one that its python3-* packages install for.
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
# DGRAM=no leaves out datagram-iWARP; docs/guides/dgram.md says why one might.
DGRAM ?= yes

WARNINGS := -Wall -Wextra -Werror -Wno-unused-parameter
INCLUDES := -Iinclude -Ilib -Icmd -Idashboards -isystem $(BUILD)/bpf
LANGUAGE := -std=gnu11 -D_GNU_SOURCE
LIBRARIES := -lbpf -lpcap -lz -lzstd -llz4 -llzma -lmnl -ljansson -lpfm -linih -lmicrohttpd -lsodium -lm -pthread
SCREEN_LIBRARIES := -lncursesw -ltinfo
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -MMD -MP
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -ffreestanding -Ilib \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

BUILD_PACKAGES := gcc libc6-dev clang llvm bpftool libbpf-dev libpcap0.8-dev zlib1g-dev libmnl-dev \
	libzstd-dev liblz4-dev liblzma-dev libmicrohttpd-dev \
	libjansson-dev libncurses-dev libpfm4-dev libinih-dev libsodium-dev libibverbs-dev librdmacm-dev
FABRIC_PACKAGES := $(shell cat tests/fabric/packages.txt)

objects = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $1))
LIBRARY_OBJECTS := $(filter-out $(BUILD)/lib/verbs/% $(BUILD)/lib/dgram/% $(BUILD)/lib/probe/verbs/%,\
	$(call objects,lib/*/*.c lib/*/*/*.c))
COMMAND_OBJECTS := $(call objects,cmd/options/*.c cmd/rdmascope/*.c cmd/rdmascope/*/*.c \
	dashboards/top/*.c dashboards/top/*/*.c)
SKELETON := $(patsubst %.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))

ifndef V
.SILENT:
say = printf '  %-8s %s\n' $1 $2
else
say = :
endif

.PHONY: all packages demo clean
.DELETE_ON_ERROR:

all: $(BUILD)/rdmascope

$(BUILD)/rdmascope: $(COMMAND_OBJECTS) $(BUILD)/internal.a
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(SCREEN_LIBRARIES)

$(BUILD)/internal.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/lib/source/live/kernel.o: $(BUILD)/bpf/observe.skel.h
$(BUILD)/lib/host/trace/loader.o: $(BUILD)/bpf/verbs.skel.h
$(BUILD)/lib/control/programs.o: $(BUILD)/bpf/control.skel.h

# The verifier needs the BTF that -g brings, but not the DWARF.
vpath %.bpf.c bpf tests/bench
$(BUILD)/bpf/%.bpf.o: %.bpf.c
	$(call say,BPF,$<)
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -O2 -g -fdebug-compilation-dir=. -MMD -MP -c -o $@ $<
	llvm-strip -g $@

.PRECIOUS: $(BUILD)/bpf/%.bpf.o
$(BUILD)/bpf/%.skel.h: $(BUILD)/bpf/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $* > $@

packages:
	scripts/install-packages $(BUILD_PACKAGES)

demo:
	scripts/install-packages $(BUILD_PACKAGES) $(FABRIC_PACKAGES)
	$(MAKE) --no-print-directory -j$$(nproc) all
	$(AS_ROOT) PYTHONPATH=tests/fabric $(PYTHON) tests/fabric/demo.py $(BUILD)/rdmascope

clean:
	rm -rf $(BUILD)

# Guests, namespaces and BPF need root. Building does not.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo) env PYTHONDONTWRITEBYTECODE=1

include lib/verbs/verbs.mk
include packaging/install.mk
ifeq ($(DGRAM),yes)
include lib/dgram/dgram.mk
endif
include cmd/rdmascope-perf/perf.mk
include tests/tests.mk

-include $(shell find $(BUILD)/bpf $(BUILD)/cmd $(BUILD)/dashboards $(BUILD)/examples \
	$(BUILD)/lib $(BUILD)/pic $(BUILD)/tests -name '*.d' 2>/dev/null)

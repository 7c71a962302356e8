# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# librdmascope-dgram, its libfabric provider and its benchmark. The Makefile includes this.

LIBDGRAM := $(BUILD)/librdmascope-dgram.so.1
PROVIDER := $(BUILD)/libdiwarp-fi.so
DGRAM_OBJECTS := $(call pic_objects,lib/dgram/*.c lib/util/hash.c)
RDM_OBJECTS := $(call pic_objects,lib/dgram/reliable/*.c)
DGRAM_PERF_OBJECTS := $(call objects,cmd/rdmascope-perf/dgram/*.c)

BUILD_PACKAGES += libisal-dev libfabric-dev

all: $(LIBDGRAM) $(PROVIDER)

$(LIBDGRAM): $(DGRAM_OBJECTS) lib/dgram/librdmascope-dgram.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -lisal
	ln -sf $(@F) $(basename $@)

# It has its own copy of the library, so there is one file for mpirun to find. It is never unloaded,
# because Open MPI may hold a pointer into it.
$(PROVIDER): $(call pic_objects,lib/dgram/provider/*.c lib/util/list.c) $(RDM_OBJECTS) \
		$(DGRAM_OBJECTS) lib/dgram/provider/provider.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -lisal -lfabric -pthread -Wl,-z,nodelete

$(BUILD)/cmd/rdmascope-perf/main.o: COMPILE += -DWITH_DGRAM

INSTALLED_DATA += \
	$(LIBDGRAM):$(LIBDIR)/$(notdir $(LIBDGRAM)) \
	$(PROVIDER):$(LIBDIR)/libfabric/$(notdir $(PROVIDER)) \
	lib/dgram/diwarp.conf:$(SHAREDIR)/diwarp.conf \
	include/rdmascope-dgram.h:$(INCLUDEDIR)/rdmascope-dgram.h
INSTALLED_TEMPLATES += \
	lib/dgram/rscope_dgram.3:$(MANDIR)/man3/rscope_dgram.3 \
	lib/dgram/librdmascope-dgram.pc:$(LIBDIR)/pkgconfig/librdmascope-dgram.pc
INSTALLED_LINKS += \
	$(notdir $(LIBDGRAM)):$(LIBDIR)/librdmascope-dgram.so \
	$(call man_links,dgram,$(shell sed -n 's/.*rscope_\(.*\);/\1/p' lib/dgram/librdmascope-dgram.map))

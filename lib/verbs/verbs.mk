# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# librdmascope, the preload shim and the tracing library. The Makefile includes this.

LIBRDMASCOPE := $(BUILD)/librdmascope.so.1
PRELOAD := $(BUILD)/librdmascope-preload.so
TRACER := $(BUILD)/librdmascope-trace.so
PROBE_VERBS := $(BUILD)/librdmascope-probe.so

pic_objects = $(patsubst %.c,$(BUILD)/pic/%.o,$(wildcard $1))
VERBS_OBJECTS := $(call pic_objects,lib/verbs/*.c lib/proto/client.c)
INDIRECT_OBJECTS := $(call pic_objects,lib/verbs/indirect/*.c)
MULTICAST_OBJECTS := $(call pic_objects,lib/verbs/multicast/*.c)

# With nodelete, dlclose() cannot take the code from under the library's thread.
LINK_SHARED = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,-z,nodelete \
	-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter %.o,$^)

all: $(LIBRDMASCOPE) $(PRELOAD) $(TRACER) $(PROBE_VERBS)

$(LIBRDMASCOPE): $(VERBS_OBJECTS) $(INDIRECT_OBJECTS) $(MULTICAST_OBJECTS) \
		$(call pic_objects,lib/verbs/joining/*.c) lib/verbs/librdmascope.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -libverbs -lrdmacm -pthread
	ln -sf $(@F) $(basename $@)

# It has its own copy of the library, so there is one file to find.
$(PRELOAD): $(call pic_objects,lib/verbs/preload/*.c) $(VERBS_OBJECTS) lib/verbs/preload/preload.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -libverbs -ldl -pthread

$(TRACER): $(call pic_objects,lib/verbs/trace/*.c lib/verbs/preload/loader.c lib/verbs/preload/table.c) \
		lib/verbs/trace/trace.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -libverbs -ldl -pthread

# Its last call must be a jump, whatever CFLAGS says. It also runs before a sanitizer is ready.
$(BUILD)/pic/lib/verbs/preload/loader.o: COMPILE += -O2 -foptimize-sibling-calls -fno-sanitize=all

$(PROBE_VERBS): $(call pic_objects,lib/probe/verbs/*.c lib/probe/channel.c lib/util/error.c lib/util/text.c) \
		lib/probe/verbs/probe.map
	$(call say,LINK,$@)
	$(LINK_SHARED) -libverbs -lrdmacm -lsodium -lm

$(BUILD)/pic/%.o: %.c
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(COMPILE) -fPIC -c -o $@ $<

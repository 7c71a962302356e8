# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Programs for the tests of 'run' and of credits. tests.mk includes this.

test-programs: $(BUILD)/tests/ring $(BUILD)/tests/pathless.so

$(BUILD)/tests/ring: $(BUILD)/tests/verbs/ring.o $(LIBRDMASCOPE)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -lrdmacm -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/pathless.so: $(BUILD)/pic/tests/verbs/pathless.o
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ -ldl

# identify.c needs it.
$(BUILD)/tests/indirect-cases: $(call pic_objects,lib/verbs/cm_path.c)

# For the tests of 'trace'.
TRACE_TOOLS := $(addprefix $(BUILD)/tests/,worker late-loader plugins/libfake-mlx5.so)
verbs-tools: $(TRACE_TOOLS)

$(BUILD)/tests/worker: $(call objects,tests/verbs/worker/*.c)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -pthread

# A sanitizer's own dlopen() would lose its RUNPATH.
$(BUILD)/tests/late-loader: tests/verbs/late-loader.c
	$(call say,CC,$<)
	mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -o $@ $< -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/plugins'

$(BUILD)/tests/plugins/libfake-mlx5.so: $(BUILD)/pic/tests/verbs/fake_mlx5.o tests/verbs/fake_mlx5.map
	$(call say,LINK,$@)
	mkdir -p $(@D)
	$(LINK_SHARED)

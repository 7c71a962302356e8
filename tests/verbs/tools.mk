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

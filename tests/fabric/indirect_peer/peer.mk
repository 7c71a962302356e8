# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# The two ends of test_indirect.py. They meet and make QPs as rdmascope-perf does.

$(BUILD)/tests/indirect-peer: $(call objects,tests/fabric/indirect_peer/*.c cmd/options/*.c \
		$(patsubst %,cmd/rdmascope-perf/%.c,common/channel common/options common/rc common/say)) \
		$(BUILD)/internal.a $(LIBRDMASCOPE)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -lm -pthread -Wl,-rpath,'$$ORIGIN/..'

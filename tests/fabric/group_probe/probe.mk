# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# A sender for test_replication.py. Its receivers are rdmascope-perf's.

$(BUILD)/tests/group-probe: $(call objects,tests/fabric/group_probe/*.c cmd/options/*.c \
		$(patsubst %,cmd/rdmascope-perf/%.c,common/channel common/options common/rc common/say \
		multicast/team)) \
		$(BUILD)/internal.a $(LIBRDMASCOPE)
	$(call say,LINK,$@)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs -lm -Wl,-rpath,'$$ORIGIN/..'

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A pcap reader. It walks the usual kind in place, and leaves old and foreign ones to libpcap. */
#pragma once

#include "source/capture/blocks.h"
#include "source/capture/record.h"

struct rscope_pcap {
	struct rscope_blocks *blocks;
	struct pcap *handle; /* pcap.h cannot be included beside linux/bpf.h */
	int link_type;
	uint32_t snap_bytes;
	uint32_t tick_ns; /* 0 if libpcap reads the records */
};

/* Returns false if it is not pcap, and then there is nothing to free. */
bool rscope_pcap_open(struct rscope_pcap *pcap, struct rscope_blocks *blocks);

/* As rscope_pcapng_next(). */
int rscope_pcap_next(struct rscope_pcap *pcap, struct rscope_record *record);

/* Leaves the blocks open. */
void rscope_pcap_free(struct rscope_pcap *pcap);

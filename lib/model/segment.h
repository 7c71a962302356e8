/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What captures of the same packets at several points show of the path between them. */
#pragma once

#include <stdint.h>

#include "datapath/wire/net.h"
#include "util/list.h"

#define RSCOPE_POINT_NAME_BYTES 256
#define RSCOPE_LISTED_LOSSES 1000

struct rscope_point {
	char name[RSCOPE_POINT_NAME_BYTES]; /* its first file */
	uint32_t files;
	double offset_ns; /* NAN if it shares no packet */
	double drift_ppm; /* NAN if none shows */
};

struct rscope_lost_packet {
	uint64_t ns;
	uint32_t psn;
	uint32_t qpn; /* 0 for TCP */
};

/* One direction between two hosts, from one point to the next. */
struct rscope_path_segment {
	char from[RSCOPE_POINT_NAME_BYTES];
	char to[RSCOPE_POINT_NAME_BYTES];
	struct rscope_addr src;
	struct rscope_addr dst;
	uint32_t position;
	uint64_t sent;
	uint64_t arrived;
	uint64_t lost;
	uint64_t lost_responses;
	uint64_t lost_read_responses;
	uint64_t undecided;
	uint64_t capture_missed;
	uint64_t reordered;
	uint64_t ecn_marked;
	uint64_t ecn_cleared;
	uint64_t dscp_changed;
	uint8_t dscp_from;
	uint8_t dscp_to;
	bool dscp_known;
	bool delay_known;
	bool assumes_running;
	uint64_t delay_min_ns;
	uint64_t delay_mean_ns;
	uint64_t delay_max_ns;
	RSCOPE_LIST(struct rscope_lost_packet) losses;
};

struct rscope_path {
	RSCOPE_LIST(struct rscope_point) points;
	RSCOPE_LIST(struct rscope_path_segment) segments; /* by source, destination and position */
};

void rscope_sort_segments(struct rscope_path *path);

/* The segments from @src to @dst, which lie side by side. Returns their count. */
size_t rscope_segments_between(const struct rscope_path *path, const struct rscope_addr *src,
			       const struct rscope_addr *dst,
			       const struct rscope_path_segment **first);

struct rscope_loss_words {
	char s[2 * RSCOPE_POINT_NAME_BYTES + 256];
};

/* "8 of 772 packets from 192.0.2.2 passed a.pcap and never reached b.pcap." */
struct rscope_loss_words rscope_loss_words(const struct rscope_path_segment *segment);

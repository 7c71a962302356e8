/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Holds each packet until all points have had time to see it, and gives them out as they were sent.
 */
#pragma once

#include "source/points/layout.h"
#include "source/points/sighting.h"
#include "util/hash.h"

struct rscope_seen {
	uint64_t ns; /* 0 if this point did not see it */
	uint32_t capture_point;
	uint8_t dscp;
	bool congested;
};

/* A value of matcher->ways: all packets from one host to another. */
struct rscope_way {
	bool opened;	 /* its first packet came before any the other way */
	uint32_t points; /* a bit for each that saw any */
	/* By how many packets the first point saw sooner than the second, less the reverse. */
	int8_t lead[RSCOPE_MAX_POINTS][RSCOPE_MAX_POINTS];
	struct {
		uint64_t packets;
		uint64_t delay_ns;	   /* of the latest, since its first sighting */
		struct rscope_held *alone; /* the latest, if no other point had seen it */
	} at[RSCOPE_MAX_POINTS];
};

struct rscope_held {
	struct rscope_held *earlier;
	struct rscope_held *later;
	struct rscope_held *older_twin; /* with the same digest */
	struct rscope_held *newer_twin;
	struct rscope_held *older_alone;
	struct rscope_held *newer_alone;
	struct rscope_way *way; /* NULL if it is not followed from point to point */
	uint64_t digest;
	uint32_t points;
	struct rscope_record record;
	struct rscope_packet packet;
	struct rscope_seen seen[]; /* one for each point, and then the frame's bytes */
};

struct rscope_matcher {
	size_t point_count;
	uint64_t span_ns;
	uint64_t now_ns;
	size_t bytes;
	struct rscope_held *first;
	struct rscope_held *last;
	struct rscope_hash twins;
	struct rscope_hash ways;
};

void rscope_matcher_init(struct rscope_matcher *matcher, size_t point_count, uint64_t span_ns);
void rscope_matcher_free(struct rscope_matcher *matcher);

/* Records must come in the order of their aligned times. Returns 0 or -ENOMEM. */
int rscope_matcher_add(struct rscope_matcher *matcher, size_t point,
		       const struct rscope_record *record);

/* Whether the first packet has waited long enough, or has to make room. */
bool rscope_matcher_is_due(const struct rscope_matcher *matcher);

/* The first packet, which the caller frees, or NULL. */
struct rscope_held *rscope_matcher_take(struct rscope_matcher *matcher);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Traced events on their way to host.events. Repeats are counted, so that none drowns the rest. */
#pragma once

#include "model/host.h"
#include "util/hash.h"

struct rscope_timeline {
	struct rscope_hash spells; /* of like events, by what they are about */
	size_t open[2];		   /* how many of those are routine, at [1], and how many not */
};

/* Events with the same kind, port, owner and topic are alike. */
struct rscope_happening {
	uint64_t ns;
	const char *kind;
	const char *topic;
	const char *device;
	uint32_t port;
	const struct rscope_owner *owner;
};

void rscope_timeline_init(struct rscope_timeline *timeline);
void rscope_timeline_clear(struct rscope_timeline *timeline);

void rscope_timeline_add(struct rscope_timeline *timeline, const struct rscope_happening *happening,
			 const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Notes the first of each spell, and a count of the rest when a spell is over or @is_last. */
void rscope_timeline_show(struct rscope_timeline *timeline, uint64_t now_ns, bool is_last,
			  struct rscope_host *host);

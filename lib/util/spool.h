/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A bounded queue of records, and a thread that delivers them, so that their maker never waits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rscope_record {
	char *bytes;
	size_t size;
	uint64_t moved_ns; /* when delivering it last got anywhere; atomic */
};

struct rscope_spool_ops {
	/* In the spool's thread. @dropped records came between the last one and this. */
	void (*deliver)(void *context, struct rscope_record *record, uint64_t dropped);
	void (*release)(void *context); /* or NULL */
};

struct rscope_spool;

/* Past @room bytes, the oldest records that wait are dropped. Returns NULL and sets errno. */
struct rscope_spool *rscope_spool_open(size_t room, const struct rscope_spool_ops *ops,
				       void *context);

/* Takes the record's bytes. Returns 0 or -ENOMEM. */
int rscope_spool_add(struct rscope_spool *spool, struct rscope_record *record);

/* Whether anything is undelivered, and if so, for how long none of it has moved. */
bool rscope_spool_is_busy(struct rscope_spool *spool, uint64_t *stalled_ns);

/* It does not wait: a thread that is busy delivers the rest, and then releases the context. */
void rscope_spool_close(struct rscope_spool *spool);

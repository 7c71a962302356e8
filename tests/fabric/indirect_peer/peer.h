/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The owner of pointer tables, or a writer to them, that takes its steps from a test.
 * indirect_peers.py is the other half. A step is a name and numbers, and its answer is one line.
 */
#pragma once

#include <rdmascope.h>

#include "../../../cmd/rdmascope-perf/common/perf.h"
#include "../../../cmd/rdmascope-perf/common/rc.h"

#define MOST_LINKS 8
#define MOST_NUMBERS 20
#define QUEUE_LENGTH 256
#define REGION_BYTES (3 << 20)
#define POISON 0xa5

struct step {
	const char *name;
	void (*take)(const uint64_t *numbers);
};

/* Each ends with one that has no name. */
extern const struct step owner_steps[], writer_steps[];

/* A QP, with the end's hold on it. */
struct link {
	struct rc_qp rc;
	struct rscope_table_offer *offer;
	struct rscope_writer *writer;
};

extern struct channel channel;
extern struct rc_device device;
extern struct ibv_mr *region; /* the owner's buffers, or the writer's data */
extern struct link links[MOST_LINKS];

void answer(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Answers "ok", or the errno's name. */
void answer_errno(int err);

/* A description, as a step's numbers carry it. */
union description {
	struct rscope_table_description whole;
	uint64_t words[sizeof(struct rscope_table_description) / sizeof(uint64_t)];
};

/* LINK MTU, which the other end must be given too. Returns the QP's number. */
uint32_t open_link(const uint64_t *numbers);

/* LINK COUNT */
void post_receives(const uint64_t *numbers);

/* NULL once it is closed. */
struct link *link_of(const struct ibv_wc *wc);

static inline char *at(uint64_t offset)
{
	return (char *)region->addr + offset;
}

void start_owner(void);
void claim(const uint64_t *numbers);

bool is_poison(const char *bytes, size_t length);
struct rscope_pointer_table *table_at(uint64_t number);

/* These two are the ends of one run. */
void churn(const uint64_t *numbers);
void stream(const uint64_t *numbers);

struct write {
	uint32_t slot;
	uint32_t offset;
	uint32_t length;
	uint64_t seed; /* also the wr_id, and the immediate */
	bool immediate;
};

/* Fills the region at @source with the seed's pattern, and posts that. Returns an errno. */
int post_write(struct link *link, const struct write *write, uint64_t source);

/* Returns false if none of the application's is there. */
bool poll_write(struct ibv_wc *wc);

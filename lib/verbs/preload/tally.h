/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the shims of one 'rdmascope run' have controlled, in the program and all its descendants.
 *
 * It is System V shared memory, which needs no descriptor that a program might close, and no file
 * that could be left behind. Linux lets a segment be attached after it is marked for removal.
 */
#pragma once

#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "proto/accounts.h"

/* The segment's id, a colon, and its cookie. */
#define RSCOPE_TALLY_VARIABLE "RDMASCOPE_TALLY"

/* Counts of QPs, each of which is in a count once at most. */
enum rscope_qp_count {
	RSCOPE_QPS_ENROLLED,
	RSCOPE_QPS_REFUSED,
	RSCOPE_QPS_UNANSWERED, /* at first, since the agent was away */
	RSCOPE_QPS_YIELDED,    /* to the program's own call of the library */
	RSCOPE_QPS_RECEIVING,
	RSCOPE_QPS_ACTUATED, /* of those receiving */
	RSCOPE_QPS_POSTING,
	RSCOPE_QPS_GRANTED, /* of those posting, whatever the grant covered */
	RSCOPE_QPS_COVERED, /* of those granted */
	RSCOPE_QP_COUNTS,
};

struct rscope_run_tally {
	__u64 cookie; /* ids are reused, and a descendant may outlive the segment */
	pid_t program;
	sem_t ending;
	sem_t told; /* the closing line has been written */
	bool never_ran;

	bool loaded;
	bool nested; /* another 'run' took over */
	bool opened_device;
	bool dry_run;
	bool has_cause;
	__u32 actuators; /* as in a statement */
	__u64 qps[RSCOPE_QP_COUNTS];
	__u64 throttled_ns;
	__u64 held_ns;
	char cause[640]; /* of the first failure */
};

static inline struct rscope_run_tally *rscope_attach_tally(int id)
{
	void *memory = shmat(id, NULL, 0);

	return (intptr_t)memory == -1 ? NULL : memory;
}

/* The one that the environment names, or NULL. */
static inline struct rscope_run_tally *rscope_inherited_tally(void)
{
	const char *name = secure_getenv(RSCOPE_TALLY_VARIABLE) ?: "";
	struct rscope_run_tally *tally;
	struct shmid_ds segment;
	char *colon;
	int id = (int)strtol(name, &colon, 10);

	if (*colon != ':' || shmctl(id, IPC_STAT, &segment) || segment.shm_segsz != sizeof(*tally))
		return NULL;
	tally = rscope_attach_tally(id);
	if (!tally || tally->cookie == strtoull(colon + 1, NULL, 10))
		return tally;
	shmdt(tally);
	return NULL;
}

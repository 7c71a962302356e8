/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The memory that a process shares with the agent: an account for each QP under CARC. The process
 * makes it, so its counts outlive an agent. The agent trusts nothing in it.
 */
#pragma once

#include "proto/grant.h"

#define RSCOPE_MAX_ACCOUNTS 1024
#define RSCOPE_CACHE_LINE 64

/* SENDs and WRITEs with an immediate raise a completion at the receiver; plain WRITEs do not. */
enum rscope_delivery {
	RSCOPE_COMPLETING,
	RSCOPE_SILENT,
	RSCOPE_DELIVERIES,
};

/* What the agent tells a receiver, at each of its steps. An actuator is an enum rscope_actuator. */
struct rscope_statement {
	__u64 arrived;	    /* bytes, counted from the same start as those processed */
	__u64 throttled_ns; /* for which the sender had no credit, and an actuator held it */
	__u32 actuator;	    /* the present one, or 0 for none */
	__u32 actuators;    /* a bit for each under which something has arrived */
	__u32 dry_run;
};

/* The counts start at 0 with the account, and only grow. */
struct rscope_account {
	_Alignas(RSCOPE_CACHE_LINE) __u64 processed; /* bytes; by the receiving process */
	struct rscope_statement statement;
	__u32 stuck; /* by the same: it cannot process, and its sender should not wait for it */

	_Alignas(RSCOPE_CACHE_LINE) __u64 posted[RSCOPE_DELIVERIES]; /* by the sending thread */
	__u64 held_ns;
	__u64 held_posts;

	_Alignas(RSCOPE_CACHE_LINE) __u64 version; /* by the agent; odd while the grant changes */
	struct rscope_grant grant;
};

_Static_assert(sizeof(struct rscope_account) == 192, "the size is part of the protocol");

struct rscope_accounts {
	struct rscope_account all[RSCOPE_MAX_ACCOUNTS];
};

#define rscope_load(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define rscope_store(place, value) __atomic_store_n(place, value, __ATOMIC_RELAXED)

static inline void rscope_copy_grant(struct rscope_grant *to, const struct rscope_grant *from)
{
	rscope_store(&to->serial, rscope_load(&from->serial));
	rscope_store(&to->credit, rscope_load(&from->credit));
	rscope_store(&to->rate, rscope_load(&from->rate));
	rscope_store(&to->slack_ns, rscope_load(&from->slack_ns));
	rscope_store(&to->expires_ns, rscope_load(&from->expires_ns));
	rscope_store(&to->covers_writes, rscope_load(&from->covers_writes));
}

static inline void rscope_publish_grant(struct rscope_account *account,
					const struct rscope_grant *grant)
{
	/* An agent that was killed here left it odd. */
	__u64 version = rscope_load(&account->version) | 1;

	rscope_store(&account->version, version);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	rscope_copy_grant(&account->grant, grant);
	__atomic_store_n(&account->version, version + 1, __ATOMIC_RELEASE);
}

/* Leaves @grant as it was if the agent is writing: a reader must not wait for one that may die. */
static inline void rscope_read_grant(const struct rscope_account *account,
				     struct rscope_grant *grant)
{
	__u64 version = __atomic_load_n(&account->version, __ATOMIC_ACQUIRE);
	struct rscope_grant read;

	rscope_copy_grant(&read, &account->grant);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (!(version & 1) && version == rscope_load(&account->version))
		*grant = read;
}

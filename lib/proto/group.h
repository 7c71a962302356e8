/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A multicast group, in the page that its owner shares with the agent. The owner writes the plan
 * before it asks, and the agent copies that once. From then on only the agent writes.
 */
#pragma once

#include "datapath/wire/net.h"

#define RSCOPE_MAX_MEMBERS 32
#define RSCOPE_MAX_GROUPS 512	 /* that an agent owns, and that it replicates */
#define RSCOPE_MAX_REPLICATORS 8 /* of one group */

/* What stands in for a QP has a number from here on, above any of Soft-RoCE's. */
#define RSCOPE_VIRTUAL_QPNS 0xf00000U

/* A silent member is evicted within this many resends, so the sender's QP must make as many. */
#define RSCOPE_GROUP_RETRIES 6

/* How long the programs of an agent that has stopped cleanly carry on, for the next to take over.
 */
#define RSCOPE_RELIEF_NS (60 * RSCOPE_SECOND)

struct rscope_member_plan {
	struct rscope_addr address;
	struct rscope_addr via; /* a replicator below the first that serves it; or zeroes */
	__u32 qpn;
	__u32 psn; /* that it expects first */
	__u32 rkey;
	__u64 base; /* of its buffer, which the sender addresses from 0 */
};

enum rscope_group_flags {
	RSCOPE_PLAN_EVICTS = 1 << 0,
	RSCOPE_PLAN_LASTS = 1 << 1, /* an operator's: it has no owner, and stays until deleted */
};

struct rscope_group_plan {
	struct rscope_addr address; /* for the sender to connect to; zeroes for the replicator's */
	struct rscope_addr replicator; /* zeroes for the sender's own agent */
	__u32 psn;		       /* the sender's first */
	__u32 ack_timeout;	       /* its QP's attribute */
	__u32 flags;
	__u32 member_count;
	__u64 length; /* of the smallest buffer */
	struct rscope_member_plan members[RSCOPE_MAX_MEMBERS];
};

/* It only rises. */
enum rscope_group_stage {
	RSCOPE_GROUP_FORMING,
	RSCOPE_GROUP_ROUTED, /* every replicator has it, and the QPs can be connected */
	RSCOPE_GROUP_OPEN,   /* every member has consented, and the sender can post */
	RSCOPE_GROUP_BROKEN, /* for good: a send that has not completed will fail */
};

enum rscope_standing {
	RSCOPE_ANSWERING,
	RSCOPE_NOT_ANSWERING,
	RSCOPE_IN_ERROR, /* it has sent a fatal NAK */
	RSCOPE_EVICTED,	 /* written before any send can complete without it */
	RSCOPE_STANDINGS,
};

enum rscope_readmission {
	RSCOPE_READMITTING = 1,
	RSCOPE_READMITTED,
	RSCOPE_NOT_BETWEEN_MESSAGES,
	RSCOPE_NOT_READMITTED,
};

struct rscope_member_news {
	__u32 peer_qpn; /* what it connects to, at the sender's address; set before the reply */
	__u32 standing; /* stored last, with release order */
	__u64 messages; /* it is known to have this many, counting from the group's first */
};

struct rscope_group_page {
	struct rscope_group_plan plan;

	/* These three are set before the reply. The sender connects to the last two. */
	__u32 id;
	__u32 qpn;
	struct rscope_addr address;

	__u32 stage;	 /* stored last, with release order */
	char cause[256]; /* of its being broken, or of what it is waiting for; with the remedy */
	struct rscope_member_news members[RSCOPE_MAX_MEMBERS];

	__u32 rkey; /* that each WRITE must have; set before the reply, and told to nobody else */
	__u32 readmission;	 /* an enum rscope_readmission, stored last */
	char refusal[256];	 /* why a member was not readmitted */
	__u64 relieved_until_ns; /* set by an agent that stops, and leaves the group to the next */
};

/* A group as it is listed: one that this host sends to, or replicates for another, or both. */
struct rscope_replicated {
	struct rscope_addr src;
	struct rscope_addr dst;
	__u32 qpn; /* in a snapshot, which goes to every export, its sender's id for it instead */
	__u32 id;  /* for deleting it; 0 if it is another host's */
	__u32 stage;
	__u32 members; /* that have not been evicted */
	__u32 evicts;
	__u64 packets; /* from the sender, resends included */
	__u64 copies;  /* that left the last replicator on their way */
	char cause[256];
};

/* One of its members. On another host's replicator, a replicator below it counts as one too. */
struct rscope_replica {
	struct rscope_addr src; /* these three are the group's */
	struct rscope_addr group;
	__u32 group_qpn;
	struct rscope_addr dst;
	__u32 qpn;
	__u32 standing;
	__u32 holds_back; /* it is the furthest behind, and another is ahead of it */
	__u64 lag;	  /* packets sent that it has not acknowledged */
	__u64 messages;
	__u64 naks;
	__u64 rnr_naks;
};

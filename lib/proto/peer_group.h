/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a sender's agent says to a group's replicators and members. It repeats the whole of an order
 * for as long as the group lasts, so nothing need be acknowledged. Every field is big-endian.
 */
#pragma once

#include "proto/group.h"

/* A replicator drops a group that it has not been reminded of for this long. */
#define RSCOPE_ORDER_LIFE_NS (5 * RSCOPE_SECOND)

enum rscope_order_flags {
	/* Only before the first packet: a replicator that has lost its place cannot find it again.
	 */
	RSCOPE_ORDER_IS_NEW = 1 << 0,
	RSCOPE_ORDER_EVICTS = 1 << 1,
	RSCOPE_ORDER_CLOSES = 1 << 2,
	RSCOPE_ORDER_IS_RELIEVED = 1 << 3, /* no other may come for RSCOPE_RELIEF_NS */
};

struct rscope_peer_branch {
	struct rscope_addr address;
	__be32 qpn;
	__be32 peer_qpn; /* that its responses go to, at the sender's address */
	__be32 psn;
	__be32 rkey;
	__be64 base;
};

/* To a replicator. The message is from the sender's address. */
struct rscope_peer_order {
	__be32 count;
	__be32 group; /* the sender's id for it */
	__be32 flags;
	__be32 live;
	struct rscope_addr address; /* these two are where its requests are sent */
	__be32 qpn;
	__be32 upstream_qpn;
	__be32 psn;
	__be32 rkey; /* that its WRITEs must have */
	__be64 length;
	struct rscope_peer_branch branches[RSCOPE_MAX_MEMBERS];
};

enum rscope_order_state {
	RSCOPE_ORDER_INSTALLED,
	RSCOPE_ORDER_WAITS,
	RSCOPE_ORDER_REFUSED,
	RSCOPE_ORDER_RELIEVED, /* unasked: it stands, but no status may come for RSCOPE_RELIEF_NS */
};

struct rscope_peer_progress {
	__be64 lag;
	__be64 messages;
	__be64 silent_ns;
	__be64 naks;
	__be64 rnr_naks;
	__be64 copies;
	__be32 silent_rounds;
	__be32 failed;
};

/* The replicator's reply to each order. */
struct rscope_peer_status {
	__be32 count;
	__be32 group;
	__be32 state;
	__be32 live; /* the branches that it copies to */
	__be64 packets;
	char cause[168]; /* unless it stands */
	struct rscope_peer_progress branches[RSCOPE_MAX_MEMBERS];
};

/* Asks a member's agent whether that QP is connected to the other. The same comes back if so. */
struct rscope_peer_consent {
	__be32 group;
	__be32 qpn;
	__be32 peer_qpn;
};

/*
 * Has a replicator copy to a branch again, from the next message on. It comes back with its state,
 * and if that is INSTALLED with the last two. WAITS means that a message is under way.
 */
struct rscope_peer_readmission {
	struct rscope_addr address; /* these three as in the order */
	__be32 qpn;
	__be32 group;
	__be32 attempt; /* so that a late answer is not taken for the next one's */
	__u8 index;
	__u8 state;
	__u8 is_told; /* the last two: one below the first may have missed messages */
	__u8 unused;
	struct rscope_peer_branch branch;
	__be32 psn;
	__be32 unused_too;
	__be64 messages;
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The rate maps: what the agent tells the pacing programs, and what they keep between packets. */
#pragma once

#include <linux/bpf.h>

#include "datapath/wire/packet.h"
#include "proto/grant.h"
#include "proto/limit.h"

#define RSCOPE_MAX_LIMITS 1024
#define RSCOPE_MAX_CREDITED 4096 /* QPs under CARC, each way */
#define RSCOPE_MAX_PACED 16384	 /* QPs that a rule has applied to lately, each way */

/* No packet is held for longer, which is well inside fq's horizon. */
#define RSCOPE_LONGEST_HOLD_NS (3 * RSCOPE_SECOND)

/* The scope of a rule's key. */
enum rscope_rule_kind {
	RSCOPE_RULE_LIMIT, /* QP 0 stands for all */
	RSCOPE_RULE_GRANT,
	RSCOPE_RULE_ACKS,
};

/* For a limit or a grant. The destination and QP are the packets'. */
RSCOPE_INLINE struct rscope_key rscope_rule_key(enum rscope_rule_kind kind,
						const struct rscope_addr *dst, __u32 qpn)
{
	return (struct rscope_key){ .dst = *dst, .id = qpn, .scope = kind };
}

/*
 * An ACK names only the QP that it goes to, and any user can connect a QP to that one. So the rule
 * is under the QP that answers, whose owner the kernel vouches for.
 */
RSCOPE_INLINE struct rscope_key rscope_ack_rule_key(const struct rscope_addr *local,
						    const struct rscope_addr *peer, __u32 local_qpn)
{
	return (struct rscope_key){ *local, *peer, local_qpn, RSCOPE_RULE_ACKS };
}

/* The agent writes this, and the program only reads it. */
struct rscope_rule {
	struct bpf_spin_lock lock;
	__u32 meter; /* for ACKs: the one whose bytes they acknowledge */
	struct rscope_grant grant;
};

/* An estimate of the packets that wait in fq, taking them to leave at an even pace. */
struct rscope_queue {
	__u64 packets; /* in 1024ths */
	__u64 counted_ns;
	__u64 until_ns;
};

/* The program's side of a rule, under the same key. */
struct rscope_bucket {
	struct bpf_spin_lock lock;
	struct rscope_spending spending;
	struct rscope_queue queue;
	struct rscope_pacing pacing;
};

/* Scope bits: a QP's responses are a sequence apart from its requests, and so are paced ACKs. */
#define RSCOPE_SCOPE_RESPONSES (1U << 31)
#define RSCOPE_SCOPE_PACED_ACKS (1U << 30)

/* The packets that go to one QP, or down one TCP connection. They must stay in order. */
struct rscope_paced {
	struct bpf_spin_lock lock;
	__u32 next; /* the first PSN, or TCP sequence number, that has not been paid for */
	__u64 write_bytes;
	__u64 metered;	   /* how much of its meter ACKs have paid for */
	__u64 deadline_ns; /* for the next packet that draws a response; 0 if none is due */
	__u64 seen_ns;
	struct rscope_queue queue;
};

/* What has arrived for one QP of this host. A QP's packets come in on one CPU. */
struct rscope_meter {
	__u64 bytes;
	__u64 whole_bytes; /* up to the end of the latest message */
	__u64 write_bytes;
	__u32 next_psn;
	__u32 acked_qpn; /* the agent's: where the QP's ACKs go, while they are paced */
	bool follows;	 /* next_psn is known */
	bool after_read;
	bool covers_writes;
};

/* The agent's, in memory that it shares with the programs. */
struct rscope_pacer_state {
	__u64 patience_ns;
	__u32 rules;
	__u32 meters;
	__u32 flow_room; /* packets that fq will hold for a QP, and for a rule */
	__u32 rule_room;
	/* The programs'. */
	__u64 holding_until_ns;
	__u64 unpaced_packets;
};

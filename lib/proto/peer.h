/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Datagrams between agents that share a key. A MAC stops forgery. Against replay, with no clocks to
 * compare, a receiver hands each sender a random ticket, and takes only rising numbers under it. A
 * datagram with any other ticket draws a challenge, which has a fresh one.
 */
#pragma once

#include <stdint.h>

#include "proto/peer_group.h"

#define RSCOPE_PEER_MAGIC 0x72646d01 /* "rdm", and the version */
#define RSCOPE_PEER_KEY_BYTES 32
#define RSCOPE_PEER_MAC_BYTES 32

enum rscope_peer_kind {
	RSCOPE_PEER_CHALLENGE = 1,
	RSCOPE_PEER_GRANT,
	RSCOPE_PEER_RECEIPT,
	RSCOPE_PEER_ORDER,
	RSCOPE_PEER_STATUS,
	RSCOPE_PEER_ASK_CONSENT,
	RSCOPE_PEER_CONSENT,
	RSCOPE_PEER_READMIT,
	RSCOPE_PEER_READMITTED,
};

#define RSCOPE_GRANT_COVERS_WRITES 1

/* From a receiver's agent. Every field of a message is big-endian. */
struct rscope_peer_grant {
	__be32 qpn;
	__be32 sender_qpn;
	__be64 credit;
	__be64 rate;
	__be64 tick_ns; /* how often it would like to hear of posts */
	__be32 flags;
} RSCOPE_PACKED;

/* From a sender's agent, which thereby says that it is there. */
struct rscope_peer_receipt {
	__be32 qpn; /* the receiver's */
	__be32 actuator;
	__be64 posted; /* of what the grant covers, if the sender holds its posts */
} RSCOPE_PACKED;

struct rscope_peer_message {
	__be32 kind;
	struct rscope_addr from;
	struct rscope_addr to;
	__be32 unused;
	union {
		struct rscope_peer_grant grant;
		struct rscope_peer_receipt receipt;
		struct rscope_peer_order order;
		struct rscope_peer_status status;
		struct rscope_peer_consent consent;
		struct rscope_peer_readmission readmission;
		__u8 room[88]; /* what is sent of any but an order or a status */
	};
};

struct rscope_peer_datagram {
	__u8 mac[RSCOPE_PEER_MAC_BYTES]; /* HMAC-SHA-512-256 of all that follows */
	__u64 ticket;			 /* 0 until the sender has one */
	__u64 ask;			 /* which a challenge must repeat, to be believed */
	__be64 number;
	__be32 magic;
	__be32 unused;
	struct rscope_peer_message message;
};

_Static_assert(offsetof(struct rscope_peer_datagram, message.room) == 104, "it has no padding");

_Static_assert(sizeof(struct rscope_peer_readmission) <= 88, "it fits the room");

/* How much of it is sent, which leaves out unused branches. 0 if it claims too many. */
size_t rscope_peer_size(const struct rscope_peer_datagram *datagram);

/* What one address knows of another. Start it as zeroes; forgetting it is always safe. */
struct rscope_peer_session {
	uint64_t ticket; /* for what we send */
	uint64_t ask;
	uint64_t sent;
	uint64_t their_ticket; /* for what we take */
	uint64_t offered_ticket;
	uint64_t taken;
};

struct rscope_peer_key {
	uint8_t bytes[RSCOPE_PEER_KEY_BYTES];
};

void rscope_peer_seal(const struct rscope_peer_key *key, struct rscope_peer_session *session,
		      const struct rscope_peer_message *message,
		      struct rscope_peer_datagram *datagram);

/* Whether a holder of the key made these @size bytes, to go between these two addresses. */
bool rscope_peer_is_genuine(const struct rscope_peer_key *key,
			    const struct rscope_peer_datagram *datagram, size_t size,
			    const struct rscope_addr *from, const struct rscope_addr *to);

enum {
	RSCOPE_PEER_TAKE = 1 << 0,	  /* the message is new */
	RSCOPE_PEER_REPLAYED = 1 << 1,	  /* or it may be old, and is refused */
	RSCOPE_PEER_SEND_ANSWER = 1 << 2, /* the answer is a challenge, to send back */
	RSCOPE_PEER_SEND_AGAIN = 1 << 3, /* we have a ticket now; what we sent before was refused */
};

/* For a genuine datagram. Returns what to do, as those flags. */
unsigned int rscope_peer_admit(const struct rscope_peer_key *key,
			       struct rscope_peer_session *session,
			       const struct rscope_peer_datagram *datagram,
			       struct rscope_peer_datagram *answer);

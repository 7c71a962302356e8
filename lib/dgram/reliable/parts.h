/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint's state, and what its parts ask of each other. A DSN numbers a datagram. */
#pragma once

#include "dgram/batch.h"
#include "dgram/reliable/rdm.h"
#include "util/hash.h"

/* An ACK that nobody is waiting for may ride on a message that is sent within this. */
#define RDM_ACK_DELAY_NS RSCOPE_MS

enum rdm_send_stage {
	RDM_QUEUED,  /* in one of its peer's queues, being cut into datagrams */
	RDM_WAITING, /* it has been announced */
	RDM_CUT,
};

/* A message, or a READY or a GOODBYE. */
struct rdm_send {
	TAILQ_ENTRY(rdm_send) link;
	struct rdm_envelope envelope;
	const uint8_t *bytes;
	uint64_t cut_bytes;
	uint64_t end; /* less than the message's length if its receive is shorter */
	void *cookie;
	uint32_t stag; /* the DSN of the message's ANNOUNCE */
	uint32_t unacknowledged;
	uint8_t kind; /* of its next datagram */
	uint8_t stage;
	bool is_copy;
	bool was_completed;
	uint8_t copy[];
};

TAILQ_HEAD(rdm_sends, rdm_send);

enum rdm_flight_state {
	RDM_DUE, /* to be sent, or sent again */
	RDM_FLYING,
	RDM_LANDED,
};

/* A datagram that has its DSN. */
struct rdm_flight {
	struct rdm_send *send;
	uint64_t offset;
	uint64_t sent_ns; /* its latest stamp */
	uint16_t payload_bytes;
	uint8_t kind;
	uint8_t state;
	uint8_t sendings; /* up to 2 */
};

struct rdm_outgoing {
	struct rdm_sends messages; /* in their order */
	struct rdm_sends writes;   /* which go only when no message is queued */
	struct rdm_sends waiting;
	struct rdm_flight *flights; /* a ring, from @oldest up to @next */
	uint32_t room;
	uint32_t oldest;
	uint32_t next;
	uint32_t due;
	uint32_t flying_bytes;
	uint32_t unasked_bytes; /* sent since an ACK was last asked for */
	size_t copied_bytes;
	uint64_t stamp_ns;
	bool is_crowded; /* the peer is */
};

/* What the sender has learnt of the path, and its timers. */
struct rdm_path {
	uint32_t window;
	uint32_t slow_start_end;
	uint32_t offered_window;
	uint32_t grown_bytes;
	uint64_t backed_off_ns; /* losses of what was sent before this have been answered */
	uint64_t latest_rtt_ns;
	uint64_t smoothed_rtt_ns;
	uint64_t rtt_spread_ns;
	uint64_t reordering_ns;
	uint64_t echoed_ns; /* the latest stamp that is known to have arrived */
	uint64_t look_ns;   /* when to look at the flights again, or 0 */
	uint64_t quiet_since_ns;
	uint64_t unanswered_ns; /* the waits before probes, summed, so that a pause here is none */
	uint32_t probes;
};

/* A message that has begun to arrive, or has been announced. */
struct rdm_inbound {
	TAILQ_ENTRY(rdm_inbound) link; /* among its peer's unexpected ones, or transfers */
	TAILQ_ENTRY(rdm_inbound) among_all;
	struct rdm_peer *peer;
	struct rdm_envelope envelope;
	struct rdm_receive *receive; /* NULL while it is unexpected */
	uint64_t placed_bytes;
	uint32_t stag;
	uint32_t kept_bytes; /* the size of @kept, where it goes if it was eager and unexpected */
	int error;
	bool is_announced;
	bool is_claimed;
	uint8_t kept[];
};

TAILQ_HEAD(rdm_inbounds, rdm_inbound);
TAILQ_HEAD(rdm_receives, rdm_receive);

/* A datagram that came before its turn. */
struct rdm_early {
	TAILQ_ENTRY(rdm_early) link;
	uint32_t dsn;
	uint8_t bytes[];
};

struct rdm_incoming {
	uint32_t expected;
	uint32_t end; /* past the highest that has come */
	uint64_t arrived[RSCOPE_DSN_WINDOW / 64];
	TAILQ_HEAD(rdm_earlies, rdm_early) early;
	struct rdm_inbound *assembling;
	struct rdm_inbounds transfers;
	uint32_t echo;
	uint32_t busy_epoch;
	uint64_t echo_came_ns;
	uint64_t ack_ns; /* when an ACK is due, or 0 */
	bool saw_duplicate;
};

struct rdm_peer {
	struct dgram_route route;
	struct rdm_endpoint *endpoint;
	uint32_t own_stream;
	uint32_t stream; /* 0 until it is heard */
	uint32_t former_stream;
	bool is_unreachable;
	bool had_goodbye;
	bool has_timer;
	LIST_ENTRY(rdm_peer) among_timed;
	struct rdm_outgoing out;
	struct rdm_path path;
	struct rdm_incoming in;
	/* These outlast a stream. */
	struct rdm_receives posted;
	struct rdm_inbounds unexpected;
};

struct rdm_endpoint {
	struct rdm_attr attr;
	struct rdm_owner *owner;
	int socket;
	uint32_t socket_bytes;
	uint64_t now_ns;
	uint64_t due_ns; /* no later than any peer's */
	uint64_t completions;
	uint64_t serials;
	bool has_errors; /* in the socket's error queue */
	struct rscope_hash peers;
	LIST_HEAD(, rdm_peer) timed;
	struct rdm_receives posted; /* for any peer */
	struct rdm_inbounds unexpected;
	size_t unexpected_bytes;
	size_t copied_bytes;
	/* The peers that share the socket's buffer, in this span of time and in the one before. */
	uint32_t epoch;
	uint32_t busy_peers[2];
	struct rdm_counts counts;
	struct dgram_batch batch;
	uint8_t packet[UINT16_MAX + 1];
};

static inline struct rdm_flight *rdm_flight_at(const struct rdm_outgoing *out, uint32_t dsn)
{
	return &out->flights[dsn & (out->room - 1)];
}

/* What it takes of a window. A small datagram still takes much of the receiver's buffer. */
static inline uint32_t rdm_cost(const struct rdm_flight *flight)
{
	return rscope_max(flight->payload_bytes, 512);
}

static inline bool rdm_has_arrived(const struct rdm_incoming *in, uint32_t dsn)
{
	return in->arrived[dsn % RSCOPE_DSN_WINDOW / 64] >> dsn % 64 & 1;
}

/* peers.c */

/* Fails all that is under way, and starts a new stream. 0 is for a peer that said goodbye. */
void rdm_forget(struct rdm_peer *peer, int error);
void rdm_free_peers(struct rdm_endpoint *endpoint);

/* sends.c */

/* For a READY or a GOODBYE. */
int rdm_queue_notice(struct rdm_peer *peer, uint8_t kind, uint32_t stag, uint64_t length);
int rdm_start_write(struct rdm_peer *peer, uint32_t stag, uint64_t length);

/* Gives the next datagram its DSN, if there is one and it can be kept. */
bool rdm_cut(struct rdm_peer *peer, uint32_t window);

/* One of the send's datagrams has been acknowledged. */
void rdm_release(struct rdm_peer *peer, struct rdm_send *send);

/* Returns whether any had completed already. */
bool rdm_fail_sends(struct rdm_peer *peer, int error);

/* transmit.c */

/* Sends what the window allows and any ACK that is due, and sets the peer's timer. */
void rdm_transmit(struct rdm_peer *peer);
void rdm_probe(struct rdm_peer *peer);
void rdm_refuse_stream(struct rdm_peer *peer, uint32_t stream);

/* recovery.c */

void rdm_path_init(struct rdm_path *path);
uint32_t rdm_window(const struct rdm_peer *peer);

/* @selective is an ACK's payload. */
int rdm_take_ack(struct rdm_peer *peer, const struct rscope_reliable_preamble *preamble,
		 const uint8_t *selective, size_t selective_bytes);
void rdm_set_timer(struct rdm_peer *peer);
void rdm_run_timers(struct rdm_endpoint *endpoint);

/* sequence.c */

/* One read of the socket, which offload may have made of many datagrams. */
void rdm_take_packet(struct rdm_endpoint *endpoint, const union rscope_dgram_address *source,
		     const uint8_t *bytes, size_t length);
uint32_t rdm_offered_window(const struct rdm_endpoint *endpoint);

/* matching.c. An error ends the stream. */

int rdm_begin_message(struct rdm_peer *peer, const struct rscope_reliable_header *header,
		      const uint8_t *payload, size_t bytes);
int rdm_continue_message(struct rdm_peer *peer, const uint8_t *payload, size_t bytes);
int rdm_place(struct rdm_peer *peer, const struct rscope_reliable_header *header,
	      const uint8_t *payload, size_t bytes);
void rdm_fail_inbound(struct rdm_peer *peer, int error);
void rdm_free_unexpected(struct rdm_endpoint *endpoint);

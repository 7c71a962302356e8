/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reliable datagram messaging: tagged messages of any size to any number of peers, on one socket.
 * Each peer's messages are matched in the order in which it sent them. One thread at a time may use
 * an endpoint, and it works only in calls. Those that can fail return 0 or an errno.
 */
#pragma once

#include <sys/queue.h>

#include "datapath/wire/reliable.h"
#include "dgram/socket.h"

/* A longer message is announced, and written into its receive once there is one. */
#define RDM_EAGER_BYTES (64 << 10)

/* A message up to this is copied, so that its sender need not wait. */
#define RDM_COPIED_BYTES (16 << 10)

struct rdm_endpoint;
struct rdm_peer;
struct rdm_inbound;

struct rdm_envelope {
	uint64_t tag;
	uint64_t data;
	uint64_t length;
	uint8_t flags; /* RSCOPE_RELIABLE_HAS_TAG and _HAS_DATA */
};

/* The caller keeps it in place until it has completed. */
struct rdm_receive {
	struct rdm_peer *from; /* NULL for any */
	uint64_t tag;
	uint64_t ignored_bits;
	bool has_tag;
	void *buffer;
	size_t room;
	/* The endpoint's own: */
	TAILQ_ENTRY(rdm_receive) link;
	uint64_t serial; /* 0 unless it is waiting for a message */
};

/* These are called from within the calls below, and must not make any of those. */
struct rdm_owner {
	void (*sent)(struct rdm_owner *owner, void *cookie, int error);
	/* The buffer has as much of the message as it has room for. */
	void (*received)(struct rdm_owner *owner, struct rdm_receive *receive,
			 const struct rdm_envelope *envelope,
			 const union rscope_dgram_address *source, int error);
	/* With @stranded, sends that had completed as copies may never have arrived. */
	void (*lost_peer)(struct rdm_owner *owner, const union rscope_dgram_address *peer,
			  int error, bool stranded);
};

struct rdm_attr {
	union rscope_dgram_address address; /* to bind to; it gets the port */
	uint64_t patience_ns;		    /* with a peer that does not answer */
	size_t unexpected_bytes; /* past this, senders are asked to announce every message */
};

int rdm_open(struct rdm_attr *attr, struct rdm_owner *owner, struct rdm_endpoint **opened);

/* Waits until its peers have all that was sent, or seem not to want it. Nothing more completes. */
void rdm_close(struct rdm_endpoint *endpoint);

/* A peer lasts as long as its endpoint. */
int rdm_find_peer(struct rdm_endpoint *endpoint, const union rscope_dgram_address *address,
		  struct rdm_peer **peer);

/* The least that a send's completion must mean. */
enum rdm_promise {
	RDM_BUFFER_FREE,
	RDM_ACKNOWLEDGED,
	RDM_MATCHED, /* and placed */
};

struct rdm_send_request {
	struct rdm_envelope envelope;
	const void *bytes;
	enum rdm_promise promise;
	bool must_copy; /* for RDM_COPIED_BYTES at most. It can bring EAGAIN */
	void *cookie;	/* NULL for no completion */
};

int rdm_send(struct rdm_peer *peer, const struct rdm_send_request *request);

void rdm_post(struct rdm_endpoint *endpoint, struct rdm_receive *receive);

/* Returns false if a message has matched it already. Otherwise it will not complete. */
bool rdm_cancel(struct rdm_endpoint *endpoint, struct rdm_receive *receive);

/* The oldest unexpected message that @receive would match, or NULL. */
struct rdm_inbound *rdm_peek(struct rdm_endpoint *endpoint, const struct rdm_receive *receive);
const struct rdm_envelope *rdm_envelope_of(const struct rdm_inbound *inbound);
const union rscope_dgram_address *rdm_source_of(const struct rdm_inbound *inbound);

/* Nothing matches a claimed message. It waits for rdm_take(). */
void rdm_claim(struct rdm_inbound *inbound);
void rdm_take(struct rdm_inbound *inbound, struct rdm_receive *receive);

/* Reads the socket until something completes, and does whatever has come due. */
void rdm_progress(struct rdm_endpoint *endpoint);

/* There is more to do when the socket is readable, or at that time, if it is not 0. */
int rdm_socket(const struct rdm_endpoint *endpoint);
uint64_t rdm_due_ns(const struct rdm_endpoint *endpoint);

struct rdm_counts {
	uint64_t sent;
	uint64_t resent;
	uint64_t probes;
	uint64_t received;
	uint64_t duplicates;
	uint64_t refused; /* as damaged, or not ours */
};

const struct rdm_counts *rdm_counts(const struct rdm_endpoint *endpoint);

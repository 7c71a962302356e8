/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The send queue: requests are cut into segments, sent in order, and completed in order. */
#pragma once

#include "dgram/batch.h"
#include "dgram/peers.h"

struct dgram_send;

/* Indexes only grow: oldest <= unsent <= end. */
struct dgram_sender {
	struct dgram_peers *peers;
	uint64_t *counts;
	struct dgram_send *sends;
	uint32_t room;
	uint32_t mtu;
	uint64_t oldest;
	uint64_t unsent;
	uint64_t end;
	uint32_t unsent_offset;
	uint64_t waiting_bytes;
	bool blocked; /* the socket's buffer is full */
	int fd;
	struct dgram_batch batch;
};

/* Returns 0 or an errno. A sender that failed to start must still be freed. */
int dgram_sender_init(struct dgram_sender *sender, const struct rscope_dgram_qp_attr *attr,
		      struct dgram_peers *peers, uint64_t *counts, int fd);
void dgram_sender_free(struct dgram_sender *sender);

/* As rscope_dgram_post_send(). */
int dgram_sender_post(struct dgram_sender *sender, struct rscope_dgram_send_wr *wr,
		      struct rscope_dgram_send_wr **bad_wr);

/* Sends all that the socket will take. */
void dgram_sender_flush(struct dgram_sender *sender);

/* Returns how many completions it gave. */
int dgram_sender_poll(struct dgram_sender *sender, int count, struct rscope_dgram_wc *wc);

static inline bool dgram_sender_has_completions(const struct dgram_sender *sender)
{
	return sender->oldest < sender->unsent;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An RDMA device, and RC QPs on it that are connected by way of a channel. */
#pragma once

#include <infiniband/verbs.h>

#include "channel.h"

/* All of its QPs complete on the one CQ. */
struct rc_device {
	struct ibv_context *context;
	struct ibv_device_attr limits;
	struct ibv_pd *pd;
	struct ibv_comp_channel *events;
	struct ibv_cq *cq;
	bool armed;
};

/* What one end needs to know of the other. It is a channel's message. */
struct rc_address {
	uint64_t gid[2];
	uint64_t lid;
	uint64_t qpn;
	uint64_t psn;
	uint64_t mtu;
	uint64_t buffer; /* these two are the caller's to fill in */
	uint64_t rkey;
};

struct rc_qp {
	struct ibv_qp *qp;
	struct ibv_gid_entry gid;
	struct rc_address local;
	struct rc_address remote;
};

/* So that nobody waits for a peer, only to learn then that there is none. */
void rc_require_device(void);

/* The one that the options name, or else the one that has the channel's address. */
void rc_open(struct rc_device *device, const struct channel *channel);
void rc_create_cq(struct rc_device *device, uint64_t entries);
void rc_close(struct rc_device *device);

/* Zeroes, which the peer may read and write. */
struct ibv_mr *rc_allocate(const struct rc_device *device, size_t bytes);
void rc_free(struct ibv_mr *mr);

/* Fills in the GID and the local address, for a QP that something else makes or connects. */
void rc_choose_path(struct rc_qp *rc, struct ibv_context *context, const struct channel *channel);

/* Leaves it in INIT, where receives can be posted. */
void rc_create(struct rc_qp *rc, const struct rc_device *device, const struct channel *channel,
	       uint32_t sends, uint32_t receives);

/* Takes it to RTS, towards rc->remote. It retries RNR NAKs for ever. */
void rc_start(struct rc_qp *rc);

/* Swaps addresses with a peer that does the same, and starts. */
void rc_connect(struct rc_qp *rc, const struct channel *channel);

int rc_poll(const struct rc_device *device, struct ibv_wc *completions, int room);

/*
 * One completion, for a caller that spins. With none it yields: Soft-RoCE does its work in kernel
 * threads on newer kernels, and one that shares the CPU would wait out the spinner's time slice.
 */
bool rc_spin(const struct rc_device *device, struct ibv_wc *completion);

/*
 * Sleeps until the deadline, or until the CQ or @channel, if given, may have something. It can
 * return early, so poll the CQ after it.
 */
void rc_wait(struct rc_device *device, const struct channel *channel, uint64_t deadline_ns);

/* For the verbs that return an errno. */
void rc_check(int err, const char *what);

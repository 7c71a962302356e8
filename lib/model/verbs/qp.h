/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP of this host's. RDMA netlink, the kernel's verbs layer and its program each fill in a part.
 */
#pragma once

#include "model/owner.h"
#include "model/verbs/work.h"
#include "util/text.h"

#define RSCOPE_DEVICE_NAME 64

/* How long a QP that has gone in good order is remembered, and how many such. */
#define RSCOPE_GONE_QP_NS (60 * RSCOPE_SECOND)
#define RSCOPE_MAX_GONE_QPS 4096

/* One that has gone in trouble is remembered until this many later ones have. */
#define RSCOPE_MAX_TROUBLED_QPS 1024

struct rscope_qp_peer {
	struct rscope_addr address; /* all zeroes if it is not known. On InfiniBand, a LID. */
	uint16_t service_port;	    /* that an RDMA CM connection was made to, at whichever end */
};

static inline bool rscope_peer_is_known(const struct rscope_qp_peer *peer)
{
	return !rscope_addr_is_unspecified(&peer->address);
}

/* "192.0.2.7:4420", "192.0.2.7", or empty. */
struct rscope_text rscope_qp_peer_text(const struct rscope_qp_peer *peer);

/* What the move to RTR sets. */
struct rscope_qp_path {
	bool known;
	bool has_grh; /* without one, the next four say nothing */
	uint16_t gid_index;
	uint8_t traffic_class;
	uint32_t flow_label;
	struct rscope_addr source; /* all zeroes if it is not known */
	uint16_t source_port;	   /* RoCEv2's, as Linux derives it; else 0 */
	uint16_t mtu;		   /* in bytes; 0 if it is not known */
	uint8_t service_level;
};

/* What the move to RTS sets, coded as in ibv_modify_qp(3). */
struct rscope_qp_retries {
	bool known;
	uint8_t timeout;
	uint8_t retry_count;
	uint8_t rnr_retry;
};

/* When it last entered each state. A time is 0 if that was not seen. */
struct rscope_qp_times {
	uint64_t created_ns;
	uint64_t init_ns;
	uint64_t rtr_ns;
	uint64_t rts_ns;
	uint64_t err_ns; /* by its owner's or the CM's call, which a failure in the NIC is not */
};

/* An asynchronous event that ends a QP. */
enum rscope_fatal_event {
	RSCOPE_NO_FATAL_EVENT,
	RSCOPE_EVENT_QP_FATAL,
	RSCOPE_EVENT_QP_REQ_ERR,
	RSCOPE_EVENT_QP_ACCESS_ERR,
	RSCOPE_EVENT_CQ_ERR,   /* one of its CQs overran */
	RSCOPE_EVENT_RECOVERY, /* none of the NIC's: its kernel module gave the connection up */
	RSCOPE_FATAL_EVENTS,
};

/* "IBV_EVENT_QP_FATAL" ...; NULL for none. */
const char *rscope_fatal_event_name(unsigned int event);

struct rscope_local_qp {
	char device[RSCOPE_DEVICE_NAME];
	uint32_t port; /* 0 if it is on none yet */
	uint32_t qpn;
	uint32_t remote_qpn; /* 0 if it has none */
	char type[8];	     /* "RC", "UD" ... */
	char state[8];	     /* "RTS", "ERR" ... */
	struct rscope_qp_peer peer;
	uint64_t well_ns;     /* the latest listing that lacked it or had it in no error, or 0 */
	uint64_t failed_ns;   /* when it was first seen in error, or 0 */
	uint64_t unclosed_ns; /* the latest time that it was, with no sign of being closed */
	uint64_t gone_ns;     /* when it was first missed, or 0. It is remembered for a while. */
	struct rscope_owner owner;

	bool listed;	    /* by RDMA netlink */
	bool kernel_traced; /* the kernel's verbs layer told of it; work.known says the same of its
			       program */
	struct rscope_qp_path path;
	struct rscope_qp_retries retries;
	struct rscope_qp_times times;
	uint8_t fatal_event; /* the first */
	uint64_t fatal_event_ns;
	struct rscope_work work;
	struct rscope_ends ends;
};

/* "QP 17 of train[77] with 192.0.2.7:4420", with as much as is known. */
struct rscope_qp_text {
	char s[224];
};

struct rscope_qp_text rscope_qp_text(const struct rscope_local_qp *qp);

/* The one that vendors' guides use for RoCE, and where a DSCP is in a traffic class. */
#define RSCOPE_USUAL_DSCP 26
#define RSCOPE_DSCP_SHIFT 2

static inline unsigned int rscope_qp_dscp(const struct rscope_local_qp *qp)
{
	return qp->path.traffic_class >> RSCOPE_DSCP_SHIFT;
}

/* Whether it is known to be connected by RoCEv2, to an address other than its own. */
static inline bool rscope_qp_crosses_ip(const struct rscope_local_qp *qp)
{
	return qp->path.source_port && rscope_peer_is_known(&qp->peer) &&
	       !rscope_addr_equal(&qp->peer.address, &qp->path.source);
}

/* When a completion or an event showed that it had failed, or 0. */
uint64_t rscope_qp_proven_failure(const struct rscope_local_qp *qp);

/* Whether it has failed or stalled. Such a QP is the last to be forgotten, or left out of a list.
 */
bool rscope_qp_is_troubled(const struct rscope_local_qp *qp);

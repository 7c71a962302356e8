/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every output makes of a local QP: its condition, its totals, and which QPs come first. */
#pragma once

#include "model/host.h"

/* The worst is the last. */
enum rscope_qp_condition {
	RSCOPE_QP_GONE,
	RSCOPE_QP_WELL,
	RSCOPE_QP_IN_ERROR, /* which is also how a connection closes */
	RSCOPE_QP_RESUMED,  /* after a stall */
	RSCOPE_QP_STALLED,
	RSCOPE_QP_FAILED,
};

enum rscope_qp_condition rscope_qp_condition(const struct rscope_local_qp *qp);

/* Empty if it is not known. */
const char *rscope_qp_state(const struct rscope_local_qp *qp);

/* "failed", "stalled", "resumed", "gone", or else its state. */
const char *rscope_qp_condition_text(const struct rscope_local_qp *qp);

/* Every port has these, whatever runs on it. */
bool rscope_qp_is_management(const struct rscope_local_qp *qp);

/* NULL if the host lists no such port. */
static inline const struct rscope_port *rscope_port_of_qp(const struct rscope_host *host,
							  const struct rscope_local_qp *qp)
{
	rscope_list_for_each(port, &host->ports)
		if (port->host == qp->ends.host && !strcmp(port->device, qp->device) &&
		    (!qp->port || port->number == qp->port))
			return port;
	return NULL;
}

static inline uint64_t rscope_work_operations(const struct rscope_work_counts *counts)
{
	return counts->sends + counts->writes + counts->reads + counts->atomics + counts->receives;
}

static inline uint64_t rscope_work_bytes(const struct rscope_work_counts *counts)
{
	return counts->sent_bytes + counts->read_bytes + counts->received_bytes;
}

/* How long its oldest request had waited by @now_ns, or by the QP's end. 0 if there is none. */
uint64_t rscope_qp_wait(const struct rscope_local_qp *qp, uint64_t now_ns);

/* Of those that are listed, but for management QPs. */
struct rscope_qp_counts {
	size_t all;
	size_t traced;
	size_t peerless; /* connected, to a host that is not known */
	size_t kernel_traced;
	size_t in[RSCOPE_QP_FAILED + 1];
};

struct rscope_qp_counts rscope_count_qps(const struct rscope_host *host);

enum rscope_qp_rank {
	RSCOPE_RANK_TROUBLED,
	RSCOPE_RANK_CHANGED, /* it came, went or changed its state lately */
	RSCOPE_RANK_BUSY,
	RSCOPE_RANK_QUIET,
	RSCOPE_RANK_PAST, /* it went earlier, or is for management */
	RSCOPE_QP_RANKS,
};

struct rscope_qp_bounds {
	size_t of_rank[RSCOPE_QP_RANKS];
	size_t in_all;
	uint64_t lately_ns; /* what happened after this is news */
};

/*
 * Gives @host, which is a shallow copy, a list of its own with the QPs that matter most first, and
 * adds the rest to its omitted_qps. Within a rank, owners take turns. Returns 0 or -ENOMEM; free
 * host->qps.items either way.
 */
int rscope_choose_qps(struct rscope_host *host, const struct rscope_qp_bounds *bounds);

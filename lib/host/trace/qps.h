/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The QPs that the hooks have told of, from their creation until a while after they have gone. */
#pragma once

#include "datapath/verbs/record.h"
#include "host/owners/join.h"
#include "util/hash.h"

struct rscope_traced_qp {
	struct rscope_local_qp row;
	uint64_t send_cq;
	uint64_t recv_cq;
	uint64_t doubted_ns; /* when records were lost, if none has told of it since */
	bool has_cm_peer;    /* which says more than a path's */
	bool is_roce_v2;
};

struct rscope_traced_qps {
	struct rscope_hash live;     /* by kernel address */
	struct rscope_hash numbers;  /* pointers to those, by device and number */
	struct rscope_hash gone;     /* rows, oldest first */
	struct rscope_hash troubled; /* likewise, and kept for as long as there is room */
	uint64_t left_out;	     /* records of QPs that there was no room for */
	uint64_t forgotten;	     /* gone QPs that made room early */
};

void rscope_traced_qps_init(struct rscope_traced_qps *qps);
void rscope_traced_qps_clear(struct rscope_traced_qps *qps);

/* Applies a record about one QP, and returns that QP; NULL if it has gone or finds no room. */
struct rscope_traced_qp *rscope_trace_qp(struct rscope_traced_qps *qps,
					 const struct rscope_record *record,
					 const struct rscope_owner *owner);

/* The live QP of that number, or NULL. */
struct rscope_traced_qp *rscope_find_traced_qp(const struct rscope_traced_qps *qps,
					       const char *device, uint32_t qpn);

/* Notes the event, unless an earlier one has ended the QP. */
void rscope_end_traced_qp(struct rscope_traced_qp *qp, enum rscope_fatal_event event, uint64_t ns);

/* After lost records: a QP that is not told of again may have gone unseen, and is dropped. */
void rscope_doubt_traced_qps(struct rscope_traced_qps *qps, uint64_t now_ns);

/* Forgets what is old, and lays the rest over host->qps. Returns 0 or -ENOMEM. */
int rscope_show_traced_qps(struct rscope_traced_qps *qps, uint64_t now_ns,
			   struct rscope_host *host);

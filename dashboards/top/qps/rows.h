/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What local QPs add to the rows of Flows and Peers, with their columns and their detail. */
#pragma once

#include "model/verbs/shown.h"
#include "top/cells.h"

/* The kinds of rows in both views. One of QPs has no tally, and its item is its first QP. */
enum top_traffic_kind {
	TOP_OF_PACKETS,
	TOP_OF_QPS,
};

#define TOP_PACKETS_ONLY .only = top_row_has_packets

enum top_work_figure {
	TOP_WORK_RATE,
	TOP_WORK_OUTSTANDING,
	TOP_WORK_WAIT,
	TOP_WORK_P50,
	TOP_WORK_P99,
};

/* A row of QPs, to which top_add_qp() adds. Returns NULL if there is no memory for it. */
struct top_row *top_add_qp_row(struct top_rows *rows, const struct rscope_local_qp *qp,
			       uint64_t identity);

/* Adds to a row's figures and to its mark. A row of packets keeps its own rates. */
void top_add_qp(struct top_row *row, const struct rscope_snapshot *snapshot,
		const struct rscope_local_qp *qp);

enum top_style top_qp_style(const struct rscope_local_qp *qp);

bool top_row_has_packets(const struct top_row *row);
bool top_row_has_work(const struct top_row *row);
bool top_row_has_state(const struct top_row *row);

/* Of a row of QPs. Its own end is named by its port if its address is not known. */
const struct rscope_addr *top_qp_host(const struct rscope_local_qp *qp, int end);
struct top_cell top_qp_host_words(const struct rscope_local_qp *qp, int end);

/* For a row of either kind, that has @host at that end. */
struct top_cell top_host_words(const struct top_row *row, const struct rscope_addr *host, int end);

struct top_cell top_state_words(const struct top_row *row, int unused);
double top_state_number(const struct top_row *row, int unused);
double top_work_number(const struct top_row *row, int figure);

/* Whether more is known of some QP than RDMA netlink tells anybody. */
bool top_follows_qps(const struct rscope_snapshot *snapshot);

/* A view's urgency(). */
enum top_style top_qps_urgency(const struct rscope_snapshot *snapshot);

/* What is not known of the QPs, and what would tell it. */
void top_write_qp_notes(struct top_pen *pen, const struct rscope_snapshot *snapshot);

/* The detail pane's sections for all that is known of one. */
void top_write_qp_detail(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			 const struct rscope_local_qp *qp);

#define TOP_STATE_COLUMN(help)                                             \
	{                                                                  \
		"STATE", help, TOP_ESSENTIAL, .words = top_state_words,    \
					      .number = top_state_number,  \
					      .applies = top_row_has_state \
	}

#define TOP_WORK_COLUMN(title, help, need, kind, figure)                                      \
	{                                                                                     \
		title, help, need, kind(top_work_number, figure), .applies = top_row_has_work \
	}

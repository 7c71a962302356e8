/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the page are written with. */
#pragma once

#include <inttypes.h>

#include "format/page/page.h"

#define PAGE_FINDINGS 40
#define PAGE_ROWS 100

struct page {
	FILE *out;
	const struct rscope_snapshot *snapshot;
	const struct rscope_history *history;
	/* The findings that have a number, from 1, and a mark on the plots. */
	const struct rscope_finding *leading[PAGE_FINDINGS];
	size_t leading_count;
};

static inline bool rscope_page_has_hosts(const struct page *page)
{
	return page->snapshot->chronicle.hosts.count > 1;
}

/* As fprintf(), but whatever a %s gives is escaped, so no argument can become markup. */
void rscope_html(const struct page *page, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* "14:05:00.123" in UTC, with the date if that is not the day on which the page starts. */
struct rscope_text rscope_page_time(const struct page *page, uint64_t ns);

/* @columns are separated by '|'. One that starts with '>' holds numbers. */
void rscope_page_begin_table(const struct page *page, const char *id, const char *columns);

/* Says how many of @count were left out, if any were. */
void rscope_page_end_table(const struct page *page, size_t count, size_t shown);

/* A number's cell. It stands out if it is @bad and not 0. */
void rscope_page_count(const struct page *page, uint64_t count, bool bad);
void rscope_page_duration(const struct page *page, uint64_t ns);

extern const char rscope_page_style[];

/* The first few of each kind, so that a hundred of one do not bury another. */
void rscope_page_choose_findings(struct page *page);

/* The parts. Those with a result give 0 or -ENOMEM. */
void rscope_page_findings(const struct page *page);
void rscope_page_sequence(const struct page *page, const struct rscope_excerpt *excerpt,
			  const struct rscope_finding *finding);
void rscope_page_segments(const struct page *page);
void rscope_page_timeline(const struct page *page);
int rscope_page_charts(const struct page *page);
int rscope_page_matrix(const struct page *page);
int rscope_page_flows(const struct page *page);
int rscope_page_qps(const struct page *page);
void rscope_page_ports(const struct page *page);

static inline uint64_t rscope_flow_naks(const struct rscope_flow *flow)
{
	return rscope_flow_count(flow, RSCOPE_NAKS_SEQUENCE) +
	       rscope_flow_count(flow, RSCOPE_NAKS_RNR) +
	       rscope_flow_count(flow, RSCOPE_NAKS_FATAL);
}

static inline uint64_t rscope_flow_mishaps(const struct rscope_flow *flow)
{
	return rscope_flow_naks(flow) + rscope_flow_count(flow, RSCOPE_RETRANSMITTED);
}

/* One or two resends in a row happen on any lossy path. */
static inline bool rscope_flow_failed(const struct rscope_flow *flow)
{
	return rscope_flow_count(flow, RSCOPE_NAKS_FATAL) || flow->stuck.silent_rounds > 2 ||
	       flow->tally.operations[RSCOPE_OP_TERMINATE].packets;
}

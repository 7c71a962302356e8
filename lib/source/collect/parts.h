/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of rscope_collect(), and what they share. Each returns 0 or a negative errno. */
#pragma once

#include "source/collect/collector.h"

/* Some state is worth keeping through long silences: it could not be learnt again. */
#define RSCOPE_LONG_IDLE_FACTOR 60

/* A value of collector->flows. */
struct rscope_tracked {
	struct rscope_flow *flow;
	uint64_t previous_packets;
	uint64_t previous_bytes;
	uint64_t previous_signs;
	struct rscope_traffic traffic;
	uint64_t restarts;
	uint64_t qp_last_ns; /* 0 unless the flow is a QP's */
	bool has_unmatched;  /* their counts have been added to the QP's own */
};

void rscope_flows_init(struct rscope_collector *collector);
int rscope_collect_flows(struct rscope_collector *collector);
int rscope_show_flows(struct rscope_collector *collector);
void rscope_flows_free(struct rscope_collector *collector);

/* For a pass over all flows, which are more than the cache holds: starts to fetch the next. */
void rscope_prefetch_after(const struct rscope_collector *collector,
			   const struct rscope_tracked *tracked);

/* The flow that the engine has under @key, or NULL. */
const struct rscope_flow *rscope_live_flow(const struct rscope_collector *collector,
					   const struct rscope_key *key);

void rscope_peers_init(struct rscope_collector *collector);
void rscope_peers_free(struct rscope_collector *collector);
int rscope_peers_retire(struct rscope_collector *collector, const struct rscope_flow *flow);
int rscope_collect_peers(struct rscope_collector *collector);

int rscope_collect_groups(struct rscope_collector *collector);
int rscope_collect_setups(struct rscope_collector *collector);
int rscope_collect_dead_ends(struct rscope_collector *collector);

bool rscope_is_idle(const struct rscope_collector *collector, uint64_t last_ns, uint64_t factor);
int rscope_mark_idle(struct rscope_collector *collector, const struct rscope_key *key);

/* Takes the entries marked idle, and shows each to @last_look if given. */
int rscope_take_idle(struct rscope_collector *collector, enum rscope_table table,
		     rscope_visitor *last_look, void *context);

/* Visits the table first. */
int rscope_sweep(struct rscope_collector *collector, enum rscope_table table,
		 rscope_visitor *visitor, rscope_visitor *last_look, void *context);

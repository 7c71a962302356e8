/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The engine's tables as user space sees them, whether they are BPF maps or native memory. */
#pragma once

#include "datapath/track/state.h"

struct rscope_tables;

/* Returns 0 to go on, or a negative errno. It must not remove entries. */
typedef int rscope_visitor(const struct rscope_key *key, const void *value, void *context);

/* Each returns 0 or a negative errno. */
struct rscope_tables_ops {
	int (*visit)(struct rscope_tables *tables, enum rscope_table table, rscope_visitor *visitor,
		     void *context);
	/* For one reader, the collector. It may pass over the QPs that have not changed. */
	int (*visit_changed_qps)(struct rscope_tables *tables, rscope_visitor *visitor,
				 void *context);
	/* The collector's last visit, to all of them. Their memory may be freed on the way. */
	int (*drain_qps)(struct rscope_tables *tables, rscope_visitor *visitor, void *context);
	/* Removing an entry gives its last value, in the same step. */
	int (*fetch)(struct rscope_tables *tables, enum rscope_table table,
		     const struct rscope_key *key, union rscope_entry *value, bool removing);
	int (*read_loose)(struct rscope_tables *tables, struct rscope_tally *tally);
};

struct rscope_tables {
	const struct rscope_tables_ops *ops;
};

struct rscope_engine_options {
	__u32 max_flows;
	__u32 iwarp_port_count;
	__u16 iwarp_ports[RSCOPE_MAX_IWARP_PORTS];
	__u32 ring_bytes; /* for the latest headers; 0 keeps none */
	__u32 thorough;	  /* no frame takes a quicker way, so that tests can compare the two */
};

size_t rscope_table_value_size(enum rscope_table table);
__u32 rscope_table_capacity(enum rscope_table table, __u32 max_flows);
struct rscope_engine_config rscope_engine_config(const struct rscope_engine_options *options);

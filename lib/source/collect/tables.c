// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/collect/tables.h"

#include <string.h>

/* An unpaired QP takes up to four slots, and buckets fill unevenly. */
#define FLOWS_PER_PSN_BUCKET 4
#define MIN_PSN_BUCKETS 1024
#define SHORTCUTS_A_FLOW 8
#define SMALL_TABLE 4096

size_t rscope_table_value_size(enum rscope_table table)
{
	static const size_t sizes[RSCOPE_TABLES] = {
		[RSCOPE_TABLE_QPS] = sizeof(struct rscope_qp),
		[RSCOPE_TABLE_RETURN_PATHS] = sizeof(struct rscope_return_path),
		[RSCOPE_TABLE_OUTLIERS] = sizeof(struct rscope_outliers),
		[RSCOPE_TABLE_UNMATCHED] = sizeof(struct rscope_unmatched),
		[RSCOPE_TABLE_STREAMS] = sizeof(struct rscope_stream),
		[RSCOPE_TABLE_DATAGRAMS] = sizeof(struct rscope_datagrams),
		[RSCOPE_TABLE_HANDSHAKES] = sizeof(struct rscope_handshake),
		[RSCOPE_TABLE_GROUP_LINKS] = sizeof(struct rscope_group_link),
		[RSCOPE_TABLE_MEMBERSHIPS] = sizeof(struct rscope_membership_state),
		[RSCOPE_TABLE_PAUSES] = sizeof(struct rscope_pauses),
		[RSCOPE_TABLE_HOPS] = sizeof(struct rscope_next_hop),
	};

	return sizes[table];
}

__u32 rscope_table_capacity(enum rscope_table table, __u32 max_flows)
{
	switch (table) {
	case RSCOPE_TABLE_QPS:
	case RSCOPE_TABLE_OUTLIERS:
	case RSCOPE_TABLE_UNMATCHED:
		return max_flows;
	case RSCOPE_TABLE_RETURN_PATHS: /* CM fills in both directions, whether or not both send */
	case RSCOPE_TABLE_HANDSHAKES:	/* one to connect, and one to disconnect */
		return max_flows * 2;
	case RSCOPE_TABLE_STREAMS:
	case RSCOPE_TABLE_DATAGRAMS:
		return rscope_max(max_flows / 4, 2);
	case RSCOPE_TABLE_PAUSES:
		return SMALL_TABLE / 8;
	default:
		return SMALL_TABLE;
	}
}

struct rscope_engine_config rscope_engine_config(const struct rscope_engine_options *options)
{
	struct rscope_engine_config config = {
		.psn_buckets =
			rscope_max(options->max_flows / FLOWS_PER_PSN_BUCKET, MIN_PSN_BUCKETS),
		.shortcuts = 1U << rscope_highest_bit(rscope_max(options->max_flows, SMALL_TABLE) *
						      SHORTCUTS_A_FLOW / RSCOPE_SHORTCUT_WAYS),
		.thorough = options->thorough,
		.iwarp_port_count = options->iwarp_port_count,
	};

	memcpy(config.iwarp_ports, options->iwarp_ports, sizeof(config.iwarp_ports));
	return config;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <err.h>
#include <net/if.h>
#include <stdio.h>
#include <unistd.h>

#include "control/parts.h"
#include "fuzz.h"

static struct rscope_control_parts parts;
static struct rscope_snapshot snapshot;

/* Loading the programs is slow, so one controller serves all inputs. */
struct rscope_control_parts *control_start(void)
{
	static char socket_path[64];
	struct rscope_control_options options = { .socket_path = socket_path,
						  .ack_timeout_ns = RSCOPE_SECOND,
						  .budget = 1 << 20 };
	struct rscope_error error;

	if (*socket_path)
		return &parts;
	snprintf(socket_path, sizeof(socket_path), "control-%d.sock", getpid());
	rscope_prefix_parse("192.0.2.128/25", &options.group_range);
	rscope_snapshot_name_interface(&snapshot, if_nametoindex("near"), "near", "tc");
	if (rscope_parts_open(&parts, &options, &error) ||
	    rscope_links_follow(&parts.links, &snapshot, -1, &error))
		errx(1, "%s", error.text);
	require(parts.links.programs);
	return &parts;
}

void control_end(void)
{
	struct rscope_enrolled *group;

	snapshot.counters_only = true;
	require(!rscope_parts_report(&parts, &snapshot.control));
	export_all(&snapshot);
	rscope_limits_clear(&parts.limits, &(struct rscope_limit_request){ 0 });
	rscope_hash_for_each(group, &parts.groups.all)
		rscope_groups_remove(&parts.groups, group);
	/* All that is not renewed lapses. */
	rscope_parts_housekeeping(&parts, UINT64_MAX / 2);
}

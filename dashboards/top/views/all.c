// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "top/view.h"

const struct top_view *const top_views[] = {
	&top_flows_view,  &top_peers_view,     &top_groups_view,
	&top_pauses_view, &top_findings_view,  &top_warnings_view,
	&top_ports_view,  &top_processes_view, &top_control_view,
};

const int top_view_count = RSCOPE_ARRAY_SIZE(top_views);

_Static_assert(RSCOPE_ARRAY_SIZE(top_views) <= TOP_MAX_VIEWS, "a view has no digit");

int top_view_index(const struct top_view *view)
{
	int index = 0;

	while (index < top_view_count - 1 && top_views[index] != view)
		index++;
	return index;
}

struct top_row *top_add_row(struct top_rows *rows, const void *item, uint64_t identity)
{
	struct top_row *row = rscope_list_add(&rows->list);

	if (row) {
		row->item = item;
		row->identity = identity;
	}
	return row;
}

uint64_t top_identify_port(const struct rscope_port *port)
{
	uint64_t device = rscope_digest(0, port->device, strlen(port->device));

	return rscope_digest(device, &port->number, sizeof(port->number));
}

struct rscope_key top_identity_key(uint64_t identity)
{
	struct rscope_key key = { 0 };

	memcpy(&key.src, &identity, sizeof(identity));
	return key;
}

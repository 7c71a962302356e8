// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "format/text/groups.h"

#include <inttypes.h>

#include "format/json/build.h"
#include "format/text/report.h"
#include "model/names.h"
#include "model/throttle.h"

#define ROW "  %-*s  %8s  %-9s  %7s  %10s  %7s  %8s%s\n"

static void write_heading(FILE *out, const struct rscope_replicated *group)
{
	struct paragraph list = { out, 2, 0 };

	if (group->id)
		fprintf(out, "Group %u", group->id);
	else
		fputs("Another host's group", out);
	fprintf(out, ": %s -> %s", rscope_addr_text(&group->src).s,
		rscope_addr_text(&group->dst).s);
	/* An agent's report has the group's id in that place. */
	if (group->qpn >= RSCOPE_VIRTUAL_QPNS)
		fprintf(out, " qp %u", group->qpn);
	fputc('\n', out);
	add_item(&list, "%s", rscope_stage_name(group->stage));
	add_item(&list, "%s", rscope_count_text(group->members, "member").s);
	if (group->evicts)
		add_item(&list, "evicts");
	add_item(&list, "packets %" PRIu64, (uint64_t)group->packets);
	add_item(&list, "copies %" PRIu64, (uint64_t)group->copies);
	if (group->packets)
		add_item(&list, "fan-out %.2f", rscope_copies_per_packet(group));
	fputc('\n', out);
	if (*group->cause)
		wrap(out, 2, "Cause: %s", group->cause);
}

static void write_members(FILE *out, const struct rscope_control *control,
			  const struct rscope_replicated *group)
{
	int width = sizeof("MEMBER") - 1;

	rscope_list_for_each(member, &control->members)
		if (rscope_is_member_of(member, group))
			width = rscope_max(width, strlen(rscope_addr_text(&member->dst).s));
	fprintf(out, ROW, width, "MEMBER", "QP", "STANDING", "LAG", "MESSAGES", "NAKS", "RNR NAKS",
		"");
	rscope_list_for_each(member, &control->members) {
		struct rscope_throttle row;

		if (!rscope_is_member_of(member, group))
			continue;
		row = rscope_throttle_of(RSCOPE_THROTTLE_MEMBER, member);
		fprintf(out, ROW, width, rscope_addr_text(row.dst).s,
			rscope_throttle_qp_text(&row).s, row.state,
			rscope_throttle_text(&row, RSCOPE_FIGURE_LAG).s,
			rscope_throttle_text(&row, RSCOPE_FIGURE_MESSAGES).s,
			rscope_throttle_text(&row, RSCOPE_FIGURE_NAKS).s,
			rscope_throttle_text(&row, RSCOPE_FIGURE_RNR_NAKS).s,
			row.holds_back ? "  holds the group back" : "");
	}
}

void rscope_write_group_tables(FILE *out, const struct rscope_control *control, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		write_heading(out, &control->groups.items[i]);
		write_members(out, control, &control->groups.items[i]);
	}
}

int rscope_write_groups(FILE *out, const struct rscope_control *control, bool json)
{
	if (json)
		return rscope_write_control_lists(out, control, "groups", 2);
	if (!control->groups.count)
		fputs("There are no groups.\n", out);
	rscope_write_group_tables(out, control, control->groups.count);
	return 0;
}

static json_t *new_group(const struct rscope_group_page *page)
{
	json_t *members = json_array();

	for (uint32_t i = 0; i < page->plan.member_count; i++)
		members = then(members, json_pack("{so so so}", "dst",
						  address(&page->plan.members[i].address), "qpn",
						  number(page->plan.members[i].qpn), "peer_qpn",
						  number(page->members[i].peer_qpn)));
	return json_pack("{so so so so so}", "id", number(page->id), "dst", address(&page->address),
			 "qpn", number(page->qpn), "rkey", number(page->rkey), "members", members);
}

int rscope_write_new_group(FILE *out, const struct rscope_group_page *page, bool json)
{
	if (json)
		return dump_json(out, new_group(page));
	fprintf(out, "Group %u is open.\nConnect the sender to %s qp %u.\n", page->id,
		rscope_addr_text(&page->address).s, page->qpn);
	for (uint32_t i = 0; i < page->plan.member_count; i++)
		fprintf(out, "Connect %s qp %u to the sender's address, qp %u.\n",
			rscope_addr_text(&page->plan.members[i].address).s,
			page->plan.members[i].qpn, page->members[i].peer_qpn);
	fprintf(out, "Give each WRITE the rkey %#x, which is not shown again.\n", page->rkey);
	return 0;
}

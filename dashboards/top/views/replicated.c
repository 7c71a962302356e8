// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/views/replicated.h"

#include "model/names.h"
#include "model/throttle.h"
#include "top/cells.h"

/* The group goes on without one that was evicted, but not past one that is silent or has failed. */
static enum top_style style_of(const struct rscope_replica *member)
{
	if (member->standing == RSCOPE_NOT_ANSWERING || member->standing == RSCOPE_IN_ERROR)
		return TOP_ERROR;
	return member->standing == RSCOPE_EVICTED || member->holds_back ? TOP_WARNING : TOP_PLAIN;
}

struct top_members top_review_members(const struct rscope_control *control,
				      const struct rscope_replicated *group)
{
	struct top_members all = { .style = group->stage == RSCOPE_GROUP_BROKEN ? TOP_ERROR
										: TOP_PLAIN };

	rscope_list_for_each(member, &control->members) {
		if (!rscope_is_member_of(member, group))
			continue;
		all.lost += member->standing != RSCOPE_ANSWERING;
		if (member->holds_back && !all.holder)
			all.holder = member;
		if (all.style != TOP_ERROR && style_of(member) != TOP_PLAIN)
			all.style = style_of(member);
	}
	return all;
}

static void write_member(struct top_pen *pen, const struct rscope_replica *member)
{
	struct rscope_throttle row = rscope_throttle_of(RSCOPE_THROTTLE_MEMBER, member);
	enum top_style style = style_of(member);

	top_item(pen, style, "%s qp %u", rscope_addr_text(&member->dst).s, member->qpn);
	if (member->standing != RSCOPE_ANSWERING)
		top_item(pen, style, "%s", row.state);
	if (member->holds_back)
		top_item(pen, style, "HOLDS THE GROUP BACK");
	for (int i = 0; i < RSCOPE_THROTTLE_FIGURES; i++)
		if (rscope_throttle_has(row.kind, i))
			top_item(pen, style, "%s %s", rscope_throttle_metrics[i].label,
				 top_quantity((double)rscope_throttle_get(&row, i)).s);
}

void top_write_replicated(struct top_pen *pen, const struct rscope_control *control,
			  const struct rscope_replicated *group)
{
	/* The worst come first, so that a long list cannot hide them. */
	static const enum top_style order[] = { TOP_ERROR, TOP_WARNING, TOP_PLAIN };
	int listed = 0;

	top_wrap(pen, TOP_STRONG, "%s: %s -> %s%s, %s%s",
		 group->id ? top_cell("group %u", group->id).s : "another host's group",
		 rscope_addr_text(&group->src).s, rscope_addr_text(&group->dst).s,
		 /* An agent's report has the group's id in that place. */
		 group->qpn >= RSCOPE_VIRTUAL_QPNS ? top_cell(" qp %u", group->qpn).s : "",
		 rscope_stage_name(group->stage), group->evicts ? ", evicts" : "");
	if (*group->cause) {
		top_section(pen, "Cause");
		top_wrap(pen, group->stage == RSCOPE_GROUP_BROKEN ? TOP_ERROR : TOP_PLAIN, "%s",
			 group->cause);
	}
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(order); i++) {
		rscope_list_for_each(member, &control->members) {
			if (!rscope_is_member_of(member, group) || style_of(member) != order[i])
				continue;
			top_section(pen, listed++ ? "" : "Members");
			write_member(pen, member);
		}
	}
}

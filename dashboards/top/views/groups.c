// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of multicast groups: those of UD that were seen, and those that the agent replicates. */
#include <errno.h>
#include <inttypes.h>

#include "model/names.h"
#include "model/throttle.h"
#include "top/cells.h"
#include "top/views/replicated.h"

/* Of senders, of members and of interfaces, in the detail pane. */
#define MOST_LISTED 64

enum kind {
	DATAGRAMS,
	REPLICATED
};

enum figure {
	SENDERS,
	MEMBERS,
	STALLED,
	PACKETS_IN,
	COPIES_OUT,
	FAN_OUT
};

static int count_members(const struct rscope_group *group, enum figure figure)
{
	int count = 0;

	for (size_t i = 0; i < group->members.count; i++)
		count += figure == STALLED ? group->members.items[i].stalled
					   : group->members.items[i].joined;
	return count;
}

static bool is_replicated(const struct top_row *row)
{
	return row->kind == REPLICATED;
}

static bool is_of_datagrams(const struct top_row *row)
{
	return row->kind == DATAGRAMS;
}

static const struct rscope_addr *address(const struct top_row *row, int unused)
{
	const struct rscope_replicated *replicated = row->item;
	const struct rscope_group *group = row->item;

	return is_replicated(row) ? &replicated->dst : &group->address;
}

static struct top_cell stage(const struct top_row *row, int unused)
{
	const struct rscope_replicated *group = row->item;

	return top_words_or_dash(is_replicated(row) ? rscope_stage_name(group->stage) : "");
}

static struct top_cell holder(const struct top_row *row, int unused)
{
	const struct rscope_replica *member =
		is_replicated(row) ? top_review_members(&row->snapshot->control, row->item).holder
				   : NULL;

	return top_words_or_dash(member ? rscope_addr_text(&member->dst).s : "");
}

static double replicated_figure(const struct top_row *row, int which)
{
	const struct rscope_replicated *group = row->item;

	switch (which) {
	case SENDERS:
		return 1;
	case MEMBERS:
		return group->members;
	case STALLED:
		return top_review_members(&row->snapshot->control, group).lost;
	case PACKETS_IN:
		return (double)group->packets;
	case COPIES_OUT:
		return (double)group->copies;
	default:
		return rscope_copies_per_packet(group);
	}
}

static double figure(const struct top_row *row, int which)
{
	const struct rscope_group *group = row->item;

	if (is_replicated(row))
		return replicated_figure(row, which);
	switch (which) {
	case SENDERS:
		return (double)group->senders.count;
	case MEMBERS:
		return group->members.count ? count_members(group, MEMBERS) : TOP_NOT_MEASURED;
	case STALLED:
		return group->members.count && group->copies_known ? count_members(group, STALLED)
								   : TOP_NOT_MEASURED;
	case PACKETS_IN:
		return (double)group->packets_in;
	case COPIES_OUT:
		return group->copies_known ? (double)group->copies_out : TOP_NOT_MEASURED;
	default:
		return group->copies_known && group->packets_in
			       ? (double)group->copies_out / (double)group->packets_in
			       : TOP_NOT_MEASURED;
	}
}

static const struct top_column columns[] = {
	TOP_MARK_COLUMN(
		"X a member has stalled, or the group is broken; ! one was evicted, or holds the group back"),
	{ "GROUP", "the multicast address", TOP_ESSENTIAL, .host = address },
	{ "SENDERS", "hosts that sent to it", TOP_ESSENTIAL, TOP_QUANTITY(figure, SENDERS),
	  .applies = is_of_datagrams },
	{ "MEMBERS", "hosts that have joined, by IGMP or MLD; or QPs that have not been evicted",
	  TOP_ESSENTIAL, TOP_QUANTITY(figure, MEMBERS) },
	{ "STALLED", "members that have stopped getting copies, or are silent, failed or evicted",
	  TOP_ESSENTIAL, TOP_QUANTITY(figure, STALLED) },
	{ "IN", "packets, each counted once", TOP_ESSENTIAL, TOP_QUANTITY(figure, PACKETS_IN) },
	{ "OUT", "copies that left by the watched interfaces", TOP_ESSENTIAL,
	  TOP_QUANTITY(figure, COPIES_OUT) },
	{ "FAN-OUT", "copies out for each packet in", TOP_ESSENTIAL, .number = figure,
	  .which = FAN_OUT, .format = top_ratio },
	{ "STAGE", "of a replicated group: forming, routed, open or broken", TOP_IMPORTANT,
	  .words = stage, .applies = is_replicated },
	{ "HELD-BY", "the member that is the furthest behind, while another is ahead",
	  TOP_IMPORTANT, .words = holder, .applies = is_replicated },
};

static int list_replicated(const struct rscope_control *control, struct top_rows *rows)
{
	rscope_list_for_each(group, &control->groups) {
		struct rscope_throttle throttle = rscope_throttle_of(RSCOPE_THROTTLE_GROUP, group);
		struct rscope_key key = rscope_throttle_key(&throttle);
		struct top_row *row = top_add_row(rows, group, rscope_digest(0, &key, sizeof(key)));

		if (!row)
			return -ENOMEM;
		row->kind = REPLICATED;
		row->style = top_review_members(control, group).style;
	}
	return 0;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < snapshot->groups.count; i++) {
		const struct rscope_group *group = &snapshot->groups.items[i];
		struct top_row *row = top_add_row(
			rows, group, rscope_digest(0, &group->address, sizeof(group->address)));

		if (!row)
			return -ENOMEM;
		row->style = count_members(group, STALLED) ? TOP_ERROR : TOP_PLAIN;
	}
	return list_replicated(&snapshot->control, rows);
}

/* Some member is always the last, so one that only holds its group back does not count. */
static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	enum top_style style = TOP_PLAIN;

	for (size_t i = 0; i < snapshot->groups.count; i++)
		if (count_members(&snapshot->groups.items[i], STALLED))
			return TOP_ERROR;
	rscope_list_for_each(group, &snapshot->control.groups)
		if (group->stage == RSCOPE_GROUP_BROKEN)
			return TOP_ERROR;
	rscope_list_for_each(member, &snapshot->control.members) {
		if (member->standing == RSCOPE_EVICTED)
			style = TOP_WARNING;
		else if (member->standing != RSCOPE_ANSWERING)
			return TOP_ERROR;
	}
	return style;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (snapshot->counters_only)
		return top_flows_view.why_empty(snapshot);
	return "No RDMA multicast has been seen.";
}

static void write_member(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			 const struct rscope_member *member)
{
	enum top_style style = member->joined ? TOP_PLAIN : TOP_DIM;

	top_item(pen, member->stalled ? TOP_ERROR : style, "%s on %s",
		 rscope_addr_text(&member->host).s,
		 rscope_interface_text(snapshot, member->interface).s);
	if (!member->joined)
		top_item(pen, style, "left");
	if (member->stalled)
		top_item(pen, TOP_ERROR, "STALLED: missed %s since %s",
			 rscope_count_text(member->missed, "packet").s,
			 top_time_of_day(snapshot, member->since_ns).s);
	if (member->copies_known)
		top_item(pen, style, "copies %" PRIu64, member->copies);
}

static void write_rest(struct top_pen *pen, size_t count)
{
	if (count > MOST_LISTED)
		top_item(pen, TOP_DIM, "and %zu more", count - MOST_LISTED);
}

/* Stalled members come first, so that a long list cannot hide them. */
static void write_members(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_group *group = row->item;
	int listed = 0;

	for (int stalled = 1; stalled >= 0; stalled--) {
		for (size_t i = 0; i < group->members.count && listed < MOST_LISTED; i++) {
			if (group->members.items[i].stalled != stalled)
				continue;
			top_section(pen, listed++ ? "" : "Members");
			write_member(pen, row->snapshot, &group->members.items[i]);
		}
	}
	write_rest(pen, group->members.count);
	if (!listed) {
		top_section(pen, "Members");
		top_wrap(pen, TOP_PLAIN, "not known: no IGMP or MLD report has been seen");
	}
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_group *group = row->item;

	if (is_replicated(row)) {
		top_write_replicated(pen, &row->snapshot->control, row->item);
		return;
	}
	top_put(pen, TOP_STRONG, rscope_addr_text(&group->address).s);
	write_members(pen, row);
	top_section(pen, "Senders");
	for (size_t i = 0; i < group->senders.count && i < MOST_LISTED; i++)
		top_item(pen, TOP_PLAIN, "%s", rscope_addr_text(&group->senders.items[i]).s);
	write_rest(pen, group->senders.count);
	for (size_t i = 0; i < group->ports.count && i < MOST_LISTED; i++) {
		const struct rscope_group_port *port = &group->ports.items[i];

		top_section(pen, i ? "" : "Interfaces");
		top_item(pen, TOP_PLAIN, "%s: %" PRIu64 " in",
			 rscope_interface_text(row->snapshot, port->interface).s, port->packets_in);
		if (group->copies_known)
			top_item(pen, TOP_PLAIN, "%" PRIu64 " out", port->copies_out);
	}
	write_rest(pen, group->ports.count);
}

const struct top_view top_groups_view = {
	.name = "Groups",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "IN",
	.opens_with_detail = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.urgency = urgency,
};

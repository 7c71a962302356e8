// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of control: limits, QPs that give or get grants, and QPs that take indirect writes. */
#include <errno.h>

#include "model/throttle.h"
#include "top/cells.h"
#include "top/views/control_pool.h"
#include "top/views/detail.h"

enum field {
	KIND,
	QP,
	ACTUATOR,
	STATE,
	WHY
};

static struct rscope_throttle throttle_of(const struct top_row *row)
{
	return rscope_throttle_of(row->kind, row->item);
}

static struct top_cell words(const struct top_row *row, int field)
{
	struct rscope_throttle throttle = throttle_of(row);

	switch (field) {
	case KIND:
		return top_cell("%s", rscope_throttle_kind_name(throttle.kind));
	case QP:
		return top_cell("%s", rscope_throttle_qp_text(&throttle).s);
	case ACTUATOR:
		return top_cell("%s", rscope_throttle_actuator_text(&throttle));
	case STATE:
		return top_words_or_dash(throttle.state);
	default:
		return top_words_or_dash(throttle.not_met ?: "");
	}
}

static const struct rscope_addr *peer(const struct top_row *row, int unused)
{
	struct rscope_throttle throttle = throttle_of(row);

	return rscope_throttle_peer(&throttle);
}

static double figure(const struct top_row *row, int which)
{
	struct rscope_throttle throttle = throttle_of(row);

	if (which == RSCOPE_FIGURE_SENT && throttle.kind == RSCOPE_THROTTLE_INFLOW)
		which = RSCOPE_FIGURE_ARRIVED;
	return rscope_throttle_shows(&throttle, which)
		       ? (double)rscope_throttle_get(&throttle, which)
		       : TOP_NOT_MEASURED;
}

static struct rscope_text tc_rate(double bytes_per_second)
{
	return rscope_rate_text((uint64_t)bytes_per_second);
}

static bool is_inflow(const struct top_row *row)
{
	return row->kind == RSCOPE_THROTTLE_INFLOW;
}

static bool has_grants(const struct top_row *row)
{
	return rscope_throttle_has(row->kind, RSCOPE_FIGURE_GRANTS);
}

static bool has_rate(const struct top_row *row)
{
	return rscope_throttle_has(row->kind, RSCOPE_FIGURE_RATE);
}

static bool has_slots(const struct top_row *row)
{
	return rscope_throttle_has(row->kind, RSCOPE_FIGURE_SLOTS);
}

static bool is_not_met(const struct top_row *row)
{
	return throttle_of(row).not_met;
}

static const struct top_column columns[] = {
	TOP_MARK_COLUMN("! a limit that is not met, or refused writes; . a sender that is idle"),
	{ "KIND",
	  "an operator's limit; a QP of this host that grants credits (inflow); another host's QP that grants them to this one (outflow); or a QP that takes indirect writes (offload)",
	  TOP_ESSENTIAL, .words = words, .which = KIND },
	{ "PEER", "the host at the other end", TOP_ESSENTIAL, .host = peer },
	{ "QP", "the receiver's", TOP_ESSENTIAL, .words = words, .which = QP },
	{ "OWNER", "the command that has this host's QP", TOP_USEFUL, .words = top_owner_words,
	  .applies = top_row_has_owner },
	{ "BY", "what is delayed: packets in tc, the sender's posts, or the receiver's ACKs",
	  TOP_ESSENTIAL, .words = words, .which = ACTUATOR, .applies = has_rate },
	{ "STATE", "whether a limit is met, or an inflow's sender is active, idle or let go",
	  TOP_ESSENTIAL, .words = words, .which = STATE, .applies = has_rate },
	{ "RATE", "what is allowed once any credit is spent, in tc's units", TOP_ESSENTIAL,
	  .number = figure, .which = RSCOPE_FIGURE_RATE, .format = tc_rate, .width = 9,
	  .applies = has_rate },
	{ "CREDIT", "bytes that the latest grant lets go at once", TOP_USEFUL,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_CREDIT), .applies = has_grants },
	{ "BACKLOG", "bytes that have arrived and are not yet processed", TOP_ESSENTIAL,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_BACKLOG), .applies = is_inflow },
	{ "SHARE", "its bytes of the budget", TOP_USEFUL, TOP_QUANTITY(figure, RSCOPE_FIGURE_SHARE),
	  .applies = is_inflow },
	{ "GRANTS", "grants that the receiver has made", TOP_IMPORTANT,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_GRANTS), .applies = has_grants },
	{ "THROTTLED", "time during which the sender was held back, or had no credit",
	  TOP_ESSENTIAL, TOP_DURATION(figure, RSCOPE_FIGURE_THROTTLED), .applies = has_rate },
	{ "SLOTS", "pointers in the table that the QP is offered", TOP_USEFUL,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_SLOTS), .applies = has_slots },
	{ "RESOLVED", "indirect writes that were given an address", TOP_IMPORTANT,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_RESOLVED), .applies = has_slots },
	{ "REFUSED", "indirect writes that were left to fail", TOP_ESSENTIAL,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_REFUSED), .applies = has_slots },
	{ "BYTES", "payload sent, or for an inflow arrived", TOP_EXTRA,
	  TOP_QUANTITY(figure, RSCOPE_FIGURE_SENT), .applies = has_rate },
	{ "WHY", "a limit is not met", TOP_EXTRA, .words = words, .which = WHY, .fills = true,
	  .applies = is_not_met },
};

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	for (size_t i = 0; i < rscope_throttle_count(&snapshot->control); i++) {
		struct rscope_throttle throttle = rscope_throttle_at(&snapshot->control, i);
		struct rscope_key key = rscope_throttle_key(&throttle);
		struct top_row *row;

		/* Those are in the Groups view. */
		if (throttle.group)
			continue;
		row = top_add_row(rows, throttle.item, rscope_digest(0, &key, sizeof(key)));
		if (!row)
			return -ENOMEM;
		row->kind = throttle.kind;
		row->owner = throttle.owner;
		row->style = throttle.idle ? TOP_DIM : TOP_PLAIN;
		if (throttle.troubled)
			row->style = TOP_WARNING;
	}
	return 0;
}

static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	const struct rscope_control *control = &snapshot->control;

	for (size_t i = 0; i < rscope_throttle_count(control); i++) {
		struct rscope_throttle throttle = rscope_throttle_at(control, i);

		if (throttle.troubled && !throttle.group)
			return TOP_WARNING;
	}
	return control->counts[RSCOPE_MESSAGES_FORGED] ? TOP_WARNING : TOP_PLAIN;
}

static bool is_on(const struct rscope_snapshot *snapshot)
{
	return snapshot->control.present;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (is_on(snapshot))
		return "No traffic is under control. 'rdmascope limit set' sets a limit, and a receiver started with 'rdmascope run -- PROGRAM' grants credits to its senders.";
	if (snapshot->recorded)
		return "Rate control was off when this was recorded. 'rdmascope agent --control' turns it on.";
	return "No rate control is seen here. To turn it on, start 'rdmascope agent --control'; top then shows it through the agent's socket (--socket) or its recordings (-r).";
}

static void write_heading(struct top_pen *pen, const struct rscope_throttle *throttle)
{
	const struct rscope_limit *limit = throttle->item;

	top_wrap(pen, TOP_STRONG, "%s %s -> %s%s", rscope_throttle_kind_name(throttle->kind),
		 throttle->src ? rscope_addr_text(throttle->src).s : "this host",
		 rscope_addr_text(throttle->dst).s,
		 throttle->qpn ? top_cell(" qp %u", throttle->qpn).s : "");
	if (throttle->kind == RSCOPE_THROTTLE_LIMIT && limit->remaining_ns)
		top_wrap(pen, TOP_PLAIN, "  ends in %s",
			 rscope_duration_text(limit->remaining_ns).s);
}

static void write_figures(struct top_pen *pen, const struct rscope_throttle *throttle, bool counts)
{
	for (int i = 0; i < RSCOPE_THROTTLE_FIGURES; i++)
		if (rscope_throttle_has(throttle->kind, i) &&
		    rscope_throttle_metrics[i].grows == counts)
			top_item(pen, TOP_PLAIN, "%s %s", rscope_throttle_metrics[i].label,
				 rscope_throttle_text(throttle, i).s);
}

static void write_holder(struct top_pen *pen, const struct top_row *row)
{
	static const char *const means[RSCOPE_ACTUATORS] = {
		[RSCOPE_UNENFORCED] = "nothing: the sender is not held to its grant",
		[RSCOPE_BY_TC] = "the sender's agent, which delays its packets",
		[RSCOPE_BY_POSTS] = "the library in the sending process, which delays its posts",
		[RSCOPE_BY_ACKS] = "the receiver's agent, which delays its own ACKs",
	};

	top_section(pen, "Held by");
	if (row->snapshot->control.dry_run && is_inflow(row))
		top_wrap(pen, TOP_PLAIN,
			 "nothing: a dry run neither sends nor enforces its grants");
	else if (throttle_of(row).let_go)
		top_wrap(pen, TOP_PLAIN, "nothing: %s", RSCOPE_WHY_LET_GO);
	else
		top_wrap(pen, TOP_PLAIN, "%s", means[throttle_of(row).actuator]);
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	struct rscope_throttle throttle = throttle_of(row);

	write_heading(pen, &throttle);
	if (throttle.not_met) {
		top_section(pen, "Not met");
		top_wrap(pen, TOP_WARNING, "%s", throttle.not_met);
	}
	if (rscope_throttle_get(&throttle, RSCOPE_FIGURE_REFUSED)) {
		top_section(pen, "Refused");
		top_wrap(pen, TOP_WARNING,
			 "writes through a null pointer, out of bounds, or with no such offer");
	}
	top_section(pen, "Now");
	write_figures(pen, &throttle, false);
	top_section(pen, "In all");
	write_figures(pen, &throttle, true);
	if (has_rate(row))
		write_holder(pen, row);
	if (throttle.owner)
		top_write_owner(pen, throttle.owner);
}

const struct top_view top_control_view = {
	.name = "Control",
	.short_name = "Ctl",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "!",
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.footnote = top_write_pool,
	.prints_when_empty = is_on,
	.urgency = urgency,
};

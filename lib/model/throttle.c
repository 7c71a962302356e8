// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/throttle.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "model/names.h"

#define LET_GO "let go"

#define LIMIT(member) [RSCOPE_THROTTLE_LIMIT] = offsetof(struct rscope_limit, member)
#define INFLOW(member) [RSCOPE_THROTTLE_INFLOW] = offsetof(struct rscope_inflow, member)
#define OUTFLOW(member) [RSCOPE_THROTTLE_OUTFLOW] = offsetof(struct rscope_outflow, member)
#define OFFLOAD(member) [RSCOPE_THROTTLE_OFFLOAD] = offsetof(struct rscope_offloaded, member)
#define GROUP(member) [RSCOPE_THROTTLE_GROUP] = offsetof(struct rscope_replicated, member)
#define MEMBER(member) [RSCOPE_THROTTLE_MEMBER] = offsetof(struct rscope_replica, member)
#define PACING(member) LIMIT(pacing.member), OUTFLOW(pacing.member)

const struct rscope_throttle_metric rscope_throttle_metrics[RSCOPE_THROTTLE_FIGURES] = {
	[RSCOPE_FIGURE_RATE] = { "bytes_per_second",
				 "rate",
				 "The rate allowed, once any credit is spent.",
				 RSCOPE_IN_BYTES_PER_SECOND,
				 { LIMIT(rate), INFLOW(rate), OUTFLOW(rate) } },
	[RSCOPE_FIGURE_CREDIT] = { "credit_bytes",
				   "credit",
				   "What the latest grant lets go at once.",
				   RSCOPE_IN_BYTES,
				   { INFLOW(credit), OUTFLOW(credit) } },
	[RSCOPE_FIGURE_SHARE] = { "share_bytes",
				  "share",
				  "The share of the budget.",
				  RSCOPE_IN_BYTES,
				  { INFLOW(share) } },
	[RSCOPE_FIGURE_BACKLOG] = { "backlog_bytes",
				    "backlog",
				    "What has arrived and is not yet processed.",
				    RSCOPE_IN_BYTES,
				    { INFLOW(backlog) } },
	[RSCOPE_FIGURE_PROCESSING_RATE] = { "processing_bytes_per_second",
					    "processing",
					    "How fast the receiver processes.",
					    RSCOPE_IN_BYTES_PER_SECOND,
					    { INFLOW(processing_rate) } },
	[RSCOPE_FIGURE_ARRIVED] = { "arrived_bytes",
				    "arrived",
				    "Payload of the messages that have arrived whole.",
				    RSCOPE_IN_BYTES,
				    { INFLOW(arrived_bytes) },
				    .grows = true },
	[RSCOPE_FIGURE_PROCESSED] = { "processed_bytes",
				      "processed",
				      "Payload that the receiver processed.",
				      RSCOPE_IN_BYTES,
				      { INFLOW(processed_bytes) },
				      .grows = true },
	[RSCOPE_FIGURE_SENT] = { "bytes",
				 "sent",
				 "Payload sent, each byte once however often it was resent.",
				 RSCOPE_IN_BYTES,
				 { PACING(bytes) },
				 .grows = true },
	[RSCOPE_FIGURE_GRANTS] = { "grants",
				   "grants",
				   "Grants that the receiver made.",
				   RSCOPE_IN_ONES,
				   { INFLOW(grants), OUTFLOW(grants) },
				   .grows = true },
	[RSCOPE_FIGURE_DELAYED] = { "delayed_packets",
				    "delayed",
				    "Packets, or posts, that were held back.",
				    RSCOPE_IN_ONES,
				    { PACING(delayed_packets) },
				    .grows = true },
	[RSCOPE_FIGURE_THROTTLED] = { "throttled_ns",
				      "throttled",
				      "Time during which the sender was held back, or had no credit.",
				      RSCOPE_IN_NS,
				      { PACING(throttled_ns), INFLOW(throttled_ns) },
				      .grows = true },
	[RSCOPE_FIGURE_EXCESS] = { "excess_bytes",
				   "excess",
				   "Payload let through beyond the rate, so that no QP would time out.",
				   RSCOPE_IN_BYTES,
				   { PACING(excess_bytes) },
				   .grows = true },
	[RSCOPE_FIGURE_SLOTS] = { "slots",
				  "slots",
				  "Pointers in the table that the QP is offered.",
				  RSCOPE_IN_ONES,
				  { OFFLOAD(slots) },
				  .narrow = true },
	[RSCOPE_FIGURE_RESOLVED] = { "resolved",
				     "resolved",
				     "Indirect writes that were given an address, resends included.",
				     RSCOPE_IN_ONES,
				     { OFFLOAD(resolved) },
				     .grows = true },
	[RSCOPE_FIGURE_REFUSED] = { "refused",
				    "refused",
				    "Indirect writes that were left to fail, resends included.",
				    RSCOPE_IN_ONES,
				    { OFFLOAD(refused) },
				    .grows = true },
	[RSCOPE_FIGURE_MEMBERS] = { "members",
				    "members",
				    "Members that have not been evicted.",
				    RSCOPE_IN_ONES,
				    { GROUP(members) },
				    .narrow = true },
	[RSCOPE_FIGURE_PACKETS] = { "packets",
				    "packets",
				    "Packets from the sender, resends included.",
				    RSCOPE_IN_ONES,
				    { GROUP(packets) },
				    .grows = true },
	[RSCOPE_FIGURE_COPIES] = { "copies",
				   "copies",
				   "Copies that were sent to members.",
				   RSCOPE_IN_ONES,
				   { GROUP(copies) },
				   .grows = true },
	[RSCOPE_FIGURE_LAG] = { "lag_packets",
				"lag",
				"Packets sent that the member has not acknowledged.",
				RSCOPE_IN_ONES,
				{ MEMBER(lag) } },
	[RSCOPE_FIGURE_MESSAGES] = { "messages",
				     "messages",
				     "Messages that the member is known to have.",
				     RSCOPE_IN_ONES,
				     { MEMBER(messages) },
				     .grows = true },
	[RSCOPE_FIGURE_NAKS] = { "naks",
				 "NAKs",
				 "NAKs from the member, other than RNR NAKs.",
				 RSCOPE_IN_ONES,
				 { MEMBER(naks) },
				 .grows = true },
	[RSCOPE_FIGURE_RNR_NAKS] = { "rnr_naks",
				     "RNR NAKs",
				     "RNR NAKs from the member.",
				     RSCOPE_IN_ONES,
				     { MEMBER(rnr_naks) },
				     .grows = true },
};

static struct rscope_throttle of_limit(const void *item)
{
	const struct rscope_limit *limit = item;

	return (struct rscope_throttle){ RSCOPE_THROTTLE_LIMIT,
					 limit,
					 .dst = &limit->dst,
					 .qpn = limit->qpn,
					 .actuator = RSCOPE_BY_TC,
					 .state = *limit->not_met ? "not met" : "met",
					 .not_met = *limit->not_met ? limit->not_met : NULL,
					 .troubled = *limit->not_met };
}

static struct rscope_throttle of_inflow(const void *item)
{
	const struct rscope_inflow *flow = item;
	const char *sending = flow->let_go ? LET_GO : "active";

	return (struct rscope_throttle){
		RSCOPE_THROTTLE_INFLOW,	    flow,
		.src = &flow->src,	    .owner = &flow->owner,
		.dst = &flow->dst,	    .qpn = flow->qpn,
		.actuator = flow->actuator, .state = flow->active ? sending : "idle",
		.idle = !flow->active,	    .let_go = flow->let_go
	};
}

static struct rscope_throttle of_outflow(const void *item)
{
	const struct rscope_outflow *flow = item;

	return (struct rscope_throttle){
		RSCOPE_THROTTLE_OUTFLOW,    flow,
		.dst = &flow->dst,	    .qpn = flow->qpn,
		.actuator = flow->actuator, .state = flow->let_go ? LET_GO : "",
		.let_go = flow->let_go
	};
}

static struct rscope_throttle of_offloaded(const void *item)
{
	const struct rscope_offloaded *qp = item;

	return (struct rscope_throttle){ .kind = RSCOPE_THROTTLE_OFFLOAD,
					 .item = qp,
					 .src = &qp->src,
					 .owner = &qp->owner,
					 .dst = &qp->dst,
					 .qpn = qp->qpn,
					 .state = "",
					 .troubled = qp->refused > 0 };
}

static struct rscope_throttle of_group(const void *item)
{
	const struct rscope_replicated *group = item;

	return (struct rscope_throttle){ .kind = RSCOPE_THROTTLE_GROUP,
					 .item = group,
					 .src = &group->src,
					 .dst = &group->dst,
					 .qpn = group->qpn,
					 .group = &group->dst,
					 .group_qpn = group->qpn,
					 .state = rscope_stage_name(group->stage),
					 .cause = *group->cause ? group->cause : NULL,
					 .troubled = group->stage == RSCOPE_GROUP_BROKEN };
}

static struct rscope_throttle of_member(const void *item)
{
	const struct rscope_replica *member = item;

	return (struct rscope_throttle){ .kind = RSCOPE_THROTTLE_MEMBER,
					 .item = member,
					 .src = &member->src,
					 .dst = &member->dst,
					 .qpn = member->qpn,
					 .group = &member->group,
					 .group_qpn = member->group_qpn,
					 .state = rscope_standing_name(member->standing),
					 .holds_back = member->holds_back,
					 .troubled = member->holds_back ||
						     member->standing != RSCOPE_ANSWERING };
}

#define LIST(member) \
	offsetof(struct rscope_control, member), sizeof(*((struct rscope_control *)0)->member.items)

const struct rscope_throttle_class rscope_throttle_classes[RSCOPE_THROTTLE_KINDS] = {
	[RSCOPE_THROTTLE_LIMIT] = { "limit", LIST(limits), of_limit },
	[RSCOPE_THROTTLE_INFLOW] = { "inflow", LIST(inflows), of_inflow },
	[RSCOPE_THROTTLE_OUTFLOW] = { "outflow", LIST(outflows), of_outflow },
	[RSCOPE_THROTTLE_OFFLOAD] = { "offload", LIST(offloaded), of_offloaded },
	[RSCOPE_THROTTLE_GROUP] = { "group", LIST(groups), of_group },
	[RSCOPE_THROTTLE_MEMBER] = { "member", LIST(members), of_member },
};

struct rscope_throttle rscope_throttle_of(enum rscope_throttle_kind kind, const void *item)
{
	return rscope_throttle_classes[kind].view(item);
}

static struct rscope_any_list *list_of(const struct rscope_control *control, int kind)
{
	return (void *)((char *)control + rscope_throttle_classes[kind].list_offset);
}

size_t rscope_throttle_count(const struct rscope_control *control)
{
	size_t count = 0;

	for (int kind = 0; kind < RSCOPE_THROTTLE_KINDS; kind++)
		count += list_of(control, kind)->count;
	return count;
}

struct rscope_throttle rscope_throttle_at(const struct rscope_control *control, size_t index)
{
	const char *items;
	int kind = 0;

	while (kind < RSCOPE_THROTTLE_KINDS - 1 && index >= list_of(control, kind)->count)
		index -= list_of(control, kind++)->count;
	items = list_of(control, kind)->items;
	return rscope_throttle_of(kind, items + index * rscope_throttle_classes[kind].item_size);
}

void *rscope_throttle_add(struct rscope_control *control, enum rscope_throttle_kind kind)
{
	struct rscope_any_list *list = list_of(control, kind);

	return rscope_list_grow(&list->items, &list->count, &list->room,
				rscope_throttle_classes[kind].item_size);
}

struct rscope_key rscope_throttle_key(const struct rscope_throttle *throttle)
{
	/* A QP can be in one group after another. The group's own number is random. */
	return (struct rscope_key){ *(throttle->src ?: throttle->dst), *throttle->dst,
				    throttle->qpn, throttle->group_qpn << 8 | throttle->kind };
}

struct rscope_field rscope_throttle_field(enum rscope_throttle_kind kind, int figure)
{
	const struct rscope_throttle_metric *metric = &rscope_throttle_metrics[figure];

	return (struct rscope_field){ metric->name,
				      metric->label,
				      metric->help,
				      .offset = metric->offsets[kind],
				      .size = metric->narrow ? sizeof(uint32_t) : sizeof(uint64_t),
				      .counts = metric->grows };
}

uint64_t rscope_throttle_get(const struct rscope_throttle *throttle, int figure)
{
	struct rscope_field field = rscope_throttle_field(throttle->kind, figure);

	return field.offset ? rscope_field_get(&field, throttle->item) : 0;
}

const char *rscope_throttle_actuator_text(const struct rscope_throttle *throttle)
{
	if (!rscope_throttle_has(throttle->kind, RSCOPE_FIGURE_RATE))
		return "-";
	return rscope_actuator_name(throttle->actuator) ?: "none";
}

bool rscope_throttle_shows(const struct rscope_throttle *throttle, int figure)
{
	if (throttle->let_go && (figure == RSCOPE_FIGURE_RATE || figure == RSCOPE_FIGURE_CREDIT))
		return false;
	return rscope_throttle_has(throttle->kind, figure);
}

struct rscope_text rscope_throttle_text(const struct rscope_throttle *throttle, int figure)
{
	uint64_t value = rscope_throttle_get(throttle, figure);
	struct rscope_text text = { "-" };

	if (!rscope_throttle_shows(throttle, figure))
		return text;
	switch (rscope_throttle_metrics[figure].unit) {
	case RSCOPE_IN_BYTES:
		return rscope_bytes_text((double)value);
	case RSCOPE_IN_BYTES_PER_SECOND:
		return rscope_rate_text(value);
	case RSCOPE_IN_NS:
		return rscope_duration_text(value);
	default:
		snprintf(text.s, sizeof(text.s), "%" PRIu64, value);
		return text;
	}
}

double rscope_copies_per_packet(const struct rscope_replicated *group)
{
	return group->packets ? (double)group->copies / (double)group->packets : NAN;
}

bool rscope_is_member_of(const struct rscope_replica *member, const struct rscope_replicated *group)
{
	return member->group_qpn == group->qpn && rscope_addr_equal(&member->group, &group->dst) &&
	       rscope_addr_equal(&member->src, &group->src);
}

struct rscope_text rscope_throttle_qp_text(const struct rscope_throttle *throttle)
{
	struct rscope_text text = { "all" };

	if (throttle->qpn || throttle->kind != RSCOPE_THROTTLE_LIMIT)
		snprintf(text.s, sizeof(text.s), "%u", throttle->qpn);
	return text;
}

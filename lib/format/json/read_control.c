// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rate control's part of an agent's JSON report. */
#include <errno.h>
#include <string.h>

#include "format/json/read_values.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/throttle.h"

/* In the snapshot, it is the lack of a reason that says that all is well. */
static void get_reason(char *to, size_t size, const json_t *reason, bool all_is_well)
{
	rscope_copy_text(to, size, json_string_value(reason));
	if (!*to && !all_is_well)
		rscope_copy_text(to, size, "the report does not say");
}

static void get_limit(void *item, const json_t *object)
{
	struct rscope_limit *limit = item;

	limit->dst = rscope_to_address(json_object_get(object, "dst"));
	limit->qpn = rscope_get_number(object, "qpn");
	limit->remaining_ns = rscope_get_number(object, "remaining_ns");
	get_reason(limit->not_met, sizeof(limit->not_met), json_object_get(object, "not_met"),
		   rscope_get_flag(object, "met"));
}

static void get_inflow(void *item, const json_t *object)
{
	struct rscope_inflow *flow = item;

	flow->src = rscope_to_address(json_object_get(object, "src"));
	flow->dst = rscope_to_address(json_object_get(object, "dst"));
	flow->qpn = rscope_get_number(object, "qpn");
	flow->owner = rscope_get_owner(object);
	flow->active = rscope_get_flag(object, "active");
	flow->let_go = rscope_get_flag(object, "let_go");
	rscope_get_named(flow->actuator, object, "actuator", rscope_actuator_name,
			 RSCOPE_ACTUATORS);
}

static void get_outflow(void *item, const json_t *object)
{
	struct rscope_outflow *flow = item;

	flow->dst = rscope_to_address(json_object_get(object, "dst"));
	flow->qpn = rscope_get_number(object, "qpn");
	flow->let_go = rscope_get_flag(object, "let_go");
	rscope_get_named(flow->actuator, object, "actuator", rscope_actuator_name,
			 RSCOPE_ACTUATORS);
}

static void get_offloaded(void *item, const json_t *object)
{
	struct rscope_offloaded *qp = item;

	qp->src = rscope_to_address(json_object_get(object, "src"));
	qp->dst = rscope_to_address(json_object_get(object, "dst"));
	qp->qpn = rscope_get_number(object, "qpn");
	qp->owner = rscope_get_owner(object);
}

static void get_group(void *item, const json_t *object)
{
	struct rscope_replicated *group = item;

	group->src = rscope_to_address(json_object_get(object, "src"));
	group->dst = rscope_to_address(json_object_get(object, "dst"));
	group->qpn = rscope_get_number(object, "qpn");
	group->id = rscope_get_number(object, "id");
	group->evicts = rscope_get_flag(object, "evicts");
	rscope_get_text(group->cause, object, "cause");
	rscope_get_named(group->stage, object, "stage", rscope_stage_name, RSCOPE_GROUP_BROKEN + 1);
}

static void get_member(void *item, const json_t *object)
{
	struct rscope_replica *member = item;

	member->src = rscope_to_address(json_object_get(object, "src"));
	member->group = rscope_to_address(json_object_get(object, "group"));
	member->group_qpn = rscope_get_number(object, "group_qpn");
	member->dst = rscope_to_address(json_object_get(object, "dst"));
	member->qpn = rscope_get_number(object, "qpn");
	member->holds_back = rscope_get_flag(object, "holds_back");
	rscope_get_named(member->standing, object, "standing", rscope_standing_name,
			 RSCOPE_STANDINGS);
}

/* Each reads what a kind has besides its figures. */
static void (*const getters[RSCOPE_THROTTLE_KINDS])(void *item, const json_t *object) = {
	[RSCOPE_THROTTLE_LIMIT] = get_limit,	 [RSCOPE_THROTTLE_INFLOW] = get_inflow,
	[RSCOPE_THROTTLE_OUTFLOW] = get_outflow, [RSCOPE_THROTTLE_OFFLOAD] = get_offloaded,
	[RSCOPE_THROTTLE_GROUP] = get_group,	 [RSCOPE_THROTTLE_MEMBER] = get_member,
};

static int import_list(struct rscope_control *control, enum rscope_throttle_kind kind,
		       const json_t *from)
{
	const json_t *list = json_object_get(from, rscope_throttle_classes[kind].list_name);
	const json_t *object;
	size_t i;

	json_array_foreach(list, i, object) {
		void *item;

		if (!json_is_object(object))
			continue;
		item = rscope_throttle_add(control, kind);
		if (!item)
			return -ENOMEM;
		getters[kind](item, object);
		for (int figure = 0; figure < RSCOPE_THROTTLE_FIGURES; figure++)
			rscope_throttle_set(
				kind, item, figure,
				rscope_get_number(object, rscope_throttle_metrics[figure].name));
	}
	return 0;
}

int rscope_import_control(struct rscope_control *control, const json_t *report)
{
	const json_t *from = json_object_get(report, "control");
	const json_t *misses = json_object_get(from, "llc_misses");
	int err = 0;

	rscope_control_free(control);
	if (!json_is_object(from))
		return 0;
	control->present = true;
	control->dry_run = rscope_get_flag(from, "dry_run");
	control->channel = rscope_get_flag(from, "channel");
	control->ack_timeout_ns = rscope_get_number(from, "ack_timeout_ns");
	control->full_budget = rscope_get_number(from, "full_budget_bytes");
	control->budget = rscope_get_number(from, "budget_bytes");
	control->backlog = rscope_get_number(from, "backlog_bytes");
	control->llc_misses = rscope_get_number(from, "llc_misses");
	get_reason(control->llc_missing, sizeof(control->llc_missing),
		   json_object_get(from, "llc_missing"), json_is_integer(misses));
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		control->counts[i] = rscope_get_number(from, rscope_control_metrics[i].name);
	for (int kind = 0; kind < RSCOPE_THROTTLE_KINDS && !err; kind++)
		err = import_list(control, kind, from);
	return err;
}

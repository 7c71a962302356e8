// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Rate control's part of the JSON report. Its keys are a promise too. */
#include "format/json/build.h"
#include "model/metrics.h"
#include "model/names.h"
#include "model/throttle.h"

static json_t *limit_keys(const struct rscope_throttle *row)
{
	const struct rscope_limit *limit = row->item;

	return json_pack("{so so so sb so}", "dst", address(row->dst), "qpn",
			 number_if(row->qpn, row->qpn), "remaining_ns",
			 number_if(limit->remaining_ns, limit->remaining_ns), "met", !row->not_met,
			 "not_met", text_or_null(row->not_met));
}

static json_t *own_qp_keys(const struct rscope_throttle *row)
{
	return json_pack("{so so so so}", "src", address(row->src), "dst", address(row->dst), "qpn",
			 number(row->qpn), "owner", rscope_json_owner(row->owner));
}

static json_t *inflow_keys(const struct rscope_throttle *row)
{
	return joined(own_qp_keys(row),
		      json_pack("{ss? sb sb}", "actuator", rscope_actuator_name(row->actuator),
				"active", !row->idle, "let_go", row->let_go));
}

static json_t *outflow_keys(const struct rscope_throttle *row)
{
	return json_pack("{so so ss? sb}", "dst", address(row->dst), "qpn", number(row->qpn),
			 "actuator", rscope_actuator_name(row->actuator), "let_go", row->let_go);
}

static json_t *group_keys(const struct rscope_throttle *row)
{
	const struct rscope_replicated *group = row->item;

	return json_pack("{so so so so ss so sb so}", "src", address(row->src), "dst",
			 address(row->dst), "qpn", number(row->qpn), "id",
			 number_if(group->id, group->id), "stage", row->state, "cause",
			 text_or_null(row->cause), "evicts", group->evicts != 0, "fan_out",
			 real_or_null(rscope_copies_per_packet(group)));
}

static json_t *member_keys(const struct rscope_throttle *row)
{
	return json_pack("{so so so so so ss sb}", "src", address(row->src), "group",
			 address(row->group), "group_qpn", number(row->group_qpn), "dst",
			 address(row->dst), "qpn", number(row->qpn), "standing", row->state,
			 "holds_back", row->holds_back);
}

/* Each gives what a kind has besides its figures. */
static json_t *(*const keys[RSCOPE_THROTTLE_KINDS])(const struct rscope_throttle *row) = {
	[RSCOPE_THROTTLE_LIMIT] = limit_keys,	  [RSCOPE_THROTTLE_INFLOW] = inflow_keys,
	[RSCOPE_THROTTLE_OUTFLOW] = outflow_keys, [RSCOPE_THROTTLE_OFFLOAD] = own_qp_keys,
	[RSCOPE_THROTTLE_GROUP] = group_keys,	  [RSCOPE_THROTTLE_MEMBER] = member_keys,
};

static json_t *object_of(struct rscope_throttle row)
{
	json_t *object = keys[row.kind](&row);

	for (int i = 0; i < RSCOPE_THROTTLE_FIGURES; i++)
		if (rscope_throttle_has(row.kind, i))
			object = with(object, rscope_throttle_metrics[i].name,
				      number(rscope_throttle_get(&row, i)));
	return object;
}

json_t *rscope_json_rows(const struct rscope_control *control, enum rscope_throttle_kind kind)
{
	json_t *array = json_array();

	for (size_t i = 0; i < rscope_throttle_count(control); i++) {
		struct rscope_throttle row = rscope_throttle_at(control, i);

		if (row.kind == kind)
			array = then(array, object_of(row));
	}
	return array;
}

json_t *rscope_json_limit(const struct rscope_limit *limit)
{
	return object_of(rscope_throttle_of(RSCOPE_THROTTLE_LIMIT, limit));
}

static json_t *pool(const struct rscope_control *control)
{
	json_t *object =
		json_pack("{sb sb}", "dry_run", control->dry_run, "channel", control->channel);

	object = with(object, "ack_timeout_ns", number(control->ack_timeout_ns));
	object = with(object, "full_budget_bytes", number(control->full_budget));
	object = with(object, "budget_bytes", number(control->budget));
	object = with(object, "backlog_bytes", number(control->backlog));
	object = with(object, "llc_misses", number_if(!*control->llc_missing, control->llc_misses));
	object = with(object, "llc_missing", text_or_null(control->llc_missing));
	for (int i = 0; i < RSCOPE_CONTROL_COUNTERS; i++)
		object = with(object, rscope_control_metrics[i].name, number(control->counts[i]));
	return object;
}

json_t *rscope_json_control(const struct rscope_control *control)
{
	json_t *object;

	if (!control->present)
		return json_null();
	object = pool(control);
	for (int kind = 0; kind < RSCOPE_THROTTLE_KINDS; kind++)
		object = with(object, rscope_throttle_classes[kind].list_name,
			      rscope_json_rows(control, kind));
	return object;
}

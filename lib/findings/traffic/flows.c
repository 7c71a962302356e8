// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/traffic/flows.h"

#include <errno.h>
#include <string.h>

#include "findings/registry.h"
#include "model/metrics.h"

uint64_t rscope_cite_count(struct rscope_finding *finding, const struct rscope_cases *cases,
			   enum rscope_counter counter)
{
	rscope_cite(finding, rscope_metrics[counter].name, cases->sum.counts[counter]);
	return cases->sum.counts[counter];
}

void rscope_say_resent(struct rscope_finding *finding, const struct rscope_cases *cases)
{
	uint64_t resent = rscope_cite_count(finding, cases, RSCOPE_RETRANSMITTED);
	uint64_t requests = cases->sum.counts[RSCOPE_REQUESTS];

	if (requests)
		rscope_say(finding, " %" PRIu64 " of %s (%.3g%%) %s resent.", resent,
			   PLURAL(requests, cases->first->iwarp ? "segment" : "request packet"),
			   rscope_percent(resent, requests), resent == 1 ? "was" : "were");
}

static struct rscope_key group_key(enum rscope_grouping grouping, const struct rscope_flow *flow,
				   const struct rscope_outages *outages)
{
	const struct rscope_outage *outage =
		grouping == RSCOPE_BY_OUTAGE ? rscope_outage_of(outages, flow) : NULL;
	struct rscope_key hosts = rscope_flow_hosts(flow), key = { 0 };

	if (outage)
		return (struct rscope_key){ .scope = outage - outages->all.items + 1 };
	if (grouping == RSCOPE_BY_HOSTS || grouping == RSCOPE_BY_REQUESTER)
		key.src = hosts.src;
	if (grouping == RSCOPE_BY_HOSTS || grouping == RSCOPE_BY_RESPONDER ||
	    grouping == RSCOPE_BY_OUTAGE)
		key.dst = hosts.dst;
	if (grouping == RSCOPE_BY_HOSTS_EITHER_WAY)
		key = rscope_either_way(&hosts);
	/* The protocols need different words. */
	key.id = rscope_flow_has_ports(flow) ? flow->origin.protocol : 0;
	return key;
}

/* What a rule has against a flow. */
struct verdict {
	uint64_t began_ns; /* 0 for nothing */
	uint64_t active_ns;
	const struct rscope_tally *tally;
};

struct spell {
	uint64_t began_ns;
	uint64_t active_ns;
	__u64 running[RSCOPE_FLOW_COUNTERS]; /* up to now */
	__u64 shown[RSCOPE_FLOW_COUNTERS];   /* up to its latest sign */
};

static int add_case(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		    struct rscope_cases *cases, const struct rscope_flow *flow,
		    const struct verdict *verdict)
{
	struct rscope_key hosts = rscope_flow_hosts(flow);
	struct rscope_finding *finding;

	if (!cases->first) {
		if (!rscope_add_finding(snapshot, kind))
			return -ENOMEM;
		cases->first = flow;
		cases->finding = snapshot->findings.count - 1;
	}
	finding = &snapshot->findings.items[cases->finding];
	finding->began_ns = rscope_earlier(finding->began_ns, verdict->began_ns);
	finding->active_ns = rscope_max(finding->active_ns, verdict->active_ns);
	if (!finding->flow_count || kind->flows.grouping != RSCOPE_BY_HOSTS_EITHER_WAY)
		rscope_name_hosts(finding, &hosts.src, &hosts.dst, finding->flow_count);
	rscope_name_flow(finding, flow);
	rscope_tally_add(&cases->sum, verdict->tally);
	cases->most_rounds = rscope_max(cases->most_rounds, flow->stuck.rounds);
	cases->most_depth = rscope_max(cases->most_depth, flow->reorder_depth);
	return 0;
}

/* A rule, and the flows that it has picked so far. */
struct inquiry {
	const struct rscope_finding_kind *kind;
	size_t number; /* in the registry */
	const struct rscope_context *context;
	struct rscope_hash groups;
};

typedef RSCOPE_LIST(struct inquiry) inquiry_list;

static int pick(struct rscope_snapshot *snapshot, struct inquiry *inquiry,
		const struct rscope_flow *flow, const struct verdict *verdict)
{
	struct rscope_cases *cases;
	struct rscope_key key;

	if (!verdict->began_ns)
		return 0;
	key = group_key(inquiry->kind->flows.grouping, flow, &inquiry->context->outages);
	cases = rscope_hash_find_or_add(&inquiry->groups, &key);
	return cases ? add_case(snapshot, inquiry->kind, cases, flow, verdict) : -ENOMEM;
}

/* A flow, and what the rules need in order to judge it by spells. */
struct judged_flow {
	const struct rscope_flow *flow;
	const struct rscope_context *context;
	const struct rscope_spells *spells;
	struct rscope_flow_spells *known; /* NULL if it is judged on its whole life */
	struct rscope_flow latest;	  /* with the counts of the latest interval */
};

static bool is_troubled(const struct rscope_flow *flow)
{
	for (int sign = 0; sign < RSCOPE_SIGNS; sign++)
		if (flow->tally.began_ns[sign])
			return true;
	return false;
}

/* Until its first trouble a flow has counted only traffic, so nothing is kept for it. */
static int recall(struct rscope_spells *spells, struct judged_flow *judged, uint64_t now_ns)
{
	const struct rscope_flow *flow = judged->flow;
	struct rscope_tally *gain = &judged->latest.tally;
	struct rscope_flow_spells *known;
	struct rscope_key key = { 0 };

	judged->known = NULL;
	if (!spells->end || !is_troubled(flow))
		return 0;
	memcpy(&key.src, &flow->serial, sizeof(flow->serial));
	judged->known = known = rscope_hash_find_or_add(&spells->flows, &key);
	if (!known)
		return -ENOMEM;
	if (!known->spells.seen_in) {
		known->previous[RSCOPE_FRAMES] = flow->before.frames;
		known->previous[RSCOPE_REQUESTS] = flow->before.requests;
	}
	if (rscope_spells_see(spells, &known->spells))
		return -ENOMEM;
	judged->latest = *flow;
	for (int i = 0; i < RSCOPE_FLOW_COUNTERS; i++) {
		gain->counts[i] = rscope_elapsed(known->previous[i], flow->tally.counts[i]);
		known->previous[i] = flow->tally.counts[i];
	}
	gain->operations[RSCOPE_OP_TERMINATE].packets -= known->terminates;
	known->terminates = flow->tally.operations[RSCOPE_OP_TERMINATE].packets;
	rscope_date_signs(&judged->latest, now_ns);
	return 0;
}

static int follow(const struct rscope_flow_rule *rule, const struct judged_flow *judged,
		  void **kept)
{
	uint64_t now_ns = judged->context->snapshot->now_ns;
	uint64_t first_ns = rule->onset(judged->flow, judged->context);
	bool holds = first_ns && rule->onset(&judged->latest, judged->context);
	struct spell *spell = *kept;

	if (spell && !holds && rscope_spell_is_over(judged->spells, spell->active_ns, now_ns)) {
		free(spell);
		*kept = spell = NULL;
	}
	if (holds && !spell) {
		*kept = spell = calloc(1, sizeof(*spell));
		if (!spell)
			return -ENOMEM;
		/* Only a flow's very first sign has a time of its own. */
		spell->began_ns = rscope_max(first_ns, judged->spells->previous_ns);
	}
	for (int i = 0; spell && i < RSCOPE_FLOW_COUNTERS; i++)
		spell->running[i] += judged->latest.tally.counts[i];
	if (holds) {
		memcpy(spell->shown, spell->running, sizeof(spell->shown));
		spell->active_ns = now_ns;
	}
	return 0;
}

static int judge(struct rscope_snapshot *snapshot, struct inquiry *inquiry,
		 const struct judged_flow *judged)
{
	const struct rscope_flow_rule *rule = &inquiry->kind->flows;
	const struct rscope_flow *flow = judged->flow;
	const struct spell *spell;
	struct rscope_tally tally;

	if (!judged->known || rule->span == RSCOPE_WHOLE_LIFE)
		return pick(
			snapshot, inquiry, flow,
			&(struct verdict){ rule->onset(flow, judged->context), 0, &flow->tally });
	if (follow(rule, judged, &judged->known->spells.by_kind[inquiry->number]))
		return -ENOMEM;
	spell = judged->known->spells.by_kind[inquiry->number];
	if (!spell)
		return 0;
	tally = flow->tally;
	memcpy(tally.counts, spell->shown, sizeof(spell->shown));
	return pick(snapshot, inquiry, flow,
		    &(struct verdict){ spell->began_ns, spell->active_ns, &tally });
}

static int open_inquiries(inquiry_list *inquiries, const struct rscope_context *context)
{
	const struct rscope_finding_kind *kind;

	for (size_t i = 0; (kind = rscope_finding_kind(i)); i++) {
		struct inquiry *inquiry;

		if (!kind->flows.onset)
			continue;
		inquiry = rscope_list_add(inquiries);
		if (!inquiry)
			return -ENOMEM;
		*inquiry = (struct inquiry){ .kind = kind, .number = i, .context = context };
		rscope_hash_init(&inquiry->groups, sizeof(struct rscope_cases));
	}
	return 0;
}

static void explain(struct rscope_snapshot *snapshot, const struct inquiry *inquiry)
{
	struct rscope_cases *cases;

	rscope_hash_for_each(cases, &inquiry->groups) {
		cases->context = inquiry->context;
		inquiry->kind->flows.explain(&snapshot->findings.items[cases->finding], cases);
	}
}

static int look_for_outages(struct rscope_context *context)
{
	int err = 0;

	for (size_t i = 0; i < context->snapshot->flows.count && !err; i++) {
		const struct rscope_flow *flow = context->snapshot->flows.items[i];

		err = rscope_outages_note(&context->outages, flow,
					  rscope_silence_onset(flow, context));
	}
	return err ?: rscope_find_outages(&context->outages);
}

static int gather_context(struct rscope_context *context)
{
	size_t silent = 0;

	rscope_list_for_each(pause, &context->snapshot->pauses)
		if (pause->counts.stops && pause->priority != RSCOPE_LINK_PAUSE)
			context->paused_priorities |= 1 << pause->priority;
	for (size_t i = 0; i < context->snapshot->flows.count; i++) {
		const struct rscope_flow *flow = context->snapshot->flows.items[i];
		struct rscope_key hosts;
		uint64_t *last_ns;

		silent += !!flow->stuck.silent_rounds;
		if (!flow->responses_only || !rscope_flow_count(flow, RSCOPE_RESPONSES))
			continue;
		hosts = rscope_flow_hosts(flow);
		last_ns = rscope_hash_find_or_add(&context->unpaired_answers, &hosts);
		if (!last_ns)
			return -ENOMEM;
		*last_ns = rscope_max(*last_ns, flow->tally.last_ns);
	}
	return silent >= RSCOPE_OUTAGE_RESPONDERS ? look_for_outages(context) : 0;
}

/* Each flow meets all of the rules at once, since many flows do not stay in the cache. */
int rscope_apply_flow_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells)
{
	struct rscope_context context = { .snapshot = snapshot };
	struct judged_flow judged = { .context = &context, .spells = spells };
	inquiry_list inquiries = { 0 };
	int err;

	rscope_hash_init(&context.unpaired_answers, sizeof(uint64_t));
	rscope_outages_init(&context.outages);
	err = gather_context(&context);
	err = err ?: open_inquiries(&inquiries, &context);
	for (size_t i = 0; i < snapshot->flows.count && !err; i++) {
		judged.flow = rscope_flow_in_turn(snapshot, i, sizeof(*judged.flow));
		if (judged.flow->owner && rscope_is_prober(judged.flow->owner))
			continue;
		err = recall(spells, &judged, snapshot->now_ns);
		for (size_t rule = 0; rule < inquiries.count && !err; rule++)
			err = judge(snapshot, &inquiries.items[rule], &judged);
	}
	rscope_list_for_each(inquiry, &inquiries) {
		if (!err)
			explain(snapshot, inquiry);
		rscope_hash_clear(&inquiry->groups);
	}
	free(inquiries.items);
	rscope_hash_clear(&context.unpaired_answers);
	rscope_outages_free(&context.outages);
	return err;
}

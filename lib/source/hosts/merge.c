// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/hosts/merge.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "model/ends.h"
#include "model/finding.h"
#include "source/recording/counts.h"

/* The lists that JSON brings back. The others are about the source, or are made from these. */
static bool is_merged(const struct rscope_field *field)
{
	return field->type == RSCOPE_FIELD_LIST && !field->internal && !field->unread;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables nest, whatever the input. */
static void mark(const struct rscope_schema *schema, void *item, const char *name)
{
	rscope_for_each_field(field, schema) {
		if (field->type == RSCOPE_FIELD_CONSTANT && !strcmp(field->name ?: "", "host"))
			*(const char **)rscope_field_place(field, item) = name;
		else if (field->type == RSCOPE_FIELD_OBJECT && !field->name)
			mark(field->of, rscope_field_place(field, item), name);
	}
}
/* NOLINTEND(misc-no-recursion) */

static int copy_list(struct rscope_merger *merger, const struct rscope_field *list,
		     const struct rscope_snapshot *snapshot, const char *name)
{
	for (size_t i = 0; i < rscope_item_count(list, snapshot); i++) {
		const void *item = rscope_item_at(list, snapshot, i);
		void *copy = item ? rscope_add_item(list, &merger->sum, 0, &merger->pool) : NULL;

		if (!item)
			continue;
		if (!copy || rscope_copy(list->of, copy, item, &merger->pool))
			return -ENOMEM;
		mark(list->of, copy, name);
	}
	return 0;
}

/* What one host could not see is enough to cast doubt on the whole. */
static void keep_reasons(struct rscope_host *sum, const struct rscope_host *host, const char *name)
{
	rscope_for_each_field(field, &rscope_host_schema) {
		char *kept = rscope_field_place(field, sum);
		const char *reason = rscope_field_place(field, host);

		if (!field->name || !strstr(field->name, "_missing") || *kept || !*reason)
			continue;
		snprintf(kept, field->size, "on %s, %s", name, reason);
		rscope_defuse(kept);
	}
}

int rscope_merge_host(struct rscope_merger *merger, const struct rscope_snapshot *snapshot,
		      const char *name)
{
	struct rscope_snapshot *sum = &merger->sum;

	rscope_for_each_field(field, &rscope_snapshot_schema)
		if (is_merged(field) && copy_list(merger, field, snapshot, name))
			return -ENOMEM;
	keep_reasons(&sum->host, &snapshot->host, name);
	rscope_tally_add(&sum->totals, &snapshot->totals);
	sum->start_ns = rscope_earlier(sum->start_ns, snapshot->start_ns);
	sum->now_ns = rscope_max(sum->now_ns, snapshot->now_ns);
	sum->max_flows = rscope_min((uint64_t)sum->max_flows + snapshot->max_flows, UINT32_MAX);
	sum->omitted_flows += snapshot->omitted_flows;
	sum->live |= snapshot->live;
	sum->filtered |= snapshot->filtered;
	sum->host.present |= snapshot->host.present;
	sum->host.omitted_qps += snapshot->host.omitted_qps;
	merger->has_packets |= !snapshot->counters_only;
	return 0;
}

/* What the hosts saw of one flow. A host's rows are together, since hosts are merged in turn. */
struct sightings {
	const struct rscope_flow *latest;
	const struct rscope_flow *best;
	const struct rscope_flow *other; /* of a host that is not the best one's */
	uint64_t latest_score;
	uint64_t best_score;
};

static struct rscope_key flow_key(const struct rscope_flow *flow)
{
	uint32_t ends = rscope_flow_has_ports(flow)
				? (uint32_t)flow->origin.src_port << 16 | flow->dst_port
				: flow->dst_qpn;

	return (struct rscope_key){ flow->src, flow->dst, ends,
				    flow->origin.protocol << 1 | flow->responses_only };
}

/* The requester has the true RTT and every resend, so it leads unless it missed half. */
static void sight(struct sightings *seen, const struct rscope_flow *flow)
{
	if (seen->latest && seen->latest->ends.host != flow->ends.host)
		seen->latest_score = 0;
	seen->latest = flow;
	seen->latest_score += rscope_flow_count(flow, RSCOPE_FRAMES) *
			      (flow->vantage == RSCOPE_AT_REQUESTER ? 2 : 1);
	if (seen->best && seen->best->ends.host != flow->ends.host)
		seen->other = seen->latest_score > seen->best_score ? seen->best : flow;
	if (!seen->best || seen->latest_score > seen->best_score) {
		seen->best = flow;
		seen->best_score = seen->latest_score;
	}
}

static int by_first_packet(const void *left, const void *right)
{
	const struct rscope_flow *a = *(const struct rscope_flow *const *)left;
	const struct rscope_flow *b = *(const struct rscope_flow *const *)right;

	return rscope_compare(a->tally.first_ns, b->tally.first_ns)
		       ?: rscope_compare(a->serial, b->serial);
}

static int list_flows_once(struct rscope_snapshot *snapshot)
{
	struct rscope_tally twice = { 0 }, none = { 0 }, all = snapshot->totals;
	struct rscope_hash flows;
	size_t kept = 0;

	rscope_hash_init(&flows, sizeof(struct sightings));
	rscope_list_for_each(flow, &snapshot->flows) {
		struct rscope_key key = flow_key(*flow);
		struct sightings *seen = rscope_hash_find_or_add(&flows, &key);

		if (!seen) {
			rscope_hash_clear(&flows);
			return -ENOMEM;
		}
		sight(seen, *flow);
	}
	snapshot->live_flows = snapshot->retired_flows = 0;
	rscope_list_for_each(each, &snapshot->flows) {
		struct rscope_flow *flow = (struct rscope_flow *)*each; /* the merger's own copy */
		struct rscope_key key = flow_key(flow);
		const struct sightings *seen = rscope_hash_find(&flows, &key);

		if (flow->ends.host != seen->best->ends.host) {
			rscope_tally_add(&twice, &flow->tally);
			continue;
		}
		if (seen->other && seen->other->vantage != RSCOPE_ON_PATH) {
			flow->ends.peer_host = seen->other->ends.host;
			flow->ends.peer_owner = seen->other->owner;
		}
		snapshot->flows.items[kept++] = flow;
		flow->serial = kept;
		++*(flow->retired ? &snapshot->retired_flows : &snapshot->live_flows);
	}
	snapshot->flows.count = kept;
	rscope_list_sort(&snapshot->flows, by_first_packet);
	rscope_add_gains(&rscope_totals_schema, &snapshot->totals, &none, &twice, &all);
	rscope_hash_clear(&flows);
	return 0;
}

/* The owner is copied, since a filter will move the QPs. */
static int name_other_ends(struct rscope_merger *merger, struct rscope_snapshot *snapshot)
{
	struct rscope_directory directory;
	int err = rscope_directory_init(&directory, snapshot);

	for (size_t i = 0; i < snapshot->host.qps.count && !err; i++) {
		struct rscope_local_qp *qp = &snapshot->host.qps.items[i];
		const struct rscope_local_qp *other = rscope_other_end(&directory, qp);
		struct rscope_ends ends = { .host = qp->ends.host,
					    .peer_host =
						    rscope_host_at(&directory, &qp->peer.address) };

		if (other) {
			ends.peer_host = other->ends.host;
			ends.peer_owner = &other->owner;
		}
		err = rscope_copy(&rscope_ends_schema, &qp->ends, &ends, &merger->pool);
	}
	rscope_directory_free(&directory);
	return err;
}

static int by_time(const void *left, const void *right)
{
	const struct rscope_event *a = left, *b = right;

	return rscope_compare(a->ns, b->ns) ?: strcmp(a->host, b->host) ?:
	       rscope_compare(a->serial, b->serial);
}

int rscope_show_merged(struct rscope_merger *merger, struct rscope_snapshot *snapshot)
{
	struct rscope_snapshot *sum = &merger->sum, last = *snapshot;

	/* The two change places, but for what is said about the source. */
	*snapshot = *sum;
	*sum = last;
	memcpy(snapshot->source, last.source, sizeof(last.source));
	snapshot->chronicle = last.chronicle;
	snapshot->interfaces = last.interfaces;
	snapshot->warnings = last.warnings;
	snapshot->warnings_dropped = last.warnings_dropped;
	memset(&sum->chronicle, 0, sizeof(sum->chronicle));
	memset(&sum->interfaces, 0, sizeof(sum->interfaces));
	memset(&sum->warnings, 0, sizeof(sum->warnings));
	snapshot->ended = true;
	snapshot->counters_only = !merger->has_packets;
	rscope_list_sort(&snapshot->host.events, by_time);
	rscope_sort_findings(snapshot);
	return list_flows_once(snapshot) ?: name_other_ends(merger, snapshot);
}

void rscope_merger_free(struct rscope_merger *merger)
{
	rscope_snapshot_free(&merger->sum);
	rscope_pool_clear(&merger->pool);
}

static int note_address(struct rscope_hash *seen, struct rscope_recorded_host *host,
			const struct rscope_addr *address)
{
	struct rscope_key key = { .src = *address };
	struct rscope_addr *noted;

	if (rscope_addr_is_unspecified(address) || rscope_hash_find(seen, &key))
		return 0;
	noted = rscope_hash_find_or_add(seen, &key) ? rscope_list_add(&host->addresses) : NULL;
	if (!noted)
		return -ENOMEM;
	*noted = *address;
	return 0;
}

int rscope_note_addresses(struct rscope_recorded_host *host, const struct rscope_snapshot *snapshot)
{
	struct rscope_hash seen;
	int err = 0;

	rscope_hash_init(&seen, sizeof(bool));
	rscope_list_for_each(port, &snapshot->host.ports)
		rscope_list_for_each(gid, &port->gids)
			err = err ?: note_address(&seen, host, &gid->address);
	rscope_list_for_each(qp, &snapshot->host.qps)
		err = err ?: note_address(&seen, host, &qp->path.source);
	rscope_list_for_each(flow, &snapshot->flows)
		if ((*flow)->vantage == RSCOPE_AT_REQUESTER && !(*flow)->responses_only)
			err = err ?: note_address(&seen, host, &(*flow)->src);
	rscope_hash_clear(&seen);
	return err;
}

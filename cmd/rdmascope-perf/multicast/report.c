// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The methods of 'rdmascope-perf multicast' side by side, and what became of each member. */
#include <inttypes.h>

#include "../common/results.h"
#include "team.h"

static const struct row rows[] = {
	{ "completed", "messages completed", AS_COUNT },
	{ "goodput_bytes_per_second", "goodput", IN_BYTES_A_SECOND },
	{ "p50_ns", "latency p50", IN_NS },
	{ "p99_ns", "latency p99", IN_NS },
	{ "cpu_ns", "sender's CPU time", IN_NS },
	{ "verified", "data verified", AS_YES_OR_NO },
	{ 0 },
};

static const char *const states[] = {
	[RSCOPE_MEMBER_ANSWERING] = "answering",
	[RSCOPE_MEMBER_SILENT] = "silent",
	[RSCOPE_MEMBER_FAILED] = "failed",
	[RSCOPE_MEMBER_EVICTED] = "evicted",
};

/* Null if its host went away before it had checked all. */
static json_t *verdict_on(const struct team_member *member)
{
	if (member->found.wrong)
		return json_false();
	return member->checked < member->status.messages ? json_null() : json_true();
}

/* Returns whether all is well with it, or it was evicted and has what it was said to have. */
static bool add_member(json_t *members, const struct team_member *member)
{
	const char *host = member->host->channel.peer.s, *state = states[member->status.state];
	json_t *verdict = verdict_on(member);

	append(members, json_pack("{ss ss sI so}", "host", host, "state", state, "messages",
				  (json_int_t)member->status.messages, "verified", verdict));
	if (member->status.state != RSCOPE_MEMBER_ANSWERING || member->host->gone)
		say("%s is %s%s, and may lack the messages from %" PRIu64 " on", host, state,
		    member->host->gone ? " and cannot be asked" : "", member->checked);
	if (member->found.wrong)
		say("%s lacks %s that it was said to have", host,
		    rscope_count_text(member->found.wrong, "message").s);
	return member->status.state == RSCOPE_MEMBER_EVICTED ? !json_is_false(verdict)
							     : json_is_true(verdict);
}

static json_t *figures(struct delivery *delivery, const char *method)
{
	struct percentiles latency = samples_finish(&delivery->latencies);
	const struct team *team = delivery->team;
	json_t *found = allocated(json_pack("{ss sI ss? s[]}", "method", method, "completed",
					    (json_int_t)team->completed, "error", delivery->error,
					    "members"));
	bool verified = !delivery->error;

	if (delivery->error)
		say("message %" PRIu64 " by %s failed: %s", team->completed, method,
		    delivery->error);
	for (uint64_t i = 0; i < multicast.members; i++)
		verified &= add_member(json_object_get(found, "members"), &team->members[i]);
	put(found, "verified", json_boolean(verified));
	put_whole(found, "goodput_bytes_per_second",
		  (double)(team->completed * multicast.size) * RSCOPE_SECOND /
			  (double)delivery->elapsed_ns);
	put_whole(found, "p50_ns", latency.p50);
	put_whole(found, "p99_ns", latency.p99);
	put_whole(found, "elapsed_ns", (double)delivery->elapsed_ns);
	put_whole(found, "cpu_ns", (double)delivery->cpu_ns);
	return found;
}

int report_multicast(struct delivery *deliveries, size_t count)
{
	json_t *report = allocated(json_pack("{ss sI sI sI s[]}", "benchmark", "multicast", "size",
					     (json_int_t)multicast.size, "count",
					     (json_int_t)multicast.count, "depth",
					     (json_int_t)multicast.depth, "methods"));
	const char *names[BOTH_METHODS];
	json_t *columns[BOTH_METHODS];
	bool verified = true;

	for (size_t i = 0; i < count; i++) {
		names[i] =
			rscope_multicast_method_str(rscope_group_method(deliveries[i].team->group));
		columns[i] = figures(&deliveries[i], names[i]);
		verified &= json_is_true(json_object_get(columns[i], "verified"));
		append(json_object_get(report, "methods"), columns[i]);
		if (count == 1)
			json_object_update(report, columns[i]);
	}
	put(report, "verified", json_boolean(verified));
	if (common.json) {
		print_json(report);
	} else {
		printf("%s of %s to %s, %d at a time.\n",
		       rscope_count_text(multicast.count, "message").s,
		       rscope_bytes_text((double)multicast.size).s,
		       rscope_count_text(multicast.members, "member").s, (int)multicast.depth);
		print_heading("", names, count);
		print_rows(rows, columns, count);
	}
	json_decref(report);
	return verified ? 0 : PERF_FAULTY;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/limits.h"

#include <stdio.h>

#include "util/clock.h"

/* A sender that an emulator or a busy CPU has stalled can catch up on this much. */
#define SLACK_NS (20 * RSCOPE_MS)

/* rxe asks for an ACK at a message's end, and otherwise once in 65 packets, here of 1024 bytes. */
#define LONGEST_STRETCH_BYTES (65 * 1024)

#define VERDICT_NS RSCOPE_SECOND
#define TOLERANCE_DIVISOR 50

static void warn_of_floors(const struct rscope_limits *limits, uint64_t rate,
			   struct rscope_error *words)
{
	double stretch_bytes = (double)rate * (double)limits->links->patience_ns / RSCOPE_SECOND;

	*words->text = '\0';
	if (stretch_bytes < LONGEST_STRETCH_BYTES)
		rscope_fail(
			words, 0,
			"a QP with messages of over %s will exceed this, so as not to reach an ACK timeout of %s; if the QPs' timeout is longer, tell the agent with --ack-timeout",
			rscope_bytes_text(stretch_bytes).s,
			rscope_duration_text(limits->ack_timeout_ns).s);
}

static struct rscope_standing_limit *find(const struct rscope_limits *limits,
					  const struct rscope_limit_request *request)
{
	rscope_list_for_each(limit, &limits->all)
		if (rscope_addr_equal(&limit->key.dst, &request->dst) &&
		    limit->key.id == request->qpn)
			return limit;
	return NULL;
}

int rscope_limits_set(struct rscope_limits *limits, const struct rscope_limit_request *request,
		      uint64_t now_ns, struct rscope_error *words)
{
	struct rscope_standing_limit *limit = find(limits, request), new = {
		.key = rscope_rule_key(RSCOPE_RULE_LIMIT, &request->dst, request->qpn),
		.rate = request->rate,
		.end_ns = request->duration_ns && request->duration_ns < UINT64_MAX - now_ns
				  ? now_ns + request->duration_ns
				  : UINT64_MAX,
		.judged_ns = now_ns,
	};
	struct rscope_rule rule = {
		.grant = { .rate = request->rate, .slack_ns = SLACK_NS, .expires_ns = new.end_ns }
	};
	struct rscope_error why;
	int err;

	if (!request->rate || request->rate > RSCOPE_MAX_RATE || request->qpn > RSCOPE_24_BITS ||
	    rscope_addr_is_unspecified(&request->dst))
		return rscope_fail(words, EINVAL, "a limit needs a host's address and a rate");
	if (!limit && limits->all.count == RSCOPE_MAX_LIMITS)
		return rscope_fail(words, ENOSPC, "there are %d limits already; clear some",
				   RSCOPE_MAX_LIMITS);
	rscope_links_inspect(limits->links);
	err = rscope_links_can_pace(limits->links, &request->dst, &why);
	if (err)
		return rscope_fail(words, -err, "that limit would do nothing: %s", why.text);
	err = rscope_pacer_set(limits->links->programs, &new.key, &rule);
	if (err)
		return rscope_fail(words, -err, "cannot write the rate map: %s", strerror(-err));
	limit = limit ?: rscope_list_add(&limits->all);
	if (!limit) {
		rscope_pacer_remove(limits->links->programs, &new.key);
		return rscope_out_of_memory(words);
	}
	new.judged = rscope_pacer_read(limits->links->programs, &new.key);
	*limit = new;
	warn_of_floors(limits, request->rate, words);
	return 0;
}

static unsigned int drop_ended(struct rscope_limits *limits, uint64_t now_ns)
{
	size_t before = limits->all.count, kept = 0;

	rscope_list_for_each(limit, &limits->all) {
		if (limit->end_ns > now_ns)
			limits->all.items[kept++] = *limit;
		else
			rscope_pacer_remove(limits->links->programs, &limit->key);
	}
	limits->all.count = kept;
	return before - kept;
}

unsigned int rscope_limits_clear(struct rscope_limits *limits,
				 const struct rscope_limit_request *request)
{
	rscope_list_for_each(limit, &limits->all)
		if (rscope_addr_is_unspecified(&request->dst) ||
		    (rscope_addr_equal(&limit->key.dst, &request->dst) &&
		     (!request->qpn || limit->key.id == request->qpn)))
			limit->end_ns = 0;
	return drop_ended(limits, 0);
}

/* The verdict on the latest stretch that had traffic stands until there is more. */
static void judge(struct rscope_standing_limit *limit, struct rscope_pacing pacing)
{
	uint64_t bytes = pacing.bytes - limit->judged.bytes;
	uint64_t excess = pacing.excess_bytes - limit->judged.excess_bytes;

	if (excess > bytes / TOLERANCE_DIVISOR)
		limit->actual_rate = (uint64_t)((double)limit->rate * (double)bytes /
						(double)rscope_max(bytes - excess, 1));
	else if (bytes >= limit->rate / 2)
		limit->actual_rate = 0;
	limit->judged = pacing;
}

void rscope_limits_judge(struct rscope_limits *limits, uint64_t now_ns)
{
	drop_ended(limits, now_ns);
	rscope_list_for_each(limit, &limits->all) {
		if (rscope_elapsed(limit->judged_ns, now_ns) < VERDICT_NS)
			continue;
		judge(limit, rscope_pacer_read(limits->links->programs, &limit->key));
		limit->judged_ns = now_ns;
	}
}

struct rscope_limit rscope_limits_show(const struct rscope_limits *limits, size_t index)
{
	const struct rscope_standing_limit *limit = &limits->all.items[index];
	struct rscope_limit shown = { .dst = limit->key.dst,
				      .qpn = limit->key.id,
				      .rate = limit->rate,
				      .pacing = rscope_pacer_read(limits->links->programs,
								  &limit->key) };
	struct rscope_error why = { "" };

	if (limit->end_ns != UINT64_MAX)
		shown.remaining_ns =
			rscope_max(rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), limit->end_ns), 1);
	if (!rscope_links_can_pace(limits->links, &shown.dst, &why) && limit->actual_rate)
		rscope_fail(
			&why, 0,
			"its QPs' floor rates come to about %s, at an ACK timeout of %s; raise the limit, or --ack-timeout if theirs is longer",
			rscope_rate_text(limit->actual_rate).s,
			rscope_duration_text(limits->ack_timeout_ns).s);
	snprintf(shown.not_met, sizeof(shown.not_met), "%.255s", why.text);
	return shown;
}

int rscope_limits_report(const struct rscope_limits *limits, struct rscope_control *control)
{
	control->limits.count = 0;
	for (size_t i = 0; i < limits->all.count; i++) {
		struct rscope_limit *shown = rscope_list_add(&control->limits);

		if (!shown)
			return -ENOMEM;
		*shown = rscope_limits_show(limits, i);
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/recording/qps.h"

#include <errno.h>
#include <math.h>

#include "model/verbs/shown.h"

/* Of those that went in good order, at about 1 kB each. As many again may be troubled. */
#define MOST_PAST_QPS ((size_t)32768)

struct kept_qp {
	struct rscope_qp_life life;
	struct rscope_local_qp qp; /* as it last was, but with the window's counts */
	bool was_inside;
};

struct kept_failure {
	union {
		struct rscope_attempts attempts; /* with which both of the others start */
		struct rscope_failed_verb verb;
		struct rscope_failed_connect connect;
	};
	bool is_verb;
	uint64_t gain;
};

void rscope_qp_window_init(struct rscope_qp_window *window)
{
	*window = (struct rscope_qp_window){ 0 };
	rscope_hash_init(&window->lives.hash, sizeof(struct kept_qp));
	rscope_hash_init(&window->failures, sizeof(struct kept_failure));
}

void rscope_qp_window_free(struct rscope_qp_window *window)
{
	rscope_hash_clear(&window->lives.hash);
	rscope_hash_clear(&window->failures);
	free(window->past.items);
}

static int keep_qp(void *context, struct rscope_qp_life *life, const struct rscope_local_qp *qp)
{
	uint64_t start_ns = *(const uint64_t *)context, created_ns = qp->times.created_ns;
	struct kept_qp *kept = (struct kept_qp *)life;
	struct rscope_work work = kept->qp.work;

	/* An older QP's first counts may be from any time, so they are only its baseline. */
	if (start_ns && (life->counted || !created_ns || created_ns >= start_ns))
		rscope_add_work_gain(&work.counts, life, qp);
	kept->qp = *qp;
	if (qp->work.known)
		kept->qp.work.counts = work.counts;
	else
		kept->qp.work = work;
	kept->was_inside |= start_ns && (!qp->gone_ns || qp->gone_ns > start_ns);
	return 0;
}

static int retire(struct rscope_qp_window *window, const struct rscope_local_qp *qp)
{
	struct rscope_local_qp *copy;

	if (window->past.count >= MOST_PAST_QPS * (rscope_qp_is_troubled(qp) ? 2 : 1)) {
		window->dropped++;
		return 0;
	}
	copy = rscope_list_add(&window->past);
	if (!copy)
		return -ENOMEM;
	*copy = *qp;
	return 0;
}

/* A QP that a line lacks has gone, unless the line says that it left some out. */
static int judge_absent(struct rscope_qp_window *window, const struct rscope_snapshot *snapshot,
			bool inside)
{
	uint64_t unknown = snapshot->host.omitted_qps;
	struct kept_qp *kept;
	int err = 0;

	rscope_hash_for_each(kept, &window->lives.hash) {
		struct rscope_local_qp *qp = &kept->qp;

		if (kept->life.round == window->lives.round)
			continue;
		if (!qp->gone_ns && snapshot->host.omitted_qps) {
			kept->was_inside |= inside;
			unknown -= !!unknown;
			continue;
		}
		qp->gone_ns = qp->gone_ns ?: snapshot->now_ns;
		qp->work.stall.lasts = false;
		if (rscope_elapsed(qp->gone_ns, snapshot->now_ns) <= RSCOPE_GONE_QP_NS)
			continue;
		if (kept->was_inside)
			err = err ?: retire(window, qp);
		rscope_hash_remove(&window->lives.hash, kept);
	}
	if (inside)
		window->most_omitted = rscope_max(window->most_omitted, unknown);
	return err;
}

static int keep_failure(struct rscope_qp_window *window, struct rscope_key key,
			struct kept_failure now, uint64_t start_ns)
{
	struct kept_failure *kept = rscope_hash_find_or_add(&window->failures, &key);

	if (!kept)
		return -ENOMEM;
	now.gain = kept->gain;
	if (start_ns && now.attempts.last_ns > start_ns)
		now.gain += rscope_elapsed(kept->attempts.count, now.attempts.count);
	*kept = now;
	return 0;
}

int rscope_qp_window_add(struct rscope_qp_window *window, const struct rscope_snapshot *snapshot,
			 uint64_t start_ns)
{
	const struct rscope_host *host = &snapshot->host;
	int err = rscope_follow_qps(&window->lives, host, keep_qp, &start_ns);

	rscope_list_for_each(verb, &host->failed_verbs) {
		struct kept_failure now = { .verb = *verb, .is_verb = true };

		err = err ?: keep_failure(window, rscope_failed_verb_key(verb), now, start_ns);
	}
	rscope_list_for_each(connect, &host->failed_connects) {
		struct kept_failure now = { .connect = *connect };

		err = err
			      ?: keep_failure(window, rscope_failed_connect_key(connect), now,
					      start_ns);
	}
	return err ?: judge_absent(window, snapshot, start_ns);
}

/* Its rates are the means over its part of the window. */
static int show_qp(struct rscope_snapshot *snapshot, const struct rscope_local_qp *qp)
{
	uint64_t ns = rscope_elapsed(rscope_max(snapshot->start_ns, qp->times.created_ns),
				     qp->gone_ns ?: snapshot->now_ns);
	double per_second = ns ? RSCOPE_SECOND / (double)ns : NAN;
	struct rscope_local_qp *shown = rscope_list_add(&snapshot->host.qps);

	if (!shown)
		return -ENOMEM;
	*shown = *qp;
	shown->work.operations_per_second =
		(double)rscope_work_operations(&qp->work.counts) * per_second;
	shown->work.bytes_per_second = (double)rscope_work_bytes(&qp->work.counts) * per_second;
	return 0;
}

static int show_failure(struct rscope_host *host, struct kept_failure kept)
{
	struct rscope_failed_verb *verb =
		kept.is_verb ? rscope_list_add(&host->failed_verbs) : NULL;
	struct rscope_failed_connect *connect =
		kept.is_verb ? NULL : rscope_list_add(&host->failed_connects);

	kept.attempts.count = kept.gain;
	if (verb)
		*verb = kept.verb;
	if (connect)
		*connect = kept.connect;
	return verb || connect ? 0 : -ENOMEM;
}

int rscope_qp_window_show(struct rscope_qp_window *window, struct rscope_snapshot *snapshot)
{
	struct rscope_host *host = &snapshot->host;
	const struct kept_failure *failure;
	const struct kept_qp *kept;
	int err = 0;

	host->qps.count = host->failed_verbs.count = host->failed_connects.count = 0;
	host->omitted_qps = window->most_omitted + window->dropped;
	rscope_list_for_each(qp, &window->past)
		err = err ?: show_qp(snapshot, qp);
	rscope_hash_for_each(kept, &window->lives.hash)
		if (kept->was_inside)
			err = err ?: show_qp(snapshot, &kept->qp);
	rscope_hash_for_each(failure, &window->failures)
		if (failure->gain)
			err = err ?: show_failure(host, *failure);
	return err;
}

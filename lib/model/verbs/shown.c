// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/verbs/shown.h"

#include <errno.h>
#include <string.h>

#include "util/hash.h"

enum rscope_qp_condition rscope_qp_condition(const struct rscope_local_qp *qp)
{
	const struct rscope_stalled_work *stall = &qp->work.stall;

	if (rscope_qp_proven_failure(qp) || (qp->failed_ns && qp->unclosed_ns > qp->failed_ns))
		return RSCOPE_QP_FAILED;
	/* A job that hangs is usually killed, and its QPs go without ever having resumed. */
	if (stall->since_ns)
		return stall->lasts || (qp->gone_ns && qp->work.completed_ns < stall->until_ns)
			       ? RSCOPE_QP_STALLED
			       : RSCOPE_QP_RESUMED;
	if (qp->gone_ns)
		return RSCOPE_QP_GONE;
	return qp->failed_ns ? RSCOPE_QP_IN_ERROR : RSCOPE_QP_WELL;
}

/* Linux 6.1 lists every QP of siw's as in RESET, even one that is connected and busy. */
const char *rscope_qp_state(const struct rscope_local_qp *qp)
{
	return qp->peer.service_port && !qp->remote_qpn && !strcmp(qp->state, "RESET") ? ""
										       : qp->state;
}

const char *rscope_qp_condition_text(const struct rscope_local_qp *qp)
{
	static const char *const words[] = {
		[RSCOPE_QP_GONE] = "gone",
		[RSCOPE_QP_RESUMED] = "resumed",
		[RSCOPE_QP_STALLED] = "stalled",
		[RSCOPE_QP_FAILED] = "failed",
	};

	return words[rscope_qp_condition(qp)] ?: *rscope_qp_state(qp) ? qp->state : "-";
}

bool rscope_qp_is_management(const struct rscope_local_qp *qp)
{
	return !strcmp(qp->type, "GSI") || !strcmp(qp->type, "SMI");
}

uint64_t rscope_qp_wait(const struct rscope_local_qp *qp, uint64_t now_ns)
{
	if (!qp->work.outstanding || !qp->work.oldest_ns)
		return 0;
	return rscope_elapsed(qp->work.oldest_ns, qp->gone_ns ?: now_ns);
}

struct rscope_qp_counts rscope_count_qps(const struct rscope_host *host)
{
	struct rscope_qp_counts counts = { 0 };

	rscope_list_for_each(qp, &host->qps) {
		if (rscope_qp_is_management(qp))
			continue;
		counts.all++;
		counts.traced += qp->work.known;
		counts.peerless += qp->remote_qpn && !rscope_peer_is_known(&qp->peer);
		counts.kernel_traced += qp->kernel_traced;
		counts.in[rscope_qp_condition(qp)]++;
	}
	return counts;
}

struct candidate {
	const struct rscope_local_qp *qp;
	enum rscope_qp_rank rank;
	int urgency;
	size_t turn; /* among its owner's QPs of that rank */
};

static enum rscope_qp_rank rank_of(const struct rscope_local_qp *qp, uint64_t lately_ns)
{
	const uint64_t changes[] = { qp->times.created_ns, qp->times.rtr_ns, qp->times.rts_ns,
				     qp->failed_ns, qp->gone_ns };

	if (rscope_qp_is_troubled(qp))
		return RSCOPE_RANK_TROUBLED;
	if (rscope_qp_is_management(qp))
		return RSCOPE_RANK_PAST;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(changes); i++)
		if (changes[i] > lately_ns)
			return RSCOPE_RANK_CHANGED;
	if (qp->gone_ns)
		return RSCOPE_RANK_PAST;
	if (qp->work.outstanding || qp->work.operations_per_second > 0 ||
	    qp->work.completed_ns > lately_ns)
		return RSCOPE_RANK_BUSY;
	return RSCOPE_RANK_QUIET;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return rscope_compare(a->rank, b->rank)		      ?:
	       rscope_compare(b->urgency, a->urgency) ?:
	       rscope_compare(a->turn, b->turn)	      ?:
							rscope_compare(a->qp, b->qp);
}

static int rank_all(struct candidate *candidates, const struct rscope_host *host,
		    uint64_t lately_ns)
{
	struct rscope_hash turns;
	size_t ranked = 0;

	rscope_hash_init(&turns, sizeof(size_t));
	rscope_list_for_each(qp, &host->qps) {
		enum rscope_qp_rank rank = rank_of(qp, lately_ns);
		struct rscope_key key = { .id = qp->owner.pid, .scope = rank };
		size_t *turn = rscope_hash_find_or_add(&turns, &key);
		/* A window needs a traced QP's counts from before it became busy. */
		int urgency = rank == RSCOPE_RANK_TROUBLED ? (int)rscope_qp_condition(qp)
							   : qp->work.known;

		if (!turn)
			break;
		candidates[ranked++] = (struct candidate){ qp, rank, urgency, (*turn)++ };
	}
	rscope_hash_clear(&turns);
	qsort(candidates, ranked, sizeof(*candidates), most_telling_first);
	return ranked == host->qps.count ? 0 : -ENOMEM;
}

int rscope_choose_qps(struct rscope_host *host, const struct rscope_qp_bounds *bounds)
{
	size_t count = host->qps.count, taken[RSCOPE_QP_RANKS] = { 0 };
	struct candidate *candidates = calloc(count + 1, sizeof(*candidates));
	int err = candidates ? rank_all(candidates, host, bounds->lately_ns) : -ENOMEM;

	memset(&host->qps, 0, sizeof(host->qps));
	for (size_t i = 0; i < count && !err; i++) {
		enum rscope_qp_rank rank = candidates[i].rank;
		struct rscope_local_qp *copy;

		if (taken[rank]++ >= bounds->of_rank[rank] || host->qps.count == bounds->in_all) {
			host->omitted_qps += rank != RSCOPE_RANK_PAST;
			continue;
		}
		copy = rscope_list_add(&host->qps);
		if (copy)
			*copy = *candidates[i].qp;
		else
			err = -ENOMEM;
	}
	free(candidates);
	return err;
}

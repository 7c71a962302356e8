// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/work/translate.h"

#include <infiniband/verbs.h>
#include <math.h>

#include "datapath/wire/roce.h"
#include "host/owners/rdma_netlink.h"
#include "model/flow.h"

_Static_assert((int)RSCOPE_TRACED_SEND == RSCOPE_WORK_SEND &&
		       (int)RSCOPE_TRACED_RECEIVE == RSCOPE_WORK_RECEIVE,
	       "a sheet's kinds of work are the model's");

/* No honest count comes near it, and readers of JSON take no more than 63 bits. */
#define LARGEST_COUNT (1ULL << 60)
#define LARGEST_ERRNO 4095
#define FLOW_LABEL_BITS 0xfffff

void rscope_take_text(char *to, const char *from, size_t size)
{
	snprintf(to, size, "%.*s", (int)size - 1, from);
	rscope_defuse(to);
}

static uint64_t count_of(uint64_t told)
{
	return rscope_min(told, LARGEST_COUNT);
}

static uint8_t kind_of(uint32_t told)
{
	return told < RSCOPE_WORK_KINDS ? told : RSCOPE_WORK_UNKNOWN;
}

static struct rscope_qp_peer peer_of(const struct rscope_traced_place *place)
{
	if (rscope_addr_is_unspecified(&place->peer))
		return (struct rscope_qp_peer){ 0 };
	return (struct rscope_qp_peer){ place->peer, (uint16_t)place->service_port };
}

static void take_path(struct rscope_local_qp *qp, const struct rscope_traced_story *story)
{
	struct rscope_qp_path *path = &qp->path;

	if (story->has_retries)
		qp->retries =
			(struct rscope_qp_retries){ true, story->timeout % 32,
						    story->retry_count % 8, story->rnr_retry % 8 };
	if (!story->has_path)
		return;
	path->known = true;
	path->service_level = story->service_level % 16;
	if (story->mtu >= IBV_MTU_256 && story->mtu <= IBV_MTU_4096)
		path->mtu = 128 << story->mtu;
	if (!story->has_grh)
		return;
	path->has_grh = true;
	path->gid_index = story->place.gid_index;
	path->traffic_class = story->traffic_class;
	path->flow_label = story->flow_label & FLOW_LABEL_BITS;
	path->source = story->source;
	if (story->is_rocev2)
		path->source_port = path->flow_label ? rscope_label_port(path->flow_label)
						     : rscope_derived_port(qp->qpn, qp->remote_qpn);
}

static uint8_t fatal_event_of(uint8_t told)
{
	switch (told) {
	case IBV_EVENT_QP_REQ_ERR:
		return RSCOPE_EVENT_QP_REQ_ERR;
	case IBV_EVENT_QP_ACCESS_ERR:
		return RSCOPE_EVENT_QP_ACCESS_ERR;
	case IBV_EVENT_CQ_ERR:
		return RSCOPE_EVENT_CQ_ERR;
	default:
		return RSCOPE_EVENT_QP_FATAL;
	}
}

/* Flushes after its owner's own move to the error state are no failure. */
static void take_state(struct rscope_local_qp *qp, const struct rscope_traced_qp *slot,
		       uint64_t now_ns)
{
	const struct rscope_traced_story *story = &slot->story;
	uint64_t broken_ns = rscope_min(slot->broken_ns, now_ns);
	unsigned int state = story->state;

	qp->times = (struct rscope_qp_times){ rscope_min(story->created_ns, now_ns),
					      rscope_min(story->init_ns, now_ns),
					      rscope_min(story->rtr_ns, now_ns),
					      rscope_min(story->rts_ns, now_ns),
					      rscope_min(story->err_ns, now_ns) };
	qp->gone_ns = rscope_min(story->gone_ns, now_ns);
	qp->fatal_event_ns = rscope_min(story->fatal_event_ns, now_ns);
	if (qp->fatal_event_ns)
		qp->fatal_event = fatal_event_of(story->fatal_event);
	if (broken_ns && state != IBV_QPS_ERR && state != IBV_QPS_RESET)
		state = story->type == IBV_QPT_RC || !slot->errors ? IBV_QPS_ERR : IBV_QPS_SQE;
	if (qp->times.err_ns && qp->times.err_ns <= broken_ns)
		broken_ns = 0;
	qp->failed_ns = rscope_earlier(broken_ns, qp->fatal_event_ns);
	snprintf(qp->state, sizeof(qp->state), "%s", rscope_qp_state_name(state));
	snprintf(qp->type, sizeof(qp->type), "%s", rscope_qp_type_name(story->type));
}

/* It takes the samples of a bucket to be spread evenly. */
static uint64_t latency_quantile(const struct rscope_traced_qp *slot, uint64_t samples,
				 double fraction)
{
	double rank = fraction * (double)samples;

	for (unsigned int bucket = 0; bucket < RSCOPE_LATENCY_BUCKETS; bucket++) {
		double here = (double)slot->latencies[bucket];
		uint64_t start = bucket ? rscope_latency_bucket_start(bucket) : 0;
		uint64_t width = rscope_latency_bucket_start(bucket + 1) - start;

		if (here > 0 && here >= rank)
			return rscope_min(start + (uint64_t)((double)width * rank / here),
					  slot->latency_max_ns);
		rank -= here;
	}
	return count_of(slot->latency_max_ns);
}

static void raise_to(uint64_t *count, uint64_t told)
{
	*count = rscope_max(*count, count_of(told));
}

static void take_counts(struct rscope_work *work, const struct rscope_traced_qp *slot)
{
	const struct rscope_traced_posts *posts = &slot->posts;
	struct rscope_work_counts *counts = &work->counts;
	uint64_t samples = 0;

	raise_to(&counts->sends, posts->requests[RSCOPE_TRACED_SEND]);
	raise_to(&counts->writes, posts->requests[RSCOPE_TRACED_WRITE]);
	raise_to(&counts->reads, posts->requests[RSCOPE_TRACED_READ]);
	raise_to(&counts->atomics, posts->requests[RSCOPE_TRACED_ATOMIC]);
	raise_to(&counts->sent_bytes,
		 posts->bytes[RSCOPE_TRACED_SEND] + posts->bytes[RSCOPE_TRACED_WRITE]);
	raise_to(&counts->read_bytes, posts->bytes[RSCOPE_TRACED_READ]);
	raise_to(&counts->receives, slot->receives);
	raise_to(&counts->received_bytes, slot->received_bytes);
	raise_to(&counts->completions, slot->completions);
	raise_to(&counts->errors, slot->errors);
	raise_to(&counts->flushes, slot->flushes);
	work->largest_completed = rscope_min(slot->largest_completed, UINT32_MAX);
	for (int bucket = 0; bucket < RSCOPE_LATENCY_BUCKETS; bucket++)
		samples += slot->latencies[bucket];
	if (!samples)
		return;
	raise_to(&counts->latency_samples, samples);
	raise_to(&counts->latency_sum_ns, slot->latency_sum_ns);
	work->latency_p50_ns = latency_quantile(slot, samples, 0.5);
	work->latency_p99_ns = latency_quantile(slot, samples, 0.99);
	work->latency_max_ns = count_of(slot->latency_max_ns);
}

/* The story is up to a tick older than the counts. */
static void take_waits(struct rscope_local_qp *qp, const struct rscope_traced_qp *slot,
		       uint64_t now_ns)
{
	const struct rscope_traced_story *story = &slot->story;
	const struct rscope_traced_stall *stall = &story->stall;
	struct rscope_work *work = &qp->work;
	uint64_t last_ns = qp->gone_ns ?: now_ns;
	bool has_moved = story->waiting_for != slot->reaped;

	if (!slot->broken_ns)
		work->outstanding = count_of(rscope_elapsed(slot->reaped, slot->signalled));
	if (work->outstanding)
		work->oldest_ns = has_moved ? last_ns : rscope_min(story->waiting_ns, now_ns) ?: last_ns;
	work->completed_ns = rscope_min(story->completed_ns, now_ns);
	work->polled_ns = rscope_min(story->polled_ns, now_ns);
	if (has_moved && slot->completions && slot->reaped <= slot->completions)
		work->completed_ns = work->polled_ns = last_ns;
	else if (!work->completed_ns && slot->receives && !stall->since_ns)
		work->completed_ns = last_ns;
	if (slot->error.ns)
		work->error =
			(struct rscope_failed_work){ rscope_min(slot->error.ns, now_ns),
						     slot->error.status, slot->error.vendor_error,
						     slot->error.bytes, kind_of(slot->error.kind) };
	if (!stall->since_ns)
		return;
	work->stall = (struct rscope_stalled_work){
		.since_ns = rscope_min(stall->since_ns, now_ns),
		.until_ns = rscope_min(rscope_max(stall->until_ns, stall->since_ns), now_ns),
		.requests = count_of(stall->requests),
		.bytes = stall->bytes,
		.kind = kind_of(stall->kind),
		.polling = stall->polling,
		.lasts = stall->lasts && work->outstanding && !has_moved && !qp->gone_ns,
	};
}

static uint64_t operations_in(const struct rscope_work_counts *counts)
{
	return counts->sends + counts->writes + counts->reads + counts->atomics + counts->receives;
}

static uint64_t bytes_in(const struct rscope_work_counts *counts)
{
	return counts->sent_bytes + counts->read_bytes + counts->received_bytes;
}

void rscope_translate_qp(struct rscope_sheet_row *row, const struct rscope_traced_qp *slot,
			 const struct rscope_owner *owner, uint64_t now_ns)
{
	const struct rscope_traced_story *story = &slot->story;
	bool is_same = row->life && row->life == story->life;
	struct rscope_work_counts before =
		is_same ? row->qp.work.counts : (struct rscope_work_counts){ 0 };
	double seconds = is_same ? (double)rscope_elapsed(row->read_ns, now_ns) / 1e9 : 0;
	struct rscope_local_qp *qp = &row->qp;
	struct rscope_work *work = &qp->work;

	*row = (struct rscope_sheet_row){ .life = story->life, .read_ns = now_ns };
	rscope_take_text(qp->device, story->place.device, sizeof(qp->device));
	qp->owner = *owner;
	qp->port = story->place.port % 256;
	qp->qpn = story->place.qpn & RSCOPE_24_BITS;
	qp->remote_qpn = story->remote_qpn & RSCOPE_24_BITS;
	qp->peer = peer_of(&story->place);
	take_path(qp, story);
	take_state(qp, slot, now_ns);
	if (story->is_blind)
		return;
	work->known = true;
	work->counts = before;
	take_counts(work, slot);
	take_waits(qp, slot, now_ns);
	work->operations_per_second = work->bytes_per_second = NAN;
	if (seconds > 0) {
		work->operations_per_second =
			(double)(operations_in(&work->counts) - operations_in(&before)) / seconds;
		work->bytes_per_second =
			(double)(bytes_in(&work->counts) - bytes_in(&before)) / seconds;
	}
}

static void take_attempts(struct rscope_attempts *attempts,
			  const struct rscope_traced_failure *told,
			  const struct rscope_owner *owner, uint64_t now_ns)
{
	*attempts = (struct rscope_attempts){
		.owner = *owner,
		.port = told->place.port % 256,
		.qpn = told->place.qpn & RSCOPE_24_BITS,
		.peer = peer_of(&told->place),
		.count = count_of(told->count),
		.last_ns = rscope_min(told->last_ns, now_ns),
	};
	attempts->first_ns = rscope_earlier(told->first_ns, attempts->last_ns);
	rscope_take_text(attempts->device, told->place.device, sizeof(attempts->device));
}

static uint8_t cause_of(const struct rscope_traced_failure *told)
{
	static const uint8_t shown_by[] = {
		[RSCOPE_CLUE_OVER_MEMLOCK] = RSCOPE_CAUSE_MEMLOCK,
		[RSCOPE_CLUE_EMPTY_GID] = RSCOPE_CAUSE_EMPTY_GID,
		[RSCOPE_CLUE_GID_MISMATCH] = RSCOPE_CAUSE_GID_MISMATCH,
		[RSCOPE_CLUE_BAD_MASK] = RSCOPE_CAUSE_BAD_MASK,
	};

	if (told->clue && told->clue < RSCOPE_ARRAY_SIZE(shown_by))
		return shown_by[told->clue];
	if (told->call == RSCOPE_CALL_REG_MR && told->error == EFAULT)
		return RSCOPE_CAUSE_BAD_ADDRESS;
	if (told->has_gid_index && (told->error == ETIMEDOUT || told->error == EHOSTUNREACH))
		return RSCOPE_CAUSE_NO_NEIGHBOUR;
	if (told->has_gid_index && told->error == ENETUNREACH)
		return RSCOPE_CAUSE_NO_ROUTE;
	return RSCOPE_CAUSE_UNKNOWN;
}

void rscope_translate_verb(struct rscope_failed_verb *verb,
			   const struct rscope_traced_failure *told,
			   const struct rscope_owner *owner, uint64_t now_ns)
{
	static const char *const names[RSCOPE_CALL_CONNECT] = {
		[RSCOPE_CALL_REG_MR] = "ibv_reg_mr",
		[RSCOPE_CALL_REG_DMABUF_MR] = "ibv_reg_dmabuf_mr",
		[RSCOPE_CALL_CREATE_CQ] = "ibv_create_cq",
		[RSCOPE_CALL_CREATE_QP] = "ibv_create_qp",
		[RSCOPE_CALL_MODIFY_QP] = "ibv_modify_qp",
	};

	*verb = (struct rscope_failed_verb){
		.error = rscope_min(told->error, LARGEST_ERRNO),
		.cause = cause_of(told),
		.has_gid_index = told->has_gid_index,
		.gid_index = told->has_gid_index ? told->place.gid_index : 0,
		.asked_bytes = count_of(told->asked_bytes),
		.pinned_bytes = count_of(told->pinned_bytes),
		.limit_bytes = count_of(told->limit_bytes),
	};
	snprintf(verb->verb, sizeof(verb->verb), "%s", names[told->call]);
	take_attempts(&verb->attempts, told, owner, now_ns);
}

void rscope_translate_connect(struct rscope_failed_connect *connect,
			      const struct rscope_traced_failure *told,
			      const struct rscope_owner *owner, uint64_t now_ns)
{
	*connect = (struct rscope_failed_connect){
		.outcome = RSCOPE_CONNECT_ERROR,
		.reject_reason = told->reject_reason,
		.error = rscope_min(told->error, LARGEST_ERRNO),
		.connected_ns = rscope_min(told->connected_ns, now_ns),
	};
	if (told->clue == RSCOPE_CLUE_REJECTED)
		connect->outcome = RSCOPE_CONNECT_REJECTED;
	else if (told->clue == RSCOPE_CLUE_UNANSWERED)
		connect->outcome = RSCOPE_CONNECT_UNANSWERED;
	else if (told->clue == RSCOPE_CLUE_UNRESOLVED)
		connect->outcome = RSCOPE_CONNECT_NO_ADDRESS;
	take_attempts(&connect->attempts, told, owner, now_ns);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/verbs/deaths.h"

#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "findings/registry.h"

#define ACK_TIMEOUT_UNIT_NS 4096ULL
#define LONGEST_TIMEOUT 31

/* With its headers, a packet of this much fits any path: IPv6 asks for 1,280 bytes. */
#define ALWAYS_FITS_BYTES 1024

struct cause {
	const char *id;
	const char *meaning;
};

static const struct cause other_status = { "local-error", "the NIC could not carry it out" };

static const struct cause statuses[] = {
	[IBV_WC_LOC_LEN_ERR] = { "local-error", "it is longer than the port or its buffers allow" },
	[IBV_WC_LOC_QP_OP_ERR] = { "local-error", "the NIC found the work request inconsistent" },
	[IBV_WC_LOC_PROT_ERR] = { "local-error",
				  "its lkey is wrong, or its buffer is outside that region" },
	[IBV_WC_MW_BIND_ERR] = { "local-error", "the memory window could not be bound" },
	[IBV_WC_BAD_RESP_ERR] = { "invalid-request",
				  "the peer's response was not the one expected" },
	[IBV_WC_LOC_ACCESS_ERR] = { "remote-access-error",
				    "this host refused the rkey or the range of the peer's WRITE" },
	[IBV_WC_REM_INV_REQ_ERR] = { "invalid-request", "the responder refused it as invalid" },
	[IBV_WC_REM_ACCESS_ERR] = { "remote-access-error",
				    "the peer refused its rkey, its range or its kind of access" },
	[IBV_WC_REM_OP_ERR] = { "remote-operation-error", "the peer had a fault of its own" },
	[IBV_WC_RETRY_EXC_ERR] = { "retries-exceeded", "the peer did not answer" },
	[IBV_WC_RNR_RETRY_EXC_ERR] = { "rnr-retries-exceeded", "the peer had no receive posted" },
	[IBV_WC_REM_INV_RD_REQ_ERR] = { "invalid-request", "the responder refused it as invalid" },
	[IBV_WC_REM_ABORT_ERR] = { "remote-operation-error", "the peer gave the operation up" },
	[IBV_WC_RESP_TIMEOUT_ERR] = { "retries-exceeded", "the peer did not answer" },
};

static const struct cause long_message = {
	"invalid-request",
	"the peer's message is longer than its buffer, or its packets are not of this QP's MTU"
};

static const struct cause events[RSCOPE_FATAL_EVENTS] = {
	[RSCOPE_EVENT_QP_FATAL] = { "local-error", "the NIC could not go on with it" },
	[RSCOPE_EVENT_QP_REQ_ERR] = { "invalid-request",
				      "this host refused a request of the peer's as invalid" },
	[RSCOPE_EVENT_QP_ACCESS_ERR] = { "remote-access-error",
					 "this host refused the rkey or the range of a request of the peer's" },
	[RSCOPE_EVENT_CQ_ERR] = { "local-error",
				  "its CQ overran, since it is too small or is polled too seldom" },
	[RSCOPE_EVENT_RECOVERY] = { "connection-lost",
				    "its module gave it up after an error, a timeout or the peer's hanging up" },
};

static const struct cause *cause_of(const struct rscope_local_qp *qp)
{
	const struct rscope_failed_work *error = &qp->work.error;

	if (!error->ns)
		return &events[qp->fatal_event];
	if (error->status == IBV_WC_LOC_LEN_ERR && error->kind == RSCOPE_WORK_RECEIVE)
		return &long_message;
	if (error->status < RSCOPE_ARRAY_SIZE(statuses) && statuses[error->status].id)
		return &statuses[error->status];
	return &other_status;
}

struct rscope_qp_spell rscope_death_spell(const struct rscope_judged_qp *judged)
{
	uint64_t ns = rscope_qp_proven_failure(judged->qp);

	if (!ns || strcmp(cause_of(judged->qp)->id ?: "", judged->kind->id) != 0)
		return (struct rscope_qp_spell){ 0 };
	return (struct rscope_qp_spell){ .began_ns = ns, .active_ns = ns };
}

struct rscope_text rscope_request_text(unsigned int kind, uint32_t bytes)
{
	struct rscope_text text = { "a request" };

	if (kind == RSCOPE_WORK_SEND || kind == RSCOPE_WORK_WRITE || kind == RSCOPE_WORK_READ)
		snprintf(text.s, sizeof(text.s), "a %s of %.32s", rscope_work_kind_name(kind),
			 PLURAL(bytes, "byte"));
	else if (kind == RSCOPE_WORK_ATOMIC || kind == RSCOPE_WORK_RECEIVE)
		snprintf(text.s, sizeof(text.s), "%s %s", kind == RSCOPE_WORK_ATOMIC ? "an" : "a",
			 rscope_work_kind_name(kind));
	return text;
}

void rscope_say_past(struct rscope_finding *finding, const struct rscope_local_qp *qp,
		     uint32_t bytes)
{
	const struct rscope_work *work = &qp->work;
	uint32_t packet = qp->path.mtu ? rscope_min(bytes, qp->path.mtu) : bytes;

	if (!work->counts.completions && !work->counts.receives) {
		rscope_say(finding,
			   " Nothing has ever completed on it, so the path may never have worked");
		if (qp->path.has_grh)
			rscope_say(finding, " from GID index %u with traffic class %u",
				   qp->path.gid_index, qp->path.traffic_class);
		rscope_say(finding, ".");
	} else if (work->counts.completions && packet > work->largest_completed &&
		   packet >= ALWAYS_FITS_BYTES) {
		rscope_say(
			finding,
			" Requests of up to %u bytes have succeeded, and none with packets of %u, so an MTU on the way may be too small.",
			work->largest_completed, packet);
	} else {
		rscope_say(finding, " It had worked until then, with %s.",
			   PLURAL(work->counts.completions + work->counts.receives, "completion"));
	}
}

uint64_t rscope_retrying_ns(const struct rscope_local_qp *qp)
{
	const struct rscope_qp_retries *retries = &qp->retries;

	if (!retries->known || !retries->timeout || retries->timeout > LONGEST_TIMEOUT)
		return 0;
	return (retries->retry_count + 1) * (ACK_TIMEOUT_UNIT_NS << retries->timeout);
}

static void say_settings(struct rscope_finding *finding, const struct rscope_local_qp *qp)
{
	const struct rscope_failed_work *error = &qp->work.error;

	if (!strcmp(finding->id, "invalid-request") && qp->path.mtu) {
		rscope_cite(finding, "mtu", qp->path.mtu);
		rscope_say(finding, " Its path MTU is %u; the peer's may differ.", qp->path.mtu);
	} else if (error->ns && error->status == IBV_WC_RNR_RETRY_EXC_ERR && qp->retries.known) {
		rscope_cite(finding, "rnr_retry", qp->retries.rnr_retry);
		rscope_say(finding, " Its rnr_retry is %u.", qp->retries.rnr_retry);
	} else if (error->ns && error->status == IBV_WC_RETRY_EXC_ERR) {
		if (rscope_retrying_ns(qp))
			rscope_say(finding,
				   " With timeout %u and retry_cnt %u, it tried for about %s.",
				   qp->retries.timeout, qp->retries.retry_count,
				   rscope_duration_text(rscope_retrying_ns(qp)).s);
		rscope_say_past(finding, qp, error->bytes);
	}
}

void rscope_explain_death(struct rscope_finding *finding, const struct rscope_judged_qp *first)
{
	const struct rscope_local_qp *qp = first->qp;
	const struct rscope_failed_work *error = &qp->work.error;

	rscope_say(finding, "%s failed: %s. ", rscope_qp_text(qp).s, cause_of(qp)->meaning);
	if (error->ns) {
		rscope_cite(finding, "status", error->status);
		rscope_cite(finding, "vendor_error", error->vendor_error);
		rscope_say(finding, "The status of %s was %s (%u)",
			   rscope_request_text(error->kind, error->bytes).s,
			   rscope_status_name(error->status), error->status);
		if (error->vendor_error)
			rscope_say(finding, ", with vendor code %#x", error->vendor_error);
		rscope_say(finding, ".");
	} else if (qp->fatal_event == RSCOPE_EVENT_RECOVERY) {
		rscope_say(finding, "It ended in %s, which nobody on this host asked for.",
			   rscope_fatal_event_name(qp->fatal_event));
	} else {
		rscope_say(finding, "The NIC raised %s.", rscope_fatal_event_name(qp->fatal_event));
	}
	say_settings(finding, qp);
}

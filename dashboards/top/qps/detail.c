// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A local QP in the detail pane, with what went wrong first. */
#include <inttypes.h>

#include "top/qps/rows.h"

/* The unit of a QP's ACK timeout, in which 0 is for ever. As an RNR retry count, 7 is. */
#define TIMEOUT_UNIT_NS 4096ULL
#define LONGEST_TIMEOUT 31
#define ENDLESS_RNR_RETRIES 7

static void write_time(struct top_pen *pen, const struct rscope_snapshot *snapshot,
		       const char *what, uint64_t ns)
{
	if (ns)
		top_item(pen, TOP_PLAIN, "%s %s", what, top_time_of_day(snapshot, ns).s);
}

static void write_failure(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			  const struct rscope_local_qp *qp)
{
	const struct rscope_failed_work *error = &qp->work.error;

	if (error->ns) {
		top_section(pen, "Error");
		top_item(pen, TOP_ERROR, "%s at %s", rscope_status_name(error->status),
			 top_time_of_day(snapshot, error->ns).s);
		if (error->kind)
			top_item(pen, TOP_PLAIN, "on a %s of %s",
				 rscope_work_kind_name(error->kind),
				 rscope_bytes_text(error->bytes).s);
		top_item(pen, TOP_PLAIN, "vendor code 0x%x", error->vendor_error);
	}
	if (qp->fatal_event) {
		top_section(pen, "Event");
		top_item(pen, TOP_ERROR, "%s at %s", rscope_fatal_event_name(qp->fatal_event),
			 top_time_of_day(snapshot, qp->fatal_event_ns).s);
	}
}

static void write_stall(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			const struct rscope_stalled_work *stall)
{
	if (!stall->since_ns)
		return;
	top_section(pen, "Stall");
	top_item(pen, stall->lasts ? TOP_ERROR : TOP_WARNING, "%s %s for %s from %s",
		 rscope_count_text(stall->requests, "request").s,
		 stall->lasts ? "waiting" : "waited",
		 rscope_duration_text(rscope_elapsed(stall->since_ns, stall->until_ns)).s,
		 top_time_of_day(snapshot, stall->since_ns).s);
	if (stall->kind)
		top_item(pen, TOP_PLAIN, "the oldest a %s of %s",
			 rscope_work_kind_name(stall->kind), rscope_bytes_text(stall->bytes).s);
	top_item(pen, TOP_PLAIN, "the program %s%s polling", stall->lasts ? "is" : "was",
		 stall->polling ? "" : " not");
}

static void write_counts(struct top_pen *pen, const struct rscope_work_counts *counts)
{
	const struct {
		const char *noun;
		uint64_t count;
	} items[] = {
		{ "SEND", counts->sends },	 { "WRITE", counts->writes },
		{ "READ", counts->reads },	 { "atomic", counts->atomics },
		{ "receive", counts->receives }, { "completion", counts->completions },
		{ "error", counts->errors },	 { "flushed request", counts->flushes },
	};

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(items); i++)
		if (items[i].count)
			top_item(pen, TOP_PLAIN, "%s",
				 rscope_count_text(items[i].count, items[i].noun).s);
	top_item(pen, TOP_PLAIN, "%s in all",
		 rscope_bytes_text((double)rscope_work_bytes(counts)).s);
}

static void write_work(struct top_pen *pen, const struct rscope_snapshot *snapshot,
		       const struct rscope_local_qp *qp)
{
	const struct rscope_work *work = &qp->work;
	uint64_t wait_ns = rscope_qp_wait(qp, snapshot->now_ns);

	top_section(pen, "Work");
	if (!work->known) {
		top_wrap(pen, TOP_DIM, "not seen: %s",
			 qp->owner.pid || !*qp->owner.command
				 ? "start its program with 'rdmascope trace'"
				 : "the kernel's own posts cannot be traced");
		return;
	}
	if (!isnan(work->operations_per_second) && !isnan(work->bytes_per_second))
		top_item(pen, TOP_PLAIN, "%s op/s, %s/s",
			 top_quantity(work->operations_per_second).s,
			 rscope_bytes_text(work->bytes_per_second).s);
	top_item(pen, TOP_PLAIN, "%" PRIu64 " outstanding", work->outstanding);
	if (wait_ns)
		top_item(pen, TOP_PLAIN, "the oldest for %s", rscope_duration_text(wait_ns).s);
	write_counts(pen, &work->counts);
	write_time(pen, snapshot, "last completion", work->completed_ns);
	write_time(pen, snapshot, "last poll", work->polled_ns);
	top_section(pen, "Latency");
	if (!work->latency_p50_ns) {
		top_wrap(pen, TOP_PLAIN, "not measured: no request that was timed has completed");
		return;
	}
	top_item(pen, TOP_STRONG, "p50 %s", rscope_duration_text(work->latency_p50_ns).s);
	top_item(pen, TOP_STRONG, "p99 %s", rscope_duration_text(work->latency_p99_ns).s);
	top_item(pen, TOP_PLAIN, "max %s", rscope_duration_text(work->latency_max_ns).s);
	top_item(pen, TOP_DIM, "from post to poll, with queueing");
}

static void write_path(struct top_pen *pen, const struct rscope_local_qp *qp)
{
	const struct rscope_qp_path *path = &qp->path;

	top_section(pen, "QP's path");
	if (!path->known) {
		top_wrap(pen, TOP_DIM, "not seen");
		return;
	}
	if (path->mtu)
		top_item(pen, TOP_PLAIN, "MTU %u", path->mtu);
	if (path->has_grh) {
		top_item(pen, TOP_PLAIN, "GID index %u", path->gid_index);
		top_item(pen, TOP_PLAIN, "traffic class %u (DSCP %u)", path->traffic_class,
			 rscope_qp_dscp(qp));
		top_item(pen, TOP_PLAIN, "flow label 0x%x", path->flow_label);
	}
	if (path->source_port)
		top_item(pen, TOP_PLAIN, "UDP port %u", path->source_port);
	top_item(pen, TOP_PLAIN, "SL %u", path->service_level);
}

static void write_retries(struct top_pen *pen, const struct rscope_qp_retries *retries)
{
	uint64_t timeout_ns = TIMEOUT_UNIT_NS << rscope_min(retries->timeout, LONGEST_TIMEOUT);

	if (!retries->known)
		return;
	top_section(pen, "Retries");
	top_item(pen, TOP_PLAIN, "timeout %u (%s)", retries->timeout,
		 retries->timeout ? rscope_duration_text(timeout_ns).s : "for ever");
	top_item(pen, TOP_PLAIN, "retry count %u", retries->retry_count);
	top_item(pen, TOP_PLAIN, "RNR retry %u%s", retries->rnr_retry,
		 retries->rnr_retry == ENDLESS_RNR_RETRIES ? " (for ever)" : "");
}

static void write_states(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			 const struct rscope_local_qp *qp)
{
	top_section(pen, "States");
	top_item(pen, qp->failed_ns ? TOP_ERROR : TOP_PLAIN, "%s %s", qp->gone_ns ? "last" : "now",
		 *rscope_qp_state(qp) ? qp->state : "not known");
	write_time(pen, snapshot, "created", qp->times.created_ns);
	write_time(pen, snapshot, "INIT", qp->times.init_ns);
	write_time(pen, snapshot, "RTR", qp->times.rtr_ns);
	write_time(pen, snapshot, "RTS", qp->times.rts_ns);
	write_time(pen, snapshot, "moved to ERR", qp->times.err_ns);
	write_time(pen, snapshot, "seen in error", qp->failed_ns);
	write_time(pen, snapshot, "gone", qp->gone_ns);
}

static void write_sources(struct top_pen *pen, const struct rscope_host *host,
			  const struct rscope_local_qp *qp)
{
	top_section(pen, "Told by");
	if (qp->listed)
		top_item(pen, TOP_PLAIN, "RDMA netlink (state)");
	if (qp->kernel_traced)
		top_item(pen, TOP_PLAIN, "the kernel's verbs layer (set-up and events)");
	if (qp->work.known)
		top_item(pen, TOP_PLAIN, "its program (work%s)",
			 qp->kernel_traced ? "" : " and set-up");
	if (!qp->kernel_traced && *host->tracing_missing) {
		top_section(pen, "");
		top_wrap(pen, TOP_DIM, "%s", host->tracing_missing);
	}
}

void top_write_qp_detail(struct top_pen *pen, const struct rscope_snapshot *snapshot,
			 const struct rscope_local_qp *qp)
{
	write_failure(pen, snapshot, qp);
	write_stall(pen, snapshot, &qp->work.stall);
	write_work(pen, snapshot, qp);
	write_path(pen, qp);
	write_retries(pen, &qp->retries);
	write_states(pen, snapshot, qp);
	write_sources(pen, &snapshot->host, qp);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The view of the processes and kernel modules that own QPs. */
#include <errno.h>
#include <string.h>

#include "top/qps/rows.h"
#include "top/scope.h"
#include "top/trend.h"
#include "top/views/detail.h"
#include "top/views/readings.h"

#define MOST_QPS 32
#define MOST_SOCKETS 8

enum figure {
	QPS,
	FAILED_QPS,
	REFERENCES,
	MISSES,
	MISS_RATIO
};

struct owner_sum {
	double packets_per_second;
	double bytes_per_second;
	bool has_flows;
	struct top_row of_qps; /* only its figures and its style */
};

static uint64_t identify(const struct rscope_owner *owner)
{
	/* A process can rename itself, and a module has only its name. */
	return owner->pid ? owner->pid : rscope_digest(0, owner->command, strlen(owner->command));
}

static double figure(const struct top_row *row, int which)
{
	const struct rscope_process *process = row->item;

	switch (which) {
	case QPS:
		return process->qps;
	case FAILED_QPS:
		return process->failed_qps;
	case REFERENCES:
		return top_reading_rate(&process->llc.references);
	case MISSES:
		return top_reading_rate(&process->llc.misses);
	default:
		return top_miss_ratio(&process->llc);
	}
}

static struct top_cell job(const struct top_row *row, int unused)
{
	if (*row->owner->job)
		return top_cell("%s", row->owner->job);
	if (*row->owner->pod_name)
		return top_cell("%s", rscope_pod_text(row->owner).s);
	return *row->owner->pod ? top_cell("pod:%.8s", row->owner->pod) : top_cell("-");
}

static struct top_cell peer(const struct top_row *row, int unused)
{
	const struct rscope_process *process = row->item;

	return top_words_or_dash(top_cell("%s%s", rscope_qp_peer_text(&process->peer).s,
					  process->has_other_peers ? "+" : "")
					 .s);
}

static struct top_cell cgroup(const struct top_row *row, int unused)
{
	return top_words_or_dash(row->owner->cgroup);
}

static const struct top_column columns[] = {
	TOP_MARK_COLUMN("X it has a QP that is in error or stalled"),
	{ "OWNER", "the command, or a [kernel module]", TOP_ESSENTIAL, .words = top_owner_words },
	{ "PID", "its process ID", TOP_ESSENTIAL, .number = top_pid_number, .format = top_integer },
	{ "JOB", "its Slurm job, or its pod's name or the start of its UID", TOP_ESSENTIAL,
	  .words = job },
	{ "QPS", "the QPs that it has", TOP_ESSENTIAL, .number = figure, .which = QPS,
	  .format = top_integer },
	{ "FAILED", "those that are in error", TOP_ESSENTIAL, TOP_QUANTITY(figure, FAILED_QPS) },
	{ "PEER", "its QPs' peer and service port; + if it has other peers", TOP_IMPORTANT,
	  .words = peer },
	{ "PKT/s", "its flows' packets a second, where packets are seen", TOP_USEFUL,
	  TOP_QUANTITY(top_rate_number, TOP_PACKETS) },
	{ "B/s", "its flows' payload bytes a second, or else its traced QPs'", TOP_ESSENTIAL,
	  TOP_QUANTITY(top_rate_number, TOP_BYTES) },
	TOP_TREND_COLUMN(TOP_USEFUL),
	{ "LLC/s", "its last-level cache references a second", TOP_IMPORTANT,
	  TOP_QUANTITY(figure, REFERENCES) },
	{ "MISS/s", "those that missed", TOP_ESSENTIAL, TOP_QUANTITY(figure, MISSES) },
	{ "MISS", "misses as a share of references", TOP_ESSENTIAL,
	  TOP_PERCENT(figure, MISS_RATIO) },
	{ "CGROUP", "its control group", TOP_USEFUL, .words = cgroup, .fills = true },
};

static int sum_flows(const struct rscope_snapshot *snapshot, struct rscope_hash *sums)
{
	for (size_t i = 0; i < snapshot->flows.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];
		struct rscope_key key = top_identity_key(identify(rscope_flow_owner(flow)));
		struct owner_sum *sum;

		if (!rscope_owner_is_known(rscope_flow_owner(flow)))
			continue;
		sum = rscope_hash_find_or_add(sums, &key);
		if (!sum)
			return -ENOMEM;
		sum->has_flows = true;
		sum->packets_per_second += flow->recent.packets_per_second;
		sum->bytes_per_second += flow->recent.bytes_per_second;
	}
	return 0;
}

static int sum_qps(const struct rscope_snapshot *snapshot, struct rscope_hash *sums)
{
	rscope_list_for_each(qp, &snapshot->host.qps) {
		struct rscope_key key = top_identity_key(identify(&qp->owner));
		struct owner_sum *sum = rscope_hash_find_or_add(sums, &key);

		if (!sum)
			return -ENOMEM;
		if (!sum->of_qps.qps.worst)
			sum->of_qps = (struct top_row){ .kind = TOP_OF_QPS,
							.bytes_per_second = TOP_NOT_MEASURED };
		top_add_qp(&sum->of_qps, snapshot, qp);
	}
	return 0;
}

static int add_process(struct top_rows *rows, const struct rscope_process *process,
		       const struct rscope_hash *sums)
{
	struct rscope_key key = top_identity_key(identify(&process->owner));
	const struct owner_sum *sum = rscope_hash_find(sums, &key);
	struct top_row *row = top_add_row(rows, process, identify(&process->owner));

	if (!row)
		return -ENOMEM;
	row->owner = &process->owner;
	row->style = process->failed_qps || (sum && sum->of_qps.urgent) ? TOP_ERROR : TOP_PLAIN;
	row->troubles = process->failed_qps;
	/* With no flow in sight, it may yet be busy on a port whose packets cannot be seen. */
	row->packets_per_second = row->bytes_per_second = TOP_NOT_MEASURED;
	if (sum && sum->has_flows) {
		row->packets_per_second = sum->packets_per_second;
		row->bytes_per_second = sum->bytes_per_second;
	} else if (sum) {
		row->bytes_per_second = sum->of_qps.bytes_per_second;
	}
	return 0;
}

static int list(const struct rscope_snapshot *snapshot, struct top_rows *rows)
{
	const struct rscope_host *host = &snapshot->host;
	struct rscope_hash sums;
	int status;

	if (!host->processes.count)
		return 0;
	rscope_hash_init(&sums, sizeof(struct owner_sum));
	status = sum_flows(snapshot, &sums) ?: sum_qps(snapshot, &sums);
	for (size_t i = 0; !status && i < host->processes.count; i++)
		status = add_process(rows, &host->processes.items[i], &sums);
	rscope_hash_clear(&sums);
	return status;
}

static enum top_style urgency(const struct rscope_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->host.processes.count; i++)
		if (snapshot->host.processes.items[i].failed_qps)
			return TOP_ERROR;
	return TOP_PLAIN;
}

static const char *why_empty(const struct rscope_snapshot *snapshot)
{
	if (!snapshot->host.present)
		return top_ports_view.why_empty(snapshot);
	return *snapshot->host.owners_missing ? "It is not known which processes have QPs."
					      : "No process has a QP.";
}

static void write_llc(struct top_pen *pen, const struct rscope_llc *llc)
{
	top_item(pen, TOP_PLAIN, "%s LLC references/s",
		 top_quantity(top_reading_rate(&llc->references)).s);
	top_item(pen, TOP_PLAIN, "%s misses/s (%s)", top_quantity(top_reading_rate(&llc->misses)).s,
		 top_percent(top_miss_ratio(llc)).s);
}

static void footnote(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	const struct rscope_host *host = &snapshot->host;

	for (size_t i = 0; i < host->sockets.count && i < MOST_SOCKETS; i++) {
		top_section(pen, top_cell("Socket %u", host->sockets.items[i].id).s);
		write_llc(pen, &host->sockets.items[i].llc);
	}
	if (*host->owners_missing) {
		top_section(pen, "Owners");
		top_wrap(pen, TOP_WARNING, "%s", host->owners_missing);
	}
	if (*host->tracing_missing) {
		top_section(pen, "Kernel");
		top_wrap(pen, TOP_WARNING, "%s", host->tracing_missing);
	}
	if (*host->llc_missing) {
		top_section(pen, "LLC");
		top_wrap(pen, TOP_WARNING, "%s", host->llc_missing);
	}
}

/* Those in error come first, since a process may have thousands. */
static void write_qps(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_host *host = &row->snapshot->host;
	const struct rscope_process *process = row->item;
	int found = 0;

	for (int failed = 1; failed >= 0; failed--) {
		for (size_t i = 0; i < host->qps.count; i++) {
			const struct rscope_local_qp *qp = &host->qps.items[i];

			if (qp->gone_ns || (rscope_qp_condition(qp) > RSCOPE_QP_WELL) != failed ||
			    identify(&qp->owner) != row->identity || found++ >= MOST_QPS)
				continue;
			top_section(pen, found > 1 ? "" : "QPs");
			top_write_qp(pen, row->snapshot, qp);
		}
	}
	/* An agent's report lists only the first few. */
	found = rscope_min(found, MOST_QPS);
	if (found && process->qps > (uint32_t)found)
		top_item(pen, TOP_DIM, "and %u more", process->qps - found);
}

static void detail(struct top_pen *pen, const struct top_row *row)
{
	const struct rscope_process *process = row->item;
	const struct rscope_host *host = &row->snapshot->host;

	top_write_owner(pen, &process->owner);
	top_write_trend(pen, row);
	if (process->llc.references.state || process->llc.misses.state) {
		top_section(pen, "Cache");
		write_llc(pen, &process->llc);
		if (*host->llc_events[0])
			top_item(pen, TOP_DIM, "counted as %s and %s", host->llc_events[0],
				 host->llc_events[1]);
	}
	write_qps(pen, row);
}

const struct top_view top_processes_view = {
	.name = "Processes",
	.short_name = "Procs",
	.columns = columns,
	.column_count = RSCOPE_ARRAY_SIZE(columns),
	.sorted_by = "B/s",
	.has_trends = true,
	.list = list,
	.why_empty = why_empty,
	.detail = detail,
	.scope_of = top_scope_of_process,
	.footnote = footnote,
	.urgency = urgency,
};

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/qps/rows.h"

struct top_row *top_add_qp_row(struct top_rows *rows, const struct rscope_local_qp *qp,
			       uint64_t identity)
{
	struct top_row *row = top_add_row(rows, qp, identity);

	if (!row)
		return NULL;
	row->kind = TOP_OF_QPS;
	row->style = TOP_DIM;
	row->packets_per_second = row->bytes_per_second = TOP_NOT_MEASURED;
	return row;
}

enum top_style top_qp_style(const struct rscope_local_qp *qp)
{
	static const enum top_style styles[] = {
		[RSCOPE_QP_GONE] = TOP_DIM,	    [RSCOPE_QP_WELL] = TOP_PLAIN,
		[RSCOPE_QP_IN_ERROR] = TOP_WARNING, [RSCOPE_QP_RESUMED] = TOP_WARNING,
		[RSCOPE_QP_STALLED] = TOP_ERROR,    [RSCOPE_QP_FAILED] = TOP_ERROR,
	};

	return styles[rscope_qp_condition(qp)];
}

static void add_measured(double *sum, double rate)
{
	if (!isnan(rate))
		*sum = isnan(*sum) ? rate : *sum + rate;
}

static void add_work(struct top_row *row, const struct rscope_snapshot *snapshot,
		     const struct rscope_local_qp *qp)
{
	const struct rscope_work *work = &qp->work;
	struct top_qps *qps = &row->qps;

	if (!qps->traced++)
		qps->operations_per_second = TOP_NOT_MEASURED;
	qps->p50_ns = rscope_max(qps->p50_ns, work->latency_p50_ns);
	qps->p99_ns = rscope_max(qps->p99_ns, work->latency_p99_ns);
	/* What a QP left behind is not waited for, unless that is what it died of. */
	if (!qp->gone_ns || rscope_qp_is_troubled(qp)) {
		qps->outstanding += work->outstanding;
		qps->wait_ns = rscope_max(qps->wait_ns, rscope_qp_wait(qp, snapshot->now_ns));
	}
	if (qp->gone_ns && !snapshot->ended)
		return;
	add_measured(&qps->operations_per_second, work->operations_per_second);
	if (row->kind == TOP_OF_QPS)
		add_measured(&row->bytes_per_second, work->bytes_per_second);
}

/* Trouble that goes on matters more than any that ended with its QP. */
static int gravity(const struct rscope_local_qp *qp)
{
	int condition = rscope_qp_condition(qp);

	return condition >= RSCOPE_QP_STALLED && !qp->gone_ns ? condition + RSCOPE_QP_FAILED
							      : condition;
}

void top_add_qp(struct top_row *row, const struct rscope_snapshot *snapshot,
		const struct rscope_local_qp *qp)
{
	struct top_row marked = { .style = top_qp_style(qp) };
	struct top_qps *qps = &row->qps;

	if (!qps->worst || gravity(qp) > gravity(qps->worst))
		qps->worst = qp;
	qps->live += !qp->gone_ns;
	if (qp->work.known)
		add_work(row, snapshot, qp);
	/* A flow that was retired stays dim while its QP is well. */
	if ((row->kind == TOP_OF_QPS || rscope_qp_is_troubled(qp)) &&
	    top_mark_number(&marked, 0) > top_mark_number(row, 0))
		row->style = marked.style;
	row->troubles += rscope_qp_is_troubled(qp) + qp->work.counts.errors;
	row->rising |= qp->work.stall.lasts && !qp->gone_ns;
	row->urgent |= marked.style == TOP_ERROR;
}

bool top_row_has_packets(const struct top_row *row)
{
	return row->kind == TOP_OF_PACKETS;
}

bool top_row_has_work(const struct top_row *row)
{
	return row->qps.traced;
}

/* Beside the packets of its own port, a QP that is well says too little to be worth a column. */
bool top_row_has_state(const struct top_row *row)
{
	const struct rscope_port *port;

	if (row->qps.worst && rscope_qp_is_troubled(row->qps.worst))
		return true;
	if (row->kind != TOP_OF_QPS)
		return false;
	port = rscope_port_of_qp(&row->snapshot->host, row->item);
	return !row->snapshot->flows.count || !port || !port->watched;
}

const struct rscope_addr *top_qp_host(const struct rscope_local_qp *qp, int end)
{
	return end == TOP_SOURCE ? &qp->path.source : &qp->peer.address;
}

struct top_cell top_qp_host_words(const struct rscope_local_qp *qp, int end)
{
	if (!rscope_addr_is_unspecified(top_qp_host(qp, end)))
		return top_cell("%s", rscope_addr_text(top_qp_host(qp, end)).s);
	if (end == TOP_DESTINATION)
		return top_cell("%s", qp->remote_qpn ? "?" : "-");
	return qp->port ? top_cell("%s/%u", qp->device, qp->port) : top_words_or_dash(qp->device);
}

struct top_cell top_host_words(const struct top_row *row, const struct rscope_addr *host, int end)
{
	if (row->kind == TOP_OF_QPS)
		return top_qp_host_words(row->item, end);
	return top_cell("%s", rscope_addr_text(host).s);
}

struct top_cell top_state_words(const struct top_row *row, int unused)
{
	return top_cell("%s", row->qps.worst ? rscope_qp_condition_text(row->qps.worst) : "-");
}

double top_state_number(const struct top_row *row, int unused)
{
	return row->qps.worst ? (double)rscope_qp_condition(row->qps.worst) : TOP_NOT_MEASURED;
}

double top_work_number(const struct top_row *row, int figure)
{
	const struct top_qps *qps = &row->qps;
	uint64_t ns = figure == TOP_WORK_WAIT  ? qps->wait_ns
		      : figure == TOP_WORK_P50 ? qps->p50_ns
					       : qps->p99_ns;

	if (!qps->traced)
		return TOP_NOT_MEASURED;
	if (figure == TOP_WORK_RATE)
		return qps->operations_per_second;
	if (figure == TOP_WORK_OUTSTANDING)
		return (double)qps->outstanding;
	return ns ? (double)ns : TOP_NOT_MEASURED;
}

bool top_follows_qps(const struct rscope_snapshot *snapshot)
{
	struct rscope_qp_counts counts = rscope_count_qps(&snapshot->host);

	return counts.kernel_traced || counts.traced;
}

enum top_style top_qps_urgency(const struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(qp, &snapshot->host.qps)
		if (top_qp_style(qp) == TOP_ERROR && !rscope_qp_is_management(qp))
			return TOP_ERROR;
	return TOP_PLAIN;
}

static bool lacks_packets(const struct rscope_snapshot *snapshot)
{
	rscope_list_for_each(port, &snapshot->host.ports)
		if (!port->watched && rscope_port_is_active(port))
			return true;
	return snapshot->counters_only;
}

void top_write_qp_notes(struct top_pen *pen, const struct rscope_snapshot *snapshot)
{
	const struct rscope_host *host = &snapshot->host;
	struct rscope_qp_counts counts = rscope_count_qps(host);

	top_end_line(pen);
	if (host->omitted_qps) {
		top_wrap(pen, TOP_WARNING, "The agent left out %s. Troubled ones come first.",
			 rscope_count_text(host->omitted_qps, "QP").s);
		top_end_line(pen);
	}
	if (*host->work_missing) {
		top_section(pen, "Work");
		top_wrap(pen, TOP_WARNING, "%s", host->work_missing);
	}
	/* Where hooks see the packets, they tell more than either of these would. */
	if (!lacks_packets(snapshot))
		return;
	if (*host->tracing_missing) {
		top_section(pen, "Kernel");
		top_wrap(pen, TOP_WARNING, "%s", host->tracing_missing);
	} else if (counts.peerless && !counts.kernel_traced) {
		top_section(pen, "Peers");
		top_wrap(pen, TOP_DIM, "Run as root, or start the agent, to see each QP's peer.");
	}
	if (counts.all && !counts.traced && !*host->work_missing) {
		top_section(pen, "Work");
		top_wrap(pen, TOP_DIM,
			 "'rdmascope trace -- PROGRAM' adds rates, latency and stalls.");
	}
}

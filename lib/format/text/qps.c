// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The report's table of this host's QPs, and what failed in setting them up. */
#include <inttypes.h>

#include "format/text/report.h"
#include "model/verbs/shown.h"

struct layout {
	int device;
	int peer;
	bool has_work;
	int host; /* 0 for one host */
};

static struct rscope_text peer_text(const struct rscope_local_qp *qp)
{
	struct rscope_text peer = rscope_qp_peer_text(&qp->peer), text = { "-" };

	if (qp->remote_qpn)
		snprintf(text.s, sizeof(text.s), "%.47s qp %u", *peer.s ? peer.s : "?",
			 qp->remote_qpn);
	else if (*peer.s)
		text = peer;
	return text;
}

static struct rscope_text duration_or_dash(uint64_t ns)
{
	return ns ? rscope_duration_text(ns) : (struct rscope_text){ "-" };
}

static void write_work(FILE *out, const struct rscope_work *work)
{
	if (!work->known) {
		fprintf(out, " %5s %8s %5s %8s %8s", "-", "-", "-", "-", "-");
		return;
	}
	fprintf(out, " %5s %8s %5s %8s %8s",
		rscope_quantity_text((double)rscope_work_operations(&work->counts)).s,
		rscope_bytes_text((double)rscope_work_bytes(&work->counts)).s,
		rscope_quantity_text((double)work->outstanding).s,
		duration_or_dash(work->latency_p50_ns).s, duration_or_dash(work->latency_p99_ns).s);
}

static void write_trouble(FILE *out, const struct rscope_local_qp *qp)
{
	const struct rscope_stalled_work *stall = &qp->work.stall;
	const struct rscope_failed_work *error = &qp->work.error;

	if (error->ns)
		fprintf(out, "    first error: %s%s%s, vendor code 0x%x\n",
			rscope_status_name(error->status), error->kind ? " on a " : "",
			rscope_work_kind_name(error->kind) ?: "", error->vendor_error);
	if (qp->fatal_event)
		fprintf(out, "    event: %s\n", rscope_fatal_event_name(qp->fatal_event));
	if (stall->since_ns)
		fprintf(out, "    %s waited for %s\n",
			rscope_count_text(stall->requests, "request").s,
			rscope_duration_text(rscope_elapsed(stall->since_ns, stall->until_ns)).s);
}

static void write_qp(FILE *out, const struct rscope_local_qp *qp, const struct layout *layout)
{
	if (qp->ends.host)
		fprintf(out, "%-*s  ", layout->host, qp->ends.host);
	fprintf(out, "%-*s %7u  %-*s  %-4s %-7s", layout->device, qp->device, qp->qpn, layout->peer,
		peer_text(qp).s, *qp->type ? qp->type : "-", rscope_qp_condition_text(qp));
	if (layout->has_work)
		write_work(out, &qp->work);
	fprintf(out, "  %s", rscope_owner_text(&qp->owner).s);
	end_with_peer(out, &qp->ends);
	write_trouble(out, qp);
}

static void write_table(const struct report *report, const struct rscope_host *chosen,
			const struct rscope_qp_counts *counts)
{
	struct layout layout = { strlen("DEVICE"), strlen("PEER"), counts->traced, 0 };
	size_t shown = 0;

	rscope_list_for_each(qp, &chosen->qps) {
		layout.device = rscope_max(layout.device, (int)strlen(qp->device));
		layout.peer = rscope_max(layout.peer, (int)strlen(peer_text(qp).s));
		if (qp->ends.host)
			layout.host = rscope_max(layout.host, (int)rscope_max(strlen(qp->ends.host),
									      strlen("HOST")));
	}
	if (layout.host)
		fprintf(report->out, "%-*s  ", layout.host, "HOST");
	fprintf(report->out, "%-*s %7s  %-*s  %-4s %-7s", layout.device, "DEVICE", "QP",
		layout.peer, "PEER", "KIND", "STATE");
	if (layout.has_work)
		fprintf(report->out, " %5s %8s %5s %8s %8s", "OPS", "DATA", "OUT", "LAT P50",
			"LAT P99");
	fputs("  OWNER\n", report->out);
	rscope_list_for_each(qp, &chosen->qps)
		if (!rscope_qp_is_management(qp) &&
		    shown < shown_of(report, counts->all, SHORT_LIST)) {
			write_qp(report->out, qp, &layout);
			shown++;
		}
	note_cut(report, counts->all, shown);
}

static void write_notes(const struct report *report, const struct rscope_qp_counts *counts)
{
	const struct rscope_host *host = &report->snapshot->host;

	if (host->omitted_qps)
		wrap(report->out, 0, "Left out for room: at least %s.",
		     rscope_count_text(host->omitted_qps, "more QP").s);
	if (counts->traced)
		wrap(report->out, 0,
		     "OUT is signalled work that has not completed. LAT is from a post to the poll that found its completion, for a sample; it includes queueing, and is not an RTT.");
	/* Without findings, the all-clear has said it. */
	if (*host->work_missing && report->snapshot->findings.count)
		wrap(report->out, 0, "Some work is not seen: %s.", host->work_missing);
	if (counts->peerless && *host->tracing_missing)
		wrap(report->out, 0, "Some peers are not known: %s", host->tracing_missing);
}

static void write_attempts(FILE *out, const struct rscope_attempts *attempts, const char *what,
			   const char *how)
{
	struct rscope_text peer = rscope_qp_peer_text(&attempts->peer);

	fprintf(out, "%s%s%s failed %s for %s%s%s: %s\n", what, *peer.s ? " to " : "", peer.s,
		rscope_count_text(attempts->count, "time").s, rscope_owner_text(&attempts->owner).s,
		attempts->host ? " on " : "", attempts->host ?: "", how);
}

static void write_failures(const struct report *report)
{
	const struct rscope_host *host = &report->snapshot->host;
	size_t verbs = shown_of(report, host->failed_verbs.count, SHORT_LIST);
	size_t connects = shown_of(report, host->failed_connects.count, SHORT_LIST);

	for (size_t i = 0; i < verbs; i++) {
		const struct rscope_failed_verb *verb = &host->failed_verbs.items[i];

		write_attempts(report->out, &verb->attempts, verb->verb,
			       rscope_verb_cause_name(verb->cause) ?: strerror((int)verb->error));
	}
	note_cut(report, host->failed_verbs.count, verbs);
	for (size_t i = 0; i < connects; i++)
		write_attempts(report->out, &host->failed_connects.items[i].attempts, "A connect",
			       rscope_connect_outcome_name(host->failed_connects.items[i].outcome));
	note_cut(report, host->failed_connects.count, connects);
	if (verbs || connects)
		fputc('\n', report->out);
}

int rscope_report_qps(const struct report *report)
{
	struct rscope_host chosen = report->snapshot->host;
	struct rscope_qp_counts counts = rscope_count_qps(&chosen);
	/* With every change as news, QPs that have gone rank with those that are there. */
	struct rscope_qp_bounds all = { { SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX },
					.in_all = SIZE_MAX };
	int err = rscope_choose_qps(&chosen, &all);

	if (!err && counts.all) {
		write_table(report, &chosen, &counts);
		write_notes(report, &counts);
		fputc('\n', report->out);
	}
	free(chosen.qps.items);
	write_failures(report);
	return err;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/port/suspects.h"

#include <string.h>

#include "model/metrics.h"

/* An owner that closes a QP moves it to the error state first, and may take a moment to go on. */
#define CLOSING_NS (4 * RSCOPE_SECOND)

/* A program that has had an error takes a moment to exit. */
#define EXITING_NS (5 * RSCOPE_SECOND)

static bool is_type(const struct rscope_local_qp *qp, const char *type)
{
	return !strcmp(qp->type, type);
}

bool rscope_qp_is_on(const struct rscope_local_qp *qp, const struct rscope_port *port)
{
	return !strcmp(qp->device, port->device) && (!qp->port || qp->port == port->number) &&
	       !is_type(qp, "GSI") && !is_type(qp, "SMI");
}

/* The kernel's verbs layer saw it made ready, and saw nobody move it to the error state. */
static bool was_failed_by_nic(const struct rscope_local_qp *qp)
{
	return qp->kernel_traced && qp->times.rts_ns && qp->unclosed_ns > qp->failed_ns &&
	       (!qp->times.err_ns || qp->times.err_ns > qp->unclosed_ns);
}

bool rscope_qp_has_failed(const struct rscope_local_qp *qp)
{
	return qp->failed_ns && (rscope_elapsed(qp->failed_ns, qp->unclosed_ns) >= CLOSING_NS ||
				 was_failed_by_nic(qp));
}

static bool was_there(const struct rscope_local_qp *qp, const struct rscope_port *port, uint64_t ns)
{
	return rscope_qp_is_on(qp, port) && (!qp->gone_ns || qp->gone_ns >= ns);
}

bool rscope_port_is_all_reliable(const struct rscope_host *host, const struct rscope_port *port)
{
	bool has_any = false;

	for (size_t i = 0; i < host->qps.count; i++) {
		const struct rscope_local_qp *qp = &host->qps.items[i];

		if (!rscope_qp_is_on(qp, port))
			continue;
		if (!is_type(qp, "RC"))
			return false;
		has_any |= !qp->gone_ns;
	}
	return has_any;
}

const struct rscope_local_qp *rscope_find_sniffer(const struct rscope_host *host,
						  const struct rscope_port *port, uint64_t since_ns)
{
	for (size_t i = 0; i < host->qps.count; i++)
		if (is_type(&host->qps.items[i], "RAW") &&
		    was_there(&host->qps.items[i], port, since_ns))
			return &host->qps.items[i];
	return NULL;
}

static bool had_qps(const struct rscope_host *host, const struct rscope_port *port, uint64_t ns)
{
	for (size_t i = 0; i < host->qps.count; i++)
		if (was_there(&host->qps.items[i], port, ns))
			return true;
	return false;
}

uint64_t rscope_count_gid_changes(const struct rscope_host *host, const struct rscope_port *port,
				  uint64_t since_ns, const char **latest)
{
	uint64_t changes = 0;

	for (size_t i = 0; i < host->events.count; i++) {
		const struct rscope_event *event = &host->events.items[i];

		if (event->ns <= since_ns ||
		    (strcmp(event->kind, "gid-removed") != 0 &&
		     strcmp(event->kind, "gid-changed") != 0) ||
		    strcmp(event->port.s, rscope_port_text(port).s) != 0 ||
		    !had_qps(host, port, event->ns))
			continue;
		changes++;
		if (latest)
			*latest = event->text;
	}
	return changes;
}

static uint64_t moment_of(const struct rscope_local_qp *qp)
{
	return qp->failed_ns ?: qp->gone_ns;
}

void rscope_keep_qp(struct rscope_named_qps *named, const struct rscope_local_qp *qp)
{
	size_t place = rscope_min(named->count++, RSCOPE_FINDING_QPS);

	for (; place && moment_of(&named->first[place - 1]) < moment_of(qp); place--)
		if (place < RSCOPE_FINDING_QPS)
			named->first[place] = named->first[place - 1];
	if (place < RSCOPE_FINDING_QPS)
		named->first[place] = *qp;
}

void rscope_list_qps_of(struct rscope_finding *finding)
{
	const struct rscope_named_qps *qps = &finding->qps;

	for (size_t i = 0; i < rscope_named_count(qps); i++)
		rscope_say(finding, "%s %s", i ? "," : "", rscope_qp_text(&qps->first[i]).s);
	if (qps->count > RSCOPE_FINDING_QPS)
		rscope_say(finding, ", and %zu more", qps->count - RSCOPE_FINDING_QPS);
	rscope_say(finding, ".");
}

/*
 * A change is known only to have come between two listings. One that was in error when the first
 * was made failed at no known time.
 */
static bool changed_within(const struct rscope_local_qp *qp, uint64_t after_ns, uint64_t until_ns)
{
	return moment_of(qp) >= after_ns && qp->well_ns && qp->well_ns <= until_ns;
}

void rscope_name_failed_qps(struct rscope_finding *finding, const struct rscope_snapshot *snapshot,
			    const struct rscope_port *port, uint64_t after_ns)
{
	const struct rscope_host *host = &snapshot->host;

	for (size_t i = 0; i < host->qps.count; i++) {
		const struct rscope_local_qp *qp = &host->qps.items[i];

		/* One whose cause is known has a finding of its own. */
		if (!moment_of(qp) || !rscope_qp_is_on(qp, port) || rscope_qp_proven_failure(qp))
			continue;
		if (rscope_qp_has_failed(qp) && changed_within(qp, after_ns, finding->active_ns))
			rscope_keep_qp(&finding->qps, qp);
		else if (!rscope_qp_has_failed(qp) && (!qp->work.known || qp->failed_ns) &&
			 changed_within(qp, after_ns, finding->active_ns + EXITING_NS))
			rscope_keep_qp(&finding->suspects, qp);
	}
	if (finding->qps.count) {
		finding->suspects = (struct rscope_named_qps){ 0 };
		rscope_say(finding, " %s went into error then:", PLURAL(finding->qps.count, "QP"));
		rscope_list_qps_of(finding);
	} else if (finding->suspects.count) {
		rscope_say(finding,
			   " Nothing shows which QP it was; %zu went or closed around then.",
			   finding->suspects.count);
	}
}

static bool stalled_within(const struct rscope_stalled_work *stall,
			   const struct rscope_finding *finding)
{
	return stall->since_ns && stall->polling && stall->since_ns <= finding->active_ns &&
	       stall->until_ns >= finding->began_ns;
}

void rscope_name_stalled_qps(struct rscope_finding *finding, const struct rscope_snapshot *snapshot,
			     const struct rscope_port *port, bool only_sends)
{
	/* The slow receiver may be this host, whose own requests have nothing to do with it. */
	if (only_sends && !rscope_is_cited(finding, rscope_port_metrics[RSCOPE_PORT_RNR_NAKS].name))
		return;
	rscope_list_for_each(qp, &snapshot->host.qps)
		if (rscope_qp_is_on(qp, port) && stalled_within(&qp->work.stall, finding) &&
		    (!only_sends || qp->work.stall.kind == RSCOPE_WORK_SEND))
			rscope_keep_qp(&finding->qps, qp);
	if (!finding->qps.count)
		return;
	rscope_say(finding, " %s stalled meanwhile:", PLURAL(finding->qps.count, "QP"));
	rscope_list_qps_of(finding);
}

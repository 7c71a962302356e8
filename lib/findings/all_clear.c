// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/all_clear.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "findings/port/suspects.h"
#include "model/metrics.h"
#include "model/port_signs.h"
#include "model/verbs/shown.h"

static __attribute__((format(printf, 2, 3))) void say(struct rscope_all_clear *clear,
						      const char *format, ...)
{
	size_t length = strlen(clear->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clear->text + length, sizeof(clear->text) - length, format, arguments);
	va_end(arguments);
}

static bool lacks_counters(const struct rscope_port *port)
{
	return !rscope_port_has_counters(port) || !rscope_driver_is_known(port->driver);
}

static bool counts_no_failures(const struct rscope_port *port)
{
	return !lacks_counters(port) && !rscope_port_counts(port, RSCOPE_PORT_SEND_ERRORS) &&
	       !rscope_port_counts(port, RSCOPE_PORT_PEER_ACCESS_ERRORS);
}

static bool counts_no_loss(const struct rscope_port *port)
{
	return !lacks_counters(port) && !rscope_port_counts(port, RSCOPE_PORT_OUT_OF_SEQUENCE) &&
	       !rscope_port_counts(port, RSCOPE_PORT_RESENDS);
}

static bool has_stuck_counters(const struct rscope_port *port)
{
	return rscope_stuck_counter(port, 0);
}

static void name_ports(struct rscope_all_clear *clear, const struct rscope_host *host,
		       bool (*chosen)(const struct rscope_port *port), const char *what)
{
	size_t count = 0;

	for (size_t i = 0; i < host->ports.count; i++) {
		const struct rscope_port *port = &host->ports.items[i];

		if (rscope_port_is_active(port) && !port->watched && chosen(port) && !count++)
			say(clear, " %s on %s", what, rscope_port_text(port).s);
	}
	if (count > 1)
		say(clear, " and %s", PLURAL(count - 1, "other port"));
	if (count)
		say(clear, ".");
	clear->has_doubts |= count;
}

/* Enough to follow up, on a host with many ports. */
#define MOST_EARLIER_FAILURES 3

static void say_if_earlier(struct rscope_all_clear *clear, const struct rscope_port *port,
			   const char *name, const struct rscope_reading *reading, size_t *count)
{
	uint64_t earlier = rscope_elapsed(reading->gained, reading->total);

	if (!earlier || ++*count > MOST_EARLIER_FAILURES)
		return;
	say(clear, "%s %s on %s was %" PRIu64,
	    *count > 1 ? "," : " QPs had failed before this time:", name, rscope_port_text(port).s,
	    earlier);
}

/* Whoever comes because a job has died comes too late to see it counted. */
static void say_earlier_failures(struct rscope_all_clear *clear, const struct rscope_host *host)
{
	size_t count = 0;

	rscope_list_for_each(port, &host->ports) {
		say_if_earlier(clear, port, rscope_port_metrics[RSCOPE_PORT_RETRIES_EXCEEDED].name,
			       &port->counters[RSCOPE_PORT_RETRIES_EXCEEDED], &count);
		rscope_list_for_each(other, &port->others)
			if (other->meaning >= RSCOPE_PORT_RNR_RETRIES_EXCEEDED &&
			    other->meaning <= RSCOPE_PORT_ANY_FATAL_ERRORS)
				say_if_earlier(clear, port, other->name, &other->reading, &count);
	}
	if (count > MOST_EARLIER_FAILURES)
		say(clear, ", and %s", PLURAL(count - MOST_EARLIER_FAILURES, "other counter"));
	if (count)
		say(clear, ". Counters do not tell when.");
	clear->has_doubts |= count;
}

static void say_what_was_judged(struct rscope_all_clear *clear,
				const struct rscope_snapshot *snapshot, size_t ports, size_t qps)
{
	uint64_t packets = snapshot->totals.counts[RSCOPE_FRAMES];

	say(clear, "No findings in ");
	if (packets)
		say(clear, "%s%s", PLURAL(packets, "packet"),
		    ports && qps ? ", "
		    : ports	 ? " and "
				 : "");
	if (ports)
		say(clear, "what %s counted in this time", PLURAL(ports, "port"));
	if (qps)
		say(clear, "%sthe states of %s", packets || ports ? " and " : "",
		    PLURAL(qps, "QP"));
	say(clear, ".");
}

/* A QP that hangs stays in RTS, and need move no counter. */
static void say_what_qps_hide(struct rscope_all_clear *clear, const struct rscope_host *host,
			      const struct rscope_qp_counts *qps)
{
	size_t troubled =
		qps->in[RSCOPE_QP_RESUMED] + qps->in[RSCOPE_QP_STALLED] + qps->in[RSCOPE_QP_FAILED];
	size_t unseen = 0;

	rscope_list_for_each(qp, &host->qps) {
		const struct rscope_port *port = rscope_port_of_qp(host, qp);

		unseen +=
			!qp->work.known && !rscope_qp_is_management(qp) && !(port && port->watched);
	}
	if (troubled)
		say(clear, " But %s failed or stalled at some time.", PLURAL(troubled, "QP"));
	if (qps->traced)
		say(clear, " Completions were seen on %s.",
		    qps->traced == qps->all + host->omitted_qps ? "all"
								: PLURAL(qps->traced, "QP"));
	if (unseen)
		say(clear,
		    " A stall would not show on %s; 'rdmascope trace' sees a program's work.",
		    PLURAL(unseen, "QP"));
	if (*host->tracing_missing && qps->all > qps->traced && !qps->kernel_traced)
		say(clear, " Failed verbs and connects cannot be seen.");
	if (*host->work_missing)
		say(clear, " Some work is not seen: %s.", host->work_missing);
	clear->has_doubts |= troubled || unseen || *host->work_missing;
}

struct rscope_all_clear rscope_all_clear(const struct rscope_snapshot *snapshot)
{
	const struct rscope_host *host = &snapshot->host;
	const char *missing = *host->work_missing ? host->work_missing : host->devices_missing;
	bool has_packets = snapshot->totals.counts[RSCOPE_FRAMES];
	struct rscope_qp_counts listed = rscope_count_qps(host);
	size_t ports = 0, qps = listed.all + host->omitted_qps, in_error = 0;
	struct rscope_all_clear clear = { .is_empty = !has_packets && !host->ports.count &&
						      !listed.traced };

	if (*missing && !has_packets && !host->ports.count) {
		say(&clear, "This is no all-clear: %s.", missing);
		clear.is_empty = false;
		clear.has_doubts = true;
		return clear;
	}
	if (clear.is_empty)
		return clear;
	for (size_t i = 0; i < host->ports.count; i++)
		ports += !lacks_counters(&host->ports.items[i]);
	rscope_list_for_each(process, &host->processes)
		in_error += process->failed_qps;
	if (has_packets || ports || listed.traced)
		say_what_was_judged(&clear, snapshot, ports, qps);
	else
		say(&clear, "No packets and no counters could be judged.");
	if (*host->devices_missing)
		say(&clear, " But %s.", host->devices_missing);
	clear.has_doubts |= *host->devices_missing;
	say_what_qps_hide(&clear, host, &listed);
	say_earlier_failures(&clear, host);
	name_ports(&clear, host, lacks_counters, "Nothing can be seen");
	name_ports(&clear, host, counts_no_failures, "Most failed requests are not counted");
	name_ports(&clear, host, counts_no_loss, "Loss is not counted");
	name_ports(&clear, host, has_stuck_counters, "Some counters are stuck at their maximum");
	if (in_error)
		say(&clear, " %s in the error state, and may only be closing.",
		    in_error == 1 ? "1 QP is" : "Several QPs are");
	else if (host->ports.count && *host->owners_missing)
		say(&clear, " The states of QPs cannot be read.");
	clear.has_doubts |= in_error || (!has_packets && !ports && !listed.traced);
	return clear;
}

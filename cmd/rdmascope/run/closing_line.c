// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Putting a tally into words. */
#include "closing_line.h"

#include "../common/command.h"
#include "model/names.h"
#include "util/text.h"

#define FOR_AN_ACTUATOR                                                                   \
	"run an agent with the same --peer-key at the peer, with --manage-qdisc on Soft-" \
	"RoCE, or with the sender under 'run --hold'"
#define FOR_A_GRANT \
	"the receiver must be under 'run' or the library, and both agents need the same --peer-key"

static const char *why_none_was_enrolled(const struct rscope_run_tally *tally)
{
	if (*tally->cause)
		return tally->cause;
	if (tally->nested)
		return "the program started another 'rdmascope run', which has its own line";
	if (!tally->loaded)
		return "the program did not load the shim; one that is static or set-user-ID "
		       "needs librdmascope(7)";
	if (!tally->opened_device)
		return "no RDMA device was opened through the shim; a program that is static or "
		       "set-user-ID, or gets verbs with dlsym(), bypasses it and needs "
		       "librdmascope(7)";
	if (tally->qps[RSCOPE_QPS_UNANSWERED])
		return "the agent had gone; start 'rdmascope agent --control'";
	return "the program connected no RC QP, and no other kind is controlled";
}

static void describe_receiving(FILE *line, const struct rscope_run_tally *tally)
{
	__u64 actuated = tally->qps[RSCOPE_QPS_ACTUATED];
	__u64 free_running = rscope_elapsed(actuated, tally->qps[RSCOPE_QPS_RECEIVING]);
	const char *separator = "; senders held by ";

	if (!actuated && !free_running) {
		fputs("; no sender was held, as no SEND or WRITE with an immediate arrived", line);
		return;
	}
	if (!actuated) {
		fputs("; no sender was held, as there was no actuator: " FOR_AN_ACTUATOR, line);
		return;
	}
	for (enum rscope_actuator each = RSCOPE_BY_TC; each < RSCOPE_ACTUATORS; each++) {
		if (!(tally->actuators & 1U << each))
			continue;
		fprintf(line, "%s%s", separator, rscope_actuator_name(each));
		separator = " and ";
	}
	fprintf(line, " for %s", rscope_duration_text(tally->throttled_ns).s);
	if (free_running)
		fprintf(line, ", but %s had no actuator: " FOR_AN_ACTUATOR,
			rscope_count_text(free_running, "QP").s);
}

static void describe_posting(FILE *line, const struct rscope_run_tally *tally)
{
	__u64 granted = tally->qps[RSCOPE_QPS_GRANTED];
	__u64 ungranted = rscope_elapsed(granted, tally->qps[RSCOPE_QPS_POSTING]);

	if (!granted) {
		fputs("; no post was held, as no grant came: " FOR_A_GRANT, line);
		return;
	}
	if (tally->qps[RSCOPE_QPS_COVERED])
		fprintf(line, "; posts held for %s", rscope_duration_text(tally->held_ns).s);
	else
		fputs("; no post was held, as the receiver returns no credits for plain WRITEs",
		      line);
	if (ungranted)
		fprintf(line, ", but %s had no grant: " FOR_A_GRANT,
			rscope_count_text(ungranted, "QP").s);
}

static void describe_control(FILE *line, const struct rscope_run_tally *tally)
{
	const __u64 *qps = tally->qps;

	if (qps[RSCOPE_QPS_YIELDED])
		fprintf(line, "; %s left to the program's own calls of librdmascope",
			rscope_count_text(qps[RSCOPE_QPS_YIELDED], "QP").s);
	if (qps[RSCOPE_QPS_YIELDED] >= qps[RSCOPE_QPS_ENROLLED])
		return;
	if (tally->dry_run) {
		fputs("; nothing was held, as the agent has --dry-run", line);
		return;
	}
	if (qps[RSCOPE_QPS_RECEIVING] || !qps[RSCOPE_QPS_POSTING])
		describe_receiving(line, tally);
	if (qps[RSCOPE_QPS_POSTING])
		describe_posting(line, tally);
}

void tell_closing_line(const struct rscope_run_tally *shared)
{
	/* Descendants of the program may still be writing. */
	struct rscope_run_tally tally = *shared;
	char details[1024] = "";
	FILE *line;

	tally.cause[sizeof(tally.cause) - 1] = '\0';
	if (!tally.qps[RSCOPE_QPS_ENROLLED]) {
		tell("no QP was enrolled: %s", why_none_was_enrolled(&tally));
		return;
	}
	line = fmemopen(details, sizeof(details), "w");
	if (line) {
		describe_control(line, &tally);
		if (tally.qps[RSCOPE_QPS_REFUSED])
			fprintf(line, "; %s not enrolled: %s",
				rscope_count_text(tally.qps[RSCOPE_QPS_REFUSED], "QP").s,
				tally.cause);
		fclose(line);
	}
	tell("%s enrolled%s", rscope_count_text(tally.qps[RSCOPE_QPS_ENROLLED], "QP").s, details);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <unistd.h>

#include "common/packets.h"

#define TERMINAL_PROGRESS_NS (500 * RSCOPE_MS)
#define LOGGED_PROGRESS_NS (5 * RSCOPE_SECOND)

/* Returns false if a signal came before the end of a file. */
static bool wait_showing_progress(struct session *session)
{
	bool terminal = isatty(STDERR_FILENO), shown = false;
	double progress;

	while (session_tick(session, terminal ? TERMINAL_PROGRESS_NS : LOGGED_PROGRESS_NS)) {
		progress = rscope_source_progress(session->source);
		if (progress < 0)
			continue;
		fprintf(stderr, "rdmascope: reading, %3d%%%c", (int)(100 * progress),
			terminal ? '\r' : '\n');
		shown = true;
	}
	if (shown && terminal)
		fputs("\033[K", stderr);
	progress = rscope_source_progress(session->source);
	return progress < 0 || rscope_source_is_done(session->source);
}

static int run_read(struct settings *settings)
{
	struct rscope_error error;
	struct session session;

	settings->source.collector.idle_ns = 0;
	if (packets_check(settings, &error))
		return complain(&error, EXIT_USAGE);
	if (session_open(&session, settings, &error))
		return complain(&error, EXIT_REFUSED);
	if (!wait_showing_progress(&session))
		rscope_snapshot_warn(&session.source->snapshot,
				     "interrupted; the report covers the first %d%% or so",
				     (int)(100 * rscope_source_progress(session.source)));
	return session_report(&session, settings);
}

const struct command read_command = {
	.name = "read",
	.synopsis = "FILE... [OPTION...]",
	.summary =
		"Report on captures (pcap, pcapng, .gz; - for a pipe) or an agent's recordings. Needs no root.",
	.examples =
		"  rdmascope read job.pcap\n"
		"  rdmascope read job.pcap --html job.html\n"
		"  rdmascope read job.pcap --write evidence.pcapng\n"
		"  rdmascope read ring.pcap* --host 192.0.2.7 --json\n"
		"  rdmascope read rdma.jsonl* --since '2026-01-31 02:00' --until '2026-01-31 03:00'\n"
		"  tcpdump -i mlx5_0 -s 256 -w - | rdmascope read -\n",
	.options = FOR_FLOWS | FOR_JSON | FOR_REPORTS | FOR_READ,
	.run = run_read,
};

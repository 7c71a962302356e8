// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "common/session.h"

static int run_watch(struct settings *settings)
{
	struct rscope_error error;
	struct session session;

	if (session_open(&session, settings, &error))
		return complain(&error, EXIT_REFUSED);
	session_show_warnings(&session);
	fprintf(stderr, "rdmascope: watching %s; Ctrl-C ends it and prints the report\n",
		session.source->snapshot.source);
	/* Refreshing is what retires idle flows, and so makes room for new ones. */
	while (session_tick(&session, settings->interval_ns)) {
		if (rscope_source_refresh(session.source, &error)) {
			session_close(&session);
			return complain(&error, EXIT_REFUSED);
		}
		session_note_history(&session, settings);
		session_show_warnings(&session);
	}
	return session_report(&session, settings);
}

const struct command watch_command = {
	.name = "watch",
	.synopsis = "[-i IFACE...] [OPTION...]",
	.summary =
		"Watch this host, or an interface's traffic, and report at the end or on Ctrl-C.",
	.examples = "  rdmascope watch --duration 60\n"
		    "  rdmascope watch -i eth0 --duration 10\n"
		    "  rdmascope watch -i mirror0 --promiscuous --hook xdp --fail-on error\n",
	.options = FOR_LIVE | FOR_JSON | FOR_REPORTS | FOR_WATCH,
	.interval_ns = RSCOPE_SECOND,
	.run = run_watch,
};

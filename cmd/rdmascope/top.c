// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "common/session.h"
#include "proto/agent.h"
#include "top/top.h"

static int refresh(void *source, const struct rscope_snapshot **snapshot,
		   struct rscope_error *error)
{
	*snapshot = &((struct rscope_source *)source)->snapshot;
	return rscope_source_refresh(source, error);
}

/* Options that say how to look at the host ask for a look of top's own. */
static bool leaves_it_to_agent(const struct settings *settings)
{
	const struct rscope_source_options *source = &settings->source;

	return !settings->no_agent && !source->file_count && !source->hooks.interface_count &&
	       source->host.own_sysfs && !source->host.no_tracing && !source->host.llc_references &&
	       !source->host.llc_misses && !source->engine.iwarp_port_count &&
	       !source->since.kind && !source->until.kind;
}

static int open_best_source(struct session *session, struct settings *settings,
			    struct rscope_error *error)
{
	struct rscope_source_options *source = &settings->source;
	struct rscope_error refusal;
	int refused, err;

	source->line_by_line = true;
	source->agent_socket = settings->socket_path;
	if (source->agent_socket || !leaves_it_to_agent(settings))
		return session_open(session, settings, error);
	source->agent_socket = RSCOPE_AGENT_SOCKET;
	refused = session_open(session, settings, &refusal);
	if (!refused)
		return 0;
	source->agent_socket = NULL;
	err = session_open(session, settings, error);
	if (!err && refused != -ENOENT && refused != -ECONNREFUSED)
		rscope_snapshot_warn(&session->source->snapshot, "%s", refusal.text);
	return err;
}

static int run_top(struct settings *settings)
{
	struct rscope_top_feed feed;
	struct rscope_error error;
	struct session session;
	int err;

	if (open_best_source(&session, settings, &error))
		return complain(&error, EXIT_REFUSED);
	setlocale(LC_CTYPE, "");
	feed = (struct rscope_top_feed){ refresh, session.source, settings->interval_ns,
					 session.stop_fd, session.source->done_fd };
	if (settings->batch)
		err = rscope_top_batch(&feed, settings->frames, &error);
	else if (isatty(STDOUT_FILENO))
		err = rscope_top(&feed, &error);
	else
		err = rscope_fail(
			&error, ENOTTY,
			"top needs a terminal; add --batch, or use 'rdmascope %s' for a report",
			settings->files.count ? "read" : "watch");
	session_close(&session);
	return err ? complain(&error, EXIT_REFUSED) : 0;
}

const struct command top_command = {
	.name = "top",
	.synopsis = "[-i IFACE... | -r FILE...] [OPTION...]",
	.summary =
		"Show ports, flows, processes and findings on a live screen. Press ? there for the keys.",
	.examples = "  rdmascope top\n"
		    "  rdmascope top -i eth0\n"
		    "  rdmascope top -r job.pcap\n"
		    "  tcpdump -i mlx5_0 -s 256 -U -w - | rdmascope top -r -\n",
	.options = FOR_LIVE | FOR_EITHER_SOURCE | FOR_TOP,
	.interval_ns = RSCOPE_SECOND,
	.run = run_top,
};

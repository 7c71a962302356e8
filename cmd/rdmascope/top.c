// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "common/session.h"
#include "top/top.h"

static int refresh(void *source, const struct rscope_snapshot **snapshot,
		   struct rscope_error *error)
{
	*snapshot = &((struct rscope_source *)source)->snapshot;
	return rscope_source_refresh(source, error);
}

static int run_top(struct settings *settings)
{
	struct rscope_top_feed feed;
	struct rscope_error error;
	struct session session;
	int err;

	if (session_open_best(&session, settings, &error))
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

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

#include "common/session.h"
#include "top/top.h"

struct viewing {
	struct session session;
	const struct rscope_source_options *asked;
	/* A source points to its options, and the next is opened before the last is closed. */
	struct rscope_source_options sought[2];
	unsigned int seeks;
	uint64_t first_ns; /* of the first snapshot, on the wall clock */
};

static int refresh(void *context, const struct rscope_snapshot **snapshot,
		   struct rscope_error *error)
{
	struct viewing *viewing = context;
	int err = rscope_source_refresh(viewing->session.source, error);

	*snapshot = &viewing->session.source->snapshot;
	viewing->first_ns = viewing->first_ns ?: rscope_wall_time(*snapshot, (*snapshot)->now_ns);
	return err;
}

static int seek(struct rscope_top_feed *feed, uint64_t ns, struct rscope_error *error)
{
	struct viewing *viewing = feed->context;
	struct rscope_source_options *options = &viewing->sought[viewing->seeks % 2];
	struct rscope_source *source;
	int err;

	*options = *viewing->asked;
	/* A window begins after the line at its start, and that line is the one wanted. */
	if (ns > viewing->first_ns)
		options->since = (struct rscope_moment){ RSCOPE_ABSOLUTE, ns - 1 };
	err = rscope_source_open(options, &source, error);
	if (err)
		return err;
	rscope_source_close(viewing->session.source);
	viewing->session.source = source;
	viewing->seeks++;
	feed->done_fd = source->done_fd;
	return 0;
}

static int run_top(struct settings *settings)
{
	struct rscope_top_feed feed;
	struct rscope_error error;
	struct viewing viewing = { .asked = &settings->source };
	struct session *session = &viewing.session;
	int err;

	if (session_open_best(session, settings, &error))
		return complain(&error, EXIT_REFUSED);
	setlocale(LC_CTYPE, "");
	feed = (struct rscope_top_feed){ refresh,
					 &viewing,
					 settings->interval_ns,
					 session->stop_fd,
					 session->source->done_fd,
					 seek };
	if (settings->batch)
		err = rscope_top_batch(&feed, settings->frames, &error);
	else if (isatty(STDOUT_FILENO))
		err = rscope_top(&feed, &error);
	else
		err = rscope_fail(
			&error, ENOTTY,
			"top needs a terminal; add --batch, or use 'rdmascope %s' for a report",
			settings->files.count ? "read" : "watch");
	session_close(session);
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

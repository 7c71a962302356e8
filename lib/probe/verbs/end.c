// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/verbs/end.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool makes_sense(const struct rscope_probe_end *end,
			const struct rscope_probe_request *request)
{
	switch (be32toh(request->kind)) {
	case RSCOPE_OPEN_LANES:
		return be32toh(request->port) < be32toh(end->description.port_count);
	case RSCOPE_CONNECT_LANES:
	case RSCOPE_FIRE_LANES:
	case RSCOPE_COUNT_LANES:
		return end->lanes.context && be32toh(request->lanes) <= RSCOPE_LANES;
	case RSCOPE_LISTEN_IWARP:
		return true;
	case RSCOPE_ACCEPT_IWARP:
		return end->iwarp.listener;
	default:
		return false;
	}
}

static void close_end(struct rscope_probe_end *end)
{
	rscope_close_lanes(&end->lanes);
	rscope_iwarp_close(&end->iwarp);
}

static bool serve(struct rscope_probe_end *end, const struct rscope_probe_request *request,
		  struct rscope_probe_reply *reply)
{
	struct rscope_error error;
	int err = 0;

	memset(reply, 0, sizeof(*reply));
	if (!makes_sense(end, request))
		return false;
	switch (be32toh(request->kind)) {
	case RSCOPE_OPEN_LANES:
		close_end(end);
		err = rscope_open_lanes(&end->lanes,
					&end->description.ports[be32toh(request->port)], reply,
					&error);
		break;
	case RSCOPE_CONNECT_LANES:
		rscope_connect_lanes(&end->lanes, request, reply);
		break;
	case RSCOPE_FIRE_LANES:
		rscope_fire_lanes(&end->lanes, request, reply);
		break;
	case RSCOPE_COUNT_LANES:
		rscope_count_lanes(&end->lanes, reply);
		break;
	case RSCOPE_LISTEN_IWARP:
		close_end(end);
		err = rscope_iwarp_listen(&end->iwarp, end->fd, reply, &error);
		break;
	default:
		err = rscope_iwarp_accept(&end->iwarp, end->fd, reply, &error);
	}
	if (err) {
		close_end(end);
		reply->error = htobe32(-err);
		snprintf(reply->text, sizeof(reply->text), "%.239s", error.text);
	}
	return true;
}

const struct rscope_probe_verbs rscope_probe_verbs = { serve, close_end, rscope_iwarp_connect,
						       rscope_iwarp_move, rscope_sum_up_times };

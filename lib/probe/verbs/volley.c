// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends on the lanes in turn, one packet at a time, so that all of them meet the same conditions.
 */
#include <errno.h>
#include <stdlib.h>

#include "probe/channel.h"
#include "probe/verbs/lanes.h"
#include "util/clock.h"

/* At most 20,000 packets a second. */
#define SPACING_NS 50000

/* The next lane waits this long for the last one's ACK, and later for a few of the quickest trips.
 */
#define FIRST_TURN_NS (2 * RSCOPE_MS)
#define TRIPS_A_TURN 4

/* A packet that is not acknowledged by then is given up on. */
#define QUIET_NS (250 * RSCOPE_MS)
#define LONGEST_VOLLEY_NS (12 * RSCOPE_SECOND)

struct shot {
	uint64_t posted_ns; /* 0 unless a packet is on its way */
	uint32_t left;
	uint32_t bytes;
	uint32_t sent;
	uint32_t acknowledged;
	uint32_t times[RSCOPE_LANE_PACKETS];
};

struct volley {
	struct rscope_lanes *lanes;
	uint64_t turn_ns;
	struct shot shots[RSCOPE_LANES];
};

static int post(struct volley *volley, int lane)
{
	const struct rscope_lanes *lanes = volley->lanes;
	struct shot *shot = &volley->shots[lane];
	bool is_counted = shot->bytes == RSCOPE_COUNTER_BYTES;
	size_t offset = is_counted ? (size_t)lane * RSCOPE_COUNTER_BYTES : RSCOPE_COUNTERS_BYTES;
	struct ibv_sge source = { (uintptr_t)lanes->scratch.own->addr + offset, shot->bytes,
				  lanes->scratch.own->lkey };
	struct ibv_send_wr *refused, request = {
		.wr_id = (uint64_t)lanes->volleys * RSCOPE_LANES + lane,
		.sg_list = &source,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { lanes->peer_scratch + offset, lanes->peer_rkey },
	};

	((__be64 *)lanes->scratch.own->addr)[lane] = htobe64(shot->sent + 1);
	shot->posted_ns = rscope_clock(CLOCK_MONOTONIC);
	return ibv_post_send(lanes->lanes[lane].qp, &request, &refused);
}

/* Returns false if nothing completed by @deadline_ns. */
static bool reap(struct volley *volley, uint64_t deadline_ns)
{
	struct ibv_wc completion;
	struct shot *shot;
	uint64_t trip_ns;

	if (!rscope_await_completion(&volley->lanes->scratch, &completion, deadline_ns))
		return false;
	shot = &volley->shots[completion.wr_id % RSCOPE_LANES];
	if (completion.wr_id / RSCOPE_LANES != volley->lanes->volleys ||
	    completion.status != IBV_WC_SUCCESS || !shot->posted_ns)
		return true;
	trip_ns = rscope_clock(CLOCK_MONOTONIC) - shot->posted_ns;
	shot->times[shot->acknowledged++] = rscope_min(trip_ns, UINT32_MAX);
	shot->posted_ns = 0;
	volley->turn_ns = rscope_min(volley->turn_ns, TRIPS_A_TURN * trip_ns + SPACING_NS);
	return true;
}

static void take_turn(struct volley *volley, int lane, struct rscope_lane_result *result)
{
	struct shot *shot = &volley->shots[lane];
	int err = post(volley, lane);
	uint64_t posted_ns = shot->posted_ns;

	if (err) {
		result->error = htobe16(err);
		shot->left = shot->posted_ns = 0;
		return;
	}
	shot->sent++;
	shot->left--;
	while (shot->posted_ns && reap(volley, posted_ns + volley->turn_ns))
		;
	while (reap(volley, posted_ns + SPACING_NS))
		;
}

static void run(struct volley *volley, struct rscope_probe_reply *reply)
{
	uint64_t end_ns = rscope_clock(CLOCK_MONOTONIC) + LONGEST_VOLLEY_NS;
	bool has_posted, is_waiting;

	do {
		bool has_time = rscope_clock(CLOCK_MONOTONIC) < end_ns;

		has_posted = is_waiting = false;
		for (int lane = 0; lane < RSCOPE_LANES; lane++) {
			const struct shot *shot = &volley->shots[lane];

			if (has_time && shot->left && !shot->posted_ns) {
				take_turn(volley, lane, &reply->results[lane]);
				has_posted = true;
			}
			is_waiting |= shot->posted_ns;
		}
	} while (has_posted ||
		 (is_waiting && reap(volley, rscope_clock(CLOCK_MONOTONIC) + QUIET_NS)));
}

void rscope_fire_lanes(struct rscope_lanes *lanes, const struct rscope_probe_request *request,
		       struct rscope_probe_reply *reply)
{
	struct volley *volley = calloc(1, sizeof(*volley));

	if (!volley || !rscope_lanes_may_send(lanes)) {
		for (int i = 0; i < RSCOPE_LANES; i++)
			reply->results[i].error = htobe16(volley ? EACCES : ENOMEM);
		free(volley);
		return;
	}
	lanes->volleys++;
	volley->lanes = lanes;
	volley->turn_ns = FIRST_TURN_NS;
	for (int i = 0; i < RSCOPE_LANES; i++) {
		const struct rscope_lane_order *order = &request->orders[i];

		if (lanes->lanes[i].ready)
			volley->shots[i].left = rscope_min(order->packets, RSCOPE_LANE_PACKETS);
		volley->shots[i].bytes = rscope_min(be16toh(order->bytes), RSCOPE_LARGEST_MTU);
		lanes->lanes[i].ready = false;
	}
	run(volley, reply);
	for (int i = 0; i < RSCOPE_LANES; i++) {
		reply->results[i].sent = volley->shots[i].sent;
		rscope_sum_up_times(volley->shots[i].times, volley->shots[i].acknowledged,
				    &reply->results[i]);
	}
	free(volley);
}

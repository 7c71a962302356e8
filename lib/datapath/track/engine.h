/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The engine's entry: one frame in, tables updated. Its includer defines the frame first, and the
 * seam.
 */
#pragma once

#include "datapath/track/iwarp/datagrams.h"
#include "datapath/track/iwarp/tcp.h"
#include "datapath/track/link/hops.h"
#include "datapath/track/link/multicast.h"
#include "datapath/track/link/pause.h"
#include "datapath/track/roce/flows.h"
#include "datapath/track/roce/samples.h"
#include "datapath/track/roce/steady.h"
#include "datapath/track/setup/cm.h"
#include "datapath/track/triage.h"

/* Working memory for one frame; more than a BPF stack holds. */
struct rscope_work {
	struct rscope_packet packet;
	struct rscope_cursor cursor;
	union {
		struct rscope_search search;
		struct rscope_walk walk;
		struct rscope_report_place report;
		struct rscope_datagram_place datagram;
		struct rscope_sflow_place sflow;
	};
};

/* This completes the seam. It is this CPU's own, and may be NULL. */
RSCOPE_INLINE struct rscope_work *rscope_work(void);

RSCOPE_INLINE void rscope_track(const struct rscope_frame *frame, struct rscope_work *work)
{
	struct rscope_packet *packet = &work->packet;
	bool copy;

	if (packet->protocol == RSCOPE_ROCE_V1 || packet->kind == RSCOPE_NEIGHBOUR_REPLY)
		rscope_track_hop(packet);
	switch (packet->kind) {
	case RSCOPE_ROCE_REQUEST:
		copy = rscope_track_request(packet);
		if (packet->multicast)
			rscope_track_group_packet(packet, copy);
		break;
	case RSCOPE_ROCE_RESPONSE:
		rscope_track_response(packet, &work->search);
		break;
	case RSCOPE_ROCE_CONGESTION:
		rscope_track_cnp(packet);
		break;
	case RSCOPE_ROCE_MANAGEMENT:
		rscope_count_loose(packet, RSCOPE_MANAGEMENT);
		rscope_track_cm(packet);
		break;
	case RSCOPE_ROCE_MALFORMED:
		rscope_count_loose(packet, RSCOPE_MALFORMED);
		break;
	case RSCOPE_ROCE_CUT:
		rscope_count_loose(packet, RSCOPE_TRUNCATED);
		break;
	case RSCOPE_TCP_SEGMENT:
		rscope_track_segment(frame, packet, &work->walk);
		break;
	case RSCOPE_IWARP_DATAGRAMS:
		rscope_track_datagrams(frame, packet, &work->datagram);
		break;
	case RSCOPE_GROUP_REPORT:
		rscope_track_report(frame, packet, &work->report);
		break;
	case RSCOPE_SFLOW_DATAGRAM:
		rscope_track_sflow(frame, &work->cursor, packet, &work->sflow);
		break;
	case RSCOPE_PAUSE_FRAME:
		rscope_track_pause(packet);
		break;
	}
}

/* For all but a bare, steady packet. Returns the parsed packet, or NULL if nothing is left to do.
 */
RSCOPE_INLINE struct rscope_work *rscope_look_closer(const struct rscope_frame *frame,
						     const __u8 *start, const __u8 *end,
						     bool may_be_steady)
{
	struct rscope_headers headers = rscope_locate_headers(start, end);
	enum rscope_triage triage = rscope_config()->thorough ? RSCOPE_PARSE_WHOLLY
							      : rscope_triage(frame, &headers, end);
	struct rscope_arrival arrival;
	struct rscope_packet *packet;
	struct rscope_work *work;

	if (triage == RSCOPE_IGNORE || (triage == RSCOPE_LIKELY_RC && may_be_steady &&
					rscope_track_steadily(frame, &headers, end)))
		return NULL;
	/* To keep the headers until here would cost the steady way its registers. */
	rscope_opaque(start);
	headers = rscope_locate_headers(start, end);
	work = rscope_work();
	if (!work)
		return NULL;
	packet = &work->packet;
	arrival = rscope_arrival_of(frame);
	rscope_start_packet(packet, &arrival);
	if (triage == RSCOPE_LIKELY_RC && headers.transport &&
	    rscope_parse_plain_rc(&headers, end, packet)) {
		rscope_read_hosts(&headers, &packet->key.src, &packet->key.dst);
		packet->multicast = rscope_addr_is_multicast(&packet->key.dst);
		return work;
	}
	if (!rscope_fill_cursor(frame, 0, ~0U, &work->cursor))
		return NULL;
	rscope_parse(&work->cursor, &arrival, packet);
	return work;
}

/*
 * From @start to @end is as much of an Ethernet frame as can be read in place, which may be none.
 */
RSCOPE_INLINE void rscope_observe(const struct rscope_frame *frame, const __u8 *start,
				  const __u8 *end)
{
	struct rscope_headers headers;
	struct rscope_frame copy;
	struct rscope_work *work;
	bool bare = !rscope_config()->thorough && rscope_locate_bare_roce(start, end, &headers);

	/* The compiler makes a copy of the steady way for this, without all that it rules out. */
	if (rscope_likely(bare && rscope_track_steadily(frame, &headers, end)))
		return;
	work = rscope_look_closer(frame, start, end, !bare);
	if (!work)
		return;
	/* Loops take its address, and the compiler could then no longer tell which hook this is. */
	copy = *frame;
	rscope_track(&copy, work);
}

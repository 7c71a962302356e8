// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The fields of capture points, and of the segments between them. */
#include "model/segment.h"

#include "model/schema/declare.h"

#define OF struct rscope_point

static const struct rscope_field point_fields[] = {
	{ "name", TEXT(name), .help = "Its first file." },
	{ "files", NUMBER(files), .help = "How many files were taken there." },
	{ "clock_offset_ns", REAL(offset_ns),
	  .help = "How far its clock is ahead of the report's, if the quickest packet each way took equally long." },
	{ "clock_drift_ppm", REAL(drift_ppm),
	  .help = "How fast its clock gains, if the packets show that." },
};

const struct rscope_schema rscope_point_schema = { "A capture point", FIELDS(point_fields) };

#undef OF
#define OF struct rscope_lost_packet

static const struct rscope_field loss_fields[] = {
	{ "psn", NUMBER(psn), .help = "For iWARP, the TCP sequence number." },
	{ "qpn", OPTIONAL(qpn), .help = "The QP that it was sent to." },
	{ "time", TIME(ns), .help = "When it passed `from`." },
};

static const struct rscope_schema loss = { FIELDS(loss_fields) };

#undef OF
#define OF struct rscope_path_segment

static const struct rscope_field delay_fields[] = {
	{ "min", NUMBER(delay_min_ns), .help = "The least." },
	{ "mean", NUMBER(delay_mean_ns), .help = "The mean." },
	{ "max", NUMBER(delay_max_ns), .help = "The most." },
};

static const struct rscope_schema delay = { FIELDS(delay_fields) };

static const struct rscope_field segment_fields[] = {
	{ "from", TEXT(from), .help = "The point that the packets pass first." },
	{ "to", TEXT(to), .help = "The next point." },
	{ "src", ADDRESS(src), .help = "The packets' source, as on the wire." },
	{ "dst", ADDRESS(dst), .help = "Their destination." },
	{ "sent", NUMBER(sent),
	  .help = "Packets that passed `from` while both captures ran: `arrived`, `lost` and `undecided` together." },
	{ "arrived", NUMBER(arrived), .help = "Those that reached `to`." },
	{ "lost", NUMBER(lost),
	  .help = "Those that did not, and had to be sent again or were never answered." },
	{ "lost_responses", NUMBER(lost_responses),
	  .help = "Of those, ACKs, NAKs and READ responses." },
	{ "lost_read_responses", NUMBER(lost_read_responses), .help = "Of those, READ responses." },
	{ "undecided", NUMBER(undecided),
	  .help = "Those that `to` lacks, where nothing shows whether the network or the capture lost them." },
	{ "capture_missed", NUMBER(capture_missed),
	  .help = "Those that arrived, though one of the two captures lacks them." },
	{ "reordered", NUMBER(reordered),
	  .help = "Those that overtook the packet of their QP that passed `from` before them." },
	{ "lost_packets", LIST(losses, loss), .help = "Up to 1,000 of the lost, by time." },
	{ "assumes_running", FLAG(assumes_running),
	  .help = "Whether some were lost after the last frame of `to`, so that nothing shows that it still ran." },
	{ "delay_ns", PART(delay), KNOWN_BY(delay_known),
	  .help = "The time from `from` to `to`, if the quickest packet each way took equally long. It takes packets both ways." },
	{ "ecn_marked", NUMBER(ecn_marked), .help = "Packets that gained a congestion mark." },
	{ "ecn_cleared", NUMBER(ecn_cleared), .help = "Packets that lost one." },
	{ "dscp_changed", NUMBER(dscp_changed), .help = "Packets whose DSCP was rewritten." },
	{ "dscp_from", NUMBER(dscp_from), KNOWN_BY(dscp_known),
	  .help = "What the last of those had." },
	{ "dscp_to", NUMBER(dscp_to), KNOWN_BY(dscp_known), .help = "What it was given." },
	INTERNAL(position),
};

const struct rscope_schema rscope_segment_schema = { "A segment", FIELDS(segment_fields) };

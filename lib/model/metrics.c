// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/metrics.h"

#include "model/schema/declare.h"

static bool is_measured(const void *tally, const struct rscope_field *field)
{
	return rscope_is_measured(tally, field - rscope_metrics);
}

#define OF struct rscope_tally
#define COUNTER(index, key, ...) \
	[index] = { key, __VA_ARGS__, COUNT(counts[index]), .known = is_measured, .metric = (key) }

const struct rscope_field rscope_metrics[RSCOPE_COUNTERS] = {
	COUNTER(RSCOPE_FRAMES, "rdma_packets", "packets",
		"Frames that carry RoCE, InfiniBand or iWARP, as seen: copies made by the capture count too.",
		.headline = true),
	COUNTER(RSCOPE_REQUESTS, "request_packets", "requests",
		"Request packets, resends included. For iWARP, TCP segments with data, or datagrams."),
	COUNTER(RSCOPE_RESPONSES, "response_packets", "responses",
		"ACKs, NAKs and READ responses."),
	COUNTER(RSCOPE_PAYLOAD_BYTES, "payload_bytes", "payload bytes",
		"Application data in both directions. RoCE resends count again; iWARP's do not.",
		.headline = true),
	COUNTER(RSCOPE_PSN_GAPS, "psn_gaps", "PSN gaps",
		"Times that an RC or UC sequence, or READ responses, skipped PSNs.",
		.headline = true),
	COUNTER(RSCOPE_RETRANSMITTED, "retransmitted", "resent packets",
		"Request packets, or TCP segments, that were sent before.", .headline = true),
	COUNTER(RSCOPE_TIMEOUTS, "timeouts", "timeouts",
		"Times that a requester went back and resent with nothing asking it to.",
		.headline = true),
	COUNTER(RSCOPE_TIMEOUTS_ANSWERED, "timeouts_answered", "timeouts after an answer",
		"Those timeouts whose response had already passed the observation point."),
	COUNTER(RSCOPE_NAKS_SEQUENCE, "naks_sequence", "sequence NAKs",
		"NAKs for a PSN sequence error: the responder missed a packet.", .headline = true),
	COUNTER(RSCOPE_NAKS_RNR, "naks_rnr", "RNR NAKs",
		"NAKs from a responder that had no receive posted.", .headline = true),
	COUNTER(RSCOPE_NAKS_FATAL, "naks_fatal", "fatal NAKs",
		"NAKs that put the QP in error: the sum of the next three.", .headline = true),
	COUNTER(RSCOPE_NAKS_INVALID_REQUEST, "naks_invalid_request", "invalid-request NAKs",
		"NAKs for an invalid request."),
	COUNTER(RSCOPE_NAKS_REMOTE_ACCESS, "naks_remote_access", "remote-access NAKs",
		"NAKs for a remote access error."),
	COUNTER(RSCOPE_NAKS_REMOTE_OPERATION, "naks_remote_operation", "remote-operation NAKs",
		"NAKs for a remote operational error."),
	COUNTER(RSCOPE_LOSSES_BEFORE, "losses_before", "losses before this point",
		"Losses of a request that never reached the observation point."),
	COUNTER(RSCOPE_LOSSES_AFTER, "losses_after", "losses after this point",
		"Losses of a request that had passed the observation point."),
	COUNTER(RSCOPE_READ_LOSSES, "read_losses", "lost READ responses",
		"Gaps in READ responses that the requester asked for again."),
	COUNTER(RSCOPE_REORDERED, "reordered", "reordered packets",
		"Skipped packets that turned up before anyone asked for them again.",
		.headline = true),
	COUNTER(RSCOPE_ECN_MARKED, "ecn_ce", "CE marks",
		"Packets marked Congestion Experienced, or on InfiniBand with FECN.",
		.headline = true),
	COUNTER(RSCOPE_CNPS, "cnps", "CNPs",
		"Congestion notification packets, and on InfiniBand any with BECN.",
		.headline = true),
	COUNTER(RSCOPE_MULTICAST, "multicast_packets", "multicast packets",
		"Frames sent to a multicast group, as seen."),
	COUNTER(RSCOPE_RESTARTS, "restarts", "restarts",
		"Times that a new connection took over a QP number or a pair of ports."),
	COUNTER(RSCOPE_FPDUS, "iwarp_fpdus", "FPDUs",
		"MPA FPDUs after connection set-up, each counted once."),
	COUNTER(RSCOPE_TCP_GAPS, "tcp_gaps", "TCP gaps",
		"Times that an iWARP stream skipped bytes."),
	COUNTER(RSCOPE_MSN_GAPS, "msn_gaps", "MSN gaps",
		"Times that an iWARP queue or datagram stream skipped message sequence numbers."),
	COUNTER(RSCOPE_FRAMING_LOST, "framing_lost", "framing lost",
		"Times that a hole or a cut frame hid where the next FPDU or datagram starts."),
	COUNTER(RSCOPE_FRAMING_REGAINED, "framing_regained", "framing regained",
		"Times that the FPDUs were found again after that."),
	COUNTER(RSCOPE_MESSAGES, "datagram_messages", "messages",
		"Datagram-iWARP messages of which any part was seen."),
	COUNTER(RSCOPE_MESSAGES_SKIPPED, "datagram_messages_skipped", "messages skipped",
		"Datagram-iWARP messages that MSN gaps passed over, even if they came later."),
	COUNTER(RSCOPE_DATAGRAM_GAPS, "datagram_gaps", "datagram gaps",
		"Times that datagram-iWARP skipped messages, or segments of one."),
	COUNTER(RSCOPE_CAPTURE_MISSED, "capture_missed", "missed by the capture",
		"PSNs, or runs of TCP bytes, that the capture lost and the network did not."),
	COUNTER(RSCOPE_CAPTURE_COPIES, "capture_copies", "copies in the capture",
		"Second sightings of one packet."),
	COUNTER(RSCOPE_CAPTURE_REORDERED, "capture_reordered", "reordered by the capture",
		"Packets that the capture delivered out of order."),
	COUNTER(RSCOPE_SAMPLED, "sampled_packets", "sFlow samples",
		"Those of the packets that are sFlow's samples."),
	COUNTER(RSCOPE_ESTIMATED, "estimated_packets", "packets that they stand for",
		"The packets that those stand for: the sum of their sampling rates."),
	COUNTER(RSCOPE_MANAGEMENT, "management_packets", "management packets",
		"Frames to QP 1, such as CM messages, and on InfiniBand to QP 0."),
	COUNTER(RSCOPE_MALFORMED, "malformed", "malformed",
		"RDMA frames whose headers contradict each other."),
	COUNTER(RSCOPE_TRUNCATED, "truncated", "cut too short",
		"RDMA frames that the capture cut before the headers that tracking needs."),
	COUNTER(RSCOPE_UNTRACKED, "untracked_packets", "untracked packets",
		"Frames that have no flow because the flow table was full."),
	COUNTER(RSCOPE_UNRECORDED, "unrecorded_events", "unrecorded events",
		"Set-up, multicast and pause frames, and outlying RTTs, that found their own table full."),
};

bool rscope_is_sampled(const struct rscope_tally *tally)
{
	return tally->counts[RSCOPE_SAMPLED] &&
	       tally->counts[RSCOPE_SAMPLED] == tally->counts[RSCOPE_FRAMES];
}

bool rscope_is_measured(const struct rscope_tally *tally, enum rscope_counter counter)
{
	static const bool in_one_packet[RSCOPE_FLOW_COUNTERS] = {
		[RSCOPE_FRAMES] = true,
		[RSCOPE_REQUESTS] = true,
		[RSCOPE_RESPONSES] = true,
		[RSCOPE_PAYLOAD_BYTES] = true,
		[RSCOPE_NAKS_SEQUENCE] = true,
		[RSCOPE_NAKS_RNR] = true,
		[RSCOPE_NAKS_FATAL] = true,
		[RSCOPE_NAKS_INVALID_REQUEST] = true,
		[RSCOPE_NAKS_REMOTE_ACCESS] = true,
		[RSCOPE_NAKS_REMOTE_OPERATION] = true,
		[RSCOPE_ECN_MARKED] = true,
		[RSCOPE_CNPS] = true,
		[RSCOPE_MULTICAST] = true,
		[RSCOPE_SAMPLED] = true,
		[RSCOPE_ESTIMATED] = true,
	};

	return counter >= RSCOPE_FLOW_COUNTERS || in_one_packet[counter] ||
	       !rscope_is_sampled(tally);
}

#undef OF
#undef COUNTER
#define OF struct rscope_port
#define COUNTER(index, key, ...)                                                      \
	[index] = { key, __VA_ARGS__, OBJECT(counters[index], rscope_reading_schema), \
		    .metric = (key) }

const struct rscope_field rscope_port_metrics[RSCOPE_PORT_COUNTERS] = {
	COUNTER(RSCOPE_PORT_TX_BYTES, "tx_bytes", "bytes sent", "Bytes sent."),
	COUNTER(RSCOPE_PORT_RX_BYTES, "rx_bytes", "bytes received", "Bytes received."),
	COUNTER(RSCOPE_PORT_TX_PACKETS, "tx_packets", "packets sent", "Packets sent."),
	COUNTER(RSCOPE_PORT_RX_PACKETS, "rx_packets", "packets received", "Packets received."),
	COUNTER(RSCOPE_PORT_OUT_OF_SEQUENCE, "out_of_sequence", "out of sequence",
		"Requests that arrived after a gap: this port missed packets."),
	COUNTER(RSCOPE_PORT_SEQUENCE_NAKS, "sequence_naks", "sequence NAKs",
		"Sequence NAKs received: a peer missed packets from this port."),
	COUNTER(RSCOPE_PORT_RESENDS, "resends", "timeouts or resends",
		"ACK timeouts, or resends where the driver counts those instead."),
	COUNTER(RSCOPE_PORT_RETRIES_EXCEEDED, "retries_exceeded", "retries used up",
		"Requests that failed with retry exceeded."),
	COUNTER(RSCOPE_PORT_RNR_NAKS, "rnr_naks", "RNR NAKs",
		"RNR NAKs received: a peer had no receive posted."),
	COUNTER(RSCOPE_PORT_OUT_OF_BUFFER, "out_of_buffer", "no receive buffer",
		"Messages that found no receive posted on this host."),
	COUNTER(RSCOPE_PORT_DUPLICATES, "duplicates", "duplicates",
		"Requests that arrived a second time."),
	COUNTER(RSCOPE_PORT_ECN_MARKED, "ecn_ce", "CE marks",
		"Packets received with a Congestion Experienced mark."),
	COUNTER(RSCOPE_PORT_CNPS_SENT, "cnps_sent", "CNPs sent", "Congestion notifications sent."),
	COUNTER(RSCOPE_PORT_CNPS_HANDLED, "cnps_handled", "CNPs handled",
		"Congestion notifications that slowed this port down."),
	COUNTER(RSCOPE_PORT_LINK_DOWNS, "link_downs", "link downs",
		"Times that the link went down."),
	COUNTER(RSCOPE_PORT_RX_ERRORS, "rx_errors", "receive errors",
		"Packets received with an error."),
	COUNTER(RSCOPE_PORT_TX_DISCARDS, "tx_discards", "discards",
		"Packets discarded on the way out."),
};

#undef OF
#undef COUNTER
#define OF struct rscope_control
#define COUNTER(index, key, ...) \
	[index] = { key, __VA_ARGS__, COUNT(counts[index]), .metric = (key) }

const struct rscope_field rscope_control_metrics[RSCOPE_CONTROL_COUNTERS] = {
	COUNTER(RSCOPE_GRANTS_ISSUED, "grants_issued", "grants issued",
		"Grants that this host made to its senders, whatever enforces them."),
	COUNTER(RSCOPE_GRANTS_RECEIVED, "grants_received", "grants received",
		"Grants that other agents made to this host."),
	COUNTER(RSCOPE_MESSAGES_FORGED, "messages_forged", "forged messages",
		"Messages refused because they were not made with the shared key, or were for another host."),
	COUNTER(RSCOPE_MESSAGES_REPLAYED, "messages_replayed", "replayed messages",
		"Messages refused because they were seen before, overtaken, or for an earlier agent."),
	COUNTER(RSCOPE_UNPACED_PACKETS, "unpaced_packets", "unpaced packets",
		"Packets that should have been delayed, but found a table or the queue full."),
	COUNTER(RSCOPE_QDISC_DROPS, "qdisc_drops", "qdisc drops",
		"Packets of any traffic that fq dropped on the paced interfaces."),
	COUNTER(RSCOPE_WRITES_RESOLVED, "writes_resolved", "indirect writes resolved",
		"Indirect writes that the tc program gave an address, resends included."),
	COUNTER(RSCOPE_WRITES_REFUSED, "writes_refused", "indirect writes refused",
		"Indirect writes that it left to fail: a null pointer, out of bounds, or no such offer."),
};

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One requester's QP with the responses to it, or one direction of an iWARP connection. */
#pragma once

#include "datapath/track/state.h"
#include "model/histogram.h"
#include "model/owner.h"
#include "util/text.h"

#define RSCOPE_NO_QPN UINT32_MAX

/* Where the observation point is. Beside the responder, an RTT is only its turnaround time. */
enum rscope_vantage {
	RSCOPE_VANTAGE_UNKNOWN,
	RSCOPE_AT_REQUESTER,
	RSCOPE_ON_PATH,
	RSCOPE_AT_RESPONDER,
};

/* Over the latest interval; over the flow's whole life once the source has ended. */
struct rscope_recent {
	double packets_per_second;
	double bytes_per_second;
	uint64_t rtt_p50_ns; /* of the latest interval that had samples; 0 if none has */
	uint64_t rtt_p99_ns;
};

struct rscope_traffic {
	uint64_t frames;
	uint64_t requests;
};

/* The latest run of resends from one place. All zeroes once the flow has moved on from there. */
struct rscope_stuck {
	uint64_t since_ns;
	uint64_t sent_ns;    /* the last sending before them */
	uint64_t slowest_ns; /* an answer that earlier resends outran took this long */
	uint32_t rounds;
	uint32_t silent_rounds; /* since anything last came back */
	uint16_t large_bytes;	/* a size that has never got through, though smaller packets have */
	bool large_responses;	/* the same of a READ's responses, whose size is not known */
	bool large_unseen;	/* or of requests that are lost before they get here */
	bool from_start;	/* the place is the first request that was seen */
};

/* RNR NAKs for one request, the last of which no resend has followed. */
struct rscope_refused {
	uint32_t naks;
	uint8_t allowed; /* by the CM, until the QP fails; 0 if endless or not known */
};

struct rscope_iwarp {
	struct rscope_slim_histogram read_rtt;
	uint16_t terminate_cause;
	uint8_t mpa_revision; /* 0 if the MPA exchange was not seen; then the next two are unknown
			       */
	bool terminated;      /* this end sent a Terminate, with that cause */
	bool crc;
	bool markers;
	bool framed; /* the place of the next FPDU is known */
};

struct rscope_flow {
	uint64_t serial; /* stays the same from one snapshot to the next */
	struct rscope_addr src;
	struct rscope_addr dst;
	uint32_t src_qpn;
	uint32_t dst_qpn;
	uint16_t dst_port;
	uint16_t mtu;		/* 0 if not known */
	uint16_t largest_bytes; /* of a request's payload */
	uint32_t reorder_depth; /* the most PSNs that have overtaken a packet */
	uint8_t pairing;
	uint8_t vantage;
	/* Responses or CNPs whose requests are not known. Its addresses are as on the wire. */
	bool responses_only;
	bool retired;
	bool partial;	       /* in a window of a recording that summed it for some of the time */
	bool ports_vary;       /* its packets are sprayed over source ports */
	bool is_congested_now; /* which an agent must not miss in a long and mostly quiet life */
	struct rscope_origin origin;
	struct rscope_stuck stuck;
	struct rscope_refused refused;
	struct rscope_recent recent;
	struct rscope_traffic before; /* as of the previous snapshot */
	struct rscope_iwarp *iwarp;   /* NULL unless it is over TCP */
	struct rscope_owner *owner;   /* of its end on this host; NULL if that is not known */
	struct rscope_slim_histogram rtt;
	struct rscope_tally tally;
	struct rscope_ends ends;
};

/* Never NULL. */
const struct rscope_owner *rscope_flow_owner(const struct rscope_flow *flow);

/* Keeps a copy, or none if @owner is NULL or not known. Returns 0 or -ENOMEM. */
int rscope_flow_set_owner(struct rscope_flow *flow, const struct rscope_owner *owner);

static inline uint64_t rscope_flow_count(const struct rscope_flow *flow,
					 enum rscope_counter counter)
{
	return flow->tally.counts[counter];
}

/* Both kinds of iWARP name their ends by port, and RoCE by QP. */
static inline bool rscope_flow_has_ports(const struct rscope_flow *flow)
{
	return flow->origin.protocol == RSCOPE_IWARP ||
	       flow->origin.protocol == RSCOPE_DATAGRAM_IWARP;
}

/* Whether it has shown itself to be of datagram-iWARP's reliable service. */
static inline bool rscope_flow_is_reliable_dgram(const struct rscope_flow *flow)
{
	return flow->origin.protocol == RSCOPE_DATAGRAM_IWARP &&
	       (flow->rtt.samples || rscope_flow_count(flow, RSCOPE_RETRANSMITTED) ||
		rscope_flow_count(flow, RSCOPE_RESPONSES));
}

/* In whichever sequence the protocol has. */
static inline uint64_t rscope_all_gaps(const struct rscope_tally *tally)
{
	return tally->counts[RSCOPE_PSN_GAPS] + tally->counts[RSCOPE_TCP_GAPS] +
	       tally->counts[RSCOPE_DATAGRAM_GAPS];
}

/* Frames, less the copies that the capture made. */
static inline uint64_t rscope_distinct_packets(const struct rscope_tally *tally)
{
	return rscope_elapsed(tally->counts[RSCOPE_CAPTURE_COPIES], tally->counts[RSCOPE_FRAMES]);
}

/* Counts that a healthy flow never raises. Their sum serves only to rank. */
static inline uint64_t rscope_faults(const struct rscope_tally *tally)
{
	return tally->counts[RSCOPE_RETRANSMITTED] + tally->counts[RSCOPE_TIMEOUTS] +
	       tally->counts[RSCOPE_NAKS_SEQUENCE] + tally->counts[RSCOPE_NAKS_RNR] +
	       tally->counts[RSCOPE_NAKS_FATAL] + tally->counts[RSCOPE_DATAGRAM_GAPS];
}

/* A flow is congested when CE marks or CNPs come to this much of its packets. */
#define RSCOPE_CONGESTED_PERCENT 1

static inline uint64_t rscope_congestion_signs(const struct rscope_tally *tally)
{
	return rscope_max(tally->counts[RSCOPE_ECN_MARKED], tally->counts[RSCOPE_CNPS]);
}

/* The flow's hosts, with the requester as the source. */
struct rscope_key rscope_flow_hosts(const struct rscope_flow *flow);

/* The same key for both directions. */
struct rscope_key rscope_either_way(const struct rscope_key *hosts);

/* "192.0.2.1 qp 17", with "?" for a QP that is not known; "192.0.2.1:4420" for iWARP. */
struct rscope_text rscope_flow_src_text(const struct rscope_flow *flow);
struct rscope_text rscope_flow_dst_text(const struct rscope_flow *flow);

/* "RC", "UD v1", "iWARP", "dgram". */
struct rscope_text rscope_flow_kind_text(const struct rscope_flow *flow);

/* The operation with the most bytes, or failing that the most packets. */
enum rscope_operation rscope_main_operation(const struct rscope_tally *tally);

/* "26", or "0,26": the bits set in @dscps. */
struct rscope_text rscope_dscp_text(uint64_t dscps);

/* Sets ->recent from the flow's whole life. */
void rscope_flow_average(struct rscope_flow *flow);

/* For a flow that was allocated, as was all that it points to. */
void rscope_flow_free(struct rscope_flow *flow);

void rscope_tally_add(struct rscope_tally *restrict sum, const struct rscope_tally *restrict more);

/* For a flow with the counts of part of its life: each kind of trouble in them began at @ns. */
void rscope_date_signs(struct rscope_flow *flow, uint64_t ns);

/* The earlier of two times, where 0 is never. */
static inline uint64_t rscope_earlier(uint64_t a, uint64_t b)
{
	return a && b ? rscope_min(a, b) : a | b;
}

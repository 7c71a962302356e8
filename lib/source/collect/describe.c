// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/collect/describe.h"

#include "datapath/track/roce/restart.h"

/* A sender that is cut off can still add to its window, but not by more than this. */
#define STALLED_WINDOW 256

/* One or two resends in a row happen on any lossy path. */
#define LONG_STALL_ROUNDS 3

static void describe_ends(struct rscope_flow *flow, const struct rscope_key *key,
			  const struct rscope_origin *origin)
{
	flow->src = key->src;
	flow->dst = key->dst;
	flow->src_qpn = RSCOPE_NO_QPN;
	flow->dst_qpn = key->id;
	flow->origin = *origin;
}

/* @recent may be NULL. */
static int follow_rtts(struct rscope_slim_histogram *histogram, const struct rscope_rtts *rtts,
		       struct rscope_recent *recent)
{
	uint64_t buckets[RSCOPE_RTT_BUCKETS];
	struct rscope_slim_histogram fresh = { .buckets = buckets };
	int err = rscope_slim_follow(histogram, rtts, &fresh);

	if (recent && fresh.samples) {
		recent->rtt_p50_ns = rscope_slim_quantile(&fresh, 0.5);
		recent->rtt_p99_ns = rscope_slim_quantile(&fresh, 0.99);
	}
	return err;
}

static struct rscope_stuck stuck_at(const struct rscope_stall *stall, uint64_t next, uint64_t first)
{
	uint64_t moved = next - stall->sent_end;

	if (!stall->rounds || moved > (stall->rounds < LONG_STALL_ROUNDS ? 0 : STALLED_WINDOW))
		return (struct rscope_stuck){ 0 };
	return (struct rscope_stuck){
		.since_ns = stall->since_ns,
		.sent_ns = stall->sent_ns ?: stall->since_ns,
		.rounds = stall->rounds,
		.silent_rounds = stall->silent_rounds,
		.from_start = stall->position == first,
	};
}

static void describe_stall(struct rscope_flow *flow, const struct rscope_sequence *sequence)
{
	uint16_t largest = sequence->sizes.largest_request;
	struct rscope_stuck *stuck = &flow->stuck;

	*stuck = stuck_at(&sequence->stall, sequence->next, sequence->first);
	stuck->slowest_ns = sequence->recovery.slowest_ns;
	if (stuck->rounds < 2 || !rscope_flow_count(flow, RSCOPE_RESPONSES) ||
	    rscope_flow_count(flow, RSCOPE_NAKS_RNR))
		return;
	/* The responder has asked for a packet that never gets here, and has no more to say. */
	if (sequence->recovery.nak_position &&
	    sequence->recovery.nak_position < sequence->stall.position &&
	    sequence->previous_response < sequence->recovery.nak_position) {
		stuck->silent_rounds = 0;
		stuck->large_unseen =
			stuck->rounds >= LONG_STALL_ROUNDS && !sequence->stall.full_size;
		return;
	}
	if (sequence->acked <= sequence->sizes.largest_at && largest &&
	    (largest == sequence->sizes.mtu || largest >= RSCOPE_LARGE_BYTES))
		stuck->large_bytes = largest;
	/* Only the short end of each response arrives, and shows the hole before it. */
	stuck->large_responses =
		sequence->stall.read_bytes > sequence->sizes.largest_response &&
		stuck->rounds >= LONG_STALL_ROUNDS && !stuck->silent_rounds &&
		sequence->sizes.largest_response &&
		(!sequence->sizes.mtu || sequence->sizes.largest_response < sequence->sizes.mtu);
}

int rscope_describe_qp(struct rscope_flow *flow, const struct rscope_key *key,
		       const struct rscope_qp *qp, const struct rscope_rtts *rtts, bool ended)
{
	struct rscope_qp closed;

	if (ended) {
		closed = *qp;
		rscope_sequence_close(&closed);
		qp = &closed;
	}
	describe_ends(flow, key, &qp->origin);
	if (qp->pairing)
		flow->src_qpn = qp->src_qpn;
	else if (key->scope & RSCOPE_24_BITS)
		flow->src_qpn = key->scope & RSCOPE_24_BITS;
	flow->pairing = qp->pairing;
	flow->mtu = qp->sequence.sizes.mtu;
	flow->largest_bytes = qp->sequence.sizes.largest_request;
	flow->tally = qp->tally;
	/* Counts never fall, so those that the next response may take back have to wait for it. */
	if (qp->sequence.pending.jump && !ended)
		rscope_take_back_jump(&flow->tally, &qp->sequence.jump);
	flow->reorder_depth = rscope_max(flow->reorder_depth, qp->sequence.reordering.depth);
	flow->ports_vary = qp->sequence.ports_vary;
	flow->refused = (struct rscope_refused){ 0 };
	if (qp->sequence.recovery.rnr_waiting &&
	    qp->sequence.acked <= qp->sequence.recovery.nak_position)
		flow->refused = (struct rscope_refused){ qp->sequence.recovery.rnr_naks,
							 qp->agreed.rnr_tries };
	describe_stall(flow, &qp->sequence);
	return follow_rtts(&flow->rtt, rtts, &flow->recent);
}

void rscope_describe_unmatched(struct rscope_flow *flow, const struct rscope_key *key,
			       const struct rscope_unmatched *unmatched)
{
	describe_ends(flow, key, &unmatched->origin);
	flow->responses_only = true;
	flow->tally = unmatched->tally;
}

static void describe_ports(struct rscope_flow *flow, const struct rscope_key *key,
			   const struct rscope_origin *origin)
{
	describe_ends(flow, key, origin);
	flow->dst_qpn = RSCOPE_NO_QPN;
	flow->dst_port = key->id;
}

int rscope_describe_datagrams(struct rscope_flow *flow, const struct rscope_key *key,
			      const struct rscope_datagrams *datagrams)
{
	describe_ports(flow, key, &datagrams->origin);
	flow->tally = datagrams->tally;
	flow->stuck = stuck_at(&datagrams->stall, datagrams->stall.sent_end, 0);
	return follow_rtts(&flow->rtt, &datagrams->rtts, &flow->recent);
}

int rscope_describe_stream(struct rscope_flow *flow, const struct rscope_key *key,
			   const struct rscope_stream *stream)
{
	struct rscope_iwarp *iwarp = flow->iwarp;

	describe_ports(flow, key, &stream->origin);
	flow->tally = stream->tally;
	flow->stuck = stuck_at(&stream->stall, stream->next, 0);
	if (flow->stuck.rounds >= LONG_STALL_ROUNDS && stream->acked >= stream->start &&
	    stream->mpa.role && stream->acked < stream->first_large_end)
		flow->stuck.large_bytes = RSCOPE_LARGE_BYTES;
	iwarp->terminated = flow->tally.operations[RSCOPE_OP_TERMINATE].packets;
	iwarp->terminate_cause = stream->rdmap.terminate_cause;
	iwarp->mpa_revision = stream->mpa.revision;
	/* Either end can demand CRCs of both, but each chooses markers for what it receives. */
	iwarp->crc = (stream->mpa.flags | stream->mpa.peer_flags) & RSCOPE_MPA_CRC;
	iwarp->markers = stream->mpa.peer_flags & RSCOPE_MPA_MARKERS;
	iwarp->framed = stream->framer.framing == RSCOPE_FRAMING_KNOWN;
	return follow_rtts(&flow->rtt, &stream->rtts, &flow->recent)
		       ?: follow_rtts(&iwarp->read_rtt, &stream->read_rtts, NULL);
}

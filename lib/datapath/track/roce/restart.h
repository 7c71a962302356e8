/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tells when a QP number has passed to another connection. The caller holds the QP's lock. */
#pragma once

#include "datapath/track/roce/sequence.h"

/* No QP is destroyed, and another connected, as fast as this. */
#define RSCOPE_RECONNECT_NS (RSCOPE_MS / 10)

/* Whether the request alone shows it. */
RSCOPE_INLINE bool rscope_is_new_connection(const struct rscope_qp *qp,
					    const struct rscope_packet *packet)
{
	const struct rscope_sequence *sequence = &qp->sequence;
	__u64 position = rscope_position(sequence, packet->roce.psn);
	__u64 quiet_ns = rscope_elapsed(sequence->request_ns, packet->arrival.now);
	bool new_port = packet->src_port != qp->origin.src_port && !sequence->ports_vary &&
			quiet_ns > RSCOPE_PAUSED_NS;

	if (qp->reconnected || packet->transport != qp->origin.transport)
		return true;
	if (position == sequence->next)
		return false;
	/* A sender that picks a path for each message may start one with a packet that overtook. */
	if (position > sequence->next)
		return !sequence->reads.open &&
		       ((new_port && position - sequence->next > RSCOPE_MISSING_WINDOW) ||
			(position - sequence->next > RSCOPE_FAR_PSNS &&
			 quiet_ns > RSCOPE_PAUSED_NS));
	/* Anything unacknowledged can be resent, but an unpaired QP shows no ACKs. */
	if (position >= sequence->acked && rscope_is_reliable(packet->transport) && qp->pairing)
		return false;
	if (sequence->next - position > RSCOPE_FAR_PSNS)
		return true;
	if (!rscope_is_reliable(packet->transport))
		return new_port || quiet_ns > RSCOPE_SECOND;
	if (position >= sequence->acked)
		return false;
	/* Applications that start every QP at PSN 0 come back to the very first one. */
	return new_port || quiet_ns > RSCOPE_RESEND_HORIZON_NS ||
	       (position == sequence->first && quiet_ns > RSCOPE_SECOND &&
		!rscope_in_window(sequence, position));
}

#define rscope_for_each_jump_counter(step)         \
	do {                                       \
		step(0, RSCOPE_PSN_GAPS);          \
		step(1, RSCOPE_RETRANSMITTED);     \
		step(2, RSCOPE_TIMEOUTS);          \
		step(3, RSCOPE_TIMEOUTS_ANSWERED); \
		step(4, RSCOPE_READ_LOSSES);       \
		step(5, RSCOPE_REORDERED);         \
		step(6, RSCOPE_CAPTURE_REORDERED); \
	} while (0)

/*
 * Otherwise a leap looks like loss, or like a resend after a lost ACK, and is counted as one. What
 * it adds can be taken back until the next response.
 */
RSCOPE_INLINE void rscope_watch_for_jump(struct rscope_qp *qp, const struct rscope_packet *packet,
					 __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	struct rscope_jump *jump = &sequence->jump;

	if (sequence->pending.jump) {
		sequence->pending.jump = position > jump->position;
	} else if (sequence->msn && packet->roce.first && !sequence->pending.fills &&
		   !sequence->stall.silent_rounds &&
		   (position > sequence->next || position < sequence->acked) &&
		   rscope_elapsed(sequence->request_ns, packet->arrival.now) >
			   RSCOPE_RECONNECT_NS) {
		sequence->pending.jump = true;
		jump->position = position;
		jump->ns = packet->arrival.now;
		jump->messages = 0;
#define RSCOPE_KEEP(index, counter) (jump->counts[index] = qp->tally.counts[counter])
		rscope_for_each_jump_counter(RSCOPE_KEEP);
	}
	if (sequence->pending.jump) {
		jump->messages += packet->roce.last;
		jump->reading = packet->roce.operation == RSCOPE_OP_READ_REQUEST;
	}
}

RSCOPE_INLINE void rscope_clear_sign(struct rscope_tally *tally, enum rscope_sign sign,
				     __u64 from_ns)
{
	if (tally->began_ns[sign] >= from_ns)
		tally->began_ns[sign] = 0;
}

RSCOPE_INLINE void rscope_take_back_jump(struct rscope_tally *tally, const struct rscope_jump *jump)
{
#define RSCOPE_TAKE_BACK(index, counter) \
	(tally->counts[counter] -= (__u32)(tally->counts[counter] - jump->counts[index]))
	rscope_for_each_jump_counter(RSCOPE_TAKE_BACK);
	rscope_clear_sign(tally, RSCOPE_SIGN_GAP, jump->ns);
	rscope_clear_sign(tally, RSCOPE_SIGN_TIMEOUT, jump->ns);
	rscope_clear_sign(tally, RSCOPE_SIGN_LOSS, jump->ns);
	rscope_clear_sign(tally, RSCOPE_SIGN_REORDERING, jump->ns);
}

RSCOPE_INLINE void rscope_forget_sightings(struct rscope_qp *qp)
{
	qp->copies[RSCOPE_REQUEST_SIDE].started = false;
	qp->copies[RSCOPE_RESPONSE_SIDE].started = false;
	rscope_timers_cancel(&qp->timers);
}

/* A responder counts messages from 0 in each connection, and never goes back within one. */
RSCOPE_INLINE void rscope_judge_jump(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;
	const struct rscope_jump *jump = &sequence->jump;
	__u64 sent = sequence->previous_request - jump->position, request_ns = sequence->request_ns;
	bool reading = jump->reading;

	if (!sequence->pending.jump || !packet->roce.msn ||
	    rscope_position(sequence, packet->roce.psn) < jump->position)
		return;
	sequence->pending.jump = false;
	if (packet->roce.msn >= sequence->msn || packet->roce.msn - 1 > jump->messages)
		return;
	rscope_take_back_jump(&qp->tally, jump);
	qp->tally.counts[RSCOPE_RESTARTS]++;
	qp->agreed = (struct rscope_conn_params){ 0 };
	rscope_forget_sightings(qp);
	rscope_sequence_open(sequence, jump->position & RSCOPE_24_BITS, 0, jump->ns);
	qp->paired_at = sequence->first;
	sequence->previous_request = sequence->first + sent;
	sequence->next = sequence->reads.from = sequence->previous_request + 1;
	sequence->reads.open = reading ? sequence->previous_request : 0;
	sequence->request_ns = request_ns;
}

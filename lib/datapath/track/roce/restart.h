/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Tells when a QP number has passed to another connection. Some requests show that at once. After
 * a smaller jump in the PSNs, only the next response's MSN does. The caller holds the QP's lock.
 */
#pragma once

#include "datapath/track/roce/sequence.h"

/* No QP is destroyed, and another connected, as fast as this. */
#define RSCOPE_RECONNECT_NS (RSCOPE_MS / 10)

/* A source port mostly comes from the two QP numbers or a flow label, and lasts as they do. */
RSCOPE_INLINE bool rscope_resumes_on_new_port(const struct rscope_qp *qp,
					      const struct rscope_packet *packet)
{
	return packet->src_port != qp->origin.src_port && !qp->sequence.ports_vary &&
	       rscope_quiet_ns(&qp->sequence, packet) > RSCOPE_PAUSED_NS;
}

RSCOPE_INLINE bool rscope_is_far_behind(const struct rscope_sequence *sequence, __u64 position)
{
	return sequence->next - position > RSCOPE_FAR_PSNS;
}

/* Skipped PSNs are more often loss, a READ's span, or packets that this one overtook. */
RSCOPE_INLINE bool rscope_restarts_ahead(const struct rscope_qp *qp,
					 const struct rscope_packet *packet, __u64 position)
{
	const struct rscope_sequence *sequence = &qp->sequence;
	__u64 skipped = position - sequence->next;

	if (sequence->reads.open)
		return false;
	if (skipped > RSCOPE_FAR_PSNS)
		return rscope_quiet_ns(sequence, packet) > RSCOPE_PAUSED_NS;
	/* A sender that picks a path for each message may start one with a packet that overtook. */
	return skipped > RSCOPE_MISSING_WINDOW && rscope_resumes_on_new_port(qp, packet);
}

/* Anything unacknowledged can be resent, but an unpaired QP shows no ACKs. */
RSCOPE_INLINE bool rscope_restarts_outstanding(const struct rscope_qp *qp, __u64 position)
{
	return !qp->pairing && rscope_is_far_behind(&qp->sequence, position);
}

/* A requester repeats what was acknowledged only if the ACK was lost, and within its timeout. */
RSCOPE_INLINE bool rscope_restarts_acked(const struct rscope_qp *qp,
					 const struct rscope_packet *packet, __u64 position)
{
	const struct rscope_sequence *sequence = &qp->sequence;
	__u64 quiet_ns = rscope_quiet_ns(sequence, packet);
	/* Applications that start every QP at PSN 0 come back to the very first one. */
	bool back_at_first = position == sequence->first && !rscope_in_window(sequence, position);

	return rscope_is_far_behind(sequence, position) || rscope_resumes_on_new_port(qp, packet) ||
	       quiet_ns > (back_at_first ? RSCOPE_SECOND : RSCOPE_RESEND_HORIZON_NS);
}

/* UC never resends, so an old PSN is otherwise a copy or a late packet, and those come soon. */
RSCOPE_INLINE bool rscope_restarts_unreliable(const struct rscope_qp *qp,
					      const struct rscope_packet *packet, __u64 position)
{
	return rscope_is_far_behind(&qp->sequence, position) ||
	       rscope_resumes_on_new_port(qp, packet) ||
	       rscope_quiet_ns(&qp->sequence, packet) > RSCOPE_SECOND;
}

/* Whether the request alone shows it. */
RSCOPE_INLINE bool rscope_is_new_connection(const struct rscope_qp *qp,
					    const struct rscope_packet *packet)
{
	__u64 position = rscope_position(&qp->sequence, packet->roce.psn);

	if (qp->reconnected || packet->transport != qp->origin.transport)
		return true;
	if (!rscope_is_reliable(packet->transport) && position < qp->sequence.next)
		return rscope_restarts_unreliable(qp, packet, position);
	switch (rscope_check_psn(&qp->sequence, position)) {
	case RSCOPE_PSN_ACKED:
		return rscope_restarts_acked(qp, packet, position);
	case RSCOPE_PSN_OUTSTANDING:
		return rscope_restarts_outstanding(qp, position);
	case RSCOPE_PSN_AHEAD:
		return rscope_restarts_ahead(qp, packet, position);
	case RSCOPE_PSN_EXPECTED:
		break;
	}
	return false;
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

/* After a pause, a flow that was in no trouble starts a message outside its outstanding PSNs. */
RSCOPE_INLINE bool rscope_is_jump(const struct rscope_sequence *sequence,
				  const struct rscope_packet *packet, __u64 position)
{
	/* With no MSN to compare, nothing could tell later. */
	if (!sequence->msn || sequence->pending.fills || sequence->stall.silent_rounds)
		return false;
	return packet->roce.first && (position > sequence->next || position < sequence->acked) &&
	       rscope_quiet_ns(sequence, packet) > RSCOPE_RECONNECT_NS;
}

/*
 * A jump looks like loss, or like a resend after a lost ACK, and is counted as one. What
 * it adds can be taken back until the next response.
 */
RSCOPE_INLINE void rscope_watch_for_jump(struct rscope_qp *qp, const struct rscope_packet *packet,
					 __u64 position)
{
	struct rscope_sequence *sequence = &qp->sequence;
	struct rscope_jump *jump = &sequence->jump;

	if (sequence->pending.jump) {
		sequence->pending.jump = position > jump->position;
	} else if (rscope_is_jump(sequence, packet, position)) {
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

/* The connection began at the jump, and keeps what has been sent since. */
RSCOPE_INLINE void rscope_restart_at_jump(struct rscope_qp *qp)
{
	struct rscope_sequence *sequence = &qp->sequence;
	const struct rscope_jump *jump = &sequence->jump;
	__u64 sent = sequence->previous_request - jump->position, request_ns = sequence->request_ns;
	bool reading = jump->reading;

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

/* A responder counts messages from 0 in each connection, and never goes back (IBA C9-148). */
RSCOPE_INLINE bool rscope_msn_restarted(const struct rscope_sequence *sequence, __u32 msn)
{
	return msn < sequence->msn && msn - 1 <= sequence->jump.messages;
}

/* The first response that has an MSN, and answers something since the jump, decides. */
RSCOPE_INLINE void rscope_judge_jump(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	struct rscope_sequence *sequence = &qp->sequence;

	if (!sequence->pending.jump || !packet->roce.msn ||
	    rscope_position(sequence, packet->roce.psn) < sequence->jump.position)
		return;
	sequence->pending.jump = false;
	if (rscope_msn_restarted(sequence, packet->roce.msn))
		rscope_restart_at_jump(qp);
}

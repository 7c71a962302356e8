/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes RoCE requests, responses and CNPs to their flows. */
#pragma once

#include "datapath/track/loose.h"
#include "datapath/track/roce/pairing.h"
#include "datapath/track/roce/requests.h"
#include "datapath/track/roce/responses.h"
#include "datapath/track/roce/shortcuts.h"

/* QPs in lockstep on one port never pair. After this many tries, few responses search. */
#define RSCOPE_EAGER_SEARCHES 256
#define RSCOPE_LAZY_SEARCH_STRIDE 16

RSCOPE_INLINE void rscope_pair(struct rscope_qp *qp, __u32 src_qpn, __u8 pairing, __u64 now)
{
	qp->src_qpn = src_qpn;
	qp->pairing = pairing;
	qp->paired_ns = now;
}

/* Starts a connection on the QP. Its counts carry on from any earlier one. */
RSCOPE_INLINE void rscope_open_qp(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	if (qp->sequence.next) {
		rscope_sequence_close(qp);
		qp->tally.counts[RSCOPE_RESTARTS]++;
	}
	if (!qp->reconnected) {
		rscope_unpair(qp);
		qp->agreed = (struct rscope_conn_params){ 0 };
	}
	qp->reconnected = false;
	rscope_forget_sightings(qp);
	rscope_note_origin(&qp->origin, packet);
	rscope_sequence_open(&qp->sequence, packet->roce.psn, qp->agreed.mtu, packet->arrival.now);
}

RSCOPE_INLINE void rscope_note_port(struct rscope_qp *qp, const struct rscope_packet *packet)
{
	if (rscope_likely(qp->origin.src_port == packet->src_port))
		return;
	qp->origin.src_port = packet->src_port;
	qp->sequence.ports_vary = true;
}

/*
 * Requests share their key with the responses that the same QP sends. If CM has named that QP
 * for them, a new flow starts out paired.
 */
RSCOPE_STAGE int rscope_inherit_pairing(const struct rscope_packet *packet)
{
	const struct rscope_return_path *path;
	struct rscope_key key;
	struct rscope_qp *qp;

	if (!packet)
		return 0;
	key = packet->key;
	path = rscope_find(RSCOPE_TABLE_RETURN_PATHS, &key);
	if (!path || path->pairing != RSCOPE_PAIRED_BY_CM)
		return 0;
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (!qp)
		return 0;
	rscope_lock(&qp->lock);
	if (!qp->pairing && !qp->tally.counts[RSCOPE_RESTARTS]) {
		rscope_pair(qp, path->responder_qpn, RSCOPE_PAIRED_BY_CM, packet->arrival.now);
		qp->agreed = path->agreed;
		if (!qp->sequence.sizes.mtu)
			qp->sequence.sizes.mtu = path->agreed.mtu;
		rscope_close_read(&qp->sequence);
	}
	rscope_unlock(&qp->lock);
	return 0;
}

enum rscope_request_outcome {
	RSCOPE_REQUEST_COUNTED,
	RSCOPE_REQUEST_OPENED,
	RSCOPE_REQUEST_COPY,
};

RSCOPE_STAGE int rscope_apply_request(const struct rscope_packet *packet,
				      struct rscope_relisting *relisting)
{
	int outcome = RSCOPE_REQUEST_COUNTED;
	struct rscope_key key;
	struct rscope_qp *qp;

	if (!packet || !relisting)
		return outcome;
	key = packet->key;
	qp = rscope_find_or_add(RSCOPE_TABLE_QPS, &key);
	if (!qp) {
		rscope_count_loose(packet, RSCOPE_UNTRACKED);
		return outcome;
	}
	rscope_lock(&qp->lock);
	if (!qp->sequence.next ||
	    (rscope_is_connected(packet->transport) && rscope_is_new_connection(qp, packet))) {
		rscope_open_qp(qp, packet);
		outcome = RSCOPE_REQUEST_OPENED;
	}
	if (rscope_deduplicate_roce(&qp->copies[RSCOPE_REQUEST_SIDE], &qp->tally, packet)) {
		rscope_unlock(&qp->lock);
		return RSCOPE_REQUEST_COPY;
	}
	rscope_count_request(&qp->tally, packet);
	if (rscope_is_connected(packet->transport))
		rscope_sequence_request(qp, packet);
	if (!qp->pairing && rscope_is_reliable(packet->transport))
		*relisting = rscope_relist(&qp->listing, packet->roce.psn, packet->arrival.now);
	rscope_note_port(qp, packet);
	rscope_unlock(&qp->lock);
	return outcome;
}

/* Tells whether the packet is a copy that the capture made. */
RSCOPE_INLINE bool rscope_track_request(const struct rscope_packet *packet)
{
	struct rscope_relisting relisting = { 0 };
	int outcome = rscope_apply_request(packet, &relisting);

	if (outcome == RSCOPE_REQUEST_OPENED && rscope_is_connected(packet->transport))
		rscope_inherit_pairing(packet);
	rscope_list_qp(&packet->key, relisting.leave, packet->src_port, packet->arrival.now, 0);
	rscope_list_qp(&packet->key, relisting.enter, packet->src_port, packet->arrival.now,
		       RSCOPE_SLOT_TICKS);
	return outcome == RSCOPE_REQUEST_COPY;
}

/* On what terms a response is offered to a QP. Otherwise it is an enum rscope_pairing to claim. */
enum rscope_offer {
	RSCOPE_IF_EXPECTED = RSCOPE_PAIRINGS,
	RSCOPE_IF_NEAR,
};

/* Whether a response at @position can be this connection's at all. */
RSCOPE_INLINE bool rscope_is_near(const struct rscope_sequence *sequence, __u64 position)
{
	return position + RSCOPE_FAR_PSNS >= sequence->acked &&
	       position <= sequence->next + RSCOPE_FAR_PSNS;
}

/* Pairs the QP with the one that the response names. */
RSCOPE_INLINE void rscope_claim(struct rscope_qp *qp, const struct rscope_packet *packet,
				__u64 position, __u8 pairing)
{
	rscope_pair(qp, packet->key.id, pairing, packet->arrival.now);
	qp->paired_at = position;
	qp->sequence.doubtful_end = pairing == RSCOPE_PAIRED_AMONG_RIVALS ? qp->sequence.next : 0;
}

/* For a QP that is paired with the one that the response names. */
RSCOPE_INLINE bool rscope_pairing_holds(struct rscope_qp *qp, const struct rscope_packet *packet,
					__u64 position, __u32 terms)
{
	const struct rscope_sequence *sequence = &qp->sequence;

	switch (rscope_check_psn(sequence, position)) {
	case RSCOPE_PSN_OUTSTANDING:
		return true;
	case RSCOPE_PSN_EXPECTED:
	case RSCOPE_PSN_AHEAD:
		/* It answers what this QP never sent, and there were others that might have. */
		if (rscope_had_rivals(qp->pairing) && !sequence->reads.open) {
			rscope_unpair(qp);
			return false;
		}
		break;
	case RSCOPE_PSN_ACKED:
		break;
	}
	/* Once the QP is quiet, another connection may have taken over the requester's number. */
	if (terms == RSCOPE_IF_EXPECTED && rscope_quiet_ns(sequence, packet) >= RSCOPE_SECOND)
		return false;
	return rscope_is_near(sequence, position);
}

RSCOPE_INLINE bool rscope_accepts(struct rscope_qp *qp, const struct rscope_packet *packet,
				  __u32 terms)
{
	__u64 position = rscope_position(&qp->sequence, packet->roce.psn);
	/* Before an unpairing can take ACKs back. */
	bool near = rscope_is_near(&qp->sequence, position);

	if (!qp->sequence.next || qp->reconnected || !rscope_is_reliable(qp->origin.transport))
		return false;
	/* The ports are better evidence than what was inferred. */
	if (terms == RSCOPE_PAIRED_BY_PORT && rscope_is_inferred(qp->pairing) &&
	    qp->src_qpn != packet->key.id)
		rscope_unpair(qp);
	if (qp->pairing)
		return qp->src_qpn == packet->key.id &&
		       rscope_pairing_holds(qp, packet, position, terms);
	if (terms >= RSCOPE_PAIRINGS || !near)
		return false;
	rscope_claim(qp, packet, position, terms);
	return true;
}

/* Not a stage, since it would be the fourth in a chain that has no stack to spare. */
RSCOPE_INLINE int rscope_keep_outlier(const struct rscope_key *key, __u64 rtt_ns)
{
	struct rscope_outliers *outliers = rscope_find_or_add(RSCOPE_TABLE_OUTLIERS, key);

	if (!outliers)
		return rscope_count_unrecorded();
	rscope_lock(&outliers->lock);
	rscope_rtts_add(&outliers->rtts, rtt_ns);
	rscope_unlock(&outliers->lock);
	return 0;
}

/* Records the round trip, unless it is 0. An outlier needs a lookup, which the lock forbids. */
RSCOPE_INLINE void rscope_unlock_with_rtt(struct rscope_qp *qp, const struct rscope_key *key,
					  __u64 rtt_ns)
{
	bool recorded = !rtt_ns || rscope_paged_rtts_add(&qp->rtts, rtt_ns);

	rscope_unlock(&qp->lock);
	if (rscope_unlikely(!recorded))
		rscope_keep_outlier(key, rtt_ns);
}

/* Gives the response to the flow whose requests go to @qpn, if that takes it. */
RSCOPE_STAGE int rscope_offer_response(const struct rscope_packet *packet, __u32 qpn, __u32 terms)
{
	struct rscope_key key;
	struct rscope_qp *qp;
	__u64 rtt_ns = 0;

	if (!packet || !qpn)
		return false;
	key = rscope_key_reversed(&packet->key, qpn);
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (!qp)
		return false;
	rscope_lock(&qp->lock);
	if (!rscope_accepts(qp, packet, terms)) {
		rscope_unlock(&qp->lock);
		return false;
	}
	if (!rscope_deduplicate_roce(&qp->copies[RSCOPE_RESPONSE_SIDE], &qp->tally, packet)) {
		rscope_count_response(&qp->tally, packet);
		rtt_ns = rscope_sequence_response(qp, packet);
	}
	rscope_unlock_with_rtt(qp, &key, rtt_ns);
	return true;
}

/* Frees the slots of a QP that has just been paired. */
RSCOPE_STAGE int rscope_unlist_paired(const struct rscope_packet *packet, __u32 qpn)
{
	const struct rscope_qp *qp;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = rscope_key_reversed(&packet->key, qpn);
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (!qp)
		return 0;
	rscope_list_qp(&key, qp->listing.block, qp->origin.src_port, packet->arrival.now, 0);
	rscope_list_qp(&key, qp->listing.previous_block, qp->origin.src_port, packet->arrival.now,
		       0);
	return 0;
}

/* With no requests to go by, only a hole inside one READ's responses shows. */
RSCOPE_INLINE void rscope_follow_unmatched(struct rscope_unmatched *unmatched,
					   const struct rscope_packet *packet, bool has_responder)
{
	bool read = packet->roce.operation == RSCOPE_OP_READ_RESPONSE;
	bool inside_read = unmatched->in_read_response || (read && !packet->roce.first);
	bool started = unmatched->tally.counts[RSCOPE_RESPONSES];
	__s32 distance = rscope_psn_distance(packet->roce.psn, unmatched->next_read_psn);

	rscope_note_origin(&unmatched->origin, packet);
	if (rscope_deduplicate_roce(&unmatched->copies, &unmatched->tally, packet))
		return;
	rscope_count_response(&unmatched->tally, packet);
	if (started && distance < 0)
		return;
	if (started && distance > 0 && inside_read && !has_responder)
		rscope_note(&unmatched->tally, RSCOPE_PSN_GAPS, RSCOPE_SIGN_GAP,
			    packet->arrival.now);
	unmatched->next_read_psn = packet->roce.psn + 1;
	unmatched->in_read_response = read && !packet->roce.last;
}

/* For a response or a CNP. */
RSCOPE_STAGE int rscope_count_unmatched(const struct rscope_packet *packet, __u32 responder_qpn)
{
	struct rscope_unmatched *unmatched;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	unmatched = rscope_find_or_add(RSCOPE_TABLE_UNMATCHED, &key);
	if (!unmatched)
		return rscope_count_loose(packet, RSCOPE_UNTRACKED);
	rscope_lock(&unmatched->lock);
	if (packet->kind == RSCOPE_ROCE_RESPONSE) {
		rscope_follow_unmatched(unmatched, packet, responder_qpn);
	} else {
		if (!unmatched->tally.counts[RSCOPE_FRAMES])
			rscope_note_origin(&unmatched->origin, packet);
		rscope_deduplicate_cnp(&unmatched->cnps, &unmatched->tally, packet);
	}
	rscope_unlock(&unmatched->lock);
	return 0;
}

/* The QP that sent this response may be paired already, as a requester. */
RSCOPE_INLINE struct rscope_match rscope_match_by_reverse(const struct rscope_key *key)
{
	const struct rscope_qp *reverse = rscope_find(RSCOPE_TABLE_QPS, key);

	if (!reverse || !reverse->pairing || rscope_had_rivals(reverse->pairing))
		return (struct rscope_match){ 0 };
	return (struct rscope_match){ reverse->src_qpn, RSCOPE_PAIRED_BY_REVERSE };
}

/* The slow path, for a response that its last flow does not expect. */
RSCOPE_STAGE int rscope_place_response(const struct rscope_packet *packet,
				       struct rscope_search *search)
{
	struct rscope_return_path *path;
	struct rscope_match match;
	struct rscope_key key;
	__u64 candidates;
	bool paired, placed;

	if (!packet || !search)
		return 0;
	key = packet->key;
	path = rscope_find_or_add(RSCOPE_TABLE_RETURN_PATHS, &key);
	if (!path)
		return rscope_count_loose(packet, RSCOPE_UNTRACKED);
	candidates = path->candidates;
	match = rscope_match_by_reverse(&key);
	paired = !path->responder_qpn && rscope_offer_response(packet, match.qpn, match.pairing);
	if (!paired && (path->failed_searches < RSCOPE_EAGER_SEARCHES ||
			!(path->failed_searches % RSCOPE_LAZY_SEARCH_STRIDE))) {
		match = rscope_search(search, packet, &candidates);
		paired = rscope_offer_response(packet, match.qpn, match.pairing);
	}
	if (paired)
		rscope_unlist_paired(packet, match.qpn);
	placed = paired || rscope_offer_response(packet, path->responder_qpn, RSCOPE_IF_NEAR);

	rscope_lock(&path->lock);
	path->src_port = packet->src_port;
	if (paired || !placed)
		path->changed_ns = packet->arrival.now;
	if (paired) {
		path->responder_qpn = match.qpn;
		path->pairing = match.pairing;
		path->candidates = 0;
		path->failed_searches = 0;
	} else {
		path->candidates = candidates;
		path->failed_searches++;
	}
	rscope_unlock(&path->lock);
	rscope_drop_shortcut(&key);
	return placed ? 0 : rscope_count_unmatched(packet, path->responder_qpn);
}

RSCOPE_INLINE void rscope_track_response(const struct rscope_packet *packet,
					 struct rscope_search *search)
{
	__u32 hash = rscope_shortcut_hash(&packet->key.src, &packet->key.dst, packet->key.id);
	__u32 check = hash ^ packet->src_port;
	struct rscope_shortcut *shortcut = rscope_shortcut_for(hash);
	const struct rscope_return_path *path;

	if (rscope_offer_response(packet, rscope_shortcut_find(shortcut, check),
				  RSCOPE_IF_EXPECTED))
		return;
	path = rscope_find(RSCOPE_TABLE_RETURN_PATHS, &packet->key);
	/* A new source port is a sign of a new connection, but CM has no say in the port. */
	if (!path || (path->src_port != packet->src_port && path->pairing != RSCOPE_PAIRED_BY_CM) ||
	    !rscope_offer_response(packet, path->responder_qpn, RSCOPE_IF_EXPECTED))
		rscope_place_response(packet, search);
	else if (shortcut)
		rscope_shortcut_add(shortcut, check, path->responder_qpn);
}

/*
 * A CNP goes to the QP that sent the marked packet: a requester, or a responder whose READ
 * responses were marked. Its PSN means nothing, so it pairs nothing.
 */
RSCOPE_STAGE int rscope_track_cnp(const struct rscope_packet *packet)
{
	const struct rscope_return_path *path;
	struct rscope_qp *qp = NULL;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = packet->key;
	path = rscope_find(RSCOPE_TABLE_RETURN_PATHS, &key);
	if (path && path->responder_qpn) {
		key = rscope_key_reversed(&packet->key, path->responder_qpn);
		qp = rscope_find(RSCOPE_TABLE_QPS, &key);
		key = packet->key;
	}
	if (!qp)
		qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (!qp)
		return rscope_count_unmatched(packet, 0);
	rscope_lock(&qp->lock);
	rscope_deduplicate_cnp(&qp->cnps, &qp->tally, packet);
	rscope_unlock(&qp->lock);
	return 0;
}

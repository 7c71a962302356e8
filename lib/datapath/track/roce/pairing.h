/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A response names the requester's QP, and a request the responder's. This finds which requests a
 * response answers, from its PSN, and gives no answer while two QPs could be the one.
 */
#pragma once

#include "datapath/track/roce/psn_index.h"
#include "datapath/track/roce/sequence.h"

/* A sequence NAK can name a PSN from just before the capture began. */
#define RSCOPE_NAK_REACH 128

/*
 * With more QPs than this on one port, the ports are not derived from QP numbers, and some pair
 * would match the formula by chance.
 */
#define RSCOPE_MAX_PORT_SHARERS 4

/* Enough to outvote chance, and few enough to forget the responses at a capture's start. */
#define RSCOPE_MAX_LABEL_VOTES 8

/* How long another responder can dispute a pairing that rests on one PSN. */
#define RSCOPE_PROBATION_NS RSCOPE_SECOND

struct rscope_search {
	struct rscope_key key; /* of the requests; the id is the candidate's */
	__u64 now;
	__u64 allowed; /* by earlier responses */
	__u32 hosts;
	__u32 requester_qpn;
	__u32 psn;
	__u32 labelled_qpn; /* the only one whose requests have the response's port */
	__u16 response_port;
	__u16 bucket_port;
	bool sequence_nak;
	bool read_response;

	struct {
		__u64 possible_bits;
		__u64 ruled_out_bits;
		__u32 nearby;	/* QPs between these hosts in this block, paired or not */
		__u32 possible; /* unpaired, and may have sent the PSN */
		__u32 possible_qpn;
		__u32 derived; /* their number and the requester's give the ports */
		__u32 derived_qpn;
		__u32 disputed_qpn;
		bool seen_sent; /* one of them was seen to send it */
		bool possible_was_seen;
		bool derived_was_seen;
	} found;
};

struct rscope_match {
	__u32 qpn;
	__u8 pairing;
};

RSCOPE_INLINE __u64 rscope_candidate_bit(__u32 qpn)
{
	return 1ULL << rscope_mix(0, qpn) % 64;
}

RSCOPE_INLINE bool rscope_rests_on_psn(__u8 pairing)
{
	return pairing == RSCOPE_PAIRED_BY_PSN || pairing == RSCOPE_PAIRED_AMONG_RIVALS;
}

RSCOPE_INLINE bool rscope_is_inferred(__u8 pairing)
{
	return rscope_rests_on_psn(pairing) || pairing == RSCOPE_PAIRED_BY_LABEL;
}

RSCOPE_INLINE bool rscope_had_rivals(__u8 pairing)
{
	return pairing == RSCOPE_PAIRED_AMONG_RIVALS || pairing == RSCOPE_PAIRED_BY_LABEL;
}

RSCOPE_INLINE bool rscope_ports_fit(const struct rscope_search *search, __u16 request_port)
{
	if (request_port == rscope_soft_port(search->requester_qpn) &&
	    search->response_port == rscope_soft_port(search->key.id))
		return true;
	return request_port == search->response_port &&
	       request_port == rscope_derived_port(search->key.id, search->requester_qpn);
}

/*
 * On a port that many QPs share, some pair fits a formula by chance. So it takes a PSN that the QP
 * was seen to send, to overrule an inferred pairing. That can be wrong when a capture starts
 * midway.
 */
RSCOPE_INLINE void rscope_weigh_port(struct rscope_search *search, const struct rscope_qp *qp,
				     __u64 position)
{
	bool seen = position >= qp->sequence.first && position < qp->sequence.next;

	if (!rscope_ports_fit(search, qp->origin.src_port) ||
	    (qp->pairing && !(seen && rscope_is_inferred(qp->pairing))))
		return;
	search->found.derived++;
	search->found.derived_qpn = search->key.id;
	search->found.derived_was_seen = seen;
}

/* Reads without the QP's lock: the match is checked again under it. */
RSCOPE_INLINE void rscope_weigh(struct rscope_search *search, const struct rscope_qp *qp)
{
	const struct rscope_sequence *sequence = &qp->sequence;
	__u64 position = rscope_position(sequence, search->psn);
	__u32 qpn = search->key.id;
	bool seen;

	if (rscope_block(search->psn) != qp->listing.block &&
	    rscope_block(search->psn) != qp->listing.previous_block)
		return;
	search->found.nearby++;
	rscope_weigh_port(search, qp, position);
	if (qp->pairing) {
		if (rscope_rests_on_psn(qp->pairing) && qp->src_qpn != search->requester_qpn &&
		    rscope_elapsed(qp->paired_ns, search->now) < RSCOPE_PROBATION_NS &&
		    position >= qp->paired_at && position < sequence->acked)
			search->found.disputed_qpn = qpn;
		return;
	}
	/* What it sent before the capture began is unknown, so there is no lower bound. */
	if (position >= sequence->next && !(search->read_response && sequence->reads.open)) {
		search->found.ruled_out_bits |= rscope_candidate_bit(qpn);
		return;
	}
	seen = position + (search->sequence_nak ? RSCOPE_NAK_REACH : 0) >= sequence->first;
	search->found.seen_sent |= seen;
	search->found.possible_bits |= rscope_candidate_bit(qpn);
	if (search->allowed & rscope_candidate_bit(qpn)) {
		search->found.possible++;
		search->found.possible_qpn = qpn;
		search->found.possible_was_seen = seen;
	}
}

RSCOPE_STAGE int rscope_consider_slot(struct rscope_search *search, __u32 tag)
{
	const struct rscope_qp *qp;
	struct rscope_key key;

	if (!search)
		return 0;
	search->key.id = tag & RSCOPE_24_BITS;
	key = search->key;
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (qp && rscope_is_reliable(qp->origin.transport) &&
	    (search->bucket_port == RSCOPE_ANY_PORT || qp->origin.src_port == search->bucket_port))
		rscope_weigh(search, qp);
	return 0;
}

/* Fills in search->found. Returns false if the bucket may not show every QP. */
RSCOPE_STAGE int rscope_search_bucket(struct rscope_search *search, __u16 port)
{
	const struct rscope_psn_bucket *bucket;
	__u32 tick;

	if (!search)
		return false;
	__builtin_memset(&search->found, 0, sizeof(search->found));
	search->bucket_port = port;
	tick = rscope_tick(search->now);
	bucket = rscope_psn_bucket_for(search->hosts, rscope_block(search->psn), port);
	if (!bucket || bucket->overflowed_until > tick)
		return false;
	for (__u32 i = 0; i < RSCOPE_BUCKET_SLOTS; i++) {
		__u32 tag = bucket->slots[i].tag;

		if (bucket->slots[i].expires + RSCOPE_LINGER_TICKS > tick &&
		    tag == rscope_slot_tag(search->hosts, tag & RSCOPE_24_BITS))
			rscope_consider_slot(search, tag);
	}
	return true;
}

RSCOPE_INLINE void rscope_unpair(struct rscope_qp *qp)
{
	qp->pairing = RSCOPE_UNPAIRED;
	qp->src_qpn = 0;
	qp->listing.renewed_ns = 0;
	/* Those were some other QP's responses. */
	qp->sequence.acked = rscope_min(qp->sequence.acked, qp->paired_at);
	qp->sequence.skipped_responses.count = 0;
	qp->sequence.previous_response = 0;
}

/*
 * A second responder answers the same PSN. If no other QP was seen to send it, the first one's
 * claim was luck. Otherwise the claim stands, but now among rivals.
 */
RSCOPE_INLINE void rscope_revoke(const struct rscope_search *search)
{
	struct rscope_key key = search->key;
	struct rscope_qp *qp;

	key.id = search->found.disputed_qpn;
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (!qp)
		return;
	rscope_lock(&qp->lock);
	if (rscope_rests_on_psn(qp->pairing)) {
		qp->pairing = RSCOPE_PAIRED_AMONG_RIVALS;
		if (!search->found.seen_sent)
			rscope_unpair(qp);
	}
	rscope_unlock(&qp->lock);
}

/* Whether a formula names one of the QPs whose requests have @port. Fills in search->found. */
RSCOPE_INLINE bool rscope_search_port(struct rscope_search *search, __u16 port)
{
	return rscope_search_bucket(search, port) && search->found.derived == 1 &&
	       search->found.nearby <= RSCOPE_MAX_PORT_SHARERS &&
	       (search->found.derived_was_seen || !search->found.seen_sent ||
		search->found.nearby == 1);
}

/*
 * A flow label gives both directions one source port. Where each end picks its own, some match by
 * chance, so this tells whether most responses between these hosts do.
 */
RSCOPE_STAGE int rscope_vote_on_labels(__u32 hosts, __u32 matches)
{
	struct rscope_psn_bucket *bucket = rscope_psn_bucket_for(hosts, 0, RSCOPE_ANY_PORT);
	__s32 votes;

	if (!bucket)
		return false;
	rscope_lock(&bucket->lock);
	votes = bucket->label_votes + (matches ? 1 : -1);
	if (votes >= -RSCOPE_MAX_LABEL_VOTES && votes <= RSCOPE_MAX_LABEL_VOTES)
		bucket->label_votes = votes;
	rscope_unlock(&bucket->lock);
	return votes > 0;
}

RSCOPE_INLINE void rscope_start_search(struct rscope_search *search,
				       const struct rscope_packet *packet, __u64 candidates)
{
	search->key = rscope_key_reversed(&packet->key, 0);
	search->now = packet->arrival.now;
	search->allowed = candidates ?: ~0ULL;
	search->hosts = rscope_hosts_hash(&search->key);
	search->requester_qpn = packet->key.id;
	search->psn = packet->roce.psn;
	search->response_port = packet->src_port;
	search->sequence_nak = packet->roce.syndrome == RSCOPE_NAK_SEQUENCE;
	search->read_response = packet->roce.operation == RSCOPE_OP_READ_RESPONSE;
	search->labelled_qpn = 0;
}

/* After a search of the QPs that have the response's port: one alone may share its flow label. */
RSCOPE_INLINE void rscope_note_label(struct rscope_search *search)
{
	if (search->found.nearby == 1 && search->found.possible_was_seen)
		search->labelled_qpn = search->found.possible_qpn;
	if (!rscope_vote_on_labels(search->hosts, search->found.nearby))
		search->labelled_qpn = 0;
}

/* After a search of the QPs on all ports. */
RSCOPE_INLINE struct rscope_match rscope_match_by_psn(const struct rscope_search *search,
						      __u64 *candidates)
{
	if (search->found.disputed_qpn)
		rscope_revoke(search);
	/* The right QP may not have shown itself yet, so only those that have are ruled out. */
	*candidates =
		search->allowed & (search->found.possible_bits | ~search->found.ruled_out_bits);
	if (!search->found.seen_sent)
		*candidates = 0;
	if (search->found.possible != 1 || !search->found.possible_was_seen)
		return (struct rscope_match){ 0 };
	return (struct rscope_match){ search->found.possible_qpn,
				      search->found.nearby > 1 ? RSCOPE_PAIRED_AMONG_RIVALS
							       : RSCOPE_PAIRED_BY_PSN };
}

/*
 * Looks for the QP that a response answers: by port, then by label, then by PSN. *@candidates
 * narrows the choice from one response to the next; 0 allows any.
 */
RSCOPE_INLINE struct rscope_match
rscope_search(struct rscope_search *search, const struct rscope_packet *packet, __u64 *candidates)
{
	bool shows_all;

	rscope_start_search(search, packet, *candidates);
	if (packet->src_port != RSCOPE_ANY_PORT) {
		if (rscope_search_port(search, rscope_soft_port(search->requester_qpn)) ||
		    rscope_search_port(search, packet->src_port))
			return (struct rscope_match){ search->found.derived_qpn,
						      RSCOPE_PAIRED_BY_PORT };
		rscope_note_label(search);
	}
	shows_all = rscope_search_bucket(search, RSCOPE_ANY_PORT);
	if (search->labelled_qpn && (!shows_all || search->found.nearby > 1))
		return (struct rscope_match){ search->labelled_qpn, RSCOPE_PAIRED_BY_LABEL };
	return shows_all ? rscope_match_by_psn(search, candidates) : (struct rscope_match){ 0 };
}

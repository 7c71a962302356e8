/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The CM's messages (IBA chapter 12). They pair the two QPs, and show set-ups that fail. */
#pragma once

#include "datapath/track/roce/flows.h"
#include "datapath/track/setup/handshake.h"

/* Records that requests with @key come from @src_qpn, and so do responses with that key. */
RSCOPE_STAGE int rscope_connect(const struct rscope_key *direction, __u32 src_qpn, __u16 mtu,
				__u8 rnr_tries, __u64 now)
{
	const struct rscope_conn_params agreed = { mtu, rnr_tries };
	struct rscope_return_path *path;
	struct rscope_key key;
	struct rscope_qp *qp;

	if (!direction)
		return 0;
	key = *direction;
	qp = rscope_find(RSCOPE_TABLE_QPS, &key);
	if (qp) {
		rscope_lock(&qp->lock);
		rscope_pair(qp, src_qpn, RSCOPE_PAIRED_BY_CM, now);
		qp->reconnected = true;
		qp->agreed = agreed;
		rscope_unlock(&qp->lock);
	}
	path = rscope_find_or_add(RSCOPE_TABLE_RETURN_PATHS, &key);
	if (!path)
		return rscope_count_unrecorded();
	rscope_lock(&path->lock);
	path->responder_qpn = src_qpn;
	path->pairing = RSCOPE_PAIRED_BY_CM;
	path->changed_ns = now;
	path->agreed = agreed;
	rscope_unlock(&path->lock);
	rscope_drop_shortcut(&key);
	return 0;
}

RSCOPE_INLINE struct rscope_key rscope_key_with_id(const struct rscope_key *key, __u32 id)
{
	return (struct rscope_key){ .src = key->src, .dst = key->dst, .id = id };
}

RSCOPE_STAGE int rscope_cm_request(const struct rscope_packet *packet, __u32 purpose)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = rscope_key_with_id(&packet->key, packet->cm.local_id);
	key.scope = purpose;
	handshake = rscope_find_or_add(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return rscope_count_unrecorded();
	rscope_lock(&handshake->lock);
	if (handshake->qpn != packet->cm.qpn) {
		handshake->state = RSCOPE_REQUESTED;
		handshake->requests = 0;
		handshake->replies = 0;
		handshake->patient_until_ns = 0;
	}
	handshake->purpose = purpose;
	handshake->qpn = packet->cm.qpn;
	handshake->for_peer.mtu = packet->cm.mtu;
	handshake->for_peer.rnr_tries = packet->cm.rnr_tries;
	handshake->port = packet->cm.port;
	rscope_handshake_step(handshake, &handshake->requests, packet);
	rscope_unlock(&handshake->lock);
	return 0;
}

RSCOPE_STAGE int rscope_cm_reply(const struct rscope_packet *packet)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;
	bool connects;

	if (!packet)
		return 0;
	key = rscope_key_reversed(&packet->key, packet->cm.remote_id);
	handshake = rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return 0;
	rscope_lock(&handshake->lock);
	connects = handshake->state == RSCOPE_REQUESTED;
	if (connects) {
		handshake->state = RSCOPE_REPLIED;
		handshake->peer_qpn = packet->cm.qpn;
	}
	rscope_handshake_step(handshake, &handshake->replies, packet);
	rscope_unlock(&handshake->lock);
	if (!connects || !handshake->qpn || !packet->cm.qpn)
		return 0;
	key.id = packet->cm.qpn;
	rscope_connect(&key, handshake->qpn, handshake->for_peer.mtu, packet->cm.rnr_tries,
		       packet->arrival.now);
	key = rscope_key_with_id(&packet->key, handshake->qpn);
	return rscope_connect(&key, packet->cm.qpn, handshake->for_peer.mtu,
			      handshake->for_peer.rnr_tries, packet->arrival.now);
}

/* An RTU, or a REJ from either side. */
RSCOPE_STAGE int rscope_cm_conclusion(const struct rscope_packet *packet)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;
	__u8 state;

	if (!packet)
		return 0;
	state = packet->cm.attribute == RSCOPE_CM_RTU ? RSCOPE_ESTABLISHED : RSCOPE_WITHDRAWN;
	key = rscope_key_with_id(&packet->key, packet->cm.local_id);
	handshake = rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake) {
		if (packet->cm.attribute == RSCOPE_CM_RTU)
			return 0;
		state = RSCOPE_REJECTED;
		key = rscope_key_reversed(&packet->key, packet->cm.remote_id);
		handshake = rscope_find_or_add(RSCOPE_TABLE_HANDSHAKES, &key);
		if (!handshake)
			return rscope_count_unrecorded();
	}
	rscope_lock(&handshake->lock);
	handshake->state = state;
	handshake->reason = packet->cm.reason;
	rscope_handshake_step(handshake, NULL, packet);
	rscope_unlock(&handshake->lock);
	return 0;
}

/* An MRA, from either side: the other's message has come, and the answer will take a while. */
RSCOPE_STAGE int rscope_cm_receipt(const struct rscope_packet *packet)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = rscope_key_reversed(&packet->key, packet->cm.remote_id);
	handshake = rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	key = rscope_key_with_id(&packet->key, packet->cm.local_id);
	handshake = handshake ?: rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return 0;
	rscope_lock(&handshake->lock);
	handshake->patient_until_ns =
		packet->arrival.now + RSCOPE_ACK_TIMEOUT_NS(packet->cm.wait_exponent & 31);
	rscope_handshake_step(handshake, NULL, packet);
	rscope_unlock(&handshake->lock);
	return 0;
}

/* A DREP or a SIDR_REP, which nothing confirms. */
RSCOPE_STAGE int rscope_cm_answer(const struct rscope_packet *packet, __u32 purpose, __u32 id)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;
	bool refused;

	if (!packet)
		return 0;
	refused = packet->cm.reason && packet->cm.reason != RSCOPE_SIDR_REDIRECT;
	key = rscope_key_reversed(&packet->key, id);
	key.scope = purpose;
	handshake = rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake && !refused)
		return 0;
	handshake = handshake ?: rscope_find_or_add(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return rscope_count_unrecorded();
	rscope_lock(&handshake->lock);
	handshake->purpose = purpose;
	handshake->state = refused ? RSCOPE_REJECTED : RSCOPE_ESTABLISHED;
	handshake->reason = packet->cm.reason;
	rscope_handshake_step(handshake, NULL, packet);
	rscope_unlock(&handshake->lock);
	return 0;
}

RSCOPE_INLINE void rscope_track_cm(const struct rscope_packet *packet)
{
	switch (packet->cm.attribute) {
	case RSCOPE_CM_REQ:
		rscope_cm_request(packet, RSCOPE_CONNECTING);
		break;
	case RSCOPE_CM_DREQ:
		rscope_cm_request(packet, RSCOPE_DISCONNECTING);
		break;
	case RSCOPE_CM_SIDR_REQ:
		rscope_cm_request(packet, RSCOPE_RESOLVING);
		break;
	case RSCOPE_CM_DREP:
		rscope_cm_answer(packet, RSCOPE_DISCONNECTING, packet->cm.remote_id);
		break;
	case RSCOPE_CM_SIDR_REP:
		rscope_cm_answer(packet, RSCOPE_RESOLVING, packet->cm.local_id);
		break;
	case RSCOPE_CM_MRA:
		rscope_cm_receipt(packet);
		break;
	case RSCOPE_CM_REP:
		rscope_cm_reply(packet);
		break;
	case RSCOPE_CM_RTU:
	case RSCOPE_CM_REJ:
		rscope_cm_conclusion(packet);
		break;
	}
}

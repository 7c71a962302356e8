/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* MPA's request and reply frames (RFC 5044), which start an iWARP connection. */
#pragma once

#include "datapath/track/setup/handshake.h"

RSCOPE_STAGE int rscope_track_mpa_frame(const struct rscope_packet *packet)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;
	bool request;

	if (!packet)
		return 0;
	request = packet->tcp.mpa_role == RSCOPE_MPA_REQUEST;
	key = request ? packet->key : rscope_key_tcp_peer(&packet->key);
	handshake = rscope_find_or_add(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return rscope_count_unrecorded();
	rscope_lock(&handshake->lock);
	handshake->port = key.id;
	if (request) {
		rscope_handshake_step(handshake, &handshake->requests, packet);
	} else {
		handshake->state = packet->tcp.mpa_flags & RSCOPE_MPA_REJECT ? RSCOPE_REJECTED
									     : RSCOPE_ESTABLISHED;
		rscope_handshake_step(handshake, &handshake->replies, packet);
	}
	rscope_unlock(&handshake->lock);
	return 0;
}

/* For a FIN or an RST. */
RSCOPE_STAGE int rscope_track_hang_up(const struct rscope_packet *packet)
{
	struct rscope_handshake *handshake;
	struct rscope_key key;

	if (!packet)
		return 0;
	key = rscope_key_tcp_peer(&packet->key);
	handshake = rscope_find(RSCOPE_TABLE_HANDSHAKES, &key);
	if (!handshake)
		return 0;
	rscope_lock(&handshake->lock);
	if (handshake->state == RSCOPE_REQUESTED) {
		handshake->state = RSCOPE_HUNG_UP;
		rscope_handshake_step(handshake, NULL, packet);
	}
	rscope_unlock(&handshake->lock);
	return 0;
}

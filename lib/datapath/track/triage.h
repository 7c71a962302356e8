/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Decides, before anything is copied or the clock is read, how much attention a frame needs. */
#pragma once

#include "datapath/track/iwarp/tcp.h"
#include "datapath/wire/in_place.h"

enum rscope_triage {
	RSCOPE_IGNORE,
	RSCOPE_LIKELY_RC,
	RSCOPE_PARSE_WHOLLY,
};

/* 0 if there is none. The payload is often not in the part of an skb that can be read in place. */
RSCOPE_INLINE __be32 rscope_first_payload_word(const struct rscope_frame *frame,
					       const struct rscope_headers *headers,
					       const __u8 *end, __u64 header_bytes)
{
	const struct {
		__be32 value;
	} RSCOPE_PACKED RSCOPE_IN_PLACE *word = (const void *)(headers->transport + header_bytes);
	__be32 copy;

	if (rscope_lies_within(word, end))
		return word->value;
	return rscope_frame_read(frame, headers->offset + header_bytes, &copy, sizeof(copy)) ? copy
											     : 0;
}

RSCOPE_INLINE enum rscope_triage rscope_triage_udp(const struct rscope_frame *frame,
						   const struct rscope_headers *headers,
						   const __u8 *end)
{
	rscope_placed_udp *udp = (const void *)headers->transport;

	if (!rscope_lies_within(udp, end))
		return RSCOPE_PARSE_WHOLLY;
	if (udp->dst_port == rscope_be16(RSCOPE_PORT_ROCE))
		return RSCOPE_LIKELY_RC;
	if (rscope_port_wraps_frames(rscope_be16(udp->dst_port)) ||
	    rscope_is_dgram_magic(rscope_first_payload_word(frame, headers, end, sizeof(*udp))))
		return RSCOPE_PARSE_WHOLLY;
	return RSCOPE_IGNORE;
}

RSCOPE_INLINE enum rscope_triage rscope_triage_tcp(const struct rscope_frame *frame,
						   const struct rscope_headers *headers,
						   const __u8 *end)
{
	rscope_placed_tcp *tcp = (const void *)headers->transport;
	struct rscope_key key = { .scope = RSCOPE_SCOPE(RSCOPE_TCP) };
	__u64 header_bytes;

	if (!rscope_lies_within(tcp, end))
		return RSCOPE_PARSE_WHOLLY;
	header_bytes = (tcp->words >> 4) * 4;
	key.id = rscope_port_pair(rscope_be16(tcp->src_port), rscope_be16(tcp->dst_port));
	rscope_read_hosts(headers, &key.src, &key.dst);
	if (rscope_is_iwarp_port(&key) ||
	    (headers->room >= header_bytes + sizeof(struct rscope_mpa_frame) &&
	     rscope_first_payload_word(frame, headers, end, header_bytes) ==
		     rscope_be32(RSCOPE_MPA_KEY_0)) ||
	    rscope_find(RSCOPE_TABLE_STREAMS, &key))
		return RSCOPE_PARSE_WHOLLY;
	return RSCOPE_IGNORE;
}

RSCOPE_INLINE enum rscope_triage rscope_triage(const struct rscope_frame *frame,
					       const struct rscope_headers *headers,
					       const __u8 *end)
{
	if (headers->protocol == RSCOPE_IP_UDP)
		return rscope_triage_udp(frame, headers, end);
	if (headers->protocol == RSCOPE_IP_TCP)
		return rscope_triage_tcp(frame, headers, end);
	return RSCOPE_PARSE_WHOLLY;
}

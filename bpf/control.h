/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the control programs share: the lease, and parsing.
 */
#pragma once

#include "datapath/wire/icrc.h"
#include "datapath/wire/parse.h"
#include "maps.h"

/* The agent renews it. Filters outlive kill -9, and must not go on controlling by themselves. */
__u64 lease_ns;

/* After a clean stop, indirect writes and groups go on until this, for the next agent to take over.
 */
__u64 relief_ns;

RSCOPE_INLINE bool may_carry_writes(void)
{
	return bpf_ktime_get_coarse_ns() < rscope_max(lease_ns, relief_ns);
}

const volatile struct rscope_icrc_tables icrc_tables;

/* Enough for a RETH and an immediate over IPv6, under two tags. */
#define CONTROL_WINDOW 128

struct parsed {
	struct rscope_packet packet;
	struct rscope_cursor cursor;
};

SCRATCH(parsed_packets, struct parsed);

/* A packet at tc or at XDP. Once inlined, only one side of each choice is left. */
struct frame {
	void *context;
	bool xdp;
};

RSCOPE_INLINE struct frame skb_frame(struct __sk_buff *skb)
{
	return (struct frame){ skb, false };
}

RSCOPE_INLINE bool load(struct frame frame, __u32 offset, void *to, __u64 bytes)
{
	return !(frame.xdp ? bpf_xdp_load_bytes(frame.context, offset, to, bytes)
			   : bpf_skb_load_bytes(frame.context, offset, to, bytes));
}

RSCOPE_INLINE bool store(struct frame frame, __u32 offset, const void *from, __u64 bytes)
{
	return !(frame.xdp ? bpf_xdp_store_bytes(frame.context, offset, (void *)from, bytes)
			   : bpf_skb_store_bytes(frame.context, offset, from, bytes, 0));
}

/* It opens no tunnel: what a mirror carries through here is not this host's to control. */
RSCOPE_INLINE struct parsed *parse_outermost(struct frame frame, __u32 length)
{
	struct parsed *parsed = bpf_map_lookup_elem(&parsed_packets, &(__u32){ 0 });
	__u64 bytes = length;
	int kind;

	if (bytes > CONTROL_WINDOW)
		bytes = CONTROL_WINDOW;
	if (!parsed || bytes < sizeof(struct rscope_ethernet) ||
	    !load(frame, 0, parsed->cursor.bytes, bytes))
		return NULL;
	__builtin_memset(&parsed->packet, 0, sizeof(parsed->packet));
	parsed->cursor.captured = bytes;
	parsed->cursor.offset = 0;
	parsed->cursor.end = length;
	parsed->cursor.next = RSCOPE_ETH_BRIDGED;
	kind = rscope_parse_layer(&parsed->cursor, &parsed->packet);
	if (kind == RSCOPE_TUNNELLED || parsed->packet.protocol == RSCOPE_ROCE_V1)
		return NULL;
	parsed->packet.kind = kind;
	return parsed;
}

RSCOPE_INLINE bool is_rc_request(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_ROCE_REQUEST && packet->transport == RSCOPE_RC;
}

RSCOPE_INLINE bool is_rc_response(const struct rscope_packet *packet)
{
	return packet->kind == RSCOPE_ROCE_RESPONSE && packet->transport == RSCOPE_RC;
}

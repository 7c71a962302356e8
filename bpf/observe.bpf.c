// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The engine on the XDP and tc hooks. It changes no packet, and lets every one go on. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

#include "maps.h"

struct rscope_frame {
	void *context;
	__u64 xdp; /* a whole register, so that the verifier knows it and drops the other branch */
	__u64 direction;
};

#include "datapath/track/engine.h"
#include "datapath/track/ring.h"
#include "datapath/wire/header_bytes.h"
#include "qp_table.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct rscope_engine_config engine_config;

/* For replaying a capture through BPF_PROG_RUN: each frame's arrival is given, not observed. */
const volatile bool replaying;
struct rscope_arrival replayed_arrival;

/* All hooks start and stop as one, so that no response is seen without its request. */
bool observing;

/* With no slots, the verifier removes all of the ring's code. */
const volatile __u32 ring_slots;
__u64 ring_frames SEC(".data.ring"); /* away from what every packet reads */

/* The loader sizes these. */
TABLE(outliers, struct rscope_outliers, 1);
TABLE(return_paths, struct rscope_return_path, 1);
TABLE(unmatched, struct rscope_unmatched, 1);
TABLE(streams, struct rscope_stream, 1);
TABLE(datagrams, struct rscope_datagrams, 1);
TABLE(handshakes, struct rscope_handshake, 1);
TABLE(group_links, struct rscope_group_link, 1);
TABLE(memberships, struct rscope_membership_state, 1);
TABLE(pauses, struct rscope_pauses, 1);
TABLE(hops, struct rscope_next_hop, 1);
ARRAY(psn_buckets, struct rscope_psn_bucket, 0);
ARRAY(shortcuts, struct rscope_shortcut, 0);
ARRAY(ring, struct rscope_ring_slot, BPF_F_MMAPABLE);

SCRATCH(loose, struct rscope_tally);
SCRATCH(scratch, struct rscope_work);

RSCOPE_INLINE bool rscope_frame_read(const struct rscope_frame *frame, __u32 offset, void *to,
				     __u64 bytes)
{
	if (frame->xdp)
		return !bpf_xdp_load_bytes(frame->context, offset, to, bytes);
	return !bpf_skb_load_bytes(frame->context, offset, to, bytes);
}

RSCOPE_INLINE void *map_of(enum rscope_table table)
{
	switch (table) {
	case RSCOPE_TABLE_RETURN_PATHS:
		return &return_paths;
	case RSCOPE_TABLE_OUTLIERS:
		return &outliers;
	case RSCOPE_TABLE_UNMATCHED:
		return &unmatched;
	case RSCOPE_TABLE_STREAMS:
		return &streams;
	case RSCOPE_TABLE_DATAGRAMS:
		return &datagrams;
	case RSCOPE_TABLE_HANDSHAKES:
		return &handshakes;
	case RSCOPE_TABLE_GROUP_LINKS:
		return &group_links;
	case RSCOPE_TABLE_MEMBERSHIPS:
		return &memberships;
	case RSCOPE_TABLE_HOPS:
		return &hops;
	default:
		return &pauses;
	}
}

RSCOPE_INLINE void *rscope_find(enum rscope_table table, const struct rscope_key *key)
{
	return table == RSCOPE_TABLE_QPS ? find_qp(key) : bpf_map_lookup_elem(map_of(table), key);
}

RSCOPE_INLINE void *rscope_find_or_add(enum rscope_table table, const struct rscope_key *key)
{
	void *entry = rscope_find(table, key);

	if (entry)
		return entry;
	/* If another CPU adds it first, this fails and the lookup finds theirs. */
	if (table == RSCOPE_TABLE_QPS)
		add_qp(key);
	else
		bpf_map_update_elem(map_of(table), key, zeroes, BPF_NOEXIST);
	return rscope_find(table, key);
}

RSCOPE_INLINE struct rscope_psn_bucket *rscope_psn_bucket(__u32 index)
{
	return bpf_map_lookup_elem(&psn_buckets, &index);
}

RSCOPE_INLINE struct rscope_shortcut *rscope_shortcut(__u32 index)
{
	return bpf_map_lookup_elem(&shortcuts, &index);
}

RSCOPE_INLINE struct rscope_tally *rscope_loose_tally(void)
{
	return bpf_map_lookup_elem(&loose, &(__u32){ 0 });
}

RSCOPE_INLINE const volatile struct rscope_engine_config *rscope_config(void)
{
	return &engine_config;
}

RSCOPE_INLINE void rscope_lock(struct bpf_spin_lock *lock)
{
	bpf_spin_lock(lock);
}

RSCOPE_INLINE void rscope_unlock(struct bpf_spin_lock *lock)
{
	bpf_spin_unlock(lock);
}

RSCOPE_INLINE void rscope_repeat(__u32 times, long (*step)(__u32 index, void *context),
				 void *context)
{
	bpf_loop(times, step, context, 0);
}

RSCOPE_INLINE struct rscope_work *rscope_work(void)
{
	return bpf_map_lookup_elem(&scratch, &(__u32){ 0 });
}

/* As the compiler knows that it has no effect, a way that does not use the length makes no call. */
/* NOLINTBEGIN(performance-no-int-to-ptr): a helper is called by its number. */
static __u64 (*const xdp_bytes)(struct xdp_md *xdp)
	__attribute__((const)) = (void *)BPF_FUNC_xdp_get_buff_len;
/* NOLINTEND(performance-no-int-to-ptr) */

RSCOPE_INLINE __u64 frame_bytes(const struct rscope_frame *frame)
{
	if (frame->xdp)
		return xdp_bytes(frame->context);
	return ((const volatile struct __sk_buff *)frame->context)->len;
}

RSCOPE_INLINE struct rscope_arrival rscope_arrival_of(const struct rscope_frame *frame)
{
	/* Volatile, or clang would read these and a replayed arrival through one pointer. */
	const volatile struct __sk_buff *skb = frame->context;
	const volatile struct xdp_md *xdp = frame->context;
	struct rscope_arrival arrival = { .direction = frame->direction };

	if (rscope_unlikely(replaying))
		return replayed_arrival;
	arrival.now = bpf_ktime_get_ns();
	arrival.wire_bytes = frame_bytes(frame);
	if (frame->xdp) {
		arrival.interface = xdp->ingress_ifindex;
		return arrival;
	}
	arrival.departure_ns = frame->direction == RSCOPE_EGRESS ? skb->tstamp : 0;
	arrival.interface = skb->ifindex;
	arrival.vlan = skb->vlan_present ? skb->vlan_tci : 0;
	return arrival;
}

RSCOPE_INLINE bool rscope_fill_cursor(const struct rscope_frame *frame, __u32 offset, __u32 wanted,
				      struct rscope_cursor *cursor)
{
	__u64 bytes = rscope_min(rscope_elapsed(offset, frame_bytes(frame)), wanted);

	rscope_opaque(bytes);
	if (bytes > sizeof(cursor->bytes))
		bytes = sizeof(cursor->bytes);
	cursor->captured = bytes;
	return bytes >= sizeof(struct rscope_ethernet) &&
	       rscope_frame_read(frame, offset, cursor->bytes, bytes);
}

RSCOPE_INLINE const __u8 *in_frame(long address)
{
	return (const __u8 *)address; /* NOLINT(performance-no-int-to-ptr): a context has numbers */
}

/* The engine has had the frame, so it knows an iWARP connection by now. */
RSCOPE_INLINE bool is_other_tcp(const struct rscope_packet *packet)
{
	struct rscope_key key;

	if (packet->kind != RSCOPE_TCP_SEGMENT)
		return false;
	key = packet->key;
	return !rscope_find(RSCOPE_TABLE_STREAMS, &key);
}

#define NOT_PLAIN (~0U)

/* Apart, because its frame and the parser's would not fit the stack together. */
static __noinline __u32 plain_bytes_to_keep(const struct rscope_frame *frame, const __u8 *start,
					    const __u8 *end, struct rscope_packet *packet)
{
	struct rscope_headers headers = rscope_locate_outer_headers(start, end);
	enum rscope_triage triage = rscope_triage(frame, &headers, end);
	struct rscope_arrival arrival;

	if (triage == RSCOPE_IGNORE)
		return 0;
	arrival = rscope_arrival_of(frame);
	rscope_start_packet(packet, &arrival);
	if (triage != RSCOPE_LIKELY_RC || !rscope_parse_plain_rc(&headers, end, packet))
		return NOT_PLAIN;
	return headers.offset + sizeof(struct rscope_udp) + sizeof(struct rscope_bth) +
	       rscope_extension_bytes(packet);
}

/* Leaves the frame's arrival in @work, unless it returns 0. */
RSCOPE_INLINE __u32 bytes_to_keep(const struct rscope_frame *frame, const __u8 *start,
				  const __u8 *end, struct rscope_work *work)
{
	struct rscope_packet *packet = &work->packet;
	struct rscope_frame copy = *frame;
	__u32 bytes = plain_bytes_to_keep(&copy, start, end, packet);
	struct rscope_arrival arrival;

	if (bytes != NOT_PLAIN)
		return bytes;
	if (!rscope_fill_cursor(frame, 0, ~0U, &work->cursor))
		return 0;
	arrival = packet->arrival;
	rscope_parse(&work->cursor, &arrival, packet);
	return is_other_tcp(packet) ? 0 : rscope_header_bytes(&work->cursor, packet);
}

RSCOPE_INLINE void keep_headers(const struct rscope_frame *frame, const __u8 *start,
				const __u8 *end)
{
	struct rscope_work *work = rscope_work();
	struct rscope_ring_slot *slot;
	__u64 bytes, number;

	if (!work)
		return;
	bytes = rscope_min(bytes_to_keep(frame, start, end, work), frame_bytes(frame));
	rscope_opaque(bytes);
	if (bytes < sizeof(struct rscope_ethernet))
		return;
	if (bytes > sizeof(slot->bytes))
		bytes = sizeof(slot->bytes);
	number = __sync_fetch_and_add(&ring_frames, 1);
	slot = bpf_map_lookup_elem(&ring, &(__u32){ number % ring_slots });
	if (!slot)
		return;
	/* An exchange is the only barrier that Linux 6.1 has. */
	__sync_lock_test_and_set(&slot->stamp, 0);
	slot->arrival = work->packet.arrival;
	slot->captured = rscope_frame_read(frame, 0, slot->bytes, bytes) ? bytes : 0;
	__sync_lock_test_and_set(&slot->stamp, number + 1);
}

/* These are stages, or the verifier would check them again for many of the engine's ways. */
RSCOPE_STAGE int keep_skb_headers(struct __sk_buff *skb, __u32 direction)
{
	const struct rscope_frame frame = { skb, false, direction };

	if (ring_slots)
		keep_headers(&frame, in_frame(skb->data), in_frame(skb->data_end));
	return 0;
}

RSCOPE_STAGE int keep_xdp_headers(struct xdp_md *xdp)
{
	const struct rscope_frame frame = { xdp, true, RSCOPE_INGRESS };

	if (ring_slots)
		keep_headers(&frame, in_frame(xdp->data), in_frame(xdp->data_end));
	return 0;
}

RSCOPE_INLINE int observe_skb(struct __sk_buff *skb, enum rscope_direction direction)
{
	const struct rscope_frame frame = { skb, false, direction };

	if (!observing)
		return TC_ACT_UNSPEC;
	rscope_observe(&frame, in_frame(skb->data), in_frame(skb->data_end));
	if (ring_slots)
		keep_skb_headers(skb, direction);
	return TC_ACT_UNSPEC;
}

SEC("tc")
int rdmascope_in(struct __sk_buff *skb)
{
	return observe_skb(skb, RSCOPE_INGRESS);
}

SEC("tc")
int rdmascope_out(struct __sk_buff *skb)
{
	return observe_skb(skb, RSCOPE_EGRESS);
}

SEC("xdp.frags")
int rdmascope_xdp(struct xdp_md *xdp)
{
	const struct rscope_frame frame = { xdp, true, RSCOPE_INGRESS };

	if (!observing)
		return XDP_PASS;
	rscope_observe(&frame, in_frame(xdp->data), in_frame(xdp->data_end));
	if (ring_slots)
		keep_xdp_headers(xdp);
	return XDP_PASS;
}

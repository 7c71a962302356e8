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

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct rscope_engine_config engine_config;

/* For replaying a capture through BPF_PROG_RUN: each frame's arrival is given, not observed. */
const volatile bool replaying;
struct rscope_arrival replayed_arrival;

/* All hooks start and stop as one, so that no response is seen without its request. */
bool observing;

/* The loader sizes these. */
TABLE(qps, struct rscope_qp, 1);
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

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rscope_psn_bucket);
} psn_buckets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rscope_shortcut);
} shortcuts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct rscope_tally);
} loose SEC(".maps");

SCRATCH(scratch, struct rscope_work);

static const __u64 zeroes[sizeof(union rscope_entry) / sizeof(__u64)];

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
	case RSCOPE_TABLE_QPS:
		return &qps;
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
	return bpf_map_lookup_elem(map_of(table), key);
}

RSCOPE_INLINE void *rscope_find_or_add(enum rscope_table table, const struct rscope_key *key)
{
	void *entry = rscope_find(table, key);

	if (entry)
		return entry;
	/* If another CPU adds it first, this fails and the lookup finds theirs. */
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

RSCOPE_INLINE __u64 frame_bytes(const struct rscope_frame *frame)
{
	if (frame->xdp)
		return bpf_xdp_get_buff_len(frame->context);
	return ((const volatile struct __sk_buff *)frame->context)->len;
}

RSCOPE_INLINE struct rscope_arrival rscope_arrival_of(const struct rscope_frame *frame)
{
	/* Volatile, or clang would read these and a replayed arrival through one pointer. */
	const volatile struct __sk_buff *skb = frame->context;
	const volatile struct xdp_md *xdp = frame->context;
	struct rscope_arrival arrival = { .direction = frame->direction };

	if (replaying)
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

RSCOPE_INLINE int observe_skb(struct __sk_buff *skb, enum rscope_direction direction)
{
	if (observing)
		rscope_observe(&(struct rscope_frame){ skb, false, direction }, in_frame(skb->data),
			       in_frame(skb->data_end));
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
	if (observing)
		rscope_observe(&(struct rscope_frame){ xdp, true, RSCOPE_INGRESS },
			       in_frame(xdp->data), in_frame(xdp->data_end));
	return XDP_PASS;
}

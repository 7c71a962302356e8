// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the observer is measured against: nothing, and the least that any per-QP monitor must do. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

#include "datapath/wire/net.h"
#include "datapath/wire/roce.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct headers {
	struct rscope_ethernet ethernet;
	struct rscope_ipv4 ip;
	struct rscope_udp udp;
	struct rscope_bth bth;
} RSCOPE_PACKED;

struct qp_name {
	__be32 src;
	__be32 dst;
	__be32 qpn;
};

struct qp_count {
	__u64 packets;
	__u64 last_ns;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct qp_name);
	__type(value, struct qp_count);
} counts SEC(".maps");

/* One hash lookup, one atomic add and one clock read. */
RSCOPE_INLINE void count(__u64 data, __u64 data_end)
{
	const struct headers *headers = (void *)data; /* NOLINT(performance-no-int-to-ptr) */
	struct qp_count *entry;
	struct qp_name name;

	if ((__u64)(headers + 1) > data_end)
		return;
	name = (struct qp_name){ headers->ip.src, headers->ip.dst, headers->bth.qpn };
	entry = bpf_map_lookup_elem(&counts, &name);
	if (!entry) {
		bpf_map_update_elem(&counts, &name, &(struct qp_count){ 1, 0 }, BPF_NOEXIST);
		return;
	}
	__sync_fetch_and_add(&entry->packets, 1);
	entry->last_ns = bpf_ktime_get_ns();
}

SEC("tc")
int empty_tc(struct __sk_buff *skb)
{
	return TC_ACT_UNSPEC;
}

SEC("tc")
int floor_tc(struct __sk_buff *skb)
{
	count(skb->data, skb->data_end);
	return TC_ACT_UNSPEC;
}

SEC("xdp.frags")
int empty_xdp(struct xdp_md *xdp)
{
	return XDP_PASS;
}

SEC("xdp.frags")
int floor_xdp(struct xdp_md *xdp)
{
	count(xdp->data, xdp->data_end);
	return XDP_PASS;
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The maps of the verbs hooks, and how a hook reads its call and starts a record. */
#pragma once

#include "verbs_owner.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): helpers give addresses as numbers. */

#define MAX_ERRNO 4095

#define MAP(name, kind, key_type, value_type) \
	struct {                              \
		__uint(type, kind);           \
		__uint(max_entries, 1);       \
		__type(key, key_type);        \
		__type(value, value_type);    \
	} name SEC(".maps")

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} records SEC(".maps");

MAP(counts, BPF_MAP_TYPE_ARRAY, __u32, __u64);
MAP(told_qps, BPF_MAP_TYPE_HASH, __u64, __u64);	 /* a QP's mark, by its address */
MAP(roles, BPF_MAP_TYPE_LRU_HASH, __u64, __u64); /* by the address of a cm_id */
MAP(steps, BPF_MAP_TYPE_LRU_HASH, __u64, struct rscope_failed_step); /* by thread */

/* These two helpers work however many arguments a kernel's version of the function has. */
RSCOPE_INLINE void *argument(void *context, __u32 place)
{
	__u64 value = 0;

	bpf_get_func_arg(context, place, &value);
	return (void *)value;
}

RSCOPE_INLINE long result(void *context)
{
	__u64 value = 0;

	bpf_get_func_ret(context, &value);
	return (long)value;
}

RSCOPE_INLINE __u32 pointer_error(long pointer)
{
	return pointer < 0 && pointer >= -MAX_ERRNO ? -pointer : 0;
}

RSCOPE_INLINE __u64 *count_of(__u32 place)
{
	return bpf_map_lookup_elem(&counts, &place);
}

RSCOPE_INLINE void count_lost(void)
{
	__u64 *lost = count_of(RSCOPE_LOST_RECORDS);

	if (lost)
		__sync_fetch_and_add(lost, 1);
}

RSCOPE_INLINE void *begin(__u64 size, enum rscope_record_kind kind, struct ib_device *device)
{
	struct rscope_record *record = bpf_ringbuf_reserve(&records, size, 0);

	if (!record) {
		count_lost();
		return NULL;
	}
	/* A read that fails leaves zeroes, in far fewer instructions than a memset(). */
	bpf_probe_read_kernel(record, sizeof(*record), NULL);
	record->ns = bpf_ktime_get_ns();
	record->kind = kind;
	bpf_core_read_str(record->device, sizeof(record->device), &device->name);
	record->driver = BPF_CORE_READ(device, ops.driver_id);
	record->is_iwarp = BPF_CORE_READ(device, node_type) == RDMA_NODE_RNIC;
	return record;
}

/* It is often a kworker that acts on a resource, so the owner is not the current task. */
RSCOPE_INLINE void submit_for(struct rscope_owned_record *owned,
			      struct rdma_restrack_entry *resource)
{
	note_owner(&owned->owner, (__u64)BPF_CORE_READ(resource, task),
		   (__u64)BPF_CORE_READ(resource, kern_name));
	bpf_ringbuf_submit(owned, 0);
}

RSCOPE_INLINE struct rscope_owned_record *begin_for_qp(enum rscope_record_kind kind,
						       struct ib_qp *qp)
{
	struct rscope_owned_record *owned = begin(sizeof(*owned), kind, BPF_CORE_READ(qp, device));

	if (!owned)
		return NULL;
	owned->record.port = BPF_CORE_READ(qp, port);
	owned->record.qpn = BPF_CORE_READ(qp, qp_num);
	owned->record.qp_type = BPF_CORE_READ(qp, qp_type);
	owned->record.qp = (__u64)qp;
	owned->record.send_cq = (__u64)BPF_CORE_READ(qp, send_cq);
	owned->record.recv_cq = (__u64)BPF_CORE_READ(qp, recv_cq);
	return owned;
}

/* NOLINTEND(performance-no-int-to-ptr) */

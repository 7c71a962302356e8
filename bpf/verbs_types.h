/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The members of the kernel's types that the verbs hooks read. libbpf finds each by its name in the
 * running kernel's BTF, so order and gaps mean nothing here. An enum matches by its name alone.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PF_WQ_WORKER 0x20
#define RDMA_NODE_RNIC 4

enum rdma_driver_id {
	SOME_DRIVER
};
enum ib_qp_type {
	SOME_QP_TYPE
};
enum ib_qp_state {
	SOME_QP_STATE
};
enum ib_mtu {
	SOME_MTU
};
enum ib_gid_type {
	SOME_GID_TYPE
};
enum rdma_ah_attr_type {
	SOME_AH_TYPE
};
enum ib_event_type {
	SOME_EVENT
};
enum rdma_cm_event_type {
	SOME_CM_EVENT
};
enum cgroup_subsys_id {
	memory_cgrp_id
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace {
	struct {
		unsigned int inum;
	} ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct kernfs_node {
	struct kernfs_node *parent;
	const char *name;
};

/* Linux 6.15 renamed it. */
struct kernfs_node___rcu {
	struct kernfs_node *__parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct mm_struct {
	struct {
		__s64 counter;
	} pinned_vm;
};

struct signal_struct {
	struct {
		unsigned long rlim_cur;
	} rlim[16];
};

struct user_namespace {
	int level;
};

struct cred {
	struct {
	} cap_effective;
	struct user_namespace *user_ns;
};

struct worker {
	void *current_func;
};

struct kthread {
	void *data;
};

struct task_struct {
	unsigned int flags;
	char comm[16];
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	struct mm_struct *mm;
	struct signal_struct *signal;
	const struct cred *cred;
	void *worker_private;
};

struct rdma_restrack_entry {
	struct task_struct *task;
	const char *kern_name;
};

struct ib_device {
	struct {
		enum rdma_driver_id driver_id;
	} ops;
	char name[64];
	__u8 node_type;
};

union ib_gid {
	__u8 raw[16];
};

struct ib_gid_attr {
	union ib_gid gid;
	enum ib_gid_type gid_type;
	__u16 index;
};

struct ib_cq {
	struct rdma_restrack_entry res;
};

struct ib_qp {
	struct ib_device *device;
	struct ib_cq *send_cq;
	struct ib_cq *recv_cq;
	struct ib_qp *real_qp;
	const struct ib_gid_attr *av_sgid_attr;
	__u32 qp_num;
	enum ib_qp_type qp_type;
	__u32 port;
	struct rdma_restrack_entry res;
};

struct rdma_ah_attr {
	struct {
		union ib_gid dgid;
		__u32 flow_label;
		__u8 sgid_index;
		__u8 traffic_class;
	} grh;
	__u8 sl;
	__u8 ah_flags;
	enum rdma_ah_attr_type type;
	struct {
		__u16 dlid;
	} ib;
};

struct ib_qp_attr {
	enum ib_qp_state qp_state;
	enum ib_mtu path_mtu;
	__u32 dest_qp_num;
	struct rdma_ah_attr ah_attr;
	__u8 timeout;
	__u8 retry_cnt;
	__u8 rnr_retry;
};

struct ib_event {
	struct ib_device *device;
	union {
		struct ib_cq *cq;
		struct ib_qp *qp;
		__u32 port_num;
	} element;
	enum ib_event_type event;
};

struct ib_uverbs_device {
	struct ib_device *ib_dev;
};

struct ib_uverbs_file {
	struct ib_uverbs_device *device;
};

struct rdma_cm_event {
	enum rdma_cm_event_type event;
	int status;
};

struct rdma_id_private {
	struct {
		struct ib_device *device;
		struct {
			struct {
				struct {
				} src_addr, dst_addr;
			} addr;
		} route;
		__u32 port_num;
	} id;
	__u32 qp_num;
	struct rdma_restrack_entry res;
};

#pragma clang attribute pop

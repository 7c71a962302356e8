/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Notes whose a resource is, while its process is still there. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "datapath/verbs/record.h"
#include "verbs_types.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): helpers give addresses as numbers. */

/* How deeply the reader's own PID namespace may be nested. */
#define PID_LEVELS 8

const volatile __u32 reader_pid_namespace;

RSCOPE_INLINE __u32 readers_number(struct pid *pid)
{
	void *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);
	__u32 level = BPF_CORE_READ(pid, level);

	for (__u32 i = 0; i < PID_LEVELS && i <= level; i++) {
		struct upid *number = numbers + i * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == reader_pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* Where version 1 is in use, Slurm and Kubernetes name their work in the memory hierarchy. */
RSCOPE_INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state *memory = NULL;

	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		bpf_probe_read_kernel(
			&memory, sizeof(void *),
			(void *)set + bpf_core_field_offset(set->subsys) +
				sizeof(void *) *
					bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));
	if (BPF_CORE_READ(memory, cgroup, root, hierarchy_id))
		return BPF_CORE_READ(memory, cgroup);
	return BPF_CORE_READ(set, dfl_cgrp);
}

RSCOPE_INLINE struct kernfs_node *parent_of(struct kernfs_node *node)
{
	if (bpf_core_field_exists(node->parent))
		return BPF_CORE_READ(node, parent);
	return BPF_CORE_READ((struct kernfs_node___rcu *)node, __parent);
}

/* Global, so that it is verified once a program. */
__noinline int note_owner(struct rscope_traced_owner *owner, __u64 task_address, __u64 module)
{
	struct task_struct *task = (void *)task_address;
	struct kernfs_node *node, *parent;
	struct cgroup *cgroup;

	if (!owner)
		return 0;
	owner->pid = owner->levels = 0;
	owner->name[0] = '\0';
	owner->is_module = !task;
	if (!task)
		return (int)bpf_probe_read_kernel_str(owner->name, sizeof(owner->name),
						      (void *)module);
	/* A QP outlives the thread that made it, whose pointers then lead nowhere. */
	if (!BPF_CORE_READ(task, thread_pid))
		return 0;
	task = BPF_CORE_READ(task, group_leader);
	owner->pid = readers_number(BPF_CORE_READ(task, thread_pid));
	bpf_core_read_str(owner->name, sizeof(task->comm), &task->comm);
	cgroup = cgroup_of(task);
	node = BPF_CORE_READ(cgroup, kn);
	for (int i = 0; i < RSCOPE_CGROUP_LEVELS && (parent = parent_of(node)); i++) {
		bpf_probe_read_kernel_str(owner->cgroup[i], sizeof(owner->cgroup[i]),
					  BPF_CORE_READ(node, name));
		owner->levels = i + 1;
		node = parent;
	}
	return 0;
}

/* NOLINTEND(performance-no-int-to-ptr) */

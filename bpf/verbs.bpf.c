// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Hooks on the kernel's verbs layer, which every vendor's QPs pass. None is on the data path.
 * host/trace/loader.c names the function that each program goes on, and sizes the maps.
 */
#include <asm/resource.h>
#include <linux/capability.h>
#include <linux/errno.h>

#include "verbs_commands.h"
#include "verbs_records.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* NOLINTBEGIN(performance-no-int-to-ptr): helpers give addresses as numbers. */

RSCOPE_INLINE void note_attributes(struct rscope_traced_attributes *noted, struct ib_qp *qp,
				   struct ib_qp_attr *attr)
{
	const struct ib_gid_attr *source = BPF_CORE_READ(qp, av_sgid_attr);

	noted->state = BPF_CORE_READ(attr, qp_state);
	noted->remote_qpn = BPF_CORE_READ(attr, dest_qp_num);
	noted->mtu = BPF_CORE_READ(attr, path_mtu);
	noted->address_type = BPF_CORE_READ(attr, ah_attr.type);
	noted->address_flags = BPF_CORE_READ(attr, ah_attr.ah_flags);
	noted->dlid = BPF_CORE_READ(attr, ah_attr.ib.dlid);
	noted->service_level = BPF_CORE_READ(attr, ah_attr.sl);
	noted->flow_label = BPF_CORE_READ(attr, ah_attr.grh.flow_label);
	noted->gid_index = BPF_CORE_READ(attr, ah_attr.grh.sgid_index);
	noted->traffic_class = BPF_CORE_READ(attr, ah_attr.grh.traffic_class);
	noted->timeout = BPF_CORE_READ(attr, timeout);
	noted->retry_count = BPF_CORE_READ(attr, retry_cnt);
	noted->rnr_retry = BPF_CORE_READ(attr, rnr_retry);
	bpf_core_read(&noted->dgid, sizeof(noted->dgid), &attr->ah_attr.grh.dgid);
	bpf_core_read(&noted->sgid, sizeof(noted->sgid), &source->gid);
	noted->gid_type = BPF_CORE_READ(source, gid_type);
	noted->sgid_index = BPF_CORE_READ(source, index);
}

/* It changes when user space asks for a new round, and when the device is renamed. */
RSCOPE_INLINE __u64 mark_of(struct ib_qp *qp)
{
	struct ib_device *device = BPF_CORE_READ(qp, device);
	__u64 *round = count_of(RSCOPE_TRACE_ROUND), name[2] = { 0 };

	bpf_core_read_str(name, sizeof(name), &device->name);
	return name[0] * 31 + name[1] + (round ? *round << 56 : 0);
}

RSCOPE_INLINE int tell_of_creation(void *context)
{
	struct ib_qp *qp = (void *)result(context);
	struct rscope_owned_record *owned;
	__u64 mark;

	if (pointer_error((long)qp))
		return 0;
	/* A user gets a handle on an XRC target QP, and netlink lists the QP itself. */
	qp = BPF_CORE_READ(qp, real_qp);
	owned = begin_for_qp(RSCOPE_QP_CREATED, qp);
	if (!owned)
		return 0;
	mark = mark_of(qp);
	bpf_map_update_elem(&told_qps, &qp, &mark, BPF_ANY);
	submit_for(owned, &qp->res);
	return 0;
}

SEC("fexit")
int rdmascope_uqp(void *context)
{
	return tell_of_creation(context);
}

SEC("fexit")
int rdmascope_kqp(void *context)
{
	return tell_of_creation(context);
}

SEC("fentry")
int rdmascope_gone(void *context)
{
	struct ib_qp *qp = argument(context, 0);
	struct rscope_record *record =
		begin(sizeof(*record), RSCOPE_QP_DESTROYED, BPF_CORE_READ(qp, device));

	bpf_map_delete_elem(&told_qps, &qp);
	if (!record)
		return 0;
	record->qp = (__u64)qp;
	bpf_ringbuf_submit(record, 0);
	return 0;
}

/* Netlink asks with no mask, of every QP and at every dump, so each is told of only once. */
SEC("fexit")
int rdmascope_query(void *context)
{
	struct ib_qp *qp = argument(context, 0);
	struct rscope_owned_record *owned;
	__u64 *told, mark;

	if ((int)result(context) || (int)(long)argument(context, 2))
		return 0;
	mark = mark_of(qp);
	told = bpf_map_lookup_elem(&told_qps, &qp);
	if (told && *told == mark)
		return 0;
	if (bpf_map_update_elem(&told_qps, &qp, &mark, BPF_ANY)) {
		count_lost();
		return 0;
	}
	owned = begin_for_qp(RSCOPE_QP_QUERIED, qp);
	if (!owned) {
		bpf_map_delete_elem(&told_qps, &qp);
		return 0;
	}
	note_attributes(&owned->record.attributes, qp, argument(context, 1));
	submit_for(owned, &qp->res);
	return 0;
}

RSCOPE_INLINE int leave_step(const struct rscope_failed_step *step)
{
	__u64 thread = bpf_get_current_pid_tgid();

	bpf_map_update_elem(&steps, &thread, step, BPF_ANY);
	return 0;
}

/* A step with another error is left from a call that no hook saw the end of. */
RSCOPE_INLINE void take_step(struct rscope_failed_step *taken, __u32 error)
{
	__u64 thread = bpf_get_current_pid_tgid();
	struct rscope_failed_step *step = bpf_map_lookup_elem(&steps, &thread);

	if (step && step->error == error)
		*taken = *step;
	bpf_map_delete_elem(&steps, &thread);
}

/*
 * Nothing in the verbs layer says why a module ends a QP, but the work item that does it has a
 * name. A hook on that function would keep the module from being unloaded.
 */
RSCOPE_INLINE void note_work(struct rscope_record *record)
{
	static const char symbol[] = "%ps";
	struct task_struct *task = (void *)bpf_get_current_task();
	struct kthread *kthread;
	struct worker *worker;
	__u64 function;

	if (!bpf_core_field_exists(task->worker_private) ||
	    !(BPF_CORE_READ(task, flags) & PF_WQ_WORKER))
		return;
	kthread = BPF_CORE_READ(task, worker_private);
	worker = BPF_CORE_READ(kthread, data);
	function = (__u64)BPF_CORE_READ(worker, current_func);
	bpf_snprintf(record->work, sizeof(record->work), symbol, &function, sizeof(function));
}

SEC("fexit")
int rdmascope_set(void *context)
{
	struct ib_qp *qp = argument(context, 0);
	__u32 error = -(int)result(context);
	struct rscope_owned_record *owned =
		begin_for_qp(error ? RSCOPE_VERB_FAILED : RSCOPE_QP_MODIFIED, qp);

	if (!owned)
		return 0;
	note_attributes(&owned->record.attributes, qp, argument(context, 1));
	owned->record.attributes.mask = (long)argument(context, 2);
	if (error) {
		owned->record.code = RSCOPE_MODIFY_QP;
		owned->record.status = (__s32)error;
		take_step(&owned->record.failure, error);
		if (argument(context, 3))
			leave_step(&(struct rscope_failed_step){ .error = error, .is_told = true });
	} else if (owned->record.attributes.state == RSCOPE_QPS_ERR) {
		note_work(&owned->record);
	}
	submit_for(owned, &qp->res);
	return 0;
}

SEC("fexit")
int rdmascope_gid(void *context)
{
	struct rscope_failed_step step = { RSCOPE_FINDING_GID, -(int)result(context),
					   .has_gid_index = true };
	struct rdma_ah_attr *address = argument(context, 1);

	if (!step.error || !(BPF_CORE_READ(address, ah_flags) & RSCOPE_AH_GRH))
		return 0;
	step.gid_index = BPF_CORE_READ(address, grh.sgid_index);
	if (BPF_CORE_READ(address, type) == RSCOPE_AH_ROCE)
		bpf_core_read(&step.destination, sizeof(step.destination), &address->grh.dgid);
	return leave_step(&step);
}

SEC("fexit")
int rdmascope_neigh(void *context)
{
	struct rscope_failed_step step = { RSCOPE_FINDING_NEIGHBOUR, -(int)result(context),
					   .has_gid_index = true };
	const struct ib_gid_attr *source = argument(context, 3);

	if (!step.error)
		return 0;
	step.gid_index = BPF_CORE_READ(source, index);
	bpf_probe_read_kernel(&step.source, sizeof(step.source), argument(context, 0));
	bpf_probe_read_kernel(&step.destination, sizeof(step.destination), argument(context, 1));
	return leave_step(&step);
}

SEC("fexit")
int rdmascope_mask(void *context)
{
	if ((__u8)result(context))
		return 0;
	return leave_step(
		&(struct rscope_failed_step){ .step = RSCOPE_CHECKING_MASK, .error = EINVAL });
}

RSCOPE_INLINE bool may_lock_any_amount(struct task_struct *task)
{
	const struct cred *cred = BPF_CORE_READ(task, cred);
	__u64 capabilities = 0;

	bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_effective);
	return capabilities >> CAP_IPC_LOCK & 1 && !BPF_CORE_READ(cred, user_ns, level);
}

SEC("fexit")
int rdmascope_pin(void *context)
{
	struct rscope_failed_step step = { .step = RSCOPE_PINNING,
					   .error = pointer_error(result(context)) };
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!step.error)
		return 0;
	step.address = (__u64)argument(context, 1);
	step.asked_bytes = (__u64)argument(context, 2);
	step.pinned_pages = BPF_CORE_READ(task, mm, pinned_vm.counter);
	step.limit_bytes = may_lock_any_amount(task)
				   ? ~0ULL
				   : BPF_CORE_READ(task, signal, rlim[RLIMIT_MEMLOCK].rlim_cur);
	return leave_step(&step);
}

SEC("fexit")
int rdmascope_verb(void *context)
{
	struct ib_uverbs_file *file = argument(context, 0);
	struct rscope_failed_step step = { 0 };
	__u32 error = -(int)result(context), verb;
	struct rscope_owned_record *owned;

	if (!error)
		return 0;
	take_step(&step, error);
	verb = verb_of_ioctl((__u64)argument(context, 1), (__u64)argument(context, 2));
	if (step.is_told || verb == RSCOPE_OTHER_VERB)
		return 0;
	owned = begin(sizeof(*owned), RSCOPE_VERB_FAILED, BPF_CORE_READ(file, device, ib_dev));
	if (!owned)
		return 0;
	owned->record.code = verb;
	owned->record.status = (__s32)error;
	owned->record.failure = step;
	note_owner(&owned->owner, bpf_get_current_task(), 0);
	bpf_ringbuf_submit(owned, 0);
	return 0;
}

RSCOPE_INLINE int tell_of_qp_event(struct ib_event *event, bool of_user)
{
	struct ib_qp *qp = BPF_CORE_READ(event, element.qp, real_qp);
	struct rscope_owned_record *owned;

	if (!BPF_CORE_READ(qp, res.task) == of_user)
		return 0;
	owned = begin_for_qp(RSCOPE_QP_EVENT, qp);
	if (!owned)
		return 0;
	owned->record.code = BPF_CORE_READ(event, event);
	submit_for(owned, &qp->res);
	return 0;
}

SEC("fentry")
int rdmascope_uqpev(void *context)
{
	return tell_of_qp_event(argument(context, 0), true);
}

SEC("fentry")
int rdmascope_kqpev(void *context)
{
	return tell_of_qp_event(argument(context, 0), false);
}

SEC("fentry")
int rdmascope_cqev(void *context)
{
	struct ib_event *event = argument(context, 0);
	struct ib_cq *cq = BPF_CORE_READ(event, element.cq);
	struct rscope_owned_record *owned =
		begin(sizeof(*owned), RSCOPE_CQ_EVENT, BPF_CORE_READ(event, device));

	if (!owned)
		return 0;
	owned->record.code = BPF_CORE_READ(event, event);
	owned->record.send_cq = (__u64)cq;
	submit_for(owned, &cq->res);
	return 0;
}

SEC("fentry")
int rdmascope_devev(void *context)
{
	struct ib_event *event = argument(context, 0);
	struct rscope_record *record =
		begin(sizeof(*record), RSCOPE_DEVICE_EVENT, BPF_CORE_READ(event, device));

	if (!record)
		return 0;
	record->code = BPF_CORE_READ(event, event);
	record->port = BPF_CORE_READ(event, element.port_num);
	bpf_ringbuf_submit(record, 0);
	return 0;
}

RSCOPE_INLINE int tell_of_cm_id(struct rdma_id_private *id, __u32 code, int status)
{
	__u64 *known = bpf_map_lookup_elem(&roles, &id),
	      role = known ? *known : RSCOPE_UNKNOWN_ROLE;
	struct rscope_owned_record *owned =
		begin(sizeof(*owned), RSCOPE_CM_EVENT, BPF_CORE_READ(id, id.device));

	if (!owned)
		return 0;
	owned->record.code = code;
	owned->record.role = role;
	owned->record.status = status;
	owned->record.port = BPF_CORE_READ(id, id.port_num);
	owned->record.qpn = BPF_CORE_READ(id, qp_num);
	bpf_core_read(&owned->record.local, sizeof(owned->record.local),
		      &id->id.route.addr.src_addr);
	bpf_core_read(&owned->record.remote, sizeof(owned->record.remote),
		      &id->id.route.addr.dst_addr);
	submit_for(owned, &id->res);
	return 0;
}

SEC("fentry")
int rdmascope_cm(void *context)
{
	struct rdma_id_private *id = argument(context, 0);
	struct rdma_cm_event *event = argument(context, 1);
	__u32 code = BPF_CORE_READ(event, event);

	/* A cm_id's first event shows which end it is. */
	if (code <= RSCOPE_CM_CONNECT_REQUEST) {
		__u64 role =
			code == RSCOPE_CM_CONNECT_REQUEST ? RSCOPE_CM_PASSIVE : RSCOPE_CM_ACTIVE;

		bpf_map_update_elem(&roles, &id, &role, BPF_ANY);
		if (code != RSCOPE_CM_ADDR_ERROR && code != RSCOPE_CM_ROUTE_ERROR)
			return 0;
	}
	if (code > RSCOPE_CM_DISCONNECTED)
		return 0;
	return tell_of_cm_id(id, code, BPF_CORE_READ(event, status));
}

/* siw makes its TCP connection within the call, so no event follows a refusal. */
SEC("fexit")
int rdmascope_dial(void *context)
{
	struct rdma_id_private *id = NULL;
	int status = (int)result(context);
	__u32 code = RSCOPE_CM_CONNECT_ERROR;

	if (!status)
		return 0;
	if (status == -ECONNREFUSED || status == -ECONNRESET)
		code = RSCOPE_CM_REJECTED;
	else if (status == -ETIMEDOUT)
		code = RSCOPE_CM_UNREACHABLE;
	id = argument(context, 0) - bpf_core_field_offset(id->id);
	return tell_of_cm_id(id, code, status);
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Tells which verb a uverbs ioctl carries. */
#pragma once

#include <linux/bpf.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <bpf/bpf_helpers.h>

#include "datapath/verbs/record.h"

/* NOLINTBEGIN(performance-no-int-to-ptr): helpers give addresses as numbers. */

/* libibverbs puts the command first, and the method has five attributes. */
#define WRITE_ATTRIBUTES 5

#define METHOD(object, method) (UVERBS_OBJECT_##object << 16 | UVERBS_METHOD_##method)

RSCOPE_INLINE enum rscope_traced_verb verb_of_command(__u32 command)
{
	/* An extended command has the number of the one that it extends. */
	switch (command & IB_USER_VERBS_CMD_COMMAND_MASK) {
	case IB_USER_VERBS_CMD_GET_CONTEXT:
		return RSCOPE_OPEN_DEVICE;
	case IB_USER_VERBS_CMD_ALLOC_PD:
		return RSCOPE_ALLOC_PD;
	case IB_USER_VERBS_CMD_REG_MR:
		return RSCOPE_REG_MR;
	case IB_USER_VERBS_CMD_REREG_MR:
		return RSCOPE_REREG_MR;
	case IB_USER_VERBS_CMD_ALLOC_MW:
		return RSCOPE_ALLOC_MW;
	case IB_USER_VERBS_CMD_CREATE_CQ:
		return RSCOPE_CREATE_CQ;
	case IB_USER_VERBS_CMD_CREATE_SRQ:
	case IB_USER_VERBS_CMD_CREATE_XSRQ:
		return RSCOPE_CREATE_SRQ;
	case IB_USER_VERBS_CMD_CREATE_QP:
		return RSCOPE_CREATE_QP;
	case IB_USER_VERBS_CMD_MODIFY_QP:
		return RSCOPE_MODIFY_QP;
	case IB_USER_VERBS_CMD_CREATE_AH:
		return RSCOPE_CREATE_AH;
	case IB_USER_VERBS_CMD_ATTACH_MCAST:
		return RSCOPE_ATTACH_MCAST;
	default:
		return RSCOPE_OTHER_VERB;
	}
}

RSCOPE_INLINE enum rscope_traced_verb verb_of_write(const struct ib_uverbs_attr *user_attributes,
						    __u32 count)
{
	struct ib_uverbs_attr attribute = { 0 };

	for (__u32 i = 0; i < WRITE_ATTRIBUTES && i < count; i++)
		if (!bpf_probe_read_user(&attribute, sizeof(attribute), &user_attributes[i]) &&
		    attribute.attr_id == UVERBS_ATTR_WRITE_CMD)
			return verb_of_command(attribute.data);
	return RSCOPE_OTHER_VERB;
}

/* Global, so that its many ways out are one to the verifier. */
__noinline int verb_of_ioctl(__u64 kernel_header, __u64 user_attributes)
{
	struct ib_uverbs_ioctl_hdr header = { 0 };

	if (bpf_probe_read_kernel(&header, sizeof(header), (void *)kernel_header))
		return RSCOPE_OTHER_VERB;
	switch ((__u32)header.object_id << 16 | header.method_id) {
	case METHOD(DEVICE, INVOKE_WRITE):
		return verb_of_write((void *)user_attributes, header.num_attrs);
	case METHOD(DEVICE, GET_CONTEXT):
		return RSCOPE_OPEN_DEVICE;
	case METHOD(MR, REG_DMABUF_MR):
		return RSCOPE_REG_DMABUF_MR;
	case METHOD(CQ, CQ_CREATE):
		return RSCOPE_CREATE_CQ;
	case METHOD(SRQ, SRQ_CREATE):
		return RSCOPE_CREATE_SRQ;
	case METHOD(QP, QP_CREATE):
		return RSCOPE_CREATE_QP;
	default:
		return RSCOPE_OTHER_VERB;
	}
}

/* NOLINTEND(performance-no-int-to-ptr) */

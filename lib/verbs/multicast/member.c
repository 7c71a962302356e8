// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A member's end. It is an ordinary responder, so the library keeps nothing for it. */
#include "datapath/wire/roce.h"
#include "verbs/identify.h"
#include "verbs/last_error.h"
#include "verbs/multicast/connect.h"

static int survey(struct ibv_qp *qp, const struct rscope_member_attr *attr,
		  enum ibv_qp_state needed, struct rscope_port *port)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr now = { 0 };
	int err = rscope_query_rc_qp(qp, IBV_QP_STATE, &now, &created);

	*port = (struct rscope_port){ attr->port_num, attr->gid_index, .mtu = attr->mtu };
	if (err)
		return err;
	if (now.qp_state != needed)
		return rscope_refuse(
			EINVAL, "QP %u is not in %s", qp->qp_num,
			needed == IBV_QPS_RESET
				? "RESET; use a new QP, or reset it"
				: "INIT; call rscope_describe_member() first, and join once");
	return rscope_survey_port(qp->context, port);
}

static int describe_buffer(const struct ibv_qp *qp, const struct rscope_member_attr *attr,
			   struct rscope_member *member)
{
	const struct ibv_mr *mr = attr->mr;
	uintptr_t offset;

	if (!mr)
		return 0;
	if (mr->pd != qp->pd)
		return rscope_refuse(EINVAL,
				     "the region is not in the PD of QP %u; register it there",
				     qp->qp_num);
	offset = (uintptr_t)attr->addr - (uintptr_t)mr->addr;
	if (offset > mr->length || attr->length > mr->length - offset)
		return rscope_refuse(
			EINVAL, "the %zu bytes at %p are outside the region; give a part of it",
			attr->length, attr->addr);
	member->rkey = mr->rkey;
	member->base = (uintptr_t)attr->addr;
	member->length = attr->length;
	return 0;
}

int rscope_describe_member(struct ibv_qp *qp, const struct rscope_member_attr *attr,
			   struct rscope_member_description *description)
{
	struct rscope_member member = { .psn = attr->psn };
	struct rscope_port port;
	int err;

	if (attr->psn > RSCOPE_24_BITS)
		return rscope_refuse(EINVAL, "%#x is not a PSN; give one of 24 bits", attr->psn);
	err = survey(qp, attr, IBV_QPS_RESET, &port) ?: describe_buffer(qp, attr, &member);
	err = err ?: rscope_qp_to_init(qp, &port, IBV_ACCESS_REMOTE_WRITE);
	if (err)
		return err;
	member.end = (struct rscope_endpoint){ port.address, qp->qp_num };
	member.mtu = port.mtu;
	rscope_encode_member(&member, description);
	return 0;
}

int rscope_join_group(struct ibv_qp *qp, const struct rscope_member_attr *attr,
		      const struct rscope_invitation *invitation)
{
	struct rscope_admission admission;
	struct rscope_port port;
	int err = rscope_decode_admission(invitation, &admission);

	err = err ?: survey(qp, attr, IBV_QPS_INIT, &port);
	if (err)
		return err;
	if (!rscope_same_endpoint(&admission.member,
				  &(struct rscope_endpoint){ port.address, qp->qp_num }))
		return rscope_refuse(EINVAL,
				     "the invitation is for another QP or GID than QP %u's; give "
				     "each member the one at its own index",
				     qp->qp_num);
	if (admission.psn != attr->psn || admission.mtu > port.mtu)
		return rscope_refuse(
			EINVAL, "the invitation is for another PSN, or a larger MTU; join with "
				"the attributes that were described");
	port.mtu = admission.mtu;
	port.priority = admission.priority;
	return rscope_qp_to_rtr(qp, &port, &admission.sender, attr->psn);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/identify.h"

#include <stdio.h>

#include "verbs/cm_path.h"
#include "verbs/last_error.h"

int rscope_query_gid(struct ibv_context *context, __u32 port, __u32 index,
		     struct ibv_gid_entry *gid)
{
	int err = ibv_query_gid_ex(context, port, index, gid, 0);

	if (!err)
		return 0;
	return rscope_refuse(err,
			     "cannot read GID %u of %s: %s; check that its address is still on "
			     "the interface",
			     index, ibv_get_device_name(context->device), strerror(err));
}

/* A port's first GID tells what it runs. That of iWARP has the type of InfiniBand's. */
static int check_roce(struct ibv_qp *qp, const struct rscope_enrolment *enrolment)
{
	struct ibv_gid_entry gid;

	if (ibv_query_gid_ex(qp->context, enrolment->port, 0, &gid, 0) ||
	    gid.gid_type != IBV_GID_TYPE_IB)
		return 0;
	return rscope_refuse(EOPNOTSUPP, "QP %u of %s is on %s; use a RoCEv2 device", qp->qp_num,
			     enrolment->device,
			     qp->context->device->transport_type == IBV_TRANSPORT_IWARP
				     ? "iWARP"
				     : "InfiniBand");
}

static int check_roce_v2(struct ibv_qp *qp, const struct rscope_enrolment *enrolment)
{
	struct ibv_gid_entry gid;
	int err = rscope_query_gid(qp->context, enrolment->port, enrolment->gid_index, &gid);

	if (err || gid.gid_type == IBV_GID_TYPE_ROCE_V2)
		return err;
	return rscope_refuse(EOPNOTSUPP,
			     "QP %u of %s does not use RoCEv2; connect it from a GID that "
			     "'ibv_devinfo -v' lists as RoCE v2",
			     qp->qp_num, enrolment->device);
}

int rscope_query_rc_qp(struct ibv_qp *qp, int mask, struct ibv_qp_attr *now,
		       struct ibv_qp_init_attr *created)
{
	const char *device = ibv_get_device_name(qp->context->device);
	int err;

	if (qp->qp_type != IBV_QPT_RC)
		return rscope_refuse(EOPNOTSUPP,
				     "QP %u of %s is not reliably connected; use IBV_QPT_RC",
				     qp->qp_num, device);
	err = ibv_query_qp(qp, now, mask, created);
	if (err)
		return rscope_refuse(err, "cannot query QP %u of %s: %s; check the kernel's log",
				     qp->qp_num, device, strerror(err));
	return 0;
}

int rscope_identify_qp_on(struct ibv_qp *qp, const struct ibv_ah_attr *path,
			  struct rscope_enrolment *enrolment)
{
	const char *device = ibv_get_device_name(qp->context->device);
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr now = { 0 };
	int err = rscope_query_rc_qp(qp, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PORT, &now, &created);

	if (err)
		return err;
	if (now.qp_state != IBV_QPS_RTR && now.qp_state != IBV_QPS_RTS &&
	    now.qp_state != IBV_QPS_SQD)
		return rscope_refuse(ENOTCONN,
				     "QP %u of %s is not connected; bring it to RTR or RTS first",
				     qp->qp_num, device);

	snprintf(enrolment->device, sizeof(enrolment->device), "%s", device);
	enrolment->qpn = qp->qp_num;
	path = path ?: &now.ah_attr;
	/* Older versions of bnxt_re give no port. Each of its devices has one. */
	enrolment->port = now.port_num ?: path->port_num ?: 1;
	err = check_roce(qp, enrolment);
	if (err)
		return err;
	/* Every RoCE path is global, but irdma gives no path, and nor do older versions of hns. */
	if (!path->is_global) {
		if (!rscope_find_cm_path(qp, &now.ah_attr))
			return rscope_refuse(
				EDESTADDRREQ,
				"the driver of %s does not tell the peer of QP %u; "
				"connect it through the RDMA CM, or for credits give its path to rscope_open_credits_on()",
				device, qp->qp_num);
		path = &now.ah_attr;
	}
	enrolment->gid_index = path->grh.sgid_index;
	memcpy(&enrolment->peer, path->grh.dgid.raw, sizeof(enrolment->peer));
	return check_roce_v2(qp, enrolment);
}

int rscope_identify_qp(struct ibv_qp *qp, struct rscope_enrolment *enrolment)
{
	return rscope_identify_qp_on(qp, NULL, enrolment);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/multicast/connect.h"

#include <string.h>

#include "proto/group.h"
#include "verbs/identify.h"
#include "verbs/last_error.h"

#define HOP_LIMIT 64
#define RNR_TIMER_640_US 12 /* the whole group waits this long for one member's receive */
#define RNR_RETRY_FOR_EVER 7

int rscope_survey_port(struct ibv_context *context, struct rscope_port *port)
{
	const char *device = ibv_get_device_name(context->device);
	struct ibv_port_attr attr = { 0 };
	struct ibv_gid_entry gid;
	int err;

	if (port->mtu > IBV_MTU_4096)
		return rscope_refuse(EINVAL, "%u is not an MTU; give an enum ibv_mtu, or 0",
				     port->mtu);
	err = ibv_query_port(context, port->number, &attr);
	if (err)
		return rscope_refuse(err, "cannot query port %u of %s: %s; ports count from 1",
				     port->number, device, strerror(err));
	err = rscope_query_gid(context, port->number, port->gid_index, &gid);
	if (err)
		return err;
	if (gid.gid_type != IBV_GID_TYPE_ROCE_V2)
		return rscope_refuse(EOPNOTSUPP,
				     "GID %u of %s is not for RoCEv2; use one that "
				     "'ibv_devinfo -v' lists as RoCE v2",
				     port->gid_index, device);
	memcpy(&port->address, gid.gid.raw, sizeof(port->address));
	if (!port->mtu || port->mtu > attr.active_mtu)
		port->mtu = attr.active_mtu;
	return 0;
}

static int move(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, const char *state)
{
	int err = ibv_modify_qp(qp, attr, IBV_QP_STATE | mask);

	if (!err)
		return 0;
	return rscope_refuse(err, "cannot take QP %u to %s: %s; %s", qp->qp_num, state,
			     strerror(err),
			     attr->qp_state == IBV_QPS_RTR
				     ? "check that its peer's address can be reached from its GID"
				     : "check the kernel's log");
}

int rscope_qp_to_init(struct ibv_qp *qp, const struct rscope_port *port, unsigned int access)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = port->number,
		.qp_access_flags = access,
	};

	return move(qp, &attr, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, "INIT");
}

int rscope_qp_to_rtr(struct ibv_qp *qp, const struct rscope_port *port,
		     const struct rscope_endpoint *peer, __u32 expected_psn)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = port->mtu,
		.dest_qp_num = peer->qpn,
		.rq_psn = expected_psn,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = RNR_TIMER_640_US,
		.ah_attr = { .is_global = 1,
			     .port_num = port->number,
			     .sl = port->priority.sl,
			     .grh = { .sgid_index = port->gid_index,
				      .hop_limit = HOP_LIMIT,
				      .traffic_class = port->priority.traffic_class } },
	};

	memcpy(attr.ah_attr.grh.dgid.raw, &peer->address, sizeof(peer->address));
	return move(qp, &attr,
		    IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		    "RTR");
}

int rscope_qp_to_rts(struct ibv_qp *qp, __u32 first_psn, __u8 ack_timeout)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = first_psn,
		.timeout = ack_timeout,
		.retry_cnt = RSCOPE_GROUP_RETRIES,
		.rnr_retry = RNR_RETRY_FOR_EVER,
		.max_rd_atomic = 1, /* with none, a READ would wait for ever to be refused */
	};

	return move(qp, &attr,
		    IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC,
		    "RTS");
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/verbs/lanes.h"

#include <errno.h>
#include <string.h>

#include "datapath/wire/roce.h"

/*
 * Hours, so that a lost packet counts as no timeout or failure on the port. Seconds would not do,
 * since Soft-RoCE's timer outlasts a reset.
 */
#define ACK_TIMEOUT 31
#define HOP_LIMIT 64
#define FLOW_LABEL_MASK 0xfffff
#define SMALLEST_MTU 256

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	int code = ENODEV;

	for (int i = 0; devices && devices[i]; i++) {
		if (strcmp(ibv_get_device_name(devices[i]), name) != 0)
			continue;
		context = ibv_open_device(devices[i]);
		code = errno;
	}
	if (devices)
		ibv_free_device_list(devices);
	errno = code;
	return context;
}

int rscope_open_lanes(struct rscope_lanes *lanes, const struct rscope_described_port *port,
		      struct rscope_probe_reply *reply, struct rscope_error *error)
{
	struct ibv_port_attr attributes;
	int err;

	lanes->port = port->number;
	lanes->context = open_device(port->device);
	if (!lanes->context)
		return rscope_fail(
			error, errno,
			"cannot open %s (%m); install its libibverbs provider, and allow access to /dev/infiniband",
			port->device);
	errno = ibv_query_port(lanes->context, lanes->port, &attributes);
	if (errno)
		return rscope_verb_fails(error, "query the port");
	err = rscope_scratch_open(&lanes->scratch, lanes->context, IBV_ACCESS_REMOTE_WRITE, error);
	if (err)
		return err;
	for (int i = 0; i < RSCOPE_LANES; i++) {
		struct ibv_qp_init_attr init = rscope_scratch_qp(&lanes->scratch);
		struct ibv_qp *qp = lanes->lanes[i].qp = ibv_create_qp(lanes->scratch.pd, &init);

		if (!qp)
			return rscope_verb_fails(error, "make an RC QP");
		reply->results[i].number = htobe32(qp->qp_num);
	}
	reply->mtu = htobe32(SMALLEST_MTU << (attributes.active_mtu - IBV_MTU_256));
	reply->lid = htobe16(attributes.lid);
	reply->scratch = htobe64((uintptr_t)lanes->scratch.offered->addr);
	reply->rkey = htobe32(lanes->scratch.offered->rkey);
	return 0;
}

void rscope_close_lanes(struct rscope_lanes *lanes)
{
	for (int i = 0; i < RSCOPE_LANES; i++)
		if (lanes->lanes[i].qp)
			ibv_destroy_qp(lanes->lanes[i].qp);
	memset(lanes->lanes, 0, sizeof(lanes->lanes));
	rscope_scratch_close(&lanes->scratch);
	if (lanes->context)
		ibv_close_device(lanes->context);
	lanes->context = NULL;
}

static enum ibv_mtu mtu_code(uint32_t bytes)
{
	enum ibv_mtu code = IBV_MTU_256;

	while (code < IBV_MTU_4096 && (uint32_t)SMALLEST_MTU << (code - IBV_MTU_256) < bytes)
		code++;
	return code;
}

static struct ibv_ah_attr path_of(const struct rscope_probe_request *request,
				  const struct rscope_lane_order *order, uint8_t port)
{
	struct ibv_ah_attr path = { .port_num = port };

	if (rscope_addr_is_lid(&request->peer)) {
		path.dlid = rscope_addr_lid(&request->peer);
		return path;
	}
	path.is_global = true;
	path.grh = (struct ibv_global_route){
		.flow_label = be32toh(order->flow_label) & FLOW_LABEL_MASK,
		.sgid_index = be16toh(request->gid_index),
		.hop_limit = HOP_LIMIT,
		.traffic_class = order->traffic_class,
	};
	memcpy(&path.grh.dgid, &request->peer, sizeof(path.grh.dgid));
	return path;
}

/* Returns 0 or an errno. */
static int connect_qp(struct ibv_qp *qp, uint8_t port, const struct rscope_probe_request *request,
		      const struct rscope_lane_order *order)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{ IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS },
		{ IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER },
		{ IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				       IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC },
	};
	struct ibv_qp_attr attributes = {
		.path_mtu = mtu_code(be32toh(request->mtu)),
		.rq_psn = be32toh(order->psn) & RSCOPE_24_BITS,
		.sq_psn = be32toh(order->psn) & RSCOPE_24_BITS,
		.dest_qp_num = be32toh(order->peer_qpn) & RSCOPE_24_BITS,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = path_of(request, order, port),
		.port_num = port,
		.timeout = ACK_TIMEOUT,
	};
	int err = 0;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(steps) && !err; i++) {
		attributes.qp_state = steps[i].state;
		err = ibv_modify_qp(qp, &attributes, IBV_QP_STATE | steps[i].mask);
	}
	return err;
}

void rscope_connect_lanes(struct rscope_lanes *lanes, const struct rscope_probe_request *request,
			  struct rscope_probe_reply *reply)
{
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	uint32_t count = be32toh(request->lanes);
	int err = rscope_addr_is_multicast(&request->peer) ? EINVAL : 0;

	lanes->peer = request->peer;
	lanes->peer_scratch = be64toh(request->scratch);
	lanes->peer_rkey = be32toh(request->rkey);
	/* A neighbour that does not answer costs a second, so the first failure stands for the
	 * rest. */
	for (uint32_t i = 0; i < RSCOPE_LANES; i++) {
		struct rscope_lane *lane = &lanes->lanes[i];

		lane->ready = false;
		/* Those that were left with a packet on its way would time out. */
		if (lane->qp->state != IBV_QPS_RESET)
			err = ibv_modify_qp(lane->qp, &reset, IBV_QP_STATE) ?: err;
		if (i >= count)
			continue;
		err = err ?: connect_qp(lane->qp, lanes->port, request, &request->orders[i]);
		lane->ready = !err;
		reply->results[i].error = htobe16(err);
	}
	memset(lanes->scratch.offered->addr, 0, RSCOPE_COUNTERS_BYTES);
}

bool rscope_lanes_may_send(const struct rscope_lanes *lanes)
{
	for (size_t i = 0; i < lanes->known_peer_count; i++)
		if (rscope_addr_equal(&lanes->known_peers[i], &lanes->peer))
			return true;
	return !lanes->known_peer_count;
}

void rscope_count_lanes(struct rscope_lanes *lanes, struct rscope_probe_reply *reply)
{
	const volatile __be64 *counters = lanes->scratch.offered->addr;
	bool has_heard = false;

	for (int i = 0; i < RSCOPE_LANES; i++) {
		uint64_t count = be64toh(counters[i]);

		reply->results[i].number = htobe32(rscope_min(count, RSCOPE_LANE_PACKETS));
		has_heard |= count;
	}
	if (has_heard && !rscope_lanes_may_send(lanes) &&
	    lanes->known_peer_count < RSCOPE_KNOWN_PEERS)
		lanes->known_peers[lanes->known_peer_count++] = lanes->peer;
}

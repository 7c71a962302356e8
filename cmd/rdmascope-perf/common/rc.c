// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rc.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "datapath/wire/roce.h"
#include "perf.h"
#include "util/clock.h"

#define MOST_GIDS 1024
#define RETRIES 7
#define RNR_RETRY_FOREVER 7
#define RNR_TIMER_10_MS 20
#define HOP_LIMIT 64
/* What indirect writes need: rpc sends a header before the data, and read-write a word inline. */
#define SEND_SGES 2
#define INLINE_BYTES 8
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

void rc_check(int err, const char *what)
{
	if (err)
		refuse("cannot %s: %s; 'rdmascope doctor' checks the device and its path", what,
		       strerror(err));
}

static void *made(void *object, const char *what)
{
	if (!object)
		rc_check(errno ?: EIO, what);
	return object;
}

static bool is_allowed(struct ibv_device *device)
{
	return !common.device || !strcmp(common.device, ibv_get_device_name(device));
}

static struct ibv_device **list_devices(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (size_t i = 0; devices && devices[i]; i++)
		if (is_allowed(devices[i]))
			return devices;
	if (common.device)
		refuse("there is no RDMA device '%s'; 'rdma link' lists them", common.device);
	refuse("there is no RDMA device; make one with 'rdma link add rxe0 type rxe netdev IFACE'");
}

void rc_require_device(void)
{
	ibv_free_device_list(list_devices());
}

static bool is_wanted(const struct ibv_gid_entry *entry, const struct channel *channel)
{
	if (common.device_port && entry->port_num != common.device_port)
		return false;
	if (common.gid_index != ANY_GID)
		return entry->gid_index == common.gid_index;
	return entry->gid_type == IBV_GID_TYPE_ROCE_V2 &&
	       !memcmp(entry->gid.raw, &channel->local, sizeof(entry->gid.raw));
}

static bool find_gid(struct ibv_context *context, const struct channel *channel,
		     struct ibv_gid_entry *found)
{
	struct ibv_gid_entry table[MOST_GIDS];
	ssize_t count = ibv_query_gid_table(context, table, MOST_GIDS, 0);

	for (ssize_t i = 0; i < count; i++) {
		*found = table[i];
		if (is_wanted(found, channel))
			return true;
	}
	return false;
}

static noreturn void miss_gid(const struct channel *channel, const char *device)
{
	if (common.gid_index != ANY_GID)
		refuse("there is no GID %d on %s; 'ibv_devinfo -v' lists them",
		       (int)common.gid_index, device);
	refuse("there is no RoCEv2 GID for %s on %s; meet on an address of the RDMA interface, or give --gid-index",
	       rscope_addr_text(&channel->local).s, device);
}

void rc_open(struct rc_device *device, const struct channel *channel)
{
	struct ibv_device **devices = list_devices();
	struct ibv_gid_entry gid;

	*device = (struct rc_device){ 0 };
	for (size_t i = 0; devices[i] && !device->context; i++) {
		struct ibv_context *context;

		if (!is_allowed(devices[i]))
			continue;
		context = made(ibv_open_device(devices[i]), "open an RDMA device");
		if (find_gid(context, channel, &gid))
			device->context = context;
		else
			ibv_close_device(context);
	}
	ibv_free_device_list(devices);
	if (!device->context)
		miss_gid(channel, common.device ?: "any device");
	rc_check(ibv_query_device(device->context, &device->limits), "query the device");
	device->pd = made(ibv_alloc_pd(device->context), "allocate a PD");
	device->events =
		made(ibv_create_comp_channel(device->context), "open a completion channel");
}

void rc_create_cq(struct rc_device *device, uint64_t entries)
{
	int most = (int)rscope_min(device->limits.max_cqe, device->limits.max_qp_wr);

	if (entries > (uint64_t)most)
		refuse("the device's queues hold %d messages, not %" PRIu64
		       "; ask for fewer or larger ones",
		       most, entries);
	device->cq = made(ibv_create_cq(device->context, (int)entries, NULL, device->events, 0),
			  "create a CQ");
}

void rc_close(struct rc_device *device)
{
	if (device->cq)
		ibv_destroy_cq(device->cq);
	ibv_destroy_comp_channel(device->events);
	ibv_dealloc_pd(device->pd);
	ibv_close_device(device->context);
}

struct ibv_mr *rc_allocate(const struct rc_device *device, size_t bytes)
{
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr = NULL;

	if (memory != MAP_FAILED)
		mr = ibv_reg_mr(device->pd, memory, bytes, IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS);
	if (!mr)
		refuse("cannot register %zu bytes: %m; raise 'ulimit -l', or ask for less", bytes);
	return mr;
}

void rc_free(struct ibv_mr *mr)
{
	size_t bytes = mr->length;
	void *memory = mr->addr;

	ibv_dereg_mr(mr);
	munmap(memory, bytes);
}

void rc_choose_path(struct rc_qp *rc, struct ibv_context *context, const struct channel *channel)
{
	struct ibv_port_attr port;

	if (!find_gid(context, channel, &rc->gid))
		miss_gid(channel, ibv_get_device_name(context->device));
	rc_check(ibv_query_port(context, rc->gid.port_num, &port), "query the port");
	if (common.mtu > port.active_mtu)
		refuse("the port's MTU is %d; lower --mtu, or raise the interface's",
		       128 << port.active_mtu);
	rc->local = (struct rc_address){
		.gid = { be64toh(rc->gid.gid.global.subnet_prefix),
			 be64toh(rc->gid.gid.global.interface_id) },
		.lid = port.lid,
		.psn = arc4random() & RSCOPE_24_BITS,
		.mtu = common.mtu ?: port.active_mtu,
	};
}

void rc_create(struct rc_qp *rc, const struct rc_device *device, const struct channel *channel,
	       uint32_t sends, uint32_t receives)
{
	struct ibv_qp_init_attr wanted = {
		.send_cq = device->cq,
		.recv_cq = device->cq,
		.cap = { sends, receives, SEND_SGES, .max_recv_sge = 1, INLINE_BYTES },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qp_access_flags = REMOTE_ACCESS };

	rc_choose_path(rc, device->context, channel);
	rc->qp = made(ibv_create_qp(device->pd, &wanted), "create a QP");
	rc->local.qpn = rc->qp->qp_num;
	attr.port_num = rc->gid.port_num;
	rc_check(
		ibv_modify_qp(rc->qp, &attr,
			      IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS),
		"initialise a QP");
}

void rc_start(struct rc_qp *rc)
{
	struct ibv_global_route route = {
		.dgid.global = { htobe64(rc->remote.gid[0]), htobe64(rc->remote.gid[1]) },
		.sgid_index = rc->gid.gid_index,
		.hop_limit = HOP_LIMIT,
	};
	struct ibv_qp_attr receiving = {
		.qp_state = IBV_QPS_RTR,
		.ah_attr = { route, rc->remote.lid, .is_global = 1, .port_num = rc->gid.port_num },
		.path_mtu = rscope_min(rc->local.mtu, rc->remote.mtu),
		.dest_qp_num = rc->remote.qpn,
		.rq_psn = rc->remote.psn,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = RNR_TIMER_10_MS,
	};
	struct ibv_qp_attr sending = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = rc->local.psn,
		.max_rd_atomic = 1,
		.timeout = common.ack_timeout,
		.retry_cnt = RETRIES,
		.rnr_retry = RNR_RETRY_FOREVER,
	};

	rc_check(ibv_modify_qp(rc->qp, &receiving,
			       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				       IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				       IBV_QP_MIN_RNR_TIMER),
		 "reach the peer's GID");
	rc_check(ibv_modify_qp(rc->qp, &sending,
			       IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC |
				       IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY),
		 "make a QP ready to send");
}

void rc_connect(struct rc_qp *rc, const struct channel *channel)
{
	channel_send(channel, QP_ADDRESS, &rc->local, sizeof(rc->local));
	channel_receive(channel, QP_ADDRESS, &rc->remote, sizeof(rc->remote));
	rc_start(rc);
}

int rc_poll(const struct rc_device *device, struct ibv_wc *completions, int room)
{
	int count = ibv_poll_cq(device->cq, room, completions);

	rc_check(count < 0 ? EIO : 0, "poll the CQ");
	return count;
}

bool rc_spin(const struct rc_device *device, struct ibv_wc *completion)
{
	if (rc_poll(device, completion, 1))
		return true;
	sched_yield();
	return false;
}

void rc_wait(struct rc_device *device, const struct channel *channel, uint64_t deadline_ns)
{
	struct pollfd inputs[] = { { .fd = device->events->fd, .events = POLLIN },
				   { .fd = channel ? channel->fd : -1, .events = POLLIN } };
	struct timespec left = rscope_timespec(rscope_elapsed(now_ns(), deadline_ns));
	struct ibv_cq *cq;
	void *unused;

	/* What completed before this raises no event, so the caller has to look once more. */
	if (!device->armed) {
		rc_check(ibv_req_notify_cq(device->cq, 0), "ask for completion events");
		device->armed = true;
		return;
	}
	if (ppoll(inputs, RSCOPE_ARRAY_SIZE(inputs), &left, NULL) <= 0 || !inputs[0].revents)
		return;
	rc_check(ibv_get_cq_event(device->events, &cq, &unused) ? errno : 0, "read a CQ's event");
	ibv_ack_cq_events(cq, 1);
	device->armed = false;
}

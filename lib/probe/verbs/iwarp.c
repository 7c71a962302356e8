// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/verbs/iwarp.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "probe/channel.h"
#include "util/clock.h"

#define STEP_MS 5000

/* TCP has resent several times by then. */
#define MOVING_NS (4 * RSCOPE_SECOND)

/* Returns the event's id, or NULL with errno set. */
static struct rdma_cm_id *await_event(struct rscope_iwarp_end *end, enum rdma_cm_event_type wanted)
{
	uint64_t deadline_ns = rscope_clock(CLOCK_MONOTONIC) + 2ULL * STEP_MS * RSCOPE_MS;
	struct rdma_cm_event *event, seen;

	errno = ETIMEDOUT;
	while (rscope_await_fd(end->events->fd, POLLIN, deadline_ns) &&
	       !rdma_get_cm_event(end->events, &event)) {
		seen = *event;
		rdma_ack_cm_event(event);
		if (seen.event == wanted)
			return seen.id;
		if (seen.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			rdma_destroy_id(seen.id);
			continue;
		}
		errno = seen.status < 0 ? -seen.status : ECONNREFUSED;
		break;
	}
	return NULL;
}

static void hang_up(struct rscope_iwarp_end *end)
{
	if (end->id && end->id->qp)
		rdma_destroy_qp(end->id);
	rscope_scratch_close(&end->scratch);
	if (end->id)
		rdma_destroy_id(end->id);
	end->id = NULL;
}

void rscope_iwarp_close(struct rscope_iwarp_end *end)
{
	hang_up(end);
	if (end->listener)
		rdma_destroy_id(end->listener);
	if (end->events)
		rdma_destroy_event_channel(end->events);
	*end = (struct rscope_iwarp_end){ 0 };
}

/* The CM does not take an IPv4 address in the form that a socket for both families gives it. */
static struct sockaddr_storage with_port(struct sockaddr_storage socket, __be16 port)
{
	struct rscope_addr address = rscope_socket_address(&socket);

	if (rscope_addr_is_ipv4(&address))
		*(struct sockaddr_in *)&socket =
			(struct sockaddr_in){ .sin_family = AF_INET,
					      .sin_addr.s_addr = address.words[3] };
	((struct sockaddr_in *)&socket)->sin_port = port;
	return socket;
}

static int create_id(struct rscope_iwarp_end *end, struct rdma_cm_id **id)
{
	rscope_iwarp_close(end);
	end->events = rdma_create_event_channel();
	return !end->events || rdma_create_id(end->events, id, NULL, RDMA_PS_TCP);
}

int rscope_iwarp_listen(struct rscope_iwarp_end *end, int fd, struct rscope_probe_reply *reply,
			struct rscope_error *error)
{
	struct sockaddr_storage own = { 0 };

	getsockname(fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	own = with_port(own, 0);
	if (create_id(end, &end->listener) ||
	    rdma_bind_addr(end->listener, (struct sockaddr *)&own) || rdma_listen(end->listener, 1))
		return rscope_fail(
			error, errno,
			"the RDMA CM cannot listen at that address (%m); on iWARP, give the address of the RDMA interface");
	reply->service_port = rdma_get_src_port(end->listener);
	return 0;
}

static int create_qp(struct rscope_iwarp_end *end, int access, struct rscope_error *error)
{
	struct ibv_qp_init_attr init;
	int err = rscope_scratch_open(&end->scratch, end->id->verbs, access, error);

	if (err)
		return err;
	init = rscope_scratch_qp(&end->scratch);
	return rdma_create_qp(end->id, end->scratch.pd, &init)
		       ? rscope_verb_fails(error, "make a QP")
		       : 0;
}

static struct rdma_conn_param one_read(void)
{
	return (struct rdma_conn_param){ .responder_resources = 1, .initiator_depth = 1 };
}

int rscope_iwarp_accept(struct rscope_iwarp_end *end, int fd, struct rscope_probe_reply *reply,
			struct rscope_error *error)
{
	struct rscope_addr prober = rscope_channel_peer(fd), caller;
	struct rdma_conn_param parameters = one_read();
	int err;

	hang_up(end);
	end->id = await_event(end, RDMA_CM_EVENT_CONNECT_REQUEST);
	if (!end->id)
		return rscope_fail(error, errno, "no iWARP connection came (%m)");
	caller = rscope_socket_address(&end->id->route.addr.dst_storage);
	if (!rscope_addr_equal(&caller, &prober))
		return rscope_fail(error, EACCES, "the iWARP connection came from another address");
	err = create_qp(end, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ, error);
	if (err)
		return err;
	if (rdma_accept(end->id, &parameters) || !await_event(end, RDMA_CM_EVENT_ESTABLISHED))
		return rscope_fail(error, errno, "cannot accept the iWARP connection (%m)");
	reply->scratch = htobe64((uintptr_t)end->scratch.offered->addr);
	reply->rkey = htobe32(end->scratch.offered->rkey);
	return 0;
}

int rscope_iwarp_connect(struct rscope_iwarp_end *end, int fd, __be16 service_port,
			 struct rscope_error *error)
{
	struct rdma_conn_param parameters = one_read();
	struct sockaddr_storage peer = { 0 };
	int err;

	getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){ sizeof(peer) });
	peer = with_port(peer, service_port);
	if (create_id(end, &end->id) ||
	    rdma_resolve_addr(end->id, NULL, (struct sockaddr *)&peer, STEP_MS) ||
	    !await_event(end, RDMA_CM_EVENT_ADDR_RESOLVED) ||
	    rdma_resolve_route(end->id, STEP_MS) || !await_event(end, RDMA_CM_EVENT_ROUTE_RESOLVED))
		return rscope_fail(
			error, errno,
			"the RDMA CM finds no route there (%m); see 'rdmascope doctor --peer ADDR'");
	/* On iWARP, a READ's response is placed as a WRITE is. */
	err = create_qp(end, IBV_ACCESS_REMOTE_WRITE, error);
	if (err)
		return err;
	if (rdma_connect(end->id, &parameters) || !await_event(end, RDMA_CM_EVENT_ESTABLISHED))
		return rscope_fail(
			error, errno,
			"the iWARP connection failed (%m); it uses a TCP port that the listener picks, so check the firewall");
	return 0;
}

uint64_t rscope_iwarp_move(struct rscope_iwarp_end *end, const struct rscope_probe_reply *offer,
			   uint32_t bytes, bool outward)
{
	const struct ibv_mr *buffer = end->scratch.offered;
	struct ibv_sge written = { (uintptr_t)buffer->addr, bytes, buffer->lkey },
		       fetched = written;
	struct ibv_send_wr *refused, write,
		read = {
			.sg_list = &fetched,
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_READ,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.rdma = { be64toh(offer->scratch), be32toh(offer->rkey) },
		};
	uint64_t began_ns = rscope_clock(CLOCK_MONOTONIC);
	struct ibv_wc completion;

	/* A WRITE completes once TCP has it. The READ behind it shows that it arrived. */
	write = (struct ibv_send_wr){ .next = &read,
				      .sg_list = &written,
				      .num_sge = 1,
				      .opcode = IBV_WR_RDMA_WRITE,
				      .wr = read.wr };
	if (outward)
		fetched.length = RSCOPE_COUNTER_BYTES;
	if (ibv_post_send(end->id->qp, outward ? &write : &read, &refused) ||
	    !rscope_await_completion(&end->scratch, &completion, began_ns + MOVING_NS) ||
	    completion.status != IBV_WC_SUCCESS)
		return 0;
	return rscope_clock(CLOCK_MONOTONIC) - began_ns;
}

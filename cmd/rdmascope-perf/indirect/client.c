// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The client of 'rdmascope-perf indirect': times each write from its post to its completion. */
#include <endian.h>

#include "indirect.h"
#include "util/clock.h"
#include "util/pattern.h"

/* Short, so that whatever else the hosts are doing falls on all methods alike. */
#define TURN_DEPTHS 16
#define REQUESTS_A_WRITE 4 /* at most, with what the library adds */
#define POLLS_A_LOOK 4096

struct lane {
	uint64_t number;
	struct rc_qp rc;
	struct rscope_writer *writer; /* NULL for plain WRITEs */
};

struct client {
	struct channel channel;
	struct rc_device device;
	struct ibv_mr *source;
	struct lane lanes[METHODS];
	struct measurement measurements[METHODS];
	size_t count; /* of the methods that could be had */
	uint64_t posted_ns[MOST_DEPTH];
};

static uint32_t queue_length(void)
{
	return REQUESTS_A_WRITE * (indirect.plan.depth + 1);
}

static void open_lane(struct client *client, uint64_t number)
{
	struct measurement *measured = &client->measurements[client->count];
	struct lane *lane = &client->lanes[client->count];
	uint64_t method = indirect.plan.methods[number];
	struct indirect_offer offer;

	rc_create(&lane->rc, &client->device, &client->channel, queue_length(), queue_length());
	rc_connect(&lane->rc, &client->channel);
	channel_receive_bytes(&client->channel, &offer, sizeof(offer));
	offer.refusal[sizeof(offer.refusal) - 1] = '\0';
	if (*offer.refusal && !indirect.plan.optional)
		refuse("%s cannot offer %s: %s", client->channel.peer.s, method_name(method),
		       offer.refusal);
	if (*offer.refusal) {
		say("leaving out %s, which %s cannot offer: %s", method_name(method),
		    client->channel.peer.s, offer.refusal);
		ibv_destroy_qp(lane->rc.qp);
		return;
	}
	if (method != PLAIN) {
		lane->writer =
			rscope_open_writer(lane->rc.qp, &offer.description, indirect.plan.depth);
		if (!lane->writer)
			refuse("%s", rscope_last_error());
	}
	lane->number = number;
	measured->asked = method;
	measured->method = lane->writer ? rscope_writer_method(lane->writer) : PLAIN;
	client->count++;
}

static void post(struct client *client, struct lane *lane, uint64_t write)
{
	const struct indirect_plan *plan = &indirect.plan;
	char *data = (char *)client->source->addr + write % plan->depth * plan->size;
	struct ibv_sge sge = { (uintptr_t)data, plan->size, client->source->lkey };
	struct place place = place_of(write);
	struct ibv_send_wr *bad, wr = {
		.wr_id = write,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = plan->immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(write),
	};

	if (!lane->writer) {
		wr.wr.rdma.remote_addr =
			lane->rc.remote.buffer + buffer_start(place.slot) + place.offset;
		wr.wr.rdma.rkey = lane->rc.remote.rkey;
	}
	rscope_pattern_fill(data, plan->size, write_seed(lane->number, write));
	client->posted_ns[write % MOST_DEPTH] = now_ns();
	if (!lane->writer)
		rc_check(ibv_post_send(lane->rc.qp, &wr, &bad), "post a WRITE");
	else if (rscope_post_indirect(lane->writer, &wr, place.slot, place.offset))
		refuse("%s", rscope_last_error());
}

/* A lane's own requests may complete after its turn has ended. */
static bool library_takes(struct client *client, struct ibv_wc *wc)
{
	for (struct lane *lane = client->lanes; lane < client->lanes + client->count; lane++)
		if (lane->rc.qp->qp_num == wc->qp_num)
			return lane->writer && rscope_writer_takes(lane->writer, wc);
	return false;
}

static void await_write(struct client *client, struct measurement *measured, uint64_t write)
{
	uint64_t posted_ns = client->posted_ns[write % MOST_DEPTH];
	struct ibv_wc wc;

	for (uint64_t polls = 1; !rc_spin(&client->device, &wc) || library_takes(client, &wc);
	     polls++)
		if (!(polls % POLLS_A_LOOK) &&
		    (channel_has_message(&client->channel) || now_ns() - posted_ns > PATIENCE_NS))
			refuse("a write by %s does not complete; check the path to %s, and that the server is not stopped",
			       method_name(measured->method), client->channel.peer.s);
	samples_add(&measured->latencies, (double)(now_ns() - posted_ns));
	if (wc.status || wc.wr_id != write)
		quit(PERF_FAULTY, "a write by %s failed: %s; see the server's agent and its log",
		     method_name(measured->method),
		     wc.status ? ibv_wc_status_str(wc.status) : "it completed out of order");
}

static void write_all(struct client *client, size_t index, const struct turn *turn)
{
	uint64_t end = turn->first + turn->count, next = turn->first, began_ns = now_ns();
	struct measurement *measured = &client->measurements[index];
	struct lane *lane = &client->lanes[index];

	for (uint64_t oldest = turn->first; oldest < end; oldest++) {
		while (next < rscope_min(end, oldest + indirect.plan.depth))
			post(client, lane, next++);
		await_write(client, measured, oldest);
	}
	measured->elapsed_ns += now_ns() - began_ns;
	if (lane->writer && rscope_pause_writer(lane->writer))
		refuse("%s", rscope_last_error());
}

static void take_turn(struct client *client, size_t index, uint64_t first, uint64_t count)
{
	struct turn turn = { client->lanes[index].number, first, count };
	struct verdict *total = &client->measurements[index].total, verdict;
	struct timespec delay = rscope_timespec(indirect.delay_ns);

	channel_send(&client->channel, BEGIN_TURN, &turn, sizeof(turn));
	channel_receive(&client->channel, SERVING, NULL, 0);
	if (!first && !index)
		nanosleep(&delay, NULL);
	write_all(client, index, &turn);
	if (indirect.delay_ns && client->count == 1)
		say("the writes have completed; waiting for the server to verify them");
	channel_send(&client->channel, END_TURN, NULL, 0);
	channel_receive(&client->channel, VERDICT, &verdict, sizeof(verdict));
	total->checked += verdict.checked;
	total->wrong += verdict.wrong;
	total->cpu_ns += verdict.cpu_ns;
}

/* A method that runs alone has one turn, and so needs nothing of the server until it ends. */
static void take_turns(struct client *client)
{
	const struct indirect_plan *plan = &indirect.plan;
	uint64_t length = client->count == 1 ? plan->count : TURN_DEPTHS * plan->depth;

	for (uint64_t round = 0, first = 0; first < plan->count; round++, first += length)
		for (size_t i = 0; i < client->count; i++)
			take_turn(client, (round + i) % client->count, first,
				  rscope_min(length, plan->count - first));
	channel_send(&client->channel, BEGIN_TURN, &(struct turn){ 0 }, sizeof(struct turn));
}

int run_indirect_client(void)
{
	const struct indirect_plan *plan = &indirect.plan;
	struct client client = { 0 };

	channel_connect(&client.channel, common.hosts[0]);
	channel_send(&client.channel, INDIRECT_PLAN, plan, sizeof(*plan));
	rc_open(&client.device, &client.channel);
	rc_create_cq(&client.device, 2 * queue_length());
	client.source = rc_allocate(&client.device, plan->depth * plan->size);
	for (uint64_t number = 0; number < plan->lanes; number++)
		open_lane(&client, number);
	take_turns(&client);
	for (struct lane *lane = client.lanes; lane < client.lanes + client.count; lane++) {
		if (lane->writer)
			rscope_close_writer(lane->writer);
		ibv_destroy_qp(lane->rc.qp);
	}
	rc_free(client.source);
	rc_close(&client.device);
	return report_indirect(client.measurements, client.count);
}

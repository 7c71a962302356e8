// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The server of 'rdmascope-perf indirect': offers its pointers, and verifies what lands. */
#include <endian.h>

#include "indirect.h"
#include "util/clock.h"
#include "util/pattern.h"

/* For immediates. A server that is stopped can take this many. */
#define RECEIVES 1024
#define LIBRARY_REQUESTS (2 * MOST_DEPTH)
#define POLLS_A_LOOK 256 /* at the channel, which costs a system call */

struct lane {
	struct rc_qp rc;
	struct rscope_table_offer *offer;
	uint64_t method;
	uint64_t immediates;
};

struct server {
	struct channel channel;
	struct rc_device device;
	struct ibv_mr *region;
	struct rscope_agent *agent;
	char no_agent[256]; /* why */
	struct rscope_pointer_table *table;
	struct lane lanes[METHODS];
	bool faulty;
};

static void receive_plan(const struct channel *channel)
{
	struct indirect_plan *plan = &indirect.plan;
	bool valid;

	channel_receive(channel, INDIRECT_PLAN, plan, sizeof(*plan));
	valid = plan->size && plan->size <= LARGEST_WRITE && plan->count &&
		plan->count <= MOST_WRITES && plan->lanes && plan->lanes <= METHODS;
	for (size_t i = 0; i < METHODS; i++)
		valid &= plan->methods[i] < METHODS;
	if (!valid)
		refuse("%s sent a plan that is out of range; install the same release on both",
		       channel->peer.s);
}

static void make_table(struct server *server)
{
	server->agent = rscope_open_agent(indirect.control_socket);
	if (!server->agent)
		snprintf(server->no_agent, sizeof(server->no_agent), "%s", rscope_last_error());
	server->region = rc_allocate(&server->device, slots_used() * buffer_bytes());
	server->table = rscope_create_table(server->agent, server->region, slots_used());
	if (!server->table)
		refuse("%s", rscope_last_error());
	for (uint32_t slot = 0; slot < slots_used(); slot++)
		if (rscope_set_pointer(server->table, slot,
				       (char *)server->region->addr + buffer_start(slot),
				       buffer_bytes()))
			refuse("%s", rscope_last_error());
}

/* With rpc, the receive queue is the library's. */
static void await_immediates(struct lane *lane, uint64_t count)
{
	struct ibv_recv_wr empty = { 0 }, *bad;

	while (indirect.plan.immediate && lane->method != RSCOPE_INDIRECT_RPC && count--)
		rc_check(ibv_post_recv(lane->rc.qp, &empty, &bad), "post a receive");
}

static void open_lane(struct server *server, struct lane *lane, uint64_t method)
{
	struct indirect_offer offer = { 0 };

	rc_create(&lane->rc, &server->device, &server->channel, LIBRARY_REQUESTS, RECEIVES);
	lane->rc.local.buffer = (uintptr_t)server->region->addr;
	lane->rc.local.rkey = server->region->rkey;
	rc_connect(&lane->rc, &server->channel);
	if (method != PLAIN)
		lane->offer =
			rscope_offer_table(server->table, lane->rc.qp, method, &offer.description);
	lane->method = lane->offer ? rscope_offer_method(lane->offer) : method;
	if (method == RSCOPE_INDIRECT_OFFLOAD && !server->agent)
		snprintf(offer.refusal, sizeof(offer.refusal), "%s", server->no_agent);
	else if (method != PLAIN && !lane->offer)
		snprintf(offer.refusal, sizeof(offer.refusal), "%s", rscope_last_error());
	await_immediates(lane, rscope_min(indirect.plan.count, RECEIVES));
	channel_send_bytes(&server->channel, &offer, sizeof(offer));
	if (*offer.refusal && !indirect.plan.optional)
		refuse("%s", offer.refusal);
}

static struct lane *lane_of(struct server *server, const struct ibv_wc *wc)
{
	struct lane *lane = server->lanes;

	while (lane->rc.qp->qp_num != wc->qp_num)
		lane++;
	return lane;
}

/* Returns whether there was a completion. */
static bool serve_one(struct server *server, struct verdict *verdict)
{
	struct lane *lane;
	struct ibv_wc wc;

	if (!rc_spin(&server->device, &wc))
		return false;
	lane = lane_of(server, &wc);
	if (lane->offer && rscope_offer_takes(lane->offer, &wc))
		return true;
	if (wc.status)
		quit(PERF_FAULTY, "the QP for %s failed: %s; see what the client printed",
		     method_name(lane->method), ibv_wc_status_str(wc.status));
	verdict->wrong +=
		be32toh(wc.imm_data) != lane->immediates++ || wc.byte_len != indirect.plan.size;
	await_immediates(lane, 1);
	return true;
}

/* An RPC server that cares for latency polls. The other methods need nobody, so this sleeps. */
static void serve(struct server *server, const struct lane *lane, struct verdict *verdict)
{
	while (!channel_has_message(&server->channel)) {
		if (lane->method == RSCOPE_INDIRECT_RPC)
			for (int i = 0; i < POLLS_A_LOOK; i++)
				serve_one(server, verdict);
		else if (!serve_one(server, verdict))
			rc_wait(&server->device, &server->channel, now_ns() + PATIENCE_NS);
	}
	channel_receive(&server->channel, END_TURN, NULL, 0);
	while (serve_one(server, verdict))
		;
}

/* A window leads to its buffer only once its bind has completed, which retiring tells. */
static void settle_pointers(struct server *server)
{
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;

	while (rscope_retire_buffers(server->table, 0, 0)) {
		if (now_ns() > deadline_ns)
			refuse("%s", rscope_last_error());
		if (!serve_one(server, &(struct verdict){ 0 }))
			rc_wait(&server->device, NULL, deadline_ns);
	}
}

static void verify(const struct server *server, const struct turn *turn, struct verdict *verdict)
{
	uint64_t end = turn->first + turn->count;

	verdict->checked = rscope_min(turn->count, place_count());
	for (uint64_t write = end - verdict->checked; write < end; write++) {
		struct place place = place_of(write);
		const char *buffer = (char *)server->region->addr + buffer_start(place.slot);

		verdict->wrong += !rscope_pattern_matches(buffer + place.offset, indirect.plan.size,
							  write_seed(turn->lane, write));
	}
	verdict->wrong += indirect.plan.immediate && server->lanes[turn->lane].immediates != end;
}

static bool take_turn(struct server *server, bool first)
{
	struct verdict verdict = { 0 };
	struct turn turn;
	uint64_t began_ns;

	channel_receive(&server->channel, BEGIN_TURN, &turn, sizeof(turn));
	if (turn.lane >= indirect.plan.lanes)
		refuse("%s chose a method that it had not planned; install the same release on both",
		       server->channel.peer.s);
	if (!turn.count)
		return false;
	channel_send(&server->channel, SERVING, NULL, 0);
	if (first)
		say("ready for the writes of %s", server->channel.peer.s);
	began_ns = rscope_clock(CLOCK_PROCESS_CPUTIME_ID);
	serve(server, &server->lanes[turn.lane], &verdict);
	verdict.cpu_ns = rscope_clock(CLOCK_PROCESS_CPUTIME_ID) - began_ns;
	verify(server, &turn, &verdict);
	server->faulty |= verdict.wrong > 0;
	channel_send(&server->channel, VERDICT, &verdict, sizeof(verdict));
	return true;
}

static void close_server(struct server *server)
{
	for (struct lane *lane = server->lanes; lane < server->lanes + indirect.plan.lanes;
	     lane++) {
		if (lane->offer && rscope_revoke_offer(lane->offer, 0, RSCOPE_RETIRE_DISCONNECT))
			refuse("%s", rscope_last_error());
		ibv_destroy_qp(lane->rc.qp);
	}
	rscope_destroy_table(server->table);
	if (server->agent)
		rscope_close_agent(server->agent);
	rc_free(server->region);
	rc_close(&server->device);
}

int run_indirect_server(void)
{
	struct server server = { 0 };

	channel_accept(&server.channel, 1);
	receive_plan(&server.channel);
	rc_open(&server.device, &server.channel);
	rc_create_cq(&server.device, RECEIVES + LIBRARY_REQUESTS);
	make_table(&server);
	for (size_t i = 0; i < indirect.plan.lanes; i++)
		open_lane(&server, &server.lanes[i], indirect.plan.methods[i]);
	settle_pointers(&server);
	for (bool first = true; take_turn(&server, first); first = false)
		;
	close_server(&server);
	if (server.faulty)
		say("some writes did not land as they were sent; the client's report says whose");
	return server.faulty ? PERF_FAULTY : 0;
}

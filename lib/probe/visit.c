// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "probe/visit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "datapath/wire/roce.h"
#include "findings/probe/verdicts.h"
#include "probe/channel.h"

#define REPLY_NS (60 * RSCOPE_SECOND)

/* A receiver's CPU may answer TCP before Soft-RoCE's thread has had its turn. */
#define SECOND_LOOK_NS (100 * RSCOPE_MS)

/* rdma_flow_label_to_udp_sport() folds this to 0, where a label of 0 would ask for the default. */
#define LABEL_OF_FIRST_PORT 0x4001

#define IWARP_TRIPS 48
#define IWARP_LARGEST 10240 /* more than a jumbo frame */

enum side {
	OWN = RSCOPE_OUTWARD,
	REMOTE = RSCOPE_HOMEWARD,
	SIDES
};

static int break_off(struct rscope_visit *visit, int err, struct rscope_error *error)
{
	visit->is_broken = true;
	return rscope_fail(error, -err,
			   "the listener stopped answering (%s); see whether it still runs",
			   strerror(-err));
}

static int tell_listener(struct rscope_visit *visit, const struct rscope_probe_request *request,
			 struct rscope_error *error)
{
	int err = rscope_send_message(visit->own.fd, request, sizeof(*request), REPLY_NS);

	return err ? break_off(visit, err, error) : 0;
}

static int check_reply(struct rscope_probe_reply *reply, enum side side, struct rscope_error *error)
{
	if (!reply->error)
		return 0;
	reply->text[sizeof(reply->text) - 1] = '\0';
	rscope_defuse(reply->text);
	return rscope_fail(error, EIO, "on %s: %s",
			   side == OWN ? "this host" : "the listener's host", reply->text);
}

static int hear_listener(struct rscope_visit *visit, struct rscope_probe_reply *reply,
			 struct rscope_error *error)
{
	int err = rscope_receive_message(visit->own.fd, reply, sizeof(*reply), REPLY_NS);

	return err ? break_off(visit, err, error) : check_reply(reply, REMOTE, error);
}

static int ask(struct rscope_visit *visit, enum side side,
	       const struct rscope_probe_request *request, struct rscope_probe_reply *reply,
	       struct rscope_error *error)
{
	if (side == REMOTE)
		return tell_listener(visit, request, error) ?: hear_listener(visit, reply, error);
	visit->verbs->serve(&visit->own, request, reply);
	return check_reply(reply, OWN, error);
}

/* Both ends work at once. */
static int ask_both(struct rscope_visit *visit, const struct rscope_probe_request requests[SIDES],
		    struct rscope_probe_reply replies[SIDES], struct rscope_error *error)
{
	int own, err = tell_listener(visit, &requests[REMOTE], error);

	if (err)
		return err;
	own = ask(visit, OWN, &requests[OWN], &replies[OWN], error);
	return hear_listener(visit, &replies[REMOTE], error) ?: own;
}

static void settle_mtu(struct rscope_probe *probe, uint32_t own, uint32_t remote)
{
	uint32_t most = rscope_min(own, remote), asked = probe->mtu;

	probe->mtu = asked ? rscope_min(asked, most) : most;
	if (own != remote)
		rscope_probe_note(
			probe,
			"The active MTU is %u here and %u there. A job that does not take the smaller at both ends fails.",
			own, remote);
	if (asked > most)
		rscope_probe_note(probe, "An MTU of %u was asked for, and the ports allow only %u.",
				  asked, most);
}

static int open_lanes(struct rscope_visit *visit, struct rscope_error *error)
{
	struct rscope_probe_request requests[SIDES] = {
		{ .kind = htobe32(RSCOPE_OPEN_LANES), .port = htobe32(visit->ports[OWN]) },
		{ .kind = htobe32(RSCOPE_OPEN_LANES), .port = htobe32(visit->ports[REMOTE]) },
	};

	return ask_both(visit, requests, visit->opened, error);
}

int rscope_visit_open(struct rscope_visit *visit, size_t own_port, size_t remote_port,
		      struct rscope_error *error)
{
	struct rscope_probe *probe = visit->probe;
	uint32_t remote_mtu;
	int err;

	visit->ports[OWN] = own_port;
	visit->ports[REMOTE] = remote_port;
	visit->pair = NULL;
	err = open_lanes(visit, error);
	remote_mtu = be32toh(visit->opened[REMOTE].mtu);
	if (err)
		return err;
	if (remote_mtu < 256 || remote_mtu > RSCOPE_LARGEST_MTU || remote_mtu & (remote_mtu - 1))
		return break_off(visit, -EPROTO, error);
	settle_mtu(probe, be32toh(visit->opened[OWN].mtu), remote_mtu);
	for (int way = 0; probe->fabric == RSCOPE_ON_INFINIBAND && way < RSCOPE_PROBE_WAYS; way++) {
		rscope_addr_set_lid(&probe->directions[way].src, be16toh(visit->opened[way].lid));
		rscope_addr_set_lid(&probe->directions[way].dst, be16toh(visit->opened[!way].lid));
	}
	return 0;
}

static struct rscope_probe_request connection_of(const struct rscope_visit *visit,
						 const struct rscope_gid_pair *pair, enum side side,
						 size_t count)
{
	const struct rscope_probe_reply *other = &visit->opened[!side];
	struct rscope_probe_request request = {
		.kind = htobe32(RSCOPE_CONNECT_LANES),
		.lanes = htobe32(count),
		.mtu = htobe32(visit->probe->mtu),
		.scratch = other->scratch,
		.rkey = other->rkey,
		.peer = visit->probe->directions[side].dst,
	};

	if (pair) {
		request.gid_index = htobe16(side == OWN ? pair->local.index : pair->remote.index);
		request.peer = side == OWN ? pair->remote.address : pair->local.address;
	}
	for (size_t i = 0; i < count; i++)
		request.orders[i].peer_qpn = other->results[i].number;
	return request;
}

static void order_lane(struct rscope_lane_order *order, const struct rscope_heading *heading,
		       uint32_t psn)
{
	order->psn = htobe32(psn);
	order->flow_label =
		htobe32((heading->source_port & ~RSCOPE_FIRST_SOURCE_PORT) ?: LABEL_OF_FIRST_PORT);
	order->traffic_class = heading->traffic_class;
}

/* Returns 0, or the errno with which one of its lanes could not be connected or used. */
static int blame_pair(struct rscope_gid_pair *pair, enum side side,
		      const struct rscope_probe_reply *reply, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		int code = be16toh(reply->results[i].error);

		if (!code)
			continue;
		if (pair && code == EACCES)
			snprintf(
				pair->trouble, sizeof(pair->trouble),
				"nothing got through on the way there, so the way back was not tried");
		else if (pair)
			snprintf(pair->trouble, sizeof(pair->trouble), "%s %s",
				 side == OWN ? "this host" : "the listener's host",
				 code == ETIMEDOUT ? "found no neighbour for the other's address"
				 : code == ENETUNREACH ? "has no route to the other's address"
						       : "cannot connect a QP with them");
		return code;
	}
	return 0;
}

/* Returns whether all that was sent has arrived. */
static bool note_arrivals(struct rscope_burst *bursts, size_t count,
			  const struct rscope_probe_reply *counted)
{
	bool is_whole = true;

	for (size_t i = 0; i < count; i++) {
		struct rscope_burst *burst = &bursts[i];

		if (burst->bytes)
			continue;
		if (counted && be32toh(counted->results[i].number) >= burst->sent)
			burst->arrived = burst->sent;
		is_whole &= burst->arrived == burst->sent;
	}
	return is_whole;
}

static int count_arrivals(struct rscope_visit *visit, enum side receiver,
			  struct rscope_burst *bursts, size_t count, struct rscope_error *error)
{
	struct rscope_probe_request request = { .kind = htobe32(RSCOPE_COUNT_LANES) };
	struct rscope_probe_reply counted;
	/* Even if all was acknowledged: it is how the listener learns that it has heard from that
	 * GID. */
	int err = ask(visit, receiver, &request, &counted, error);

	if (err || note_arrivals(bursts, count, &counted))
		return err;
	rscope_sleep(SECOND_LOOK_NS);
	err = ask(visit, receiver, &request, &counted, error);
	if (!err)
		note_arrivals(bursts, count, &counted);
	return err;
}

int rscope_visit_send(void *context, struct rscope_gid_pair *pair, enum rscope_probe_way way,
		      struct rscope_burst *bursts, size_t count, struct rscope_error *error)
{
	struct rscope_visit *visit = context;
	struct rscope_probe_request requests[SIDES];
	enum side sender = (enum side)way, receiver = !sender;
	struct rscope_probe_reply replies[SIDES];
	/* A Soft-RoCE QP keeps its route through a reset, so other GIDs need new QPs. */
	int err = visit->pair && visit->pair != pair ? open_lanes(visit, error) : 0;

	if (err)
		return err;
	visit->pair = pair;
	requests[OWN] = connection_of(visit, pair, OWN, count);
	requests[REMOTE] = connection_of(visit, pair, REMOTE, count);
	for (size_t i = 0; i < count; i++) {
		struct rscope_lane_order *order = &requests[sender].orders[i];
		uint32_t psn = arc4random();

		order_lane(order, &bursts[i].heading, psn);
		order_lane(&requests[receiver].orders[i], &bursts[i].answers, psn);
		order->packets = bursts[i].packets;
		order->bytes = htobe16(bursts[i].bytes ?: RSCOPE_COUNTER_BYTES);
	}
	err = ask_both(visit, requests, replies, error);
	err = err ?: blame_pair(pair, OWN, &replies[OWN], count) ?: blame_pair(pair, REMOTE, &replies[REMOTE], count);
	requests[sender].kind = htobe32(RSCOPE_FIRE_LANES);
	err = err ?: ask(visit, sender, &requests[sender], replies, error) ?: blame_pair(pair, sender, replies, count);
	for (size_t i = 0; i < count && !err; i++) {
		const struct rscope_lane_result *result = &replies->results[i];

		bursts[i].sent = rscope_min(result->sent, bursts[i].packets);
		bursts[i].arrived = bursts[i].acknowledged =
			rscope_min(result->acknowledged, bursts[i].sent);
		bursts[i].least_ns = be32toh(result->least_ns);
		bursts[i].median_ns = be32toh(result->median_ns);
	}
	return err ?: count_arrivals(visit, receiver, bursts, count, error);
}

static int connect_iwarp(struct rscope_visit *visit, struct rscope_probe_reply *offer,
			 struct rscope_error *error)
{
	struct rscope_probe_request request = { .kind = htobe32(RSCOPE_LISTEN_IWARP) };
	struct rscope_error remote_error;
	int own, err = ask(visit, REMOTE, &request, offer, error);

	request.kind = htobe32(RSCOPE_ACCEPT_IWARP);
	err = err ?: tell_listener(visit, &request, error);
	if (err)
		return err;
	own = visit->verbs->iwarp_connect(&visit->own.iwarp, visit->own.fd, offer->service_port,
					  error);
	err = hear_listener(visit, offer, own ? &remote_error : error);
	return own ?: err;
}

/* Returns whether all of them arrived. */
static bool try_iwarp_size(struct rscope_visit *visit, const struct rscope_probe_reply *offer,
			   enum rscope_probe_way way, struct rscope_probe_case *each,
			   uint32_t bytes, uint32_t trips)
{
	struct rscope_lane_result result = { 0 };
	uint32_t times[IWARP_TRIPS];

	while (each->sent < trips && !each->lost) {
		uint64_t ns = visit->verbs->iwarp_move(&visit->own.iwarp, offer, bytes,
						       way == RSCOPE_OUTWARD);

		times[each->sent++] = rscope_min(ns, UINT32_MAX);
		each->lost = !ns;
	}
	each->timed = each->sent - each->lost;
	visit->verbs->sum_up_times(times, each->timed, &result);
	each->least_ns = be32toh(result.least_ns);
	each->median_ns = be32toh(result.median_ns);
	return !each->lost;
}

static int try_iwarp_way(struct rscope_visit *visit, enum rscope_probe_way way,
			 struct rscope_error *error)
{
	static const uint16_t sizes[] = {
		256, 512, 768, 1024, 1280, 2048, 4096, 8192, IWARP_LARGEST
	};
	struct rscope_probe_direction *direction = &visit->probe->directions[way];
	struct rscope_probe_case *each = rscope_list_add(&direction->ports.cases);
	struct rscope_probe_reply offer;
	int err = each ? connect_iwarp(visit, &offer, error) : rscope_out_of_memory(error);
	bool passes;

	if (err || !each)
		return err;
	direction->tried = true;
	passes = direction->reached =
		try_iwarp_size(visit, &offer, way, each, RSCOPE_COUNTER_BYTES, IWARP_TRIPS);
	rscope_judge_series(&direction->ports);
	for (size_t i = 0; passes && i < RSCOPE_ARRAY_SIZE(sizes); i++) {
		each = rscope_list_add(&direction->sizes.cases);
		if (!each)
			return rscope_out_of_memory(error);
		each->value = sizes[i];
		passes = try_iwarp_size(visit, &offer, way, each, sizes[i], 1);
	}
	rscope_judge_sizes(direction);
	return 0;
}

int rscope_visit_iwarp(struct rscope_visit *visit, struct rscope_error *error)
{
	struct rscope_probe *probe = visit->probe;
	struct rscope_probe_direction *out = probe->directions, *home = out + 1;
	struct sockaddr_storage own = { 0 };

	getsockname(visit->own.fd, (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	out->src = home->dst = rscope_socket_address(&own);
	out->dst = home->src = rscope_channel_peer(visit->own.fd);
	probe->mtu = IWARP_LARGEST;
	rscope_probe_note(
		probe,
		"Source ports and DSCPs were skipped, since iWARP's TCP chooses the port. TCP also resends what is lost, so loss shows only as latency.");
	visit->progress(probe, "an iWARP connection each way");
	return try_iwarp_way(visit, RSCOPE_OUTWARD, error)
		       ?: try_iwarp_way(visit, RSCOPE_HOMEWARD, error);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "team.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>

#include "datapath/wire/roce.h"
#include "util/pattern.h"

/* Two methods must fit in the 8 MiB that a user may lock by default. */
#define TURN_BYTES (3 << 20)

static const struct team_member *end_of(const struct team *team)
{
	return team->members + multicast.members;
}

void meet_hosts(struct host *hosts)
{
	for (int i = 0; i < common.host_count; i++) {
		char *rest = common.hosts[i];

		hosts[i] = (struct host){ 0 };
		channel_connect(&hosts[i].channel, strsep(&rest, "@"));
		hosts[i].via = rest;
	}
}

static void tell(struct host *host, const struct order *order)
{
	host->gone = host->gone || channel_try_send(&host->channel, ORDER, order, sizeof(*order));
}

static bool hear(struct host *host, struct answer *answer)
{
	host->gone = host->gone || channel_try_receive(&host->channel, ANSWER, answer,
						       sizeof(*answer), now_ns() + PATIENCE_NS);
	return !host->gone;
}

void disconnect_hosts(struct host *hosts)
{
	for (int i = 0; i < common.host_count; i++) {
		tell(&hosts[i], &(struct order){ .task = LEAVE });
		close(hosts[i].channel.fd);
	}
}

uint64_t team_cq_entries(void)
{
	return (multicast.depth + 1) * multicast.members;
}

static void enrol(struct team *team, struct host *hosts,
		  struct rscope_member_description *descriptions, const char **via)
{
	const struct order order = { ENROL, 0, multicast.operation, multicast.size,
				     .slots = team->slots };

	for (uint64_t i = 0; i < multicast.members; i++) {
		struct host *host = &hosts[i % common.host_count];

		team->members[i] = (struct team_member){ .host = host, .number = host->enrolled++ };
		via[i] = host->via;
		channel_send(&host->channel, ORDER, &order, sizeof(order));
	}
	for (uint64_t i = 0; i < multicast.members; i++)
		channel_receive_bytes(&team->members[i].host->channel, &descriptions[i],
				      sizeof(*descriptions));
}

static void invite(struct team *team, const struct rscope_invitation *invitations)
{
	for (struct team_member *member = team->members; member < end_of(team); member++) {
		struct order order = { JOIN, .member = member->number };

		channel_send(&member->host->channel, ORDER, &order, sizeof(order));
		channel_send_bytes(&member->host->channel, invitations++, sizeof(*invitations));
	}
	for (struct team_member *member = team->members; member < end_of(team); member++)
		channel_receive(&member->host->channel, ANSWER, NULL, 0);
}

void team_form(struct team *team, struct host *hosts, struct rc_device *device,
	       struct rscope_agent *agent, enum rscope_multicast_method method)
{
	struct rscope_member_description descriptions[RSCOPE_MAX_MEMBERS];
	struct rscope_invitation invitations[RSCOPE_MAX_MEMBERS];
	uint64_t fitting = rscope_max(TURN_BYTES / multicast.size, 1);
	const char *via[RSCOPE_MAX_MEMBERS];
	struct rscope_group_attr attr = {
		.agent = agent,
		.pd = device->pd,
		.send_cq = device->cq,
		.cap = { .max_send_wr = multicast.depth, .max_send_sge = 1 },
		.ack_timeout = common.ack_timeout,
		.mtu = common.mtu,
		.method = method,
		.flags = RSCOPE_GROUP_PRIORITY | (multicast.evict ? RSCOPE_GROUP_EVICT : 0),
		.address = multicast.address,
		.replicator = multicast.replicator,
		.member_count = multicast.members,
		.members = descriptions,
		.via = via,
		.traffic_class = multicast.traffic_class,
		.sl = multicast.sl,
	};
	struct rc_qp path;

	fitting = rscope_min(fitting, MOST_SLOTS);
	*team = (struct team){ .device = device, .slots = rscope_min(fitting, multicast.count) };
	team->source = rc_allocate(device, team->slots * multicast.size);
	rc_choose_path(&path, device->context, &hosts->channel);
	attr.port_num = path.gid.port_num;
	attr.gid_index = path.gid.gid_index;
	enrol(team, hosts, descriptions, via);
	team->group = rscope_create_group(&attr, invitations);
	if (!team->group)
		refuse("%s", rscope_last_error());
	invite(team, invitations);
}

void team_free(struct team *team)
{
	rscope_destroy_group(team->group);
	rc_free(team->source);
}

static char *data_of(const struct team *team, uint64_t message)
{
	return (char *)team->source->addr + (message - team->first) * multicast.size;
}

static bool is_evicted(const struct team_member *member)
{
	return member->status.state == RSCOPE_MEMBER_EVICTED;
}

void team_begin_turn(struct team *team, uint64_t count)
{
	struct answer unused;

	team->first = team->completed;
	for (uint64_t message = team->first; message < team->first + count; message++)
		rscope_pattern_fill(data_of(team, message), multicast.size, message_seed(message));
	for (struct team_member *member = team->members; member < end_of(team); member++)
		if (!is_evicted(member))
			tell(member->host,
			     &(struct order){ EXPECT, member->number, .count = count });
	for (struct team_member *member = team->members; member < end_of(team); member++)
		if (!is_evicted(member))
			hear(member->host, &unused);
}

int team_post(struct team *team, uint64_t message)
{
	static const enum ibv_wr_opcode opcodes[OPERATIONS] = {
		[WRITE] = IBV_WR_RDMA_WRITE,
		[WRITE_IMMEDIATE] = IBV_WR_RDMA_WRITE_WITH_IMM,
		[SEND] = IBV_WR_SEND,
		[SEND_IMMEDIATE] = IBV_WR_SEND_WITH_IMM,
	};
	struct ibv_sge sge = { (uintptr_t)data_of(team, message), multicast.size,
			       team->source->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = message,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcodes[multicast.operation],
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(message),
		.wr.rdma.remote_addr = (message - team->first) * multicast.size,
	};

	return rscope_post_group(team->group, &wr, &bad);
}

const char *team_await(struct team *team)
{
	/* The QP gives up first, unless it is waiting on RNR NAKs. A megabyte is given a second. */
	uint64_t deadline_ns = now_ns() + PATIENCE_NS + 1000 * multicast.size * multicast.members +
			       4 * RSCOPE_GROUP_RETRIES * RSCOPE_ACK_TIMEOUT_NS(common.ack_timeout);
	struct ibv_wc wc;

	for (;;) {
		if (rc_poll(team->device, &wc, 1)) {
			if (!rscope_group_takes(team->group, &wc))
				break;
		} else if (now_ns() < deadline_ns) {
			rc_wait(team->device, NULL, deadline_ns);
		} else {
			return "it does not complete";
		}
	}
	if (wc.status)
		return ibv_wc_status_str(wc.status);
	if (wc.wr_id != team->completed)
		return "it completed out of order";
	team->completed++;
	return NULL;
}

static uint64_t unchecked(const struct team_member *member)
{
	return rscope_elapsed(member->checked, member->status.messages);
}

void team_end_turn(struct team *team)
{
	struct answer answer;

	for (struct team_member *member = team->members; member < end_of(team); member++) {
		struct order order = { CHECK, member->number, .first = team->first };

		/* It fails for a broken group, and still gives the last that was known. */
		if (!is_evicted(member) &&
		    rscope_query_member(team->group, member - team->members, &member->status) &&
		    member == team->members)
			say("%s", rscope_last_error());
		/* The agent's count can be behind the completions. */
		if (!is_evicted(member))
			member->status.messages =
				rscope_max(member->status.messages, team->completed);
		order.count = unchecked(member);
		tell(member->host, &order);
	}
	for (struct team_member *member = team->members; member < end_of(team); member++) {
		if (!hear(member->host, &answer))
			continue;
		member->checked += unchecked(member);
		member->found.wrong += answer.wrong;
		member->found.qp_in_error |= answer.qp_in_error;
	}
}

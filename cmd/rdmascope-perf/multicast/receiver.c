// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A receiver of 'rdmascope-perf multicast'. It sleeps while messages come, and checks them after.
 */
#include <endian.h>
#include <errno.h>

#include "multicast.h"
#include "util/clock.h"
#include "util/pattern.h"

#define MOST_ENROLLED 1024
/* A NIC may acknowledge a message a moment before it writes the completion. */
#define COMPLETION_NS RSCOPE_SECOND

struct member {
	struct order plan;
	struct rc_device device; /* the receiver's, with a CQ of its own */
	struct rc_qp rc;
	struct rscope_member_attr attr;
};

struct receiver {
	struct channel channel;
	struct rc_device device;
	RSCOPE_LIST(struct member) members;
};

static void enrol(struct receiver *receiver, const struct order *order)
{
	struct member *member = allocated(rscope_list_add(&receiver->members));
	struct ibv_qp_init_attr wanted = { .cap = { 1, order->slots, 1, 1 },
					   .qp_type = IBV_QPT_RC };
	struct rscope_member_description description;
	struct ibv_mr *mr = rc_allocate(&receiver->device, order->slots * order->size);

	*member = (struct member){ .plan = *order, .device = receiver->device };
	rc_create_cq(&member->device, order->slots);
	rc_choose_path(&member->rc, member->device.context, &receiver->channel);
	wanted.send_cq = wanted.recv_cq = member->device.cq;
	member->rc.qp = ibv_create_qp(member->device.pd, &wanted);
	rc_check(member->rc.qp ? 0 : errno ?: EIO, "create a QP");
	member->attr = (struct rscope_member_attr){
		.port_num = member->rc.gid.port_num,
		.gid_index = member->rc.gid.gid_index,
		.psn = multicast.psn == RANDOM_PSN ? member->rc.local.psn : multicast.psn,
		.mtu = common.mtu,
		.mr = mr,
		.addr = mr->addr,
		.length = mr->length,
	};
	if (rscope_describe_member(member->rc.qp, &member->attr, &description))
		refuse("%s", rscope_last_error());
	channel_send_bytes(&receiver->channel, &description, sizeof(description));
}

static void join(const struct channel *channel, const struct member *member)
{
	struct rscope_invitation invitation;

	channel_receive_bytes(channel, &invitation, sizeof(invitation));
	if (rscope_join_group(member->rc.qp, &member->attr, &invitation))
		refuse("%s", rscope_last_error());
}

static char *slot_at(const struct member *member, uint64_t slot)
{
	return (char *)member->attr.addr + slot * member->plan.size;
}

static void post_receives(const struct member *member, uint64_t count)
{
	for (uint64_t slot = 0; slot < count && member->plan.operation != WRITE; slot++) {
		struct ibv_sge sge = { (uintptr_t)slot_at(member, slot), member->plan.size,
				       member->attr.mr->lkey };
		struct ibv_recv_wr *bad, wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };

		rc_check(ibv_post_recv(member->rc.qp, &wr, &bad), "post a receive");
	}
}

static bool was_received(const struct member *member, uint64_t slot, uint64_t message,
			 uint64_t deadline_ns)
{
	bool immediate = member->plan.operation != SEND;
	struct ibv_wc wc;

	while (!rc_spin(&member->device, &wc))
		if (now_ns() > deadline_ns)
			return false;
	return !wc.status && wc.wr_id == slot && wc.byte_len == member->plan.size &&
	       immediate == !!(wc.wc_flags & IBV_WC_WITH_IMM) &&
	       (!immediate || be32toh(wc.imm_data) == (uint32_t)message);
}

static struct answer check(const struct member *member, const struct order *turn)
{
	uint64_t deadline_ns = now_ns() + COMPLETION_NS;
	struct ibv_qp_init_attr unused;
	struct answer answer = { 0 };
	struct ibv_qp_attr attr;

	for (uint64_t slot = 0; slot < turn->count; slot++)
		answer.wrong += (member->plan.operation != WRITE &&
				 !was_received(member, slot, turn->first + slot, deadline_ns)) ||
				!rscope_pattern_matches(slot_at(member, slot), member->plan.size,
							message_seed(turn->first + slot));
	rc_check(ibv_query_qp(member->rc.qp, &attr, IBV_QP_STATE, &unused), "query a QP");
	answer.qp_in_error = attr.qp_state == IBV_QPS_ERR;
	return answer;
}

static bool is_valid(const struct receiver *receiver, const struct order *order)
{
	if (order->task == ENROL)
		return receiver->members.count < MOST_ENROLLED && order->operation < OPERATIONS &&
		       order->size && order->size <= LARGEST_MESSAGE && order->slots &&
		       order->slots <= MOST_SLOTS;
	return order->task < LEAVE && order->member < receiver->members.count &&
	       order->count <= receiver->members.items[order->member].plan.slots;
}

static void serve(const struct channel *channel, const struct member *member,
		  const struct order *order)
{
	struct timespec delay = rscope_timespec(multicast.receive_delay_ns);
	struct answer answer = { 0 };

	if (order->task == JOIN)
		join(channel, member);
	else if (order->task == CHECK)
		answer = check(member, order);
	else if (!multicast.receive_delay_ns)
		post_receives(member, order->count);
	channel_send(channel, ANSWER, &answer, sizeof(answer));
	if (order->task == EXPECT && multicast.receive_delay_ns) {
		nanosleep(&delay, NULL);
		post_receives(member, order->count);
	}
}

int run_multicast_receiver(void)
{
	struct receiver receiver = { 0 };
	struct order order;

	channel_accept(&receiver.channel, 1);
	rc_open(&receiver.device, &receiver.channel);
	for (;;) {
		channel_receive_by(&receiver.channel, ORDER, &order, sizeof(order), NO_DEADLINE);
		if (order.task == LEAVE)
			break;
		if (!is_valid(&receiver, &order))
			refuse("%s asks for what cannot be done; install the same release on both",
			       receiver.channel.peer.s);
		if (order.task == ENROL)
			enrol(&receiver, &order);
		else
			serve(&receiver.channel, &receiver.members.items[order.member], &order);
	}
	rscope_list_for_each(member, &receiver.members) {
		ibv_destroy_qp(member->rc.qp);
		ibv_destroy_cq(member->device.cq);
		rc_free(member->attr.mr);
	}
	free(receiver.members.items);
	rc_close(&receiver.device);
	return 0;
}

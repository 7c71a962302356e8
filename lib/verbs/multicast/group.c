// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sender's calls: what is the same for both methods, and the choice between them. */
#include "verbs/multicast/group.h"

#include <stdlib.h>

#include "verbs/last_error.h"
#include "verbs/multicast/plan.h"

const char *rscope_multicast_method_str(enum rscope_multicast_method method)
{
	static const char *const names[] = {
		[RSCOPE_MULTICAST_AUTO] = "auto",
		[RSCOPE_MULTICAST_REPLICATE] = "replicate",
		[RSCOPE_MULTICAST_UNICAST] = "unicast",
	};

	return (size_t)method < RSCOPE_ARRAY_SIZE(names) ? names[method] : NULL;
}

static void close_method(struct rscope_multicast_group *group)
{
	group->ops->close(group);
	free(group->state);
	group->qp = NULL;
	group->rkey = 0;
}

static int open_method(struct rscope_multicast_group *group, const struct rscope_group_ops *ops,
		       const struct rscope_group_attr *attr, __u32 *peer_qpns)
{
	int err;

	group->ops = ops;
	group->state = calloc(1, ops->state_size);
	if (!group->state)
		return rscope_lack("a group");
	err = ops->open(group, attr, peer_qpns);
	if (err)
		close_method(group);
	return err;
}

/* After falling back, rscope_last_error() still says why. */
static int choose_method(struct rscope_multicast_group *group, const struct rscope_group_attr *attr,
			 __u32 *peer_qpns)
{
	if (attr->method != RSCOPE_MULTICAST_UNICAST) {
		int err = open_method(group, &rscope_replicated_ops, attr, peer_qpns);

		if (!err || attr->method == RSCOPE_MULTICAST_REPLICATE)
			return err;
	}
	return open_method(group, &rscope_unicast_ops, attr, peer_qpns);
}

static void invite(const struct rscope_multicast_group *group, __u32 index, __u32 peer_qpn,
		   struct rscope_invitation *invitation)
{
	const struct rscope_member_plan *member = &group->plan.members[index];
	struct rscope_admission admission = {
		.member = { member->address, member->qpn },
		.sender = { group->port.address, peer_qpn },
		.mtu = group->port.mtu,
		.psn = member->psn,
		.priority = group->port.priority,
	};

	rscope_encode_admission(&admission, invitation);
}

struct rscope_multicast_group *rscope_create_group(const struct rscope_group_attr *attr,
						   struct rscope_invitation *invitations)
{
	struct rscope_multicast_group *group = calloc(1, sizeof(*group));
	__u32 peer_qpns[RSCOPE_MAX_MEMBERS] = { 0 };
	int err;

	if (!group) {
		rscope_lack("a group");
		return NULL;
	}
	err = rscope_plan_group(group, attr) ?: choose_method(group, attr, peer_qpns);
	if (err) {
		free(group);
		errno = err;
		return NULL;
	}
	for (__u32 i = 0; i < group->plan.member_count; i++)
		invite(group, i, peer_qpns[i], &invitations[i]);
	return group;
}

int rscope_start_group(struct rscope_multicast_group *group, int timeout_ms)
{
	int err = group->ops->start ? group->ops->start(group, timeout_ms) : 0;

	group->started |= !err;
	return err;
}

int rscope_destroy_group(struct rscope_multicast_group *group)
{
	close_method(group);
	free(group);
	return 0;
}

enum rscope_multicast_method rscope_group_method(const struct rscope_multicast_group *group)
{
	return group->ops->method;
}

struct ibv_qp *rscope_group_qp(const struct rscope_multicast_group *group)
{
	return group->qp;
}

uint32_t rscope_group_rkey(const struct rscope_multicast_group *group)
{
	return group->rkey;
}

static int check_request(const struct rscope_multicast_group *group, const struct ibv_send_wr *wr)
{
	__u64 length = 0, offset = wr->wr.rdma.remote_addr, room = group->plan.length;

	if (!group->started)
		return rscope_refuse(ENOTCONN,
				     "the group has not started; call rscope_start_group() first");
	if (wr->opcode == IBV_WR_SEND || wr->opcode == IBV_WR_SEND_WITH_IMM)
		return 0;
	if (!rscope_wr_is_write(wr))
		return rscope_refuse(
			EINVAL,
			"a group cannot take opcode %u; post SENDs and WRITEs, with or "
			"without an immediate",
			wr->opcode);
	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	if (offset > room || length > room - offset)
		return rscope_refuse(
			EINVAL,
			"%llu bytes at %llu pass the end of the smallest member's "
			"buffer, which has %llu; give remote_addr as an offset into it",
			length, offset, room);
	return 0;
}

/* Posts from *@next, and moves that past what was taken. */
static int post_some(struct rscope_multicast_group *group, struct ibv_send_wr **next)
{
	struct ibv_send_wr batch[RSCOPE_GROUP_BATCH];
	__u32 count = 0, taken = 0;
	int err = 0;

	for (struct ibv_send_wr *wr = *next; wr && count < RSCOPE_GROUP_BATCH; wr = wr->next) {
		err = check_request(group, wr);
		if (err)
			break;
		batch[count] = *wr;
		batch[count].next = &batch[count + 1];
		count++;
	}
	if (count)
		err = group->ops->post(group, batch, count, &taken) ?: err;
	for (; taken && *next; taken--)
		*next = (*next)->next;
	return err;
}

int rscope_post_group(struct rscope_multicast_group *group, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr)
{
	int err = 0;

	while (wr && !err)
		err = post_some(group, &wr);
	if (err && bad_wr)
		*bad_wr = wr;
	return err;
}

bool rscope_group_takes(struct rscope_multicast_group *group, struct ibv_wc *wc)
{
	return group->ops->takes && group->ops->takes(group, wc);
}

int rscope_query_member(struct rscope_multicast_group *group, uint32_t index,
			struct rscope_member_status *status)
{
	if (index >= group->plan.member_count)
		return rscope_refuse(EINVAL, "the group has no member %u; give 0 to %u", index,
				     group->plan.member_count - 1);
	return group->ops->query(group, index, status);
}

int rscope_invite_again(struct rscope_multicast_group *group, uint32_t index,
			const struct rscope_member_description *description,
			struct rscope_invitation *invitation)
{
	struct rscope_member_status status = { 0 };
	int err = rscope_query_member(group, index, &status);
	__u32 peer_qpn;

	if (err)
		return err;
	if (status.state != RSCOPE_MEMBER_EVICTED)
		return rscope_refuse(EINVAL, "member %u has not been evicted; name one that has",
				     index);
	group->invited &= ~(1U << index);
	err = rscope_replan_member(group, index, description)
		      ?: group->ops->invite_again(group, index, &peer_qpn);
	if (err)
		return err;
	group->invited |= 1U << index;
	invite(group, index, peer_qpn, invitation);
	return 0;
}

int rscope_readmit_member(struct rscope_multicast_group *group, uint32_t index,
			  uint64_t *first_message)
{
	int err;

	if (index >= group->plan.member_count || !(group->invited >> index & 1))
		return rscope_refuse(
			EINVAL, "member %u has no invitation; call rscope_invite_again() first",
			index);
	err = group->ops->readmit(group, index, first_message);
	if (err != EAGAIN)
		group->invited &= ~(1U << index);
	return err;
}

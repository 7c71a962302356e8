// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The sender's side of bringing an evicted member back. */
#include "control/multicast/group.h"
#include "util/clock.h"

#define PATIENCE_NS (4 * RSCOPE_SECOND)

/* Long enough for a replicator to find the member's link address. */
#define WAITING_NS (300 * RSCOPE_MS)

static int check_place(const struct group *group, uint32_t index, struct rscope_error *error)
{
	if (group->stage != RSCOPE_GROUP_OPEN)
		return rscope_fail(error, ECONNABORTED, "the group is not open; make a new one");
	if (group->readmission.is_under_way)
		return rscope_fail(error, EBUSY, "another member is being readmitted; try again");
	if (index >= group->tree.member_count ||
	    group->tree.members[index].shown.standing != RSCOPE_EVICTED)
		return rscope_fail(error, EINVAL,
				   "member %u has not been evicted; name one that has", index);
	return 0;
}

int rscope_groups_invite_again(struct rscope_groups *groups, struct rscope_enrolled *sender,
			       bool by_operator, const struct rscope_member_request *request,
			       struct rscope_error *error)
{
	struct group *group = (struct group *)sender;
	uint32_t index = request->index;
	int err = check_place(group, index, error);

	do
		err = err
			      ?: rscope_tree_replace(&group->tree, index, &request->plan,
						     source_of(group), error);
	while (!err && rscope_group_clashes(groups, group));
	if (err)
		return err;
	group->tree.members[index].consents = by_operator;
	group->page->members[index].peer_qpn =
		be32toh(rscope_tree_branch(&group->tree, index)->peer_qpn);
	return 0;
}

int rscope_groups_readmit(struct rscope_groups *groups, struct rscope_enrolled *sender,
			  uint32_t index, struct rscope_error *error)
{
	struct group *group = (struct group *)sender;
	int err = check_place(group, index, error);

	if (err)
		return err;
	if (!group->tree.members[index].is_invited)
		return rscope_fail(error, EINVAL,
				   "member %u has no invitation; call rscope_invite_again() first",
				   index);
	group->readmission = (struct readmission){ .is_under_way = true,
						   .attempt = arc4random(),
						   .member = index,
						   .begun_ns = rscope_clock(CLOCK_MONOTONIC) };
	group->tree.members[index].is_joining = true;
	group->page->readmission = RSCOPE_READMITTING;
	groups->changed = true;
	return 0;
}

static void finish(struct group *group, enum rscope_readmission outcome)
{
	struct rscope_tree_member *member = &group->tree.members[group->readmission.member];

	group->readmission.is_under_way = member->is_joining = false;
	member->is_invited = outcome == RSCOPE_NOT_BETWEEN_MESSAGES;
	rscope_group_publish(group);
	__atomic_store_n(&group->page->readmission, outcome, __ATOMIC_RELEASE);
}

void rscope_readmission_give_up(struct group *group, const char *cause)
{
	snprintf(group->page->refusal, sizeof(group->page->refusal), "%.255s", cause);
	finish(group, RSCOPE_NOT_READMITTED);
}

static struct rscope_peer_message question_of(const struct group *group)
{
	const struct readmission *self = &group->readmission;
	const struct rscope_tree_member *member = &group->tree.members[self->member];
	const struct rscope_tree_node *node = &group->tree.nodes[self->node];
	uint32_t branch = self->node == member->node ? member->branch
						     : group->tree.nodes[member->node].branch;

	return (struct rscope_peer_message){
		htobe32(RSCOPE_PEER_READMIT), *source_of(group), node->replicator,
		.readmission = { .address = node->order.address,
				 .qpn = node->order.qpn,
				 .group = node->order.group,
				 .attempt = htobe32(self->attempt),
				 .index = branch,
				 .branch = node->order.branches[branch],
				 .is_told = self->node != 0,
				 .psn = self->found.psn,
				 .messages = self->found.messages }
	};
}

static void blame(struct group *group, const struct rscope_addr *replicator, const char *cause)
{
	struct rscope_error why;

	rscope_fail(&why, 0, "the replicator %s %s", rscope_addr_text(replicator).s, cause);
	rscope_readmission_give_up(group, why.text);
}

void rscope_readmission_hear(struct group *group, const struct rscope_peer_message *message)
{
	const struct rscope_peer_readmission *answer = &message->readmission;
	struct readmission *self = &group->readmission;
	struct rscope_peer_message question = question_of(group);
	uint32_t last_node = group->tree.members[self->member].node;

	if (!self->is_under_way || !rscope_addr_equal(&message->from, &question.to) ||
	    answer->attempt != question.readmission.attempt)
		return;
	if (answer->state == RSCOPE_ORDER_WAITS) {
		if (rscope_clock(CLOCK_MONOTONIC) - self->begun_ns > WAITING_NS)
			finish(group, RSCOPE_NOT_BETWEEN_MESSAGES);
	} else if (answer->state != RSCOPE_ORDER_INSTALLED) {
		blame(group, &message->from, "has lost the group, or has no route to the member");
	} else if (self->node != last_node) {
		self->found = *answer;
		self->node = last_node;
	} else {
		rscope_tree_readmit(&group->tree, self->member, be64toh(answer->messages));
		finish(group, RSCOPE_READMITTED);
	}
}

void rscope_readmission_step(struct rscope_groups *groups, struct group *group, uint64_t now_ns)
{
	bool is_late = rscope_elapsed(group->readmission.begun_ns, now_ns) > PATIENCE_NS;
	struct rscope_peer_message question = question_of(group), answer;
	struct rscope_error why;

	if (!rscope_group_has_consent(groups, group, group->readmission.member, true, &why)) {
		if (is_late)
			rscope_readmission_give_up(group, why.text);
	} else if (is_late) {
		blame(group, &question.to,
		      "does not answer; check that its agent runs, and is of this release");
	} else if (rscope_addr_equal(&question.from, &question.to)) {
		rscope_replicas_readmit(groups->replicas, &question, &answer);
		rscope_readmission_hear(group, &answer);
	} else {
		rscope_channel_send(groups->channel, &question, 0);
	}
}

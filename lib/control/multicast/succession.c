// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How a group passes from an agent that stops to the next. */
#include <sys/mman.h>

#include "control/multicast/group.h"
#include "util/clock.h"

void rscope_groups_hand_over(struct rscope_groups *groups, struct rscope_handover *handover)
{
	uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
	struct group *group;

	rscope_hash_for_each(group, &groups->all) {
		if (group->stage != RSCOPE_GROUP_OPEN)
			continue;
		if (group->readmission.is_under_way)
			rscope_readmission_give_up(group, "the agent has stopped");
		for (uint32_t i = 0; i < RSCOPE_LAST_WORD_COPIES * group->tree.node_count; i++) {
			uint32_t node = i % group->tree.node_count;

			group->tree.nodes[node].order.live =
				htobe32(rscope_tree_live(&group->tree, node));
			rscope_group_give_order(groups, group, &group->tree.nodes[node],
						RSCOPE_ORDER_IS_RELIEVED, now_ns);
		}
		group->is_unclaimed |= !!group->sender.client;
		rscope_handover_put(handover, RSCOPE_SAVED_GROUP, group, sizeof(*group));
		rscope_store(&group->page->relieved_until_ns, handover->until_ns);
		munmap(group->page, sizeof(*group->page));
		rscope_hash_remove(&groups->all, group);
	}
}

static void restore(struct rscope_groups *groups, const struct group *saved)
{
	/* Nobody reads this one. An owner brings its own. */
	void *page = mmap(NULL, sizeof(*saved->page), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint32_t id = be32toh(first_order(saved)->group);
	struct group *group;

	if (page == MAP_FAILED)
		return;
	group = rscope_hash_find_or_add(&groups->all, &(struct rscope_key){ .id = id });
	if (!group) {
		munmap(page, sizeof(*saved->page));
		return;
	}
	*group = *saved;
	group->page = page;
	group->sender.client = NULL;
	for (uint32_t i = 0; i < group->tree.node_count; i++) {
		group->tree.nodes[i].heard_ns = rscope_clock(CLOCK_MONOTONIC);
		/* Its agent may have stopped meanwhile, with nobody here to tell. */
		group->tree.nodes[i].is_relieved = true;
	}
	groups->last_id = rscope_max(groups->last_id, id);
	if (group->is_unclaimed && !rscope_enrolment_holds(&group->sender))
		rscope_groups_remove(groups, &group->sender);
}

void rscope_groups_restore(struct rscope_groups *groups, struct rscope_handover *handover)
{
	struct group saved;

	groups->relieved_until_ns = handover->until_ns;
	while (rscope_handover_take(handover, RSCOPE_SAVED_GROUP, &saved, sizeof(saved)))
		restore(groups, &saved);
}

static bool is_same_sender(const struct rscope_enrolled *a, const struct rscope_enrolled *b)
{
	return a->uid == b->uid && a->owner.pid == b->owner.pid && a->key.id == b->key.id &&
	       !strcmp(a->claim.device, b->claim.device);
}

int rscope_groups_resume(struct rscope_groups *groups, const struct rscope_enrolled *sender,
			 struct rscope_group_page *page, struct rscope_error *error)
{
	struct group *group = (struct group *)rscope_groups_find(groups, rscope_load(&page->id));

	if (!group || !group->is_unclaimed || !is_same_sender(&group->sender, sender)) {
		rscope_fail(
			error, ENOENT,
			"its agent was killed, or was away for more than a minute; make a new group");
		if (rscope_load(&page->stage) != RSCOPE_GROUP_BROKEN)
			snprintf(page->cause, sizeof(page->cause), "%.255s", error->text);
		__atomic_store_n(&page->stage, RSCOPE_GROUP_BROKEN, __ATOMIC_RELEASE);
		return -ENOENT;
	}
	munmap(group->page, sizeof(*page));
	group->page = page;
	group->sender.client = sender->client;
	group->is_unclaimed = false;
	rscope_store(&page->relieved_until_ns, 0);
	rscope_group_publish(group);
	return 0;
}

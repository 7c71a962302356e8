// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* From a group's plan to its replicators' orders, and who is evicted. */
#include <endian.h>
#include <errno.h>

#include "control/multicast/tree.h"
#include "rig.h"

#define TIMEOUT_NS RSCOPE_ACK_TIMEOUT_NS(16)
#define NOW (100 * RSCOPE_SECOND)

static struct rscope_group_plan plan;
static struct rscope_tree tree;
static struct rscope_error error;

static struct rscope_addr host(uint8_t number)
{
	struct rscope_addr address;

	rscope_addr_set_ipv4(&address, htobe32(0xc0000200 | number));
	return address;
}

static int plant(void)
{
	struct rscope_addr sender = host(1);

	tree = (struct rscope_tree){ 0 };
	return rscope_tree_plant(&tree, &plan, &sender, 17, 1, &error);
}

/* The first member is the upper replicator's own, and the other two are behind the lower. */
static int make_tree(void **state)
{
	plan = (struct rscope_group_plan){ .replicator = host(101),
					   .psn = 1000,
					   .ack_timeout = 16,
					   .flags = RSCOPE_PLAN_EVICTS,
					   .member_count = 3,
					   .members = { { host(2), .qpn = 20 },
							{ host(3), host(102), .qpn = 30 },
							{ host(4), host(102), .qpn = 40 } } };
	assert_int_equal(plant(), 0);
	tree.nodes[1].heard_ns = NOW;
	return 0;
}

static void silence(uint32_t node, uint32_t branch, uint32_t rounds, uint64_t each_ns)
{
	struct rscope_peer_progress *progress = &tree.nodes[node].status.branches[branch];

	progress->silent_rounds = htobe32(rounds);
	progress->silent_ns = htobe64(rounds * each_ns);
	rscope_tree_review(&tree, NOW);
}

static void assert_live(uint32_t upper, uint32_t lower)
{
	assert_int_equal(rscope_tree_live(&tree, 0), upper);
	assert_int_equal(rscope_tree_live(&tree, 1), lower);
}

static void the_lower_replicator_is_one_branch_of_the_upper(void **state)
{
	const struct rscope_peer_order *upper = &tree.nodes[0].order, *lower = &tree.nodes[1].order;

	assert_int_equal(tree.node_count, 2);
	assert_int_equal(be32toh(upper->count), 2);
	assert_int_equal(be32toh(lower->count), 2);
	assert_int_equal(be32toh(upper->upstream_qpn), 17);
	assert_int_equal(upper->branches[1].qpn, lower->qpn);
	assert_int_equal(upper->branches[1].peer_qpn, lower->upstream_qpn);
	assert_int_not_equal(upper->rkey, 0);
	assert_int_equal(upper->branches[1].rkey, lower->rkey);
	assert_int_equal(be32toh(rscope_tree_branch(&tree, 2)->qpn), 40);
	assert_live(3, 3);
}

static void a_silent_member_goes_and_its_replicator_stays(void **state)
{
	silence(1, 0, 2, TIMEOUT_NS);
	silence(1, 0, 50, TIMEOUT_NS / 100);
	silence(0, 1, 4, TIMEOUT_NS);
	assert_live(3, 3);
	silence(1, 0, 3, TIMEOUT_NS);
	assert_live(3, 2);
	silence(1, 0, 0, 0);
	assert_live(3, 2);
}

static void a_replicator_that_has_gone_takes_its_members(void **state)
{
	tree.nodes[1].heard_ns = NOW - 2 * RSCOPE_SECOND;
	silence(0, 1, 3, TIMEOUT_NS);
	assert_live(1, 0);
}

static void the_last_member_is_never_evicted(void **state)
{
	silence(0, 1, 5, TIMEOUT_NS);
	silence(0, 0, 6, TIMEOUT_NS);
	assert_live(1, 0);
	assert_int_equal(tree.members[0].shown.standing, RSCOPE_NOT_ANSWERING);
}

static void without_eviction_a_member_is_only_named(void **state)
{
	tree.evicts = false;
	silence(0, 0, 6, TIMEOUT_NS);
	assert_live(3, 3);
	assert_int_equal(tree.members[0].shown.standing, RSCOPE_NOT_ANSWERING);
}

static void assert_refused(const char *words)
{
	assert_int_equal(plant(), -EINVAL);
	assert_non_null(strstr(error.text, words));
	make_tree(NULL);
}

static void bad_plans_are_refused(void **state)
{
	plan.member_count = 33;
	assert_refused("1 to 32");
	plan.members[2] = plan.members[0];
	assert_refused("twice");
	plan.members[1].address = host(1);
	assert_refused("the sender's");
	plan.members[1].via = (struct rscope_addr){ { htobe32(0x20010db8), 0, 0, 1 } };
	assert_refused("one IP version");
	plan.members[0].psn = 1 << 24;
	assert_refused("24 bits");
	plan.replicator = (struct rscope_addr){ 0 };
	assert_refused("needs an address");
	for (plan.member_count = 0; plan.member_count < 8; plan.member_count++)
		plan.members[plan.member_count] =
			(struct rscope_member_plan){ host(2), host(110 + plan.member_count),
						     .qpn = 20 + plan.member_count };
	assert_refused("at most 8");
}

static void a_number_drawn_twice_is_a_clash(void **state)
{
	static struct rscope_tree other;
	__be32 *numbers[] = { &tree.nodes[0].order.qpn,
			      &tree.nodes[0].order.branches[0].peer_qpn,
			      &tree.nodes[0].order.branches[1].peer_qpn,
			      &tree.nodes[1].order.qpn,
			      &tree.nodes[1].order.branches[0].peer_qpn,
			      &tree.nodes[1].order.branches[1].peer_qpn };

	for (uint32_t i = 0; i < RSCOPE_ARRAY_SIZE(numbers); i++)
		*numbers[i] = htobe32(100 + i);
	other = tree;
	for (uint32_t i = 0; i < RSCOPE_ARRAY_SIZE(numbers); i++)
		*numbers[i] = htobe32(200 + i);
	assert_false(rscope_trees_clash(&tree, &other) || rscope_trees_clash(&tree, &tree));

	for (uint32_t i = 0; i < RSCOPE_ARRAY_SIZE(numbers); i++) {
		*numbers[i] = htobe32(105 - i);
		assert_true(rscope_trees_clash(&tree, &other));
		*numbers[i] = htobe32(205 - i);
		assert_true(rscope_trees_clash(&tree, &tree));
		*numbers[i] = htobe32(200 + i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_lower_replicator_is_one_branch_of_the_upper, make_tree),
		cmocka_unit_test_setup(a_silent_member_goes_and_its_replicator_stays, make_tree),
		cmocka_unit_test_setup(a_replicator_that_has_gone_takes_its_members, make_tree),
		cmocka_unit_test_setup(the_last_member_is_never_evicted, make_tree),
		cmocka_unit_test_setup(without_eviction_a_member_is_only_named, make_tree),
		cmocka_unit_test_setup(bad_plans_are_refused, make_tree),
		cmocka_unit_test_setup(a_number_drawn_twice_is_a_clash, make_tree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

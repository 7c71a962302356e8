// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "scene.h"

struct scene scene;

static void describe(unsigned int index)
{
	static char buffers[RSCOPE_MAX_MEMBERS][2 * LENGTH];
	struct ibv_qp *qp =
		ibv_create_qp(&nic.pd, &(struct ibv_qp_init_attr){ .qp_type = IBV_QPT_RC });

	scene.regions[index] = (struct ibv_mr){ .pd = &nic.pd,
						.addr = buffers[index],
						.length = sizeof(*buffers),
						.rkey = 50 + index };
	scene.members[index] = (struct rscope_member_attr){
		.port_num = 1,
		.gid_index = 10 + index,
		.psn = 0xffffff - index,
		.mtu = index == 1 ? IBV_MTU_1024 : 0,
		.mr = &scene.regions[index],
		.addr = buffers[index] + 8,
		.length = LENGTH + index,
	};
	assert_int_equal(
		rscope_describe_member(qp, &scene.members[index], &scene.descriptions[index]), 0);
}

void set_scene(unsigned int members)
{
	nic_reset();
	scene = (struct scene){
		.senders = &nic.qps[members],
		.attr = { .pd = &nic.pd,
			  .send_cq = &nic.cq,
			  .cap = { .max_send_wr = DEPTH, .max_inline_data = NIC_INLINE },
			  .port_num = 1,
			  .gid_index = 1,
			  .member_count = members,
			  .members = scene.descriptions },
	};
	for (unsigned int i = 0; i < members; i++)
		describe(i);
}

int set_up(void **state)
{
	set_scene(MEMBERS);
	return 0;
}

/* Whatever happened, the library has destroyed each QP that it made. */
int tear_down(void **state)
{
	if (scene.group)
		assert_int_equal(rscope_destroy_group(scene.group), 0);
	assert_int_equal(&nic.qps[nic.made] - scene.senders, nic.destroyed);
	return 0;
}

int create(void)
{
	scene.group = rscope_create_group(&scene.attr, scene.invitations);
	return scene.group ? 0 : errno;
}

int join(unsigned int member, unsigned int invitation)
{
	return rscope_join_group(&nic.qps[member].verbs, &scene.members[member],
				 &scene.invitations[invitation]);
}

void create_and_start(void)
{
	assert_int_equal(create(), 0);
	assert_int_equal(rscope_start_group(scene.group, 0), 0);
}

struct rscope_member_status status_of(unsigned int member)
{
	struct rscope_member_status status;

	assert_int_equal(rscope_query_member(scene.group, member, &status), 0);
	return status;
}

void assert_priority(unsigned int flags, uint8_t traffic_class, uint8_t sl)
{
	scene.attr.flags = flags;
	scene.attr.traffic_class = 106;
	scene.attr.sl = 3;
	assert_int_equal(create(), 0);
	for (unsigned int i = 0; i < MEMBERS; i++)
		assert_int_equal(join(i, i), 0);
	for (unsigned int i = 0; i < nic.made; i++) {
		assert_int_equal(nic.qps[i].attr.ah_attr.grh.traffic_class, traffic_class);
		assert_int_equal(nic.qps[i].attr.ah_attr.sl, sl);
	}
}

int main(void)
{
	return run_forming_cases() || run_unicast_cases() || run_replicated_cases();
}

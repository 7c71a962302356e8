// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Descriptions, invitations, and the attributes of members and groups. */
#include "scene.h"
#include "verbs/multicast/blobs.h"

static void a_description_is_big_endian(void **state)
{
	static const uint8_t head[] = "RSMD\1\4\0\0"
				      "\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\x0a"
				      "\0\0\0\x11\0\xff\xff\xff";

	assert_memory_equal(scene.descriptions, head, sizeof(head) - 1);
	assert_int_equal(nic.qps[0].attr.qp_state, IBV_QPS_INIT);
	assert_int_equal(nic.qps[0].attr.qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

/* Each byte in turn is damaged, and is where the blob is cut. */
static void spoil(uint8_t *bytes, size_t size, int (*use)(void))
{
	uint8_t whole[sizeof(struct rscope_member_description)];

	memcpy(whole, bytes, size);
	for (size_t i = 0; i < size; i++) {
		bytes[i] ^= 0x40;
		assert_int_equal(use(), i == 4 ? EPROTONOSUPPORT : EINVAL);
		memset(bytes + i, 0, size - i);
		if (memcmp(bytes, whole, size) != 0)
			assert_int_not_equal(use(), 0);
		memcpy(bytes, whole, size);
	}
	assert_int_equal(use(), 0);
}

static int join_first(void)
{
	return join(0, 0);
}

static void spoilt_blobs_are_refused(void **state)
{
	spoil(scene.descriptions[1].bytes, sizeof(*scene.descriptions), create);
	spoil(scene.invitations[0].bytes, sizeof(*scene.invitations), join_first);
	memcpy(&scene.invitations[1], scene.descriptions, sizeof(*scene.invitations));
	assert_refused(join(1, 1), EINVAL, "not a group's invitation");
}

static void a_sound_blob_of_nonsense_is_refused(void **state)
{
	rscope_encode_member(&(struct rscope_member){ .mtu = IBV_MTU_4096 + 1 },
			     &scene.descriptions[2]);
	assert_refused(create(), EINVAL, "member 2: the description has an impossible MTU");
}

static void an_invitation_is_for_one_qp_as_described(void **state)
{
	assert_int_equal(create(), 0);
	assert_refused(join(0, 1), EINVAL, "another QP");
	scene.members[0].psn--;
	assert_refused(join(0, 0), EINVAL, "another PSN");
	assert_int_equal(join(1, 1), 0);
	assert_refused(join(1, 1), EINVAL, "join once");
}

static void a_member_is_checked_before_its_qp_moves(void **state)
{
	struct rscope_member_attr good = scene.members[0], attr;
	struct ibv_qp *qp = &nic.qps[0].verbs;

#define REFUSES(change, code, words)                                                          \
	assert_refused(                                                                       \
		(attr = good, change, rscope_describe_member(qp, &attr, scene.descriptions)), \
		code, words)
	REFUSES(attr.psn = 0, EINVAL, "RESET");
	nic.qps[0].attr.qp_state = IBV_QPS_RESET;
	REFUSES(attr.psn = 1 << 24, EINVAL, "24 bits");
	REFUSES(attr.port_num = 0, EINVAL, "port 0");
	REFUSES(attr.gid_index = GID_OF_ROCE_V1, EOPNOTSUPP, "RoCE v2");
	REFUSES(attr.mtu = 1024, EINVAL, "enum ibv_mtu");
	REFUSES(attr.addr = NULL, EINVAL, "outside the region");
	REFUSES(attr.length = SIZE_MAX, EINVAL, "outside the region");
	REFUSES(attr.mr->pd = NULL, EINVAL, "PD");
	assert_int_equal(nic.qps[0].attr.qp_state, IBV_QPS_RESET);
#undef REFUSES
}

static void wrong_attributes_do_not_fall_back(void **state)
{
	struct rscope_group_attr good = scene.attr, *attr = &scene.attr;

#define REFUSES(change, words) assert_refused((*attr = good, change, create()), EINVAL, words)
	REFUSES(attr->method = 3, "method 3");
	REFUSES(attr->flags = 4, "flags 0x4");
	REFUSES((attr->flags = RSCOPE_GROUP_PRIORITY, attr->sl = 16), "service level");
	REFUSES(attr->send_cq = NULL, "send_cq");
	REFUSES(attr->cap.max_send_wr = 0, "max_send_wr");
	REFUSES(attr->member_count = 0, "1 to 32");
	REFUSES(attr->member_count = 33, "1 to 32");
	REFUSES(attr->ack_timeout = 32, "ACK timeout");
	REFUSES((attr->ack_timeout = 14, attr->flags = RSCOPE_GROUP_EVICT), "15 or more");
	REFUSES(attr->address = "192.0.2", "'192.0.2'");
	REFUSES(attr->replicator = "switch", "'switch'");
	REFUSES(attr->via = ((const char *[]){ NULL, "", NULL }), "member 1: ''");
	REFUSES(attr->gid_index = GID_OF_IPV6, "IP versions");
	REFUSES(scene.descriptions[2] = scene.descriptions[0], "same QP as member 0");
#undef REFUSES
}

static void every_unicast_qp_has_the_callers_priority(void **state)
{
	assert_priority(RSCOPE_GROUP_PRIORITY, 106, 3);
}

/* They are then whatever follows the struct of a program that was built without them. */
static void the_priority_is_not_read_without_its_flag(void **state)
{
	assert_priority(0, 0, 0);
}

static void an_unreachable_member_leaves_no_qp_behind(void **state)
{
	nic.unreachable = nic.qps[0].verbs.qp_num + MEMBERS + 1;
	assert_refused(create(), ETIMEDOUT, "can be reached");
	assert_int_equal(nic.destroyed, 2);
}

int run_forming_cases(void)
{
	const struct CMUnitTest forming[] = {
		CASE(a_description_is_big_endian),
		CASE(spoilt_blobs_are_refused),
		CASE(a_sound_blob_of_nonsense_is_refused),
		CASE(an_invitation_is_for_one_qp_as_described),
		CASE(a_member_is_checked_before_its_qp_moves),
		CASE(wrong_attributes_do_not_fall_back),
		CASE(every_unicast_qp_has_the_callers_priority),
		CASE(the_priority_is_not_read_without_its_flag),
		CASE(an_unreachable_member_leaves_no_qp_behind),
	};

	return cmocka_run_group_tests(forming, NULL, NULL);
}

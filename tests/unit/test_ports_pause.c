// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Pause counters: their names, DCB, and whose they are under bonds, VLANs and VFs. */
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <string.h>

#include "host/ports/seam.h"
#include "ports_tree.h"

#define SLOT(priority, way, unit) \
	rscope_pause_slot(priority, RSCOPE_PAUSE_##way, RSCOPE_PAUSE_##unit)

/* What eth0, eth1 and eth2 have received on priority 3, as both frames and microseconds. */
static uint64_t paused[3];
static int sampling_error;

static int sample_made_up(const char *sysfs, const char *netdev, struct rscope_pause_sample *sample)
{
	assert_int_equal(strlen(netdev), strlen("ethN"));
	for (int slot = SLOT(3, RECEIVED, FRAMES); slot <= SLOT(3, RECEIVED, MICROSECONDS);
	     slot++) {
		sample->has[slot] = true;
		sample->values[slot] = paused[netdev[3] - '0'];
	}
	return sampling_error;
}

static void read_as(uint64_t eth0, uint64_t eth1, uint64_t eth2)
{
	memcpy(paused, (uint64_t[]){ eth0, eth1, eth2 }, sizeof(paused));
	rscope_ports_sample_pause_with(ports_tree.ports, sample_made_up);
	ports_tree_refresh();
}

static const struct rscope_port_pause *pause_of(const char *device)
{
	return &ports_tree_port(device)->pause[3][RSCOPE_PAUSE_RECEIVED];
}

static void stack(const char *upper, const char *lower)
{
	ports_tree_link("..", "net/%s/lower_%s", upper, lower);
}

static void test_statistics_find_their_slots(void **state)
{
	const struct {
		const char *name;
		int slot;
	} cases[] = {
		{ "rx_prio3_pause", SLOT(3, RECEIVED, FRAMES) },
		{ "tx_prio7_pause_duration", SLOT(7, SENT, MICROSECONDS) },
		{ "rx_global_pause_duration", SLOT(RSCOPE_LINK_PAUSE, RECEIVED, MICROSECONDS) },
		{ "tx_global_pause", SLOT(RSCOPE_LINK_PAUSE, SENT, FRAMES) },
		{ "tx_pfc_ena_frames_pri0", SLOT(0, SENT, FRAMES) },
		{ "pfc_pri5_rx_duration_us", SLOT(5, RECEIVED, MICROSECONDS) },
		{ "rx_pause_frames", SLOT(RSCOPE_LINK_PAUSE, RECEIVED, FRAMES) },
		{ "rx_priority_2_xoff.nic", SLOT(2, RECEIVED, FRAMES) },
		{ "link_xoff_tx.nic", SLOT(RSCOPE_LINK_PAUSE, SENT, FRAMES) },
		{ "rx_prio3_pause_transition", -1 },
		{ "rx_priority_2_xon.nic", -1 },
		{ "rx_prio8_pause", -1 },
		{ "?x_prio#_pause", -1 },
		{ "rx_prio", -1 },
		{ "", -1 },
	};

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(cases); i++)
		assert_int_equal(rscope_pause_slot_named(cases[i].name), cases[i].slot);
}

static void test_dcb_gives_pfc_and_the_dscp_map(void **state)
{
	const struct ieee_pfc pfc = { .pfc_en = 1 << 3,
				      .requests = { [0] = 9, [3] = 11 },
				      .indications = { [3] = 22 } };
	const struct dcb_app apps[] = { { IEEE_8021QAZ_APP_SEL_DSCP, 3, 26 },
					{ IEEE_8021QAZ_APP_SEL_DSCP, 3, 64 },
					{ IEEE_8021QAZ_APP_SEL_DGRAM, 5, 27 } };
	_Alignas(struct nlmsghdr) char buffer[1024] = { 0 };
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);
	struct rscope_pause_sample sample = { 0 };
	struct nlattr *ieee, *table;
	struct rscope_dcb dcb;

	mnl_nlmsg_put_extra_header(message, sizeof(struct dcbmsg));
	mnl_attr_put_strz(message, DCB_ATTR_IFNAME, "eth0");
	ieee = mnl_attr_nest_start(message, DCB_ATTR_IEEE);
	mnl_attr_put(message, DCB_ATTR_IEEE_PFC, sizeof(pfc), &pfc);
	table = mnl_attr_nest_start(message, DCB_ATTR_IEEE_APP_TABLE);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(apps); i++)
		mnl_attr_put(message, DCB_ATTR_IEEE_APP, sizeof(apps[i]), &apps[i]);
	mnl_attr_nest_end(message, table);
	mnl_attr_nest_end(message, ieee);

	rscope_dcb_parse(message, &dcb);
	assert_true(dcb.has_pfc && dcb.has_dscp_map);
	assert_int_equal(dcb.dscp_priority[26], 3);
	assert_int_equal(dcb.dscp_priority[27], -1);
	rscope_pause_sample_add_dcb(&sample, &dcb);
	assert_int_equal(sample.values[SLOT(3, SENT, FRAMES)], 11);
	assert_int_equal(sample.values[SLOT(3, RECEIVED, FRAMES)], 22);
	assert_false(sample.has[SLOT(0, SENT, FRAMES)]);
}

static void test_only_the_real_sysfs_describes_our_netdevs(void **state)
{
	struct rscope_pause_sample sample = { 0 };
	struct rscope_dcb dcb;

	ports_tree_count(1, "net/lo/ifindex");
	ports_tree_write("00:00:00:00:00:00", "net/lo/address");
	assert_false(rscope_netdev_is_ours(ports_tree.root, "lo"));
	assert_true(rscope_netdev_is_ours("/sys", "lo"));
	assert_int_equal(rscope_sample_pause("/sys", "lo", &sample), 0);
	assert_null(memchr(sample.has, true, sizeof(sample.has)));
	assert_int_equal(rscope_netdev_dcb("lo", &dcb), -EOPNOTSUPP);
}

static void test_stacks_resolve_and_loops_end(void **state)
{
	struct rscope_netdevs physical;

	stack("bond0.5", "bond0");
	stack("bond0", "eth1");
	stack("bond0", "eth0");
	stack("bond0", "bond0.5");
	rscope_netdev_physical(ports_tree.root, "bond0.5", &physical);
	assert_int_equal(physical.count, 2);
	assert_string_equal(physical.names[0], "eth0");
	assert_string_equal(physical.names[1], "eth1");
}

static void test_a_bond_adds_frames_and_averages_time(void **state)
{
	ports_tree_device("mlx5_bond_0", "mlx5_core", "eth0");
	ports_tree_gid("mlx5_bond_0", 3, "::ffff:192.0.2.1", "bond0.5");
	stack("bond0.5", "bond0");
	stack("bond0", "eth0");
	stack("bond0", "eth1");
	read_as(100, 300, 0);
	read_as(200100, 600300, 0);
	assert_int_equal(pause_of("mlx5_bond_0")->frames.total, 800400);
	assert_int_equal(pause_of("mlx5_bond_0")->microseconds.gained, 400000);
	assert_float_equal(pause_of("mlx5_bond_0")->microseconds.per_second, 400000, 0);

	/* A link that leaves takes nothing away, and one that joins brings no past. */
	ports_tree_remove("net/bond0/lower_eth1");
	stack("bond0", "eth2");
	read_as(200100, 999999, 5000000);
	read_as(200101, 999999, 5000002);
	assert_int_equal(pause_of("mlx5_bond_0")->frames.total, 800403);
}

static void test_each_link_counts_for_one_port(void **state)
{
	ports_tree_device("a_rxe", NULL, "eth0");
	ports_tree_write("eth0", "infiniband/a_rxe/parent");
	ports_tree_device("nic0", "mlx5_core", "bond0");
	ports_tree_device("nic1", "mlx5_core", "bond0");
	ports_tree_count(0, "infiniband/nic0/device/net/eth0/dev_port");
	ports_tree_count(0, "infiniband/nic1/device/net/eth1/dev_port");
	stack("bond0", "eth0");
	stack("bond0", "eth1");
	read_as(10, 200, 0);
	assert_int_equal(pause_of("a_rxe")->frames.state, RSCOPE_ABSENT);
	assert_int_equal(pause_of("nic0")->frames.total, 10);
	assert_int_equal(pause_of("nic1")->frames.total, 200);
}

static void test_a_vf_names_its_parent_and_leaves_it_the_pause(void **state)
{
	ports_tree_device("pf", "mlx5_core", "eth0");
	ports_tree_write("", "infiniband/pf/device/infiniband/pf");
	ports_tree_device("vf", "mlx5_core", "eth1");
	ports_tree_link("../../pf/device", "infiniband/vf/device/physfn");
	ports_tree_device("orphan", "mlx5_core", "eth2");
	ports_tree_link("../0000:3b:00.0", "infiniband/orphan/device/physfn");
	read_as(10, 10, 10);
	assert_string_equal(ports_tree_port("pf")->parent, "");
	assert_string_equal(ports_tree_port("vf")->parent, "pf");
	assert_string_equal(ports_tree_port("orphan")->parent, "0000:3b:00.0");
	assert_int_equal(pause_of("pf")->frames.total, 10);
	assert_int_equal(pause_of("vf")->frames.state, RSCOPE_ABSENT);
}

static void test_a_failed_look_loses_nothing(void **state)
{
	ports_tree_device("nic", "mlx5_core", "eth0");
	read_as(10, 0, 0);
	sampling_error = -EIO;
	read_as(20, 0, 0);
	sampling_error = 0;
	assert_int_equal(pause_of("nic")->frames.state, RSCOPE_UNREADABLE);
	read_as(30, 0, 0);
	assert_int_equal(pause_of("nic")->frames.total, 30);
	assert_float_equal(pause_of("nic")->frames.per_second, 10, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PORTS_TEST(test_statistics_find_their_slots),
		PORTS_TEST(test_dcb_gives_pfc_and_the_dscp_map),
		PORTS_TEST(test_only_the_real_sysfs_describes_our_netdevs),
		PORTS_TEST(test_stacks_resolve_and_loops_end),
		PORTS_TEST(test_a_bond_adds_frames_and_averages_time),
		PORTS_TEST(test_each_link_counts_for_one_port),
		PORTS_TEST(test_a_vf_names_its_parent_and_leaves_it_the_pause),
		PORTS_TEST(test_a_failed_look_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* QPs from one listing to the next, and the flows that they are ends of. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "host/owners/census.h"
#include "host/owners/qp_table.h"

enum {
	HERE = 1,
	HERE_ON_VLAN,
	HERE_ON_VF,
	PEER
};

static struct rscope_qp_table table;
static struct rscope_qp_listing listing;
static struct rscope_snapshot snapshot;
static struct rscope_host *const host = &snapshot.host;

static struct rscope_addr address(uint32_t number)
{
	struct rscope_addr addr;

	rscope_addr_set_ipv4(&addr, rscope_be32(0xc0000200 | number));
	return addr;
}

static void add_port(const char *device, uint32_t first, uint32_t last)
{
	struct rscope_port *port = rscope_list_add(&host->ports);

	snprintf(port->device, sizeof(port->device), "%s", device);
	/* Each address twice, as RoCE v1 and v2. */
	for (uint32_t i = 2 * first; i <= 2 * last + 1; i++)
		rscope_list_add(&port->gids)->address = address(i / 2);
}

static int set_up(void **state)
{
	snapshot = (struct rscope_snapshot){ 0 };
	listing = (struct rscope_qp_listing){ 0 };
	rscope_qp_table_init(&table);
	add_port("pf", HERE, HERE_ON_VLAN);
	add_port("vf", HERE_ON_VF, HERE_ON_VF);
	return 0;
}

static int tear_down(void **state)
{
	rscope_qp_table_free(&table);
	rscope_qp_listing_free(&listing);
	rscope_host_free(host);
	return 0;
}

/* Modules make handy owners, as they have any name. An empty one is this process. */
static struct rscope_listed_qp *list(const char *device, uint32_t qpn, uint32_t remote_qpn,
				     const char *module)
{
	struct rscope_listed_qp *qp = rscope_list_add(&listing.qps);

	*qp = (struct rscope_listed_qp){ .port = 1,
					 .qpn = qpn,
					 .remote_qpn = remote_qpn,
					 .thread = *module ? 0 : getpid(),
					 .type = "RC",
					 .state = "RTS" };
	snprintf(qp->device, sizeof(qp->device), "%s", device);
	snprintf(qp->module, sizeof(qp->module), "%s", module);
	return qp;
}

static void update_at(uint64_t seconds)
{
	snapshot.now_ns = seconds * RSCOPE_SECOND;
	assert_int_equal(rscope_qp_table_update(&table, &listing, &snapshot), 0);
	assert_int_equal(rscope_list_processes(&snapshot.host), 0);
	listing.qps.count = 0;
}

static struct rscope_flow flow(uint32_t src, uint32_t src_qpn, uint32_t dst, uint32_t dst_qpn)
{
	return (struct rscope_flow){
		.src = address(src),
		.dst = address(dst),
		.src_qpn = src_qpn,
		.dst_qpn = dst_qpn,
		.vantage = src == PEER ? RSCOPE_AT_RESPONDER : RSCOPE_AT_REQUESTER,
		.tally = { .first_ns = RSCOPE_SECOND, .last_ns = snapshot.now_ns },
	};
}

static const char *owner(struct rscope_flow of)
{
	const struct rscope_local_qp *qp = rscope_qp_index_find(&table.index, host, &of);

	return qp ? qp->owner.command : "nobody";
}

static void the_local_end_is_found_through_its_gid(void **state)
{
	struct rscope_flow responses = flow(PEER, RSCOPE_NO_QPN, HERE, 17), passing;

	list("pf", 17, 18, "first");
	list("pf", 18, 17, "second");
	list("vf", 17, 18, "guest");
	update_at(1);
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "first");
	assert_string_equal(owner(flow(PEER, 17, HERE, 18)), "second");
	assert_string_equal(owner(flow(HERE_ON_VLAN, 17, PEER, 18)), "first");
	assert_string_equal(owner(flow(HERE_ON_VF, 17, PEER, 18)), "guest");
	responses.responses_only = true;
	responses.vantage = RSCOPE_AT_REQUESTER;
	assert_string_equal(owner(responses), "first");
	passing = flow(HERE, 17, PEER, 18);
	passing.vantage = RSCOPE_ON_PATH;
	assert_string_equal(owner(passing), "nobody");
}

static void nothing_is_guessed(void **state)
{
	add_port("twin", HERE_ON_VF, HERE_ON_VF);
	list("pf", 20, 7, "alone");
	list("pf", 21, 8, "one");
	list("pf", 22, 8, "other");
	list("vf", 30, 9, "hardware");
	list("twin", 30, 9, "software");
	update_at(1);
	assert_string_equal(owner(flow(HERE, RSCOPE_NO_QPN, PEER, 7)), "alone");
	assert_string_equal(owner(flow(HERE, RSCOPE_NO_QPN, PEER, 8)), "nobody");
	assert_string_equal(owner(flow(HERE, 20, PEER, 8)), "nobody");
	assert_string_equal(owner(flow(HERE_ON_VF, 30, PEER, 9)), "nobody");
	assert_string_equal(owner(flow(99, 20, PEER, 7)), "nobody");
}

static void iwarp_goes_by_addresses_and_ports(void **state)
{
	struct rscope_flow out = flow(HERE, RSCOPE_NO_QPN, PEER, RSCOPE_NO_QPN);
	struct rscope_flow in = flow(PEER, RSCOPE_NO_QPN, HERE, RSCOPE_NO_QPN);

	list("siw0", 2, 0, "target")->ends =
		(struct rscope_qp_ends){ address(HERE), address(PEER), 4420, 50000 };
	update_at(1);
	out.origin = (struct rscope_origin){ .protocol = RSCOPE_IWARP, .src_port = 4420 };
	in.origin = (struct rscope_origin){ .protocol = RSCOPE_IWARP, .src_port = 50000 };
	out.dst_port = 50000;
	in.dst_port = 4420;
	assert_string_equal(owner(out), "target");
	assert_string_equal(owner(in), "target");
	in.origin.src_port++;
	assert_string_equal(owner(in), "nobody");
}

static void a_failed_qp_is_remembered_for_longer_than_a_minute(void **state)
{
	list("pf", 17, 18, "job");
	list("pf", 19, 20, "job");
	update_at(1);
	for (int second = 2; second <= 3; second++) {
		list("pf", 17, 18, "job")->state = "ERR";
		list("pf", 19, 20, "job");
		update_at(second);
	}
	assert_int_equal(host->processes.count, 1);
	assert_int_equal(host->processes.items[0].qps, 2);
	assert_int_equal(host->processes.items[0].failed_qps, 1);
	update_at(4);
	update_at(64);
	assert_int_equal(host->processes.count, 0);
	assert_int_equal(host->qps.items[0].failed_ns, 2 * RSCOPE_SECOND);
	assert_int_equal(host->qps.items[0].gone_ns, 4 * RSCOPE_SECOND);
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "job");
	assert_int_equal(host->qps.count, 2);
	update_at(65);
	assert_int_equal(host->qps.count, 1);
	assert_int_equal(host->qps.items[0].qpn, 17);
}

static void a_qps_known_peer_settles_which_flow_is_its(void **state)
{
	list("pf", 17, 18, "job");
	update_at(1);
	host->qps.items[0].path.has_grh = true;
	host->qps.items[0].peer.address = address(PEER);
	/* Another source's row comes after netlink's. */
	assert_non_null(rscope_list_add(&host->qps));
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "job");
	host->qps.items[0].peer.address = address(HERE);
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "nobody");
}

static void a_reused_number_goes_to_the_qp_of_the_flows_time(void **state)
{
	struct rscope_flow early, late;

	list("pf", 17, 18, "old");
	update_at(1);
	early = flow(HERE, 17, PEER, 18);
	update_at(2);
	update_at(3);
	late = flow(HERE, 17, PEER, 18);
	late.tally.first_ns = snapshot.now_ns;
	assert_string_equal(owner(late), "nobody");
	list("pf", 17, 18, "new");
	update_at(4);
	assert_string_equal(owner(early), "old");
	assert_string_equal(owner(late), "new");
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "new");
}

static void a_qp_outlives_its_thread_and_a_skipped_listing(void **state)
{
	list("pf", 17, 18, "");
	update_at(1);
	update_at(2);
	list("pf", 17, 18, "");
	update_at(3);
	list("pf", 17, 18, "")->thread = 0;
	update_at(4);
	assert_int_equal(host->qps.count, 1);
	assert_int_equal(host->qps.items[0].gone_ns, 0);
	assert_int_equal(host->qps.items[0].owner.pid, getpid());
}

static void a_reused_pid_is_another_owner(void **state)
{
	list("pf", 17, 18, "");
	update_at(1);
	table.histories[0].thread_start--;
	list("pf", 17, 18, "");
	update_at(2);
	assert_int_equal(host->qps.count, 2);
	assert_int_equal(host->qps.items[1].gone_ns, 2 * RSCOPE_SECOND);
}

static void an_unreadable_device_keeps_its_qps(void **state)
{
	list("pf", 17, 18, "kept");
	list("vf", 17, 18, "lost");
	update_at(1);
	*rscope_list_add(&listing.devices) = (struct rscope_listed_device){ "pf", .err = -EIO };
	update_at(2);
	assert_int_equal(host->processes.count, 1);
	assert_string_equal(host->processes.items[0].owner.command, "kept");
}

static void only_the_latest_of_many_gone_qps_are_kept(void **state)
{
	for (uint32_t qpn = 100; qpn < 100 + RSCOPE_MAX_GONE_QPS; qpn++)
		list("pf", qpn, 5, "crowd");
	update_at(1);
	list("pf", 17, 18, "latest");
	update_at(2);
	update_at(3);
	assert_int_equal(host->qps.count, RSCOPE_MAX_GONE_QPS);
	assert_string_equal(owner(flow(HERE, 17, PEER, 18)), "latest");
}

static void slow_listings_are_spaced_out(void **state)
{
	assert_in_range(rscope_listing_interval(RSCOPE_MS), 900 * RSCOPE_MS, RSCOPE_SECOND);
	assert_int_equal(rscope_listing_interval(2 * RSCOPE_SECOND), 100 * RSCOPE_SECOND);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_local_end_is_found_through_its_gid),
		TEST(nothing_is_guessed),
		TEST(iwarp_goes_by_addresses_and_ports),
		TEST(a_failed_qp_is_remembered_for_longer_than_a_minute),
		TEST(a_qps_known_peer_settles_which_flow_is_its),
		TEST(a_reused_number_goes_to_the_qp_of_the_flows_time),
		TEST(a_qp_outlives_its_thread_and_a_skipped_listing),
		TEST(a_reused_pid_is_another_owner),
		TEST(an_unreadable_device_keeps_its_qps),
		TEST(only_the_latest_of_many_gone_qps_are_kept),
		TEST(slow_listings_are_spaced_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A probe's plan and verdicts, against a made-up network whose faults are known. */
#include <stdio.h>

#include "findings/diagnosis.h"
#include "findings/probe/verdicts.h"
#include "format/format.h"
#include "probe/plan.h"
#include "probe/rails.h"
#include "random.h"
#include "rig.h"

#define SEEDS 200

/* One direction's. Loss is in parts of a thousand. */
struct faults {
	uint32_t loss;
	uint32_t port_loss[8]; /* by the port's remainder */
	uint64_t dead_dscps;
	uint16_t largest;
	uint16_t slow_port;
};

static struct faults faults[RSCOPE_PROBE_WAYS];
static uint64_t seed;
static struct rscope_snapshot snapshot;

static bool passes(int way, const struct rscope_heading *heading, uint16_t bytes)
{
	const struct faults *fault = &faults[way];

	return random_between(&seed, 1, 1000) >
		       fault->loss + fault->port_loss[heading->source_port % 8] &&
	       !(fault->dead_dscps >> (heading->traffic_class >> 2) & 1) &&
	       (!fault->largest || bytes <= fault->largest);
}

static int send_bursts(void *context, struct rscope_gid_pair *pair, enum rscope_probe_way way,
		       struct rscope_burst *bursts, size_t count, struct rscope_error *error)
{
	assert_in_range(count, 1, RSCOPE_LANES);
	for (struct rscope_burst *burst = bursts; burst < bursts + count; burst++) {
		bool is_slow = burst->heading.source_port == faults[way].slow_port ||
			       burst->answers.source_port == faults[!way].slow_port;

		assert_in_range(burst->packets, 1, RSCOPE_LANE_PACKETS);
		burst->sent = burst->arrived = burst->acknowledged = 0;
		while (burst->sent < burst->packets && burst->acknowledged == burst->sent) {
			burst->sent++;
			if (!passes(way, &burst->heading, burst->bytes) ||
			    (pair && pair->local.index == 9))
				continue;
			burst->arrived++;
			burst->acknowledged += passes(!way, &burst->answers, 0);
		}
		if (burst->bytes)
			burst->arrived = burst->acknowledged;
		burst->least_ns = (is_slow ? 90000 : 4000) + random_between(&seed, 0, 1000);
		burst->median_ns = burst->least_ns + random_between(&seed, 0, 30000);
	}
	return 0;
}

static void ignore(void *context, const char *step)
{
}

static struct rscope_probe *add_probe(const char *target, const char *rail)
{
	struct rscope_probe *probe = rscope_list_add(&snapshot.probing.probes);

	assert_non_null(probe);
	snprintf(probe->target, sizeof(probe->target), "%s", target);
	snprintf(probe->rail.s, sizeof(probe->rail.s), "%s", rail);
	probe->mtu = 4096;
	return probe;
}

static void add_pair(struct rscope_probe *probe, uint32_t index)
{
	struct rscope_gid_pair *pair = rscope_list_add(&probe->pairs);

	assert_non_null(pair);
	pair->local = pair->remote = (struct rscope_gid){ .index = index, .type = "RoCE v2" };
	rscope_addr_set_ipv4(&pair->local.address, rscope_be32(0xc0000201));
	rscope_addr_set_ipv4(&pair->remote.address, rscope_be32(0xc0000202));
}

static void follow(struct rscope_probe *probe)
{
	struct rscope_plan plan = { send_bursts, ignore, .port_count = 64 };
	struct rscope_error error;

	assert_int_equal(rscope_follow_plan(&plan, probe, &error), 0);
	assert_int_equal(rscope_diagnose(&snapshot), 0);
}

static int reset(void **state)
{
	rscope_snapshot_free(&snapshot);
	memset(&snapshot, 0, sizeof(snapshot));
	return 0;
}

static int heal(void **state)
{
	memset(faults, 0, sizeof(faults));
	return reset(state);
}

/* "path-loss 1:8 ...": each finding's id, its source's last number, and its first figure. */
static const char *found(void)
{
	static char text[512];

	*text = '\0';
	rscope_list_for_each(finding, &snapshot.findings)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s %c:%d",
			 *text ? " " : "", finding->id, finding->src.s[strlen(finding->src.s) - 1],
			 strcmp(finding->id, "packet-loss") ? (int)finding->figures->value : 0);
	return text;
}

static void always_finds(const char *expected)
{
	for (uint64_t run = 1; run <= SEEDS; run++) {
		struct rscope_probe *probe;

		reset(NULL);
		seed = run;
		probe = add_probe("peer", "mlx5_0/1");
		add_pair(probe, 3);
		follow(probe);
		if (strcmp(found(), expected) != 0)
			fail_msg("seed %d gives '%s', and not '%s'", (int)run, found(), expected);
	}
}

static void a_clean_path_raises_nothing(void **state)
{
	always_finds("");
}

static void bad_ports_are_told_from_loss_on_all(void **state)
{
	faults[RSCOPE_OUTWARD].port_loss[1] = 200;
	always_finds("path-loss 1:8");
	for (int i = 0; i < 8; i++)
		assert_int_equal(snapshot.findings.items->figures->list[i], 49153 + 8 * i);
	for (int i = 0; i < 4; i++)
		faults[RSCOPE_OUTWARD].port_loss[i] = 200;
	always_finds("path-loss 1:32");
	for (uint32_t loss = 5; loss <= 320; loss *= 4) {
		faults[RSCOPE_OUTWARD] = (struct faults){ .loss = loss };
		always_finds("packet-loss 1:0");
	}
	faults[RSCOPE_OUTWARD] = (struct faults){ .loss = 10, .port_loss[5] = 1000 };
	always_finds("path-loss 1:8 packet-loss 1:0");
}

static void faults_together_are_each_named_though_the_first_path_is_bad(void **state)
{
	faults[RSCOPE_OUTWARD] = (struct faults){ .port_loss = { [1] = 1000, [2] = 200 },
						  .dead_dscps = 1 << 26,
						  .largest = 640,
						  .slow_port = 49160 };
	faults[RSCOPE_HOMEWARD] =
		(struct faults){ .port_loss[3] = 200, .dead_dscps = 1 | 1 << 8, .largest = 4092 };
	always_finds(
		"class-loss 1:1 class-loss 2:2 large-packets-lost 1:640 large-packets-lost 2:4092 "
		"path-loss 1:16 path-loss 2:8 slow-path 1:1");
}

static void a_dead_direction_is_named_alone(void **state)
{
	faults[RSCOPE_HOMEWARD].loss = 1000;
	always_finds("no-response 2:0");
	assert_non_null(strstr(snapshot.findings.items->evidence, "The other direction works"));
}

static void a_dead_pair_is_a_finding_only_if_it_was_asked_for(void **state)
{
	for (int dead = 0; dead < 2; dead++) {
		struct rscope_probe *probe;

		reset(NULL);
		probe = add_probe("peer", "mlx5_0/1");
		add_pair(probe, dead ? 3 : 9);
		add_pair(probe, dead ? 9 : 3);
		follow(probe);
		assert_string_equal(found(), dead ? "" : "no-response 1:0");
		assert_true(probe->pairs.items[!dead].works && !probe->pairs.items[dead].works);
		assert_int_equal(probe->directions->ports.cases.count, 64);
	}
}

static void infiniband_gets_sizes_and_says_what_it_skipped(void **state)
{
	struct rscope_probe *probe = add_probe("peer", "mlx5_0/1");
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	probe->fabric = RSCOPE_ON_INFINIBAND;
	rscope_addr_set_lid(&probe->directions[RSCOPE_HOMEWARD].src, 7);
	faults[RSCOPE_HOMEWARD].largest = 2048;
	follow(probe);
	assert_string_equal(found(), "large-packets-lost 7:2048");
	assert_int_equal(rscope_write_report(out, &snapshot, true), 0);
	fclose(out);
	assert_true(strstr(text, "since InfiniBand has none") && strstr(text, "ibtracert"));
	assert_null(strstr(text, "source ports"));
	free(text);
}

/* Three hosts by two rails; a bit for each probe that fails. */
static const struct rscope_probing *matrix(unsigned int failing)
{
	static const char *const hosts[] = { "a", "b", "c" }, *const rails[] = { "r0", "r1" };

	reset(NULL);
	for (int i = 0; i < 6; i++) {
		struct rscope_probe *probe = add_probe(hosts[i / 2], rails[i % 2]);

		probe->mtu = 0;
		probe->directions[0].reached = probe->directions[1].reached = !(failing >> i & 1);
	}
	rscope_find_shared_fault(&snapshot.probing);
	return &snapshot.probing;
}

static void a_matrix_names_what_its_failures_share(void **state)
{
	static const struct {
		unsigned int failing;
		const char *host, *rail, *words;
	} cases[] = {
		{ 0x00, "", "", "" },
		{ 0x0c, "b", "", "with the host b" },
		{ 0x2a, "", "r1", "Every host fails on rail r1" },
		{ 0x0a, "", "r1", "where other hosts work" },
		{ 0x10, "c", "r0", "Only c on rail r0" },
		{ 0x3f, "", "", "first at this host" },
		{ 0x09, "", "", "no one host or rail" },
	};

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(cases); i++) {
		const struct rscope_probing *probing = matrix(cases[i].failing);

		assert_string_equal(probing->shared_host, cases[i].host);
		assert_string_equal(probing->shared_rail.s, cases[i].rail);
		assert_non_null(strstr(probing->summary, cases[i].words));
	}
}

static void a_host_named_by_no_gid_is_probed_on_each_rail(void **state)
{
	static struct rscope_probe_description host;
	struct rscope_rail_wishes wishes = { .gid_index = -1 };

	host.port_count = htobe32(3);
	for (int i = 0; i < 3; i++) {
		snprintf(host.ports[i].device, sizeof(host.ports[i].device), "mlx5_%d", i);
		host.ports[i].gid_count = 1;
		host.ports[i].gids->address.words[0] = htobe32(0xfe800000 + i);
	}
	for (int i = 0; i < 3; i++) {
		assert_true(rscope_is_port_wanted(&host, i, &wishes));
		assert_int_equal(rscope_choose_rail(&host, &host, i, &wishes), i);
	}
	wishes.remote = host.ports[1].gids->address;
	wishes.device = "mlx5_2";
	assert_false(rscope_is_port_wanted(&host, 0, &wishes));
	assert_int_equal(rscope_choose_rail(&host, &host, 1, &wishes), 2);
}

static void loss_has_wilsons_interval(void **state)
{
	assert_string_equal(rscope_loss_text(10, 50).s, "20% (11 to 33%)");
	assert_string_equal(rscope_loss_text(0, 3072).s, "0% (0 to 0.12%)");
	assert_string_equal(rscope_loss_text(8, 8).s, "100% (68 to 100%)");
}

#define CASE(name) cmocka_unit_test_teardown(name, heal)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_clean_path_raises_nothing),
		CASE(bad_ports_are_told_from_loss_on_all),
		CASE(faults_together_are_each_named_though_the_first_path_is_bad),
		CASE(a_dead_direction_is_named_alone),
		CASE(a_dead_pair_is_a_finding_only_if_it_was_asked_for),
		CASE(infiniband_gets_sizes_and_says_what_it_skipped),
		CASE(a_matrix_names_what_its_failures_share),
		CASE(a_host_named_by_no_gid_is_probed_on_each_rail),
		CASE(loss_has_wilsons_interval),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Traffic as large clusters send it: sprayed, repeated selectively, in lockstep, and cut off. */
#include <stdio.h>
#include <stdlib.h>

#include "random.h"
#include "rig.h"

#define MOST_SPRAYED 6000
#define MOST_QPS 200
#define MOST_HOSTS 24

static const struct connection *const qp = &a_to_b;

struct passing {
	uint32_t turn;
	uint32_t index;
};

static int by_turn(const void *left, const void *right)
{
	const struct passing *a = left, *b = right;

	return rscope_compare(a->turn, b->turn) ?: rscope_compare(a->index, b->index);
}

struct spray {
	uint32_t first_psn;
	uint32_t count;
	uint32_t spread; /* a packet is up to this many turns late */
	uint32_t from;	 /* the turn at which the capture starts */
	uint32_t to;
	uint32_t missed;   /* the index of a packet that the capture loses, or 0 */
	uint64_t pause_ns; /* whenever nothing is on its way */
	bool changing_ports;
};

/* Messages of 16 packets, each acknowledged when all before its end have come. Returns the depth.
 */
static uint32_t spray(uint64_t *random, const struct spray *plan)
{
	static struct passing order[MOST_SPRAYED];
	bool arrived[MOST_SPRAYED + 1] = { 0 };
	uint32_t whole = 0, highest = 0, highest_seen = 0, depth = 0;
	struct connection path = *qp;

	for (uint32_t i = 0; i < plan->count; i++)
		order[i] = (struct passing){ i + random_between(random, 0, plan->spread), i };
	qsort(order, plan->count, sizeof(*order), by_turn);
	for (uint32_t turn = 0; turn < plan->to; turn++) {
		uint32_t index = order[turn].index;
		uint8_t opcode = !(index % 16)	    ? WRITE_FIRST
				 : index % 16 == 15 ? WRITE_LAST
						    : WRITE_MIDDLE;

		if (plan->changing_ports)
			path.port = random_between(random, 49152, 49279);
		highest = rscope_max(highest, index);
		arrived[index] = true;
		if (turn >= plan->from && (!plan->missed || index != plan->missed)) {
			request(&path, opcode, plan->first_psn + index, 1024);
			highest_seen = rscope_max(highest_seen, index);
			depth = rscope_max(depth, highest_seen - index);
		}
		for (; arrived[whole]; whole++)
			if (whole % 16 == 15 && turn >= plan->from)
				answer(qp, ACK, plan->first_psn + whole);
		if (whole > highest && !(whole % 16))
			pass_time(plan->pause_ns);
	}
	finish();
	return depth;
}

static void sprayed_packets_are_healthy_wherever_the_capture_starts(uint64_t *random)
{
	struct spray plan = { .first_psn = random_next(random),
			      .spread = 2 << random_between(random, 0, 9) };
	uint32_t depth;

	plan.count = 400 + 5 * plan.spread;
	plan.from = random_chance(random, 80) ? random_between(random, 0, plan.count / 3) : 0;
	plan.to = plan.count - random_between(random, 0, plan.spread);
	plan.changing_ports = random_chance(random, 50);
	plan.pause_ns = random_chance(random, 50) ? 20 * MS : 0;
	depth = spray(random, &plan);
	assert_total(RETRANSMITTED, 0);
	assert_total(RESTARTS, 0);
	assert_findings("reordering");
	assert_int_equal(finding("reordering")->severity, RSCOPE_INFO);
	assert_int_equal(figure("reordering", "depth"), depth);
	assert_int_equal(flow_to(qp->responder_qpn)->src_qpn, qp->requester_qpn);
}

static void a_capture_that_loses_a_sprayed_packet_still_says_so(uint64_t *random)
{
	spray(random, &(struct spray){ .count = 6000,
				       .to = 6000,
				       .spread = 400,
				       .missed = random_between(random, 3000, 4000) });
	assert_findings("capture-loss reordering");
	assert_total(CAPTURE_MISSED, 1);
}

/* There is always a hole open, for longer than any resend is waited for. */
static void spraying_without_end_loses_nothing(void **state)
{
	writes(qp, 0, 0);
	for (uint32_t psn = 2; psn < 2000; psn += 2) {
		writes(qp, psn + 2, psn + 2);
		writes(qp, psn - 1, psn - 1);
		if (psn == 2)
			writes(qp, 2, 2);
		answer(qp, ACK, psn);
		pass_time(9 * MS);
	}
	collect();
	assert_findings("reordering");
}

/* Each NAK is seen, and its packet sent again, some way behind the newest packet. */
static void selective_repeat_places_each_loss(uint64_t *random)
{
	uint32_t first = random_next(random), lag = random_between(random, 5, 100);
	uint32_t delay = random_between(random, 1, 60), before = 0, after = 0;
	bool lost[3000] = { 0 };

	exchanges(qp, first - 1, first - 1);
	for (uint32_t i = 0; i < RSCOPE_ARRAY_SIZE(lost); i++) {
		bool is_before = random_chance(random, 50);

		lost[i] = i && i < 2500 && !lost[i - 1] && random_chance(random, 2);
		before += lost[i] && is_before;
		after += lost[i] && !is_before;
		if (!lost[i] || !is_before)
			writes(qp, first + i, first + i);
		if (i >= lag && lost[i - lag])
			answer(qp, NAK_SEQUENCE, first + i - lag);
		if (i >= lag + delay && lost[i - lag - delay])
			writes(qp, first + i - lag - delay, first + i - lag - delay);
		if (i >= 2 * lag + delay && !(i % 16))
			answer(qp, ACK, first + i - 2 * lag - delay);
	}
	finish();
	assert_total(LOSSES_BEFORE, before);
	assert_total(LOSSES_AFTER, after);
	assert_total(RETRANSMITTED, before + after);
	assert_findings("packet-loss");
}

static struct connection forth[MOST_QPS], back[MOST_QPS];

/* Returns how many QPs were paired, all of which must be rightly. */
static size_t run_in_lockstep(size_t count, size_t unseen)
{
	size_t paired = 0;

	for (uint32_t psn = 0; psn < 6; psn++) {
		for (size_t i = psn ? 0 : unseen; i < count; i++)
			writes(&forth[i], psn, psn);
		for (size_t i = 0; i < count; i++)
			answer(&back[i], ACK, psn);
	}
	finish();
	for (size_t i = 0; i < count; i++) {
		uint32_t src_qpn = flow_to(forth[i].responder_qpn)->src_qpn;

		if (src_qpn != RSCOPE_NO_QPN)
			assert_int_equal(src_qpn, forth[i].requester_qpn);
		paired += src_qpn != RSCOPE_NO_QPN;
	}
	return paired;
}

static void flow_labels_pair_qps_in_lockstep(uint64_t *random)
{
	size_t count = random_between(random, 4, MOST_QPS);

	for (size_t i = 0; i < count; i++)
		forth[i] = back[i] =
			(struct connection){ HOST_A, HOST_B, 100 + i, 900 - i, 49152 + 71 * i };
	assert_int_equal(run_in_lockstep(count, random_between(random, 0, count - 2)), count);
	assert_findings("");
}

static void ports_that_match_by_chance_pair_nothing(void **state)
{
	for (size_t i = 0; i < MOST_QPS; i++) {
		forth[i] = back[i] =
			(struct connection){ HOST_A, HOST_B, 100 + i, 900 - i, 50000 + i };
		back[i].port = i % 20 == 19 ? 50000 + i - 7 : 60000 + i;
	}
	assert_int_equal(run_in_lockstep(MOST_QPS, 0), 0);
}

/* As rxe_qp.c has it. */
static uint16_t soft_roce_port(uint32_t qpn)
{
	return 0xc000 + (uint32_t)(qpn * 1640531527ULL) / (1 << 18);
}

/* Nearly every response has the port of some other QP's requests. */
static void soft_roce_pairs_by_its_own_ports(void **state)
{
	for (uint32_t i = 0; i < 16; i++) {
		forth[i] = back[i] = (struct connection){ HOST_A, HOST_B, 17 + i, 18 + i,
							  soft_roce_port(17 + i) };
		back[i].port = soft_roce_port(18 + i);
	}
	assert_int_equal(run_in_lockstep(16, 0), 16);
}

static void send_messages(uint32_t first_psn, uint32_t count, uint32_t first_msn)
{
	for (uint32_t i = 0; i < count; i++) {
		struct roce ack = response_of(qp, ACKNOWLEDGE, first_psn + i, 0);

		ack.msn = first_msn + i;
		writes(qp, first_psn + i, first_psn + i);
		collect();
		feed_roce(&ack);
	}
}

static void the_msn_shows_a_reused_qp_number(uint64_t *random)
{
	uint32_t first = random_next(random), reach = 1U << random_between(random, 0, 22);

	send_messages(first, 20, 1);
	pass_time(random_between(random, 1, 900) * MS);
	first += random_chance(random, 50) ? 21 + random_between(random, 0, reach)
					   : -random_between(random, 0, reach);
	writes(qp, first, first);
	collect();
	assert_findings("");
	assert_total(RETRANSMITTED, 0);
	assert_total(PSN_GAPS, 0);
	send_messages(first + 1, 5, 2);
	finish();
	assert_findings("");
	assert_total(RESTARTS, 1);
	assert_total(RETRANSMITTED, 0);
	assert_total(PSN_GAPS, 0);
}

static void an_msn_that_carries_on_shows_a_lost_ack(void **state)
{
	send_messages(0, 20, 1);
	pass_time(70 * MS);
	send_messages(19, 3, 20);
	finish();
	assert_findings("timeout-retransmit");
	assert_total(RESTARTS, 0);
	assert_int_equal(finding("timeout-retransmit")->lost, RSCOPE_LOST_RESPONSES);
}

struct cluster {
	int hosts;
	uint32_t cut_off;     /* a bit a host */
	uint32_t seen;	      /* the requesters whose traffic passes here */
	bool still_connected; /* those that are cut off, among themselves */
	bool ring;
};

static char names[MOST_HOSTS][24];

static void all_to_all(const struct cluster *cluster, uint32_t psn, bool broken, bool resending)
{
	for (int i = 0; i < cluster->hosts * cluster->hosts; i++) {
		int from = i / cluster->hosts, to = i % cluster->hosts;
		int ends_cut = (cluster->cut_off >> from & 1) + (cluster->cut_off >> to & 1);
		bool lost = broken && ends_cut && !(ends_cut == 2 && cluster->still_connected);
		struct connection over = { names[from], names[to], 100 + to, 200 + from, 50000 };

		if (from == to || !(cluster->seen >> from & 1) || (resending && !lost) ||
		    (cluster->ring && to != (from + 1) % cluster->hosts))
			continue;
		if (lost)
			writes(&over, psn, psn);
		else
			exchanges(&over, psn, psn);
	}
}

static void cut_off(const struct cluster *cluster, const char *words)
{
	for (int i = 0; i < MOST_HOSTS; i++)
		snprintf(names[i], sizeof(names[i]), "198.18.0.%d", i + 1);
	all_to_all(cluster, 0, false, false);
	all_to_all(cluster, 1, true, false);
	all_to_all(cluster, 2, true, false);
	for (int round = 0; round < 7; round++) {
		pass_time(70 * MS);
		all_to_all(cluster, 1, true, true);
	}
	finish();
	assert_findings("no-response");
	assert_evidence("no-response", words);
}

static void a_dead_leaf_is_one_finding(void **state)
{
	cut_off(&(struct cluster){ MOST_HOSTS, 0x1c0, ~0U, .still_connected = true },
		"3 hosts are cut off: 198.18.0.7, 198.18.0.8, 198.18.0.9. Between them and 21 other hosts");
}

static void a_dead_leaf_in_a_ring_spares_its_neighbours(void **state)
{
	cut_off(&(struct cluster){ 12, 0x70, ~0U, .ring = true },
		"3 hosts are cut off: 198.18.0.5, 198.18.0.6, 198.18.0.7. ");
}

static void a_healthy_host_names_its_dead_peers(void **state)
{
	cut_off(&(struct cluster){ 12, 0x70, .seen = 1 },
		"3 hosts are cut off: 198.18.0.5, 198.18.0.6, 198.18.0.7. ");
}

/* As on that host, or with --host. */
static void a_host_that_still_reaches_its_own_leaf_names_itself(void **state)
{
	cut_off(&(struct cluster){ MOST_HOSTS, 0xf, 1, .still_connected = true },
		"1 host is cut off: 198.18.0.1. Between it and 20 other hosts");
}

static void a_host_that_has_lost_all_its_peers_names_itself(void **state)
{
	cut_off(&(struct cluster){ 12, 1, .seen = 1 },
		"1 host is cut off: 198.18.0.1. Between it and 11 other hosts");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROPERTY(sprayed_packets_are_healthy_wherever_the_capture_starts, 150),
		PROPERTY(a_capture_that_loses_a_sprayed_packet_still_says_so, 5),
		RIG_TEST(spraying_without_end_loses_nothing),
		PROPERTY(selective_repeat_places_each_loss, 40),
		PROPERTY(flow_labels_pair_qps_in_lockstep, 20),
		RIG_TEST(ports_that_match_by_chance_pair_nothing),
		RIG_TEST(soft_roce_pairs_by_its_own_ports),
		PROPERTY(the_msn_shows_a_reused_qp_number, 100),
		RIG_TEST(an_msn_that_carries_on_shows_a_lost_ack),
		RIG_TEST(a_dead_leaf_is_one_finding),
		RIG_TEST(a_dead_leaf_in_a_ring_spares_its_neighbours),
		RIG_TEST(a_healthy_host_names_its_dead_peers),
		RIG_TEST(a_host_that_still_reaches_its_own_leaf_names_itself),
		RIG_TEST(a_host_that_has_lost_all_its_peers_names_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each finding from counters, beside the healthy case that is most like it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "findings/diagnosis.h"
#include "findings/port/judge.h"

#define SECONDS(count) ((count)*RSCOPE_SECOND)
#define COUNTER(name) (&port->counters[RSCOPE_PORT_##name])

static struct rscope_snapshot snapshot;
static struct rscope_spells spells;
static struct rscope_port *port;

static void gain(struct rscope_reading *reading, uint64_t gained)
{
	reading->state = RSCOPE_COUNTING;
	reading->gained += gained;
	reading->total += gained;
}

static void gain_named(const char *name, uint64_t gained)
{
	struct rscope_other_reading *other = NULL;

	rscope_list_for_each(each, &port->others)
		if (!strcmp(each->name, name))
			other = each;
	other = other ?: rscope_list_add(&port->others);
	assert_non_null(other);
	snprintf(other->name, sizeof(other->name), "%s", name);
	other->meaning = rscope_counter_meaning(name);
	gain(&other->reading, gained);
}

static void carry(uint64_t sent, uint64_t received)
{
	gain(COUNTER(TX_PACKETS), sent);
	gain(COUNTER(RX_PACKETS), received);
}

/* A port that has been watched for 100 s, with a million packets each way and a bad past. */
static int setup(void **state)
{
	snapshot = (struct rscope_snapshot){ .start_ns = SECONDS(1), .now_ns = SECONDS(100) };
	rscope_spells_init(&spells);
	port = rscope_list_add(&snapshot.host.ports);
	if (!port)
		return -1;
	*port = (struct rscope_port){
		.device = "mlx5_0", .number = 1, .driver = "mlx5", .state = "ACTIVE"
	};
	for (int counter = 0; counter < RSCOPE_PORT_COUNTERS; counter++)
		port->counters[counter] =
			(struct rscope_reading){ .total = 1000000, .state = RSCOPE_COUNTING };
	carry(1000000, 1000000);
	return 0;
}

static int teardown(void **state)
{
	rscope_spells_free(&spells);
	rscope_snapshot_free(&snapshot);
	return 0;
}

/* Takes the next reading, a second later. */
static size_t count_findings(void)
{
	snapshot.now_ns += SECONDS(1);
	assert_int_equal(rscope_diagnose_next(&snapshot, &spells), 0);
	return snapshot.findings.count;
}

static const struct rscope_finding *expect(const char *id, const char *words)
{
	const struct rscope_finding *finding;

	assert_int_equal(count_findings(), 1);
	finding = &snapshot.findings.items[0];
	assert_string_equal(finding->id, id);
	assert_string_equal(finding->port.s, "mlx5_0/1");
	if (!strstr(finding->evidence, words))
		fail_msg("'%s' is not in '%s'", words, finding->evidence);
	return finding;
}

static struct rscope_local_qp *add_qp(const char *device, const char *type, uint32_t qpn)
{
	struct rscope_local_qp *qp = rscope_list_add(&snapshot.host.qps);

	assert_non_null(qp);
	*qp = (struct rscope_local_qp){ .port = 1,
					.qpn = qpn,
					.well_ns = snapshot.now_ns,
					.owner = { .pid = 77, .command = "train" } };
	snprintf(qp->device, sizeof(qp->device), "%s", device);
	snprintf(qp->type, sizeof(qp->type), "%s", type);
	return qp;
}

/* It was well a second before @ns, and is then seen in error for @seconds. */
static struct rscope_local_qp *fail_at(struct rscope_local_qp *qp, uint64_t ns, int seconds)
{
	qp->well_ns = ns - SECONDS(1);
	qp->failed_ns = ns;
	qp->unclosed_ns = ns + SECONDS(seconds);
	return qp;
}

static void test_old_counts_raise_nothing(void **state)
{
	COUNTER(LINK_DOWNS)->state = RSCOPE_SATURATED;
	assert_int_equal(count_findings(), 0);
}

static void test_loss_says_in_which_direction(void **state)
{
	const struct rscope_finding *finding;

	gain(COUNTER(SEQUENCE_NAKS), 12);
	finding = expect("packet-loss", "12 sequence NAKs: loss on the way out");
	assert_int_equal(finding->severity, RSCOPE_WARNING);
	assert_int_equal(finding->began_ns, snapshot.now_ns);
	assert_string_equal(finding->figures[0].name, "sequence_naks");
	assert_int_equal(finding->figures[0].value, 12);
	assert_string_equal(finding->figures[1].name, "packets");
	gain(COUNTER(OUT_OF_SEQUENCE), 3);
	expect("packet-loss", "3 requests out of sequence: loss on the way here");
}

static void test_rare_loss_counts_only_while_it_is_dense(void **state)
{
	carry(1000000000000, 1000000000000);
	gain(COUNTER(SEQUENCE_NAKS), 50);
	assert_int_equal(count_findings(), 0);
	carry(1000000, 1000000);
	gain(COUNTER(SEQUENCE_NAKS), 40);
	expect("packet-loss",
	       "40 sequence NAKs: loss on the way out. In that time it sent 1000000 ");
}

static void test_resends_are_loss_once_something_is_heard_after_them(void **state)
{
	gain(COUNTER(RESENDS), 50);
	assert_int_equal(count_findings(), 0);
	carry(1000, 1000);
	expect("packet-loss", "resent 50 times");
}

static void test_resends_that_begin_a_silence_are_no_loss(void **state)
{
	gain(COUNTER(RESENDS), 2);
	assert_int_equal(count_findings(), 0);
	for (int i = 0; i < 2; i++) {
		carry(128, 0);
		gain(COUNTER(RESENDS), 1);
		assert_int_equal(count_findings(), 0);
	}
	carry(128, 0);
	gain(COUNTER(RESENDS), 1);
	assert_int_equal(expect("no-response", "sent 384 packets")->severity, RSCOPE_ERROR);
}

static void test_silence_without_resends_needs_reliable_qps(void **state)
{
	struct rscope_local_qp *qp = add_qp("mlx5_0", "UD", 17);

	COUNTER(RESENDS)->state = RSCOPE_ABSENT;
	for (int i = 0; i < 5; i++) {
		carry(100, 0);
		assert_int_equal(count_findings(), 0);
	}
	strcpy(qp->type, "RC");
	carry(100, 0);
	expect("no-response", "next to nothing came back");
}

static void test_rnr_says_whose_receiver_and_is_not_loss(void **state)
{
	gain(COUNTER(OUT_OF_BUFFER), 40);
	gain(COUNTER(OUT_OF_SEQUENCE), 40);
	expect("receiver-not-ready", "the slow receiver is on this host");
	gain(COUNTER(RNR_NAKS), 5);
	expect("receiver-not-ready", "5 RNR NAKs: the slow receiver is a peer");
	gain(COUNTER(OUT_OF_SEQUENCE), 50);
	assert_int_equal(count_findings(), 2);
}

static void test_a_sniffers_drops_are_no_rnr_and_hide_no_loss(void **state)
{
	add_qp("mlx5_0", "RAW", 200);
	gain(COUNTER(OUT_OF_BUFFER), 90000);
	assert_int_equal(expect("sniffer-drops", "90000 packets")->severity, RSCOPE_INFO);
	gain(COUNTER(OUT_OF_BUFFER), 90000);
	gain(COUNTER(OUT_OF_SEQUENCE), 40);
	assert_int_equal(count_findings(), 2);
	assert_string_equal(snapshot.findings.items[0].id, "packet-loss");
}

static void test_congestion_takes_one_packet_in_a_hundred(void **state)
{
	gain(COUNTER(ECN_MARKED), 9999);
	gain(COUNTER(CNPS_HANDLED), 9999);
	assert_int_equal(count_findings(), 0);
	carry(1000000, 1000000);
	gain(COUNTER(ECN_MARKED), 10001);
	expect("congestion", "10001 packets marked CE");
	carry(1000000, 1000000);
	gain(COUNTER(CNPS_HANDLED), 10001);
	expect("congestion", "slowed down for 10001 CNPs");
}

static void test_a_watched_port_leaves_some_to_the_packets(void **state)
{
	port->watched = true;
	gain(COUNTER(SEQUENCE_NAKS), 500);
	gain(COUNTER(OUT_OF_BUFFER), 500);
	gain(COUNTER(ECN_MARKED), 500000);
	assert_int_equal(count_findings(), 0);
	gain(COUNTER(RETRIES_EXCEEDED), 1);
	assert_int_equal(expect("retries-exceeded", "1 time.")->severity, RSCOPE_ERROR);
}

static void be_an_older_mlx5(void)
{
	COUNTER(RETRIES_EXCEEDED)->state = RSCOPE_ABSENT;
	gain_named("req_cqe_flush_error", 0);
	assert_int_equal(count_findings(), 0);
}

static void test_a_failure_is_laid_at_the_timeouts_of_earlier_readings(void **state)
{
	be_an_older_mlx5();
	for (int i = 0; i < 6; i++) {
		carry(100000000, 100000000);
		gain(COUNTER(RESENDS), 1);
		assert_int_equal(count_findings(), 0);
	}
	gain_named("req_cqe_error", 65);
	gain_named("req_cqe_flush_error", 64);
	expect("retries-exceeded", "After a run of timeouts, 1 send failed");
}

static void test_a_flush_that_is_read_early_explains_its_error(void **state)
{
	be_an_older_mlx5();
	gain_named("req_cqe_flush_error", 64);
	assert_int_equal(count_findings(), 0);
	gain_named("req_cqe_error", 64);
	assert_int_equal(count_findings(), 0);
	gain_named("req_cqe_error", 1);
	assert_int_equal(expect("completion-errors", "1 send with")->severity, RSCOPE_WARNING);
}

static void test_symbol_errors_add_up_over_readings(void **state)
{
	for (int i = 0; i < 9; i++) {
		gain_named("symbol_error", 1);
		assert_int_equal(count_findings(), 0);
	}
	gain_named("symbol_error", 1);
	expect("link-errors", "10 symbol errors");
}

static void test_retries_list_the_latest_qps_that_failed_then(void **state)
{
	const struct rscope_finding *finding;

	assert_int_equal(count_findings(), 0);
	gain(COUNTER(RETRIES_EXCEEDED), 6);
	fail_at(add_qp("mlx5_1", "RC", 2), snapshot.now_ns, 5);
	fail_at(add_qp("mlx5_0", "RC", 3), SECONDS(50), 50);
	for (uint32_t i = 0; i < 6; i++)
		fail_at(add_qp("mlx5_0", "RC", 20 + i), snapshot.now_ns + i, 5);
	finding =
		expect("retries-exceeded", "6 QPs went into error then: QP 25 of train[77], QP 24");
	assert_int_equal(finding->qps.count, 6);
	assert_int_equal(finding->qps.first[3].qpn, 22);
	expect("retries-exceeded", ", and 2 more.");
}

static void test_a_qp_that_only_went_or_closed_is_never_named(void **state)
{
	const struct rscope_finding *finding;

	add_qp("mlx5_0", "RC", 3)->gone_ns = SECONDS(20);
	add_qp("mlx5_0", "RC", 4);
	assert_int_equal(count_findings(), 0);
	gain(COUNTER(RETRIES_EXCEEDED), 1);
	add_qp("mlx5_0", "RC", 5)->gone_ns = snapshot.now_ns + SECONDS(1);
	fail_at(add_qp("mlx5_0", "RC", 6), snapshot.now_ns + SECONDS(1), 0);
	finding = expect("retries-exceeded", "Nothing shows which QP it was; 2 went or closed");
	assert_int_equal(finding->suspects.count, 2);
	assert_null(rscope_finding_owner(finding));
	assert_null(strstr(finding->evidence, "train"));
}

static void test_a_qp_that_had_failed_already_is_a_finding_of_its_own(void **state)
{
	fail_at(add_qp("mlx5_0", "RC", 3), snapshot.start_ns, 99)->well_ns = 0;
	gain(COUNTER(RNR_NAKS), 5);
	gain(COUNTER(RETRIES_EXCEEDED), 1);
	assert_int_equal(count_findings(), 3);
	rscope_list_for_each(finding, &snapshot.findings)
		assert_int_equal(finding->qps.count, !strcmp(finding->id, "qp-error"));
}

static void test_a_qp_in_error_is_a_finding_unless_it_is_closing(void **state)
{
	struct rscope_local_qp *qp = fail_at(add_qp("mlx5_0", "RC", 17), SECONDS(90), 3);

	assert_int_equal(count_findings(), 0);
	fail_at(qp, SECONDS(90), 4);
	assert_int_equal(rscope_finding_owner(expect("qp-error", "QP 17 of train[77] stayed"))->pid,
			 77);
	fail_at(add_qp("mlx5_0", "RC", 18), SECONDS(90), 4)->owner.pid = 78;
	assert_int_equal(count_findings(), 2);
}

static void gain_a_second(struct rscope_reading *reading, uint64_t gained)
{
	gain(reading, gained);
	reading->per_second = (double)gained;
}

static void test_pause_says_who_stops_whom(void **state)
{
	struct rscope_port_pause *received = &port->pause[3][RSCOPE_PAUSE_RECEIVED];
	struct rscope_port_pause *sent = &port->pause[RSCOPE_LINK_PAUSE][RSCOPE_PAUSE_SENT];

	gain_a_second(&received->frames, 50000);
	gain_a_second(&received->microseconds, 10000);
	assert_int_equal(count_findings(), 0);
	gain_a_second(&received->microseconds, 200000);
	expect("pause", "The switch stopped this host from sending priority 3 for up to 20% of");
	gain_a_second(&sent->microseconds, 500000);
	expect("pause", "This host stopped the switch from sending anything for up to 50% of");
}

static void test_pause_without_durations_goes_by_frames(void **state)
{
	gain_a_second(&port->pause[0][RSCOPE_PAUSE_SENT].frames, 50);
	assert_int_equal(count_findings(), 0);
	gain_a_second(&port->pause[0][RSCOPE_PAUSE_SENT].frames, 5000);
	expect("pause", "up to 5000 times a second; the NIC does not say");
}

static void test_a_link_down_is_a_flap(void **state)
{
	gain(COUNTER(LINK_DOWNS), 2);
	expect("link-flap", "The link went down 2 times. It is now ACTIVE.");
	COUNTER(LINK_DOWNS)->state = RSCOPE_SATURATED;
	expect("link-flap", "at least 2 times");
}

static void test_a_link_is_degraded_until_it_is_as_fast_again(void **state)
{
	port->bits_per_second = 200000000000;
	assert_int_equal(count_findings(), 0);
	port->bits_per_second /= 2;
	expect("link-degraded", "100 Gb/s, where it had run at 200");
	port->bits_per_second *= 2;
	assert_int_equal(count_findings(), 0);
}

static void test_a_lost_gid_matters_only_to_qps(void **state)
{
	add_qp("mlx5_0", "GSI", 1);
	add_qp("mlx5_0", "RC", 8)->gone_ns = SECONDS(50);
	add_qp("mlx5_1", "RC", 9);
	rscope_host_note_event(&snapshot.host, SECONDS(101), port, "gid-removed", "GID 2 went");
	assert_int_equal(count_findings(), 0);
	add_qp("mlx5_0", "RC", 10);
	rscope_host_note_event(&snapshot.host, SECONDS(102), port, "gid-added", "GID 3 came");
	assert_int_equal(count_findings(), 0);
	rscope_host_note_event(&snapshot.host, SECONDS(103), port, "gid-removed", "GID 3 went");
	expect("gid-changed",
	       "1 GID went or changed while the port had QPs. The latest: GID 3 went.");
}

#define RULE_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RULE_TEST(test_old_counts_raise_nothing),
		RULE_TEST(test_loss_says_in_which_direction),
		RULE_TEST(test_rare_loss_counts_only_while_it_is_dense),
		RULE_TEST(test_resends_are_loss_once_something_is_heard_after_them),
		RULE_TEST(test_resends_that_begin_a_silence_are_no_loss),
		RULE_TEST(test_silence_without_resends_needs_reliable_qps),
		RULE_TEST(test_rnr_says_whose_receiver_and_is_not_loss),
		RULE_TEST(test_a_sniffers_drops_are_no_rnr_and_hide_no_loss),
		RULE_TEST(test_congestion_takes_one_packet_in_a_hundred),
		RULE_TEST(test_a_watched_port_leaves_some_to_the_packets),
		RULE_TEST(test_a_failure_is_laid_at_the_timeouts_of_earlier_readings),
		RULE_TEST(test_a_flush_that_is_read_early_explains_its_error),
		RULE_TEST(test_symbol_errors_add_up_over_readings),
		RULE_TEST(test_retries_list_the_latest_qps_that_failed_then),
		RULE_TEST(test_a_qp_that_only_went_or_closed_is_never_named),
		RULE_TEST(test_a_qp_that_had_failed_already_is_a_finding_of_its_own),
		RULE_TEST(test_a_qp_in_error_is_a_finding_unless_it_is_closing),
		RULE_TEST(test_pause_says_who_stops_whom),
		RULE_TEST(test_pause_without_durations_goes_by_frames),
		RULE_TEST(test_a_link_down_is_a_flap),
		RULE_TEST(test_a_link_is_degraded_until_it_is_as_fast_again),
		RULE_TEST(test_a_lost_gid_matters_only_to_qps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

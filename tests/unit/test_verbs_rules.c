// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Findings from the kernel's verbs layer and from traced programs, beside their healthy twins. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#include "findings/diagnosis.h"
#include "findings/episodes.h"
#include "host/owners/join.h"
#include "rig.h"

#define SECONDS(count) ((count)*RSCOPE_SECOND)
#define NOW SECONDS(100)

static struct rscope_snapshot snapshot;
static struct rscope_spells spells;
static struct rscope_port *port;

static struct rscope_addr host(uint8_t number)
{
	struct rscope_addr address;

	rscope_addr_set_ipv4(&address, rscope_be32(0xc0000200 + number));
	return address;
}

static const struct rscope_addr link_local = { { rscope_be32(0xfe800000), 0, 0, rscope_be32(1) } };

static int setup(void **state)
{
	snapshot = (struct rscope_snapshot){ .start_ns = SECONDS(1),
					     .now_ns = NOW,
					     .host.present = true };
	rscope_spells_init(&spells);
	port = rscope_list_add(&snapshot.host.ports);
	if (!port)
		return -1;
	*port = (struct rscope_port){
		.device = "mlx5_0", .number = 1, .driver = "mlx5", .state = "ACTIVE"
	};
	for (int counter = 0; counter < RSCOPE_PORT_COUNTERS; counter++)
		port->counters[counter].state = RSCOPE_COUNTING;
	return 0;
}

static int teardown(void **state)
{
	rscope_spells_free(&spells);
	rscope_snapshot_free(&snapshot);
	return 0;
}

static void count(enum rscope_port_counter counter, uint64_t gained)
{
	port->counters[counter].total += gained;
	port->counters[counter].gained += gained;
}

static struct rscope_local_qp qp_of(uint32_t pid, uint32_t qpn, uint8_t peer)
{
	struct rscope_local_qp qp = {
		.device = "mlx5_0",
		.port = 1,
		.qpn = qpn,
		.type = "RC",
		.state = "RTS",
		.peer.address = host(peer),
		.well_ns = NOW - SECONDS(1),
		.owner.pid = pid,
		.path = { .known = true,
			  .has_grh = true,
			  .gid_index = 3,
			  .source = host(1),
			  .source_port = 0xc000 + qpn,
			  .mtu = 4096 },
		.retries = { true, 14, 7, 7 },
		.times = { .created_ns = SECONDS(2), .rtr_ns = SECONDS(3), .rts_ns = SECONDS(3) },
		.work = { .known = true, .counts.completions = 50, .largest_completed = 8192 },
	};

	snprintf(qp.owner.command, sizeof(qp.owner.command), "rank%u", pid);
	return qp;
}

static struct rscope_local_qp *add_qp(uint32_t pid, uint32_t qpn, uint8_t peer)
{
	struct rscope_local_qp *qp = rscope_list_add(&snapshot.host.qps);

	assert_non_null(qp);
	*qp = qp_of(pid, qpn, peer);
	return qp;
}

static struct rscope_local_qp *end_with(struct rscope_local_qp *qp, enum ibv_wc_status status)
{
	qp->work.error = (struct rscope_failed_work){ NOW, status, 0x81, 4096, RSCOPE_WORK_WRITE };
	qp->failed_ns = NOW;
	return qp;
}

static struct rscope_local_qp *stall(struct rscope_local_qp *qp, enum rscope_work_kind kind)
{
	qp->work.stall = (struct rscope_stalled_work){ .since_ns = NOW - SECONDS(5),
						       .until_ns = NOW,
						       .requests = 3,
						       .bytes = 64,
						       .kind = kind,
						       .polling = true,
						       .lasts = true };
	return qp;
}

static size_t diagnose(void)
{
	assert_int_equal(rscope_diagnose_next(&snapshot, &spells), 0);
	return snapshot.findings.count;
}

static const struct rscope_finding *saying(const char *id, const char *words)
{
	rscope_list_for_each(finding, &snapshot.findings)
		if (!strcmp(finding->id, id) && strstr(finding->evidence, words))
			return finding;
	fail_msg("no %s says '%s'; the first says '%s'", id, words,
		 snapshot.findings.count ? snapshot.findings.items->evidence : "");
	return snapshot.findings.items;
}

static const struct rscope_finding *only(const char *id, const char *words)
{
	assert_int_equal(diagnose(), 1);
	return saying(id, words);
}

static void each_status_and_event_has_its_finding(void **state)
{
	static const char *const by_status[IBV_WC_TM_RNDV_INCOMPLETE + 2] = {
		[IBV_WC_RETRY_EXC_ERR] = "retries-exceeded",
		[IBV_WC_RESP_TIMEOUT_ERR] = "retries-exceeded",
		[IBV_WC_RNR_RETRY_EXC_ERR] = "rnr-retries-exceeded",
		[IBV_WC_REM_ACCESS_ERR] = "remote-access-error",
		[IBV_WC_LOC_ACCESS_ERR] = "remote-access-error",
		[IBV_WC_REM_INV_REQ_ERR] = "invalid-request",
		[IBV_WC_BAD_RESP_ERR] = "invalid-request",
		[IBV_WC_REM_INV_RD_REQ_ERR] = "invalid-request",
		[IBV_WC_REM_OP_ERR] = "remote-operation-error",
		[IBV_WC_REM_ABORT_ERR] = "remote-operation-error",
	};
	static const char *const by_event[RSCOPE_FATAL_EVENTS] = {
		NULL,	       "local-error",	  "invalid-request", "remote-access-error",
		"local-error", "connection-lost",
	};
	struct rscope_local_qp *qp;

	add_qp(8, 16, 8);
	qp = add_qp(7, 17, 7);
	assert_int_equal(diagnose(), 0);
	for (size_t status = 1; status < RSCOPE_ARRAY_SIZE(by_status); status++) {
		const struct rscope_finding *finding;

		end_with(qp, status);
		finding = only(by_status[status] ?: "local-error",
			       "QP 17 of rank7[7] with 192.0.2.7 failed");
		assert_non_null(strstr(finding->evidence, "a WRITE of 4096 bytes"));
		assert_string_equal(rscope_finding_subject(finding).s, "mlx5_0/1 -> 192.0.2.7");
		assert_int_equal(finding->qps.count, 1);
		assert_int_equal(finding->severity, RSCOPE_ERROR);
	}
	*qp = qp_of(7, 17, 7);
	qp->fatal_event_ns = NOW;
	for (qp->fatal_event = 1; qp->fatal_event < RSCOPE_FATAL_EVENTS; qp->fatal_event++)
		only(by_event[qp->fatal_event], rscope_fatal_event_name(qp->fatal_event));
}

static void a_qps_past_hints_at_why_nothing_answered(void **state)
{
	struct rscope_local_qp *qp = end_with(add_qp(7, 17, 7), IBV_WC_RETRY_EXC_ERR);

	only("retries-exceeded", "tried for about 537 ms. It had worked until then");
	qp->work.largest_completed = 64;
	only("retries-exceeded", "up to 64 bytes have succeeded, and none with packets of 4096");
	qp->work.counts.completions = 0;
	only("retries-exceeded", "never have worked from GID index 3");
}

static void a_job_has_one_finding_and_another_job_its_own(void **state)
{
	for (int rank = 0; rank < 8; rank++) {
		struct rscope_local_qp *qp =
			end_with(add_qp(10 + rank, 20 + rank, 10 + rank), IBV_WC_RETRY_EXC_ERR);

		strcpy(qp->owner.job, "4711");
		qp->work.error.ns -= rank == 5;
	}
	assert_int_equal(only("retries-exceeded", "8 QPs of job 4711")->qps.first->qpn, 25);
	assert_string_equal(snapshot.findings.items->dst.s, "");
	end_with(add_qp(7, 17, 7), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(diagnose(), 2);
}

static char news[256];

static void note(const struct rscope_finding *finding, const char *what, uint64_t ns, void *context)
{
	snprintf(news + strlen(news), sizeof(news) - strlen(news), "%s %u,", what,
		 finding->owner.pid);
}

static void counters_and_a_completion_make_one_finding(void **state)
{
	struct rscope_episodes episodes;

	rscope_episodes_init(&episodes);
	episodes.timeout_ns = SECONDS(30);
	episodes.announce = note;
	/* Neither one that failed of something else, nor one that ended in order, is blamed. */
	end_with(add_qp(8, 16, 8), IBV_WC_REM_ACCESS_ERR)->unclosed_ns = NOW + SECONDS(5);
	add_qp(9, 15, 9)->gone_ns = NOW;
	count(RSCOPE_PORT_RETRIES_EXCEEDED, 1);
	assert_int_equal(diagnose(), 2);
	assert_null(rscope_finding_owner(saying("retries-exceeded", "")));
	assert_int_equal(saying("retries-exceeded", "")->suspects.count, 0);
	assert_int_equal(rscope_follow_findings(&episodes, &snapshot), 0);

	end_with(add_qp(7, 17, 7), IBV_WC_RETRY_EXC_ERR);
	assert_int_equal(diagnose(), 2);
	assert_int_equal(saying("retries-exceeded", "counters agree")->owner.pid, 7);
	assert_int_equal(rscope_follow_findings(&episodes, &snapshot), 0);
	assert_string_equal(news, "began 8,began 0,began 7,");
	assert_int_equal(snapshot.findings.count, 2);
	rscope_episodes_free(&episodes);
}

static void the_kernel_tells_a_failure_from_a_close(void **state)
{
	struct rscope_local_qp *qp = add_qp(7, 17, 7);

	qp->work = (struct rscope_work){ 0 };
	qp->kernel_traced = true;
	qp->failed_ns = qp->times.err_ns = NOW - SECONDS(1);
	qp->unclosed_ns = NOW;
	assert_int_equal(diagnose(), 0);
	qp->times.err_ns = 0;
	only("qp-error", "QP 17 of rank7[7] with 192.0.2.7");
	count(RSCOPE_PORT_RETRIES_EXCEEDED, 1);
	spells.previous_ns = NOW - SECONDS(2);
	only("retries-exceeded", "QP 17 of rank7[7] with 192.0.2.7");
}

static void a_stall_is_as_bad_as_what_became_of_it(void **state)
{
	struct rscope_local_qp *qp = stall(add_qp(7, 17, 7), RSCOPE_WORK_WRITE);

	assert_int_equal(
		only("qp-stalled", "with 192.0.2.7 has waited 5.00 s for a WRITE")->severity,
		RSCOPE_ERROR);
	assert_int_equal(snapshot.findings.items->began_ns, NOW - SECONDS(5));
	qp->work.stall.lasts = false;
	assert_int_equal(only("qp-stalled", "never completed")->severity, RSCOPE_ERROR);
	qp->work.completed_ns = NOW;
	assert_int_equal(only("qp-stalled", "then went on")->severity, RSCOPE_WARNING);
	qp->work.stall.polling = false;
	assert_int_equal(diagnose(), 0);
	stall(qp, RSCOPE_WORK_WRITE)->work.stall.polling = false;
	assert_int_equal(only("qp-stalled", "is not polling")->severity, RSCOPE_INFO);
	end_with(stall(qp, RSCOPE_WORK_WRITE), IBV_WC_RETRY_EXC_ERR);
	only("retries-exceeded", "QP 17");
}

static void rnr_naks_explain_only_a_stalled_send(void **state)
{
	stall(add_qp(7, 17, 7), RSCOPE_WORK_SEND);
	stall(add_qp(8, 18, 8), RSCOPE_WORK_READ);
	count(RSCOPE_PORT_RNR_NAKS, 100);
	assert_int_equal(diagnose(), 3);
	assert_int_equal(
		saying("receiver-not-ready", "QP 17 of rank7[7] with 192.0.2.7")->qps.count, 1);
	assert_int_equal(saying("qp-stalled", "the peer has no receive posted")->owner.pid, 7);
	assert_null(strstr(saying("qp-stalled", "QP 18")->evidence, "receive"));
}

static void add_gid(uint32_t index, struct rscope_addr address)
{
	struct rscope_gid *gid = rscope_list_add(&port->gids);

	assert_non_null(gid);
	*gid = (struct rscope_gid){ .address = address, .index = index, .type = "RoCE v2" };
}

static struct rscope_attempts attempts(void)
{
	return (struct rscope_attempts){ .owner = { 7, "rank7" },
					 .device = "mlx5_0",
					 .count = 1,
					 .first_ns = NOW,
					 .last_ns = NOW };
}

static void a_failed_verb_has_its_cause_and_remedy(void **state)
{
	struct rscope_failed_verb *verb = rscope_list_add(&snapshot.host.failed_verbs);

	assert_non_null(verb);
	*verb = (struct rscope_failed_verb){
		attempts(),	      "ibv_reg_mr",	      ENOMEM,
		RSCOPE_CAUSE_MEMLOCK, .asked_bytes = 1 << 20, .pinned_bytes = 8192,
		.limit_bytes = 65536
	};
	assert_non_null(strstr(
		only("verb-failed",
		     "ENOMEM for rank7[7]. It asked to pin 1024 KiB, on top of 8, and its memlock limit ('ulimit -l') is 64 KiB.")
			->advice,
		"ulimit -l unlimited"));

	add_gid(1, link_local);
	add_gid(3, host(1));
	*verb = (struct rscope_failed_verb){ attempts(),
					     "ibv_modify_qp",
					     ENODATA,
					     RSCOPE_CAUSE_EMPTY_GID,
					     .has_gid_index = true,
					     .gid_index = 5 };
	verb->attempts.qpn = 17;
	verb->attempts.peer.address = host(7);
	assert_int_equal(
		only("verb-failed",
		     "for QP 17 of rank7[7], towards 192.0.2.7. GID index 5 is empty. Index 3 has the routable 192.0.2.1.")
			->qps.first->qpn,
		17);
	verb->cause = RSCOPE_CAUSE_NO_NEIGHBOUR;
	verb->gid_index = 1;
	assert_non_null(
		strstr(only("verb-failed", "link-local fe80::1")->advice, "NCCL_IB_GID_INDEX"));

	*verb = (struct rscope_failed_verb){ attempts(), "ibv_create_qp", .error = EINVAL };
	assert_int_equal(only("verb-failed", "Libraries")->severity, RSCOPE_INFO);
}

static void a_connect_has_failed_unless_a_retry_gets_through(void **state)
{
	struct rscope_failed_connect *failed = rscope_list_add(&snapshot.host.failed_connects);

	assert_non_null(failed);
	*failed = (struct rscope_failed_connect){ attempts(), RSCOPE_CONNECT_REJECTED,
						  .reject_reason = 8 };
	failed->attempts.peer = (struct rscope_qp_peer){ host(7), 4420 };
	assert_int_equal(diagnose(), 0);
	snapshot.now_ns += SECONDS(2);
	only("connection-rejected",
	     "rank7[7] to 192.0.2.7:4420 failed: it was rejected with reason 8, nothing listens");
	failed->outcome = RSCOPE_CONNECT_UNANSWERED;
	only("connection-failed", "no answer");
	failed->connected_ns = snapshot.now_ns;
	assert_int_equal(diagnose(), 0);
}

static void a_link_local_gid_is_wrong_only_towards_a_routed_peer(void **state)
{
	struct rscope_local_qp *qp = add_qp(7, 17, 7);

	qp->path.source = link_local;
	assert_int_equal(diagnose(), 0);
	qp->work = (struct rscope_work){ 0 };
	assert_int_equal(only("link-local-gid", "GID index 3, the link-local fe80::1")->severity,
			 RSCOPE_WARNING);
	qp->peer.address = link_local;
	assert_int_equal(diagnose(), 0);
}

static void a_class_is_wrong_only_where_pfc_protects_others(void **state)
{
	struct rscope_local_qp *qp = add_qp(7, 17, 7);

	assert_int_equal(diagnose(), 0);
	port->protected_dscps = 0xffULL << 24;
	only("dscp-mismatch", "Traffic class 104, DSCP 26, is protected");
	qp->path.traffic_class = 106;
	assert_int_equal(diagnose(), 0);
	qp->path.traffic_class = 0;
	qp->peer.address = qp->path.source;
	assert_int_equal(diagnose(), 0);
}

static void qps_share_a_port_only_while_they_are_there_together(void **state)
{
	for (int i = 0; i < 4; i++) {
		struct rscope_local_qp *qp = add_qp(7, 17 + i, 7);

		qp->path.source_port = 49157;
		qp->times.rtr_ns = SECONDS(10 * (i + 1));
		qp->gone_ns = qp->times.rtr_ns + SECONDS(5);
	}
	assert_int_equal(diagnose(), 0);
	rscope_list_for_each(qp, &snapshot.host.qps)
		qp->gone_ns = NOW;
	assert_int_equal(
		only("shared-source-port", "4 of 4 QPs use UDP source port 49157")->qps.count, 4);
	snapshot.host.qps.items->peer.address = host(8);
	assert_int_equal(diagnose(), 0);
}

static void join(struct rscope_local_qp *qps, size_t count)
{
	assert_int_equal(rscope_join_qps(&snapshot.host, &(rscope_told_qps){ qps, count, count }),
			 0);
}

static void sources_fill_one_row_for_each_life_of_a_number(void **state)
{
	struct rscope_local_qp *row = add_qp(7, 17, 7), lives[] = { *row, *row },
			       other = qp_of(8, 17, 8);

	*row = (struct rscope_local_qp){ .device = "mlx5_0",
					 .port = 1,
					 .qpn = 17,
					 .state = "ERR",
					 .failed_ns = NOW,
					 .owner = row->owner,
					 .listed = true };
	lives[0].gone_ns = SECONDS(4);
	lives[1].times.created_ns = SECONDS(5);
	lives[1].peer.address = host(9);
	lives[1].work.counts.completions = 60;
	join(lives, 2);
	join(lives, 2);
	assert_int_equal(snapshot.host.qps.count, 2);
	row = snapshot.host.qps.items;
	assert_string_equal(rscope_qp_text(row).s, "QP 17 of rank7[7] with 192.0.2.9");
	assert_string_equal(row->state, "ERR");
	assert_int_equal(row[0].work.counts.completions, 60);
	assert_int_equal(row[1].gone_ns, SECONDS(4));
	join(&other, 1);
	assert_int_equal(snapshot.host.qps.count, 3);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(each_status_and_event_has_its_finding),
		CASE(a_qps_past_hints_at_why_nothing_answered),
		CASE(a_job_has_one_finding_and_another_job_its_own),
		CASE(counters_and_a_completion_make_one_finding),
		CASE(the_kernel_tells_a_failure_from_a_close),
		CASE(a_stall_is_as_bad_as_what_became_of_it),
		CASE(rnr_naks_explain_only_a_stalled_send),
		CASE(a_failed_verb_has_its_cause_and_remedy),
		CASE(a_connect_has_failed_unless_a_retry_gets_through),
		CASE(a_link_local_gid_is_wrong_only_towards_a_routed_peer),
		CASE(a_class_is_wrong_only_where_pfc_protects_others),
		CASE(qps_share_a_port_only_while_they_are_there_together),
		CASE(sources_fill_one_row_for_each_life_of_a_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

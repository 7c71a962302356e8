// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Records that Soft-RoCE never gives: other drivers', InfiniBand's, fatal events, and floods. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdio.h>

#include "host/trace/traced.h"
#include "rig.h"

#define AH_INFINIBAND 1

static struct rscope_traced traced;
static struct rscope_snapshot snapshot;
static struct rscope_host *const seen = &snapshot.host;
static struct rscope_owned_record next;
static struct rscope_record *const record = &next.record;

static int setup(void **state)
{
	rscope_traced_init(&traced);
	snapshot = (struct rscope_snapshot){ .now_ns = RSCOPE_SECOND };
	return 0;
}

static int teardown(void **state)
{
	rscope_traced_clear(&traced);
	rscope_host_free(seen);
	return 0;
}

/* Of process 77, or of a module once the caller says so. */
static void begin(enum rscope_record_kind kind, uint32_t qpn)
{
	next = (struct rscope_owned_record){
		.record = { .ns = ++snapshot.now_ns,
			    .kind = kind,
			    .device = "mlx5_0",
			    .driver = RDMA_DRIVER_MLX5,
			    .port = 1,
			    .qpn = qpn,
			    .qp_type = IBV_QPT_RC,
			    .qp = qpn,
			    .send_cq = qpn / 2 },
		.owner = { .pid = 77, .name = "train" },
	};
}

static void of_module(const char *name)
{
	next.owner = (struct rscope_traced_owner){ .is_module = true };
	snprintf(next.owner.name, sizeof(next.owner.name), "%s", name);
}

static void send_it(void)
{
	rscope_traced_add(&traced, &next, sizeof(next));
}

static void tell(enum rscope_record_kind kind, uint32_t qpn, uint32_t code)
{
	begin(kind, qpn);
	record->code = code;
	send_it();
}

static void begin_cm(uint32_t qpn, uint32_t code, int status)
{
	struct sockaddr_in remote = { .sin_family = AF_INET,
				      .sin_port = htons(4420),
				      .sin_addr = { htonl(0xc0000207) } };

	begin(RSCOPE_CM_EVENT, qpn);
	record->code = code;
	record->status = status;
	record->role = RSCOPE_CM_ACTIVE;
	memcpy(&record->remote, &remote, sizeof(remote));
}

static void show_after(uint64_t seconds)
{
	snapshot.now_ns += seconds * RSCOPE_SECOND;
	seen->qps.count = 0;
	assert_int_equal(rscope_traced_show(&traced, &snapshot), 0);
}

static const struct rscope_local_qp *row(uint32_t qpn)
{
	rscope_list_for_each(qp, &seen->qps)
		if (qp->qpn == qpn)
			return qp;
	fail_msg("no QP %u", qpn);
	abort();
}

static void only_drivers_that_fill_in_a_query_are_believed(void **state)
{
	const uint32_t drivers[] = { RDMA_DRIVER_MLX5, RDMA_DRIVER_IRDMA, RDMA_DRIVER_SIW };

	for (uint32_t i = 0; i < RSCOPE_ARRAY_SIZE(drivers); i++) {
		begin(RSCOPE_QP_QUERIED, 10 + i);
		record->driver = drivers[i];
		record->attributes =
			(struct rscope_traced_attributes){ .state = RSCOPE_QPS_RTS,
							   .address_type = AH_INFINIBAND,
							   .dlid = 332,
							   .mtu = IBV_MTU_4096,
							   .timeout = 18,
							   .dgid = { { 1, 2, 3, 4 } } };
		send_it();
	}
	show_after(1);
	assert_string_equal(rscope_qp_text(row(10)).s, "QP 10 of train[77] with lid:332");
	assert_int_equal(row(10)->path.mtu, 4096);
	assert_int_equal(row(10)->retries.timeout, 18);
	assert_false(row(10)->path.has_grh || row(10)->path.source_port);
	for (uint32_t qpn = 11; qpn <= 12; qpn++)
		assert_false(row(qpn)->path.known || row(qpn)->retries.known ||
			     rscope_peer_is_known(&row(qpn)->peer) || *row(qpn)->state);
}

static void the_first_fatal_event_ends_a_qp_and_an_overrun_those_of_its_cq(void **state)
{
	for (uint32_t qpn = 10; qpn <= 15; qpn++)
		tell(RSCOPE_QP_CREATED, qpn, 0);
	tell(RSCOPE_QP_EVENT, 10, IBV_EVENT_QP_ACCESS_ERR);
	tell(RSCOPE_QP_EVENT, 10, IBV_EVENT_QP_FATAL);
	tell(RSCOPE_QP_EVENT, 11, IBV_EVENT_QP_REQ_ERR);
	tell(RSCOPE_CQ_EVENT, 12, IBV_EVENT_CQ_ERR);
	tell(RSCOPE_QP_EVENT, 14, IBV_EVENT_QP_LAST_WQE_REACHED);
	tell(RSCOPE_QP_EVENT, 15, IBV_EVENT_QP_FATAL);
	show_after(1);
	assert_int_equal(row(10)->fatal_event, RSCOPE_EVENT_QP_ACCESS_ERR);
	assert_string_equal(row(10)->state, "ERR");
	assert_int_equal(row(11)->fatal_event, RSCOPE_EVENT_QP_REQ_ERR);
	assert_int_equal(row(12)->fatal_event, RSCOPE_EVENT_CQ_ERR);
	assert_int_equal(row(13)->fatal_event, RSCOPE_EVENT_CQ_ERR);
	assert_false(rscope_qp_is_troubled(row(14)));
	assert_int_equal(row(15)->fatal_event, RSCOPE_EVENT_QP_FATAL);
	assert_string_equal(seen->events.items[0].text,
			    "IBV_EVENT_QP_ACCESS_ERR on QP 10 of train[77]");
}

static void a_troubled_qp_outlasts_time_and_any_number_of_healthy_ones(void **state)
{
	for (uint32_t qpn = 10; qpn < 10 + 1 + RSCOPE_MAX_GONE_QPS + 5; qpn++) {
		tell(RSCOPE_QP_CREATED, qpn, 0);
		if (qpn == 10)
			tell(RSCOPE_QP_EVENT, qpn, IBV_EVENT_QP_FATAL);
		tell(RSCOPE_QP_DESTROYED, qpn, 0);
	}
	show_after(1);
	assert_int_equal(seen->qps.count, 1 + RSCOPE_MAX_GONE_QPS);
	assert_int_equal(traced.qps.forgotten, 5);
	show_after(3600);
	assert_int_equal(seen->qps.count, 1);
	assert_true(row(10)->gone_ns && row(10)->fatal_event);
}

static void after_lost_records_a_qp_stays_only_if_it_is_told_of_again(void **state)
{
	tell(RSCOPE_QP_CREATED, 10, 0);
	tell(RSCOPE_QP_CREATED, 11, 0);
	rscope_doubt_traced_qps(&traced.qps, snapshot.now_ns);
	tell(RSCOPE_QP_QUERIED, 11, 0);
	show_after(61);
	assert_int_equal(seen->qps.count, 1);
	assert_true(row(11)->times.created_ns);
}

static void healthy_connects_do_not_push_out_the_event_that_matters(void **state)
{
	uint32_t pid = 100;

	tell(RSCOPE_QP_EVENT, 10, IBV_EVENT_QP_FATAL);
	for (int minute = 0; minute < 20; minute++) {
		for (int i = 0; i < 500; i++) {
			begin_cm(0, RSCOPE_CM_ESTABLISHED, 0);
			next.owner.pid = pid++;
			send_it();
		}
		show_after(61);
	}
	assert_string_equal(seen->events.items[0].kind, "async");
	assert_in_range(seen->event_serial, RSCOPE_KEPT_EVENTS + 1, 20 * 20);
	assert_non_null(strstr(seen->events.items[seen->events.count - 1].text, "483 more"));
}

static void a_retry_that_works_closes_only_its_own_failures(void **state)
{
	for (uint32_t i = 0; i < 4; i++) {
		begin_cm(0, RSCOPE_CM_UNREACHABLE, -ETIMEDOUT);
		next.owner.pid += i == 3;
		send_it();
	}
	begin_cm(0, RSCOPE_CM_REJECTED, 28);
	record->role = RSCOPE_CM_PASSIVE;
	send_it();
	begin_cm(0, RSCOPE_CM_CONNECT_RESPONSE, 0);
	send_it();
	show_after(1);
	assert_int_equal(seen->failed_connects.count, 2);
	assert_int_equal(seen->failed_connects.items[0].outcome, RSCOPE_CONNECT_UNANSWERED);
	assert_int_equal(seen->failed_connects.items[0].attempts.count, 3);
	assert_true(seen->failed_connects.items[0].connected_ns);
	assert_false(seen->failed_connects.items[1].connected_ns);
}

static void a_cm_id_cannot_claim_the_qp_of_another_process(void **state)
{
	tell(RSCOPE_QP_CREATED, 10, 0);
	begin_cm(10, RSCOPE_CM_ESTABLISHED, 0);
	next.owner.pid++;
	send_it();
	show_after(1);
	assert_string_equal(rscope_qp_text(row(10)).s, "QP 10 of train[77]");
}

static void nvme_loses_a_connection_in_recovery_and_not_in_a_reset(void **state)
{
	for (uint32_t qpn = 10; qpn <= 12; qpn++) {
		begin(RSCOPE_QP_CREATED, qpn);
		of_module("rdma_cm");
		send_it();
		begin_cm(qpn, qpn == 11 ? RSCOPE_CM_DISCONNECTED : RSCOPE_CM_ESTABLISHED, 0);
		of_module("nvme_rdma");
		send_it();
		begin(RSCOPE_QP_MODIFIED, qpn);
		of_module("rdma_cm");
		record->attributes = (struct rscope_traced_attributes){ .mask = RSCOPE_ATTR_STATE,
									.state = RSCOPE_QPS_ERR };
		snprintf(record->work, sizeof(record->work), "%s [nvme_rdma]",
			 qpn == 12 ? "nvme_rdma_reset_ctrl_work" : "nvme_rdma_error_recovery_work");
		send_it();
	}
	show_after(1);
	assert_string_equal(rscope_qp_text(row(10)).s, "QP 10 of [nvme_rdma] with 192.0.2.7:4420");
	assert_int_equal(row(10)->fatal_event, RSCOPE_EVENT_RECOVERY);
	assert_int_equal(row(11)->fatal_event, RSCOPE_EVENT_RECOVERY);
	assert_false(rscope_qp_is_troubled(row(12)));
}

static void fail_verb(enum rscope_traced_verb verb, int error, struct rscope_failed_step step)
{
	begin(RSCOPE_VERB_FAILED, 0);
	record->code = verb;
	record->status = error;
	record->failure = step;
	record->failure.error = error;
	send_it();
}

static void causes_are_named_only_on_evidence_and_probes_are_left_out(void **state)
{
	struct rscope_failed_step pin = { .step = RSCOPE_PINNING,
					  .asked_bytes = 1 << 20,
					  .limit_bytes = UINT64_MAX };

	fail_verb(RSCOPE_REG_DMABUF_MR, EBADF, (struct rscope_failed_step){ 0 });
	fail_verb(RSCOPE_CREATE_QP, EOPNOTSUPP, (struct rscope_failed_step){ 0 });
	fail_verb(RSCOPE_REG_MR, ENOMEM, pin);
	pin.limit_bytes = 0;
	fail_verb(RSCOPE_CREATE_CQ, EPERM, pin);
	fail_verb(RSCOPE_CREATE_AH, ENETUNREACH,
		  (struct rscope_failed_step){ .step = RSCOPE_FINDING_NEIGHBOUR });
	show_after(1);
	assert_int_equal(seen->failed_verbs.count, 3);
	assert_int_equal(seen->failed_verbs.items[0].cause, RSCOPE_CAUSE_UNKNOWN);
	assert_int_equal(seen->failed_verbs.items[1].cause, RSCOPE_CAUSE_MEMLOCK);
	assert_string_equal(seen->failed_verbs.items[1].verb, "ibv_create_cq");
	assert_int_equal(seen->failed_verbs.items[2].cause, RSCOPE_CAUSE_NO_ROUTE);
	for (int error = 1000; error < 1000 + RSCOPE_KEPT_FAILURES; error++)
		fail_verb(RSCOPE_ALLOC_PD, error, (struct rscope_failed_step){ 0 });
	show_after(1);
	assert_int_equal(seen->failed_verbs.count, RSCOPE_KEPT_FAILURES);
	assert_int_equal(traced.failures.forgotten, 3);
}

static void an_owners_text_is_defused_and_a_stranger_is_no_module(void **state)
{
	begin(RSCOPE_QP_CREATED, 10);
	next.owner = (struct rscope_traced_owner){
		.pid = 5, .name = "a\033[2J", .levels = 2, .cgroup = { "job_9", "slurm\a" }
	};
	send_it();
	begin(RSCOPE_QP_CREATED, 11);
	next.owner.pid = 0;
	send_it();
	show_after(1);
	assert_string_equal(rscope_owner_text(&row(10)->owner).s, "a?[2J[5] job 9");
	assert_string_equal(row(10)->owner.cgroup, "/slurm?/job_9");
	assert_false(rscope_owner_is_known(&row(11)->owner));
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_drivers_that_fill_in_a_query_are_believed),
		CASE(the_first_fatal_event_ends_a_qp_and_an_overrun_those_of_its_cq),
		CASE(a_troubled_qp_outlasts_time_and_any_number_of_healthy_ones),
		CASE(after_lost_records_a_qp_stays_only_if_it_is_told_of_again),
		CASE(healthy_connects_do_not_push_out_the_event_that_matters),
		CASE(a_retry_that_works_closes_only_its_own_failures),
		CASE(a_cm_id_cannot_claim_the_qp_of_another_process),
		CASE(nvme_loses_a_connection_in_recovery_and_not_in_a_reset),
		CASE(causes_are_named_only_on_evidence_and_probes_are_left_out),
		CASE(an_owners_text_is_defused_and_a_stranger_is_no_module),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

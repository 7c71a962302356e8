// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The engine's counts against a model of RC, over many seeds. */
#include "random.h"
#include "rc_model.h"

#define SEEDS 500

static struct rc_model model;

static void clean_link(uint64_t *random)
{
	memset(&model, 0, sizeof(model));
	model.random = random;
	model.ip_ids = random_chance(random, 50);
	model.coalesce_ns = random_chance(random, 50) ? random_between(random, 1, 5000) : 0;
	for (int leg = 0; leg < RC_LEGS; leg++)
		model.legs[leg].delay_ns = 100 << random_between(random, 0, 10);
}

static uint32_t some_percent(void)
{
	return random_between(model.random, 1, 8);
}

static const struct rc_truth *run_one_qp(bool reads)
{
	struct rc_qp *qp = rc_add_qp(&model, reads);

	if (random_chance(model.random, 50))
		qp->ends.port = derived_port(qp->ends.requester_qpn, qp->ends.responder_qpn);
	rc_run(&model);
	return &qp->truth;
}

static const struct rscope_flow *the_flow(void)
{
	return flow_to(model.qps[0].ends.responder_qpn);
}

/* What the wire shows outright is exact, whatever the link does. */
static void assert_plain_counts(const struct rc_truth *truth)
{
	assert_total(FRAMES, truth->frames);
	assert_total(CAPTURE_COPIES, truth->copies);
	assert_total(NAKS_SEQUENCE, truth->naks_sequence);
	assert_total(NAKS_RNR, truth->naks_rnr);
	assert_total(RESTARTS, 0);
	assert_memory_equal(rig.snapshot.totals.operations, truth->operations,
			    sizeof(truth->operations));
}

static void assert_paired(void)
{
	assert_int_equal(rig.snapshot.flows.count, 1);
	assert_int_equal(the_flow()->src_qpn, model.qps[0].ends.requester_qpn);
}

static int ascending(const void *left, const void *right)
{
	return rscope_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Resends and deep pipelines leave some requests untimed, but every sample is a true one. */
static void assert_true_rtts(struct rc_truth *truth)
{
	static const unsigned int percentiles[] = { 50, 90, 99 };
	const struct rscope_slim_histogram *rtt = &the_flow()->rtt;
	size_t count = truth->rtt_count;

	assert_in_range(rtt->samples, 0, count);
	if (!rtt->samples)
		return;
	qsort(truth->rtts, count, sizeof(*truth->rtts), ascending);
	assert_non_null(bsearch(&rtt->min_ns, truth->rtts, count, sizeof(uint64_t), ascending));
	assert_non_null(bsearch(&rtt->max_ns, truth->rtts, count, sizeof(uint64_t), ascending));
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(percentiles) && rtt->samples == count; i++)
		assert_within_7_percent(rscope_slim_quantile(rtt, percentiles[i] / 100.0),
					truth->rtts[(count * percentiles[i] + 99) / 100 - 1]);
}

static void assert_not_found(const char *id)
{
	if (find_finding(id))
		fail_msg("%s: %s", id, finding(id)->evidence);
}

/* The run ends with everything acknowledged. */
static void assert_no_errors(void)
{
	for (size_t i = 0; i < rig.snapshot.findings.count; i++)
		if (rig.snapshot.findings.items[i].severity == RSCOPE_ERROR)
			assert_not_found(rig.snapshot.findings.items[i].id);
}

static void a_clean_link_is_exact_and_has_no_findings(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	truth = run_one_qp(true);
	assert_plain_counts(truth);
	assert_paired();
	assert_total(PSN_GAPS, 0);
	assert_total(RETRANSMITTED, 0);
	assert_findings("");
	assert_true_rtts(&model.qps[0].truth);
	if (model.qps[0].window <= 16)
		assert_int_equal(the_flow()->rtt.samples, truth->rtt_count);
}

static void loss_after_the_tap_is_exact(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.legs[TAP_TO_RESPONDER].drop = some_percent();
	truth = run_one_qp(true);
	assert_plain_counts(truth);
	assert_paired();
	assert_total(PSN_GAPS, 0);
	assert_total(RETRANSMITTED, truth->resends);
	assert_total(LOSSES_BEFORE, 0);
	assert_total(LOSSES_AFTER, truth->naks_sequence);
	assert_total(TIMEOUTS, truth->timeouts);
	assert_int_equal(!!find_finding("packet-loss"), !!truth->naks_sequence);
	assert_not_found("capture-loss");
	assert_not_found("reordering");
	assert_no_errors();
	assert_true_rtts(&model.qps[0].truth);
}

/* A resend that is the first of its PSN to reach the tap may look like any new request. */
static void loss_before_the_tap_shows_as_gaps(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.legs[REQUESTER_TO_TAP].drop = some_percent();
	truth = run_one_qp(false);
	assert_plain_counts(truth);
	assert_paired();
	assert_total(PSN_GAPS, truth->request_gaps);
	assert_in_range(total(RSCOPE_RETRANSMITTED), truth->repeats, truth->resends);
	assert_total(LOSSES_AFTER, 0);
	if (total(RSCOPE_LOSSES_BEFORE) && find_finding("timeout-retransmit"))
		assert_int_not_equal(finding("timeout-retransmit")->place, RSCOPE_RESPONDERS_SIDE);
	assert_not_found("capture-loss");
	assert_not_found("reordering");
	assert_no_errors();
	assert_true_rtts(&model.qps[0].truth);
}

static void lost_responses_are_the_networks(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.legs[random_chance(random, 50) ? RESPONDER_TO_TAP : TAP_TO_REQUESTER].drop =
		some_percent();
	truth = run_one_qp(true);
	assert_plain_counts(truth);
	assert_paired();
	/* A READ that went untimed can be passed over unnoticed. */
	assert_in_range(total(RSCOPE_PSN_GAPS), 0, truth->response_gaps);
	assert_total(RETRANSMITTED, truth->resends);
	assert_not_found("capture-loss");
	assert_not_found("reordering");
	assert_no_errors();
	assert_true_rtts(&model.qps[0].truth);
}

static void a_slow_receiver_is_not_the_networks_fault(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.not_ready = 3 * some_percent();
	truth = run_one_qp(true);
	assert_plain_counts(truth);
	assert_total(PSN_GAPS, 0);
	assert_total(RETRANSMITTED, truth->resends);
	assert_findings(truth->naks_rnr ? "receiver-not-ready" : "");
}

static void duplicates_with_ip_ids_are_copies(uint64_t *random)
{
	clean_link(random);
	model.ip_ids = true;
	model.legs[REQUESTER_TO_TAP].duplicate = 3 * some_percent();
	model.legs[RESPONDER_TO_TAP].duplicate = 3 * some_percent();
	assert_plain_counts(run_one_qp(false));
	assert_total(PSN_GAPS, 0);
	assert_total(RETRANSMITTED, 0);
	assert_findings("");
}

/* A packet that is so late that a NAK has asked for it looks like the resend. */
static void reordering_is_not_the_captures_fault(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.legs[REQUESTER_TO_TAP].reorder = some_percent();
	truth = run_one_qp(false);
	assert_plain_counts(truth);
	assert_total(PSN_GAPS, truth->request_gaps);
	assert_in_range(total(RSCOPE_RETRANSMITTED), truth->repeats,
			truth->resends + truth->overtaken);
	assert_in_range(total(RSCOPE_REORDERED), 0, truth->overtaken);
	assert_not_found("capture-loss");
	assert_no_errors();
}

static void every_hazard_at_once_keeps_the_counts(uint64_t *random)
{
	const struct rc_truth *truth;

	clean_link(random);
	model.ip_ids = true;
	model.not_ready = some_percent();
	for (int leg = 0; leg < RC_LEGS; leg++) {
		model.legs[leg].drop = random_between(random, 0, 3);
		model.legs[leg].reorder = random_between(random, 0, 3);
		model.legs[leg].duplicate = leg == REQUESTER_TO_TAP ? some_percent() : 0;
	}
	truth = run_one_qp(true);
	assert_plain_counts(truth);
	assert_paired();
	assert_in_range(total(RSCOPE_PSN_GAPS), 0, truth->request_gaps + truth->response_gaps);
	assert_in_range(total(RSCOPE_RETRANSMITTED), truth->repeats,
			truth->resends + truth->overtaken);
	assert_not_found("capture-loss");
	assert_no_errors();
}

static void a_lossy_capture_is_never_blamed_on_the_network(uint64_t *random)
{
	const struct rc_truth *truth;
	bool reads = random_chance(random, 50);

	clean_link(random);
	model.capture_loss = random_between(random, 1, 80);
	truth = run_one_qp(reads);
	assert_plain_counts(truth);
	assert_total(RETRANSMITTED, 0);
	if (!reads)
		assert_total(PSN_GAPS, truth->request_gaps);
	if (total(RSCOPE_PSN_GAPS) && the_flow()->pairing)
		assert_findings("capture-loss");
	else if (!find_finding("capture-loss"))
		assert_findings("");
	assert_in_range(rig.snapshot.findings.count, 0, 1);
}

static void run_several_qps(uint64_t *random)
{
	bool from_zero = random_chance(random, 50), derived = random_chance(random, 50);
	uint32_t count = random_between(random, 2, RC_MAX_QPS - 1);

	while (model.qp_count < count) {
		struct rc_qp *qp = rc_add_qp(&model, true);

		qp->start_ns = random_between(random, 0, 20000);
		if (from_zero)
			qp->first_psn = 0;
		if (derived)
			qp->ends.port =
				derived_port(qp->ends.requester_qpn, qp->ends.responder_qpn);
	}
	rc_run(&model);
}

/*
 * While only its responses have passed, a QP with its rivals' PSNs cannot be told from them. Its
 * port is no help, since NICs may use another for each direction. Then only the totals are sure.
 */
static bool has_unseen_twin(void)
{
	for (const struct rc_qp *qp = model.qps; qp < model.qps + model.qp_count; qp++)
		for (const struct rc_qp *rival = model.qps; rival < model.qps + model.qp_count;
		     rival++)
			if (qp->answered_unseen && rival != qp &&
			    llabs((long long)qp->first_psn - rival->first_psn) < RC_MAX_PSNS)
				return true;
	return false;
}

/* A port that is derived from the QP numbers undoes a wrong pair, at the QP's next response. */
static bool can_be_put_right(const struct rc_qp *qp)
{
	return qp->ends.port == derived_port(qp->ends.requester_qpn, qp->ends.responder_qpn);
}

static void assert_no_wrong_pairs(void)
{
	uint64_t frames = 0;

	for (const struct rc_qp *qp = model.qps; qp < model.qps + model.qp_count; qp++) {
		const struct rscope_flow *flow;

		frames += qp->truth.frames;
		if (!qp->requests_tapped || (has_unseen_twin() && !can_be_put_right(qp)))
			continue;
		flow = flow_to(qp->ends.responder_qpn);
		if (flow->src_qpn != RSCOPE_NO_QPN)
			assert_int_equal(flow->src_qpn, qp->ends.requester_qpn);
	}
	assert_total(FRAMES, frames);
}

/* Four QPs on one port are a finding of their own. */
static void assert_healthy(void)
{
	int sharers = 0;

	for (const struct rc_qp *qp = model.qps; qp < model.qps + model.qp_count; qp++)
		sharers += qp->requests_tapped && !can_be_put_right(qp);
	assert_findings(sharers >= 4 ? "shared-source-port" : "");
}

static void several_qps_are_never_wrongly_paired(uint64_t *random)
{
	clean_link(random);
	run_several_qps(random);
	assert_no_wrong_pairs();
	assert_healthy();
}

static void qps_joined_midway_are_never_wrongly_paired(uint64_t *random)
{
	clean_link(random);
	model.tap_from_ns = random_between(random, 0, 100000);
	run_several_qps(random);
	assert_no_wrong_pairs();
	assert_no_errors();
	if (!has_unseen_twin())
		assert_healthy();
}

static void qps_on_a_lossy_link_are_never_wrongly_paired(uint64_t *random)
{
	clean_link(random);
	for (int leg = 0; leg < RC_LEGS; leg++)
		model.legs[leg].drop = random_between(random, 0, 2);
	run_several_qps(random);
	assert_no_wrong_pairs();
	assert_no_errors();
}

/* An argument picks properties by a pattern with wildcards. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		PROPERTY(a_clean_link_is_exact_and_has_no_findings, SEEDS),
		PROPERTY(loss_after_the_tap_is_exact, SEEDS),
		PROPERTY(loss_before_the_tap_shows_as_gaps, SEEDS),
		PROPERTY(lost_responses_are_the_networks, SEEDS),
		PROPERTY(a_slow_receiver_is_not_the_networks_fault, SEEDS),
		PROPERTY(duplicates_with_ip_ids_are_copies, SEEDS),
		PROPERTY(reordering_is_not_the_captures_fault, SEEDS),
		PROPERTY(every_hazard_at_once_keeps_the_counts, SEEDS),
		PROPERTY(a_lossy_capture_is_never_blamed_on_the_network, SEEDS),
		PROPERTY(several_qps_are_never_wrongly_paired, SEEDS),
		PROPERTY(qps_joined_midway_are_never_wrongly_paired, SEEDS),
		PROPERTY(qps_on_a_lossy_link_are_never_wrongly_paired, SEEDS),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

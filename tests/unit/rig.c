// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rig.h"

#include <inttypes.h>
#include <stdio.h>

#include "source/capture/native.h"
#include "twin.h"

#define DEFAULT_MAX_FLOWS 1024
#define START_NS (1000 * SECOND)

struct rig rig;
const struct connection a_to_b = { HOST_A, HOST_B, 17, 34, 50000 };

static void stop(void)
{
	if (!rig.engine)
		return;
	rscope_collector_free(&rig.collector);
	rscope_snapshot_free(&rig.snapshot);
	rscope_native_free(rig.engine);
	twin_stop();
	rig.engine = NULL;
}

void rig_restart(const struct rig_options *options)
{
	struct rig_options chosen = options ? *options : (struct rig_options){ 0 };

	stop();
	chosen.engine.max_flows = chosen.engine.max_flows ?: DEFAULT_MAX_FLOWS;
	rig.arrival = (struct rscope_arrival){ .now = START_NS };
	rig.snap_length = FRAME_ROOM;
	rig.snapshot = (struct rscope_snapshot){ .start_ns = START_NS,
						 .max_flows = chosen.engine.max_flows };
	rig.engine = rscope_native_new(&chosen.engine);
	assert_non_null(rig.engine);
	rscope_collector_init(&rig.collector, &chosen.collector, rscope_native_tables(rig.engine),
			      &rig.snapshot);
	twin_start(chosen.engine, &chosen.collector);
}

int rig_setup(void **state)
{
	rig_restart(NULL);
	return 0;
}

int rig_teardown(void **state)
{
	if (rig.seed)
		print_error("To try the failing seed alone, set SEED=%" PRIu64 ".\n", rig.seed);
	rig.seed = 0;
	stop();
	return 0;
}

void try_property(void **state)
{
	const struct property *property = *state;
	const char *only = getenv("SEED");
	uint64_t first = only ? strtoull(only, NULL, 0) : 1, last = only ? first : property->seeds;

	rig.tracing = only;
	for (rig.seed = first; rig.seed <= last; rig.seed++) {
		uint64_t random = rig.seed;

		rig_restart(NULL);
		property->holds(&random);
	}
	rig.seed = 0;
}

void pass_time(uint64_t ns)
{
	rig.arrival.now += ns;
}

void feed(void)
{
	uint32_t captured = rscope_min(rig.frame.length, rig.snap_length);
	/* The copy ends where its allocation does, so the sanitizer sees any read past it. */
	uint8_t *block = malloc(captured + 1);

	assert_non_null(block);
	memcpy(block + 1, frame_bytes(&rig.frame), captured);
	pass_time(US);
	rig.arrival.wire_bytes = rig.frame.length;
	rscope_native_observe(rig.engine, &rig.arrival, block + 1, captured);
	twin_feed(&rig.arrival, block + 1, captured);
	free(block);
}

void feed_roce(const struct roce *roce)
{
	build_roce(&rig.frame, roce);
	feed();
}

void feed_cm(const struct cm *cm)
{
	build_cm(&rig.frame, cm);
	feed();
}

const struct rscope_snapshot *collect(void)
{
	rig.snapshot.now_ns = rig.arrival.now;
	assert_true(twin_agrees(rscope_native_tables(rig.engine), rig.arrival.now));
	assert_int_equal(rscope_collect(&rig.collector), 0);
	return &rig.snapshot;
}

const struct rscope_snapshot *finish(void)
{
	rig.snapshot.ended = true;
	return collect();
}

uint64_t total(enum rscope_counter counter)
{
	/* Without a snapshot, every count would pass for 0. */
	assert_true(rig.snapshot.now_ns);
	return rig.snapshot.totals.counts[counter];
}

const struct rscope_flow *flow_to(uint32_t dst_qpn)
{
	for (size_t i = 0; i < rig.snapshot.flows.count; i++) {
		const struct rscope_flow *flow = rig.snapshot.flows.items[i];

		if (flow->dst_qpn == dst_qpn && !flow->responses_only)
			return flow;
	}
	fail_msg("no flow goes to QP %u", dst_qpn);
	abort();
}

const struct rscope_finding *find_finding(const char *id)
{
	assert_true(rig.snapshot.now_ns);
	for (size_t i = 0; i < rig.snapshot.findings.count; i++)
		if (!strcmp(rig.snapshot.findings.items[i].id, id))
			return &rig.snapshot.findings.items[i];
	return NULL;
}

const struct rscope_finding *finding(const char *id)
{
	const struct rscope_finding *found = find_finding(id);

	if (found)
		return found;
	fail_msg("no %s among \"%s\"", id, finding_ids());
	abort();
}

uint64_t figure(const char *id, const char *name)
{
	const struct rscope_figure *figures = finding(id)->figures;

	for (int i = 0; i < RSCOPE_FINDING_FIGURES && figures[i].name; i++)
		if (!strcmp(figures[i].name, name))
			return figures[i].value;
	fail_msg("%s does not cite %s", id, name);
	abort();
}

static int alphabetically(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *finding_ids(void)
{
	static char text[1024];
	size_t count = rig.snapshot.findings.count, length = 0;
	const char *ids[32];

	assert_true(rig.snapshot.now_ns);
	assert_in_range(count, 0, RSCOPE_ARRAY_SIZE(ids));
	for (size_t i = 0; i < count; i++)
		ids[i] = rig.snapshot.findings.items[i].id;
	qsort(ids, count, sizeof(*ids), alphabetically);
	*text = '\0';
	for (size_t i = 0; i < count; i++)
		length += sprintf(text + length, "%s%.30s", i ? " " : "", ids[i]);
	return text;
}

/* Linux's rdma_calc_flow_label(), then rdma_flow_label_to_udp_sport(). */
uint16_t derived_port(uint32_t qpn, uint32_t peer_qpn)
{
	uint64_t label = (uint64_t)qpn * peer_qpn;

	label ^= label >> 20;
	label ^= label >> 40;
	return ((label & 0x03fff) ^ (label & 0xfc000) >> 14) | 0xc000;
}

struct roce request_of(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes)
{
	bool read = (opcode & 0x1f) == READ_REQUEST;

	return (struct roce){ .ip = { .src = qp->requester, .dst = qp->responder },
			      .port = qp->port,
			      .qpn = qp->responder_qpn,
			      .src_qpn = qp->requester_qpn,
			      .opcode = opcode,
			      .psn = psn,
			      .payload_bytes = read ? 0 : bytes,
			      .read_bytes = bytes };
}

struct roce response_of(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes)
{
	return (struct roce){ .ip = { .src = qp->responder, .dst = qp->requester },
			      .port = qp->port,
			      .qpn = qp->requester_qpn,
			      .opcode = opcode,
			      .psn = psn,
			      .syndrome = ACK,
			      .payload_bytes = bytes };
}

void request(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes)
{
	struct roce roce = request_of(qp, opcode, psn, bytes);

	feed_roce(&roce);
}

void respond(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes)
{
	struct roce roce = response_of(qp, opcode, psn, bytes);

	feed_roce(&roce);
}

void answer(const struct connection *qp, uint8_t syndrome, uint32_t psn)
{
	struct roce roce = response_of(qp, ACKNOWLEDGE, psn, 0);

	roce.syndrome = syndrome;
	feed_roce(&roce);
}

void writes(const struct connection *qp, uint32_t first, uint32_t last)
{
	for (uint32_t psn = first; psn <= last; psn++)
		request(qp, WRITE_ONLY, psn, 64);
}

void exchanges(const struct connection *qp, uint32_t first, uint32_t last)
{
	for (uint32_t psn = first; psn <= last; psn++) {
		writes(qp, psn, psn);
		answer(qp, ACK, psn);
	}
}

void connect_by_cm(const struct connection *qp, uint32_t id)
{
	struct ip out = { .src = qp->requester, .dst = qp->responder };
	struct ip back = { .src = qp->responder, .dst = qp->requester };

	feed_cm(&(struct cm){ out, CM_REQ, id, .qpn = qp->requester_qpn, .mtu_code = 3 });
	feed_cm(&(struct cm){ back, CM_REP, ~id, id, .qpn = qp->responder_qpn });
	feed_cm(&(struct cm){ out, CM_RTU, id, .remote_id = ~id });
}

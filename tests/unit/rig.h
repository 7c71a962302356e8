/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One native engine with its collector: frames go in, and snapshots come out. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "frame.h"
#include "source/collect/collector.h"

#define US 1000ULL
#define MS (1000 * US)
#define SECOND (1000 * MS)

#define HOST_A "192.0.2.1"
#define HOST_B "192.0.2.2"
#define HOST_C "192.0.2.3"

struct rig {
	/* How the next frame arrives. Each one moves the clock on by a microsecond first. */
	struct rscope_arrival arrival;
	uint32_t snap_length;
	struct frame frame; /* the latest that was built */
	struct rscope_native *engine;
	struct rscope_collector collector;
	struct rscope_snapshot snapshot;
	uint64_t seed; /* of the property being tried, or 0 */
	bool tracing;  /* $SEED chose it, so models print what they feed */
};

extern struct rig rig;

struct rig_options {
	struct rscope_engine_options engine;
	struct rscope_collector_options collector;
};

/* Throws away what has been seen. NULL gives the defaults. */
void rig_restart(const struct rig_options *options);
int rig_setup(void **state);
int rig_teardown(void **state);

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

struct property {
	void (*holds)(uint64_t *random);
	uint64_t seeds;
};

/* Tries the property on a fresh rig for each seed from 1 up, or for $SEED alone. */
void try_property(void **state);

#define PROPERTY(holds, seeds)                                               \
	{                                                                    \
#holds, try_property, NULL, rig_teardown, &(struct property) \
		{                                                            \
			holds, seeds                                         \
		}                                                            \
	}

void pass_time(uint64_t ns);
void feed(void); /* rig.frame */
void feed_roce(const struct roce *roce);
void feed_cm(const struct cm *cm);

/* A snapshot while frames still come, and one at their end. What follows reads the latest. */
const struct rscope_snapshot *collect(void);
const struct rscope_snapshot *finish(void);

uint64_t total(enum rscope_counter counter);
const struct rscope_flow *flow_to(uint32_t dst_qpn);
const struct rscope_finding *find_finding(const char *id); /* or NULL */
const struct rscope_finding *finding(const char *id);
uint64_t figure(const char *id, const char *name);

/* The findings' ids in alphabetical order, with spaces between. */
const char *finding_ids(void);

#define assert_findings(ids) assert_string_equal(finding_ids(), ids)
#define assert_total(counter, expected) assert_int_equal(total(RSCOPE_##counter), expected)
#define assert_evidence(id, words) assert_non_null(strstr(finding(id)->evidence, words))
#define assert_within_7_percent(value, truth) \
	assert_in_range(value, (truth) - (truth)*7 / 100, (truth) + (truth)*7 / 100)

/* Shorthand for the packets of one RC connection. */
struct connection {
	const char *requester;
	const char *responder;
	uint32_t requester_qpn;
	uint32_t responder_qpn;
	uint16_t port;
};

/* From A's QP 17 to B's QP 34, on a port that says nothing of them. */
extern const struct connection a_to_b;

uint16_t derived_port(uint32_t qpn, uint32_t peer_qpn);

/* For a READ request, @bytes is what it asks for. */
struct roce request_of(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes);
struct roce response_of(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes);
void request(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes);
void respond(const struct connection *qp, uint8_t opcode, uint32_t psn, uint32_t bytes);
void answer(const struct connection *qp, uint8_t syndrome, uint32_t psn);

/* 64-byte WRITEs from @first to @last, alone or each with its ACK. */
void writes(const struct connection *qp, uint32_t first, uint32_t last);
void exchanges(const struct connection *qp, uint32_t first, uint32_t last);

/* REQ, REP and RTU, with an MTU of 1024. */
void connect_by_cm(const struct connection *qp, uint32_t id);

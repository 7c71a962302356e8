/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Every finding that rdmascope can make. Each file in rules/ has the entries for one subject, below
 * their rules. A new finding is an entry there, its rule, and a section of
 * docs/reference/findings.md.
 */
#pragma once

#include "findings/port/judge.h"
#include "findings/probe/directions.h"
#include "findings/traffic/flows.h"
#include "findings/traffic/setups.h"
#include "findings/verbs/deaths.h"

struct rscope_finding_kind {
	const char *id;
	enum rscope_severity severity; /* a rule may lower it for a harmless case */

	bool suspects_path; /* so its advice ends in the command for a probe */

	/* It has a rule for each thing in which the trouble shows. */
	struct rscope_flow_rule flows;
	struct rscope_setup_rule setups;
	struct rscope_port_rule ports;
	struct rscope_qp_rule qps;
	const struct rscope_probe_rule *probes;
	/* For anything else in the snapshot. It runs after those, and returns 0 or -ENOMEM. */
	int (*find)(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind);

	/*
	 * By fabric, with RoCE's for any that is missing. A rule may give its own for a special
	 * case, but InfiniBand's replaces that too: there is no ping, DSCP, PFC or UDP port to
	 * check.
	 */
	const char *advice[RSCOPE_FABRICS];
	/* Where the evidence of a setup, or of this host's ports and QPs, calls for other advice.
	 */
	const char *setup_advice;
	const char *port_advice[RSCOPE_FABRICS];
};

struct rscope_finding_kinds {
	const struct rscope_finding_kind *items;
	size_t count;
};

extern const struct rscope_finding_kinds rscope_silence_findings, rscope_connection_findings,
	rscope_refusal_findings, rscope_rnr_findings, rscope_loss_findings,
	rscope_congestion_findings, rscope_slow_peer_findings, rscope_source_port_findings,
	rscope_forwarding_findings, rscope_link_findings, rscope_coverage_findings,
	rscope_stall_findings, rscope_probe_findings, rscope_failed_verb_findings,
	rscope_qp_state_findings;

size_t rscope_count_finding_kinds(void);

/* NULL past the last. */
const struct rscope_finding_kind *rscope_finding_kind(size_t number);

/* The finding is valid until the next is added. Returns NULL if there is no memory. */
struct rscope_finding *rscope_add_finding(struct rscope_snapshot *snapshot,
					  const struct rscope_finding_kind *kind);

const char *rscope_advice_for_port(const struct rscope_finding_kind *kind,
				   const struct rscope_port *port);

#define RSCOPE_CHECK_THE_IB_PEER                                                                 \
	"Check that the peer is up, that its port is Active and still has that LID ('ibstat'), " \
	"that the subnet manager runs ('sminfo') and has routes both ways ('ibtracert'), and "   \
	"that both ends are in the same partition (P_Key)."

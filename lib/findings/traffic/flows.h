/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Rules that judge one flow at a time. Flows that a rule picks are grouped into few findings. */
#pragma once

#include "findings/evidence.h"
#include "findings/spells.h"
#include "findings/traffic/outages.h"
#include "util/hash.h"

/* A flow that was answered before must go unanswered this often, since loss alone does less. */
#define RSCOPE_SILENT_ROUNDS 3

/* What a rule knows besides the flow. */
struct rscope_context {
	const struct rscope_snapshot *snapshot;
	/* By requester and responder: when a response last came that could not be paired. */
	struct rscope_hash unpaired_answers;
	struct rscope_outages outages;
	uint8_t paused_priorities; /* a bit for each that PFC frames were seen to stop */
};

/* The flows of one finding. */
struct rscope_cases {
	const struct rscope_context *context;
	const struct rscope_flow *first;
	struct rscope_tally sum;
	uint32_t most_rounds;
	uint32_t most_depth;
	size_t finding; /* its index in the snapshot */
};

enum rscope_grouping {
	RSCOPE_BY_HOSTS,
	RSCOPE_BY_HOSTS_EITHER_WAY,
	RSCOPE_BY_REQUESTER,
	RSCOPE_BY_RESPONDER,
	RSCOPE_BY_OUTAGE,  /* or by responder, for a flow that is in none */
	RSCOPE_BY_OUTCOME, /* for setups: by responder, port, and how they ended */
	RSCOPE_ALL_IN_ONE,
};

/* What a rule's evidence covers, where spells end. */
enum rscope_span {
	RSCOPE_WHOLE_LIFE, /* it judges a state, or something that happens once */
	RSCOPE_BY_SPELL,
};

/* A value of spells->flows. */
struct rscope_flow_spells {
	struct rscope_subject_spells spells;
	uint64_t previous[RSCOPE_FLOW_COUNTERS];
	uint64_t terminates;
};

struct rscope_flow_rule {
	/* When the trouble began, or 0 if the flow does not have it. */
	uint64_t (*onset)(const struct rscope_flow *flow, const struct rscope_context *context);
	void (*explain)(struct rscope_finding *finding, const struct rscope_cases *cases);
	enum rscope_grouping grouping;
	enum rscope_span span;
};

/* Returns 0 or -ENOMEM. */
int rscope_apply_flow_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells);

/* When the flow stopped getting answers, or 0 if it has not. */
uint64_t rscope_silence_onset(const struct rscope_flow *flow, const struct rscope_context *context);

/* Whether silence, or the loss of large packets, explains the flow's resends. */
bool rscope_is_cut_off(const struct rscope_flow *flow, const struct rscope_context *context);

/* Records a counter of the sum under its metric's name, and returns it. */
uint64_t rscope_cite_count(struct rscope_finding *finding, const struct rscope_cases *cases,
			   enum rscope_counter counter);

/* Adds a sentence on how many requests were resent. */
void rscope_say_resent(struct rscope_finding *finding, const struct rscope_cases *cases);

static inline uint64_t rscope_onset_if(const struct rscope_flow *flow, bool condition,
				       enum rscope_sign sign)
{
	return condition ? flow->tally.began_ns[sign] ?: flow->tally.first_ns : 0;
}

static inline double rscope_percent(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

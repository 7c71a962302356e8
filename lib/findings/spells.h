/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the rules remember from one snapshot to the next. Counts only grow, so a rule judges what
 * each interval added. A spell is a run of intervals in which it held, and a finding's evidence is
 * what was counted from the first of them to the last.
 */
#pragma once

#include <stdint.h>

#include "util/hash.h"

struct rscope_spells {
	struct rscope_hash flows; /* those that have shown any sign of trouble, by serial */
	struct rscope_hash ports;
	struct rscope_hash driver_counters;
	/* Unless spells end, each lasts for good, and a flow is judged on its whole life. */
	bool end;
	uint64_t timeout_ns; /* with no sign, after which one ends */
	uint64_t previous_ns;
	uint64_t snapshots;
};

void rscope_spells_init(struct rscope_spells *spells);
void rscope_spells_free(struct rscope_spells *spells);

static inline bool rscope_spell_is_over(const struct rscope_spells *spells, uint64_t active_ns,
					uint64_t now_ns)
{
	return spells->end && rscope_elapsed(active_ns, now_ns) > spells->timeout_ns;
}

/* How a value of ->flows or ->ports begins. Each rule's spell is allocated when it begins. */
struct rscope_subject_spells {
	uint64_t seen_in; /* the latest snapshot that had it */
	void **by_kind;	  /* in the registry's order */
};

/* Notes that the latest snapshot has the subject. Returns 0 or -ENOMEM. */
int rscope_spells_see(const struct rscope_spells *spells, struct rscope_subject_spells *subject);

/* Forgets the flows and ports that the latest snapshot lacked. */
void rscope_spells_sweep(struct rscope_spells *spells);

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/spells.h"

#include <errno.h>

#include "findings/registry.h"

void rscope_spells_init(struct rscope_spells *spells)
{
	*spells = (struct rscope_spells){ 0 };
	rscope_hash_init(&spells->flows, sizeof(struct rscope_flow_spells));
	rscope_hash_init(&spells->ports, sizeof(struct rscope_port_spells));
	rscope_hash_init(&spells->driver_counters, sizeof(uint64_t));
}

int rscope_spells_see(const struct rscope_spells *spells, struct rscope_subject_spells *subject)
{
	subject->seen_in = spells->snapshots;
	if (!subject->by_kind)
		subject->by_kind = calloc(rscope_count_finding_kinds(), sizeof(*subject->by_kind));
	return subject->by_kind ? 0 : -ENOMEM;
}

static void forget_unless(struct rscope_hash *subjects, uint64_t seen_in)
{
	struct rscope_subject_spells *subject;

	rscope_hash_for_each(subject, subjects) {
		if (subject->seen_in == seen_in)
			continue;
		for (size_t i = 0; subject->by_kind && rscope_finding_kind(i); i++)
			free(subject->by_kind[i]);
		free(subject->by_kind);
		rscope_hash_remove(subjects, subject);
	}
}

void rscope_spells_sweep(struct rscope_spells *spells)
{
	forget_unless(&spells->flows, spells->snapshots);
	forget_unless(&spells->ports, spells->snapshots);
}

void rscope_spells_free(struct rscope_spells *spells)
{
	spells->snapshots++;
	rscope_spells_sweep(spells);
	rscope_hash_clear(&spells->flows);
	rscope_hash_clear(&spells->ports);
	rscope_hash_clear(&spells->driver_counters);
}

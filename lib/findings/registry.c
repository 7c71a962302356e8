// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/registry.h"

static const struct rscope_finding_kinds *const subjects[] = {
	&rscope_silence_findings,
	&rscope_connection_findings,
	&rscope_refusal_findings,
	&rscope_rnr_findings,
	&rscope_loss_findings,
	&rscope_congestion_findings,
	&rscope_slow_peer_findings,
	&rscope_source_port_findings,
	&rscope_forwarding_findings,
	&rscope_link_findings,
	&rscope_coverage_findings,
	&rscope_stall_findings,
	&rscope_failed_verb_findings,
	&rscope_probe_findings,
	/* Last, since it adds only what no other finding explains. */
	&rscope_qp_state_findings,
};

size_t rscope_count_finding_kinds(void)
{
	size_t count = 0;

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(subjects); i++)
		count += subjects[i]->count;
	return count;
}

const struct rscope_finding_kind *rscope_finding_kind(size_t number)
{
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(subjects); number -= subjects[i++]->count)
		if (number < subjects[i]->count)
			return &subjects[i]->items[number];
	return NULL;
}

struct rscope_finding *rscope_add_finding(struct rscope_snapshot *snapshot,
					  const struct rscope_finding_kind *kind)
{
	struct rscope_finding *finding = rscope_list_add(&snapshot->findings);

	if (finding) {
		finding->id = kind->id;
		finding->severity = kind->severity;
		finding->suspects_path = kind->suspects_path;
		rscope_advise(finding, kind->advice[RSCOPE_ON_ROCE]);
	}
	return finding;
}

static const char *advice_on(const char *const advice[RSCOPE_FABRICS],
			     const struct rscope_port *port)
{
	return advice[port->fabric] ?: advice[RSCOPE_ON_ROCE];
}

const char *rscope_advice_for_port(const struct rscope_finding_kind *kind,
				   const struct rscope_port *port)
{
	return advice_on(kind->port_advice, port) ?: advice_on(kind->advice, port);
}

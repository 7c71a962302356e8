// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/diagnosis.h"

#include <errno.h>
#include <string.h>

#include "findings/probe/next_step.h"
#include "findings/registry.h"
#include "findings/verbs/merge.h"

static bool names_a_lid(const struct rscope_text *host)
{
	return !strncmp(host->s, RSCOPE_LID_TEXT, strlen(RSCOPE_LID_TEXT));
}

static bool is_on_infiniband(const struct rscope_finding *finding)
{
	if (*finding->port.s)
		return false; /* it has its port's advice already */
	if (finding->flows[0])
		return finding->flows[0]->origin.protocol == RSCOPE_INFINIBAND;
	return names_a_lid(&finding->src) || names_a_lid(&finding->dst);
}

static void advise_for_infiniband(struct rscope_finding *finding)
{
	const struct rscope_finding_kind *kind;

	for (size_t i = 0; (kind = rscope_finding_kind(i)); i++)
		if (kind->id == finding->id && kind->advice[RSCOPE_ON_INFINIBAND])
			rscope_advise(finding, kind->advice[RSCOPE_ON_INFINIBAND]);
}

static int apply_rules(struct rscope_snapshot *snapshot, struct rscope_spells *spells)
{
	const struct rscope_finding_kind *kind;

	if (rscope_apply_flow_rules(snapshot, spells) || rscope_apply_setup_rules(snapshot) ||
	    rscope_apply_port_rules(snapshot, spells))
		return -ENOMEM;
	for (size_t i = 0; (kind = rscope_finding_kind(i)); i++)
		if ((kind->qps.spell && rscope_apply_qp_rule(snapshot, spells, kind)) ||
		    (kind->probes && rscope_apply_probe_rule(snapshot, kind)) ||
		    (kind->find && kind->find(snapshot, kind)))
			return -ENOMEM;
	rscope_merge_findings(snapshot);
	return 0;
}

int rscope_diagnose_next(struct rscope_snapshot *snapshot, struct rscope_spells *spells)
{
	int err;

	snapshot->findings.count = 0;
	spells->snapshots++;
	err = apply_rules(snapshot, spells);
	rscope_list_for_each(finding, &snapshot->findings) {
		if (is_on_infiniband(finding) && !snapshot->probing.probes.count)
			advise_for_infiniband(finding);
		rscope_spell_out_next_step(finding);
	}
	rscope_spells_sweep(spells);
	spells->previous_ns = snapshot->now_ns;
	rscope_sort_findings(snapshot);
	return err;
}

int rscope_diagnose(struct rscope_snapshot *snapshot)
{
	struct rscope_spells spells;
	int err;

	rscope_spells_init(&spells);
	err = rscope_diagnose_next(snapshot, &spells);
	rscope_spells_free(&spells);
	return err;
}

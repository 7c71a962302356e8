// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/probe/directions.h"

#include <errno.h>

#include "findings/registry.h"

int rscope_apply_probe_rule(struct rscope_snapshot *snapshot,
			    const struct rscope_finding_kind *kind)
{
	rscope_list_for_each(probe, &snapshot->probing.probes) {
		for (int way = 0; way < RSCOPE_PROBE_WAYS; way++) {
			const struct rscope_probe_direction *direction = &probe->directions[way];
			struct rscope_finding *finding;

			if (!kind->probes->holds(probe, direction))
				continue;
			finding = rscope_add_finding(snapshot, kind);
			if (!finding)
				return -ENOMEM;
			finding->began_ns = probe->began_ns;
			finding->suspects_path = false;
			if (direction->tried)
				rscope_name_hosts(finding, &direction->src, &direction->dst, false);
			kind->probes->explain(finding, probe, direction);
		}
	}
	return 0;
}

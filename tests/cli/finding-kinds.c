// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the registry of findings, a line each: id, severity, and what else the entry has. */
#include <stdio.h>

#include "findings/registry.h"

int main(void)
{
	const struct rscope_finding_kind *kind;

	for (size_t i = 0; (kind = rscope_finding_kind(i)); i++)
		printf("%s %s%s%s%s%s%s%s%s\n", kind->id, rscope_severity_name(kind->severity),
		       kind->flows.onset && kind->flows.explain ? " flows" : "",
		       kind->setups.holds && kind->setups.explain ? " setups" : "",
		       kind->ports.holds && kind->ports.explain ? " ports" : "",
		       kind->qps.spell && kind->qps.explain ? " qps" : "",
		       kind->probes ? " probes" : "", kind->find ? " snapshot" : "",
		       kind->advice[RSCOPE_ON_ROCE] ? " advice" : "");
	return 0;
}

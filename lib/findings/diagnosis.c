// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/diagnosis.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "findings/rules.h"
#include "util/hash.h"

const char rscope_congestion_advice[] =
	"Find the switch port whose ECN counter rises. If many senders share one receiver, spread or limit them; otherwise look for uneven ECMP, or a marking threshold that is too low.";

const char rscope_rnr_advice[] =
	"The receiving application is too slow or posts too few receives; the network is not at fault. Deepen its receive queue or SRQ, and check that its thread gets the CPU.";

const char rscope_rnr_retries_advice[] =
	"The peer's application stopped posting receives, or posts too few; the network is not at fault. See whether it hangs or has crashed. Otherwise deepen its receive queue, or give the sender an rnr_retry of 7, which waits for ever.";

const char rscope_remote_access_advice[] =
	"Check the application: the rkey is wrong or its region was deregistered, the address or length is out of the region's bounds, or the region's access flags do not allow the operation.";

const char rscope_invalid_request_advice[] =
	"Compare the two ends' path MTUs ('ibv_devinfo', active_mtu). If they agree, look for a SEND larger than the posted receive, an operation that the QP's access flags forbid, or more READs outstanding than the responder allows.";

const char rscope_remote_operation_advice[] =
	"Look at the responder's completions and kernel log: usually a posted receive has a bad lkey or buffer.";

const char rscope_link_local_advice[] =
	"A link-local GID is not routed, and is usually GID index 0 or 1 picked by default. Find the RoCE v2 GID of the routable address with 'ibv_devinfo -v', and give its index to the application (NCCL_IB_GID_INDEX, UCX_IB_GID_INDEX, perftest -x).";

struct rscope_finding *rscope_add_finding(struct rscope_snapshot *snapshot, const char *id,
					  enum rscope_severity severity, const char *advice)
{
	struct rscope_finding *finding = rscope_list_add(&snapshot->findings);

	if (finding) {
		finding->id = id;
		finding->severity = severity;
		finding->advice = advice;
	}
	return finding;
}

void rscope_say(struct rscope_finding *finding, const char *format, ...)
{
	size_t length = strlen(finding->evidence);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding->evidence + length, sizeof(finding->evidence) - length, format,
		  arguments);
	va_end(arguments);
	/* A name may have been cut inside a character. */
	if (strlen(finding->evidence) == sizeof(finding->evidence) - 1)
		rscope_defuse(finding->evidence);
}

void rscope_cite(struct rscope_finding *finding, const char *name, uint64_t value)
{
	for (int i = 0; i < RSCOPE_FINDING_FIGURES; i++) {
		if (!finding->figures[i].name) {
			finding->figures[i] = (struct rscope_figure){ name, value };
			return;
		}
	}
}

void rscope_name_flow(struct rscope_finding *finding, const struct rscope_flow *flow)
{
	if (finding->flow_count < RSCOPE_FINDING_FLOWS)
		finding->flows[finding->flow_count] = flow;
	finding->flow_count++;
}

static void name_host(struct rscope_text *name, const struct rscope_addr *addr, bool later)
{
	struct rscope_text text;

	if (later && !*name->s)
		return;
	text = rscope_addr_text(addr);
	if (!later)
		*name = text;
	else if (strcmp(name->s, text.s) != 0)
		*name->s = '\0';
}

void rscope_name_hosts(struct rscope_finding *finding, const struct rscope_addr *src,
		       const struct rscope_addr *dst, bool later)
{
	name_host(&finding->src, src, later);
	name_host(&finding->dst, dst, later);
}

int rscope_diagnose_next(struct rscope_snapshot *snapshot, struct rscope_spells *spells)
{
	int err;

	snapshot->findings.count = 0;
	spells->snapshots++;
	err = rscope_apply_flow_rules(snapshot, spells);
	err = err ?: rscope_apply_setup_rules(snapshot);
	err = err ?: rscope_apply_fabric_rules(snapshot);
	err = err ?: rscope_apply_coverage_rules(snapshot);
	err = err ?: rscope_apply_port_rules(snapshot, spells);
	err = err ?: rscope_apply_qp_rules(snapshot);
	rscope_advise_for_infiniband(snapshot);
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

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "top/scope.h"

#include <string.h>

#include "model/finding.h"
#include "top/cells.h"
#include "top/qps/rows.h"

struct rscope_key top_flow_name(const struct rscope_flow *flow)
{
	return (struct rscope_key){ flow->src, flow->dst, flow->dst_qpn, flow->origin.src_port };
}

bool top_scope_of_finding(const struct top_row *row, struct top_scope *scope)
{
	const struct rscope_finding *finding = row->item;

	*scope = (struct top_scope){ .label = top_cell("%s", finding->id),
				     .flow_count = finding->flow_count,
				     .hosts = { finding->src, finding->dst },
				     .qps = finding->qps };
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		scope->flows[i] = top_flow_name(finding->flows[i]);
	if (!finding->flow_count && !finding->qps.count)
		scope->process = finding->owner;
	return finding->flow_count || finding->qps.count || rscope_owner_is_known(&finding->owner);
}

bool top_scope_of_process(const struct top_row *row, struct top_scope *scope)
{
	const struct rscope_owner *owner = &((const struct rscope_process *)row->item)->owner;

	*scope = (struct top_scope){ .label = top_cell("%s", rscope_owner_text(owner).s),
				     .process = *owner };
	return true;
}

static bool is_same_process(const struct rscope_owner *one, const struct rscope_owner *other)
{
	return one->pid == other->pid && !strcmp(one->command, other->command);
}

static bool fits_host(const struct rscope_text *host, const struct rscope_addr *address)
{
	return !*host->s || !strcmp(host->s, rscope_addr_text(address).s);
}

/* A finding names only its first few. The rest are taken to be the troubled ones between its hosts.
 */
static bool has_flow(const struct top_scope *scope, const struct top_row *row)
{
	const struct rscope_flow *flow = row->item;
	struct rscope_key name = top_flow_name(flow);

	for (size_t i = 0; i < rscope_min(scope->flow_count, RSCOPE_FINDING_FLOWS); i++)
		if (!memcmp(&scope->flows[i], &name, sizeof(name)))
			return true;
	return scope->flow_count > RSCOPE_FINDING_FLOWS &&
	       fits_host(&scope->hosts[0], &flow->src) && fits_host(&scope->hosts[1], &flow->dst) &&
	       (row->troubles || (*scope->hosts[0].s && *scope->hosts[1].s));
}

/* Likewise, the troubled QPs of its job. */
static bool has_qp(const struct rscope_named_qps *qps, const struct rscope_local_qp *qp)
{
	for (size_t i = 0; i < rscope_named_count(qps); i++)
		if (qps->first[i].qpn == qp->qpn && !strcmp(qps->first[i].device, qp->device) &&
		    is_same_process(&qps->first[i].owner, &qp->owner))
			return true;
	return qps->count > RSCOPE_FINDING_QPS && rscope_qp_is_troubled(qp) &&
	       rscope_is_same_job(&qps->first->owner, &qp->owner);
}

bool top_scope_has(const struct top_scope *scope, const struct top_row *row)
{
	if (rscope_owner_is_known(&scope->process))
		return row->owner && is_same_process(row->owner, &scope->process);
	return (row->kind == TOP_OF_PACKETS && has_flow(scope, row)) ||
	       (row->qps.worst && has_qp(&scope->qps, row->qps.worst));
}

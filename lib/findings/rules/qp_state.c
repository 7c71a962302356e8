// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A QP of this host's stays in the error state, and no other finding says why. */
#include <errno.h>
#include <string.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"

static bool is_same_owner(const struct rscope_owner *a, const struct rscope_owner *b)
{
	return a->pid == b->pid && !strcmp(a->command, b->command);
}

/* A finding keeps only its first few flows and QPs, so it stands for all of their owners' QPs. */
static bool names_owner(const struct rscope_finding *finding, const struct rscope_owner *owner)
{
	for (int i = 0; i < RSCOPE_FINDING_FLOWS && finding->flows[i]; i++)
		if (finding->flows[i]->owner && is_same_owner(finding->flows[i]->owner, owner))
			return true;
	for (size_t i = 0; i < rscope_named_count(&finding->qps); i++)
		if (is_same_owner(&finding->qps.first[i].owner, owner))
			return true;
	return false;
}

static bool is_explained(const struct rscope_snapshot *snapshot, size_t earlier_findings,
			 const struct rscope_owner *owner)
{
	for (size_t i = 0; i < earlier_findings; i++)
		if (snapshot->findings.items[i].severity == RSCOPE_ERROR &&
		    names_owner(&snapshot->findings.items[i], owner))
			return true;
	return false;
}

static int add_qp(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		  struct rscope_hash *by_owner, const struct rscope_port *port,
		  const struct rscope_local_qp *qp)
{
	struct rscope_key key = rscope_text_key("%s %u %s", rscope_port_text(port).s, qp->owner.pid,
						qp->owner.command);
	size_t *number = rscope_hash_find_or_add(by_owner, &key);
	struct rscope_finding *finding;

	if (!number)
		return -ENOMEM;
	if (!*number && !rscope_add_finding(snapshot, kind))
		return -ENOMEM;
	*number = *number ?: snapshot->findings.count;
	finding = &snapshot->findings.items[*number - 1];
	finding->port = rscope_port_text(port);
	finding->began_ns = rscope_earlier(finding->began_ns, qp->failed_ns);
	finding->active_ns = rscope_max(finding->active_ns, qp->gone_ns ?: snapshot->now_ns);
	rscope_keep_qp(&finding->qps, qp);
	return 0;
}

static const struct rscope_port *port_of(const struct rscope_host *host,
					 const struct rscope_local_qp *qp)
{
	for (size_t i = 0; i < host->ports.count; i++)
		if (rscope_qp_is_on(qp, &host->ports.items[i]))
			return &host->ports.items[i];
	return NULL;
}

static int find_failed_qps(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind)
{
	size_t earlier = snapshot->findings.count;
	struct rscope_hash by_owner;
	int err = 0;

	rscope_hash_init(&by_owner, sizeof(size_t));
	for (size_t i = 0; i < snapshot->host.qps.count && !err; i++) {
		const struct rscope_local_qp *qp = &snapshot->host.qps.items[i];
		const struct rscope_port *port =
			rscope_qp_has_failed(qp) ? port_of(&snapshot->host, qp) : NULL;

		if (port && !is_explained(snapshot, earlier, &qp->owner))
			err = add_qp(snapshot, kind, &by_owner, port, qp);
	}
	rscope_hash_clear(&by_owner);
	for (size_t i = earlier; i < snapshot->findings.count; i++) {
		struct rscope_finding *finding = &snapshot->findings.items[i];

		rscope_cite(finding, "qps", finding->qps.count);
		rscope_say(finding,
			   "%s stayed in the error state:", PLURAL(finding->qps.count, "QP"));
		rscope_list_qps_of(finding);
	}
	return err;
}

static const struct rscope_finding_kind kinds[] = {
	{
		.id = RSCOPE_QP_ERROR,
		.severity = RSCOPE_ERROR,
		.find = find_failed_qps,
		.advice = { "The QP does nothing more until it is reset. The owner's log has the status of its first failed completion; if there is none, the peer's has. An owner that keeps a QP after closing its connection looks the same." },
	},
};

const struct rscope_finding_kinds rscope_qp_state_findings = { kinds, RSCOPE_ARRAY_SIZE(kinds) };

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/verbs/attempts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"

void rscope_attempt_findings_init(struct rscope_attempt_findings *findings,
				  struct rscope_snapshot *snapshot,
				  const struct rscope_finding_kind *kind)
{
	*findings = (struct rscope_attempt_findings){ .snapshot = snapshot, .kind = kind };
	rscope_hash_init(&findings->numbers, sizeof(size_t));
}

/* The QP's row, if there is one, with the peer that it never got. */
static struct rscope_local_qp qp_of(const struct rscope_host *host,
				    const struct rscope_attempts *attempts)
{
	struct rscope_local_qp qp = { .port = attempts->port, .qpn = attempts->qpn };

	memcpy(qp.device, attempts->device, sizeof(qp.device));
	for (size_t i = 0; attempts->qpn && i < host->qps.count; i++) {
		const struct rscope_local_qp *row = &host->qps.items[i];

		if (row->qpn == attempts->qpn && row->owner.pid == attempts->owner.pid &&
		    !strcmp(row->device, attempts->device)) {
			qp = *row;
			break;
		}
	}
	qp.owner = attempts->owner;
	if (rscope_peer_is_known(&attempts->peer))
		qp.peer = attempts->peer;
	return qp;
}

struct rscope_finding *rscope_add_attempts(struct rscope_attempt_findings *findings,
					   const struct rscope_attempts *attempts,
					   const char *likeness)
{
	struct rscope_snapshot *snapshot = findings->snapshot;
	struct rscope_key key = rscope_text_key("%s %s %s", attempts->device,
						rscope_job_text(&attempts->owner).s, likeness);
	size_t *number;
	struct rscope_local_qp qp = qp_of(&snapshot->host, attempts);
	struct rscope_finding *finding;
	bool is_new;

	if (rscope_is_prober(&attempts->owner))
		return NULL;
	number = rscope_hash_find_or_add(&findings->numbers, &key);
	is_new = number && !*number;
	if (!number || (is_new && !rscope_add_finding(snapshot, findings->kind))) {
		findings->err = -ENOMEM;
		return NULL;
	}
	*number = *number ?: snapshot->findings.count;
	finding = &snapshot->findings.items[*number - 1];
	if (is_new) {
		rscope_place_finding(finding, findings->kind, &snapshot->host, &qp);
		rscope_cite(finding, "attempts", 0);
	}
	finding->figures->value += attempts->count;
	finding->began_ns = rscope_earlier(finding->began_ns, attempts->first_ns);
	finding->active_ns = rscope_max(finding->active_ns, attempts->last_ns);
	if (qp.qpn)
		rscope_keep_qp(&finding->qps, &qp);
	return is_new ? finding : NULL;
}

int rscope_attempt_findings_finish(struct rscope_attempt_findings *findings)
{
	const size_t *number;

	rscope_hash_for_each(number, &findings->numbers) {
		struct rscope_finding *finding =
			*number ? &findings->snapshot->findings.items[*number - 1] : NULL;

		if (finding && finding->figures->value > 1)
			rscope_say(finding, " That has happened %" PRIu64 " times in %s.",
				   finding->figures->value, rscope_job_text(&finding->owner).s);
	}
	rscope_hash_clear(&findings->numbers);
	return findings->err;
}

struct rscope_qp_text rscope_caller_text(const struct rscope_attempts *attempts)
{
	struct rscope_qp_text text = { "a process that is not known" };

	if (attempts->qpn)
		return rscope_qp_text(&(struct rscope_local_qp){ .qpn = attempts->qpn,
								 .owner = attempts->owner });
	if (rscope_owner_is_known(&attempts->owner))
		snprintf(text.s, sizeof(text.s), "%s", rscope_owner_text(&attempts->owner).s);
	return text;
}

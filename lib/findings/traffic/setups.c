// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/traffic/setups.h"

#include <errno.h>

#include "findings/registry.h"

/* The reason in a REJ with which a requester gives up waiting. */
#define CM_REJ_TIMEOUT 4

enum rscope_setup_outcome rscope_setup_outcome(const struct rscope_failed_setup *setup)
{
	const struct rscope_handshake *handshake = &setup->handshake;

	if (handshake->state == RSCOPE_ESTABLISHED)
		return RSCOPE_SETUP_REPEATED;
	if (handshake->purpose == RSCOPE_DISCONNECTING)
		return RSCOPE_SETUP_DREQ_UNANSWERED;
	if (handshake->state == RSCOPE_REJECTED ||
	    (handshake->state == RSCOPE_WITHDRAWN && handshake->reason != CM_REJ_TIMEOUT))
		return RSCOPE_SETUP_REJECTED;
	return RSCOPE_SETUP_UNFINISHED;
}

static struct rscope_key group_key(enum rscope_grouping grouping,
				   const struct rscope_failed_setup *setup)
{
	const struct rscope_handshake *handshake = &setup->handshake;
	struct rscope_key key = { .dst = setup->dst };

	if (grouping == RSCOPE_BY_REQUESTER)
		return (struct rscope_key){ .src = setup->src };
	if (grouping == RSCOPE_BY_OUTCOME) {
		key.id = (uint32_t)handshake->port << 16 | handshake->reason;
		key.scope = handshake->state | handshake->protocol << 8 | handshake->purpose << 16 |
			    !!handshake->patient_until_ns << 24;
	}
	return key;
}

static int add_case(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		    struct rscope_hash *groups, const struct rscope_failed_setup *setup)
{
	const struct rscope_handshake *handshake = &setup->handshake;
	struct rscope_key key = group_key(kind->setups.grouping, setup);
	struct rscope_setup_cases *setups = rscope_hash_find_or_add(groups, &key);
	struct rscope_finding *finding;

	if (!setups)
		return -ENOMEM;
	if (!setups->first) {
		finding = rscope_add_finding(snapshot, kind);
		if (!finding)
			return -ENOMEM;
		rscope_advise(finding, kind->setup_advice);
		finding->began_ns = handshake->first_ns;
		setups->first = setup;
		setups->finding = snapshot->findings.count - 1;
	}
	rscope_name_hosts(&snapshot->findings.items[setups->finding], &setup->src, &setup->dst,
			  setups->count++);
	setups->requests += handshake->requests;
	setups->longest_ns =
		rscope_max(setups->longest_ns, handshake->last_ns - handshake->first_ns);
	return 0;
}

/* A job whose QPs went unanswered goes on to disconnect them, which is no news. */
static int find_silent_hosts(const struct rscope_snapshot *snapshot, struct rscope_hash *hosts)
{
	for (size_t i = 0; i < snapshot->flows.count && snapshot->failed_setups.count; i++) {
		const struct rscope_flow *flow = snapshot->flows.items[i];

		if (flow->stuck.silent_rounds >= RSCOPE_SILENT_ROUNDS &&
		    !rscope_hash_find_or_add(hosts, &(struct rscope_key){ .dst = flow->dst }))
			return -ENOMEM;
	}
	return 0;
}

static bool is_news(const struct rscope_failed_setup *setup, const struct rscope_hash *silent)
{
	return rscope_setup_outcome(setup) != RSCOPE_SETUP_DREQ_UNANSWERED ||
	       !rscope_hash_find(silent, &(struct rscope_key){ .dst = setup->dst });
}

static int apply(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		 const struct rscope_hash *silent)
{
	const struct rscope_setup_cases *setups;
	struct rscope_hash groups;
	int err = 0;

	rscope_hash_init(&groups, sizeof(*setups));
	for (size_t i = 0; i < snapshot->failed_setups.count && !err; i++) {
		const struct rscope_failed_setup *setup = &snapshot->failed_setups.items[i];

		if (kind->setups.holds(setup) && is_news(setup, silent))
			err = add_case(snapshot, kind, &groups, setup);
	}
	if (err)
		goto out;
	rscope_hash_for_each(setups, &groups) {
		struct rscope_finding *finding = &snapshot->findings.items[setups->finding];

		rscope_cite(finding, "connections", setups->count);
		rscope_cite(finding, "requests", setups->requests);
		kind->setups.explain(finding, setups);
	}
out:
	rscope_hash_clear(&groups);
	return err;
}

int rscope_apply_setup_rules(struct rscope_snapshot *snapshot)
{
	const struct rscope_finding_kind *kind;
	struct rscope_hash silent;
	int err;

	rscope_hash_init(&silent, sizeof(bool));
	err = find_silent_hosts(snapshot, &silent);
	for (size_t i = 0; !err && (kind = rscope_finding_kind(i)); i++)
		if (kind->setups.holds)
			err = apply(snapshot, kind, &silent);
	rscope_hash_clear(&silent);
	return err;
}

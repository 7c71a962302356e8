// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "findings/verbs/qps.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "findings/port/suspects.h"
#include "findings/registry.h"

/* Besides the first, in the evidence. */
#define NAMED_PEERS 3

struct group {
	struct rscope_judged_qp first;
	struct rscope_qp_spell spell;
	struct rscope_named_qps qps;
	struct rscope_addr peers[NAMED_PEERS + 1];
	size_t peer_count; /* one too many if there are more */
};

void rscope_place_finding(struct rscope_finding *finding, const struct rscope_finding_kind *kind,
			  const struct rscope_host *host, const struct rscope_local_qp *qp)
{
	const struct rscope_port *port = rscope_host_port(host, qp->device, qp->port);
	struct rscope_port unlisted = { .number = qp->port ?: 1 };

	memcpy(unlisted.device, qp->device, sizeof(unlisted.device));
	if (rscope_addr_is_lid(&qp->peer.address))
		unlisted.fabric = RSCOPE_ON_INFINIBAND;
	port = port ?: &unlisted;
	finding->owner = qp->owner;
	rscope_advise(finding, rscope_advice_for_port(kind, port));
	if (*port->device)
		finding->port = rscope_port_text(port);
	if (!rscope_addr_is_unspecified(&qp->path.source))
		finding->src = rscope_addr_text(&qp->path.source);
	if (rscope_peer_is_known(&qp->peer))
		finding->dst = rscope_addr_text(&qp->peer.address);
}

static void note_peer(struct group *group, const struct rscope_qp_peer *peer)
{
	if (!rscope_peer_is_known(peer) || group->peer_count > RSCOPE_ARRAY_SIZE(group->peers))
		return;
	for (size_t i = 0; i < group->peer_count; i++)
		if (rscope_addr_equal(&group->peers[i], &peer->address))
			return;
	if (group->peer_count < RSCOPE_ARRAY_SIZE(group->peers))
		group->peers[group->peer_count] = peer->address;
	group->peer_count++;
}

/* The worst case leads, and of those the earliest. */
static bool leads(const struct rscope_qp_spell *spell, const struct group *group)
{
	return (rscope_compare(spell->lowered_by, group->spell.lowered_by)
			?: rscope_compare(spell->began_ns, group->spell.began_ns)) < 0;
}

static void add_case(struct group *group, const struct rscope_judged_qp *judged,
		     const struct rscope_qp_spell *spell)
{
	uint64_t active_ns = rscope_max(group->spell.active_ns, spell->active_ns);

	if (!group->qps.count || leads(spell, group)) {
		group->first = *judged;
		group->spell = *spell;
	}
	group->spell.active_ns = active_ns;
	rscope_keep_qp(&group->qps, judged->qp);
	note_peer(group, &judged->qp->peer);
}

/* The evidence speaks of the first, so the list must have it, and starts with it. */
static void put_first(struct rscope_named_qps *qps, const struct rscope_local_qp *first)
{
	size_t place = 0;

	while (place + 1 < rscope_named_count(qps) &&
	       (qps->first[place].qpn != first->qpn ||
		qps->first[place].owner.pid != first->owner.pid))
		place++;
	memmove(qps->first + 1, qps->first, place * sizeof(*first));
	qps->first[0] = *first;
}

static void say_others(struct rscope_finding *finding, const struct group *group)
{
	size_t named = rscope_min(group->peer_count, RSCOPE_ARRAY_SIZE(group->peers));

	if (group->qps.count < 2)
		return;
	rscope_say(finding, " In all, %zu QPs of %s have this trouble", group->qps.count,
		   rscope_job_text(&finding->owner).s);
	for (size_t i = 0; i < named; i++)
		rscope_say(finding, "%s %s", i ? "," : ", with",
			   rscope_addr_text(&group->peers[i]).s);
	rscope_say(finding, "%s.", named < group->peer_count ? " and others" : "");
}

static int report(struct rscope_snapshot *snapshot, const struct rscope_finding_kind *kind,
		  const struct group *group)
{
	struct rscope_finding *finding = rscope_add_finding(snapshot, kind);

	if (!finding)
		return -ENOMEM;
	rscope_place_finding(finding, kind, &snapshot->host, group->first.qp);
	if (group->peer_count > 1)
		finding->dst = (struct rscope_text){ "" };
	finding->severity -= group->spell.lowered_by;
	finding->began_ns = group->spell.began_ns;
	finding->active_ns = group->spell.active_ns;
	finding->qps = group->qps;
	put_first(&finding->qps, group->first.qp);
	rscope_cite(finding, "qps", group->qps.count);
	kind->qps.explain(finding, &group->first);
	say_others(finding, group);
	return 0;
}

int rscope_apply_qp_rule(struct rscope_snapshot *snapshot, const struct rscope_spells *spells,
			 const struct rscope_finding_kind *kind)
{
	struct rscope_hash groups;
	struct group *group;
	int err = 0;

	rscope_hash_init(&groups, sizeof(*group));
	for (size_t i = 0; !err && i < snapshot->host.qps.count; i++) {
		const struct rscope_local_qp *qp = &snapshot->host.qps.items[i];
		struct rscope_judged_qp judged = { snapshot, kind, qp };
		struct rscope_qp_spell spell = kind->qps.spell(&judged);
		struct rscope_key key;

		if (!spell.began_ns || rscope_is_prober(&qp->owner) ||
		    rscope_spell_is_over(spells, spell.active_ns, snapshot->now_ns))
			continue;
		key = rscope_text_key("%s %u %s", qp->device, qp->port,
				      rscope_job_text(&qp->owner).s);
		group = rscope_hash_find_or_add(&groups, &key);
		if (group)
			add_case(group, &judged, &spell);
		else
			err = -ENOMEM;
	}
	rscope_hash_for_each(group, &groups)
		err = err ?: report(snapshot, kind, group);
	rscope_hash_clear(&groups);
	return err;
}
